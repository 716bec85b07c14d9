"""The follower's use of a wrench: which plans it can run, and how it sets a part down."""

from dataclasses import replace

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.follower.cell import Cell, Measured
from riem_lfd_ros.execution.follower.drive import Drive
from riem_lfd_ros.execution.follower.solver import Start
from riem_lfd_ros.execution.force.feeling import hanging_back
from riem_lfd_ros.execution.force.guard import LONGEST_SILENCE, NO_SENSOR, Guard
from riem_lfd_ros.execution.force.pressing import CREEP_SPEED, Touchdown, nothing_to_rest_on
from riem_lfd_ros.execution.protocol import NANOSECONDS, ExecutionRequest, ForceRules, Need
from riem_lfd_ros.geometry.poses import arc_lengths
from riem_lfd_ros.geometry.trajectory import Stop, Trajectory
from riem_lfd_ros.robot.motion import Motion
from riem_lfd_ros.robot.timing import excess
from riem_lfd_ros.skill.forces import TOUCH

SHORT_BRAKES = (0.1, 0.15, 0.2)  # seconds
CREEP_RAMP = 0.2  # seconds
ARM_LAG = 0.003  # metres by which a target may have been inside before the tool touched
NO_PRESS = (
    "the skill presses, and the follower cannot hold a force, since it checks each motion as a "
    "whole before it runs; run it with Policy, or set use_force to false to replay its poses alone"
)


def feels(cell: Cell, rules: ForceRules) -> bool:
    """Return whether a plan uses the wrench."""
    return cell.feel is not None and bool(rules.limits)


def check_forces(request: ExecutionRequest, cell: Cell, now: int) -> None:
    """Refuse a plan that needs what the follower lacks, or whose sensor says nothing."""
    if request.forces.need is Need.PRESS:
        raise PlanError(Code.INVALID_REQUEST, NO_PRESS)
    if request.forces.need is Need.SENSOR and cell.feel is None:
        raise PlanError(Code.NO_STATE, f"{NO_SENSOR}; the follower's wrench_topic names one")
    if feels(cell, request.forces):
        Touch(cell, request.forces, now)


def hovering(request: ExecutionRequest, cell: Cell) -> ExecutionRequest:
    """Return a plan that stops above each set-down, so that the rest can be felt."""
    plan, rules = request.trajectory, request.forces
    if not (feels(cell, rules) and rules.set_downs):
        return request
    poses, velocities, accelerations = (
        rows.copy() for rows in (plan.poses, plan.velocities, plan.accelerations)
    )
    rests = np.searchsorted(plan.times, [stop.time for stop in request.stops if stop.waits])
    for stop in (stop for stop in request.stops if stop.name in rules.set_downs):
        row = int(np.searchsorted(plan.times, stop.time))
        heights = plan.poses[:, 2] - plan.poses[row, 2]
        # It hangs back only over heights that the plan comes through, and so at no other key pose.
        first, last = max([0, *rests[rests < row]]), min([len(poses), *rests[rests > row]])
        hover = min(rules.reach, heights[first : row + 1].max() / 2)
        if last < len(poses):
            hover = min(hover, heights[row : last + 1].max() / 2)
        clear = np.flatnonzero(heights >= 2 * hover)
        if hover > 0:
            near = slice(clear[clear < row][-1], min([len(poses), *clear[clear > row]]))
            lift, slope, bend = np.transpose([hanging_back(h, hover) for h in heights[near]])
            accelerations[near, 2] += (
                slope * accelerations[near, 2] + bend * velocities[near, 2] ** 2
            )
            velocities[near, 2] *= 1 + slope
            poses[near, 2] += lift
    return replace(request, trajectory=Trajectory(plan.times, poses, velocities, accelerations))


