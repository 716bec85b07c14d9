"""The follower's topics to and from each kind of controller."""

import time
from collections import deque
from collections.abc import Sequence
from statistics import median_low

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import serialize_message
from rclpy.subscription import Subscription
from rclpy.validate_topic_name import validate_topic_name
from std_msgs.msg import Bool
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.follower.controller import ControllerState, Window, scaling_refusal
from riem_lfd_ros.execution.follower.scaling import CYCLES, JITTER, ScalingMeter
from riem_lfd_ros.execution.protocol import NANOSECONDS
from riem_lfd_ros.ros.common.running import waiting_messages
from riem_lfd_ros.ros.follower.links import polled, unheard
from riem_lfd_ros.ros.messages import nanoseconds, to_duration, to_header, to_pose_stamped

try:
    from control_msgs.msg import JointTrajectoryControllerState
except ImportError:
    JointTrajectoryControllerState = None

STATES_KEPT, PERIODS_KEPT = CYCLES + 1, 51
LONGEST_PERIOD = NANOSECONDS // 10
LONGEST_WAIT, POLL_SECONDS = 0.003, 0.0001  # seconds, for the next report


class ControllerStates:
    """`controller_state` of `joint_trajectory_controller`, which it publishes only while active.

    Its publisher exists from the time that it is configured. That tells it from a controller that
    reports nothing, such as Gazebo's own.
    """

    def __init__(self, node: Node, topic: str, required: bool, names: Sequence[str]) -> None:
        self._node, self._names, self._required = node, names, required
        validate_topic_name(topic)
        self._topic = node.resolve_topic_name(topic)
        self._subscription: Subscription | None = None
        if JointTrajectoryControllerState is not None:
            self._subscription = polled(node, JointTrajectoryControllerState, topic, STATES_KEPT)
        self._periods: deque[int] = deque(maxlen=PERIODS_KEPT)
        self._latest: ControllerState | None = None
        self._meter = ScalingMeter()

    def read(self) -> ControllerState | None:
        """Return the newest state, None where nothing ever offered one, or raise `PlanError`."""
        self._required = self._required or self._node.count_publishers(self._topic) > 0
        if not self._required:
            return None
        if self._subscription is None:
            raise PlanError(
                Code.CONTROLLER,
                f"reading {self._topic} needs control_msgs: install ros-jazzy-control-msgs",
                topic=self._topic,
            )
        messages = [message for message, _ in waiting_messages(self._subscription)]
        stamps = [nanoseconds(message.header.stamp) for message in messages]
        for stamp, message in zip(stamps, messages, strict=True):
            elapsed = nanoseconds(message.feedback.time_from_start)
            played = nanoseconds(message.reference.time_from_start)
            self._meter.hear(stamp, elapsed, played, getattr(message, "speed_scaling_factor", 1.0))
        if self._latest is not None and len(stamps) < STATES_KEPT:  # none was pushed out
            stamps.insert(0, self._latest.stamp)
        self._periods.extend(
            step for step in np.diff(stamps).tolist() if 0 < step <= LONGEST_PERIOD
        )
        if messages:
            self._latest = self._converted(messages[-1])
        if self._latest is None or not self._periods:
            raise PlanError(
                Code.CONTROLLER,
                f"the controller is inactive: nothing arrives on {self._topic}; activate it",
                topic=self._topic,
            )
        return self._latest

    def keeps_pace(self) -> bool:
        """Whether a new window would join the running one without a step."""
        if (state := self.read()) is None:
            return True
        # Just after a report, a window is taken up in the next cycle, before any time can be lost.
        stamp, until = state.stamp, time.monotonic() + min(state.period / NANOSECONDS, LONGEST_WAIT)
        while state.stamp == stamp and time.monotonic() < until:
            time.sleep(POLL_SECONDS)
            state = self.read() or state
        behind = state.velocity.any() and self._meter.lag > JITTER
        return not (behind or scaling_refusal(state))

    def _converted(self, message: "JointTrajectoryControllerState") -> ControllerState:
        names, reference = list(message.joint_names), message.reference
        if sorted(names) != sorted(self._names) or len(reference.positions) != len(names):
            raise PlanError(
                Code.CONTROLLER,
                f"the controller drives {', '.join(names)}, but the arm's joints are "
                f"{', '.join(self._names)}",
                topic=self._topic,
            )
        order = [names.index(name) for name in self._names]
        position = np.array(reference.positions)[order]
        velocity = np.array(reference.velocities or [0.0] * len(names))[order]
        period, output = median_low(self._periods or [1]), np.array(message.output.positions)
        if len(output) == len(names) and np.isfinite(output).all():
            command = output[order]
        else:  # it commands velocities or efforts
            command = position + velocity * period / NANOSECONDS
        stamp = nanoseconds(message.header.stamp)
        return ControllerState(stamp, period, position, velocity, command, self._meter.factor)


