"""Answer requests, and keep a running task true to the obstacles and the objects."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.errors import Code, PlanError, RiemLfdError
from riem_lfd_ros.execution.coordinator import objects
from riem_lfd_ros.execution.coordinator.connections import Connections
from riem_lfd_ros.execution.coordinator.endings import Ending
from riem_lfd_ros.execution.coordinator.hand import check_hand
from riem_lfd_ros.execution.coordinator.history import History
from riem_lfd_ros.execution.coordinator.planner import TaskPlanner
from riem_lfd_ros.execution.coordinator.task import Purpose, Request, Task
from riem_lfd_ros.execution.force.rules import rules_for
from riem_lfd_ros.execution.outcomes import Outcomes
from riem_lfd_ros.execution.protocol import (
    NANOSECONDS,
    ExecutionRequest,
    Feedback,
    TakeoverPoint,
    format_id,
    next_id,
)
from riem_lfd_ros.execution.status import State, Status
from riem_lfd_ros.geometry.poses import Array, format_pose, pose_distance
from riem_lfd_ros.geometry.solids import Obstacle
from riem_lfd_ros.planning.detections import Detections

GOAL_MOVED = 1e-5


class Answer(NamedTuple):
    """What the planner said of a request. A refusal has no task."""

    status: Status
    task: Task | None


class _ObjectReplan(NamedTuple):
    """A replan without which the running plan would go to an object's old place."""

    plan_id: int
    unapproved: PlanError | None


