"""Remember what each plan was for, and follow which one the follower runs."""

import math
from collections.abc import Callable
from dataclasses import replace

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.coordinator.skills import ServedSkill
from riem_lfd_ros.execution.coordinator.task import Task
from riem_lfd_ros.execution.protocol import FOLLOWER_SILENCE, NANOSECONDS, Feedback, TakeoverPoint
from riem_lfd_ros.geometry.poses import Array

REMEMBERED_PLANS = 64
# How long after its moment a takeover may still get its verdict.
VERDICT_NANOSECONDS = 2 * NANOSECONDS


class History:
    """The recent plans by id, and the follower's last word on them.

    Attributes:
        last_feedback: The newest, however old.
        moved_at: When the follower last said that the arm moves, in nanoseconds.
    """

    def __init__(self, steady: Callable[[], float]) -> None:
        """`steady()` gives seconds that pass even while simulated time is paused."""
        self.last_feedback, self.moved_at = Feedback(stamp=0), 0
        self._steady, self._heard = steady, -math.inf
        self._tasks: dict[int, Task] = {}
        self._performed: Task | None = None
        self._takeover: tuple[int, int] | None = None

    def get(self, plan_id: int) -> Task | None:
        """Return the task of a recent plan."""
        return self._tasks.get(plan_id)

    def add(self, plan_id: int, task: Task, point: TakeoverPoint | None) -> None:
        """Remember a published plan, which takes over at `point` if that is given."""
        if point is not None:
            self._takeover = plan_id, point.takeover.moment
            if (running := self.running) is not None and running.performs(task.served):
                # The arm may be stopped short of a key pose that it was to pass before the moment.
                task = replace(task, done_before=running.last_key_pose(self.feedback.completed))
        self._tasks[plan_id] = task
        for old in list(self._tasks)[:-REMEMBERED_PLANS]:
            if old != self.last_feedback.plan_id:
                del self._tasks[old]

    def hear(self, feedback: Feedback) -> None:
        """Take the follower's report."""
        if self._takeover is not None:
            plan_id, moment = self._takeover
            awaited = self.last_feedback.stamp <= feedback.stamp < moment + VERDICT_NANOSECONDS
            if feedback.plan_id == plan_id or not awaited:
                self._takeover = None
        if feedback.state is not None or feedback.stamp < self.moved_at:
            self.moved_at = feedback.stamp
        self.last_feedback, self._heard = feedback, self._steady()
        if (running := self.running) is not None and running.after:
            self._performed = running

    def drop_takeover(self, plan_id: int) -> None:
        """Stop waiting for a takeover that the follower has dropped, or holds for approval."""
        if self._takeover is not None and self._takeover[0] == plan_id:
            self._takeover = None

    @property
    def follower_alive(self) -> bool:
        """Whether a follower has reported lately."""
        return self._steady() - self._heard < FOLLOWER_SILENCE

    @property
    def feedback(self) -> Feedback:
        """What the follower is doing. One that is silent moves nothing, and empties no hand."""
        if self.follower_alive:
            return self.last_feedback
        return Feedback(stamp=0, hand=self.last_feedback.hand)

    @property
    def moving(self) -> bool:
        """Whether a plan or a jog is under way."""
        return self.feedback.state is not None

    @property
    def running(self) -> Task | None:
        """The task that moves the arm, or last did, if this planner made it."""
        return self._tasks.get(self.feedback.plan_id)

    @property
    def awaits_takeover(self) -> bool:
        """Whether a takeover has yet to get the follower's verdict."""
        return self._takeover is not None

    @property
    def replan_point(self) -> TakeoverPoint | None:
        """The soonest point at which the planner's own replan can take over now."""
        if self.awaits_takeover:
            return None
        return self.feedback.replan_point or self.feedback.takeover_point

    def last_performance(self, served: ServedSkill) -> Task | None:
        """Return the task that last ran any of the whole skill, whatever goals came since."""
        task = self._performed
        return task if task is not None and task.performs(served) else None

    def takeover_point(self) -> TakeoverPoint | None:
        """Return where a new plan takes over, or None for an arm at rest.

        Raises:
            PlanError: The arm moves, and no plan can take over.
        """
        point = self.feedback.takeover_point
        if self.moving and (point is None or self.awaits_takeover):
            raise PlanError(
                Code.BUSY,
                "the arm is moving and no plan can take over just now (it is braking, jogging, "
                "changing plans or about to stop); try again",
            )
        return point

    def progress(self, served: ServedSkill, pose: Array, point: TakeoverPoint | None) -> str | None:
        """Return the last key pose of `served` that is known to be done, for a tool at `pose`."""
        task = self.running
        if task is None or task.served.stored is not served.stored:
            return None
        return task.progress_at(pose, (point or self.feedback).completed)
