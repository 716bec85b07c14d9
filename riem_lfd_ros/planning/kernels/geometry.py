"""Poses and polylines of poses."""

import math

import numpy as np

from riem_lfd_ros.compiled import kernel
from riem_lfd_ros.geometry.poses import METRES_PER_RADIAN, Array

Pose = tuple[float, float, float, float, float, float, float]
Quaternion = tuple[float, float, float, float]

# Near each other, unit quaternions lie half their angle apart.
QUATERNION_METRES = 2 * METRES_PER_RADIAN
IN_METRES = np.repeat([1, QUATERNION_METRES], [3, 4])  # scales a difference of poses
PATH_SPACING = 0.008
FEWEST_POINTS = 9
STILL = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0)  # the `quotient` of a pose and itself


@kernel
def part(table: Array, i: int, k: int) -> Pose:
    """Return seven columns of a row, from column k on, as a tuple, which lives in registers."""
    t, n = table, np.uint64(i)
    return t[n, k], t[n, k + 1], t[n, k + 2], t[n, k + 3], t[n, k + 4], t[n, k + 5], t[n, k + 6]


@kernel
def put_part(table: Array, i: int, column: int, values: Pose) -> None:
    for k in range(7):
        table[i, column + k] = values[k]


@kernel
def row(poses: Array, i: int) -> Pose:
    """Return a pose as a tuple."""
    p = poses
    return p[i, 0], p[i, 1], p[i, 2], p[i, 3], p[i, 4], p[i, 5], p[i, 6]


@kernel
def put(poses: Array, i: int, pose: Pose) -> None:
    for k in range(7):
        poses[i, k] = pose[k]


@kernel
def times(a: Pose, b: Pose) -> Pose:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2], a[3] * b[3], a[4] * b[4], a[5] * b[5], a[6] * b[6]


@kernel
def mix(u: float, a: Pose, v: float, b: Pose) -> Pose:
    """Return u a + v b."""
    return (
        u * a[0] + v * b[0],
        u * a[1] + v * b[1],
        u * a[2] + v * b[2],
        u * a[3] + v * b[3],
        u * a[4] + v * b[4],
        u * a[5] + v * b[5],
        u * a[6] + v * b[6],
    )


@kernel
def minus(a: Pose, b: Pose) -> Pose:
    return mix(1.0, a, -1.0, b)


@kernel
def linear_dot(a: Pose, b: Pose) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def angular_dot(a: Pose, b: Pose) -> float:
    return a[3] * b[3] + a[4] * b[4] + a[5] * b[5] + a[6] * b[6]


@kernel
def dot(a: Pose, b: Pose) -> float:
    """Return the product of two small steps in pose coordinates, in square metres."""
    return linear_dot(a, b) + QUATERNION_METRES**2 * angular_dot(a, b)


@kernel
def length(step: Pose) -> float:
    """Return the pose distance of a small step in pose coordinates."""
    return math.sqrt(dot(step, step))


@kernel
def scale_quaternion(a: Pose, factor: float) -> Pose:
    return a[0], a[1], a[2], factor * a[3], factor * a[4], factor * a[5], factor * a[6]


@kernel
def unit(a: Pose) -> Pose:
    return scale_quaternion(a, 1.0 / math.sqrt(angular_dot(a, a)))


@kernel
def facing(a: Pose, other: Pose) -> Pose:
    """Return `a` with the quaternion sign that lies nearer to `other`."""
    return scale_quaternion(a, -1.0 if angular_dot(a, other) < 0 else 1.0)


@kernel
def separation(a: Pose, b: Pose) -> tuple[float, float]:
    """Return the pose distance and the angle. The angle is 4 asin(chord / 2), as a series."""
    step = minus(facing(a, b), b)
    square = angular_dot(step, step)
    angle = 2 * math.sqrt(square) * (1 + square * (1 / 24 + square * (3 / 640 + square / 1000)))
    return math.sqrt(linear_dot(step, step) + (METRES_PER_RADIAN * angle) ** 2), angle


