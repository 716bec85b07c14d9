"""The planner: answers requests with checked plans, and plans again round a new obstacle.

It never moves anything. Every request ends in `_answer`, as a plan or as a refusal.
"""

import re
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseArray, PoseStamped
from nav_msgs.msg import Path
from nav_msgs.srv import GetPlan
from rcl_interfaces.msg import SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter
from std_srvs.srv import Trigger
from trajectory_msgs.msg import MultiDOFJointTrajectory

from riem_lfd_ros import Skill
from riem_lfd_ros.errors import Code, PlanError, RiemLfdError
from riem_lfd_ros.execution.protocol import ExecutionRequest, TakeoverPoint, next_id
from riem_lfd_ros.execution.status import State, Status
from riem_lfd_ros.geometry.poses import Array, format_pose, pose_distance
from riem_lfd_ros.geometry.solids import Obstacle
from riem_lfd_ros.geometry.trajectory import MotionState, Plan
from riem_lfd_ros.planning.whole_skill import OPENING_NEEDS_REST
from riem_lfd_ros.ros import messages
from riem_lfd_ros.ros.common.frames import Frames
from riem_lfd_ros.ros.common.obstacle_markers import ObstacleListener
from riem_lfd_ros.ros.common.parameters import declare
from riem_lfd_ros.ros.common.running import run_node
from riem_lfd_ros.ros.common.status import STATUS_QOS, STATUS_TOPIC, StatusPublisher, from_status
from riem_lfd_ros.ros.planner.markers import Display
from riem_lfd_ros.ros.planner.poses import RequestPoses, is_untouched
from riem_lfd_ros.ros.planner.skill import SkillParameters
from riem_lfd_ros.ros.planner.tasks import Purpose, Task, Tasks

MAX_VIA_POSES = 100
HOW_TO_RESUME = "in the parameter resume_after, or begin with riem_lfd/plan_to_start"

# A task, the offer that it takes up, and what the status adds about it.
Planned = tuple[Task, TakeoverPoint | None, str]


