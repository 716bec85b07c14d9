"""Compiled pose products, and the map from one scene to another.

An anchor moves a tool pose p to `outer ∘ p ∘ inner`. The outer pose follows the object. The inner
one, in the tool's frame, makes up for how the hand holds its load. A frames array has the shape
(stretches, 2, 2, 7): for the anchor before and the one after, the outer pose and the inner.
"""

import math

import numpy as np

from riem_lfd_ros.compiled import kernel
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.planning.kernels.geometry import (
    Pose,
    angular_dot,
    product,
    put,
    row,
    separation,
    unit,
)
from riem_lfd_ros.planning.scene.blending import FIRST_LEVER, SECOND_LEVER, STRETCH, WEIGHT
from riem_lfd_ros.skill.arrays import Indices


@kernel
def _rotated(by: Pose, x: float, y: float, z: float) -> tuple[float, float, float]:
    q = product(
        product((by[3], by[4], by[5], by[6]), (x, y, z, 0.0)), (-by[3], -by[4], -by[5], by[6])
    )
    return q[0], q[1], q[2]


@kernel
def _composed(a: Pose, b: Pose) -> Pose:
    x, y, z = _rotated(a, b[0], b[1], b[2])
    q = product((a[3], a[4], a[5], a[6]), (b[3], b[4], b[5], b[6]))
    return a[0] + x, a[1] + y, a[2] + z, q[0], q[1], q[2], q[3]


@kernel
def products(firsts: Array, seconds: Array) -> Array:
    """Return the (A × B, 7) compositions of each of (A, 7) poses with each of (B, 7)."""
    poses = np.empty((len(firsts) * len(seconds), 7))
    for i in range(len(firsts)):
        for j in range(len(seconds)):
            put(poses, i * len(seconds) + j, _composed(row(firsts, i), row(seconds, j)))
    return poses


@kernel
def distances(poses: Array, others: Array) -> Array:
    """Return for each of (A, 7) poses the pose distance to the nearest of (B, 7)."""
    least = np.full(len(poses), math.inf)
    for i in range(len(poses)):
        for j in range(len(others)):
            least[i] = min(least[i], separation(row(poses, i), row(others, j))[0])
    return least


@kernel
def inverses(poses: Array) -> Array:
    """Return the inverses of (N, 7) poses."""
    result = np.empty((len(poses), 7))
    for i in range(len(poses)):
        p = row(poses, i)
        back = (0.0, 0.0, 0.0, -p[3], -p[4], -p[5], p[6])
        put(result, i, _composed(back, (-p[0], -p[1], -p[2], 0.0, 0.0, 0.0, 1.0)))
    return result


@kernel
def _moved(frames: Array, first: int, p: Pose) -> Pose:
    return _composed(row(frames, first), _composed(p, row(frames, first + 1)))


@kernel
def _levered(frames: Array, first: int, p: Pose, x: float, y: float, z: float) -> Pose:
    """Move a pose as far as the point at the end of its lever moves."""
    q = _moved(frames, first, (p[0] + x, p[1] + y, p[2] + z, p[3], p[4], p[5], p[6]))
    return q[0] - x, q[1] - y, q[2] - z, q[3], q[4], q[5], q[6]


@kernel
def _between(a: Pose, b: Pose, w: float) -> Pose:
    """Interpolate linearly, and along the great circle from a's quaternion to b's as signed."""
    angle = math.acos(min(max(angular_dot(a, b), -1.0), 1.0)) + 1e-6
    u, v = math.sin((1 - w) * angle), math.sin(w * angle)
    x, y, z = a[0] + w * (b[0] - a[0]), a[1] + w * (b[1] - a[1]), a[2] + w * (b[2] - a[2])
    return unit(
        (
            x,
            y,
            z,
            u * a[3] + v * b[3],
            u * a[4] + v * b[4],
            u * a[5] + v * b[5],
            u * a[6] + v * b[6],
        )
    )


@kernel
def choose_turns(frames: Array, path: Array, spans: Indices) -> None:
    """Sign each stretch's second frame, in place, so that the wrist goes the shorter way round.

    Both the turn that the blend adds and the whole turn over its span count. `path` must keep one
    quaternion sign.
    """
    flat = frames.reshape(-1, 7)
    for stretch in range(len(frames)):
        first, p, q = 4 * stretch, row(path, spans[stretch, 0]), row(path, spans[stretch, 1])
        leaving = _moved(flat, first, p)
        added = angular_dot(leaving, _moved(flat, first + 2, p))
        if added + angular_dot(p, q) * angular_dot(leaving, _moved(flat, first + 2, q)) < 0:
            for k in range(3, 7):
                flat[first + 2, k] = -flat[first + 2, k]


@kernel
def carry(poses: Array, table: Array, frames: Array) -> Array:
    """Return (N, 7) poses in another scene, by their rows of a blend table."""
    flat, result = frames.reshape(-1, 7), np.empty((len(poses), 7))
    for i in range(len(poses)):
        p, first, w = row(poses, i), 4 * int(table[i, STRETCH]), table[i, WEIGHT]
        j, k = FIRST_LEVER, SECOND_LEVER
        a = _levered(flat, first, p, table[i, j], table[i, j + 1], table[i, j + 2]) if w < 1 else p
        b = _levered(flat, first + 2, p, table[i, k], table[i, k + 1], table[i, k + 2]) if w else p
        put(result, i, a if w == 0 else b if w == 1 else _between(a, b, w))
    return result


@kernel
def keep_height(carried: Array, poses: Array, table: Array, shown: Array, present: Array) -> None:
    """Lift carried poses, in place, so that no blend sags further below its lower end than shown.

    `shown` and `present` hold the height of that end for each stretch, in the two scenes.
    """
    for i in range(len(poses)):
        if 0 < table[i, WEIGHT] < 1:
            stretch = int(table[i, STRETCH])
            sag = min(poses[i, 2] - shown[stretch], 0.0)
            carried[i, 2] = max(carried[i, 2], present[stretch] + sag)


@kernel
def lowest_heights(
    poses: Array, consensus: Array, table: Array, lowest: Array, rises: Array
) -> Array:
    """Return the lowest height at each node: it rises with its anchor, or the lower of two."""
    result = np.empty(len(poses))
    for i in range(len(poses)):
        stretch, w = int(table[i, STRETCH]), table[i, WEIGHT]
        rise = min(rises[stretch + int(w == 1)], rises[stretch + int(w > 0)])
        result[i] = min(lowest[i] + rise, poses[i, 2], consensus[i, 2])
    return result


@kernel
def offset_alike(poses: Array, shown: Array, beside: Array) -> Array:
    """Return (N, 7) poses, each offset in its own frame as `beside` is from `shown`."""
    back, result = inverses(shown), np.empty((len(poses), 7))
    for i in range(len(poses)):
        put(result, i, _composed(row(poses, i), _composed(row(back, i), row(beside, i))))
    return result
