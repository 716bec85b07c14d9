"""The follower's decisions: which plan to hold, run or refuse. No call waits."""

from concurrent.futures import Executor, Future
from dataclasses import dataclass

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.follower import admission
from riem_lfd_ros.execution.follower.activity import Activity
from riem_lfd_ros.execution.follower.cell import Cell, Measured
from riem_lfd_ros.execution.follower.drive import to_nanoseconds
from riem_lfd_ros.execution.follower.execution import Execution, LateError, checked
from riem_lfd_ros.execution.follower.hand import GripperAction, HandSupervisor
from riem_lfd_ros.execution.follower.jog import RELEASED, Jog, clamped
from riem_lfd_ros.execution.follower.solver import Start
from riem_lfd_ros.execution.protocol import NANOSECONDS, ExecutionRequest, Feedback, format_id
from riem_lfd_ros.execution.status import State, Status
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.trajectory import MotionState
from riem_lfd_ros.robot.motion import Motion

# Longer than the wait before a pressed key repeats.
JOG_RELEASE = NANOSECONDS
# On a slow computer a takeover is offered further ahead, going by how long the last plan took.
LEAD_FACTOR, PLANNER_SECONDS, LONGEST_LEAD = 1.5, 0.2, 5.0


@dataclass
class _Candidate:
    """A plan that is being solved, or waits for execute."""

    request: ExecutionRequest
    start: Start
    motion: Future[Motion]
    approved: bool
    begun: int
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
        self._lead = cell.settings.takeover_lead
        self._last_tick = self._newest_id = self._stopped_at = 0
        self._jog_heard_at = -JOG_RELEASE
        self._jog_barred = self._jog_refused = False

    @property
    def moving(self) -> bool:
        """Whether a plan or a jog is under way, or still braking."""
        return self._activity is not None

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
            self._solve(request, self._auto_execute and not request.confirm, now)
        except PlanError as error:
            self._refuse(request.plan_id, error)

    def drop_pending(self, newer_id: int) -> None:
        """Forget a plan that has not started, since the user has asked for something else.

        An approved replan stays: without it the arm would go on to an old goal, or to an obstacle.
        """
        pending = self._candidate
        if pending is None or (pending.approved and pending.request.takeover is not None):
            return
        if pending.request.plan_id < newer_id:
            self._give_way_to(newer_id)

    def execute(self, now: int) -> int:
        """Approve the pending plan and return its id; the status tells whether it then starts."""
        candidate = self._candidate
        if candidate is None:
            raise PlanError(Code.INVALID_REQUEST, "no plan is held; call plan_geodesic first")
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
        self._stopped_at, self._jog_barred = now, True
        self._drop(State.STOPPED, reason)
        if self._activity is not None:
            self._activity.stop(now, reason)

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
                start = self._resting_start(self._cell.measure(now))
                self._activity = Jog(self._cell, start, twist, now)
            except PlanError as error:
                if not self._jog_refused:
                    self._jog_refused = True
                    self._cell.report(Status(State.REFUSED, f"jog: {error}"))

    def tick(self, now: int) -> None:
        """Move on, and start or refuse a plan that has been solved."""
        if now < self._last_tick - NANOSECONDS // 10:
            self._forget_time()
        self._last_tick = now
        self.hand.tick(now)
        if (activity := self._activity) is not None:
            activity.tick(now)
            if activity.over:
                drive, self._activity = activity.drive, None
                last = Start.on(drive.motion, drive.time(now))
                joints = None if last.joints is None else last.joints.position
                self._last_command = Start.at_rest(last.tool.pose, joints)
                self._jog_barred |= activity.stop_reason != RELEASED
                if activity.stop_reason not in ("", RELEASED):
                    self._stopped_at = max(self._stopped_at, drive.playback.onset)
        if (candidate := self._candidate) is not None and candidate.motion.done():
            try:
                self._attend_to(candidate, now)
            except PlanError as error:
                self._candidate = None
                self._refuse(candidate.request.plan_id, error)

    def feedback(self, now: int) -> Feedback:
        """Return what a planner needs to resume or to replan."""
        state = point = None
        if self._activity is not None and not self._activity.over:
            tool = self._activity.drive.command(now).tool
            state = MotionState(tool.poses[0], tool.velocities[0], tool.accelerations[0])
            if isinstance(self._activity, Execution):
                point = self._activity.takeover_point(now, self._lead)
        if self._execution is None:
            return Feedback(now, state=state, hand=self.hand.state)
        return Feedback(
            now, self._execution.plan_id, self._execution.done, state, point, self.hand.state
        )

    def _solve(self, request: ExecutionRequest, approved: bool, now: int) -> None:
        measured = self._cell.measure(now)
        if request.takeover is not None:
            running = self._running(request)
            start = running.start_of(request, now)
            approved |= running.has_goal_of(request) and not request.confirm
        else:
            self._check_at_start(request, measured)
            start = self._resting_start(measured)
        self.hand.admit(request.stops, now)
        obstacles = self._cell.obstacles()
        self._give_way_to(request.plan_id)
        motion = self._solving.submit(self._cell.solver.solve, request, start, obstacles)
        self._candidate = _Candidate(request, start, motion, approved, now)

    def _attend_to(self, candidate: _Candidate, now: int) -> None:
        request, motion, cell = candidate.request, checked(candidate.motion), self._cell
        if candidate.pending_since is None:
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
            if not admission.is_at(candidate.start, cell, measured):
                raise PlanError(Code.NOT_AT_START, "the arm moved while the plan was being checked")
            self._activity = self._execution = Execution(
                cell, self._watching, request.plan_id, motion, now, self.hand
            )
        self._candidate = None
        reason = f"it takes {motion.end:.2f} s, planned as {request.trajectory.duration:.2f} s"
        cell.report(Status(State.EXECUTING, reason, request.plan_id, values))

    def _running(self, request: ExecutionRequest) -> Execution:
        assert request.takeover is not None
        if not isinstance(self._activity, Execution):
            raise LateError(
                Code.LATE, f"plan {format_id(request.takeover.plan_id)} is no longer running"
            )
        return self._activity

    def _check_at_start(self, request: ExecutionRequest, measured: Measured) -> None:
        if self._activity is not None:
            raise PlanError(
                Code.BUSY, "the arm is moving, and this plan does not take that motion over"
            )
        admission.check_start(request, self._cell, measured)

    def _resting_start(self, measured: Measured) -> Start:
        """Go on from the controller's last target if it still holds it, so a sag causes no step."""
        last = self._last_command
        if last is not None and admission.is_at(last, self._cell, measured):
            return last
        return Start.at_rest(measured.pose, measured.joints)

    def _give_way_to(self, newer_id: int) -> None:
        self._drop(State.REPLACED, f"request {format_id(newer_id)} came before it ran")

    def _drop(self, state: State, reason: str) -> None:
        if (candidate := self._candidate) is not None:
            self._candidate = None
            candidate.motion.cancel()
            self._cell.report(Status(state, reason, candidate.request.plan_id))

    def _refuse(self, plan_id: int, error: PlanError) -> None:
        values = {}
        if isinstance(error, LateError):
            values["late"] = "true"
            self._set_lead(LEAD_FACTOR * self._lead)
        self._cell.report(Status(State.REFUSED, str(error), plan_id, values))

    def _set_lead(self, seconds: float) -> None:
        self._lead = max(self._cell.settings.takeover_lead, min(seconds, LONGEST_LEAD))

    def _forget_time(self) -> None:
        """The controller's last window ends in a brake, so silence stops the arm."""
        reason = "the clock jumped back"
        self._drop(State.STOPPED, reason)
        if self._activity is not None:
            self._activity.abandon(reason)
        self._activity = self._last_command = None
        self._newest_id = self._stopped_at = 0
        self._jog_heard_at = -JOG_RELEASE
