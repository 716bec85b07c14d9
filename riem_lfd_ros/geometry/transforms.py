"""Chain poses, and take them out of ROS messages, whether from rclpy or from a bag."""

from typing import Any

import numpy as np

from riem_lfd_ros.geometry.poses import Array, conjugate, multiply, pose_distance

IDENTITY = np.eye(7)[6]
MOST_COMPARED = 64


def compose(outer: Array, inner: Array) -> Array:
    """Return the poses (..., 7) of C in A, from those of B in A and of C in B."""
    turn = outer[..., 3:]
    position = outer[..., :3] + rotate(turn, inner[..., :3])
    return np.concatenate([position, multiply(turn, inner[..., 3:])], axis=-1)


def invert(poses: Array) -> Array:
    """Return the poses (..., 7) of A in B, from those of B in A."""
    back = conjugate(poses[..., 3:])
    return np.concatenate([-rotate(back, poses[..., :3]), back], axis=-1)


def typical(poses: Array) -> Array:
    """Return the mean of (N, 7) poses, without those that lie far from the rest."""
    poses = poses[np.linspace(0, len(poses) - 1, min(len(poses), MOST_COMPARED)).astype(int)]
    apart = pose_distance(poses[:, None], poses)
    central = apart.sum(1).argmin()
    near = poses[apart[central] <= 3 * np.median(apart[central])]
    turn = np.sign(near[:, 3:] @ poses[central, 3:]) @ near[:, 3:]
    return np.r_[near[:, :3].mean(0), turn / np.linalg.norm(turn)]


def mode(poses: Array, radius: float) -> Array:
    """Return the mean of the largest group of (N, 7) poses within a pose distance of one."""
    voters = poses[np.linspace(0, len(poses) - 1, min(len(poses), MOST_COMPARED)).astype(int)]
    centre = voters[(pose_distance(voters[:, None], voters) <= radius).sum(1).argmax()]
    near = poses[pose_distance(poses, centre) <= radius]
    turn = np.sign(near[:, 3:] @ centre[3:]) @ near[:, 3:]
    return np.r_[near[:, :3].mean(0), turn / np.linalg.norm(turn)]


def is_identity(poses: Array) -> np.ndarray:
    """Return which poses (..., 7) are exactly the identity, as trackers report a lost body."""
    return np.asarray(~poses[..., :6].any(-1))


def message_pose(message: Any) -> tuple[float, ...]:
    """Return x y z qx qy qz qw of a pose, transform or odometry message, stamped or not."""
    while hasattr(message, "pose"):
        message = message.pose
    if hasattr(message, "position"):
        point, turn = message.position, message.orientation
    else:
        transform = getattr(message, "transform", message)
        point, turn = transform.translation, transform.rotation
    return point.x, point.y, point.z, turn.x, turn.y, turn.z, turn.w


def message_seconds(message: Any) -> float:
    """Return a message's stamp, or NaN if it has no header."""
    if not hasattr(message, "header"):
        return np.nan
    return message.header.stamp.sec + 1e-9 * message.header.stamp.nanosec


def rotate(quaternions: Array, vectors: Array) -> Array:
    """Return vectors (..., 3) turned by unit quaternions (..., 4)."""
    axis, scalar = quaternions[..., :3], quaternions[..., 3:]
    return vectors + 2 * np.cross(axis, np.cross(axis, vectors) + scalar * vectors)
