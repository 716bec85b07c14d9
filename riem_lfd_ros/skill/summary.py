"""A skill in plain words."""

from typing import Any

from riem_lfd_ros.geometry.poses import format_pose
from riem_lfd_ros.skill.model import Model

MUCH_REPAIR = 0.25


def _errors(figures: dict[str, float] | None) -> str:
    return f"{figures['mm']:.1f} mm, {figures['degrees']:.1f}°" if figures else "not measurable"


def verdict(quality: dict[str, Any]) -> list[str]:
    """Return what the user should do about a skill, a sentence each."""
    recordings, advice = quality["recordings"], []
    for recording in recordings:
        name, distance = recording["name"], recording["disagrees_by_mm"]
        if not recording["whole"]:
            advice.append(f"Redo {name}: a tracking jump or a gap hides a part of its motion.")
        elif distance is not None:
            advice.append(
                f"Redo {name}, unless it shows another route on purpose: it lies {distance:.0f} mm "
                "from the most similar recording."
            )
    if quality["refused_share"]:
        advice.append(
            f"{quality['refused_share']:.0%} of trial plans were refused: some demonstrations "
            "never come near each other. Show a motion that joins them."
        )
    if quality["repaired_share"] > MUCH_REPAIR:
        advice.append(
            "Many plans need repair. They keep every promise but take longer to compute; more "
            "training iterations or more alike demonstrations will help."
        )
    if len(recordings) == 1:
        advice.append("One recording shows no variation. Three or more give plans more room.")
    return advice or ["The recordings agree, and the skill is ready to use."]


def figure_lines(quality: dict[str, Any]) -> list[str]:
    """Return the figures that training measured."""
    return [
        f"Reconstruction error: {_errors(quality['reconstruction'])}",
        f"Imitation error:      {_errors(quality['imitation'])}",
        f"Plans repaired:       {quality['repaired_share']:.0%}",
    ]


def quality_lines(quality: dict[str, Any]) -> list[str]:
    """Return those figures, then the verdict."""
    return [*figure_lines(quality), *verdict(quality)]


def task_lines(model: Model) -> list[str]:
    """Return the frames, the key poses with their holds, and the pauses that were dropped."""
    lines = [
        f"Frames: {model.tool_frame or '(not named)'} in {model.base_frame or '(not named)'}",
        f"Recordings: {len(model.quality['recordings'])}, seed {model.seed}, "
        + (
            "demonstrated pace" if model.roadmap.slowness.any() else "no times: paced by the limits"
        ),
        "Key poses:" if model.task.key_poses else "Key poses: none, as no recording is unbroken",
    ]
    for key in model.task.key_poses:
        actions = [f"hold {key.hold:.1f} s"] if key.hold else []
        if key.gripper is not None:
            actions.insert(0, f"{'close' if key.grasp else 'open'} to {key.gripper * 1e3:.0f} mm")
        lines.append(f"  {key.name:10} {format_pose(key.pose)}  {', '.join(actions)}".rstrip())
    dropped = model.quality["dropped_pauses"]
    lines.append("Pauses dropped:" if dropped else "Pauses dropped: none")
    lines += [f"  {p['seconds']:.1f} s at {p['time']:.1f} s in {p['recording']}" for p in dropped]
    return lines
