"""The follower's decisions: which plan to hold, run or refuse. No call waits."""

from concurrent.futures import Executor, Future
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.follower import admission, touch
from riem_lfd_ros.execution.follower.activity import Activity
from riem_lfd_ros.execution.follower.cell import Cell, Measured
from riem_lfd_ros.execution.follower.execution import Execution, LateError, checked
from riem_lfd_ros.execution.follower.hand import GripperAction, HandSupervisor
from riem_lfd_ros.execution.follower.jog import Jog, ReleasedError, clamped
from riem_lfd_ros.execution.follower.playback import to_nanoseconds
from riem_lfd_ros.execution.follower.solver import Start
from riem_lfd_ros.execution.protocol import (
    NANOSECONDS,
    ExecutionRequest,
    Feedback,
    format_id,
    next_id,
)
from riem_lfd_ros.execution.status import State, Status
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.trajectory import MotionState
from riem_lfd_ros.robot.motion import Motion

# Longer than the wait before a pressed key repeats.
JOG_RELEASE = NANOSECONDS
# On a slow computer a takeover is offered further ahead, going by how long the last plan took.
LEAD_FACTOR, PLANNER_SECONDS, LONGEST_LEAD = 1.5, 0.1, 5.0
# How long a controller may take to hear a new publisher, and how long that outlives a motion.
CONNECT_TIMEOUT, LINGER = 3 * NANOSECONDS, NANOSECONDS // 2


@dataclass
class _Candidate:
    """A plan that is being solved, or waits for execute."""

    request: ExecutionRequest
    start: Start
    motion: Future[Motion]
    approved: bool
    begun: int
    solved_at: int | None = None
    pending_since: int | None = None


