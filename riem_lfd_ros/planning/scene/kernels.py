"""Compiled pose products, and the map from one scene to another.

An anchor moves a tool pose p to `outer ∘ p ∘ inner`. The outer pose follows the object. The inner
one, in the tool's frame, makes up for how the hand holds its load. A frames array has the shape
(stretches, 2, 2, 7): for the anchor before and the one after, the outer pose and the inner.
"""

import math

import numpy as np

from riem_lfd_ros.compiled import kernel
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.planning.kernels.geometry import Pose, angular_dot, product, put, row, unit
from riem_lfd_ros.planning.scene.blending import FIRST_LEVER, SECOND_LEVER, STRETCH, WEIGHT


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
def choose_turns(frames: Array, ends: Array) -> None:
    """Sign each stretch's second frame, in place, so that the wrist goes the shorter way round.

    Both the turn that the blend adds and the whole turn between its `ends` count.
    """
    flat = frames.reshape(-1, 7)
    for stretch in range(len(frames)):
        first, p, q = 4 * stretch, row(ends, 2 * stretch), row(ends, 2 * stretch + 1)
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
        if w <= 0 or w >= 1:
            put(result, i, _moved(flat, first + 2 * int(w >= 1), p))
        else:
            j, k = FIRST_LEVER, SECOND_LEVER
            a = _levered(flat, first, p, table[i, j], table[i, j + 1], table[i, j + 2])
            b = _levered(flat, first + 2, p, table[i, k], table[i, k + 1], table[i, k + 2])
            put(result, i, _between(a, b, w))
    return result
