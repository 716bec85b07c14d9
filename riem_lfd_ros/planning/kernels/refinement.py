"""Refine a route into a smooth spline that keeps inside the corridor and off the obstacles."""

import numpy as np

from riem_lfd_ros.compiled import kernel
from riem_lfd_ros.geometry.poses import METRES_PER_RADIAN, Array
from riem_lfd_ros.planning.kernels.corridor import allowance_at, fade, witness
from riem_lfd_ros.planning.kernels.geometry import (
    Pose,
    facing,
    minus,
    mix,
    put,
    row,
    scale_quaternion,
    separation,
    travelled,
    unit,
)
from riem_lfd_ros.planning.kernels.solids import push_out
from riem_lfd_ros.skill.arrays import ANGLE, FLOOR, RADIUS, Limits, Shown

# An endpoint may have almost no room, so the wanted room grows from each end at this slope.
ROOM_SLOPE, LEAST_ROOM, FLOOR_ROOM = 0.3, 0.0007, 0.002


@kernel
def _pull_in(pose: Pose, shown: Pose, radius: float, angle: float) -> Pose:
    """Move a pose straight towards a demonstrated one until it is within both bounds."""
    shown = facing(shown, pose)
    turn = separation(pose, shown)[1]
    if turn > angle:
        pose = unit(mix(1.0, shown, 1.0, scale_quaternion(minus(pose, shown), angle / turn)))
    distance = separation(pose, shown)[0]
    if distance > radius:
        pose = unit(mix(1.0, shown, radius / distance, minus(pose, shown)))
    return pose


@kernel
def relax(
    path: Array,
    shown: Shown,
    limits: Limits,
    solids: Array,
    room: float,
    rounds: int,
    keep_shape: bool,
) -> Array:
    """Descend the energy Σ‖xᵢ₊₁ − xᵢ‖² of a spline's control points, with `room` to every bound.

    With `keep_shape` the energy is that of the change, so the path moves only where it must.
    """
    poses, columns, last = shown.poses, shown.columns, len(path) - 1
    arc, hints, relaxed = travelled(path), np.full(len(path), -1), path.copy()
    ends = allowance_at(shown, limits, row(path, 0)), allowance_at(shown, limits, row(path, last))
    allowance, shape = fade(arc, ends[0], ends[1]), 1.0 if keep_shape else 0.0
    for sweep in range(rounds):
        for k in range(1, last):
            i = last - k if sweep % 2 else k
            bend = mix(1.0, row(path, i), -0.5, mix(1.0, row(path, i - 1), 1.0, row(path, i + 1)))
            middle = mix(0.5, row(relaxed, i - 1), 0.5, row(relaxed, i + 1))
            pose = unit(mix(0.5, row(relaxed, i), 0.5, mix(1.0, middle, shape, bend)))

            wanted = min(room, LEAST_ROOM + ROOM_SLOPE * min(arc[i], arc[last] - arc[i]))
            radius = allowance[i, RADIUS] - wanted
            angle = allowance[i, ANGLE] - min(wanted / METRES_PER_RADIAN, limits.angle / 3)
            hint = hints[i] if sweep else hints[i - 1]
            # A point that rests on a bound would otherwise try every witness in every sweep.
            enough = 0.0 if sweep % 8 == 0 else -1.0
            hints[i], spare = witness(poses, columns, hint, pose, radius, angle, enough)
            if spare < 0:
                pose = _pull_in(pose, row(poses, hints[i]), radius, angle)
            for _ in range(2 if len(solids) else 0):
                pose = push_out(solids, pose, limits.clearance + wanted)
            put(relaxed, i, pose)
            relaxed[i, 2] = max(pose[2], allowance[i, FLOOR] + min(wanted, FLOOR_ROOM))
    return relaxed
