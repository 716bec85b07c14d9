"""A skill's stages in plain words."""

from collections.abc import Mapping, Sequence

from riem_lfd_ros.demonstrations.findings import quantity
from riem_lfd_ros.geometry.poses import Array, format_pose
from riem_lfd_ros.skill.frames import ANY_TURN
from riem_lfd_ros.skill.stages import Outcome, Stage


def action_words(stage: Stage) -> str:
    """Return what a stage does, such as "close to 20 mm and take nut, hold 1.0 s"."""
    return stage.action() + (f", hold {stage.hold:.1f} s" if stage.hold else "")


def frame_words(stage: Stage) -> str:
    """Return what a stage's end is relative to, such as "on nut, any of 2 turns"; or nothing."""
    frame = stage.frame
    if frame is None or stage.kind == "start":
        return ""
    if frame.follows:
        return "moves with the one before"
    words = f"on {frame.object}" if frame.object else "at a fixed place"
    if frame.line:
        words += ", along the line from {} to {}".format(*frame.line)
    if frame.turns == ANY_TURN:
        words += ", any turn"
    elif frame.turns > 1:
        words += f", any of {frame.turns} turns"
    return words


def spread_words(stage: Stage) -> str:
    """Return how well the recordings agree in a stage's frame; nothing where there is only one."""
    if stage.frame is None or stage.kind == "start" or len(stage.frame.shown_tools) < 2:
        return ""
    return f"the recordings agree within {quantity(stage.frame.spread)}"


def outcome_words(stage: Stage) -> str:
    """Return what must hold after a stage, or nothing."""

    def words(outcome: Outcome) -> str:
        if outcome.angle_tolerance < float("inf"):
            return f"{outcome.object} has turned, within {quantity(outcome.angle_tolerance, 'rad')}"
        return f"{outcome.object} is in place, within {quantity(outcome.tolerance)}"

    return " and ".join(map(words, stage.expects))


def stage_lines(stages: Sequence[Stage]) -> list[str]:
    """Return a heading, then a line for each stage."""
    lines = ["Stages:"]
    for stage in stages:
        outcome = outcome_words(stage)
        parts = action_words(stage), frame_words(stage), spread_words(stage)
        told = "; ".join(filter(None, [*parts, outcome and f"then {outcome}"]))
        lines.append(f"  {stage.name:10} {told}")
    return lines


def object_lines(objects: Mapping[str, Array]) -> list[str]:
    """Return the objects' poses in the reference scene; nothing without any."""
    lines = [f"  {name:10} {format_pose(pose)}" for name, pose in objects.items()]
    return ["Objects, in the reference scene:", *lines] if lines else []
