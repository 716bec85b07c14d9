"""A skill in plain words."""

from typing import Any

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.demonstrations.findings import Finding, verdict_lines
from riem_lfd_ros.geometry.poses import format_pose
from riem_lfd_ros.skill.corridor import TIGHT_WIDTH, tight_stretches
from riem_lfd_ros.skill.model import Model
from riem_lfd_ros.skill.stage_summary import object_lines, stage_lines


def _errors(figures: dict[str, float] | None) -> str:
    return f"{figures['mm']:.1f} mm, {figures['degrees']:.1f}°" if figures else "not measurable"


def findings_of(quality: dict[str, Any]) -> list[Finding]:
    """Return what training found."""
    return [Finding.from_mapping(entry) for entry in quality["findings"]]


def shown_recordings(model: Model) -> list[Demonstration]:
    """Return the recordings to draw; for a skill that kept none, its cleaned paths."""
    paths = enumerate(model.roadmap.segments, 1)
    return list(model.recordings) or [Demonstration(path, name=f"path {k}") for k, path in paths]


def figure_lines(quality: dict[str, Any]) -> list[str]:
    """Return the figures that training measured."""
    return [
        f"Reconstruction error: {_errors(quality['reconstruction'])}",
        f"Imitation error:      {_errors(quality['imitation'])}",
        f"Plans repaired:       {quality['repaired_share']:.0%}",
    ]


def quality_lines(quality: dict[str, Any], folder: str = "SKILL") -> list[str]:
    """Return those figures, then the verdict, whose command names the skill's `folder`."""
    return [*figure_lines(quality), *verdict_lines(findings_of(quality), folder)]


def edit_lines(model: Model) -> list[str]:
    """Return each edit as its option of `riem-lfd edit`."""
    edits = model.listed_edits
    return ["Edits:" if edits else "Edits: none", *(f"  {edit}" for edit in edits)]


def task_lines(model: Model) -> list[str]:
    """Return the frames, stages, key poses, variants, tight stretches and dropped pauses."""
    lines = [
        f"Frames: {model.tool_frame or '(not named)'} in {model.base_frame or '(not named)'}",
        f"Recordings: {len(model.recordings) or 'not kept'}, seed {model.seed}, "
        + ("demonstrated pace" if model.roadmap.is_timed else "no times: paced by the limits"),
    ]
    if stages := model.task.stages:
        lines += [*stage_lines(stages), "Key poses:"]
        lines += [f"  {stage.name:10} {format_pose(stage.pose)}" for stage in stages]
    else:
        lines.append("Key poses: none, as no recording is unbroken")
    lines += [
        *object_lines({name: model.objects[name] for name in model.task.objects}),
        *_variant_lines(model),
        *_corridor_lines(model),
    ]
    dropped = model.quality["dropped_pauses"]
    lines.append("Pauses dropped:" if dropped else "Pauses dropped: none")
    lines += [_pause_line(model, pause) for pause in dropped]
    return lines + edit_lines(model)


def _pause_line(model: Model, pause: dict[str, Any]) -> str:
    name = pause["recording"]
    # Formats 1 and 2 noted a time.
    time = pause["time"] if "time" in pause else model.named_recordings[name].clock[pause["sample"]]
    return f"  {pause['seconds']:.1f} s at {time:.1f} s in {name}"


def _variant_lines(model: Model) -> list[str]:
    variants = model.task.variants
    if len(variants) < 2:
        return []
    names = [", ".join(v.recordings or [f"path {row + 1}" for row in v.rows]) for v in variants]
    choice = (
        "the start chooses; the key poses are those of the first"
        if model.task.start_chooses
        else "the whole skill does the first"
    )
    return [f"Variants: {choice}", *(f"  {k}. {name}" for k, name in enumerate(names, 1))]


def _corridor_lines(model: Model) -> list[str]:
    lines = [
        f"  between {tight.after} and {tight.before}: ±{tight.half_width * 1e3:.1f} mm "
        f"{'all round' if tight.all_round else 'one way'}, for {tight.length * 1e3:.0f} mm from "
        f"{format_pose(tight.poses[0, :3])}"
        for tight in tight_stretches(model)
    ]
    heading = f"Tight stretches, within ±{TIGHT_WIDTH * 1e3:.0f} mm:"
    return [heading, *lines] if lines else [f"{heading} none"]
