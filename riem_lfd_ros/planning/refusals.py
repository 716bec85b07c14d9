"""Why a pose or a path is refused, in words and in numbers."""

import math

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import Array, angle_between, format_pose
from riem_lfd_ros.planning.clearance import Clearance
from riem_lfd_ros.planning.kernels.corridor import nearest, witness
from riem_lfd_ros.planning.kernels.geometry import Pose
from riem_lfd_ros.planning.kernels.solids import TRACE_STEP, closest, signed_distance
from riem_lfd_ros.skill.arrays import FLOOR, NODE, Corridor, Limits
from riem_lfd_ros.skill.model import Model

MOST_PROBES = 200


def check_reach(corridor: Corridor, limits: Limits, pose: Pose, role: str, is_tool: bool) -> None:
    """Refuse a pose that is beyond the reach or, unless the tool is there, below the floor."""
    index, distance = nearest(corridor, pose)
    if distance > limits.reach + corridor.stretch / 2:
        raise _out_of_reach(corridor, limits, pose, role)
    floor = float(corridor.cells[index, FLOOR])
    if pose[2] < floor and not is_tool:
        depth = floor + limits.floor_margin - pose[2]
        raise PlanError(
            Code.BELOW_FLOOR,
            f"the {role} is {depth * 1e3:.1f} mm below the lowest demonstrated height, where the "
            f"table may be; floor_margin allows {limits.floor_margin * 1e3:.1f} mm",
            role=role,
            depth=depth,
            limit=limits.floor_margin,
        )


def _out_of_reach(corridor: Corridor, limits: Limits, pose: Pose, role: str) -> PlanError:
    poses, (index, distance) = corridor.cells[:, NODE : NODE + 7], nearest(corridor, pose)
    details = {
        "role": role,
        "distance": distance,
        "limit": limits.reach,
        "nearest": poses[index].tolist(),
    }
    message = (
        f"the {role} is {distance:.3f} m from the demonstrations, beyond the reach of "
        f"{limits.reach:.3f} m; the nearest demonstrated pose is {format_pose(poses[index])}"
    )
    metres = np.linalg.norm(poses[:, :3] - pose[:3], axis=1)
    near = metres <= min(limits.reach, metres.min() + limits.radius / 4)
    if near.any() and metres.min() < distance / 2:
        details["angle"] = angle = float(angle_between(poses[near, 3:], np.array(pose[3:])).min())
        message += f". Its orientation is the cause: {math.degrees(angle):.0f}° from any shown"
        x, y, z, w, a, b, c = pose
        if nearest(corridor, (x, y, z, a, b, c, w))[1] <= limits.reach:
            details["quaternion_order"] = "wxyz"
            message += ". The quaternion would fit in the order w x y z, and must be x y z w"
    return PlanError(Code.OUT_OF_REACH, message, **details)


def check_clearance(clearance: Clearance, pose: Pose, role: str) -> None:
    """Refuse a pose at which the tool is too near an obstacle."""
    index, gap, _ = closest(clearance.solids, pose)
    if gap < 2 * TRACE_STEP:
        name = clearance.obstacles[index].name
        distance = signed_distance(clearance.solids.rows, index, *pose[:3])
        where = "inside" if distance < 0 else f"{distance * 1e3:.1f} mm from"
        raise PlanError(
            Code.BLOCKED,
            f"the {role} is {where} {name}; {clearance.body} needs more than "
            f"{(distance - gap) * 1e3:.1f} mm",
            role=role,
            obstacles=[name],
            distance=distance,
            clearance=distance - gap,
        )


def blocked(clearance: Clearance, index: int, what: str) -> PlanError:
    """Return the refusal of a motion that has no detour."""
    name = clearance.obstacles[index].name
    return PlanError(Code.BLOCKED, f"{name} blocks {what}", obstacles=[name])


def too_tight(refusal: PlanError, model: Model, corridor: Corridor, path: Array) -> PlanError:
    """Put before a refusal the widening that would let a path through."""
    probes = path[:: 1 + len(path) // MOST_PROBES, :7].tolist()
    cells = [
        cell
        for cell, depth in (witness(corridor, -1, tuple(p), 0.5) for p in probes)
        if depth > 0.9
    ]
    legs = model.task.legs_of(np.array(cells, dtype=np.int64))
    radius = corridor.radius
    if len(legs) and legs.min() >= 0:
        first, last = (model.task.stages[k].name for k in (legs.min(), legs.max() + 1))
        cure = (
            f"between {first} and {last} (`riem-lfd edit SKILL --widen {first} {last} {radius:g}`)"
        )
        details: dict[str, object] = {"widen": [first, last, radius]}
    else:
        cure, details = f"(min_corridor_radius: {radius:g})", {"min_corridor_radius": radius}
    message = (
        f"the recordings leave too little room; if there is more, widen the corridor {cure}. "
        f"As it is, {refusal}"
    )
    return PlanError(refusal.code, message, **refusal.details | details)
