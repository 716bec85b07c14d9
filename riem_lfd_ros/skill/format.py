"""The current skill format: one writer and one reader, which spell out every name on the disk.

A field of `Model` can be renamed freely. Changing what is written here after a release needs a new
`FORMAT_VERSION` and a step in `migrations.py`.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.settings import Settings
from riem_lfd_ros.skill.arrays import HIDDEN_LAYERS, LEAST_WIDTH, POSE_FEATURES
from riem_lfd_ros.skill.contents import Arrays, Contents
from riem_lfd_ros.skill.edits import Edit
from riem_lfd_ros.skill.forces import read_forces, write_forces
from riem_lfd_ros.skill.model import Model, Roadmap, TaskModel, Variant
from riem_lfd_ros.skill.recordings import cuts_in_force, selected
from riem_lfd_ros.skill.stage_format import check_stages, read_poses, read_stage, write_stage

FORMAT_VERSION = 3


def write(model: Model) -> Contents:
    """Return a model as sections and arrays."""
    sections = {
        "base_frame": model.base_frame,
        "tool_frame": model.tool_frame,
        "seed": model.seed,
        "settings": model.settings.to_mapping(),
        "stages": [write_stage(stage) for stage in model.task.stages],
        "variants": [
            {"rows": list(variant.rows), "recordings": list(variant.recordings)}
            for variant in model.task.variants
        ],
        "start_chooses": model.task.start_chooses,
        "recordings": [_write_recording(recording) for recording in model.whole_recordings],
        "objects": {name: pose.tolist() for name, pose in model.objects.items()},
        "edits": [edit.to_mapping() for edit in model.edits],
        "quality": model.quality,
    }
    parts: dict[str, Arrays] = {
        "vae": model.vae,
        "node": model.field,
        "roadmap": _write_roadmap(model),
        "recordings": recording_arrays(model.whole_recordings),
    }
    if (unedited := model.unedited) is not None:
        sections["unedited"] = {
            "stages": [write_stage(stage) for stage in unedited.task.stages],
            "edits": len(unedited.edits),
            "findings": unedited.quality["findings"],
        }
        parts["unedited"] = _write_roadmap(unedited)
    if model.forces is not None:
        parts["forces"] = write_forces(model.forces)
    return Contents(sections, parts)


def read(contents: Contents) -> Model:
    """Return the model, or raise `LookupError`, `TypeError`, `ValueError` or an error of ours."""
    sections = contents.sections
    roadmap, edits = _read_roadmap(contents), tuple(map(Edit.from_mapping, sections["edits"]))
    whole = tuple(_read_recording(contents, *entry) for entry in enumerate(sections["recordings"]))
    model = Model(
        vae=contents.parts["vae"],
        field=contents.parts["node"],
        roadmap=roadmap,
        task=_read_task(contents, roadmap),
        settings=Settings.from_mapping(sections["settings"]),
        base_frame=sections["base_frame"],
        tool_frame=sections["tool_frame"],
        seed=sections["seed"],
        quality=sections["quality"],
        recordings=selected(whole, edits),
        originals=whole if cuts_in_force(edits) else (),
        edits=edits,
        objects={name: read_poses([pose])[0] for name, pose in dict(sections["objects"]).items()},
        forces=read_forces(contents, len(roadmap.poses)),
    )
    _check_networks(model)
    check_stages(model)
    return replace(model, unedited=_read_unedited(contents, model))


def _read_unedited(contents: Contents, model: Model) -> Model | None:
    if (entry := contents.sections.get("unedited")) is None:
        return None
    sections = contents.sections | {"stages": entry["stages"]}
    own = Contents(sections, contents.parts | {"roadmap": contents.parts["unedited"]})
    roadmap = _read_roadmap(own)
    unedited = replace(
        model,
        roadmap=roadmap,
        task=_read_task(own, roadmap),
        edits=model.edits[: entry["edits"]],
        quality=model.quality | {"findings": entry["findings"]},
    )
    check_stages(unedited)
    return unedited


def _read_task(contents: Contents, roadmap: Roadmap) -> TaskModel:
    stages = tuple(map(read_stage, contents.sections["stages"]))
    marks = contents.indices("roadmap/marks", len(roadmap.poses), None, len(stages))
    variants = tuple(
        Variant(tuple(entry["rows"]), tuple(entry["recordings"]))
        for entry in contents.sections["variants"]
    )
    rows = sorted(row for variant in variants for row in variant.rows)
    if rows != list(range(len(marks))) or not all(variant.rows for variant in variants):
        raise ValueError("its variants do not fit its recordings")
    return TaskModel(stages, marks, variants, bool(contents.sections["start_chooses"]))


def read_segments(contents: Contents) -> tuple[np.ndarray, np.ndarray]:
    """Return the roadmap's poses, and where each segment starts, or raise `ValueError`."""
    poses = contents.array("roadmap/poses", np.float64, None, 7)
    starts = contents.indices("roadmap/segment_starts", len(poses) + 1, None)
    if len(starts) < 2 or starts[0] or starts[-1] < len(poses) or (np.diff(starts) < 2).any():
        raise ValueError("its roadmap needs segments of two poses or more")
    return poses, starts


