"""Joint motion that follows a tool path, from where the joints are, without leaving its branch."""

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import (
    METRES_PER_RADIAN,
    Array,
    format_pose,
    interpolate,
    pose_distance,
)
from riem_lfd_ros.geometry.trajectory import Trajectory
from riem_lfd_ros.robot.arm import Arm
from riem_lfd_ros.robot.motion import JointCurve, JointState, place, subdivided
from riem_lfd_ros.robot.settings import FollowerSettings

MAX_PATH_ERROR = 0.0005
MAX_PATH_ANGLE = np.radians(0.1)
CONVERGED = 1e-9
# A larger correction to the predicted joints would be a jump to another solution.
MAX_CORRECTION = 0.05
# How the spare joints move away from limits, in radians a metre of tool travel.
PUSH_GAIN, MAX_PUSH = 0.5, 8.0
DIFFERENCE_STEP = 1e-6
REACH_STEP = 0.005


def joint_velocity(arm: Arm, joints: Array, twist: Array) -> Array:
    """Return q̇ = p + J⁺(twist − J p), where the push p leads away from the joint limits.

    p is proportional to the tool's speed, so the arm rests when the tool does, and the joint
    path does not depend on the timing.
    """
    offset = np.clip((2 * joints - arm.upper - arm.lower) / (arm.upper - arm.lower), -1, 1)
    linear, angular = twist[:3], twist[3:]
    speed = np.sqrt(linear @ linear + METRES_PER_RADIAN**2 * (angular @ angular))
    push = -speed * MAX_PUSH * np.tanh(PUSH_GAIN / MAX_PUSH * offset / (1.05 - offset**2) ** 2)
    jacobian = arm.jacobian(joints)
    return push + _least_change(jacobian, twist - jacobian @ push)


def follow(arm: Arm, tool: Trajectory, start: JointState, settings: FollowerSettings) -> JointCurve:
    """Return the joint curve with the knots of `tool`, which begins at the pose of `start`.

    Raises:
        PlanError: The path is out of reach, singular, or runs into a joint limit. Says where.
    """
    states = [start]
    # An arm that starts too near a limit or a singular pose may leave it.
    low = np.minimum(arm.lower + settings.joint_margin, start.position - 1e-3)
    high = np.maximum(arm.upper - settings.joint_margin, start.position + 1e-3)
    least = min(settings.min_singular_value, 0.9 * arm.least_singular_value(start.position))
    for index in range(1, len(tool.times)):
        time = float(tool.times[index])
        state = _next_state(arm, states[-1], tool, index)
        if state is None or arm.least_singular_value(state.position) < least:
            raise _cannot_follow(tool, time)
        if (beyond := (state.position < low) | (state.position > high)).any():
            joint = int(beyond.argmax())
            raise PlanError(
                Code.KINEMATICS,
                f"{arm.joint_names[joint]} reaches its limit {place(tool, time)}: it would be at "
                f"{state.position[joint]:.3f} of {arm.lower[joint]:.3f} to {arm.upper[joint]:.3f}",
            )
        states.append(state)
    curve = JointCurve(tool.times, *map(np.array, zip(*states, strict=True)))
    _check_between_knots(arm, tool, curve)
    return curve


def reach(arm: Arm, pose: Array, seed: Array) -> Array:
    """Return joints that put the tool at `pose`, found along a straight line from `seed`."""
    joints = np.array(seed, dtype=float)
    ends = np.array([arm.pose(joints), pose])
    steps = int(pose_distance(*ends) / REACH_STEP) + 2
    for target in interpolate(np.linspace(0, 1, steps), np.array([0.0, 1.0]), ends):
        solved = _converge(
            arm, joints + joint_velocity(arm, joints, arm.error(joints, target)), target
        )
        if solved is None or (solved < arm.lower).any() or (solved > arm.upper).any():
            raise PlanError(Code.KINEMATICS, f"the arm cannot reach {format_pose(pose)}")
        joints = solved
    return joints


def _least_change(jacobian: Array, twist: Array) -> Array:
    return jacobian.T @ np.linalg.solve(jacobian @ jacobian.T + 1e-12 * np.eye(6), twist)


def _converge(arm: Arm, guess: Array, pose: Array) -> Array | None:
    """Return the solution beside `guess` by Newton's method, or None where there is none."""
    joints = guess
    for _ in range(8):
        error = arm.error(joints, pose)
        if error @ error < CONVERGED**2:
            return joints
        joints = joints + _least_change(arm.jacobian(joints), error)
        if not np.abs(joints - guess).max() < MAX_CORRECTION:
            break
    return None


def _next_state(arm: Arm, last: JointState, tool: Trajectory, index: int) -> JointState | None:
    """Integrate `joint_velocity` over one interval: predict by Taylor, correct by Hermite."""
    h = tool.times[index] - tool.times[index - 1]
    pose, twist, twist_rate = tool.poses[index], tool.velocities[index], tool.accelerations[index]
    q0, v0, a0 = last
    predicted = _converge(arm, q0 + h * v0 + h**2 / 2 * a0, pose)
    if predicted is None:
        return None
    v1 = joint_velocity(arm, predicted, twist)
    ahead = joint_velocity(
        arm, predicted + DIFFERENCE_STEP * v1, twist + DIFFERENCE_STEP * twist_rate
    )
    a1 = (ahead - v1) / DIFFERENCE_STEP
    q1 = _converge(arm, q0 + h / 2 * (v0 + v1) + h**2 / 12 * (a0 - a1), pose)
    return None if q1 is None else JointState(q1, v1, a1)


def _check_between_knots(arm: Arm, tool: Trajectory, curve: JointCurve) -> None:
    """Check at thirds of each interval, with half the tolerance to cover the rest of it."""
    times = np.delete(subdivided(tool.times, 3), np.s_[::3])
    pairs = zip(curve.at(times).positions, tool.at(times).poses, strict=True)
    errors = np.array([arm.error(joints, pose) for joints, pose in pairs]).reshape(-1, 2, 3)
    wrong = (np.linalg.norm(errors, axis=2) > [MAX_PATH_ERROR / 2, MAX_PATH_ANGLE / 2]).any(axis=1)
    if wrong.any():
        raise _cannot_follow(tool, float(times[wrong.argmax()]))


def _cannot_follow(tool: Trajectory, time: float) -> PlanError:
    return PlanError(
        Code.KINEMATICS, f"the path leaves the arm's reach or is singular {place(tool, time)}"
    )
