"""The objects of a recording: their names, their columns, and when each was seen."""

import re
from collections.abc import Mapping

import numpy as np

from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import POSE_COLUMNS, UNIT_TOLERANCE, Array

MAX_OBJECTS = 64
OBJECTS_TOPIC = "riem_lfd/objects"  # each object may have a PoseStamped topic under this one


def object_name(name: object) -> str:
    """Return `name`, or raise `DemonstrationError` if it could not stand in a CSV header."""
    if not (isinstance(name, str) and name.isprintable() and name == name.strip()) or not (
        re.fullmatch(r'[^,;|"#]{1,100}', name)
    ):
        raise DemonstrationError(
            f"{str(name)[:120]!r} cannot name an object: use 1 to 100 characters, "
            'none of them , ; | " or #'
        )
    return name


def object_columns(name: str) -> list[str]:
    """Return an object's seven column names, `object.NAME.x` to `object.NAME.qw`."""
    return [f"object.{object_name(name)}.{column}" for column in POSE_COLUMNS]


def checked_objects(objects: object, rows: int) -> dict[str, Array]:
    """Return each object's (rows, 7) poses: unit quaternions, and whole rows of NaN where unseen.

    Raises:
        DemonstrationError: A name, a shape or most of an object's quaternions are wrong.
    """
    if objects is None:
        return {}
    if not isinstance(objects, Mapping):
        raise DemonstrationError("its objects must be a dict from each name to its poses")
    if len(objects) > MAX_OBJECTS:
        raise DemonstrationError(f"it has more than the limit of {MAX_OBJECTS} objects")
    return {object_name(name): _track(name, poses, rows) for name, poses in objects.items()}


def _track(name: str, given: object, rows: int) -> Array:
    try:
        poses = np.array(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise DemonstrationError(f"the poses of {name!r} must be an array of numbers") from error
    if poses.shape in ((7,), (1, 7)) and rows:
        poses = np.r_[poses.reshape(1, 7), np.full((rows - 1, 7), np.nan)]
    if poses.shape != (rows, 7):
        raise DemonstrationError(
            f"{name!r} needs one pose x y z qx qy qz qw, or {rows} rows of them with NaN where "
            f"it was unseen; got the shape {poses.shape}"
        )
    with np.errstate(over="ignore", invalid="ignore"):
        lengths = np.linalg.norm(poses[:, 3:], axis=1)
    # Trackers write zeros for a body that they have lost.
    stated = np.isfinite(poses).all(axis=1) & poses.any(axis=1)
    seen = stated & (np.abs(lengths - 1) <= UNIT_TOLERANCE)
    if 2 * seen.sum() < stated.sum():
        raise DemonstrationError(
            f"the quaternion of {name!r} has the length {lengths[stated & ~seen][0]:.3g}, not 1"
        )
    poses[seen, 3:] /= lengths[seen, None]
    poses[~seen] = np.nan
    return poses
