"""The anchors and objects of the current skill format, as JSON values."""

from typing import Any, get_args

import numpy as np

from riem_lfd_ros.geometry.poses import UNIT_TOLERANCE, Array
from riem_lfd_ros.skill.anchors import ROUND_STEPS, Action, Anchor, Symmetry
from riem_lfd_ros.skill.model import Model


def write_anchor(anchor: Anchor) -> dict[str, Any]:
    """Return an anchor's entry. A rigid stretch of unknown length is null."""
    return {
        "action": anchor.action,
        "place": anchor.place,
        "tool": anchor.tool.tolist(),
        "object": anchor.object,
        "follows": bool(anchor.follows),
        "carried": anchor.carried,
        "object_pose": anchor.object_pose.tolist(),
        "tool_in_carried": anchor.tool_in_carried.tolist(),
        "object_symmetry": _write_symmetry(anchor.object_symmetry),
        "effector_symmetry": _write_symmetry(anchor.effector_symmetry),
        "any_variant": bool(anchor.any_variant),
        "shown_objects": anchor.shown_objects.tolist(),
        "shown_tools": anchor.shown_tools.tolist(),
        "spread": float(anchor.spread),
        "certain": bool(anchor.certain),
        "finger": anchor.finger.tolist(),
        "approach": None if np.isinf(anchor.approach) else float(anchor.approach),
        "retreat": None if np.isinf(anchor.retreat) else float(anchor.retreat),
    }


def read_anchor(entry: dict[str, Any]) -> Anchor:
    """Return the anchor, or raise `LookupError`, `TypeError` or `ValueError`."""
    return Anchor(
        action=entry["action"],
        place=int(entry["place"]),
        tool=read_poses([entry["tool"]])[0],
        object=entry["object"],
        follows=bool(entry["follows"]),
        carried=entry["carried"],
        object_pose=read_poses([entry["object_pose"]])[0],
        tool_in_carried=read_poses([entry["tool_in_carried"]])[0],
        object_symmetry=_read_symmetry(entry["object_symmetry"]),
        effector_symmetry=_read_symmetry(entry["effector_symmetry"]),
        any_variant=bool(entry["any_variant"]),
        shown_objects=read_poses(entry["shown_objects"]),
        shown_tools=read_poses(entry["shown_tools"]),
        spread=float(entry["spread"]),
        certain=bool(entry["certain"]),
        finger=np.array(entry["finger"], dtype=float).reshape(3),
        approach=np.inf if entry["approach"] is None else float(entry["approach"]),
        retreat=np.inf if entry["retreat"] is None else float(entry["retreat"]),
    )


def read_poses(rows: list[list[float]]) -> Array:
    """Return (N, 7) poses, or raise `ValueError`."""
    poses = np.array(rows, dtype=float).reshape(len(rows), 7)
    is_unit = np.abs(np.linalg.norm(poses[:, 3:], axis=1) - 1) < UNIT_TOLERANCE
    if not (len(poses) and is_unit.all() and np.isfinite(poses).all()):
        raise ValueError("an anchor or an object has no valid pose")
    return poses


def check_anchors(model: Model) -> None:
    """Raise `ValueError` unless the anchors run along the whole skill, which the kernels trust."""
    if not model.anchors:
        return
    places, last = [anchor.place for anchor in model.anchors], model.main_route[1][-1]
    fits = (
        len(places) > 1
        and places == sorted(places)
        and (places[0], places[-1]) == (0, last)
        and all(
            anchor.action in get_args(Action)
            and {anchor.object, anchor.carried} <= {"", *model.objects}
            and len(anchor.shown_objects) == len(anchor.shown_tools)
            and np.isfinite(anchor.finger).all()
            and min(anchor.approach, anchor.retreat) >= 0
            for anchor in model.anchors
        )
    )
    if not fits:
        raise ValueError("its anchors do not fit the rest")


def _write_symmetry(symmetry: Symmetry) -> dict[str, Any]:
    return {"axis": symmetry.axis.tolist(), "turns": int(symmetry.turns)}


def _read_symmetry(entry: dict[str, Any]) -> Symmetry:
    axis, turns = np.array(entry["axis"], dtype=float).reshape(3), int(entry["turns"])
    if not (abs(np.linalg.norm(axis) - 1) < UNIT_TOLERANCE and 0 <= turns <= ROUND_STEPS):
        raise ValueError("an anchor has no valid symmetry")
    return Symmetry(axis, turns)