@kernel
def product(a: Quaternion, b: Quaternion) -> Quaternion:
    """Return the Hamilton product."""
    return (
        a[3] * b[0] + b[3] * a[0] + a[1] * b[2] - a[2] * b[1],
        a[3] * b[1] + b[3] * a[1] + a[2] * b[0] - a[0] * b[2],
        a[3] * b[2] + b[3] * a[2] + a[0] * b[1] - a[1] * b[0],
        a[3] * b[3] - a[0] * b[0] - a[1] * b[1] - a[2] * b[2],
    )


@kernel
def quotient(a: Pose, b: Pose) -> Pose:
    """Return the shift and the rotation a b* that take pose b to pose a."""
    q = product((a[3], a[4], a[5], a[6]), (-b[3], -b[4], -b[5], b[6]))
    return a[0] - b[0], a[1] - b[1], a[2] - b[2], q[0], q[1], q[2], q[3]


@kernel
def moved_by(move: Pose, p: Pose) -> Pose:
    """Return a pose shifted and turned by a `quotient`."""
    q = product((move[3], move[4], move[5], move[6]), (p[3], p[4], p[5], p[6]))
    return p[0] + move[0], p[1] + move[1], p[2] + move[2], q[0], q[1], q[2], q[3]


@kernel
def keep_sign(path: Array) -> None:
    """Make a path's quaternions unit and continuous, in place."""
    for i in range(len(path)):
        put(path, i, facing(unit(row(path, i)), row(path, max(i - 1, 0))))


@kernel
def meet_ends(path: Array, start: Pose, goal: Pose) -> None:
    """Bend a path onto both poses, in place: each end's shift and rotation fades to the other's."""
    last = len(path) - 1
    # The path takes the start's quaternion sign, so that it continues whatever came before.
    if angular_dot(start, row(path, 0)) < 0:
        for i in range(last + 1):
            put(path, i, scale_quaternion(row(path, i), -1.0))
    first_miss = quotient(start, row(path, 0))
    last_miss = quotient(facing(goal, row(path, last)), row(path, last))
    for i in range(last + 1):
        move = unit(mix(1 - i / last, first_miss, i / last, last_miss))
        put(path, i, moved_by(move, row(path, i)))
    put(path, 0, start)
    put(path, last, facing(goal, row(path, last)))


@kernel
def travelled(path: Array) -> Array:
    """Return the pose distance along a path up to each point."""
    arc = np.zeros(len(path))
    for i in range(1, len(path)):
        arc[i] = arc[i - 1] + length(minus(row(path, i), row(path, i - 1)))
    return arc


@kernel
def sampled(path: Array, arc: Array, at: Array) -> Array:
    """Return a polyline, whose `travelled` is `arc`, at rising lengths from end to end."""
    points, j = np.empty((len(at), path.shape[1])), 0
    for i in range(len(at)):
        while j < len(path) - 2 and arc[j + 1] < at[i]:
            j += 1
        u = min((at[i] - arc[j]) / max(arc[j + 1] - arc[j], 1e-300), 1.0)
        put(points, i, unit(mix(1 - u, row(path, j), u, row(path, j + 1))))
        for k in range(7, path.shape[1]):
            points[i, k] = (1 - u) * path[j, k] + u * path[j + 1, k]
    put(points, 0, row(path, 0))
    put(points, len(at) - 1, row(path, len(path) - 1))
    return points


@kernel
def spread(path: Array, arc: Array, count: int) -> Array:
    """Return `count` evenly spaced points on a polyline, whose `travelled` is `arc`."""
    at = np.empty(count)
    for i in range(count):
        at[i] = arc[-1] * i / (count - 1)
    return sampled(path, arc, at)


@kernel
def respace(path: Array, spacing: float) -> Array:
    """Return the polyline with its points about `spacing` apart."""
    arc = travelled(path)
    return spread(path, arc, max(FEWEST_POINTS, int(arc[-1] / spacing) + 2))
