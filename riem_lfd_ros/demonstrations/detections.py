"""Take a detector's poses out of its message, whether from rclpy or from a bag."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from riem_lfd_ros.geometry.poses import UNIT_TOLERANCE, Array
from riem_lfd_ros.geometry.transforms import message_pose


def is_detection(pose: Sequence[float]) -> bool:
    """Say whether a pose was seen. For a lost body, trackers send NaN, zeros or the identity."""
    is_valid = abs(math.hypot(*pose[3:]) - 1) <= UNIT_TOLERANCE and math.isfinite(sum(pose))
    return is_valid and any(pose[:6])


def topic_and_class(name: str, source: str) -> tuple[str, str]:
    """Split an object's source `TOPIC:CLASS`. With no class stated, it is the object's name."""
    topic, _, class_id = source.partition(":")
    return topic, class_id or name


def detected_poses(message: Any, class_id: str) -> Array:
    """Return the (K, 7) poses of a single pose, a `PoseArray` or a `Detection3DArray`.

    Of the last, those count that have this class or none.
    """
    if hasattr(message, "detections"):
        found = [pose for own, pose in classified(message) if own in ("", class_id)]
    else:
        found = [message_pose(pose) for pose in getattr(message, "poses", [message])]
    poses = np.array([pose for pose in found if is_detection(pose)]).reshape(-1, 7)
    poses[:, 3:] /= np.linalg.norm(poses[:, 3:], axis=1, keepdims=True)
    return poses


def classified(message: Any) -> list[tuple[str, tuple[float, ...]]]:
    """Return the likeliest class and the pose of each detection of a `Detection3DArray`."""
    found = []
    for detection in getattr(message, "detections", ()):
        class_id, pose = "", message_pose(detection.bbox.center)
        if detection.results:
            best = max(detection.results, key=lambda result: result.hypothesis.score)
            class_id = best.hypothesis.class_id
            if is_detection(message_pose(best)):  # some detectors fill in only the box
                pose = message_pose(best)
        found.append((class_id, pose))
    return found


def detection_header(message: Any) -> Any:
    """Return a message's header, or None. Some detectors fill in only each detection's."""
    header = getattr(message, "header", None)
    if header and not header.frame_id and getattr(message, "detections", None):
        first = message.detections[0].header
        return first if first.frame_id else header
    return header
