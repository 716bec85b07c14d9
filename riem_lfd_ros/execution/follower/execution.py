"""Run a plan: its key poses and gripper, obstacles that appear, and replans that take over."""

from concurrent.futures import Executor, Future
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.follower.activity import Activity
from riem_lfd_ros.execution.follower.cell import Cell, Gap, Measured, Stillness
from riem_lfd_ros.execution.follower.drive import Drive, on_grid
from riem_lfd_ros.execution.follower.hand import GripperAction, HandSupervisor
from riem_lfd_ros.execution.follower.playback import to_nanoseconds
from riem_lfd_ros.execution.follower.solver import Start
from riem_lfd_ros.execution.follower.touch import SetDown, Touch, feels
from riem_lfd_ros.execution.protocol import (
    NANOSECONDS,
    ExecutionRequest,
    Takeover,
    TakeoverPoint,
    format_id,
)
from riem_lfd_ros.execution.status import State, Status
from riem_lfd_ros.geometry.poses import Array, arc_lengths, pose_distance
from riem_lfd_ros.geometry.solids import Obstacle
from riem_lfd_ros.geometry.trajectory import Stop
from riem_lfd_ros.robot.contacts import Contact
from riem_lfd_ros.robot.motion import Motion

# The arm rests this much tool travel before a contact.
STANDOFF = 0.03
SAME_GOAL, SAME_STATE = 1e-4, 1e-6
Result = TypeVar("Result")


class LateError(PlanError):
    """A replan missed its moment; one from a newer takeover point may succeed."""

    def __init__(self, message: str) -> None:
        super().__init__(Code.LATE, message, late=True)


def checked(work: Future[Result]) -> Result:
    """Return a finished check's result. One that broke down is a refusal, not the node's end."""
    try:
        return work.result()
    except PlanError:
        raise
    except Exception as error:
        raise PlanError(Code.INTERNAL_ERROR, f"the plan could not be checked: {error!r}") from error


