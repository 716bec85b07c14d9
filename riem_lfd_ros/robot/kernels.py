"""Compiled kinematics of a chain of joints. `Arm` gives the same by Pinocchio, a call at a time."""

import math
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.compiled import kernel
from riem_lfd_ros.geometry.poses import METRES_PER_RADIAN, Array

CONVERGED, NEWTON_STEPS = 1e-9, 8
# A larger correction to the predicted joints would be a jump to another solution.
MAX_CORRECTION = 0.05
# How the spare joints move away from limits, in radians a metre of tool travel.
PUSH_GAIN = 0.5
# How they move to a preferred posture, in radians a metre for each radian that they are off it.
PULL_GAIN = 2.0
MAX_PUSH = 8.0
DIFFERENCE_STEP = 1e-6
DAMPING = 1e-12


class Chain(NamedTuple):
    """n joints that each turn about, or slide along, their own z axis.

    Attributes:
        placements: (n + 1, 4, 4) Each joint in the one before it, and then the tool in the last.
        sliding, lower, upper: (n,) Each joint's kind and position limits.
        push_gain: How spare joints move away from limits, in radians a metre of tool travel.
        posture, pull_gain: (n,) Where they are drawn, and how fast for each radian off it.
    """

    placements: Array
    sliding: np.ndarray
    lower: Array
    upper: Array
    push_gain: float
    posture: Array
    pull_gain: float


@kernel
def locate(chain: Chain, joints: Array, jacobian: Array) -> Array:
    """Return the tool's (3, 4) frame, and fill in the (6, n) Jacobian: columns (z × r, z)."""
    count, frame = len(joints), np.zeros((3, 4))
    frame[0, 0] = frame[1, 1] = frame[2, 2] = 1.0
    for j in range(count + 1):
        fixed = chain.placements[j]
        for i in range(3):
            x, y, z, p = frame[i, 0], frame[i, 1], frame[i, 2], frame[i, 3]
            for k in range(4):
                frame[i, k] = x * fixed[0, k] + y * fixed[1, k] + z * fixed[2, k] + p * fixed[3, k]
        if j == count:
            break
        cosine, sine = math.cos(joints[j]), math.sin(joints[j])
        for i in range(3):
            x, y = frame[i, 0], frame[i, 1]
            jacobian[i, j], jacobian[3 + i, j] = frame[i, 3], frame[i, 2]
            if chain.sliding[j]:
                frame[i, 3] += joints[j] * frame[i, 2]
            else:
                frame[i, 0], frame[i, 1] = cosine * x + sine * y, cosine * y - sine * x
    for j in range(count):
        a, b, c = jacobian[3, j], jacobian[4, j], jacobian[5, j]
        x, y = frame[0, 3] - jacobian[0, j], frame[1, 3] - jacobian[1, j]
        z = frame[2, 3] - jacobian[2, j]
        column = b * z - c * y, c * x - a * z, a * y - b * x, a, b, c
        if chain.sliding[j]:
            column = a, b, c, 0.0, 0.0, 0.0
        for i in range(6):
            jacobian[i, j] = column[i]
    return frame


@kernel
def pose_error(frame: Array, pose: Array, error: Array) -> float:
    """Fill in the (6,) shift and rotation vector from a frame to a pose; return its square."""
    w, cosine = pose[6], -0.5
    for i in range(3):
        error[i], error[3 + i] = pose[i] - frame[i, 3], 0.0
    # With the axes f of the frame and t of the pose, ½ Σ f × t is the turn's axis times its sine.
    for k in range(3):
        m, n = (k + 1) % 3, (k + 2) % 3
        a, b, c = pose[3 + k], pose[3 + m], pose[3 + n]
        tk, tm, tn = 1 - 2 * (b * b + c * c), 2 * (a * b + c * w), 2 * (a * c - b * w)
        fk, fm, fn = frame[k, k], frame[m, k], frame[n, k]
        error[3 + k] += (fm * tn - fn * tm) / 2
        error[3 + m] += (fn * tk - fk * tn) / 2
        error[3 + n] += (fk * tm - fm * tk) / 2
        cosine += (fk * tk + fm * tm + fn * tn) / 2
    sine = math.sqrt(error[3] * error[3] + error[4] * error[4] + error[5] * error[5])
    angle = math.atan2(sine, cosine)
    square = angle * angle
    for i in range(3):
        error[3 + i] *= angle / (sine + 1e-300)
        square += error[i] * error[i]
    return square


