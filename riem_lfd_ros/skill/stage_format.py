"""The stages of the current skill format, as JSON values."""

from typing import Any

import numpy as np

from riem_lfd_ros.geometry.poses import UNIT_TOLERANCE, Array
from riem_lfd_ros.skill.frames import ROUND_STEPS, Symmetry, TaskFrame
from riem_lfd_ros.skill.model import Model
from riem_lfd_ros.skill.stages import Outcome, Stage

Entry = dict[str, Any]


def write_stage(stage: Stage) -> Entry:
    """Return a stage's entry. An infinite number is null."""
    return {
        "kind": stage.kind,
        "name": stage.name,
        "pose": stage.pose.tolist(),
        "hold": stage.hold,
        "gripper": stage.gripper,
        "at_rest": stage.at_rest,
        "frame": stage.frame and _write_frame(stage.frame),
        "anchor": stage.anchor,
        "controlled": stage.controlled,
        "carried": stage.carried,
        "touches": list(stage.touches),
        "expects": [_write_outcome(outcome) for outcome in stage.expects],
    }


def read_stage(entry: Entry) -> Stage:
    """Return the stage, or raise `LookupError`, `TypeError` or `ValueError`."""
    return Stage.kinds[entry["kind"]](
        name=entry["name"],
        pose=read_poses([entry["pose"]])[0],
        hold=entry["hold"],
        gripper=entry["gripper"],
        at_rest=entry["at_rest"],
        frame=entry["frame"] and _read_frame(entry["frame"]),
        anchor=entry["anchor"],
        controlled=entry["controlled"],
        carried=entry["carried"],
        touches=tuple(entry["touches"]),
        expects=tuple(map(_read_outcome, entry["expects"])),
    )


def read_poses(rows: list[list[float]]) -> Array:
    """Return (N, 7) poses, or raise `ValueError`."""
    poses = np.array(rows, dtype=float).reshape(len(rows), 7)
    is_unit = np.abs(np.linalg.norm(poses[:, 3:], axis=1) - 1) < UNIT_TOLERANCE
    if not (len(poses) and is_unit.all() and np.isfinite(poses).all()):
        raise ValueError("a stage or an object has no valid pose")
    return poses


def check_stages(model: Model) -> None:
    """Raise `ValueError` unless the stages fit the roadmap, which the kernels trust."""
    stages = model.task.stages
    frames = [stage.frame for stage in stages if stage.frame]
    fits = not frames or (
        stages[0].frame is not None
        and stages[-1].frame is not None
        and (np.diff(model.main_route[1]) >= 0).all()
        and set(model.task.objects) <= set(model.objects)
        and all(
            len(frame.shown_objects) in (1, len(frame.shown_tools))
            and len(frame.line) in (0, 2)
            and min(frame.approach, frame.retreat) >= 0
            for frame in frames
        )
    )
    if not fits:
        raise ValueError("its stages do not fit the rest")


def _write_frame(frame: TaskFrame) -> Entry:
    return {
        "object": frame.object,
        "line": list(frame.line),
        "follows": bool(frame.follows),
        "object_pose": frame.object_pose.tolist(),
        "tool_in_effector": frame.tool_in_effector.tolist(),
        "object_symmetry": _write_symmetry(frame.object_symmetry),
        "effector_symmetry": _write_symmetry(frame.effector_symmetry),
        "any_variant": bool(frame.any_variant),
        "shown_objects": frame.shown_objects.tolist(),
        "shown_tools": frame.shown_tools.tolist(),
        "spread": float(frame.spread),
        "finger": frame.finger.tolist(),
        "approach": _write_bound(frame.approach),
        "retreat": _write_bound(frame.retreat),
    }


def _read_frame(entry: Entry) -> TaskFrame:
    return TaskFrame(
        object=entry["object"],
        line=tuple(entry["line"]),
        follows=bool(entry["follows"]),
        object_pose=read_poses([entry["object_pose"]])[0],
        tool_in_effector=read_poses([entry["tool_in_effector"]])[0],
        object_symmetry=_read_symmetry(entry["object_symmetry"]),
        effector_symmetry=_read_symmetry(entry["effector_symmetry"]),
        any_variant=bool(entry["any_variant"]),
        shown_objects=read_poses(entry["shown_objects"]),
        shown_tools=read_poses(entry["shown_tools"]),
        spread=float(entry["spread"]),
        finger=_read_vector(entry["finger"], 3),
        approach=_read_bound(entry["approach"]),
        retreat=_read_bound(entry["retreat"]),
    )


def _write_outcome(outcome: Outcome) -> Entry:
    return {
        "object": outcome.object,
        "position": outcome.position.tolist(),
        "turn": outcome.turn.tolist(),
        "tolerance": float(outcome.tolerance),
        "angle_tolerance": _write_bound(outcome.angle_tolerance),
        "heading": outcome.heading.tolist(),
    }


def _read_outcome(entry: Entry) -> Outcome:
    return Outcome(
        object=entry["object"],
        position=_read_vector(entry["position"], 3),
        turn=_read_vector(entry["turn"], 4),
        tolerance=float(entry["tolerance"]),
        angle_tolerance=_read_bound(entry["angle_tolerance"]),
        heading=_read_vector(entry["heading"], 3),
    )


def _write_symmetry(symmetry: Symmetry) -> Entry:
    return {"axis": symmetry.axis.tolist(), "turns": int(symmetry.turns)}


def _read_symmetry(entry: Entry) -> Symmetry:
    axis, turns = _read_vector(entry["axis"], 3), int(entry["turns"])
    if not (abs(np.linalg.norm(axis) - 1) < UNIT_TOLERANCE and 0 <= turns <= ROUND_STEPS):
        raise ValueError("a stage has no valid symmetry")
    return Symmetry(axis, turns)


def _read_vector(numbers: list[float], size: int) -> Array:
    vector = np.array(numbers, dtype=float).reshape(size)
    if not np.isfinite(vector).all():
        raise ValueError("a stage holds a number that is not finite")
    return vector


def _write_bound(bound: float) -> float | None:
    return None if np.isinf(bound) else float(bound)


def _read_bound(bound: float | None) -> float:
    return np.inf if bound is None else float(bound)
