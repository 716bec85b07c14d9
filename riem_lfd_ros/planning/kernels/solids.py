"""Distances to obstacles, which are the rows of a `Scene`."""

import math

from riem_lfd_ros.compiled import kernel
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.solids import AXES, BOX, CENTRE, HALF_SIZE, KIND, SPHERE
from riem_lfd_ros.planning.kernels.geometry import Pose, linear_dot, minus, mix

# The shortest step of a trace. What it checks is tightened by as much, so it misses nothing.
TRACE_STEP = 0.0002


@kernel
def signed_distance(solids: Array, i: int, x: float, y: float, z: float) -> float:
    """Return the metres from a point to solid `i`, negative inside it."""
    s = solids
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
def closest(solids: Array, pose: Pose) -> tuple[int, float]:
    """Return the nearest solid and its signed distance; infinity where there is none."""
    index, least = -1, math.inf
    for i in range(len(solids)):
        distance = signed_distance(solids, i, pose[0], pose[1], pose[2])
        if distance < least:
            index, least = i, distance
    return index, least


@kernel
def push_out(solids: Array, pose: Pose, wanted: float) -> Pose:
    """Move a pose along the nearest solid's normal until it is `wanted` away."""
    i, distance = closest(solids, pose)
    if distance >= wanted:
        return pose
    x, y, z, h = pose[0], pose[1], pose[2], 1e-6
    step = (wanted - distance) / h
    return (
        x + step * (signed_distance(solids, i, x + h, y, z) - distance),
        y + step * (signed_distance(solids, i, x, y + h, z) - distance),
        z + step * (signed_distance(solids, i, x, y, z + h) - distance),
        pose[3],
        pose[4],
        pose[5],
        pose[6],
    )


@kernel
def blocker(solids: Array, a: Pose, b: Pose, clearance: float) -> int:
    """Return the first solid within `clearance` of the line from a to b, or −1."""
    step = minus(b, a)
    span, u = math.sqrt(linear_dot(step, step)), 0.0
    while True:
        index, distance = closest(solids, mix(1.0, a, min(u, 1.0), step))
        if distance < clearance:
            return index
        if u >= 1:
            return -1
        u += max(distance - clearance, TRACE_STEP) / max(span, 1e-12)
