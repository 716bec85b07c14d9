"""Turn a plan into a checked motion. `Solver` is Cartesian mode; `JointSolver` adds an arm."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.protocol import ExecutionRequest, RestingArm
from riem_lfd_ros.geometry.poses import (
    METRES_PER_RADIAN,
    Array,
    continuous,
    interpolate,
    multiply,
    pose_distance,
)
from riem_lfd_ros.geometry.solids import Obstacle, Obstacles
from riem_lfd_ros.geometry.tool_shapes import core_radii, tool_point, tool_spheres
from riem_lfd_ros.geometry.trajectory import MotionState, Trajectory
from riem_lfd_ros.robot.contacts import Contact, tool_contact, tool_gap
from riem_lfd_ros.robot.motion import JointState, Motion, place, subdivided
from riem_lfd_ros.robot.settings import FollowerSettings
from riem_lfd_ros.robot.timing import JointLimits, excess, slowed
from riem_lfd_ros.robot.work import Work, work_on

KNOT_SECONDS, KNOT_METRES = 0.2, 0.01
MAX_KNOTS = 20_000
# The peak speed of the steps that the follower adds: to a plan's start, and back to a blocked arm.
CREEP_SPEED, SHORTEST_LEAD_IN, SHORTEST_STEP = 0.05, 0.15, 0.3
PEAK_SLOPE = 1.875  # of a quintic from rest to rest, over its mean
SAME_POSE = 1e-7
AT_REST = 1e-3
JOG_BLEND = 0.3


class Start(NamedTuple):
    """The commanded state that a motion begins with. `joints` is None in Cartesian mode."""

    tool: MotionState
    joints: JointState | None

    @classmethod
    def at_rest(cls, pose: Array, joints: Array | None) -> "Start":
        """Return a state that stands still."""
        resting = None if joints is None else JointState(joints, 0 * joints, 0 * joints)
        return cls(MotionState(pose, np.zeros(6), np.zeros(6)), resting)

    @classmethod
    def on(cls, motion: Motion, time: float) -> "Start":
        """Return a motion's state at one time."""
        joints = None if motion.joints is None else motion.joints.state_at(time)
        return cls(motion.tool.state_at(time), joints)

    def distance(self, other: "Start") -> float:
        """Return the pose distance in metres, or that of the furthest joint if it is greater."""
        metres = float(pose_distance(self.tool.pose, other.tool.pose))
        if self.joints is None or other.joints is None:
            return metres
        radians = np.abs(self.joints.position - other.joints.position).max()
        return max(metres, METRES_PER_RADIAN * float(radians))


