"""A whole plan on the neural ODE's path, in one call."""

import numpy as np

from riem_lfd_ros.compiled import kernel
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.planning.kernels.checks import contact, leaves_corridor
from riem_lfd_ros.planning.kernels.corridor import end_cell, nearest
from riem_lfd_ros.planning.kernels.drawing import drawn
from riem_lfd_ros.planning.kernels.geometry import Pose, meet_ends, row, separation, travelled
from riem_lfd_ros.planning.kernels.matching import Decoded, matched
from riem_lfd_ros.planning.kernels.networks import decode, encode, integrate, refine
from riem_lfd_ros.planning.kernels.solids import TRACE_STEP
from riem_lfd_ros.planning.kernels.timing import timed
from riem_lfd_ros.skill.arrays import TABLE_WIDTH, Corridor, Limits, Networks, Solids

# A decoded path longer than this many metres has diverged.
LONGEST_PATH = 30.0
DRAWN_DEPTHS = (1.0, 0.25)  # how deep a decoded path may stay, in the order tried


@kernel
def decoded_path(nets: Networks, limits: Limits, start: Pose, goal: Pose) -> Decoded:
    """Encode, integrate, decode and meet both ends; empty where the networks lost an end."""
    codes = refine(integrate(nets, encode(nets, start), encode(nets, goal)), nets.scale)
    path = decode(nets, codes)
    misses = separation(start, row(path, 0))[0], separation(goal, row(path, len(path) - 1))[0]
    near = misses[0] < 1.5 * limits.reach and misses[1] < 1.5 * limits.reach
    if not (near and travelled(path)[-1] < LONGEST_PATH):
        return Decoded(path[:0], codes[:0])
    meet_ends(path, start, goal)
    return Decoded(path, codes)


@kernel
def encoded(nets: Networks, poses: Array) -> Array:
    """Return the code of each of (N, 7) poses."""
    codes = np.empty((len(poses), nets.latent))
    for i in range(len(poses)):
        for k, value in enumerate(encode(nets, row(poses, i))):
            codes[i, k] = value
    return codes


@kernel
def keeps_clear(table: Array, corridor: Corridor, solids: Solids) -> bool:
    """Return whether a timed curve stays in the corridor and off the obstacles."""
    if contact(table, solids, TRACE_STEP, 0.0)[1] >= 0:
        return False
    return leaves_corridor(table, corridor) < 0


@kernel
def node_plan(
    nets: Networks,
    node_codes: Array,
    corridor: Corridor,
    limits: Limits,
    start: Pose,
    goal: Pose,
    solids: Solids,
) -> tuple[Array, bool]:
    """Return the checked waypoint table, or an empty one, and whether both ends lay inside."""
    first, last = end_cell(corridor, start), end_cell(corridor, goal)
    inside = first >= 0 and last >= 0
    if inside and limits.reach < corridor.radius:
        inside = max(nearest(corridor, start)[1], nearest(corridor, goal)[1]) <= limits.reach
    if inside:
        path = decoded_path(nets, limits, start, goal)
        places = matched(corridor, node_codes, path, first, last)
        for depth in DRAWN_DEPTHS:
            if len(places):
                table = timed(drawn(corridor.cells, path.poses, places, depth), limits, 0.0)
                if keeps_clear(table, corridor, solids):
                    return table, True
    return np.empty((0, TABLE_WIDTH)), inside


@kernel
def node_plans(
    nets: Networks,
    node_codes: Array,
    corridor: Corridor,
    limits: Limits,
    starts: Array,
    goals: Array,
    solids: Solids,
) -> list[tuple[Array, bool]]:
    """Return `node_plan` of each pair."""
    return [
        node_plan(nets, node_codes, corridor, limits, row(starts, i), row(goals, i), solids)
        for i in range(len(starts))
    ]