class JointController:
    """`joint_trajectory_controller`, or Gazebo's."""

    def __init__(
        self, node: Node, topic: str, state_topic: str, program_topic: str, names: Sequence[str]
    ) -> None:
        """An empty `state_topic` is beside `topic`, and `program_topic` may be empty too."""
        self._clock, self._names = node.get_clock(), list(names)
        self._publisher = node.create_publisher(JointTrajectory, topic, 1)
        beside = self._publisher.topic_name.rpartition("/")[0] + "/controller_state"
        self._states = ControllerStates(node, state_topic or beside, bool(state_topic), names)
        self.state = self._states.read
        # A UR's driver says only what changes, and on mock hardware nothing.
        self._program_runs = True
        if program_topic:
            latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
            node.create_subscription(Bool, program_topic, self._on_program, latched)

    def problem(self) -> str:
        """Say why a command would not arrive, or return ""."""
        return unheard(self._publisher)

    def halt(self) -> str:
        """Say that the robot's program has stopped, or return ""."""
        return "" if self._program_runs else "the robot's program has stopped; start it again"

    def connect(self) -> bool:
        """Other publishers do no harm here, so this one always exists."""
        return True

    def disconnect(self) -> None:
        """See `connect`."""

    def send(self, window: Window) -> bool:
        """Send a window, unless building it has taken past its deadline."""
        serialised = self._serialised(window)
        # Scaling may have begun while it was built. That is nothing to a window at rest.
        if window.points.tool.velocities.any() and not self._states.keeps_pace():
            return False
        if self._clock.now().nanoseconds > window.deadline:
            return False
        self._publisher.publish(serialised)
        return True

    def _on_program(self, message: Bool) -> None:
        self._program_runs = message.data

    def _serialised(self, window: Window) -> bytes:
        assert window.points.joints is not None
        rows = zip(*(values.tolist() for values in window.points.joints), strict=True)
        message = JointTrajectory(header=to_header(window.stamp, ""), joint_names=self._names)
        message.points = [
            JointTrajectoryPoint(
                positions=q, velocities=v, accelerations=a, time_from_start=to_duration(seconds)
            )
            for seconds, q, v, a in rows
        ]
        return bytes(serialize_message(message))


class CartesianController:
    """CRISP or FZI's `cartesian_controllers`.

    CRISP drops every target while its topic has two publishers, so ours exists only for a motion.
    """

    def __init__(self, node: Node, topic: str, base_frame: str) -> None:
        self._node, self._base_frame = node, base_frame
        validate_topic_name(topic)
        self._given, self._topic = topic, node.resolve_topic_name(topic)
        self._publisher: Publisher | None = None

    def problem(self) -> str:
        """Say why a command would not arrive, or return ""."""
        if self._node.count_publishers(self._topic) > (self._publisher is not None):
            return f"another node also publishes {self._topic}; a controller can follow only one"
        if not self._node.count_subscribers(self._topic):
            return f"no controller is subscribed to {self._topic}"
        return ""

    def halt(self) -> str:
        """These say nothing of the robot."""
        return ""

    def state(self) -> None:
        """These report nothing."""

    def connect(self) -> bool:
        """Publish from now on, and say whether the controller hears that yet."""
        self._publisher = self._publisher or self._node.create_publisher(
            PoseStamped, self._given, 1
        )
        return not unheard(self._publisher)

    def disconnect(self) -> None:
        """Leave the topic to teleoperation."""
        if self._publisher is not None:
            self._node.destroy_publisher(self._publisher)
            self._publisher = None

    def send(self, window: Window) -> bool:
        """Send one target."""
        assert self._publisher is not None
        pose = window.points.tool.poses[0]
        self._publisher.publish(to_pose_stamped(pose, window.stamp, self._base_frame))
        return True
