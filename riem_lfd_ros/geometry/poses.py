"""Poses as arrays `x y z qx qy qz qw`, in metres, and the distance between them."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

METRES_PER_RADIAN = 0.1
UNIT_TOLERANCE = 0.05  # by which a quaternion's length may differ from 1
POSE_COLUMNS = ("x", "y", "z", "qx", "qy", "qz", "qw")
_I, _J, _K, _ONE = np.eye(4)
UNIT_PRODUCTS = np.array(
    [[-_ONE, _K, -_J, _I], [-_K, -_ONE, _I, _J], [_J, -_I, -_ONE, _K], [_I, _J, _K, _ONE]]
).reshape(16, 4)


def continuous(poses: Array) -> Array:
    """Return (N, 7) poses with unit quaternions that keep one sign along the path."""
    quaternions = poses[:, 3:] / np.linalg.norm(poses[:, 3:], axis=1, keepdims=True)
    flips = np.where((quaternions[1:] * quaternions[:-1]).sum(1) < 0, -1.0, 1.0)
    return np.c_[poses[:, :3], quaternions * np.cumprod(np.r_[1.0, flips])[:, None]]


def angle_between(first: Array, second: Array) -> Array:
    """Return the radians between unit quaternions (..., 4), for which q and −q are one."""
    apart = np.linalg.norm(first - second, axis=-1)
    together = np.linalg.norm(first + second, axis=-1)
    return 4 * np.arctan2(np.minimum(apart, together), np.maximum(apart, together))


def pose_distance(first: Array, second: Array) -> Array:
    """Return √(metres² + (0.1 m × radians)²) between poses (..., 7)."""
    metres = np.linalg.norm(first[..., :3] - second[..., :3], axis=-1)
    return np.hypot(metres, METRES_PER_RADIAN * angle_between(first[..., 3:], second[..., 3:]))


def arc_lengths(poses: Array) -> Array:
    """Return the pose distance travelled up to each of (N, 7) poses."""
    return np.r_[0.0, np.cumsum(pose_distance(poses[1:], poses[:-1]))]


def interpolate(at: Array, knots: Array, poses: Array) -> Array:
    """Return the poses at `at` on the polyline that has `poses` at rising `knots`."""
    columns = [np.interp(at, knots, column) for column in continuous(poses).T]
    return continuous(np.stack(columns, axis=1))


def resample(poses: Array, count: int) -> Array:
    """Return `count` poses spaced evenly along the path."""
    arc = arc_lengths(poses)
    return interpolate(np.linspace(0.0, arc[-1], count), arc, poses)


def multiply(first: Array, second: Array) -> Array:
    """Return the Hamilton product of quaternions (..., 4), which need not be unit."""
    products = first[..., :, None] * second[..., None, :]
    return products.reshape(*products.shape[:-2], 16) @ UNIT_PRODUCTS


def conjugate(quaternions: Array) -> Array:
    """Return the conjugates of quaternions (..., 4): for unit ones, the inverse rotations."""
    return quaternions * np.array([-1.0, -1.0, -1.0, 1.0])


def format_pose(pose: Iterable[float]) -> str:
    """Return a pose or position as text that the command line reads back."""
    return " ".join(f"{value:.4f}" for value in pose)
