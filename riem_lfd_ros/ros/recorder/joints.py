"""The joints that a recording starts with."""

import math
import time

from rclpy.node import Node
from sensor_msgs.msg import JointState

from riem_lfd_ros.execution.protocol import NANOSECONDS
from riem_lfd_ros.ros.common.running import PolledGroup, waiting_messages
from riem_lfd_ros.ros.recorder.sources import STALE_SECONDS, any_publisher

QUEUE = 20  # other publishers, such as a hand's, may share the topic


class JointSource:
    """The newest joint states wait in their queue, which costs nothing until they are wanted."""

    def __init__(self, node: Node) -> None:
        self._subscription = node.create_subscription(
            JointState,
            "joint_states",
            lambda _: None,
            any_publisher(QUEUE),
            callback_group=PolledGroup(),
        )

    def take(self) -> dict[str, float]:
        """Return the position of each joint that has just been reported, by name."""
        oldest = time.time_ns() - STALE_SECONDS * NANOSECONDS
        return {
            name: position
            for message, info in waiting_messages(self._subscription)
            if info["received_timestamp"] >= oldest
            for name, position in zip(message.name, message.position, strict=False)
            if name and math.isfinite(position)
        }