class Execution(Activity):
    """A plan under way. `completed` names the last key pose that it has done."""

    def __init__(
        self,
        cell: Cell,
        watcher: Executor,
        request: ExecutionRequest,
        motion: Motion,
        now: int,
        hand: HandSupervisor,
    ) -> None:
        """The plan answers for whatever `hand` holds now."""
        self._touch = Touch(cell, request.forces, now) if feels(cell, request.forces) else None
        self._set_down: SetDown | None = None
        self._stops = hand.needed(motion.stops)
        drive = Drive(motion, cell.controller, cell.settings, now, _gate(self._stops))
        super().__init__(cell, drive)
        self.plan_id, self.completed = request.plan_id, ""
        self._switched_at = 0
        self._watcher = watcher
        self._watched: tuple[Obstacle, ...] = ()
        self._watch: Future[Contact | None] | None = None
        self._blocker = ""
        self._arrival: Stillness | None = None
        self._hand = hand
        self._action: GripperAction | None = None  # that of the first of `_stops`
        hand.begin_plan(self._stops)

    @property
    def done(self) -> str:
        """The key pose to resume after. A stop ends no gripper action, so none may be repeated."""
        action = self._action
        if self.error and action is not None and action.over and not action.error:
            return action.key_pose
        return self.completed

    def progress(self, now: int) -> tuple[float | None, float]:
        """Return the plan's own time, if it still runs, and the seconds left."""
        if self._backing_off:
            return None, 0.0
        time = self._plan_drive.time(now)
        return self._plan_time(time), max(self._plan_drive.motion.end - time, 0.0)

    @property
    def _plan_drive(self) -> Drive:
        return self.drive if self._set_down is None else self._set_down.plan

    def takeover_point(self, now: int, least: float, lead: float) -> TakeoverPoint | None:
        """Return a point `lead` seconds ahead, or else as far beyond `least` as there is one."""
        for seconds in np.unique(np.linspace(least, max(least, lead), 5))[::-1]:
            moment = on_grid(now + to_nanoseconds(float(seconds)))
            if (point := self._point_at(moment)) is not None:
                return point
        return None

    def _point_at(self, moment: int) -> TakeoverPoint | None:
        drive, moment = self._plan_drive, max(moment, self._switched_at)
        time = drive.time(moment)
        begun = [stop for stop in self._stops if stop.time <= time]
        unfinished = any(stop.time + stop.hold > time for stop in begun)
        if self.error or unfinished or not drive.runs_freely_at(moment):
            return None
        completed = begun[-1].name if begun else self.completed
        state = drive.motion.tool.state_at(time)
        return TakeoverPoint(
            Takeover(self.plan_id, moment), state, completed, self._plan_time(time)
        )

    def _plan_time(self, time: float) -> float:
        motion = self._plan_drive.motion
        assert motion.plan_times is not None
        return float(np.interp(time, motion.tool.times, motion.plan_times))

    def has_goal_of(self, request: ExecutionRequest) -> bool:
        """Whether a takeover ends where this plan does, by the very key poses that are left."""
        cut, ours, theirs = self._cut(request), self.drive.motion.tool, request.trajectory
        left = [stop for stop in self._stops if stop.time > cut]
        if [stop.name for stop in request.stops] != [stop.name for stop in left]:
            return False
        places = [
            np.array([*(path.state_at(stop.time).pose for stop in stops), path.poses[-1]])
            for path, stops in ((ours, left), (theirs, request.stops))
        ]
        return bool((pose_distance(*places) < SAME_GOAL).all())

    def start_of(self, request: ExecutionRequest, now: int) -> Start:
        """Return the commanded state at a replan's moment, or raise `LateError`."""
        assert request.takeover is not None
        moment = request.takeover.moment
        if request.takeover.plan_id != self.plan_id or self.error or self._set_down:
            raise LateError(f"plan {format_id(request.takeover.plan_id)} is no longer running")
        late = (now + self.drive.latency - moment) / NANOSECONDS
        if late > 0:
            raise LateError(f"the replan is {late:.2f} s late for its moment, and is dropped")
        start = Start.on(self.drive.motion, self.drive.time(moment))
        first = request.trajectory.state_at(0.0)
        twists = np.r_[first.velocity, first.acceleration] - np.r_[start.tool[1], start.tool[2]]
        apart = max(pose_distance(first.pose, start.tool.pose), np.abs(twists).max() / 100)
        if apart > SAME_STATE or not self.drive.runs_freely_at(moment):
            raise LateError("the replan does not start from the commanded state at its moment")
        return start

    def take_over(self, request: ExecutionRequest, motion: Motion, now: int) -> None:
        """Switch to a solved replan at its moment, or raise `LateError`."""
        assert request.takeover is not None
        self.start_of(request, now)
        cut, same_goal = self._cut(request), request.replan or self.has_goal_of(request)
        joined = self.drive.motion.spliced(cut, motion)
        stops = self._hand.needed(joined.stops)
        if not self.drive.switch(now, request.takeover.moment, joined, _gate(stops)):
            raise LateError("the replan is late for its moment, and is dropped")
        values = {"successor": format_id(request.plan_id)} if same_goal else {}
        reason = f"plan {format_id(request.plan_id)} takes over"
        replaced = Status(State.REPLACED, reason, self.plan_id, values)
        passing = [stop for stop in self._stops if stop.time <= cut and same_goal]
        self._stops = [*passing, *stops]
        self.plan_id, self.completed = request.plan_id, self.completed if same_goal else ""
        self._watched, self._watch, self._blocker = (), None, ""
        self._switched_at = request.takeover.moment
        if self._touch is not None:
            self._touch.rules = request.forces
        self._cell.report(replaced)

    def _cut(self, request: ExecutionRequest) -> float:
        assert request.takeover is not None
        return self.drive.time(request.takeover.moment)

    def _advance(self, now: int, measured: Measured) -> None:
        drive = self.drive
        if drive.cut_short:
            raise PlanError(
                Code.BLOCKED, f"the way is blocked, and no replan came in time: {self._blocker}"
            )
        if self._touch is not None:
            self._touch.check(now, measured, drive, self._plan_time(self._plan_drive.time(now)))
        if self._set_down is None:
            self._watch_obstacles(now)
        self._hand.check_load()
        if drive.interrupted:
            self._recover(now)
            return
        if self._set_down is not None:
            self._let_go(self._set_down, now)
            return
        time = drive.time(now)
        while self._stops and time >= self._stops[0].time:
            stop = self._stops[0]
            if stop.waits:
                self._work_gripper(stop, now, measured)
                return
            if stop.gripper is not None:
                self._hand.work(self._stops, self.plan_id, now).passes = True
                self._stops[0] = replace(stop, gripper=None)
            if time < stop.time + stop.hold:
                return
            self.completed, self._action = self._stops.pop(0).name, None
            self._report(f"key pose {stop.name} is done")
        if time >= drive.motion.end:
            gap = self._settled(drive.motion.tool.poses[-1], "the goal", now, measured)
            if gap is not None:
                self._hand.check_load(now)
                self.over = True
                values = {"position_error": f"{gap.metres:.6f}"}
                values["angle_error_degrees"] = f"{gap.degrees:.4f}"
                reason = f"the tool is {gap} from the goal"
                self._cell.report(Status(State.SUCCEEDED, reason, self.plan_id, values))

    def _report(self, reason: str) -> None:
        values = {"completed": self.completed}
        self._cell.report(Status(State.EXECUTING, reason, self.plan_id, values))

    def _recover(self, now: int) -> None:
        drive = self.drive
        if drive.at_rest(now):
            seconds = (now - drive.stalled_at) / NANOSECONDS
            if seconds > self._cell.settings.max_stall:
                raise PlanError(
                    Code.LATE,
                    f"the follower's process was held up for over {seconds:.1f} s",
                    seconds=seconds,
                )
            self._report("the follower's process was held up; the arm paused, and goes on")
            drive.resume(now)

    def _watch_obstacles(self, now: int) -> None:
        obstacles, motion = self._cell.obstacles(), self.drive.motion
        if self._watch is not None and self._watch.done():
            contact, self._watch = checked(self._watch), None
            self._blocker = "" if contact is None else contact.description
            self.drive.stop_by = np.inf if contact is None else _short_of(motion, contact.time)
        if self._watch is None and obstacles is not self._watched:
            self._watched = obstacles
            since = self.drive.time(now)
            self._watch = self._watcher.submit(self._cell.solver.contact, motion, obstacles, since)

    def _settled(self, pose: Array, what: str, now: int, measured: Measured) -> Gap | None:
        """Return the error once the tool has stood still near `pose`; raise if it never does."""
        allowed = Gap(self._cell.settings.success_tolerance, self._cell.settings.success_degrees)
        still = Gap(allowed.metres / 5, allowed.degrees / 5)
        arrival = self._arrival = self._arrival or Stillness(still, measured, now)
        gap = Gap.between(measured.pose, pose)
        if arrival.holds(measured) and gap.within(*allowed):
            self._arrival = None
            return gap
        if now - arrival.since > to_nanoseconds(self._cell.settings.settle_timeout):
            raise PlanError(
                Code.TRACKING,
                f"the tool did not settle: it is {gap} from {what}, and {allowed} are allowed; "
                "is the arm blocked, or the payload not declared?",
                **gap.details(),
            )
        return None

    def _work_gripper(self, stop: Stop, now: int, measured: Measured) -> None:
        if self._action is None:
            pose = self.drive.motion.tool.state_at(stop.time).pose
            if self._settled(pose, f"key pose {stop.name}", now, measured) is None:
                return
            if self._touch is not None and stop.name in self._touch.rules.set_downs:
                self._set_down = SetDown(self._cell, self._touch, self.drive, stop, now)
                self.drive = self._set_down.drive
            else:
                self._begin_action(stop, now)
        elif self._action.error:
            raise self._action.error
        elif self._action.over:
            self._stops[0] = replace(stop, gripper=None)
            self.drive.open_gate(now, _gate(self._stops))

    def _begin_action(self, stop: Stop, now: int) -> None:
        self._action = self._hand.work(self._stops, self.plan_id, now)
        self._report(f"the gripper {'grasps' if stop.grasp else 'moves'} at {stop.name}")

    def _let_go(self, down: SetDown, now: int) -> None:
        """Open the hand once the part touches, and then take the plan up again."""
        cell, drive = self._cell, self.drive
        if self._action is None:
            if down.has_landed(now):
                self._begin_action(down.stop, now)
        elif self._action.error:
            raise self._action.error
        elif self._action.over and not down.is_rising:
            down.rise(now)
            self.drive = down.drive
        elif down.is_rising and drive.time(now) >= drive.motion.end:
            self._stops[0] = replace(down.stop, gripper=None)
            motion, gate = down.plan.motion, _gate(self._stops)
            self.drive = Drive(motion, cell.controller, cell.settings, now, gate, down.stop.time)
            self._set_down, self._watched, self._watch = None, (), None

    def _begin_back_off(self, now: int, measured: Measured) -> bool:
        """After a collision, first go back the way that the tool came, until it is free."""
        touch, drive, cell = self._touch, self.drive, self._cell
        collided = self.error is not None and self.error.code is Code.CONTACT
        if touch and collided and not (self._backing_off or drive.hindered or drive.lost):
            with suppress(PlanError):  # the target stays, and the first reason stands
                if (move := touch.way_out(drive, now)) is not None:
                    self.drive = Drive(move, cell.controller, cell.settings, now)
                    self._backing_off = True
                    return True
        return super()._begin_back_off(now, measured)


def _gate(stops: list[Stop]) -> float:
    return next((stop.time for stop in stops if stop.waits), np.inf)


def _short_of(motion: Motion, time: float) -> float:
    """Return the time at which the tool is `STANDOFF` before its place at `time`."""
    times = motion.tool.times
    travel = arc_lengths(motion.tool.poses) + 1e-12 * np.arange(len(times))
    return float(np.interp(np.interp(time, times, travel) - STANDOFF, travel, times))
