"""The follower's topics from the arm."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from rclpy.subscription import Subscription
from sensor_msgs.msg import JointState

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.follower.cell import Measured
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.ros.common.frames import FrameError, Frames
from riem_lfd_ros.ros.common.running import PolledGroup, waiting_messages
from riem_lfd_ros.ros.messages import from_pose, nanoseconds

# Enough that a slow publisher, as of the fingers, is heard beside one at 1 kHz.
JOINT_STATES_KEPT = 100
# At this many rad/s even a coarse encoder's reading changes within 50 ms.
MOVING = 0.05


def newest(depth: int = 1) -> QoSProfile:
    """Return a QoS that hears any publisher and never works through a backlog."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


def polled(node: Node, message_type: Any, topic: str, depth: int) -> Subscription:
    """Return a subscription for `waiting_messages`. A callback for each would take half a core."""
    return node.create_subscription(
        message_type, topic, lambda _: None, newest(depth), callback_group=PolledGroup()
    )


def unheard(publisher: Publisher) -> str:
    """Say that nobody subscribes, or return ""."""
    if publisher.get_subscription_count():
        return ""
    return f"no controller is subscribed to {publisher.topic_name}"


class JointStates:
    """The latest position of each joint, which different publishers may give."""

    def __init__(self, node: Node, topic: str) -> None:
        self._node = node
        self._latest: dict[str, tuple[int, float]] = {}
        self._velocities: dict[str, float] = {}
        self._read: set[str] = set()
        self._subscription = polled(node, JointState, topic, JOINT_STATES_KEPT)
        self.topic = self._subscription.topic_name

    def read(self, names: Sequence[str]) -> tuple[int, Array]:
        """Return the oldest of the joints' stamps and their positions, or raise `PlanError`."""
        self._read.update(names)
        self.poll()
        if not self._latest:
            raise PlanError(Code.NO_STATE, f"no joint state has arrived on {self.topic}")
        for name in names:
            if name not in self._latest:
                raise PlanError(
                    Code.NO_STATE, f"{self.topic} lacks {name}; it has {', '.join(self._latest)}"
                )
        stamps, positions = zip(*(self._latest[name] for name in names), strict=True)
        if not np.isfinite(positions).all():
            raise PlanError(Code.NO_STATE, f"{self.topic} holds a position that is not finite")
        return min(stamps), np.array(positions)

    def moving(self, names: Sequence[str]) -> bool:
        """Whether the driver says that one of the joints moves."""
        return any(abs(self._velocities.get(name, 0.0)) > MOVING for name in names)

    def poll(self) -> None:
        """Take what has arrived. Call it steadily: a message with no stamp gets this moment's."""
        fresh: dict[str, tuple[int, float]] = {}
        for serialised, _ in reversed(list(waiting_messages(self._subscription, raw=True))):
            # Decoding is most of the cost, so an older message must name a joint that is missing.
            if fresh and not any(name.encode() in serialised for name in self._read - set(fresh)):
                continue
            message = deserialize_message(serialised, JointState)
            stamp = _stamp(self._node, message)
            velocities = dict(zip(message.name, message.velocity, strict=False))
            self._velocities |= {n: velocities.get(n, 0.0) for n in message.name if n not in fresh}
            for name, position in zip(message.name, message.position, strict=False):
                fresh.setdefault(name, (stamp, position))
        self._latest |= fresh


class ToolPoses:
    """The latest pose of the tool, for Cartesian mode."""

    def __init__(self, node: Node, topic: str, base_frame: str, frames: Frames) -> None:
        self._node, self._base_frame, self._frames = node, base_frame, frames
        self._latest: tuple[int, PoseStamped] | None = None
        self._subscription = polled(node, PoseStamped, topic, 1)
        self.topic = self._subscription.topic_name

    def read(self) -> Measured:
        """Return the pose in the base frame, or raise `PlanError`."""
        self.poll()
        if self._latest is None:
            raise PlanError(Code.NO_STATE, f"no pose has arrived on {self.topic}")
        stamp, message = self._latest
        pose = from_pose(message.pose)
        if not (np.isfinite(pose).all() and abs(np.linalg.norm(pose[3:]) - 1) < 0.01):
            raise PlanError(Code.NO_STATE, f"{self.topic} holds no valid pose: {pose.tolist()}")
        pose[3:] /= np.linalg.norm(pose[3:])
        try:
            frame = message.header.frame_id or self._base_frame
            return Measured(stamp, self._frames.transform(pose, frame, self._base_frame), None)
        except FrameError as error:
            raise PlanError(
                Code.NO_STATE, f"the pose on {self.topic} cannot be used: {error}"
            ) from error

    def poll(self) -> None:
        """Take what has arrived. Call it steadily: a message with no stamp gets this moment's."""
        for message, _ in waiting_messages(self._subscription):
            self._latest = _stamp(self._node, message), message


def _stamp(node: Node, message: JointState | PoseStamped) -> int:
    return nanoseconds(message.header.stamp) or int(node.get_clock().now().nanoseconds)