class PlannerNode(Node):
    """Serves `plan_geodesic`, `riem_lfd/plan_to_start` and `riem_lfd/via_poses`."""

    def __init__(self) -> None:
        super().__init__("planner")
        frames = Frames(self)
        self._poses = RequestPoses(self, frames)
        self._obstacles = ObstacleListener(self, frames, lambda: self._skills.served.base_frame)
        self._status = StatusPublisher(self, "planner")
        self._display = Display(self)
        self._trajectories = self.create_publisher(
            MultiDOFJointTrajectory, messages.TRAJECTORY_TOPIC, 10
        )
        self._tasks = Tasks()
        self._last_id, self._arm_known = 0, False
        self._checked: tuple[Task, tuple[Obstacle, ...]] | None = None
        self.create_subscription(
            MultiDOFJointTrajectory, messages.COMMANDED_TOPIC, self._on_commanded, 1
        )
        self.create_subscription(DiagnosticStatus, STATUS_TOPIC, self._on_status, STATUS_QOS)

        self.get_logger().info("loading the skill; the first start compiles for about a minute")
        self._skills = SkillParameters(self, self._on_new_skill)
        declare(
            self,
            "resume_after",
            "",
            "The last key pose done, for a request with no goal; any plan or new skill clears it",
            read_only=False,
        )
        self.add_on_set_parameters_callback(self._check_resume_after)
        # Only now, with every kernel warm, can a request arrive.
        self.create_service(GetPlan, "plan_geodesic", self._on_request)
        self.create_service(Trigger, "riem_lfd/plan_to_start", self._on_plan_to_start)
        self.create_subscription(PoseArray, "riem_lfd/via_poses", self._on_via_poses, 10)
        self._announce_skill()

    def _on_new_skill(self) -> None:
        self._forget_resume_after()
        self._announce_skill()

    def _forget_resume_after(self) -> None:
        if self.get_parameter("resume_after").value:
            self.set_parameters([Parameter("resume_after", value="")])

    def _announce_skill(self) -> None:
        served = self._skills.served
        self._display.show_skill(served)
        frames = f"{served.tool_frame} in {served.base_frame}"
        if not (served.base_frame and served.tool_frame):
            frames = "no frames: set base_frame and tool_frame before it can move an arm"
        names = ", ".join(key_pose.name for key_pose in served.skill.key_poses)
        reason = f"serving {served.folder} ({frames}); key poses: {names}"
        self._status.publish(Status(State.READY, reason, values={"skill": str(served.folder)}))

    def _check_resume_after(self, parameters: list[Parameter]) -> SetParametersResult:
        names = [key_pose.name for key_pose in self._skills.served.skill.key_poses]
        if any(p.name == "resume_after" and p.value not in ("", *names) for p in parameters):
            reason = f"resume_after must be empty or one of {', '.join(names)}"
            return SetParametersResult(successful=False, reason=reason)
        return SetParametersResult(successful=True)

    def _on_request(self, request: GetPlan.Request, reply: GetPlan.Response) -> GetPlan.Response:
        _, reply.plan = self._answer(partial(self._plan_request, request))
        return reply

    def _on_plan_to_start(self, _: Trigger.Request, reply: Trigger.Response) -> Trigger.Response:
        status, _ = self._answer(self._plan_to_start)
        reply.success, reply.message = status.state is State.PLANNED, str(status)
        return reply

    def _on_via_poses(self, message: PoseArray) -> None:
        self._answer(partial(self._plan_through, message))

    def _answer(self, make_plan: Callable[[], Planned]) -> tuple[Status, Path]:
        """Plan, publish the outcome under a new id, and return it."""
        try:
            return self._publish(*make_plan())
        except RiemLfdError as error:
            reason = str(error)
        except Exception as error:  # no request may end the node
            self.get_logger().error(traceback.format_exc())
            reason = f"the planner failed, which is a bug: {error!r}"
        status = Status(State.REFUSED, reason, self._new_id())
        self._status.publish(status)
        path = messages.to_path(None, status.plan_id, self._skills.served.base_frame)
        if self._tasks.commanded.state is None:  # the follower drops a plan that it holds
            self._display.show_plan(None, path)
        return status, path

    def _publish(self, task: Task, point: TakeoverPoint | None, remark: str) -> tuple[Status, Path]:
        plan, served, plan_id = task.plan, task.served, self._new_id()
        confirm = plan.source == "straight"
        takeover = None if point is None else point.takeover
        frames = served.base_frame, served.tool_frame
        order = ExecutionRequest(plan_id, *frames, plan, plan.stops, confirm, takeover)
        trajectory = messages.to_trajectory(order)
        remarks = [
            f"{len(plan.times)} waypoints, {plan.duration:.2f} s, source {plan.source}",
            remark,
            "it takes over from the running plan" if point else "",
            "it leaves the corridor, so it waits for riem_lfd/execute" if confirm else "",
            "" if self._trajectories.get_subscription_count() else "no follower is listening",
        ]
        values = {"source": plan.source, "duration": f"{plan.duration:.3f}"}
        status = Status(State.PLANNED, "; ".join(filter(None, remarks)), plan_id, values)
        self._status.publish(status)
        self._trajectories.publish(trajectory)
        self._tasks.add(plan_id, task, point)
        self._forget_resume_after()
        path = messages.to_path(plan, plan_id, served.base_frame)
        self._display.show_plan(plan, path)
        return status, path

    def _new_id(self) -> int:
        self._last_id = next_id(self.get_clock().now().nanoseconds, self._last_id)
        return self._last_id

    def _from_the_arm(self) -> tuple[Array | MotionState, TakeoverPoint | None]:
        """Return the current pose, or during a motion the state at which to take over."""
        point = self._tasks.offer_if_moving()
        return (self._poses.current(self._skills.served) if point is None else point.state), point

    def _plan_request(self, request: GetPlan.Request) -> Planned:
        served, tolerance = self._skills.served, float(request.tolerance)
        if not 0 <= tolerance < 1e6:
            raise PlanError(
                Code.INVALID_REQUEST, f"the tolerance must be 0 or more metres, got {tolerance:g}"
            )
        goal = None if is_untouched(request.goal) else self._poses.read_goal(request.goal, served)
        start: Array | MotionState
        if is_untouched(request.start):
            start, point = self._from_the_arm()
        else:
            frame, point = request.start.header.frame_id, None
            start = self._poses.read(request.start.pose, frame, served, "the start")
        self._poses.check_one_frame(served, request.start, request.goal.header.frame_id)
        if goal is None:
            return self._plan_the_rest(start, point)
        obstacles = self._obstacles.current(served.base_frame)

        def plan_with(skill: Skill) -> Plan:
            # No goal moves for the sake of a wider berth.
            allowed = tolerance if skill is served.skill else 0.0
            return skill.plan(start, goal, obstacles=obstacles, tolerance=allowed)

        plan = served.plan_clear_of(obstacles, plan_with)
        remark = _remarks_on_goal(goal, plan.poses[-1])
        return Task(served, Purpose.GOAL, plan, obstacles), point, remark

    def _plan_the_rest(self, start: Array | MotionState, point: TakeoverPoint | None) -> Planned:
        served, running = self._skills.served, None if point is None else self._tasks.running
        if running is not None and running.purpose is Purpose.TO_START:
            raise PlanError(
                Code.BUSY, "the arm is on its way to the start; ask again once it is there"
            )
        pose = start.pose if isinstance(start, MotionState) else start
        after = self.get_parameter("resume_after").value or self._tasks.progress(
            served, pose, point
        )
        if after == "end":
            raise PlanError(
                Code.COMPLETE, "the skill is complete; to do it again, call riem_lfd/plan_to_start"
            )
        obstacles = self._obstacles.current(served.base_frame)
        try:
            plan = served.plan_clear_of(
                obstacles, lambda skill: skill.plan(start, obstacles=obstacles, after=after)
            )
        except PlanError as error:
            raise PlanError(
                Code.PROGRESS_UNKNOWN, re.sub(r"\(`after`\).*", HOW_TO_RESUME, str(error))
            ) from error
        first, second, *_ = served.skill.key_poses
        skips_opening = first.gripper is not None and plan.stops[0].name == second.name
        if skips_opening and not (running is not None and running.performs(served)):
            raise PlanError(Code.BUSY, OPENING_NEEDS_REST)
        remark = f"key poses: {', '.join(stop.name for stop in plan.stops)}"
        return Task(served, Purpose.SKILL, plan, obstacles), point, remark

    def _plan_to_start(self) -> Planned:
        served = self._skills.served
        if self._tasks.commanded.state is not None:
            raise PlanError(Code.BUSY, "the arm is moving; call riem_lfd/stop first, or wait")
        obstacles = self._obstacles.current(served.base_frame)
        pose = self._poses.current(served)
        plan = served.plan_clear_of(obstacles, lambda skill: skill.plan_to_start(pose, obstacles))
        return Task(served, Purpose.TO_START, plan, obstacles), None, "to the start"

    def _plan_through(self, message: PoseArray) -> Planned:
        served, count = self._skills.served, len(message.poses)
        if not 1 <= count <= MAX_VIA_POSES:
            raise PlanError(
                Code.INVALID_REQUEST,
                f"riem_lfd/via_poses takes 1 to {MAX_VIA_POSES} poses, got {count}",
            )
        *via, goal = (
            self._poses.read(pose, message.header.frame_id, served, f"pose {number} of {count}")
            for number, pose in enumerate(message.poses, 1)
        )
        self._poses.check_one_frame(served, PoseStamped(), message.header.frame_id)
        start, point = self._from_the_arm()
        obstacles = self._obstacles.current(served.base_frame)
        plan = served.plan_clear_of(
            obstacles, lambda skill: skill.plan(start, goal, via=via, obstacles=obstacles)
        )
        task = Task(served, Purpose.GOAL, plan, obstacles, tuple(via))
        return task, point, f"through {count} poses"

    def _on_status(self, message: DiagnosticStatus) -> None:
        status = from_status(message)
        if status is None or status.source != "follower":
            return
        if status.final or status.state is State.HOLDING:
            self._tasks.drop_takeover(status.plan_id)
        if status.values.get("late") == "true":
            self._checked = None

    def _on_commanded(self, message: MultiDOFJointTrajectory) -> None:
        try:
            self._tasks.hear(messages.from_commanded(message))
            self._announce_arm()
            self._replan_if_blocked()
        except RiemLfdError as error:
            # The follower sees the same obstacles, and brakes for one that cannot be used.
            self.get_logger().warning(f"cannot replan: {error}", throttle_duration_sec=5.0)
        except Exception:  # no message may end the node
            self.get_logger().error(traceback.format_exc(), throttle_duration_sec=5.0)

    def _announce_arm(self) -> None:
        """Say once that discovery is done, so a request from the current pose will move the arm."""
        if self._arm_known or not self._trajectories.get_subscription_count():
            return
        with suppress(PlanError):
            self._poses.current(self._skills.served)
            self._arm_known = True
            reason = "a follower is listening, and the current pose is known"
            self._status.publish(Status(State.READY, reason, values={"follower": "true"}))

    def _replan_if_blocked(self) -> None:
        """Check the running plan once for each new set of obstacles."""
        task, point = self._tasks.running, self._tasks.open_offer
        if task is None or point is None or task.plan.source == "straight":
            return
        served, obstacles = task.served, self._obstacles.current(task.served.base_frame)
        # Tasks and obstacles compare by identity.
        if obstacles == task.obstacles or self._checked == (task, obstacles):
            return
        self._checked = task, obstacles
        if contact := served.skill.first_contact(task.plan, obstacles, point.time):
            self._answer(partial(_plan_round, task, point, obstacles, contact[1]))
        elif served.wary and (
            near := served.wary[0].first_contact(task.plan, obstacles, point.time)
        ):
            # The plan is still valid, so finding no wider one is not a refusal.
            with suppress(PlanError):
                wider = task.again(point, obstacles, widest=True)
                self._publish(wider, point, f"{near[1].name} is close to the running plan")


def _plan_round(
    task: Task, point: TakeoverPoint, obstacles: tuple[Obstacle, ...], blocker: Obstacle
) -> Planned:
    cause = f"{blocker.name} blocks the running plan"
    try:
        return task.again(point, obstacles, widest=False), point, cause
    except PlanError as error:
        raise PlanError(Code.BLOCKED, f"{cause}, and no other was found: {error}") from error


def _remarks_on_goal(goal: Array, end: Array) -> str:
    remarks = []
    if len(goal) == 3:
        remarks.append("the goal had no orientation and takes a demonstrated one")
    if pose_distance(end, np.r_[goal, end[len(goal) :]]) > 1e-5:
        remarks.append(f"the goal moved, within the tolerance, to {format_pose(end)}")
    return "; ".join(remarks)


def main() -> None:
    """Run the planner."""
    run_node(PlannerNode)


if __name__ == "__main__":
    main()