class Touch:
    """The guard of one motion from rest, whose first reading is taken for free space."""

    def __init__(self, cell: Cell, rules: ForceRules, now: int) -> None:
        """Raises `PlanError` where the sensor says nothing."""
        self.rules, self._cell = rules, cell
        self.guard = Guard(now / NANOSECONDS, max(LONGEST_SILENCE, cell.settings.state_timeout))
        self._free_at = self._met_at = 0.0  # times of the motion
        self._read(cell.fresh_state(now))
        if not self.guard.has_read:
            raise PlanError(Code.NO_STATE, "the force sensor reads exactly zero, so it is blind")
        self.guard.check(now / NANOSECONDS, np.inf)

    def check(self, now: int, measured: Measured, drive: Drive, plan_time: float) -> None:
        """Raise `PlanError` for too much force or a silent sensor. The first brakes hard."""
        self._read(measured)
        self._met_at = drive.time(measured.stamp)
        if self.guard.newtons < TOUCH or self._free_at > self._met_at:
            self._free_at = self._met_at
        try:
            self.guard.check(now / NANOSECONDS, self.rules.limit(plan_time))
        except PlanError as error:
            if error.code is Code.CONTACT:
                drive.brake(now, self._shortest_brake(drive, now))
            raise

    def way_out(self, drive: Drive, now: int) -> Motion | None:
        """Return the move back to where the tool was last free, at most `reach` before the stop."""
        motion, times = drive.motion, drive.motion.tool.times
        travel = arc_lengths(motion.tool.poses) + 1e-12 * np.arange(len(times))
        met, last_free = np.interp([self._met_at, self._free_at], times, travel)
        back = np.interp(max(last_free - ARM_LAG, met - self.rules.reach), travel, times)
        here, free = (Start.on(motion, t) for t in (drive.time(now), back))
        if self.guard.newtons < TOUCH or not here.distance(free):
            return None
        return self._cell.solver.straight(_at_rest(here), _at_rest(free))

    def _read(self, measured: Measured) -> None:
        assert self._cell.feel is not None
        stamp, wrench = self._cell.feel(measured)
        self.guard.read(stamp / NANOSECONDS, measured.pose, wrench)

    def _shortest_brake(self, drive: Drive, now: int) -> float:
        """Return the seconds of the shortest brake that keeps the arm's limits."""
        settings, time = self._cell.settings, drive.time(now)
        ahead = drive.motion.at(np.linspace(time, time + settings.brake_time, 7))
        for seconds in SHORT_BRAKES:
            if not excess(ahead, self._cell.solver.limits, replace(settings, brake_time=seconds)):
                return min(seconds, settings.brake_time)
        return settings.brake_time


class SetDown:
    """A detour from a plan that hovers: down until the part touches, and after its release up.

    Attributes:
        drive: What moves the arm meanwhile.
        plan: The plan's own drive, which waits at `stop`.
        is_rising: Whether the part has been let go.
    """

    def __init__(self, cell: Cell, touch: Touch, plan: Drive, stop: Stop, now: int) -> None:
        """Raises `PlanError` where the arm cannot go down."""
        self.plan, self.stop, self.is_rising = plan, stop, False
        self._cell, self._touch, self._touchdown = cell, touch, Touchdown(touch.guard.force[2])
        self._start = _at_rest(Start.on(plan.motion, stop.time))
        down = _creep(self._start, 2 * touch.rules.reach)
        motion = cell.solver.solve(ExecutionRequest(0, "", "", down), self._start, ())
        self.drive = Drive(motion, cell.controller, cell.settings, now)

    def has_landed(self, now: int) -> bool:
        """Return whether the part rests on something, or raise `PlanError` if it never will."""
        drive, guard = self.drive, self._touch.guard
        if not drive.braking and self._touchdown.is_felt(now / NANOSECONDS, guard.force[2]):
            drive.brake(now, SHORT_BRAKES[0])
        elif not drive.braking and drive.time(now) >= drive.motion.end:
            raise nothing_to_rest_on(guard.force[2], self._touch.rules.reach)
        return drive.at_rest(now) and not drive.interrupted

    def rise(self, now: int) -> None:
        """Go back up to the plan."""
        cell, here = self._cell, _at_rest(Start.on(self.drive.motion, self.drive.time(now)))
        self.drive = Drive(
            cell.solver.straight(here, self._start), cell.controller, cell.settings, now
        )
        self.is_rising = True


def _at_rest(state: Start) -> Start:
    return Start.at_rest(state.tool.pose, state.joints and state.joints.position)


def _creep(start: Start, metres: float) -> Trajectory:
    """Return a straight way down at `CREEP_SPEED`."""
    seconds, ramp, down = metres / CREEP_SPEED, CREEP_SPEED * CREEP_RAMP / 2, -np.eye(7)[2]
    times = np.array([0, CREEP_RAMP, seconds, seconds + CREEP_RAMP])
    poses = start.tool.pose + np.outer([0, ramp, metres - ramp, metres], down)
    velocities = np.outer([0, CREEP_SPEED, CREEP_SPEED, 0], down[:6])
    return Trajectory(times, poses, velocities, 0 * velocities)