def _write_roadmap(model: Model) -> Arrays:
    roadmap = model.roadmap
    arrays: Arrays = {
        "marks": model.task.marks.astype(np.int32),
        "poses": roadmap.poses,
        "consensus": roadmap.consensus,
        "slowness": roadmap.slowness,
        "segment_starts": roadmap.segment_starts.astype(np.int32),
        "pairs": roadmap.pairs.astype(np.int32),
        "costs": roadmap.costs,
        "axes": roadmap.axes,
        "half_widths": roadmap.half_widths,
        "smoothing": roadmap.smoothing,
        "link_widths": roadmap.link_widths,
        "progress": roadmap.progress,
        "lowest": roadmap.lowest,
        "least_widths": roadmap.least_widths,
    }
    if roadmap.learnt is not None:
        arrays["learnt"] = roadmap.learnt
    return arrays


def _read_roadmap(contents: Contents) -> Roadmap:
    poses, starts = read_segments(contents)
    count, was_moved = len(poses), "learnt" in contents.parts["roadmap"]
    pairs = contents.indices("roadmap/pairs", count, None, 2)
    costs = contents.array("roadmap/costs", np.float64, len(pairs))
    half_widths = contents.array("roadmap/half_widths", np.float64, count, 2, 3)
    smoothing = contents.array("roadmap/smoothing", np.float64, count)
    if (costs < 0).any() or min(half_widths.min(), smoothing.min()) < LEAST_WIDTH / 10:
        raise ValueError("its roadmap has a negative cost, or a corridor with no width")
    return Roadmap(
        poses=poses,
        consensus=contents.array("roadmap/consensus", np.float64, count, 7),
        slowness=contents.array("roadmap/slowness", np.float64, count),
        segment_starts=starts,
        pairs=pairs,
        costs=costs,
        axes=contents.array("roadmap/axes", np.float64, count, 2, 3, 3),
        half_widths=half_widths,
        smoothing=smoothing,
        link_widths=contents.array("roadmap/link_widths", np.float64, len(pairs)),
        progress=contents.array("roadmap/progress", np.float64, count),
        lowest=contents.array("roadmap/lowest", np.float64, count),
        least_widths=contents.array("roadmap/least_widths", np.float64, count),
        learnt=contents.array("roadmap/learnt", np.float64, count, 7) if was_moved else None,
    )


def _write_recording(recording: Demonstration) -> dict[str, Any]:
    return {
        "name": recording.name,
        "base_frame": recording.base_frame,
        "tool_frame": recording.tool_frame,
        "dropped_lines": [int(line) for line in recording.dropped_lines],
        "objects": list(recording.objects),
    } | ({"start_joints": recording.start_joints} if recording.start_joints else {})


def recording_arrays(recordings: Sequence[Demonstration]) -> Arrays:
    """Return the recordings' samples as "N.poses", "N.times", "N.object.NAME" and so on."""
    arrays: Arrays = {}
    for index, recording in enumerate(recordings):
        columns = {"poses": recording.poses, "times": recording.times, "gripper": recording.gripper}
        columns["wrenches"] = recording.wrenches
        columns |= {f"object.{name}": poses for name, poses in recording.objects.items()}
        arrays |= {
            f"{index}.{name}": np.asarray(values, dtype=float)
            for name, values in columns.items()
            if values is not None
        }
    return arrays


def _read_recording(contents: Contents, index: int, entry: dict[str, Any]) -> Demonstration:
    poses = contents.array(f"recordings/{index}.poses", np.float64, None, 7)

    def column(name: str) -> np.ndarray | None:
        if f"{index}.{name}" not in contents.parts["recordings"]:
            return None
        return contents.array(f"recordings/{index}.{name}", np.float64, len(poses))

    return Demonstration(
        poses=poses,
        times=column("times"),
        gripper=column("gripper"),
        base_frame=entry["base_frame"],
        tool_frame=entry["tool_frame"],
        name=entry["name"],
        dropped_lines=tuple(entry["dropped_lines"]),
        times_are_seconds=True,  # they were checked when the recording was read
        objects={
            name: contents.parts["recordings"][f"{index}.object.{name}"]
            for name in entry["objects"]
        },
        wrenches=contents.parts["recordings"].get(f"{index}.wrenches"),
        start_joints=entry.get("start_joints", {}),
    )


def _check_networks(model: Model) -> None:
    networks = model.networks
    width, latent = networks.width, networks.latent
    for weights, inputs, outputs in (
        (networks.encoder, POSE_FEATURES, latent),
        (networks.decoder, latent, 7),
        (networks.field, 2 * latent, latent),
    ):
        size = (inputs + 1) * width + (width + 1) * ((HIDDEN_LAYERS - 1) * width + outputs)
        fits = weights.shape == (size,) and weights.dtype == np.float32
        if not (fits and np.isfinite(weights).all()):
            raise ValueError("its networks do not fit its settings")
