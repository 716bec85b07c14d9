"""Distances from the spheres of a tool to obstacles."""

import math

import numpy as np

from riem_lfd_ros.compiled import kernel
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.solids import AFTER, AXES, BOX, CENTRE, HALF_SIZE, KIND, OBSTACLE, SPHERE
from riem_lfd_ros.planning.kernels.geometry import (
    Pose,
    angular_dot,
    facing,
    linear_dot,
    minus,
    mix,
    row,
    unit,
)
from riem_lfd_ros.skill.arrays import ZONE_CENTRE, ZONE_OBSTACLE, ZONE_RADIUS, ZONE_SLACKS, Solids

# The shortest step of a trace. What it checks is tightened by as much, so it misses nothing.
TRACE_STEP = 0.0002
FAR = 0.05  # metres beyond which a gap may be too low, since it is that of a bounding volume


@kernel
def signed_distance(rows: Array, i: int, x: float, y: float, z: float) -> float:
    """Return the metres from a point to solid `i`, negative inside it."""
    s = rows
    x, y, z = x - s[i, CENTRE], y - s[i, CENTRE + 1], z - s[i, CENTRE + 2]
    if s[i, KIND] == SPHERE:
        return math.sqrt(x * x + y * y + z * z) - s[i, HALF_SIZE]
    a = s[i, AXES] * x + s[i, AXES + 1] * y + s[i, AXES + 2] * z
    b = s[i, AXES + 3] * x + s[i, AXES + 4] * y + s[i, AXES + 5] * z
    c = abs(s[i, AXES + 6] * x + s[i, AXES + 7] * y + s[i, AXES + 8] * z) - s[i, HALF_SIZE + 2]
    if s[i, KIND] == BOX:
        a, b = abs(a) - s[i, HALF_SIZE], abs(b) - s[i, HALF_SIZE + 1]
    else:
        a, b = math.sqrt(a * a + b * b) - s[i, HALF_SIZE], -math.inf
    outside = math.sqrt(max(a, 0.0) ** 2 + max(b, 0.0) ** 2 + max(c, 0.0) ** 2)
    return outside + min(max(a, b, c), 0.0)


@kernel
def _centre(spheres: Array, s: int, pose: Pose) -> tuple[float, float, float]:
    """Return where sphere `s` lies: p + v + 2 u × (u × v + w v), for the quaternion (u, w)."""
    x, y, z = spheres[s, 0], spheres[s, 1], spheres[s, 2]
    a, b, c, w = pose[3], pose[4], pose[5], pose[6]
    i, j, k = b * z - c * y + w * x, c * x - a * z + w * y, a * y - b * x + w * z
    return (
        pose[0] + x + 2 * (b * k - c * j),
        pose[1] + y + 2 * (c * i - a * k),
        pose[2] + z + 2 * (a * j - b * i),
    )


@kernel
def _allowed(zones: Array, i: int, s: int, pose: Pose, gap: float) -> float:
    """Return the gap of sphere `s` to obstacle `i`, with the slack of any zone that holds the pose.

    It is capped by the distance to the zone's rim, so it changes no faster than the tool moves.
    """
    best, c = gap, ZONE_CENTRE
    for n in range(len(zones)):
        if zones[n, ZONE_OBSTACLE] == i:
            x, y, z = pose[0] - zones[n, c], pose[1] - zones[n, c + 1], pose[2] - zones[n, c + 2]
            within = zones[n, ZONE_RADIUS] - math.sqrt(x * x + y * y + z * z)
            best = max(best, min(gap + zones[n, ZONE_SLACKS + s], within))
    return best


@kernel
def closest(solids: Solids, pose: Pose) -> tuple[int, float, int]:
    """Return the nearest obstacle, the gap beyond the margin, and the sphere that has it.

    With no obstacle the gap is infinite.
    """
    _, spheres, zones, lever, tree = solids
    index, least, sphere, extent = -1, math.inf, 0, lever
    for s in range(len(spheres)):
        extent = max(extent, lever + spheres[s, 3])
    n = 0
    while n < len(tree):
        i, after = int(tree[n, OBSTACLE]), int(tree[n, AFTER])
        is_group = after > n + 1
        bound = signed_distance(tree, n, pose[0], pose[1], pose[2]) - extent
        if FAR < bound < least:
            index, least = i, bound
        for s in range(len(spheres) if bound < least else 0):
            x, y, z = _centre(spheres, s, pose)
            gap = signed_distance(tree, n, x, y, z) - spheres[s, 3]
            if gap < least and is_group and gap <= FAR:
                after = n + 1  # a member may be the nearest, so do not skip them
                break
            if gap < least and not is_group:
                gap = _allowed(zones, i, s, pose, gap)
            if gap < least:
                index, least, sphere = i, gap, s
        n = after
    return index, least, sphere


@kernel
def push_out(solids: Solids, pose: Pose, wanted: float) -> Pose:
    """Move a pose along the nearest obstacle's normal until the gap to that is `wanted`."""
    i, gap, s = closest(solids, pose)
    if gap >= wanted:
        return pose
    rows, h, (x, y, z) = solids.rows, 1e-6, _centre(solids.spheres, s, pose)
    step, distance = (wanted - gap) / h, signed_distance(rows, i, x, y, z)
    return (
        pose[0] + step * (signed_distance(rows, i, x + h, y, z) - distance),
        pose[1] + step * (signed_distance(rows, i, x, y + h, z) - distance),
        pose[2] + step * (signed_distance(rows, i, x, y, z + h) - distance),
        pose[3],
        pose[4],
        pose[5],
        pose[6],
    )


@kernel
def sweep(step: Pose, lever: float, norm: float) -> float:
    """Return the most that a point within `lever` of the tool's origin moves, for a step.

    The step is in pose coordinates, along which the quaternion is no shorter than `norm`.
    """
    return math.sqrt(linear_dot(step, step)) + 2 * lever * math.sqrt(angular_dot(step, step)) / norm


@kernel
def blocker(solids: Solids, a: Pose, b: Pose, early: float, late: float, wanted: float) -> int:
    """Return the first obstacle whose gap is below `wanted` on the line from a to b, or −1.

    The gap is known to be greater by `early` at a and by `late` at b; 0 will always do.
    """
    step = minus(facing(b, a), a)
    span = max(sweep(step, solids.lever, math.sqrt(1 - angular_dot(step, step) / 4)), 1e-12)
    u = max(early, 0.0) / span
    while u < 1 - late / span:
        index, gap, _ = closest(solids, unit(mix(1.0, a, u, step)))
        if gap < wanted:
            return index
        u += max(gap - wanted, TRACE_STEP) / span
    return -1


@kernel
def nearest_on_way(solids: Solids, i: int, path: Array, clear_by: float) -> tuple[Array, int]:
    """Follow a path until every sphere has a gap of `clear_by` to obstacle `i`.

    Return each sphere's least gap on the way, and how many poses that took.
    """
    spheres, least = solids.spheres, np.full(len(solids.spheres), math.inf)
    for n in range(len(path)):
        clear = True
        for s in range(len(spheres)):
            x, y, z = _centre(spheres, s, row(path, n))
            gap = signed_distance(solids.rows, i, x, y, z) - spheres[s, 3]
            least[s], clear = min(least[s], gap), clear and gap >= clear_by
        if clear:
            return least, n + 1
    return least, len(path)
