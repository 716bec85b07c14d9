"""`follower_node`: takes plans from `riem_lfd/trajectory` and drives a controller."""

import gc
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseStamped, Twist
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.duration import Duration
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.task import Future
from std_msgs.msg import String
from std_srvs.srv import Trigger
from trajectory_msgs.msg import MultiDOFJointTrajectory

from riem_lfd_ros.errors import Code, PlanError, SettingsError
from riem_lfd_ros.execution.follower.cell import Cell, Measured
from riem_lfd_ros.execution.follower.follower import Follower
from riem_lfd_ros.execution.follower.solver import Solver
from riem_lfd_ros.execution.status import State, Status
from riem_lfd_ros.ros import messages
from riem_lfd_ros.ros.common.frames import Frames
from riem_lfd_ros.ros.common.obstacle_markers import ObstacleListener
from riem_lfd_ros.ros.common.running import run_node, steady_clock
from riem_lfd_ros.ros.common.status import STATUS_QOS, STATUS_TOPIC, StatusPublisher, from_status
from riem_lfd_ros.ros.follower import links
from riem_lfd_ros.ros.follower.grippers import GripperServices, connect_gripper
from riem_lfd_ros.ros.follower.parameters import declare_parameters

if TYPE_CHECKING:
    from riem_lfd_ros.robot.arm import Arm

JOINT_TICK_SECONDS, COMMANDED_SECONDS, READINESS_SECONDS = 0.02, 0.05, 0.25
CHECKS_BETWEEN_COMPLAINTS = 20
SHUTDOWN_SECONDS = 2.0