@kernel
def add_least_change(jacobian: Array, twist: Array, damping: float, joints: Array) -> bool:
    """Add Jᵀ (J Jᵀ + damping I)⁻¹ twist to `joints`, by Cholesky's method.

    Returns:
        False, with nothing added, if that matrix is not positive definite.
    """
    factor, solved = np.zeros((6, 6)), np.zeros(6)
    for i in range(6):
        solved[i] = twist[i]
        for j in range(i + 1):
            entry = damping if i == j else 0.0
            for k in range(len(joints)):
                entry += jacobian[i, k] * jacobian[j, k]
            for k in range(j):
                entry -= factor[i, k] * factor[j, k]
            if j < i:
                factor[i, j] = entry / factor[j, j]
                solved[i] -= factor[i, j] * solved[j]
            elif entry > 0:
                factor[i, i] = math.sqrt(entry)
            else:
                return False
        solved[i] /= factor[i, i]
    for i in range(5, -1, -1):
        for j in range(i + 1, 6):
            solved[i] -= factor[j, i] * solved[j]
        solved[i] /= factor[i, i]
        for k in range(len(joints)):
            joints[k] += jacobian[i, k] * solved[i]
    return True


@kernel
def joint_velocity(chain: Chain, joints: Array, twist: Array) -> Array:
    """Return q̇ = p + J⁺(twist − J p), where p leads away from the limits and to the posture.

    p is proportional to the tool's speed, so the arm rests when the tool does, and the joint
    path does not depend on the timing.
    """
    jacobian, velocity, rest = np.zeros((6, len(joints))), np.zeros(len(joints)), np.zeros(6)
    locate(chain, joints, jacobian)
    square = 0.0
    for i in range(6):
        rest[i] = twist[i]
        square += twist[i] * twist[i] * (1.0 if i < 3 else METRES_PER_RADIAN * METRES_PER_RADIAN)
    for j in range(len(joints)):
        offset = 2 * (joints[j] - chain.lower[j]) / (chain.upper[j] - chain.lower[j]) - 1
        offset = 1.0 if offset > 1 else -1.0 if offset < -1 else offset
        room = 1.05 - offset * offset
        push = chain.push_gain * offset / (room * room)
        push += chain.pull_gain * (joints[j] - chain.posture[j])
        velocity[j] = -math.sqrt(square) * MAX_PUSH * math.tanh(push / MAX_PUSH)
        for i in range(6):
            rest[i] -= jacobian[i, j] * velocity[j]
    add_least_change(jacobian, rest, DAMPING, velocity)
    return velocity


@kernel
def converge(chain: Chain, joints: Array, pose: Array, least: float) -> bool:
    """Move `joints` to the solution beside them by Newton's method.

    Returns:
        Whether there is one, at which the Jacobian's singular values are all above `least`.
    """
    jacobian, error, change = np.zeros((6, len(joints))), np.zeros(6), np.zeros(len(joints))
    total = np.zeros(len(joints))
    for _ in range(NEWTON_STEPS):
        if pose_error(locate(chain, joints, jacobian), pose, error) < CONVERGED * CONVERGED:
            return add_least_change(jacobian, error, -least * least, change)
        add_least_change(jacobian, error, DAMPING, change)
        for j in range(len(joints)):
            joints[j] += change[j]
            total[j] += change[j]
            change[j] = 0.0
            if not -MAX_CORRECTION < total[j] < MAX_CORRECTION:
                return False
    return False


@kernel
def integrate(chain: Chain, tool: Array, least: float, q: Array, v: Array, a: Array) -> int:
    """Integrate `joint_velocity` from knot to knot: predict by Taylor, correct by Hermite.

    Args:
        tool: (N, 20) as from `Trajectory.table`.
        q, v, a: (N, n) The joints' states, of which the first is given.

    Returns:
        How many knots are solved, before the first that is out of reach or singular.
    """
    count = q.shape[1]
    ahead, later_twist = np.zeros(count), np.zeros(6)
    for i in range(1, len(tool)):
        h, pose, twist = tool[i, 0] - tool[i - 1, 0], tool[i, 1:8], tool[i, 8:14]
        for j in range(count):
            q[i, j] = q[i - 1, j] + h * v[i - 1, j] + h * h / 2 * a[i - 1, j]
        if not converge(chain, q[i], pose, 0.0):
            return i
        velocity = joint_velocity(chain, q[i], twist)
        for j in range(count):
            ahead[j] = q[i, j] + DIFFERENCE_STEP * velocity[j]
        for k in range(6):
            later_twist[k] = twist[k] + DIFFERENCE_STEP * tool[i, 14 + k]
        later = joint_velocity(chain, ahead, later_twist)
        for j in range(count):
            v[i, j], a[i, j] = velocity[j], (later[j] - velocity[j]) / DIFFERENCE_STEP
            mean = (v[i - 1, j] + v[i, j]) / 2 + h / 12 * (a[i - 1, j] - a[i, j])
            q[i, j] = q[i - 1, j] + h * mean
        if not converge(chain, q[i], pose, least):
            return i
    return len(tool)


@kernel
def pose_errors(chain: Chain, joints: Array, poses: Array, errors: Array) -> None:
    """Fill in the (M, 6) `pose_error` of (M, n) joints against (M, 7) poses."""
    jacobian = np.zeros((6, joints.shape[1]))
    for i in range(len(joints)):
        pose_error(locate(chain, joints[i], jacobian), poses[i], errors[i])
