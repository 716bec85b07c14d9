"""Carry one goal of `riem_lfd/perform` through: plan it, approve it and tell how it ended."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.coordinator.connections import Connections
from riem_lfd_ros.execution.coordinator.coordinator import Coordinator
from riem_lfd_ros.execution.coordinator.task import Purpose, Request
from riem_lfd_ros.execution.protocol import HandState, format_id
from riem_lfd_ros.execution.status import State, Status

# Seconds in which the follower must say something of a plan, or take it up.
FOLLOWER_PATIENCE = 30.0
# After a hold-up of this process, the follower's report may still be in the queue.
SILENT_STEPS = 3


class Phase(StrEnum):
    """What a goal is doing."""

    PLANNING = auto()
    GOING_TO_START = auto()
    EXECUTING = auto()
    STOPPING = auto()


@dataclass(frozen=True)
class Goal:
    """A request that is its own approval, unless it has `confirm` set and so only plans."""

    request: Request
    go_to_start: bool = False
    allow_straight_line: bool = False


@dataclass(frozen=True)
class Progress:
    """How far a goal is. `share` runs from 0 to 1, and `time_left` is in seconds."""

    phase: Phase = Phase.PLANNING
    next_key_pose: str = ""
    share: float = 0.0
    time_left: float = 0.0


@dataclass(frozen=True)
class Result:
    """How a goal ended.

    Attributes:
        code: "succeeded", "planned", or a `Code`.
        completed: The last key pose of the skill that is done, or "".
        position_error: In metres; NaN unless it succeeded, and `angle_error_degrees` likewise.
        verified: Whether the outcome was measured on the objects.
        object_errors: The metres by which each of `object_names` misses its place.
    """

    code: str
    message: str
    completed: str
    holding: bool
    position_error: float = math.nan
    angle_error_degrees: float = math.nan
    attempts: int = 1
    verified: bool = False
    object_names: list[str] = field(default_factory=list)
    object_errors: list[float] = field(default_factory=list)


class Performance:
    """One goal. Call `step` after each status, and steadily, until `result` is set."""

    def __init__(
        self,
        coordinator: Coordinator,
        connections: Connections,
        read: Callable[[], Goal],
    ) -> None:
        """Plan the goal that `read()` gives."""
        self.progress = Progress()
        self.result: Result | None = None
        self._coordinator, self._connections = coordinator, connections
        self._history = coordinator.history
        self._goal: Goal | None = None
        self._next: Request | None = None
        self._plan_id = self._silent_steps = 0
        self._next_seconds = self._total_seconds = self._deadline = 0.0
        self._cancelled = False
        self._answered: Status | None = None
        self._send(lambda: self._first_request(read()))

    def cancel(self) -> None:
        """Brake. The result comes once the arm is at rest."""
        self._cancelled = True
        self._connections.stop()

    def abandon(self, code: Code, reason: str) -> None:
        """Brake, and end at once."""
        self._connections.stop()
        self._finish(code, reason)

    def step(self) -> None:
        """Act on what the follower has said."""
        if self.result is not None:
            return
        outcomes, history = self._coordinator.outcomes, self._history
        status, plan_id = outcomes.latest(self._plan_id), outcomes.current_id(self._plan_id)
        under_way = status is not None and status.state is State.EXECUTING
        self._silent_steps = 0 if history.follower_alive else self._silent_steps + 1
        if status is not None and status.final:
            # The follower's feedback, which tells what is done, may come after its status.
            if not (history.moving and history.feedback.plan_id == plan_id):
                self._conclude(status)
        elif self._silent_steps >= SILENT_STEPS or outcomes.is_orphaned(plan_id):
            self.abandon(
                Code.CONNECTION_LOST, f"the follower ended during plan {format_id(plan_id)}"
            )
        elif status is not None and status is not self._answered:
            self._respond_to(status)
        elif not under_way and self._connections.steady() > self._deadline:
            reason = f"the follower did not take up plan {format_id(plan_id)}"
            self.abandon(Code.CONNECTION_LOST, reason)
        if under_way:
            self._deadline = self._connections.steady() + FOLLOWER_PATIENCE
            self._measure(plan_id)

    def _first_request(self, goal: Goal) -> Request:
        self._goal, request = goal, goal.request
        if self._history.moving:
            raise PlanError(Code.BUSY, "the arm is moving; call riem_lfd/stop first, or wait")
        if not (request.confirm or self._has_follower()):
            raise PlanError(Code.CONNECTION_LOST, "no follower is running, so nothing can move")
        if not goal.go_to_start:
            return request
        if request.purpose is Purpose.SKILL:
            request = replace(request, after="start")
        if request.served.objects and not goal.allow_straight_line:
            return request  # such a skill starts at the tool
        to_start = Request(request.served, Purpose.TO_START, confirm=request.confirm)
        way = self._coordinator.planner.plan(to_start)[0].plan
        if way.source == "straight" and not goal.allow_straight_line:
            raise PlanError(
                Code.OUT_OF_REACH,
                "the arm is beyond the skill's reach, so the way to the start is a straight line; "
                "check that it is clear, then set allow_straight_line",
            )
        # What would be refused at the start is refused before the arm sets off.
        rest = self._coordinator.planner.plan(replace(request, start=way.poses[-1]))[0].plan
        self._next, self._next_seconds = request, rest.duration
        return to_start

    def _has_follower(self) -> bool:
        return self._history.follower_alive and self._connections.follower_listens()

    def _send(self, read: Callable[[], Request]) -> None:
        status, task = self._coordinator.answer(read)
        self._plan_id = status.plan_id
        self._deadline = self._connections.steady() + FOLLOWER_PATIENCE
        if task is None:
            self._conclude(status)
        elif task.request.confirm and not self._has_follower():
            self._finish(State.PLANNED, status.reason)

    def _respond_to(self, status: Status) -> None:
        assert self._goal is not None
        self._answered = status
        if self._cancelled:  # the first stop may have overtaken the plan
            self._connections.stop()
        elif status.state is State.HOLDING and self._goal.request.confirm:
            self._finish(State.PLANNED, status.reason)
        elif status.state is State.HOLDING:
            self._connections.approve(status.plan_id)

    def _conclude(self, status: Status) -> None:
        if status.succeeded and self._next is None:
            errors = (
                status.values.get(key, "nan") for key in ("position_error", "angle_error_degrees")
            )
            self._finish(State.SUCCEEDED, status.reason, *map(float, errors))
        elif self._cancelled and status.code in (None, Code.STOPPED, Code.LATE):
            self._finish(Code.STOPPED, "the goal was cancelled")
        elif status.succeeded and (request := self._next) is not None:
            self._next, self._next_seconds = None, 0.0
            self._send(lambda: request)
        else:
            self._finish(status.code or Code.STOPPED, status.reason)
        if self.result is not None:
            self.result = replace(
                self.result,
                attempts=status.attempts,
                verified=status.verified,
                object_names=list(status.errors),
                object_errors=list(status.errors.values()),
            )

    def _finish(
        self, code: str, message: str, metres: float = math.nan, degrees: float = math.nan
    ) -> None:
        feedback, completed = self._history.last_feedback, ""
        task = self._history.get(feedback.plan_id)
        if self._goal is not None and task is not None and task.performs(self._goal.request.served):
            completed = task.last_key_pose(feedback.completed)
        holding = feedback.hand is not None and feedback.hand.state is HandState.HOLDING
        self.result = Result(str(code), message, completed, holding, metres, degrees)

    def _measure(self, plan_id: int) -> None:
        task, feedback = self._history.get(plan_id), self._history.feedback
        if task is None or feedback.plan_id != plan_id or feedback.state is None:
            return
        left = task.plan.duration if feedback.time_left is None else feedback.time_left
        left += self._next_seconds
        self._total_seconds = max(self._total_seconds, left, 1e-9)
        share = max(self.progress.share, 1 - left / self._total_seconds)
        phase, ahead = Phase.EXECUTING, next(iter(task.key_poses_ahead(feedback.completed)), "")
        if task.purpose is Purpose.TO_START:
            phase, ahead = Phase.GOING_TO_START, "start"
        self.progress = Progress(Phase.STOPPING if self._cancelled else phase, ahead, share, left)