class Follower:
    """Call `tick` steadily. Every `now` is the same clock's time, in nanoseconds."""

    def __init__(
        self, cell: Cell, auto_execute: bool, solving: Executor, watching: Executor
    ) -> None:
        """Plans are solved on `solving`; `watching` checks the running one against obstacles."""
        self._cell, self._auto_execute = cell, auto_execute
        self._solving, self._watching = solving, watching
        self.hand = HandSupervisor(cell.gripper, cell.settings)
        self._candidate: _Candidate | None = None
        self._activity: Activity | None = None
        self._execution: Execution | None = None
        self._last_command: Start | None = None
        self._posture: Array | None = None
        self._lead = 0.0
        self._wanted_at: int | None = None  # when the controller was last needed
        self._last_tick = self._newest_id = self._stopped_at = self._last_stop = 0
        self._jog_heard_at = -JOG_RELEASE
        self._jog_barred = self._jog_refused = False

    @property
    def moving(self) -> bool:
        """Whether a plan or a jog is under way, or still braking."""
        return self._activity is not None

    @property
    def idle(self) -> bool:
        """Whether nothing moves or waits to, so that ticks may be rare."""
        return self._activity is None and self._candidate is None

    def receive(self, request: ExecutionRequest, now: int) -> None:
        """Check a new plan and start to solve it. A pending one is dropped either way."""
        self.drop_pending(request.plan_id)
        try:
            admission.check_frames(request, self._cell)
            admission.check_age(request, self._cell, now)
            if request.plan_id <= self._newest_id:
                raise PlanError(
                    Code.LATE, f"it is not newer than plan {format_id(self._newest_id)}"
                )
            self._newest_id = request.plan_id
            if request.plan_id < self._stopped_at:
                raise PlanError(Code.LATE, "it was made before the last stop")
            request = touch.hovering(request, self._cell)
            self._solve(request, self._auto_execute and not request.confirm, now)
        except PlanError as error:
            self._refuse(request.plan_id, error)

    def plan_home(self, now: int) -> int:
        """Hold the way to the posture for approval, and return its id; or raise `PlanError`."""
        self._check_at_rest()
        cell, start = self._cell, admission.resting_start(self._cell, now, self._last_command)
        way = cell.solver.way_home(start, (), self._posture).tool
        self._newest_id = plan_id = next_id(now, self._newest_id)
        frames = cell.base_frame, cell.tool_frame
        self._solve(ExecutionRequest(plan_id, *frames, way, confirm=True, is_home=True), False, now)
        return plan_id

    def drop_pending(self, newer_id: int) -> None:
        """Forget a plan that has not started, since the user has asked for something else.

        An approved replan stays: without it the arm would go on to an old goal, or to an obstacle.
        """
        pending = self._candidate
        if pending is None or (pending.approved and pending.request.takeover is not None):
            return
        if pending.request.plan_id < newer_id:
            self._give_way_to(newer_id)

    def execute(self, now: int, plan_id: int | None = None) -> int:
        """Approve the pending plan and return its id; the status tells whether it then starts.

        With a `plan_id`, any other plan is left waiting, since it may be someone else's.
        """
        candidate = self._candidate
        if candidate is None:
            raise PlanError(Code.INVALID_REQUEST, "no plan is held; call plan_geodesic first")
        if plan_id not in (None, candidate.request.plan_id):
            held = format_id(candidate.request.plan_id)
            raise PlanError(Code.LATE, f"plan {held} is held in its place")
        if candidate.request.takeover is not None or candidate.pending_since is None:
            candidate.approved = True
        else:
            self._candidate = None
            try:
                self._solve(candidate.request, True, now)
            except PlanError as error:
                self._refuse(candidate.request.plan_id, error)
                raise
        return candidate.request.plan_id

    def stop(self, now: int, reason: str) -> None:
        """Brake, and drop any plan that has not started."""
        self._stopped_at, self._last_stop, self._jog_barred = now, now, True
        self._drop(State.STOPPED, reason, Code.STOPPED)
        if self._activity is not None:
            self._activity.stop(now, PlanError(Code.STOPPED, reason))

    def abandon(self, error: PlanError) -> None:
        """End whatever runs or waits, with no further command. The last one ends in a brake."""
        self._drop(State.STOPPED, str(error), error.code)
        if self._activity is not None:
            self._activity.abandon(error)
        self._activity = self._last_command = None

    def work_gripper(self, close: bool, now: int) -> GripperAction:
        """Begin to open or close the gripper, and drop a plan that has not started."""
        if isinstance(self._activity, Execution):
            raise PlanError(Code.BUSY, "a plan is running; call riem_lfd/stop first")
        action = self.hand.request(close, now)
        self._drop(State.REPLACED, "the gripper was worked before it ran")
        return action

    def jog(self, twist: Array, now: int) -> None:
        """Move at a twist in the base frame. After a stop, the messages must first pause."""
        still = not (np.abs(twist) < 1e6).all() or not twist.any()
        if still or now - self._jog_heard_at >= JOG_RELEASE:
            self._jog_barred = self._jog_refused = False
        self._jog_heard_at = now
        twist = np.zeros(6) if still else clamped(twist, self._cell.settings)
        if isinstance(self._activity, Jog):
            self._activity.steer(twist, now)
        elif twist.any() and not self._jog_barred:
            try:
                if self._activity is not None:
                    raise PlanError(Code.BUSY, "a plan is running; call riem_lfd/stop first")
                start = admission.resting_start(self._cell, now, self._last_command)
                if self._connect(now):
                    self._activity = Jog(self._cell, start, twist, now)
            except PlanError as error:
                if not self._jog_refused:
                    self._jog_refused = True
                    status = Status.from_error(State.REFUSED, error)
                    self._cell.report(replace(status, reason=f"jog: {error}"))

    def tick(self, now: int) -> None:
        """Move on, and start or refuse a plan that has been solved."""
        if now < self._last_tick - NANOSECONDS // 10:
            self._forget_time()
        self._last_tick = now
        self.hand.tick(now)
        if self._cell.controller.halt():
            self.hand.lose_squeeze()
        if (activity := self._activity) is not None:
            activity.tick(now)
            if activity.over:
                self._end(activity, now)
        if (candidate := self._candidate) is not None and candidate.motion.done():
            try:
                self._attend_to(candidate, now)
            except PlanError as error:
                self._candidate = None
                self._refuse(candidate.request.plan_id, error)
        if self._activity is not None:
            self._wanted_at = now
        elif self._wanted_at is not None and abs(now - self._wanted_at) > LINGER:
            self._wanted_at = None
            self._cell.controller.disconnect()

    def feedback(self, now: int) -> Feedback:
        """Return what a planner needs to resume or to replan."""
        feedback = Feedback(now, hand=self.hand.state, last_stop=self._last_stop)
        activity = self._activity
        if self._execution is not None:
            plan_id, done = self._execution.plan_id, self._execution.done
            feedback = replace(feedback, plan_id=plan_id, completed=done)
        if activity is None or activity.over:
            with suppress(PlanError):  # a request's own refusal tells of a stale state
                measured = self._cell.fresh_state(now)
                arm = self._cell.solver.resting_arm(measured.joints, self._posture_at(measured))
                return replace(feedback, arm=arm)
            return feedback
        tool = activity.drive.command(now).tool
        state = MotionState(tool.poses[0], tool.velocities[0], tool.accelerations[0])
        if not isinstance(activity, Execution):
            return replace(feedback, state=state)
        settings, (time, time_left) = self._cell.settings, activity.progress(now)
        return replace(
            feedback,
            state=state,
            takeover_point=activity.takeover_point(now, settings.takeover_lead, self._lead),
            replan_point=activity.takeover_point(now, settings.replan_lead, self._lead),
            time=time,
            time_left=time_left,
        )

    def _end(self, activity: Activity, now: int) -> None:
        self._activity = None
        self._last_command = None if activity.drive.lost else activity.target(now)
        if not isinstance(activity.error, ReleasedError):
            self._jog_barred = True
            if activity.error is not None:
                self._stopped_at = max(self._stopped_at, min(now, activity.drive.playback.onset))

    def _connect(self, now: int) -> bool:
        self._wanted_at = now
        return self._cell.controller.connect()

    def _solve(self, request: ExecutionRequest, approved: bool, now: int) -> None:
        measured = self._cell.measure(now)
        if request.takeover is not None:
            running = self._running(request)
            start = running.start_of(request, now)
            approved |= (request.approved or running.has_goal_of(request)) and not request.confirm
        else:
            self._check_at_start(request, measured)
            start = admission.resting_start(self._cell, now, self._last_command)
            if request.posture:
                self._posture = admission.checked_posture(request, measured)
            elif not request.is_home:
                self._posture = self._posture_at(measured)
        self.hand.admit(request.stops, now)
        touch.check_forces(request, self._cell, now)
        obstacles = self._cell.obstacles()
        self._give_way_to(request.plan_id)
        solver = self._cell.solver
        solve = solver.way_home if request.is_home else partial(solver.solve, request)
        motion = self._solving.submit(solve, start, obstacles, self._posture)
        self._candidate = _Candidate(request, start, motion, approved, now)

    def _posture_at(self, measured: Measured) -> Array | None:
        """Prefer the posture in which someone else last left the arm."""
        ours, here = self._last_command, Start.at_rest(measured.pose, measured.joints)
        moved = ours is None or here.distance(ours) > self._cell.settings.tracking_tolerance
        return measured.joints if moved or self._posture is None else self._posture

    def _attend_to(self, candidate: _Candidate, now: int) -> None:
        request, motion, cell = candidate.request, checked(candidate.motion), self._cell
        if candidate.solved_at is None:
            candidate.solved_at = now
            self._set_lead(LEAD_FACTOR * (now - candidate.begun) / NANOSECONDS + PLANNER_SECONDS)
        values = {"duration": f"{motion.end:.3f}"}
        if not candidate.approved:
            if candidate.pending_since is None:
                candidate.pending_since = now
                reason = f"it takes {motion.end:.2f} s; call riem_lfd/execute to run it"
                confirm = {"confirm": "true"} if request.confirm else {}
                cell.report(Status(State.HOLDING, reason, request.plan_id, values | confirm))
            if request.takeover is not None and now > request.takeover.moment:
                raise PlanError(
                    Code.LATE, "a new goal during a motion needs riem_lfd/execute before its moment"
                )
            if now - candidate.pending_since > to_nanoseconds(cell.settings.preview_timeout):
                raise PlanError(
                    Code.LATE, f"it is old: no execute came in {cell.settings.preview_timeout} s"
                )
            return
        measured = cell.measure(now)
        self.hand.admit(request.stops, now)
        if request.takeover is not None:
            self._running(request).take_over(request, motion, now)
        else:
            self._check_at_start(request, measured)
            admission.check_unmoved(candidate.start, cell, now)
            if not self._connect(now):
                if now - candidate.solved_at > CONNECT_TIMEOUT:
                    raise PlanError(Code.CONTROLLER, "the controller does not hear the follower")
                return
            self._activity = self._execution = Execution(
                cell, self._watching, request, motion, now, self.hand
            )
        self._candidate = None
        reason = f"it takes {motion.end:.2f} s, planned as {request.trajectory.duration:.2f} s"
        if motion.slowed_by:
            reason += f"; it is slowed for {motion.slowed_by}"
        cell.report(Status(State.EXECUTING, reason, request.plan_id, values))

    def _running(self, request: ExecutionRequest) -> Execution:
        assert request.takeover is not None
        if not isinstance(self._activity, Execution):
            raise LateError(f"plan {format_id(request.takeover.plan_id)} is no longer running")
        return self._activity

    def _check_at_start(self, request: ExecutionRequest, measured: Measured) -> None:
        self._check_at_rest()
        admission.check_start(request, self._cell, measured)

    def _check_at_rest(self) -> None:
        if self._activity is not None:
            raise PlanError(
                Code.BUSY, "the arm is moving, and this plan does not take that motion over"
            )

    def _give_way_to(self, newer_id: int) -> None:
        self._drop(State.REPLACED, f"request {format_id(newer_id)} came before it ran")

    def _drop(self, state: State, reason: str, code: Code | None = None) -> None:
        if (candidate := self._candidate) is not None:
            self._candidate = None
            candidate.motion.cancel()
            self._cell.report(Status(state, reason, candidate.request.plan_id, code=code))

    def _refuse(self, plan_id: int, error: PlanError) -> None:
        if isinstance(error, LateError):
            self._set_lead(LEAD_FACTOR * max(self._lead, self._cell.settings.replan_lead))
        self._cell.report(Status.from_error(State.REFUSED, error, plan_id))

    def _set_lead(self, seconds: float) -> None:
        self._lead = min(seconds, LONGEST_LEAD)

    def _forget_time(self) -> None:
        self.abandon(PlanError(Code.NO_STATE, "the clock jumped back"))
        self._newest_id = self._stopped_at = self._last_stop = 0
        self._jog_heard_at = -JOG_RELEASE