class Solver:
    """Checks and times tool paths. Any thread may call its methods."""

    limits: JointLimits | None = None

    def __init__(self, settings: FollowerSettings, tool_frame: str = "") -> None:
        self.settings, self._grip = settings, tool_point(tool_frame)
        # Only the planner knows where a plan has its fingers; on a jog they may be anywhere.
        self._palm = tool_spheres("auto", settings.tool_radius, tool_frame, ())
        self._hand = tool_spheres("auto", settings.tool_radius, tool_frame)
        self._cores = np.c_[self._palm[:, :3], core_radii(self._palm, tool_frame)]

    def solve(
        self,
        request: ExecutionRequest,
        start: Start,
        obstacles: Sequence[Obstacle],
        posture: Array | None = None,
    ) -> Motion:
        """Return the whole motion from `start`, or raise `PlanError` with the place of a fault.

        Spare joints are drawn to the (n,) `posture`.
        """
        motion = _with_close_knots(_from_start(_resting_where_it_must(request), start.tool))
        lead_in = motion.end - request.trajectory.duration
        motion = replace(motion, plan_times=np.maximum(motion.tool.times - lead_in, 0.0))
        motion = self._with_joints(motion, start, posture)
        if contact := self.contact(motion, obstacles):
            raise PlanError(
                Code.BLOCKED,
                f"{contact.description} {place(motion.tool, contact.time)}",
                time=contact.time,
            )
        return slowed(motion, self.limits, self.settings)

    def contact(
        self, motion: Motion, obstacles: Sequence[Obstacle], since: float = 0.0
    ) -> Contact | None:
        """Return where a motion first touches an obstacle, from the time `since` on."""
        if not obstacles:
            return None
        if motion.plan_times is None:
            return self._contact(motion, obstacles, since, self._hand)
        start, obstacles = Start.on(motion, 0.0), Obstacles.of(obstacles)
        radius = self.settings.tool_radius
        work = work_on(
            motion, obstacles, self._grip, radius, lambda some: self._gap(start, some) < 0
        )
        worked = {each.obstacle for each in work}
        others = Obstacles(o for o in obstacles if o not in worked) if work else obstacles
        found = [self._contact(motion, others, since, self._palm)] if others else []
        found += self._contacts_outside(motion, work, since)
        if solid := [each.obstacle for each in work if not each.is_load]:
            found.append(self._contact(motion, solid, since, self._cores, working=True))
        return min(filter(None, found), default=None)

    def _contacts_outside(
        self, motion: Motion, work: list[Work], since: float
    ) -> Iterator[Contact]:
        """Yield contacts with obstacles that are worked on, outside the times of that work."""
        unchecked = [(work, since)] if work else []
        while unchecked:
            work, since = unchecked.pop()
            contact = self._contact(motion, [each.obstacle for each in work], since, self._palm)
            if contact is None:
                continue
            ends = {
                each.obstacle: end
                for each in work
                for begin, end in each.spans
                if begin <= contact.time < end
            }
            if not ends:
                yield contact
                continue
            if idle := [each for each in work if each.obstacle not in ends]:
                unchecked.append((idle, contact.time))
            if (resume := min(ends.values())) <= motion.end:
                unchecked.append(([each for each in work if each.obstacle in ends], resume))

    def jog(
        self, start: Start, twist: Array, cruise: float, obstacles: Sequence[Obstacle]
    ) -> Motion:
        """Return a motion that blends into `twist` and keeps it for `cruise` seconds.

        Raises:
            PlanError: It would break a limit or hit something. It may lead out of an obstacle.
        """
        motion, obstacles = self._jog_motion(start, twist, cruise), Obstacles.of(obstacles)
        if contact := self.contact(motion, obstacles):
            times = subdivided(motion.tool.times, 3)
            gaps = [self._gap(Start.on(motion, time), obstacles) for time in times]
            if (np.diff(np.minimum(gaps, 0)) < -1e-6).any() or gaps[-1] <= gaps[0]:
                raise PlanError(Code.BLOCKED, contact.description)
        if problem := excess(motion, self.limits, self.settings):
            raise PlanError(Code.LIMITS, problem)
        return motion

    def straight(self, start: Start, end: Start, share: float = 1.0) -> Motion:
        """Return a slow motion from rest to rest, over a `share` of the way to a state nearby."""
        seconds = max(SHORTEST_STEP, PEAK_SLOPE * share * start.distance(end) / CREEP_SPEED)
        return slowed(self._straight(start, end, share, seconds), self.limits, self.settings)

    def resting_arm(self, joints: Array | None, posture: Array | None) -> RestingArm | None:
        """Return what a planner needs to know of the arm; None in Cartesian mode."""
        return None

    def way_home(
        self, start: Start, obstacles: Sequence[Obstacle], posture: Array | None
    ) -> Motion:
        """Return the checked line in joint space to the posture, or raise `PlanError`."""
        raise PlanError(Code.INVALID_REQUEST, "only a follower in joint mode has a posture")

    def at_joints(self, joints: Array) -> Start:
        """Return the state that rests at (n,) joints; joint mode only."""
        raise NotImplementedError

    def _straight(self, start: Start, end: Start, share: float, seconds: float) -> Motion:
        ends, rest = np.array([0.0, 1.0]), np.zeros((2, 6))
        poses = interpolate(ends * share, ends, np.array([start.tool.pose, end.tool.pose]))
        return Motion(Trajectory(ends * seconds, poses, rest, rest))

    def _with_joints(self, motion: Motion, start: Start, posture: Array | None) -> Motion:
        return motion

    def _contact(
        self,
        motion: Motion,
        obstacles: Sequence[Obstacle],
        since: float,
        spheres: Array,
        working: bool = False,
    ) -> Contact | None:
        return tool_contact(motion.tool, obstacles, spheres, since)

    def _gap(self, state: Start, obstacles: Sequence[Obstacle]) -> float:
        return tool_gap(state.tool.pose, obstacles, self._hand)[0]

    def _jog_motion(self, start: Start, twist: Array, cruise: float) -> Motion:
        pose, velocity, acceleration = start.tool
        blended = _moved(pose, blend_travel(velocity, acceleration, twist))
        return Motion(
            Trajectory(
                np.array([0.0, JOG_BLEND, JOG_BLEND + cruise]),
                np.array([pose, blended, _moved(blended, twist * cruise)]),
                np.array([velocity, twist, twist]),
                np.array([acceleration, 0 * twist, 0 * twist]),
            )
        )


