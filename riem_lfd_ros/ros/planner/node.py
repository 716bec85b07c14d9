"""`planner_node`: connects the coordinator to its services, topics and action."""

import gc
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseArray
from nav_msgs.srv import GetPlan
from rclpy.node import Node
from std_srvs.srv import Trigger
from trajectory_msgs.msg import MultiDOFJointTrajectory

from riem_lfd_ros.errors import PlanError, RiemLfdError
from riem_lfd_ros.execution.coordinator.connections import Connections
from riem_lfd_ros.execution.coordinator.coordinator import Answer, Coordinator
from riem_lfd_ros.execution.coordinator.task import Purpose, Request
from riem_lfd_ros.execution.status import State, Status
from riem_lfd_ros.ros import messages
from riem_lfd_ros.ros.common.frames import Frames
from riem_lfd_ros.ros.common.obstacle_markers import ObstacleListener
from riem_lfd_ros.ros.common.running import SERVICE_QOS, run_node, steady_clock
from riem_lfd_ros.ros.common.self_test import serve_self_test
from riem_lfd_ros.ros.common.status import STATUS_QOS, STATUS_TOPIC, StatusPublisher, from_status
from riem_lfd_ros.ros.planner.action import PerformServer
from riem_lfd_ros.ros.planner.markers import Display
from riem_lfd_ros.ros.planner.objects import ObjectReader
from riem_lfd_ros.ros.planner.requests import RequestReader
from riem_lfd_ros.ros.planner.runs import RunLogger
from riem_lfd_ros.ros.planner.self_test import planner_self_test
from riem_lfd_ros.ros.planner.skills import SkillParameters

SCENE_SECONDS = 0.02
COMPLAINT_SECONDS = 5.0


