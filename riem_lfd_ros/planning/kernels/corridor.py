"""How far a pose lies inside the corridor, and which demonstrated pose shows it."""

import numpy as np

from riem_lfd_ros.compiled import kernel
from riem_lfd_ros.geometry.poses import METRES_PER_RADIAN, Array
from riem_lfd_ros.planning.kernels.geometry import QUATERNION_METRES, Pose, row, separation
from riem_lfd_ros.skill.arrays import Floats, Limits, Shown

Allowance = tuple[float, float, float]

# Room left around an endpoint that lies on or past the corridor's edge.
END_ROOM = 0.001
# An angle that excludes nothing.
ANY_ANGLE = 100.0


@kernel
def slack(pose: Pose, shown: Pose, radius: float, angle: float) -> float:
    """Return the pose distance that `pose` can move and stay within both bounds of `shown`."""
    distance, turn = separation(pose, shown)
    return min(radius - distance, METRES_PER_RADIAN * (angle - turn))


@kernel
def best_witness(columns: Floats, pose: Pose, radius: float, angle: float) -> int:
    """Return the demonstrated pose that leaves the most slack, trying them all."""
    f = np.float32
    x, y, z = f(pose[0]), f(pose[1]), f(pose[2])
    a, b, c, d = f(pose[3]), f(pose[4]), f(pose[5]), f(pose[6])
    tighter = f(radius - METRES_PER_RADIAN * angle)
    excess = np.empty(columns.shape[1], np.float32)
    for i in range(np.uint64(len(excess))):
        linear = (columns[0, i] - x) ** 2 + (columns[1, i] - y) ** 2 + (columns[2, i] - z) ** 2
        dot = columns[3, i] * a + columns[4, i] * b + columns[5, i] * c + columns[6, i] * d
        angular = f(2 * QUATERNION_METRES**2) * abs(f(1) - abs(dot))
        excess[i] = max(np.sqrt(linear + angular), np.sqrt(angular) + tighter)
    # Positive floats sort as their bits do, and a minimum of integers vectorises.
    bits, least = excess.view(np.int32), np.int64(2**62)
    for i in range(np.uint64(len(bits))):
        least = min(least, (np.int64(bits[i]) << 32) | np.int64(i))
    return int(least & 0xFFFFFFFF)


@kernel
def follow(poses: Array, hint: int, pose: Pose, radius: float, angle: float) -> tuple[int, float]:
    """Walk along the stroke from `hint` while the slack grows; return where, and the slack."""
    best = slack(pose, row(poses, hint), radius, angle)
    for direction in (1, -1):
        while 0 <= hint + direction < len(poses):
            room = slack(pose, row(poses, hint + direction), radius, angle)
            if not room > best:
                break
            hint, best = hint + direction, room
    return hint, best


@kernel
def witness(
    poses: Array, columns: Floats, hint: int, pose: Pose, radius: float, angle: float, enough: float
) -> tuple[int, float]:
    """Return a demonstrated pose and its slack: one near `hint` if that leaves `enough`."""
    if hint >= 0:
        hint, room = follow(poses, hint, pose, radius, angle)
        if room >= enough:
            return hint, room
    return follow(poses, best_witness(columns, pose, radius, angle), pose, radius, angle)


@kernel
def nearest(shown: Shown, pose: Pose) -> tuple[int, float]:
    """Return the nearest demonstrated pose and its pose distance."""
    index, room = witness(shown.poses, shown.columns, -1, pose, 0.0, ANY_ANGLE, 0.0)
    return index, -room


@kernel
def allowance_at(shown: Shown, limits: Limits, pose: Pose) -> Allowance:
    """Return the corridor's bounds at an endpoint, widened as far as it lies outside."""
    index = best_witness(shown.columns, pose, limits.radius, limits.angle)
    distance, turn = separation(pose, row(shown.poses, index))
    return (
        max(limits.radius, distance + END_ROOM),
        max(limits.angle, turn + END_ROOM / METRES_PER_RADIAN),
        min(limits.floor, pose[2] - END_ROOM),
    )


@kernel
def fade(arc: Array, first: Allowance, last: Allowance) -> Array:
    """Return the (N, 3) allowance along a path that has travelled `arc`."""
    allowance, total = np.empty((len(arc), 3)), max(arc[-1], 1e-300)
    for i in range(len(arc)):
        for k in range(3):
            allowance[i, k] = first[k] + (last[k] - first[k]) * arc[i] / total
    return allowance