class FollowerNode(Node):
    """Connects a `Follower` to topics and services. All callbacks run on one thread."""

    def __init__(self) -> None:
        super().__init__("follower")
        self._options = options = declare_parameters(self)
        self._status = StatusPublisher(self, "follower")
        self._frames = Frames(self)
        self._obstacles = ObstacleListener(self, self._frames, lambda: options.base_frame)
        self._workers = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._cell: Cell | None = None
        self._follower: Follower | None = None
        self._unavailable = f"no URDF has arrived on {self.resolve_topic_name('robot_description')}"
        self._starting: list[tuple[int, Future]] = []
        self._readiness_checks = self._published_stamp = self._reports_unheard = 0
        self._rival_heard = False
        try:
            self._connect()
        except InvalidTopicNameException as error:
            raise SettingsError(" ".join(str(error).split())) from error

        trajectory_type = MultiDOFJointTrajectory
        self._commanded = self.create_publisher(trajectory_type, messages.COMMANDED_TOPIC, 1)
        self.create_subscription(trajectory_type, messages.TRAJECTORY_TOPIC, self._on_plan, 10)
        self.create_subscription(DiagnosticStatus, STATUS_TOPIC, self._on_status, STATUS_QOS)
        self.create_subscription(Twist, "riem_lfd/jog", self._on_jog, links.newest())
        self.create_service(Trigger, "riem_lfd/stop", self._on_stop)
        # Its own group lets everything else run while it awaits the check of the plan.
        self.create_service(
            Trigger, "riem_lfd/execute", self._on_execute, callback_group=ReentrantCallbackGroup()
        )
        self._gripper_services = GripperServices(self, self._available, self._report)
        period = JOINT_TICK_SECONDS if options.mode == "joint" else 1 / options.stream_rate
        self.create_timer(period, self._tick)
        self.create_timer(COMMANDED_SECONDS, self._publish_commanded)
        self._readiness = self.create_timer(
            READINESS_SECONDS, self._announce_readiness, clock=steady_clock()
        )

    def brake_and_close(self) -> None:
        """Bring the arm to rest before the process ends."""
        self._unavailable = "the follower is shutting down"
        follower, self._follower = self._follower, None
        if follower is not None and (executor := self.executor) is not None:
            follower.stop(self._now(), self._unavailable)
            deadline = time.monotonic() + SHUTDOWN_SECONDS
            while follower.moving and time.monotonic() < deadline:
                executor.spin_once(timeout_sec=0.002)
                follower.tick(self._now())
        self._status.flush(Duration(seconds=0.5))
        for worker in self._workers:
            worker.shutdown(wait=False, cancel_futures=True)

    def _connect(self) -> None:
        options = self._options
        states = cache(lambda topic: links.JointStates(self, topic))
        self._gripper = connect_gripper(
            self,
            lambda topic: states(topic or options.joint_states_topic),
            options.urdf,
            options.settings,
        )
        if options.mode == "cartesian":
            poses = links.ToolPoses(self, options.pose_topic, options.base_frame, self._frames)
            controller = links.CartesianController(self, options.command_topic, options.base_frame)
            self._assemble(Solver(options.settings), controller, poses.read)
            return
        self._states, self._pose = states(options.joint_states_topic), None
        if options.publish_pose:
            self._pose = self.create_publisher(PoseStamped, options.pose_topic, 10)
        arm_type, frames = _arm_type(), (options.base_frame, options.tool_frame)
        if options.urdf:
            path = Path(options.urdf).expanduser()
            self._use_arm(arm_type.load(path, *frames, options.package_paths))
            return

        def on_description(message: String) -> None:
            if self._cell is None:
                self._use_arm(arm_type(message.data, *frames, options.package_paths))

        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.create_subscription(String, "robot_description", on_description, latched)

    def _use_arm(self, arm: "Arm") -> None:
        from riem_lfd_ros.execution.follower.joint_solver import JointSolver

        options = self._options

        def sense() -> Measured:
            stamp, joints = self._states.read(arm.joint_names)
            return Measured(stamp, arm.pose(joints), joints)

        solver = JointSolver(options.settings, arm, options.joint_acceleration, options.joint_jerk)
        controller = links.JointController(self, options.command_topic, arm.joint_names)
        self._assemble(solver, controller, sense)

    def _assemble(
        self,
        solver: Solver,
        controller: links.JointController | links.CartesianController,
        sense: Callable[[], Measured],
    ) -> None:
        options, self._sense = self._options, sense
        self._cell = Cell(
            options.base_frame,
            options.tool_frame,
            solver,
            controller,
            self._gripper,
            self._sense_if_alone,
            lambda: self._obstacles.current(options.base_frame),
            self._report,
        )
        self._follower = Follower(self._cell, options.auto_execute, *self._workers)
        # A full collection of every imported module's objects would hold up a motion.
        gc.freeze()

    def _sense_if_alone(self) -> Measured:
        # The graph alone would also count a follower that was killed a moment ago.
        if self._rival_heard and self.count_publishers(self._commanded.topic_name) > 1:
            raise PlanError(
                Code.BUSY,
                f"another follower also runs in {self.get_namespace()}, and the arm would jump "
                "between their commands; end one",
            )
        return self._sense()

    def _available(self) -> Follower:
        if self._follower is None:
            raise PlanError(Code.NO_STATE, self._unavailable)
        return self._follower

    def _now(self) -> int:
        return int(self.get_clock().now().nanoseconds)

    def _report(self, status: Status) -> None:
        # A script asks for its next plan on this report, so the planner must be up to date.
        self._publish_commanded()
        self._status.publish(status)
        self._reports_unheard += 1
        if status.state is not State.HOLDING:
            for entry in [entry for entry in self._starting if entry[0] == status.plan_id]:
                self._starting.remove(entry)
                entry[1].set_result(status)

    def _tick(self) -> None:
        if self._follower is None or self._cell is None:
            return
        was_moving = self._follower.moving
        self._follower.tick(self._now())
        if self._gripper_services.answer_finished() or self._follower.moving != was_moving:
            self._publish_commanded()
        if self._options.mode == "joint" and self._pose is not None:
            with suppress(PlanError):
                stamp, pose, _ = self._sense()
                if stamp != self._published_stamp:
                    self._published_stamp = stamp
                    self._pose.publish(messages.to_pose_stamped(pose, stamp, self._cell.base_frame))

    def _publish_commanded(self) -> None:
        if self._follower is not None:
            frames = self._options.base_frame, self._options.tool_frame
            commanded = self._follower.feedback(self._now())
            self._commanded.publish(messages.to_commanded(commanded, *frames))

    def _announce_readiness(self) -> None:
        try:
            if self._cell is None:
                raise PlanError(Code.INVALID_REQUEST, self._unavailable)
            self._cell.measure(self._now())
        except PlanError as error:
            self._readiness_checks += 1
            if self._readiness_checks % CHECKS_BETWEEN_COMPLAINTS == 0:
                self.get_logger().warning(f"not ready: {error}")
            return
        self._readiness.cancel()
        options = self._options
        when = "run at once" if options.auto_execute else "wait for riem_lfd/execute"
        topic = self.resolve_topic_name(options.command_topic)
        self._report(Status(State.READY, f"{options.mode} commands go to {topic}; plans {when}"))

    def _on_plan(self, message: MultiDOFJointTrajectory) -> None:
        plan_id = messages.nanoseconds(message.header.stamp)
        # A client takes `ready` for a restart, so it must come before the word on any plan.
        if not self._readiness.is_canceled():
            self._announce_readiness()
        try:
            if self._follower is None:
                raise PlanError(Code.INVALID_REQUEST, self._unavailable)
            self._follower.drop_pending(plan_id)
            self._follower.receive(messages.from_trajectory(message), self._now())
        except PlanError as error:
            self._report(Status(State.REFUSED, str(error), plan_id))

    def _on_status(self, message: DiagnosticStatus) -> None:
        if (status := from_status(message)) is None:
            return
        if status.source == "follower":  # a node hears its own reports; any more are another's
            self._reports_unheard -= 1
            self._rival_heard |= self._reports_unheard < 0
        elif status.state is State.REFUSED and self._follower is not None:
            # After a refused request, execute must not run the plan from before it.
            self._follower.drop_pending(status.plan_id)

    def _on_jog(self, message: Twist) -> None:
        if self._follower is not None:
            self._follower.jog(messages.from_twist(message), self._now())

    def _on_stop(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        response.success, response.message = True, "the arm is not being moved"
        if self._follower is not None:
            self._follower.stop(self._now(), "riem_lfd/stop was called")
            if self._follower.moving:
                response.message = "braking"
        return response

    async def _on_execute(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        outcome = Future(executor=self.executor)
        try:
            if self._follower is None:
                raise PlanError(Code.INVALID_REQUEST, self._unavailable)
            self._starting.append((self._follower.execute(self._now()), outcome))
        except PlanError as error:
            response.success, response.message = False, str(error)
            return response
        status = await outcome
        response.success, response.message = status.state is State.EXECUTING, str(status)
        return response


def _arm_type() -> type["Arm"]:
    """Import Pinocchio only in joint mode."""
    try:
        from riem_lfd_ros.robot.arm import Arm
    except ImportError as error:
        raise SettingsError(
            f"joint mode needs Pinocchio ({error}): install ros-jazzy-pinocchio, or pip install pin"
        ) from error
    return Arm


def main() -> None:
    """Run the follower until it is told to end."""
    # While a worker solves a plan, the thread that feeds the controller must get its turns.
    sys.setswitchinterval(0.0005)
    run_node(FollowerNode, FollowerNode.brake_and_close)


if __name__ == "__main__":
    main()