class PlannerNode(Node):
    """Serves `plan_geodesic` and the rest of `docs/ros-interface.md`, all on one thread."""

    def __init__(self) -> None:
        super().__init__("planner")
        frames = Frames(self)
        self._reader, self._objects = RequestReader(self, frames), ObjectReader(self, frames)
        obstacles = ObstacleListener(self, frames, lambda: self._skills.served.base_frame)
        self._status, self._display = StatusPublisher(self, "planner"), Display(self)
        self._plans = self.create_publisher(MultiDOFJointTrajectory, messages.TRAJECTORY_TOPIC, 10)
        self._stop = self.create_client(Trigger, messages.STOP_SERVICE)
        approvals = self.create_publisher(Time, messages.APPROVE_TOPIC, 10)
        self._arm_known = False
        connections = Connections(
            now=lambda: self.get_clock().now().nanoseconds,
            steady=time.monotonic,
            tool_pose=self._reader.current,
            obstacles=obstacles.current,
            read_objects=self._read_objects,
            follower_listens=lambda: self._plans.get_subscription_count() > 0,
            report=self._status.publish,
            send=lambda request: self._plans.publish(messages.serialize_trajectory(request)),
            stop=self._call_stop,
            approve=lambda plan_id: approvals.publish(messages.to_stamp(plan_id)),
            log_bug=lambda: self.get_logger().error(traceback.format_exc()),
        )
        self._coordinator = Coordinator(connections, self._objects.detections, self._on_answer)
        self._runs = RunLogger(self, self._coordinator, connections)
        self.create_subscription(
            MultiDOFJointTrajectory, messages.COMMANDED_TOPIC, self._on_feedback, 1
        )
        self.create_subscription(DiagnosticStatus, STATUS_TOPIC, self._on_status, STATUS_QOS)

        self.get_logger().info("loading the skill; the first start compiles its kernels")
        self._skills = SkillParameters(self, self._announce_skill)
        # Only now, with every kernel warm, can a request arrive.
        for kind, name, callback in (
            (GetPlan, messages.PLAN_SERVICE, self._on_request),
            (Trigger, messages.TO_START_SERVICE, self._on_plan_to_start),
            (Trigger, messages.SKILLS_SERVICE, self._on_list_skills),
        ):
            self.create_service(kind, name, callback, qos_profile=SERVICE_QOS)
        self.create_subscription(PoseArray, "riem_lfd/via_poses", self._on_via_poses, 10)
        self.create_timer(SCENE_SECONDS, self._watch_scene, clock=steady_clock())
        detections = self._objects.detections
        serve_self_test(
            self, "planner", lambda: planner_self_test(self._skills, connections, detections)
        )
        self._action = PerformServer(
            self, self._coordinator, connections, self._skills, self._reader
        )
        self._announce_skill()
        # A full collection of every imported module's objects would make a replan late.
        gc.freeze()

    def close(self) -> None:
        """End a goal of the action and finish its log, before the process ends."""
        self._action.close()
        self._runs.close()

    def _read_objects(self) -> None:
        self._objects.read(self._skills.served.base_frame, self._runs.note_sighting)

    def _announce_skill(self) -> None:
        skills, served = self._skills, self._skills.served
        for skill in (served.stored, *skills.library.values()):
            self._objects.watch(skill.objects)
        self._display.show_skill(served)
        frames = f"{served.tool_frame} in {served.base_frame}"
        if not (served.base_frame and served.tool_frame):
            frames = "no frames: set base_frame and tool_frame before it can move an arm"
        reason = (
            f"serving {served.folder} ({frames}); key poses: {', '.join(served.key_pose_names)}"
        )
        reason += f"; objects: {', '.join(served.objects)}" if served.objects else ""
        if not skills.is_chosen:
            reason = f"serving {', '.join(skills.library)}; set the parameter skill to choose one"
        values = {"skill": str(served.folder) if skills.is_chosen else ""}
        self._status.publish(Status(State.READY, reason, values=values))

    def _announce_arm(self) -> None:
        """Say once that discovery is done, so a request from the current pose will move the arm."""
        if self._arm_known or not self._plans.get_subscription_count():
            return
        with suppress(PlanError):
            self._reader.current(self._skills.served)
            self._arm_known = True
            reason = "a follower is listening, and the current pose is known"
            self._status.publish(Status(State.READY, reason, values={"follower": "true"}))

    def _on_request(self, request: GetPlan.Request, reply: GetPlan.Response) -> GetPlan.Response:
        def read() -> Request:
            asked = self._reader.service_request(request, self._skills.choose())
            after = asked.after or self._skills.resume_after
            return replace(asked, after=after, auto_retries=self._reader.retries)

        status, task = self._coordinator.answer(read)
        frame = self._skills.served.base_frame
        reply.plan = messages.to_path(task.plan if task else None, status.plan_id, frame)
        return reply

    def _on_plan_to_start(self, _: Trigger.Request, reply: Trigger.Response) -> Trigger.Response:
        status, task = self._coordinator.answer(
            lambda: Request(self._skills.choose(), Purpose.TO_START)
        )
        reply.success, reply.message = task is not None, str(status)
        return reply

    def _on_via_poses(self, message: PoseArray) -> None:
        self._coordinator.answer(lambda: self._reader.via_request(message, self._skills.choose()))

    def _on_list_skills(self, _: Trigger.Request, reply: Trigger.Response) -> Trigger.Response:
        names = self._skills.library or [self._skills.served.folder.name]
        reply.success, reply.message = True, "\n".join(names)
        return reply

    def _on_answer(self, answer: Answer) -> None:
        status, task = answer
        if task is not None:
            self._runs.note_plan(status.plan_id, task)
            self._skills.forget_resume_after()
            self._display.show_plan(task.plan, status.plan_id, task.served.base_frame)
        elif not self._coordinator.history.moving:  # the follower drops a plan that it holds
            self._display.show_plan(None, status.plan_id, self._skills.served.base_frame)
        self._runs.note_status(status)

    def _on_status(self, message: DiagnosticStatus) -> None:
        status = from_status(message)
        if status is not None and status.source == "follower":
            self._runs.note_status(status)
            self._guarded(lambda: self._coordinator.hear_status(status))
            self._action.step()

    def _on_feedback(self, message: MultiDOFJointTrajectory) -> None:
        self._guarded(lambda: self._coordinator.hear_feedback(messages.from_commanded(message)))
        self._announce_arm()
        self._guarded(self._runs.note_arm)

    def _guarded(self, work: Callable[[], None]) -> None:
        try:
            work()
        except RiemLfdError as error:
            # The follower sees the same obstacles, and brakes for one that cannot be used.
            log = self.get_logger()
            log.warning(f"cannot replan: {error}", throttle_duration_sec=COMPLAINT_SECONDS)
        except Exception:  # no message may end the node
            self.get_logger().error(traceback.format_exc(), throttle_duration_sec=COMPLAINT_SECONDS)

    def _call_stop(self) -> None:
        self._stop.call_async(Trigger.Request())

    def _watch_scene(self) -> None:
        self._guarded(self._coordinator.watch_scene)


def main() -> None:
    """Run the planner."""
    run_node(PlannerNode, PlannerNode.close)


if __name__ == "__main__":
    main()
