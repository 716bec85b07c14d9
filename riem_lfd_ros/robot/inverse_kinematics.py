"""Joint motion that follows a tool path, from where the joints are, without leaving its branch."""

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import Array, format_pose, interpolate, pose_distance
from riem_lfd_ros.geometry.trajectory import Trajectory
from riem_lfd_ros.robot import kernels
from riem_lfd_ros.robot.arm import Arm
from riem_lfd_ros.robot.kernels import PULL_GAIN, PUSH_GAIN
from riem_lfd_ros.robot.motion import JointCurve, JointState, place, subdivided
from riem_lfd_ros.robot.settings import FollowerSettings

MAX_PATH_ERROR = 0.0005
MAX_PATH_ANGLE = np.radians(0.1)
REACH_STEP = 0.005


def joint_velocity(arm: Arm, joints: Array, twist: Array) -> Array:
    """Return the (n,) velocity that gives the tool a (6,) twist, and leads away from the limits."""
    return kernels.joint_velocity(_chain(arm), np.array(joints), np.array(twist))


def warm_up() -> None:
    """Load the kernels, or compile them on a first start, so that no motion waits for that."""
    joints, poses, ones = np.zeros((1, 6)), np.zeros((1, 7)), np.ones(6)
    placements, sliding = np.tile(np.eye(4), (7, 1, 1)), np.zeros(6, bool)
    chain = kernels.Chain(placements, sliding, -ones, ones, PUSH_GAIN, 0 * ones, PULL_GAIN)
    kernels.integrate(chain, np.zeros((1, 20)), 0.0, joints, joints, joints)
    kernels.pose_errors(chain, joints, poses, np.zeros((1, 6)))
    kernels.joint_velocity(chain, joints[0], np.zeros(6))


def follow(
    arm: Arm,
    tool: Trajectory,
    start: JointState,
    settings: FollowerSettings,
    posture: Array | None = None,
) -> JointCurve:
    """Return the joint curve with the knots of `tool`, which begins at the pose of `start`.

    Spare joints are drawn to an (n,) `posture`, or else that of `start`, so that they do not drift.

    Raises:
        PlanError: The path is out of reach, singular, or runs into a joint limit. Says where.
    """
    # An arm that starts too near a limit or a singular pose may leave it.
    low = np.minimum(arm.lower + settings.joint_margin, start.position - 1e-3)
    high = np.maximum(arm.upper - settings.joint_margin, start.position + 1e-3)
    least = min(settings.min_singular_value, 0.9 * arm.least_singular_value(start.position))
    states = np.zeros((3, len(tool.times), len(start.position)))
    states[:, 0] = start
    chain = _chain(arm, start.position if posture is None else posture)
    solved = kernels.integrate(chain, np.ascontiguousarray(tool.table()), least, *states)
    positions = states[0, :solved]
    if (beyond := (positions < low) | (positions > high)).any():
        knot, joint = np.argwhere(beyond)[0]
        raise PlanError(
            Code.KINEMATICS,
            f"{arm.joint_names[joint]} reaches its limit {place(tool, tool.times[knot])}: it would "
            f"be at {positions[knot, joint]:.3f} of {arm.lower[joint]:.3f} to "
            f"{arm.upper[joint]:.3f}",
        )
    if solved < len(tool.times):
        raise _cannot_follow(tool, tool.times[solved])
    curve = JointCurve(tool.times, *states)
    _check_between_knots(arm, tool, curve)
    return curve


def reach(arm: Arm, pose: Array, seed: Array) -> Array:
    """Return joints that put the tool at `pose`, found along a straight line from `seed`."""
    joints = np.array(seed, dtype=float)
    ends = np.array([arm.pose(joints), pose])
    steps = int(pose_distance(*ends) / REACH_STEP) + 2
    for target in interpolate(np.linspace(0, 1, steps), np.array([0.0, 1.0]), ends):
        joints += joint_velocity(arm, joints, arm.error(joints, target))
        solved = kernels.converge(_chain(arm), joints, np.array(target), 0.0)
        if not solved or (joints < arm.lower).any() or (joints > arm.upper).any():
            raise PlanError(Code.KINEMATICS, f"the arm cannot reach {format_pose(pose)}")
    return joints


def _chain(arm: Arm, posture: Array | None = None) -> kernels.Chain:
    pull = (0 * arm.lower, 0.0) if posture is None else (np.array(posture, float), PULL_GAIN)
    return kernels.Chain(arm.placements, arm.sliding, arm.lower, arm.upper, PUSH_GAIN, *pull)


def _check_between_knots(arm: Arm, tool: Trajectory, curve: JointCurve) -> None:
    """Check at thirds of each interval, with half the tolerance to cover the rest of it."""
    times = np.delete(subdivided(tool.times, 3), np.s_[::3])
    (joints,), errors = curve.derivatives(times, 1), np.zeros((len(times), 6))
    kernels.pose_errors(_chain(arm), np.ascontiguousarray(joints), tool.at(times).poses, errors)
    sizes = np.linalg.norm(errors.reshape(-1, 2, 3), axis=2)
    wrong = (sizes > [MAX_PATH_ERROR / 2, MAX_PATH_ANGLE / 2]).any(axis=1)
    if wrong.any():
        raise _cannot_follow(tool, float(times[wrong.argmax()]))


def _cannot_follow(tool: Trajectory, time: float) -> PlanError:
    return PlanError(
        Code.KINEMATICS, f"the path leaves the arm's reach or is singular {place(tool, time)}"
    )
