"""Have the last word on a task: measure its outcome, and try again where it failed."""

from collections.abc import Callable, Generator
from dataclasses import replace

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.coordinator.connections import Connections
from riem_lfd_ros.execution.coordinator.history import History
from riem_lfd_ros.execution.coordinator.planner import TaskPlanner
from riem_lfd_ros.execution.coordinator.task import Purpose, Task
from riem_lfd_ros.execution.executive import SETTLE_SECONDS
from riem_lfd_ros.execution.judging import Judgement
from riem_lfd_ros.execution.protocol import HandState, format_id
from riem_lfd_ros.execution.status import State, Status

Steps = Generator[None, None, None]  # each `yield` waits for the next tick or status


class Ending:
    """What follows once the follower has ended a plan of a task with objects.

    Call `step` steadily, and `hear` with each status, until `is_over`.
    """

    def __init__(
        self,
        task: Task,
        status: Status,
        *,
        planner: TaskPlanner,
        history: History,
        connections: Connections,
        new_id: Callable[[], int],
        send: Callable[[int, Task, str, dict[str, str]], object],
        announce: Callable[[Status], object],
    ) -> None:
        """`status` is the follower's last on the task. The rest is the coordinator's."""
        self._task, self._status, self._executive = task, status, task.inputs.executive
        self._planner, self._history, self._connections = planner, history, connections
        self._new_id, self._send, self._announce = new_id, send, announce
        self._plan_id, self._judgement = status.plan_id, Judgement()
        self._failure: PlanError | None = None
        self._heard: Status | None = None
        self.is_over, self._steps = False, self._run()
        self.step()

    def step(self) -> None:
        """Go on as far as is possible now."""
        next(self._steps, None)

    def hear(self, status: Status) -> None:
        """Take what the follower says."""
        if status.plan_id == self._plan_id:
            self._heard = status
            self.step()

    def cut_short(self) -> None:
        """Say how it stands, and try no more: the user has asked for something else."""
        self._steps.close()
        if self._failure is None and self._status.succeeded:
            self._judgement = self._executive.judge(self._connections.seconds())
            self._failure = self._judgement.failure
        self._conclude()

    def _run(self) -> Steps:
        plan_id, status, executive = self._new_id(), self._status, self._executive
        if status.succeeded:
            began = self._connections.seconds()
            while (judgement := executive.outcome(self._connections.seconds(), began)) is None:
                yield
            self._judgement, self._failure = judgement, judgement.failure
        else:
            self._failure = PlanError(status.code or Code.STOPPED, status.reason, **status.values)
            yield from self._wait()
        try:
            if (after := self._repeat_after()) is not None:
                yield from self._retry(plan_id, after)
        except PlanError as refusal:
            assert self._failure is not None
            message = f"{self._failure}; it is not tried again: {refusal}"
            self._failure = PlanError(self._failure.code, message, **self._failure.details)
        self._conclude()

    def _repeat_after(self) -> int | None:
        failure, executive, request = self._failure, self._executive, self._task.request
        if failure is None or executive.attempts > max(request.retries, request.auto_retries):
            return None
        if failure.code is Code.GRIPPER:
            name = self._status.values.get("key_pose", "")
            if "expected" not in self._status.values or not self._task.key_pose(name).grasp:
                return None  # only a grasp that missed is worth another try
            executive.done, failure = executive.index(name), PlanError(Code.OBJECT_LOST, "")
        judgement = executive.judge(self._connections.seconds())
        return executive.repeat_after(failure, judgement, self._is_holding())

    def _retry(self, plan_id: int, after: int) -> Steps:
        """Leave the way that the hand came, look again, and plan anew; or raise `PlanError`."""
        executive, holding = self._executive, self._is_holding()
        width = None if holding else executive.width_after(after)
        yield from self._begin(plan_id, self._planner.way_back(self._task, width), "the way back")
        while self._heard is None or not self._heard.final:
            yield
        if not self._heard.succeeded:
            raise PlanError(Code.STOPPED, self._heard.reason)
        plan_id = self._new_id()
        yield from self._wait()
        if executive.is_done_already(judgement := executive.judge(self._connections.seconds())):
            self._judgement, self._failure, self._status = judgement, None, self._heard
            return
        task = self._planner.repeat(self._task, after, holding)
        executive.attempts += 1
        try:
            yield from self._begin(plan_id, task, f"attempt {executive.attempts}")
        except PlanError:
            executive.attempts -= 1
            raise
        self.is_over = True  # that plan has an ending of its own

    def _begin(self, plan_id: int, task: Task, remark: str) -> Steps:
        """Send a plan and see it start. Its id is old enough for any stop since to bar it."""
        if self._history.last_feedback.last_stop >= self._task.asked_at:
            raise PlanError(Code.STOPPED, "riem_lfd/stop was called")
        follows, self._plan_id, self._heard = format_id(self._plan_id), plan_id, None
        self._send(plan_id, task, remark, {"follows": follows})
        while self._heard is None:
            yield
        if self._heard.state is State.HOLDING:
            retry = self._executive.attempts - (task.purpose is Purpose.SKILL)
            if retry > task.request.retries:
                self._connections.stop()
                raise PlanError(Code.STOPPED, "a retry needs auto_execute, or a goal's `retries`")
            self._connections.approve(plan_id)

    def _wait(self) -> Steps:
        until = self._connections.seconds() + SETTLE_SECONDS
        while self._connections.seconds() < until:
            yield

    def _is_holding(self) -> bool:
        hand = self._history.feedback.hand
        return hand is not None and hand.state is HandState.HOLDING

    def _conclude(self) -> None:
        if self.is_over:
            return
        self.is_over, judgement = True, self._judgement
        values = {f"error.{name}": f"{metres:.6f}" for name, metres in judgement.errors.items()}
        values["verified"] = str(judgement.verified).lower()
        values["attempts"] = str(self._executive.attempts)
        status = replace(self._status, reason=f"{self._status.reason}; {judgement.summary}")
        if self._failure is not None:
            status = Status.from_error(State.STOPPED, self._failure)
        self._announce(replace(status, plan_id=self._plan_id, values={**status.values, **values}))
