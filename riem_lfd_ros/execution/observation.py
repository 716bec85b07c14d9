"""What a `Policy` is told at each step, and what it answers."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from riem_lfd_ros.demonstrations.gripper import WIDEST_GRIPPER
from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import UNIT_TOLERANCE, Array
from riem_lfd_ros.planning.requests import full_pose

MOST_PARTS = 256  # of one kind
BELOW_ZERO = 0.005  # metres that a closed gripper may read


@dataclass(frozen=True)
class Observation:
    """What is measured at one time. Poses are `x y z qx qy qz qw` in the base frame.

    Attributes:
        time: Seconds on any clock that does not go back.
        tool: The tool's pose.
        gripper: The metres between the fingers.
        objects: What is detected now: a (7,) pose by name, or (K, 7) for several parts of a kind.
            A missing name or a pose with NaN is unseen; a name that the skill lacks is ignored.
        joints: (n,) the arm's.
        wrench: (6,) what acts on the tool, in the base frame's axes and about the tool point.
    """

    time: float
    tool: ArrayLike
    gripper: float | None = None
    objects: Mapping[str, ArrayLike] | None = None
    joints: ArrayLike | None = None
    wrench: ArrayLike | None = None


class Command(NamedTuple):
    """What the robot should do at the observation's time.

    Attributes:
        pose: (7,) the tool's.
        velocity: (6,) linear then angular, in the base frame; `acceleration` likewise.
        gripper: The width in metres to go to, or None to leave the gripper as it is.
        grasp: Whether to squeeze what is between the fingers.
        joints: (n,) the arm's for that pose; None without an arm.
    """

    pose: Array
    velocity: Array
    acceleration: Array
    gripper: float | None = None
    grasp: bool = False
    joints: Array | None = None


@dataclass(frozen=True)
class Result:
    """How a run ended.

    Attributes:
        code: "succeeded", or a `Code`.
        attempts: 1, and one more for each retry.
        verified: Whether the outcome was measured on the objects.
        errors: The metres by which each object that was seen misses its place.
    """

    code: str
    message: str
    attempts: int = 1
    verified: bool = False
    errors: Mapping[str, float] = field(default_factory=dict)


class Measured(NamedTuple):
    """An observation that has passed its checks."""

    time: float
    tool: Array
    gripper: float | None
    objects: dict[str, Array]
    joints: Array | None
    wrench: Array | None


def checked(observation: Observation, names: Collection[str], earliest: float) -> Measured:
    """Return an observation as arrays, with only the objects of `names`, or raise `PlanError`."""
    if not isinstance(observation, Observation):
        raise _malformed(f"a step takes an Observation, got {observation!r:.60}")
    time, width, objects = observation.time, observation.gripper, observation.objects
    if not (isinstance(time, float | Real) and math.isfinite(time)):
        raise _malformed(f"the time must be a number of seconds, got {time!r:.60}")
    if time < earliest:
        raise _malformed(f"the time went back, from {earliest:g} s to {time:g} s")
    is_width = isinstance(width, float | Real) and -BELOW_ZERO <= width <= WIDEST_GRIPPER
    if not (width is None or is_width):
        raise _malformed(
            f"the gripper must be a width in metres, up to {WIDEST_GRIPPER}; got {width!r:.60}"
        )
    if not (objects is None or isinstance(objects, Mapping)):
        raise _malformed(f"the objects must map names to poses, got {objects!r:.60}")
    return Measured(
        float(time),
        np.array(full_pose(observation.tool, "tool")),
        None if width is None else float(width),
        {name: _parts(name, objects[name]) for name in names if objects and name in objects},
        _vector(observation.joints, "joints", None),
        _vector(observation.wrench, "wrench", 6),
    )


def _parts(name: str, given: ArrayLike) -> Array:
    """Return (K, 7) the poses that are detections: zeros and NaN stand for none."""
    poses = _numbers(given, f"object {name!r}")
    if poses.size and (poses.ndim not in (1, 2) or poses.shape[-1] != 7):
        raise _malformed(
            f"the object {name!r} must be x y z qx qy qz qw, or rows of them; got the shape "
            f"{poses.shape}"
        )
    if poses.size > 7 * MOST_PARTS:
        raise _malformed(f"more than the limit of {MOST_PARTS} parts named {name!r}")
    parts = []
    for x, y, z, *turn in poses.reshape(-1, 7).tolist():
        norm = math.hypot(*turn)
        if math.isfinite(x + y + z + norm) and (x or y or z or norm):
            if abs(norm - 1) > UNIT_TOLERANCE:
                raise _malformed(f"the quaternion of {name!r} has length {norm:.3f}, not 1")
            parts.append([x, y, z, *(value / norm for value in turn)])
    return np.array(parts)


def _vector(given: ArrayLike | None, what: str, size: int | None) -> Array | None:
    if given is None:
        return None
    values = _numbers(given, what)
    if values.ndim != 1 or size not in (None, len(values)) or not math.isfinite(values.sum()):
        raise _malformed(f"the {what} must be {size or 'a list of'} finite numbers")
    return values


def _numbers(given: ArrayLike, what: str) -> Array:
    try:
        return np.array(given, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise _malformed(f"the {what} must be numbers, got {given!r:.60}") from None


def _malformed(message: str) -> PlanError:
    return PlanError(Code.INVALID_REQUEST, message)