class Coordinator:
    """The one owner of a task's life. It may stop a motion, and starts none but an approved retry.

    Attributes:
        history: The recent tasks, and what the follower is doing.
        planner: Makes tasks without sending them.
        outcomes: The last word on each recent plan.
    """

    def __init__(
        self,
        connections: Connections,
        detections: Detections,
        on_answer: Callable[[Answer], None] = lambda _: None,
    ) -> None:
        """`on_answer` is told of every plan and refusal, those of replans too."""
        self.history, self.outcomes = History(connections.steady), Outcomes()
        self.planner = TaskPlanner(connections, self.history, detections)
        self._connections, self._on_answer = connections, on_answer
        self._last_id = self._waiting_id = self._ended_id = 0
        self._checked: tuple[Task, tuple[Obstacle, ...]] | None = None
        self._ending: Ending | None = None
        self._object_replan: _ObjectReplan | None = None

    def answer(self, read: Callable[[], Request]) -> Answer:
        """Plan the request that `read()` gives, and publish the plan or the refusal."""
        if self._ending is not None:
            self._ending.cut_short()
        try:
            task, point = self.planner.plan(read())
            return self._send(self._new_id(), task, point, _remark(task))
        except Exception as error:  # no request may end the planner
            return self.refuse(error)

    def refuse(self, error: Exception, **values: str) -> Answer:
        """Publish a refusal under a new id. The follower then drops any plan that it holds."""
        if not isinstance(error, RiemLfdError):
            self._connections.log_bug()
            error = PlanError(Code.INTERNAL_ERROR, f"the planner failed, which is a bug: {error!r}")
        if not isinstance(error, PlanError):
            error = PlanError(Code.INVALID_REQUEST, str(error))
        status = Status.from_error(State.REFUSED, error, self._new_id())
        return self._announce(replace(status, values={**status.values, **values}), None)

    def hear_feedback(self, feedback: Feedback) -> None:
        """Take the follower's report, and then do as `watch_scene` does."""
        before = self.history.last_feedback
        self.history.hear(feedback)
        if (task := self.history.running) is not None and task.after:
            _note_progress(task, feedback)
        if feedback.plan_id == self._waiting_id:
            self._waiting_id = 0
        if feedback.hand and before.hand and feedback.hand.state is not before.hand.state:
            self._check_waiting_plan()
        self.watch_scene()

    def watch_scene(self) -> None:
        """Read the objects, and replan if they or the obstacles have changed. Call it steadily.

        Raises:
            PlanError: The obstacles cannot be read. The follower then brakes by itself.
        """
        self._connections.read_objects()
        if self._ending is not None:
            self._ending.step()
        task, feedback = self.history.running, self.history.feedback
        if task is None or feedback.state is None or feedback.plan_id == self._ended_id:
            return
        if task.plan.scene is not None:
            self._follow_objects(task, feedback)
        point = self.history.replan_point
        if point and feedback.plan_id != self._ended_id:
            self._avoid_obstacles(task, point)

    def hear_status(self, status: Status) -> None:
        """Take what the follower says of a plan."""
        self.outcomes.hear(status)
        if status.final or status.state is State.HOLDING:
            self.history.drop_takeover(status.plan_id)
        if status.final and status.plan_id == self._waiting_id:
            self._waiting_id = 0
        late = status.code is Code.LATE or status.values.get("late") == "true"
        if late:
            self._checked = None
        if (replan := self._object_replan) is not None and replan.plan_id == status.plan_id:
            self._object_replan = None
            if status.state is State.HOLDING:
                self._end(
                    replan.unapproved or PlanError(Code.OBJECT_MOVED, "an object moved; ask again")
                )
            elif status.state is State.REFUSED and not late:
                reason = f"an object moved, and the arm cannot follow: {status.reason}"
                self._end(PlanError(status.code or Code.OBJECT_MOVED, reason))
        if self._ending is not None and not self._ending.is_over:
            self._ending.hear(status)
        if self._ending is None or self._ending.is_over:
            self._begin_ending(status)

    def _begin_ending(self, status: Status) -> None:
        task = self.history.get(status.plan_id)
        if task is not None and task.after and self.outcomes.awaits_check(status.plan_id):
            self._ending = Ending(
                task,
                status,
                planner=self.planner,
                history=self.history,
                connections=self._connections,
                new_id=self._new_id,
                send=lambda plan_id, task, *told: self._send(plan_id, task, None, *told),
                announce=lambda status: self._announce(status, None),
            )

    def _new_id(self) -> int:
        self._last_id = next_id(self._connections.now(), self._last_id)
        return self._last_id

    def _announce(self, status: Status, task: Task | None) -> Answer:
        status = replace(status, source="planner")
        self.outcomes.hear(status)
        self._connections.report(status)
        answer = Answer(status, task)
        self._on_answer(answer)
        return answer

    def _send(
        self,
        plan_id: int,
        task: Task,
        point: TakeoverPoint | None,
        remark: str,
        values: dict[str, str] | None = None,
        approved: bool | None = None,
    ) -> Answer:
        """Publish a plan. `approved` is None unless it is a replan."""
        plan, served, straight = task.plan, task.served, task.plan.source == "straight"
        limit = served.binding_limit(plan)
        remarks = [
            f"{len(plan.times)} waypoints, {plan.duration:.2f} s, source {plan.source}",
            f"its pace is bound by {limit}" if limit else "",
            remark,
            "it takes over from the running plan" if point else "",
            "it leaves the corridor, so it waits for riem_lfd/execute" if straight else "",
            "" if self._connections.follower_listens() else "no follower is listening",
        ]
        values = {"source": plan.source, "duration": f"{plan.duration:.3f}", **(values or {})}
        if limit:
            values["limit"] = limit
        if served.objects and task.purpose in (Purpose.SKILL, Purpose.WAY_BACK):
            values["checked"] = "end" if task.purpose is Purpose.SKILL else "always"
        self.history.add(plan_id, task, point)
        self._waiting_id = plan_id
        status = Status(State.PLANNED, "; ".join(filter(None, remarks)), plan_id, values)
        answer = self._announce(status, task)
        confirm = straight or (task.request.confirm and point is None)
        takeover = None if point is None else point.takeover
        frames = served.base_frame, served.tool_frame
        request = ExecutionRequest(plan_id, *frames, plan, plan.stops, confirm, takeover)
        rules = rules_for(served.skill.model, plan, task.purpose is Purpose.SKILL)
        request = replace(request, forces=rules, posture=self.planner.shown_posture(served))
        # Without objects a replan keeps its end, which a follower needs no note to approve.
        if approved is not None and served.objects:
            request = replace(request, replan=True, approved=approved)
        self._connections.send(request)
        return answer

    def _end(self, error: Exception) -> None:
        """Stop the running plan, and say why."""
        self._ended_id = self.history.feedback.plan_id
        self.refuse(error, ends=format_id(self._ended_id))
        self._connections.stop()

    def _check_waiting_plan(self) -> None:
        """A plan that waits for approval was made for what the hand held then."""
        task = self.history.get(self._waiting_id)
        if task is not None and task.after and not self.history.moving:
            try:
                check_hand(task.served.key_poses, task.after, self.history.feedback.hand)
            except PlanError as error:
                self.refuse(error, ends=format_id(self._waiting_id))
                self._connections.stop()

    def _send_replan(self, task: Task, point: TakeoverPoint, cause: str, approved: bool) -> int:
        plan_id = self._new_id()
        self._send(plan_id, task, point, cause, approved=approved)
        return plan_id

    def _follow_objects(self, task: Task, feedback: Feedback) -> None:
        point, now = self.history.replan_point, self._connections.seconds()
        try:
            if point is not None:
                done, tool = task.done(point.completed), point.state.pose
                if changes := task.inputs.executive.changes(task.plan, done, tool, now):
                    self._replan_for(changes, task, point)
            elif not self.history.awaits_takeover:
                self._check_last_moment(task, feedback, now)
        except Exception as error:  # whatever failed, the plan's key poses are out of date
            self._end(error)

    def _check_last_moment(self, task: Task, feedback: Feedback, now: float) -> None:
        """Raise `PlanError` where the gripper is about to work on an object that has gone."""
        assert feedback.state is not None
        if not (changes := objects.last_moment_changes(task, feedback, now)):
            return
        with suppress(PlanError):
            again = self.planner.again(task, feedback.state.pose, feedback.completed, changes)
            if not task.inputs.executive.matter(changes, task.plan, again.plan):
                return
        (name,), key_pose = changes, next(iter(task.key_poses_ahead(feedback.completed)))
        raise PlanError(
            Code.OBJECT_MOVED,
            f"object {name!r} moved just before {key_pose}, too late for a replan",
            object=name,
            key_pose=key_pose,
        )

    def _replan_for(self, changes: dict[str, Array], task: Task, point: TakeoverPoint) -> None:
        cause = f"object {' and '.join(map(repr, changes))} moved"
        try:
            again = self.planner.again(task, point.state, point.completed, changes, point.time)
        except PlanError as error:
            raise PlanError(error.code, f"{cause}: {error}", **error.details) from error
        if not task.inputs.executive.matter(changes, task.plan, again.plan):
            return
        if unapproved := objects.new_motion(task, again, cause):
            if objects.may_be_pushing(task, self.history.feedback, changes):
                raise unapproved
            again = replace(again, approved=again.key_poses_ahead())
        plan_id = self._send_replan(again, point, cause, unapproved is None)
        self._object_replan = _ObjectReplan(plan_id, unapproved)

    def _avoid_obstacles(self, task: Task, point: TakeoverPoint) -> None:
        """Check the running plan once for each new set of obstacles."""
        served, obstacles = task.served, self._connections.obstacles(task.served.base_frame)
        # Tasks and obstacles compare by identity.
        known = obstacles == task.inputs.obstacles or self._checked == (task, obstacles)
        if known or task.plan.source == "straight":
            return
        self._checked = task, obstacles
        if contact := served.skill.first_contact(task.plan, obstacles, point.time):
            cause = f"{contact[1].name} blocks the running plan"
            try:
                again = self.planner.again(task, point.state, point.completed, {}, point.time)
            except PlanError as error:
                reason = f"{cause}, and no other was found: {error}"
                self.refuse(PlanError(Code.BLOCKED, reason, obstacle=contact[1].name))
                return
            self._send_replan(again, point, cause, objects.new_motion(task, again, cause) is None)


def _note_progress(task: Task, feedback: Feedback) -> None:
    """Tell a run's executive which plan runs, and when it completes a key pose."""
    executive = task.inputs.executive
    executive.adopt(task.plan)
    if feedback.completed and (done := executive.index(feedback.completed)) > executive.done:
        tool = task.key_poses_ahead().get(feedback.completed, task.plan.poses[0])
        executive.finish(done, tool, feedback.stamp / NANOSECONDS)


def _remark(task: Task) -> str:
    """Return what the status adds about a request's plan."""
    goal, end = task.request.goal, task.plan.poses[-1]
    if task.purpose is Purpose.TO_START:
        return "to the start"
    if goal is None:
        return f"key poses: {', '.join(stop.name for stop in task.plan.stops)}"
    if isinstance(goal, str):
        return f"to key pose {goal}"
    remarks = [f"through {len(task.request.via) + 1} poses"] if task.request.via else []
    if len(goal) == 3:
        remarks.append("the goal had no orientation and takes a demonstrated one")
    if pose_distance(end, np.r_[goal, end[len(goal) :]]) > GOAL_MOVED:
        remarks.append(f"the goal moved, within the tolerance, to {format_pose(end)}")
    return "; ".join(remarks)
