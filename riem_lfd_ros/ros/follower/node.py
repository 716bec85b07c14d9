"""`follower_node`: takes plans from `riem_lfd/trajectory` and drives a controller."""

import gc
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Twist
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.duration import Duration
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.task import Future
from std_srvs.srv import Trigger
from trajectory_msgs.msg import MultiDOFJointTrajectory

from riem_lfd_ros.errors import Code, PlanError, SettingsError
from riem_lfd_ros.execution.follower.cell import Cell, Measured
from riem_lfd_ros.execution.follower.controller import Controller
from riem_lfd_ros.execution.follower.follower import Follower
from riem_lfd_ros.execution.follower.playback import to_nanoseconds
from riem_lfd_ros.execution.follower.solver import Solver
from riem_lfd_ros.execution.protocol import Feedback, format_id
from riem_lfd_ros.execution.readiness import SelfTest
from riem_lfd_ros.execution.status import State, Status
from riem_lfd_ros.ros import messages
from riem_lfd_ros.ros.common.frames import Frames
from riem_lfd_ros.ros.common.obstacle_markers import ObstacleListener
from riem_lfd_ros.ros.common.running import SERVICE_QOS, WakingWorker, run_node, steady_clock
from riem_lfd_ros.ros.common.self_test import serve_self_test
from riem_lfd_ros.ros.common.status import STATUS_QOS, STATUS_TOPIC, StatusPublisher, from_status
from riem_lfd_ros.ros.common.waypoints import unpack
from riem_lfd_ros.ros.follower import links
from riem_lfd_ros.ros.follower.grippers import GripperServices
from riem_lfd_ros.ros.follower.parameters import declare_parameters
from riem_lfd_ros.ros.follower.self_test import follower_self_test
from riem_lfd_ros.ros.follower.wiring import Wiring

TICK_SECONDS, COMMANDED_SECONDS, READINESS_SECONDS = 0.02, 0.05, 0.25
CHECKS_BETWEEN_COMPLAINTS = 20
SHUTDOWN_SECONDS = 2.0


