"""A whole plan on the neural ODE's path, in one call."""

import numpy as np

from riem_lfd_ros.compiled import kernel
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.planning.kernels.checks import contact, leaves_corridor
from riem_lfd_ros.planning.kernels.corridor import allowance_at, fade, nearest
from riem_lfd_ros.planning.kernels.geometry import (
    PATH_SPACING,
    Pose,
    meet_ends,
    respace,
    row,
    separation,
    travelled,
)
from riem_lfd_ros.planning.kernels.networks import decode, encode, integrate, refine
from riem_lfd_ros.planning.kernels.solids import TRACE_STEP
from riem_lfd_ros.planning.kernels.timing import shown_slowness, time_controls, waypoints
from riem_lfd_ros.skill.arrays import POSE, TABLE_WIDTH, Limits, Networks, Shown

# A decoded path longer than this many metres has diverged.
LONGEST_PATH = 30.0


@kernel
def node_path(nets: Networks, limits: Limits, start: Pose, goal: Pose) -> Array:
    """Encode, integrate, decode and meet both ends; empty where the networks lost an end."""
    path = decode(
        nets, refine(integrate(nets, encode(nets, start), encode(nets, goal)), nets.scale)
    )
    misses = separation(start, row(path, 0))[0], separation(goal, row(path, len(path) - 1))[0]
    near = misses[0] < 1.5 * limits.reach and misses[1] < 1.5 * limits.reach
    if not (near and travelled(path)[-1] < LONGEST_PATH):
        return np.empty((0, 7))
    meet_ends(path, start, goal)
    return respace(path, PATH_SPACING)


@kernel
def timed(path: Array, shown: Shown, limits: Limits) -> Array:
    """Return the waypoint table of a path, from rest to rest."""
    controls, step, _ = time_controls(path, shown_slowness(path, shown, limits), limits)
    return waypoints(controls, step, limits)


@kernel
def keeps_clear(table: Array, shown: Shown, limits: Limits, solids: Array) -> bool:
    """Return whether a timed curve stays in the corridor and off the obstacles."""
    if contact(table, solids, limits.clearance + TRACE_STEP, 0.0)[1] >= 0:
        return False
    poses = np.ascontiguousarray(table[:, POSE : POSE + 7])
    first = allowance_at(shown, limits, row(poses, 0))
    last = allowance_at(shown, limits, row(poses, len(poses) - 1))
    return leaves_corridor(table, shown, fade(travelled(poses), first, last)) < 0


@kernel
def node_plan(
    nets: Networks, shown: Shown, limits: Limits, start: Pose, goal: Pose, solids: Array
) -> Array:
    """Return the checked waypoint table; empty where the request needs repair or a refusal."""
    if max(nearest(shown, start)[1], nearest(shown, goal)[1]) <= limits.reach:
        path = node_path(nets, limits, start, goal)
        if len(path):
            table = timed(path, shown, limits)
            if keeps_clear(table, shown, limits, solids):
                return table
    return np.empty((0, TABLE_WIDTH))


@kernel
def node_plans(
    nets: Networks, shown: Shown, limits: Limits, starts: Array, goals: Array, solids: Array
) -> list[Array]:
    """Return `node_plan` of each pair."""
    return [
        node_plan(nets, shown, limits, row(starts, i), row(goals, i), solids)
        for i in range(len(starts))
    ]
