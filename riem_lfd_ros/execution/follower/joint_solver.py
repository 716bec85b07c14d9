"""Motions for joint mode: inverse kinematics, joint limits and the arm's links."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from riem_lfd_ros.errors import Code, PlanError, SettingsError
from riem_lfd_ros.execution.follower.solver import JOG_BLEND, Solver, Start, blend_travel
from riem_lfd_ros.execution.protocol import RestingArm
from riem_lfd_ros.geometry.poses import Array, continuous
from riem_lfd_ros.geometry.solids import Obstacle
from riem_lfd_ros.geometry.tool_shapes import SIZE_ERROR
from riem_lfd_ros.geometry.trajectory import Trajectory
from riem_lfd_ros.robot.arm import Arm
from riem_lfd_ros.robot.collisions import Links
from riem_lfd_ros.robot.contacts import Contact
from riem_lfd_ros.robot.inverse_kinematics import follow, joint_velocity, warm_up
from riem_lfd_ros.robot.motion import JointCurve, Motion, place, subdivided
from riem_lfd_ros.robot.settings import FollowerSettings
from riem_lfd_ros.robot.timing import AIM, JointLimits, slowed

# A joint that jogs no faster than its acceleration limit times this can reverse and still brake.
JOG_SECONDS_TO_SPEED = 0.06
JOG_SHARE = 0.4  # of each joint's velocity limit
# The blend makes a jog lag by about this long, so it steers by the posture that far ahead.
JOG_LAG = 0.18
STRAIGHT_PARTS = 16
HOME_SPEED, HOME_DIP = 0.1, 0.01  # mean rad/s of the fastest joint; metres below both ends


class JointSolver(Solver):
    """A solver for one arm. Each limit has one value for all joints, or one for each."""

    limits: JointLimits

    def __init__(
        self,
        settings: FollowerSettings,
        arm: Arm,
        acceleration: Sequence[float],
        jerk: Sequence[float],
        posture: Sequence[float] = (),
    ) -> None:
        """A `posture` that is stated here overrules that of each call of `solve`."""
        super().__init__(settings)
        count = len(arm.joint_names)
        for name, values in (("acceleration", acceleration), ("jerk", jerk)):
            if len(values) not in (1, count):
                raise SettingsError(
                    f"joint_{name} needs 1 value or {count}, for {', '.join(arm.joint_names)}"
                )
        self._posture = np.array(posture) if len(posture) else None
        if len(posture) not in (0, count):
            raise SettingsError(f"posture needs {count} values, for {', '.join(arm.joint_names)}")
        self._arm, self._links = arm, Links(arm)
        warm_up()
        self.limits = JointLimits(
            arm.joint_names,
            arm.lower + settings.joint_margin,
            arm.upper - settings.joint_margin,
            arm.max_velocity,
            np.resize(acceleration, count),
            np.resize(jerk, count),
        )

    def resting_arm(self, joints: Array | None, posture: Array | None) -> RestingArm | None:
        """Return what a planner needs to know of the arm at its (n,) joints."""
        assert joints is not None
        arm, settings, posture = self._arm, self.settings, self._preferred(posture)
        model = arm.joint_names, arm.placements, arm.sliding, arm.lower, arm.upper
        margins = settings.joint_margin, settings.min_singular_value
        posture = joints if posture is None else posture
        return RestingArm(*model, joints, posture, *margins, self._posture is None)

    def way_home(
        self, start: Start, obstacles: Sequence[Obstacle], posture: Array | None
    ) -> Motion:
        """Return the checked line in joint space to the posture, or raise `PlanError`."""
        assert start.joints is not None
        if (home := self._preferred(posture)) is None:
            raise PlanError(Code.INVALID_REQUEST, "no posture is known; set the parameter posture")
        if ((home < self.limits.lower) | (home > self.limits.upper)).any():
            raise PlanError(Code.KINEMATICS, "the posture is at a joint's limit")
        seconds = max(np.abs(home - start.joints.position).max() / HOME_SPEED, 1.0)
        motion = self._straight(start, self.at_joints(home), 1.0, seconds)
        assert motion.joints is not None
        heights = motion.tool.poses[:, 2]
        if (dip := min(heights[0], heights[-1]) - heights.min()) > HOME_DIP:
            message = f"the way home dips {dip * 1e3:.0f} mm towards the table; raise the arm"
            raise PlanError(Code.BELOW_FLOOR, message, distance=dip)
        if contact := self._links.self_contact(motion.joints):
            raise PlanError(Code.KINEMATICS, f"on the way home, {contact.description}")
        if contact := self.contact(motion, obstacles):
            raise PlanError(Code.BLOCKED, f"on the way home, {contact.description}")
        return slowed(replace(motion, plan_times=motion.tool.times), self.limits, self.settings)

    def _preferred(self, posture: Array | None) -> Array | None:
        return posture if self._posture is None else self._posture

    def at_joints(self, joints: Array) -> Start:
        """Return the state that rests at (n,) joints."""
        return Start.at_rest(self._arm.copy().pose(joints), joints)

    def _straight(self, start: Start, end: Start, share: float, seconds: float) -> Motion:
        assert start.joints is not None and end.joints is not None
        first, times = start.joints.position, np.array([0.0, seconds])
        ends = np.array([first, first + share * (end.joints.position - first)])
        joints = JointCurve(times, ends, 0 * ends, 0 * ends).at(subdivided(times, STRAIGHT_PARTS))
        joints.velocities[-1] = joints.accelerations[-1] = 0.0
        return Motion(_tool_curve(self._arm.copy(), joints), joints)

    def _with_joints(self, motion: Motion, start: Start, posture: Array | None) -> Motion:
        assert start.joints is not None
        posture = self._preferred(posture)
        joints = follow(self._arm.copy(), motion.tool, start.joints, self.settings, posture)
        if contact := self._links.self_contact(joints):
            raise PlanError(
                Code.KINEMATICS,
                f"{contact.description} {place(motion.tool, contact.time)}",
                time=contact.time,
            )
        return replace(motion, joints=joints)

    def _contact(
        self,
        motion: Motion,
        obstacles: Sequence[Obstacle],
        since: float,
        spheres: Array,
        working: bool = False,
    ) -> Contact | None:
        """Check the links too. While `working` on the obstacles, they may touch."""
        found = [super()._contact(motion, obstacles, since, spheres)]
        if motion.joints is not None:
            margin = -SIZE_ERROR if working else self.settings.obstacle_margin
            found.append(self._links.contact(motion.joints, obstacles, margin, since))
        return min(filter(None, found), default=None)

    def _gap(self, state: Start, obstacles: Sequence[Obstacle]) -> float:
        assert state.joints is not None
        links = self._links.gauge(obstacles, self.settings.obstacle_margin)
        return min(super()._gap(state, obstacles), links(state.joints.position)[0])

    def _jog_motion(self, start: Start, twist: Array, cruise: float) -> Motion:
        assert start.joints is not None
        arm, (position, velocity, acceleration) = self._arm.copy(), start.joints
        target = joint_velocity(arm, position + JOG_LAG * velocity, twist)
        fastest = self.limits.acceleration * JOG_SECONDS_TO_SPEED
        stoppable = self.limits.speed_limits(position, target)
        target /= max(1.0, np.abs(target / np.minimum(fastest, JOG_SHARE * stoppable)).max())
        blended = position + blend_travel(velocity, acceleration, target)
        coarse = JointCurve(
            np.array([0.0, JOG_BLEND, JOG_BLEND + cruise]),
            np.array([position, blended, blended + target * cruise]),
            np.array([velocity, target, target]),
            np.array([acceleration, 0 * target, 0 * target]),
        )
        joints = coarse.at(subdivided(coarse.times, 2))
        self._check_jog(arm, joints)
        return Motion(_tool_curve(arm, joints), joints)

    def _check_jog(self, arm: Arm, joints: JointCurve) -> None:
        first, last = joints.positions[0], joints.positions[-1]
        low, high = self.limits.lower, self.limits.upper
        beyond = (last < np.minimum(low, first)) | (last > np.maximum(high, first))
        velocity = joints.velocities[-1]
        beyond |= np.abs(velocity) > AIM * self.limits.speed_limits(last, velocity)
        if beyond.any():
            raise PlanError(Code.KINEMATICS, f"{arm.joint_names[beyond.argmax()]} is at its limit")
        now, *later = map(arm.least_singular_value, joints.positions)
        if min(later) < min(2 * self.settings.min_singular_value, now - 1e-9):
            raise PlanError(
                Code.KINEMATICS, "the arm is at the edge of its reach or near a singular pose"
            )
        if contact := self._links.self_contact(joints):
            raise PlanError(Code.KINEMATICS, contact.description)


def _tool_curve(arm: Arm, joints: JointCurve) -> Trajectory:
    """Return the tool's motion: ẋ = J q̇, and ẍ by a forward difference of that."""
    step, rows = 1e-6, []
    for q, v, a in zip(*joints[1:], strict=True):
        twist = arm.jacobian(q) @ v
        rows.append(
            (arm.pose(q), twist, (arm.jacobian(q + step * v) @ (v + step * a) - twist) / step)
        )
    poses, velocities, accelerations = map(np.array, zip(*rows, strict=True))
    return Trajectory(joints.times, continuous(poses), velocities, accelerations)
