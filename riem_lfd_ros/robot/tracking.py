"""A quick estimate of where the joints go along a tool path, and how much room they keep.

It moves the spare joints as the follower does, in coarser steps, and needs no Pinocchio itself.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from riem_lfd_ros.compiled import kernel
from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import METRES_PER_RADIAN, Array, format_pose
from riem_lfd_ros.robot.kernels import (
    PULL_GAIN,
    PUSH_GAIN,
    Chain,
    add_least_change,
    joint_velocity,
    locate,
    pose_error,
)
from riem_lfd_ros.robot.settings import FollowerSettings

STEP = 0.01  # pose distance between the poses that are solved
LONGEST_JOINT_STEP, MOST_STEPS, SOLVED = 0.1, 400, 1e-5
# Least singular values: one that is of no concern, and one at which the arm has lost the path.
EASY_VALUE, LOST_VALUE, VALUE_STEP = 0.06, 0.004, 0.95
EASY_GAP = 0.35  # radians from a joint's limit that are of no concern
SEEDS, SEARCH_STEPS, SEARCH_DAMPING = 24, 60, 0.01


@kernel
def _length(error: Array) -> float:
    square = 0.0
    for i in range(3):
        square += error[i] ** 2 + (METRES_PER_RADIAN * error[3 + i]) ** 2
    return math.sqrt(square)


@kernel
def _move_to(chain: Chain, joints: Array, pose: Array, jacobian: Array, error: Array) -> float:
    """Move `joints` to a pose along a line. Return the least singular value met; 0 if lost."""
    value, unused = EASY_VALUE, np.zeros(len(joints))
    for _ in range(MOST_STEPS):
        pose_error(locate(chain, joints, jacobian), pose, error)
        # J Jᵀ - v² I is positive definite exactly where all singular values are above v.
        while not add_least_change(jacobian, error, -value * value, unused):
            value *= VALUE_STEP
            if value < LOST_VALUE:
                return 0.0
        length = _length(error)
        if length < SOLVED:
            return value
        change, longest = joint_velocity(chain, joints, error), 0.0
        for j in range(len(joints)):
            longest = max(longest, abs(change[j]))
        share = min(1.0, 2 * STEP / length, LONGEST_JOINT_STEP / longest)
        for j in range(len(joints)):
            joints[j] += share * change[j]
    return 0.0


@kernel
def track(chain: Chain, joints: Array, poses: Array, path: Array, values: Array) -> None:
    """Move `joints` along (N, 7) poses, filling in their (N, n) path and (N,) singular values.

    A pose within `STEP` of the one before repeats its row. From where the path is lost, `values`
    is left as it is.
    """
    jacobian, error, value = np.zeros((6, len(joints))), np.zeros(6), EASY_VALUE
    frame = locate(chain, joints, jacobian)
    for i in range(len(poses)):
        pose_error(frame, poses[i], error)
        if _length(error) >= STEP or i == len(poses) - 1:
            value = _move_to(chain, joints, poses[i], jacobian, error)
            if value == 0:
                return
            frame = locate(chain, joints, jacobian)
        values[i] = value
        for j in range(len(joints)):
            path[i, j] = joints[j]


@kernel
def descend(chain: Chain, joints: Array, pose: Array) -> None:
    """Move `joints` towards any solution for a pose, by damped steps within the limits."""
    jacobian, error = np.zeros((6, len(joints))), np.zeros(6)
    for _ in range(SEARCH_STEPS):
        pose_error(locate(chain, joints, jacobian), pose, error)
        add_least_change(jacobian, error, SEARCH_DAMPING, joints)
        for j in range(len(joints)):
            joints[j] = min(max(joints[j], chain.lower[j]), chain.upper[j])


class Kinematics(Protocol):
    """What this needs of an `Arm`. `Chain` describes the arrays."""

    @property
    def joint_names(self) -> tuple[str, ...]: ...
    @property
    def placements(self) -> Array: ...
    @property
    def sliding(self) -> np.ndarray: ...
    @property
    def lower(self) -> Array: ...
    @property
    def upper(self) -> Array: ...


class Track(NamedTuple):
    """The arm along N poses.

    Attributes:
        joints: (N, n) their positions, as far as the arm gets.
        gaps: (N, n) the radians from each to its nearer limit.
        values: (N,) the Jacobian's least singular value, up to `EASY_VALUE`; 0 where out of reach.
        fails: (N,) whether a follower would refuse the arm there.
    """

    joints: Array
    gaps: Array
    values: Array
    fails: np.ndarray

    @property
    def strain(self) -> float:
        """0 for an arm that keeps ample room, and 1 for one that touches a limit or is singular."""
        return 1 - min(float(self.gaps.min()) / EASY_GAP, float(self.values.min()) / EASY_VALUE)


@dataclass(frozen=True, eq=False)
class ArmState:
    """An arm at its (n,) joints. Its chain has the posture that spare joints are drawn to."""

    joint_names: tuple[str, ...]
    chain: Chain
    joints: Array
    settings: FollowerSettings = field(default_factory=FollowerSettings)

    @classmethod
    def checked(cls, arm: Kinematics, joints: ArrayLike | None) -> ArmState:
        """Return the state that a caller gives, or raise `PlanError`."""
        names = check_arm(arm).joint_names
        try:
            values = np.array(joints, dtype=float)
        except (TypeError, ValueError, OverflowError):
            values = np.empty(0)
        if values.shape != (len(names),) or not np.isfinite(values).all():
            raise PlanError(
                Code.INVALID_REQUEST,
                f"the joints must be {len(names)} finite numbers, for {', '.join(names)}; "
                f"got {joints!r:.60}",
            )
        limits = arm.lower, arm.upper
        chain = Chain(arm.placements, arm.sliding, *limits, PUSH_GAIN, values, PULL_GAIN)
        return cls(names, chain, values)

    @classmethod
    def at_pose(cls, arm: Kinematics, pose: Array) -> ArmState:
        """Return a state with the tool at a pose, far from the limits, or raise `PlanError`."""
        middle = (check_arm(arm).lower + arm.upper) / 2
        half = np.minimum(arm.upper - middle, np.pi)
        seeds = middle + half * np.random.default_rng(0).uniform(-0.7, 0.7, (SEEDS, len(middle)))
        found = []
        for joints in (middle.copy(), *seeds):
            descend(cls.checked(arm, middle).chain, joints, np.array(pose))
            there = cls.checked(arm, joints).along(pose[None])
            if not there.fails.any() and there.gaps.min() > 0:
                found.append((round(there.strain, 1), there.joints[0]))
        if not found:
            raise PlanError(
                Code.KINEMATICS, f"the start {format_pose(pose)} is out of the arm's reach"
            )
        _, joints = min(found, key=lambda each: (each[0], np.linalg.norm(each[1] - middle)))
        return cls.checked(arm, joints)

    def distance(self, pose: Array) -> float:
        """Return the pose distance from the tool to a (7,) pose."""
        jacobian, error = np.zeros((6, len(self.joints))), np.zeros(6)
        pose_error(locate(self.chain, self.joints, jacobian), np.array(pose), error)
        return _length(error)

    def along(self, poses: Array) -> Track:
        """Return what the joints do from here along (N, 7) poses."""
        arm, settings = self.chain, self.settings
        joints, values = np.tile(self.joints, (len(poses), 1)), np.zeros(len(poses))
        track(self.chain, self.joints.copy(), np.ascontiguousarray(poses), joints, values)
        gaps = np.minimum(joints - arm.lower, arm.upper - joints)
        # An arm that starts too near a limit or a singular pose may leave it.
        at_start = np.minimum(self.joints - arm.lower, arm.upper - self.joints)
        at_limit = gaps < np.minimum(settings.joint_margin, at_start - 1e-3)
        least = min(settings.min_singular_value, 0.9 * values[0]) * VALUE_STEP
        return Track(joints, gaps, values, at_limit.any(1) | (values <= least))

    def moved_to(self, pose: Array) -> ArmState:
        """Return the state with the tool at a pose nearby; this one if the arm cannot get there."""
        return replace(self, joints=self.along(pose[None]).joints[0])


def warm_up() -> None:
    """Load or compile the kernels now."""
    count, pose = 6, np.eye(7)[6]
    placements, joints = np.tile(np.eye(4), (count + 1, 1, 1)), np.zeros(count)
    chain = Chain(placements, joints > 0, joints - 1, joints + 1, PUSH_GAIN, joints, PULL_GAIN)
    ArmState(("",) * count, chain, joints).moved_to(pose).distance(pose)


def check_arm(arm: Kinematics) -> Kinematics:
    """Return an `Arm`, and raise `PlanError` for anything else, without importing Pinocchio."""
    if not hasattr(arm, "placements"):
        raise PlanError(Code.INVALID_REQUEST, f"`arm` must be an Arm, got {arm!r:.60}")
    return arm
