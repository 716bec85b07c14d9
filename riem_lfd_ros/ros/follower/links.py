"""The follower's topics to and from the arm, for each kind of controller."""

from collections.abc import Sequence

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.follower.cell import Measured
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.robot.motion import Motion
from riem_lfd_ros.ros.common.frames import FrameError, Frames
from riem_lfd_ros.ros.messages import (
    from_pose,
    nanoseconds,
    to_duration,
    to_header,
    to_pose_stamped,
)


def newest(depth: int = 1) -> QoSProfile:
    """Return a QoS that hears any publisher and never works through a backlog."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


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
        subscription = node.create_subscription(JointState, topic, self._on_state, newest(2))
        self.topic = subscription.topic_name

    def read(self, names: Sequence[str]) -> tuple[int, Array]:
        """Return the oldest of the joints' stamps and their positions, or raise `PlanError`."""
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

    def _on_state(self, message: JointState) -> None:
        stamp = nanoseconds(message.header.stamp) or self._node.get_clock().now().nanoseconds
        for name, position in zip(message.name, message.position, strict=False):
            self._latest[name] = stamp, position


class ToolPoses:
    """The latest pose of the tool, for Cartesian mode."""

    def __init__(self, node: Node, topic: str, base_frame: str, frames: Frames) -> None:
        self._node, self._base_frame, self._frames = node, base_frame, frames
        self._latest: tuple[int, PoseStamped] | None = None
        self.topic = node.create_subscription(
            PoseStamped, topic, self._on_pose, newest()
        ).topic_name

    def read(self) -> Measured:
        """Return the pose in the base frame, or raise `PlanError`."""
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

    def _on_pose(self, message: PoseStamped) -> None:
        stamp = nanoseconds(message.header.stamp) or self._node.get_clock().now().nanoseconds
        self._latest = stamp, message


class JointController:
    """`joint_trajectory_controller`, or Gazebo's."""

    def __init__(self, node: Node, topic: str, joint_names: Sequence[str]) -> None:
        self._clock, self._names = node.get_clock(), list(joint_names)
        self.publisher = node.create_publisher(JointTrajectory, topic, 1)

    def problem(self) -> str:
        """Say why a command would not arrive, or return ""."""
        return unheard(self.publisher)

    def send(self, stamp: int, points: Motion, deadline: int) -> bool:
        """Send a window, unless building it has taken past `deadline`."""
        assert points.joints is not None
        rows = zip(*(values.tolist() for values in points.joints), strict=True)
        message = JointTrajectory(header=to_header(stamp, ""), joint_names=self._names)
        message.points = [
            JointTrajectoryPoint(
                positions=q, velocities=v, accelerations=a, time_from_start=to_duration(time)
            )
            for time, q, v, a in rows
        ]
        if self._clock.now().nanoseconds > deadline:
            return False
        self.publisher.publish(message)
        return True


class CartesianController:
    """CRISP or FZI's `cartesian_controllers`."""

    def __init__(self, node: Node, topic: str, base_frame: str) -> None:
        self._node, self._base_frame = node, base_frame
        self.publisher = node.create_publisher(PoseStamped, topic, 1)

    def problem(self) -> str:
        """Say why a command would not arrive, or return ""."""
        topic = self.publisher.topic_name
        if self._node.count_publishers(topic) > 1:
            return f"another node also publishes {topic}; a controller can follow only one"
        return unheard(self.publisher)

    def send(self, stamp: int, points: Motion, deadline: int) -> bool:
        """Send one target."""
        self.publisher.publish(to_pose_stamped(points.tool.poses[0], stamp, self._base_frame))
        return True