def blend_travel(velocity: Array, acceleration: Array, target: Array) -> Array:
    """Return the integral of the cubic that takes a velocity to `target` in `JOG_BLEND`."""
    return JOG_BLEND / 2 * (velocity + target) + JOG_BLEND**2 / 12 * acceleration


def _moved(pose: Array, step: Array) -> Array:
    half_angle = np.linalg.norm(step[3:]) / 2
    turn = np.r_[step[3:] / 2 * np.sinc(half_angle / np.pi), np.cos(half_angle)]
    return np.r_[pose[:3] + step[:3], multiply(turn, pose[3:])]


def _resting_where_it_must(request: ExecutionRequest) -> Motion:
    """Return a copy of the plan that rests exactly at its ends and wherever the gripper works."""
    plan = request.trajectory
    rests = {len(plan.times) - 1: "at its end"}
    if request.takeover is None:
        rests[0] = "at its start"
    for stop in request.stops:
        if stop.waits:
            rests[int(np.abs(plan.times - stop.time).argmin())] = f"at key pose {stop.name}"
    velocities, accelerations = plan.velocities.copy(), plan.accelerations.copy()
    for index, where in rests.items():
        if np.abs(np.r_[velocities[index], accelerations[index]]).max() > AT_REST:
            raise PlanError(Code.INVALID_REQUEST, f"the plan is not at rest {where}")
        velocities[index] = accelerations[index] = 0.0
    return Motion(
        Trajectory(plan.times, plan.poses, velocities, accelerations), None, request.stops
    )


def _from_start(motion: Motion, start: MotionState) -> Motion:
    """Put a slow step from the arm's pose before a plan that starts a little beside it."""
    tool = motion.tool
    gap = float(pose_distance(start.pose, tool.poses[0]))
    if gap < SAME_POSE or tool.velocities[0].any():
        return motion
    seconds = max(SHORTEST_LEAD_IN, PEAK_SLOPE * gap / CREEP_SPEED)
    longer = Trajectory(
        np.r_[0.0, tool.times + seconds],
        continuous(np.vstack([start.pose, tool.poses])),
        np.vstack([start.velocity, tool.velocities]),
        np.vstack([start.acceleration, tool.accelerations]),
    )
    return Motion(longer, None, tuple(replace(s, time=s.time + seconds) for s in motion.stops))


def _with_close_knots(motion: Motion) -> Motion:
    """Return the same curve with knots close enough for inverse kinematics."""
    tool = motion.tool
    twists = tool.at(subdivided(tool.times, 4)[:-1]).velocities
    speeds = np.linalg.norm(twists * np.repeat([1, METRES_PER_RADIAN], 3), axis=1)
    peaks, spans = speeds.reshape(-1, 4).max(axis=1), np.diff(tool.times)
    parts = np.ceil(spans * np.maximum(1 / KNOT_SECONDS, peaks / KNOT_METRES))
    parts = np.where(peaks < 1e-12, 1, np.maximum(parts, 1))
    # A whole step from rest to rest needs inner knots, or it would pass for a hold.
    resting = np.abs(tool.velocities).max(axis=1) < 1e-9
    parts = np.where(resting[1:] & resting[:-1] & (peaks >= 1e-12), np.maximum(parts, 8), parts)
    if not parts.sum() <= MAX_KNOTS:
        raise PlanError(
            Code.INVALID_REQUEST,
            f"the plan is over the limit of {MAX_KNOTS * KNOT_SECONDS:.0f} s "
            f"or {MAX_KNOTS * KNOT_METRES:.0f} m of motion",
        )
    return motion if parts.max() == 1 else motion.refined(parts.astype(int))
