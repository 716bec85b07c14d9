"""Make the task for a request, from what is known of the arm, the hand and the objects."""

from dataclasses import replace
from typing import Any

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.coordinator.connections import Connections
from riem_lfd_ros.execution.coordinator.hand import check_hand
from riem_lfd_ros.execution.coordinator.history import History
from riem_lfd_ros.execution.coordinator.skills import ServedSkill
from riem_lfd_ros.execution.coordinator.task import Inputs, Purpose, Request, Task
from riem_lfd_ros.execution.executive import Executive
from riem_lfd_ros.execution.protocol import NANOSECONDS, TakeoverPoint
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.trajectory import MotionState, Plan, Stop
from riem_lfd_ros.planning.detections import Detections, Shift
from riem_lfd_ros.planning.requests import key_index
from riem_lfd_ros.robot.settings import FollowerSettings
from riem_lfd_ros.robot.tracking import ArmState
from riem_lfd_ros.skill.recordings import shown_posture

# A turn alone may be a detector's other answer for a symmetric part.
ELSEWHERE = Shift(0.03, 180.0)
STILL_SECONDS = 0.1
SAME_START = 0.02  # pose distance
HOW_TO_RESUME = "`after` is the parameter resume_after, and riem_lfd/plan_to_start begins anew"


def make_task(request: Request, inputs: Inputs) -> Task:
    """Plan a request, or raise `PlanError`."""
    served, start, previous = request.served, inputs.start, inputs.previous
    options: dict[str, Any] = {"obstacles": inputs.obstacles}
    if served.objects:
        options |= {"objects": inputs.seen, "arm": inputs.arm, "neighbours": inputs.neighbours}
        options["previous"] = None if previous is None else previous.plan

    skill, after = served.skill, ""
    if request.purpose is Purpose.TO_START:
        plan = skill.plan_to_start(_pose_of(start), inputs.obstacles)
    elif request.purpose is Purpose.GOAL:
        plan = skill.plan(
            start, request.goal, via=request.via, tolerance=request.tolerance, **options
        )
    else:
        plan, names = skill.plan(start, after=inputs.after, **options), served.key_pose_names
        after = inputs.after or names[max(names.index(plan.stops[0].name) - 1, 0)]
    task = Task(request, inputs, plan, after)
    return replace(task, approved=task.key_poses_ahead())