class FollowerNode(Node):
    """Connects a `Follower` to topics and services. All callbacks run on one thread."""

    def __init__(self) -> None:
        super().__init__("follower")
        self._options = options = declare_parameters(self)
        self._status = StatusPublisher(self, "follower")
        frames = Frames(self)
        self._obstacles = ObstacleListener(self, frames, lambda: options.base_frame)
        self._workers = WakingWorker(self, self._tick), ThreadPoolExecutor(1)
        self._cell: Cell | None = None
        self._follower: Follower | None = None
        self._unavailable = f"no URDF has arrived on {self.resolve_topic_name('robot_description')}"
        self._starting: list[tuple[int, Future]] = []
        self._readiness_checks = self._reports_unheard = 0
        self._rival_heard = False
        try:
            self._wiring = Wiring(self, options, frames)
            self._wiring.connect(self._assemble)
        except InvalidTopicNameException as error:
            raise SettingsError(" ".join(str(error).split())) from error

        self.create_subscription(Time, messages.APPROVE_TOPIC, self._on_approval, 10)
        trajectory_type = MultiDOFJointTrajectory
        self._commanded = self.create_publisher(trajectory_type, messages.COMMANDED_TOPIC, 1)
        self.create_subscription(
            trajectory_type, messages.TRAJECTORY_TOPIC, self._on_plan, 10, raw=True
        )
        self.create_subscription(DiagnosticStatus, STATUS_TOPIC, self._on_status, STATUS_QOS)
        self.create_subscription(Twist, "riem_lfd/jog", self._on_jog, links.newest())
        self.create_service(Trigger, "riem_lfd/stop", self._on_stop, qos_profile=SERVICE_QOS)
        self.create_service(Trigger, messages.HOME_SERVICE, self._on_home, qos_profile=SERVICE_QOS)
        # Its own group lets everything else run while it awaits the check of the plan.
        self.create_service(
            Trigger,
            "riem_lfd/execute",
            self._on_execute,
            qos_profile=SERVICE_QOS,
            callback_group=ReentrantCallbackGroup(),
        )
        self._gripper_services = GripperServices(self, self._available, self._report)
        serve_self_test(self, "follower", self._self_test)
        self._ticks = self.create_timer(TICK_SECONDS, self._tick)
        self.create_timer(COMMANDED_SECONDS, self._beat, clock=steady_clock())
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
            follower.abandon(PlanError(Code.STOPPED, self._unavailable))
        self._status.flush(Duration(seconds=0.5))
        for worker in self._workers:
            worker.shutdown(wait=False, cancel_futures=True)

    def _assemble(
        self, solver: Solver, controller: Controller, sense: Callable[[], Measured]
    ) -> None:
        options, self._sense = self._options, sense
        self._cell = Cell(
            options.base_frame,
            options.tool_frame,
            solver,
            controller,
            self._wiring.gripper,
            self._sense_if_alone,
            lambda: self._obstacles.current(options.base_frame),
            self._report,
            None if self._wiring.wrenches is None else self._wiring.wrenches.read,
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

    def _self_test(self) -> SelfTest:
        self._wiring.poll()
        return follower_self_test(
            self, self._options, self._cell, self._follower, self._unavailable
        )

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
        self._wiring.poll()
        if self._follower is None:
            return
        was_moving = self._follower.moving
        self._follower.tick(self._now())
        if self._gripper_services.answer_finished() or self._follower.moving != was_moving:
            self._publish_commanded()
        self._pace()

    def _beat(self) -> None:
        if self._ticks.is_canceled():
            self._tick()
        self._publish_commanded()

    def _pace(self) -> None:
        """Tick as fast as the work needs. When idle, `_beat` is enough, and saves wake-ups."""
        follower, options = self._follower, self._options
        if follower is not None and follower.idle and not self._wiring.publishes_pose:
            self._ticks.cancel()
            return
        streams = options.mode == "cartesian" and follower is not None and follower.moving
        period = to_nanoseconds(1 / options.stream_rate if streams else TICK_SECONDS)
        if period != self._ticks.timer_period_ns or self._ticks.is_canceled():
            self._ticks.timer_period_ns = period
            self._ticks.reset()

    def _publish_commanded(self) -> None:
        now, frames = self._now(), (self._options.base_frame, self._options.tool_frame)
        feedback = Feedback(now) if self._follower is None else self._follower.feedback(now)
        self._commanded.publish(messages.to_commanded(feedback, *frames))

    def _announce_readiness(self) -> None:
        try:
            if self._cell is None:
                raise PlanError(Code.NO_STATE, self._unavailable)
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

    def _on_plan(self, data: bytes) -> None:
        message, rows = unpack(data)
        plan_id = messages.nanoseconds(message.header.stamp)
        # A client takes `ready` for a restart, so it must come before the word on any plan.
        if not self._readiness.is_canceled():
            self._announce_readiness()
        try:
            self._available().drop_pending(plan_id)
            self._available().receive(messages.from_trajectory(message, rows), self._now())
        except PlanError as error:
            self._report(Status.from_error(State.REFUSED, error, plan_id))
        self._pace()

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
            self._pace()

    def _on_stop(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        response.success, response.message = True, "the arm is not being moved"
        if self._follower is not None:
            self._follower.stop(self._now(), "riem_lfd/stop was called")
            if self._follower.moving:
                response.message = "braking"
        return response

    def _on_home(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        plan_id = self._now()
        try:
            plan_id = self._available().plan_home(plan_id)
            response.success, reason = True, "it waits for riem_lfd/execute"
        except PlanError as error:
            reason = str(error)
            self._report(Status.from_error(State.REFUSED, error, plan_id))
        response.message = f"plan {format_id(plan_id)}: {reason}"
        self._pace()
        return response

    def _on_approval(self, message: Time) -> None:
        plan_id = messages.nanoseconds(message)
        try:
            self._available().execute(self._now(), plan_id)
        except PlanError as error:
            self.get_logger().warning(f"plan {format_id(plan_id)} is not run: {error}")

    async def _on_execute(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        outcome = Future(executor=self.executor)
        try:
            self._starting.append((self._available().execute(self._now()), outcome))
        except PlanError as error:
            response.success, response.message = False, str(error)
            return response
        status = await outcome
        response.success, response.message = status.state is State.EXECUTING, str(status)
        return response


def main() -> None:
    """Run the follower until it is told to end."""
    # While a worker solves a plan, the thread that feeds the controller must get its turns.
    sys.setswitchinterval(0.0005)
    run_node(FollowerNode, FollowerNode.brake_and_close)


if __name__ == "__main__":
    main()
