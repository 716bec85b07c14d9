"""The follower's topics to and from each kind of controller."""

import time
from collections import deque
from collections.abc import Sequence
from statistics import median_high, median_low

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.serialization import serialize_message
from rclpy.subscription import Subscription
from rclpy.validate_topic_name import validate_topic_name
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.follower.controller import ControllerState, Window, for_next_cycle
from riem_lfd_ros.execution.protocol import NANOSECONDS
from riem_lfd_ros.ros.common.running import waiting_messages
from riem_lfd_ros.ros.follower.links import polled, unheard
from riem_lfd_ros.ros.messages import nanoseconds, to_duration, to_header, to_pose_stamped

try:
    from control_msgs.msg import JointTrajectoryControllerState
except ImportError:
    JointTrajectoryControllerState = None

STATES_KEPT, PERIODS_KEPT, CYCLES_TRIED = 3, 51, 4
LONGEST_PERIOD = NANOSECONDS // 10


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
        return ControllerState(
            nanoseconds(message.header.stamp),
            median_low(self._periods or [1]),
            np.array(reference.positions)[order],
            np.array(reference.velocities or [0.0] * len(names))[order],
            getattr(message, "speed_scaling_factor", 1.0),  # from ros2_controllers 4.39 on
        )


class JointController:
    """`joint_trajectory_controller`, or Gazebo's. An empty `state_topic` is beside `topic`."""

    def __init__(self, node: Node, topic: str, state_topic: str, names: Sequence[str]) -> None:
        self._clock, self._names = node.get_clock(), list(names)
        self._publisher = node.create_publisher(JointTrajectory, topic, 1)
        self._builds = deque([0], maxlen=CYCLES_TRIED)  # how long the last scaled windows took, ns
        beside = self._publisher.topic_name.rpartition("/")[0] + "/controller_state"
        self.state = ControllerStates(node, state_topic or beside, bool(state_topic), names).read

    def problem(self) -> str:
        """Say why a command would not arrive, or return ""."""
        return unheard(self._publisher)

    def connect(self) -> bool:
        """Other publishers do no harm here, so this one always exists."""
        return True

    def disconnect(self) -> None:
        """See `connect`."""

    def send(self, window: Window) -> bool:
        """Send a window, unless building it has taken past its deadline."""
        if window.speed == 1:
            serialised, state = self._serialised(window), self.state()
            # Scaling may have begun while it was built. That is nothing to a window at rest.
            if state is not None and state.factor != 1 and window.points.tool.velocities.any():
                return False
            return self._publish(serialised, 0, window.deadline)
        for _ in range(CYCLES_TRIED):
            state, began = self.state(), self._clock.now().nanoseconds
            assert state is not None
            # Building may take longer than a cycle, so aim at one that comes after it.
            earliest, timed = for_next_cycle(window, state, began + median_high(self._builds))
            serialised = self._serialised(timed)
            self._builds.append(self._clock.now().nanoseconds - began)
            if self._publish(serialised, earliest, timed.deadline):
                return True
        return False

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

    def _publish(self, serialised: bytes, earliest: int, deadline: int) -> bool:
        if (early := earliest - self._clock.now().nanoseconds) > 0:
            time.sleep(min(early, LONGEST_PERIOD) / NANOSECONDS)
        if self._clock.now().nanoseconds > deadline:
            return False
        self._publisher.publish(serialised)
        return True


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