class TaskPlanner:
    """Decides where a request starts, what is left to do, and where the objects lie."""

    def __init__(self, connections: Connections, history: History, detections: Detections) -> None:
        self._connections, self._history, self._detections = connections, history, detections

    def plan(self, request: Request) -> tuple[Task, TakeoverPoint | None]:
        """Return the task, and where it takes over if the arm moves, or raise `PlanError`."""
        served, point = request.served, None
        if request.purpose is Purpose.TO_START and self._history.moving:
            raise PlanError(Code.BUSY, "the arm is moving; call riem_lfd/stop first, or wait")
        start: Array | MotionState | None = request.start
        if start is None:
            point = self._history.takeover_point()
            start = self._connections.tool_pose(served) if point is None else point.state
        for name in request.objects.keys() - set(served.objects):
            known = (
                f"its objects are {', '.join(served.objects)}" if served.objects else "it has none"
            )
            raise PlanError(
                Code.OBJECT_UNKNOWN, f"the skill knows no object {name!r}; {known}", object=name
            )
        until = None
        if request.purpose is not Purpose.SKILL:
            is_named = isinstance(request.goal, str)
            until = key_index(served.skill.model, request.goal) if is_named else 0
        executive = Executive(served.skill, self._detections, request.objects, until=until)
        obstacles = self._connections.obstacles(served.base_frame)
        inputs = Inputs(start, obstacles, executive, arm=self._arm_at(start, served))
        if request.purpose is Purpose.SKILL:
            task = self._plan_the_rest(request, inputs, point)
        elif request.purpose is Purpose.GOAL and served.objects:
            task = make_task(request, replace(inputs, seen=self._see(request, executive, "start")))
        else:
            task = make_task(request, inputs)
        return replace(task, asked_at=self._connections.now()), point

    def way_back(self, task: Task, width: float | None) -> Task:
        """Plan the hand's way out of a failed task, after it has opened to `width`."""
        tool = self._connections.tool_pose(task.served)
        obstacles = self._connections.obstacles(task.served.base_frame)
        plan = task.inputs.executive.way_back(task.plan, tool, obstacles)
        if plan is None:
            times, still = np.array([0.0, STILL_SECONDS]), np.zeros((2, 6))
            plan = Plan(times, np.array([tool, tool]), still, still, task.plan.source)
        plan.stops = () if width is None else (Stop("retry", 0.0, gripper=width),)
        request = replace(task.request, purpose=Purpose.WAY_BACK, confirm=False)
        return Task(request, replace(task.inputs, obstacles=obstacles), plan, "", task.asked_at)

    def repeat(self, task: Task, after: int, holding: bool) -> Task:
        """Plan a failed task again from rest, after the stage of an index."""
        request, executive = replace(task.request, start=None, confirm=False), task.inputs.executive
        name = executive.stages[after].name
        tool, seen = self._connections.tool_pose(task.served), self._see(request, executive, name)
        obstacles = self._connections.obstacles(task.served.base_frame)
        inputs = Inputs(tool, obstacles, executive, name, seen, task if holding else None)
        arm = self._arm_at(tool, task.served)
        inputs = replace(inputs, arm=arm, neighbours=self._detections.several(seen))
        executive.finish(after, tool, -np.inf)
        return replace(make_task(request, inputs), asked_at=task.asked_at)

    def again(
        self,
        task: Task,
        start: Array | MotionState,
        completed: str,
        seen: dict[str, Array],
        time: float = 0.0,
    ) -> Task:
        """Plan what is left of a task, with the settings that it began with.

        Args:
            task: The running one.
            start: Where its plan is at its own `time`, in seconds.
            completed: The last key pose that its plan has done by then, or "".
            seen: The objects that have moved.
        """
        request, after = task.request, None
        if task.purpose is Purpose.SKILL:
            after = completed or task.after
        else:
            goal = request.goal if isinstance(request.goal, str) else task.plan.poses[-1]
            via = task.via_after(time)
            request = replace(request, purpose=Purpose.GOAL, goal=goal, via=via, tolerance=0.0)
        obstacles = self._connections.obstacles(task.served.base_frame)
        inputs = Inputs(start, obstacles, task.inputs.executive, after, seen, task)
        again, request = make_task(request, inputs), replace(request, purpose=task.purpose)
        return replace(again, request=request, approved=task.approved, asked_at=task.asked_at)

    def _plan_the_rest(self, request: Request, inputs: Inputs, point: TakeoverPoint | None) -> Task:
        served, history = request.served, self._history
        running = None if point is None else history.running
        if running is not None and running.purpose is Purpose.TO_START:
            raise PlanError(
                Code.BUSY, "the arm is on its way to the start; ask again once it is there"
            )
        after = self._progress(request, inputs, point)
        key_poses, hand = served.key_poses, history.feedback.hand
        if after is not None:
            check_hand(key_poses, after, hand)
        inputs = replace(inputs, after=after)
        if served.objects and after is not None:
            previous = None if after == "start" else history.last_performance(served)
            executive = inputs.executive
            if previous is not None:
                earlier = previous.inputs.executive
                executive = Executive(
                    served.skill, self._detections, request.objects, resumes=earlier
                )
            executive.done = executive.index(after)
            seen = self._see(request, executive, after)
            carried = key_poses[served.key_pose_names.index(after)].carried
            if previous is not None and carried in seen:
                # A detector may go on reporting the last place where it saw the object.
                held = previous.objects_at(after, _pose_of(inputs.start)).get(carried)
                if held is not None and ELSEWHERE.parts(held, seen[carried]):
                    del seen[carried]
            inputs = replace(inputs, executive=executive, seen=seen, previous=previous)
            inputs = replace(inputs, neighbours=self._detections.several(seen))
        try:
            task = make_task(request, inputs)
        except PlanError as error:
            if error.code is not Code.PROGRESS_UNKNOWN:
                raise
            raise PlanError(error.code, f"{error}; {HOW_TO_RESUME}", **error.details) from error
        check_hand(key_poses, task.after, hand)
        opens_first = task.after == "start" and key_poses[0].gripper is not None
        skips_opening = opens_first and task.plan.stops[0].name != "start"
        if skips_opening and not (running is not None and running.performs(served)):
            raise PlanError(
                Code.BUSY, "the skill must first open the gripper, at rest; stop the arm, or wait"
            )
        return task

    def _progress(
        self, request: Request, inputs: Inputs, point: TakeoverPoint | None
    ) -> str | None:
        """Return the last key pose done, or None where the pose must decide."""
        served = request.served
        if request.after:
            key_index(served.skill.model, request.after)
        pose = _pose_of(inputs.start)
        after = request.after or self._history.progress(served, pose, point)
        if served.objects and after in (None, "start", "end") and point is None:
            self._connections.read_objects()
            inputs.executive.choose_parts(pose, self._connections.seconds())
        if served.objects and after in (None, "end"):
            after = "end" if self._is_finished(request, inputs.executive, after) else "start"
        if after == "end":
            also = "move an object or " if served.objects else ""
            raise PlanError(
                Code.COMPLETE,
                f"the skill is complete; to do it again, {also}call riem_lfd/plan_to_start",
            )
        return after

    def _is_finished(self, request: Request, executive: Executive, after: str | None) -> bool:
        """Whether the objects are as the task leaves them, by its outcome or its last plan."""
        task = self._history.last_performance(request.served) if after else None
        judgement = executive.judge(self._connections.seconds())
        if judgement.verified:
            return judgement.failure is None if task else executive.is_done_already(judgement)
        if task is None or self._history.moving:
            return after is not None
        left, seen = (
            task.objects_at("end", task.plan.poses[-1]),
            self._see(request, executive, "end"),
        )
        return not any(
            ELSEWHERE.parts(left[name], seen[name]) for name in left.keys() & seen.keys()
        )

    def shown_posture(self, served: ServedSkill) -> tuple[float, ...]:
        """Return the joints that a skill was shown with, if the follower's arm takes them."""
        told = self._history.feedback.arm
        if told is None or not told.takes_posture:
            return ()
        posture = shown_posture(served.skill.model.recordings, told.joint_names)
        return () if posture is None else tuple(posture.tolist())

    def _arm_at(self, start: Array | MotionState, served: ServedSkill) -> ArmState | None:
        """Return the follower's arm, if it has told of one and that rests at a plan's start."""
        if (told := self._history.feedback.arm) is None or isinstance(start, MotionState):
            return None
        arm = ArmState.checked(told, told.joints)
        settings = FollowerSettings(
            joint_margin=told.joint_margin, min_singular_value=told.min_singular_value
        )
        posture = np.array(self.shown_posture(served) or told.posture)
        arm = replace(arm, chain=arm.chain._replace(posture=posture), settings=settings)
        return arm if arm.distance(start) <= SAME_START else None

    def _see(self, request: Request, executive: Executive, after: str) -> dict[str, Array]:
        """Return the objects that are seen now. Those that matter after `after` must be."""
        self._connections.read_objects()
        at_rest = request.start is None and not self._history.moving
        still_since = self._history.moved_at / NANOSECONDS if at_rest else None
        return executive.look(executive.index(after), self._connections.seconds(), still_since)


def _pose_of(start: Array | MotionState) -> Array:
    return start.pose if isinstance(start, MotionState) else start
