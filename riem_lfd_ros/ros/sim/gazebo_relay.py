"""Carry topics between Gazebo and ROS where ros_gz_bridge is not installed.

It reads the same bridge file, but knows only the message types that the simulated Panda needs. A
busy computer may hold Python up, so it skips what has come too late, in both directions.
Start it in `Gazebo.bindings_environment`.
"""

import importlib
import math
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from builtin_interfaces.msg import Time
from geometry_msgs.msg import PoseStamped, TransformStamped, WrenchStamped
from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Header
from trajectory_msgs.msg import JointTrajectory

from riem_lfd_ros.execution.protocol import NANOSECONDS
from riem_lfd_ros.ros.common.parameters import declare
from riem_lfd_ros.ros.common.running import run_node
from riem_lfd_ros.ros.messages import nanoseconds, to_duration
from riem_lfd_ros.sim.bridge import BridgedTopic, bundled_bridge_file, read_bridge_file
from riem_lfd_ros.sim.gazebo import CONDA_INSTALL, SimulationError, find_gazebo

try:
    from tf2_msgs.msg import TFMessage
except ImportError:
    TFMessage = None

# Gazebo sends its clock and joints at every step. Each message costs every Python node dearly.
PERIOD = NANOSECONDS // 100
REPEAT_WHILE_PAUSED = 0.1
# A message older than this is late. Old clock messages would let the follower believe that its
# commands are in time, and Gazebo would play an old command from its start.
LATE = NANOSECONDS // 20
UNUSABLE = "withheld an empty or non-finite trajectory, which would crash Gazebo"


def _nanoseconds(gz_time: Any) -> int:
    return int(gz_time.sec * NANOSECONDS + gz_time.nsec)


def _stamp(gz_time: Any) -> Time:
    return Time(sec=gz_time.sec, nanosec=gz_time.nsec)


def _clock(clock: Any) -> Clock:
    return Clock(clock=_stamp(clock.sim))


def _joint_state(model: Any) -> JointState:
    state = JointState(name=[joint.name for joint in model.joint])
    state.header.stamp = _stamp(model.header.stamp)
    state.position = [joint.axis1.position for joint in model.joint]
    state.velocity = [joint.axis1.velocity for joint in model.joint]
    state.effort = [joint.axis1.force for joint in model.joint]
    return state


def _header(gz_header: Any) -> Header:
    header = Header(stamp=_stamp(gz_header.stamp))
    for entry in gz_header.data:
        if entry.key == "frame_id":
            header.frame_id = entry.value[0].replace("::", "/")
    return header


def _wrench(gz_wrench: Any) -> WrenchStamped:
    message = WrenchStamped(header=_header(gz_wrench.header))
    for part in ("force", "torque"):
        ours, given = getattr(message.wrench, part), getattr(gz_wrench, part)
        ours.x, ours.y, ours.z = given.x, given.y, given.z
    return message


def _pose(gz_pose: Any) -> PoseStamped:
    message = PoseStamped(header=_header(gz_pose.header))
    at, turn = message.pose.position, message.pose.orientation
    at.x, at.y, at.z = gz_pose.position.x, gz_pose.position.y, gz_pose.position.z
    given = gz_pose.orientation
    turn.x, turn.y, turn.z, turn.w = given.x, given.y, given.z, given.w
    return message


def _skip_past_points(message: JointTrajectory, now: int) -> None:
    """Let a late trajectory begin where it should be by now. One without a stamp is never late."""
    stamp = nanoseconds(message.header.stamp)
    if stamp and now - stamp > LATE:
        due = [stamp + nanoseconds(point.time_from_start) - now for point in message.points]
        for point, left in zip(message.points, due, strict=True):
            point.time_from_start = to_duration(max(left, 0) / NANOSECONDS)
        message.points = message.points[sum(left < 0 for left in due[:-1]) :]


def _fill_trajectory(message: JointTrajectory, out: Any) -> bool:
    """Copy a trajectory, and return whether Gazebo would survive it."""
    stamp = message.header.stamp
    out.header.stamp.sec, out.header.stamp.nsec = stamp.sec, stamp.nanosec
    out.joint_names.extend(message.joint_names)
    total = 0.0
    for point in message.points:
        copy = out.points.add(
            positions=point.positions, velocities=point.velocities, effort=point.effort
        )
        due = point.time_from_start
        copy.time_from_start.sec, copy.time_from_start.nsec = due.sec, due.nanosec
        total += sum(point.positions) + sum(point.velocities) + sum(point.effort)
    return bool(out.points) and math.isfinite(total)


# By direction, ROS type and Gazebo type: the ROS class, Gazebo's module, and the conversion.
CONVERSIONS: dict[tuple[str, str, str], tuple[type, str, Callable[..., Any]]] = {
    ("GZ_TO_ROS", "rosgraph_msgs/msg/Clock", "gz.msgs.Clock"): (Clock, "clock", _clock),
    ("GZ_TO_ROS", "sensor_msgs/msg/JointState", "gz.msgs.Model"): (
        JointState,
        "model",
        _joint_state,
    ),
    ("GZ_TO_ROS", "geometry_msgs/msg/PoseStamped", "gz.msgs.Pose"): (PoseStamped, "pose", _pose),
    ("GZ_TO_ROS", "geometry_msgs/msg/WrenchStamped", "gz.msgs.Wrench"): (
        WrenchStamped,
        "wrench",
        _wrench,
    ),
    ("ROS_TO_GZ", "trajectory_msgs/msg/JointTrajectory", "gz.msgs.JointTrajectory"): (
        JointTrajectory,
        "joint_trajectory",
        _fill_trajectory,
    ),
}


def import_bindings(library: str, module: str = "") -> Any:
    """Import `gz.LIBRARY<version>.MODULE` from the installed Gazebo."""
    folder = find_gazebo().bindings_folder()
    if folder is None:
        raise SimulationError(f"Gazebo has no bindings for this Python. Run: {CONDA_INSTALL}")
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    name = max(path.name for path in folder.glob(f"gz/{library}*"))
    try:
        return importlib.import_module(f"gz.{name}.{module}".rstrip("."))
    except ImportError as error:
        raise SimulationError(f"Gazebo's bindings in {folder} do not load: {error}") from error


class GazeboRelay(Node):
    """Relays each topic of a bridge file."""

    def __init__(self) -> None:
        super().__init__("gazebo_relay")
        file = declare(self, "config_file", str(bundled_bridge_file()), "The bridge file")
        self._tool_frame = declare(
            self, "tf_tool_frame", "", "If set, current_pose also goes on TF as this frame"
        )
        self._tf, self._behind = None, False
        self._simulated_since = time.time_ns()  # the time of day at which Gazebo's clock read 0
        if self._tool_frame and TFMessage is not None:
            self._tf = self.create_publisher(TFMessage, "/tf", 100)
        topics = read_bridge_file(Path(file))
        for topic in topics:
            if (topic.direction, topic.ros_type, topic.gz_type) not in CONVERSIONS:
                raise SimulationError(
                    f"the relay cannot carry {topic.ros_topic} ({topic.ros_type}, {topic.gz_type}, "
                    f"{topic.direction}); install ros-jazzy-ros-gz-bridge"
                )
        self._gazebo = import_bindings("transport").Node()
        for topic in topics:
            ros_type, module, convert = CONVERSIONS[topic.direction, topic.ros_type, topic.gz_type]
            gz_type = getattr(
                import_bindings("msgs", f"{module}_pb2"), topic.gz_type.split(".")[-1]
            )
            connect = self._to_ros if topic.direction == "GZ_TO_ROS" else self._to_gazebo
            connect(topic, ros_type, gz_type, convert)

    def _to_ros(
        self, topic: BridgedTopic, ros_type: type, gz_type: type, convert: Callable[..., Any]
    ) -> None:
        publisher = self.create_publisher(ros_type, topic.ros_topic, 10)
        last_stamp, last_sent = 0, -math.inf

        def relay(incoming: Any) -> None:
            nonlocal last_stamp, last_sent
            if ros_type is Clock:  # all topics come in order, and this one has the time of day
                sent = _nanoseconds(incoming.system)
                self._simulated_since = sent - _nanoseconds(incoming.sim)
                self._behind = time.time_ns() - sent > LATE
            if self._behind:
                return
            stamp = _nanoseconds(incoming.sim if ros_type is Clock else incoming.header.stamp)
            same_period = stamp // PERIOD == last_stamp // PERIOD
            if same_period and time.monotonic() - last_sent < REPEAT_WHILE_PAUSED:
                return
            last_stamp, last_sent = stamp, time.monotonic()
            message = convert(incoming)
            publisher.publish(message)
            if self._tf is not None and topic.ros_topic == "current_pose":
                self._tf.publish(TFMessage(transforms=[self._transform(message)]))

        if not self._gazebo.subscribe(gz_type, topic.gz_topic, relay):
            raise SimulationError(f"Gazebo does not accept the topic {topic.gz_topic!r}")

    def _to_gazebo(
        self, topic: BridgedTopic, ros_type: type, gz_type: type, fill: Callable[..., Any]
    ) -> None:
        publisher = self._gazebo.advertise(topic.gz_topic, gz_type)

        def relay(message: Any) -> None:
            _skip_past_points(message, time.time_ns() - self._simulated_since)
            outgoing = gz_type()
            if fill(message, outgoing):
                publisher.publish(outgoing)
            else:
                self.get_logger().warning(f"{topic.ros_topic}: {UNUSABLE}")

        self.create_subscription(ros_type, topic.ros_topic, relay, 10)

    def _transform(self, pose: PoseStamped) -> TransformStamped:
        message = TransformStamped(header=pose.header, child_frame_id=self._tool_frame)
        shift, at = message.transform.translation, pose.pose.position
        shift.x, shift.y, shift.z = at.x, at.y, at.z
        message.transform.rotation = pose.pose.orientation
        return message

    def disconnect(self) -> None:
        """End Gazebo's callbacks, which must not run while the interpreter shuts down."""
        for topic in self._gazebo.subscribed_topics():
            self._gazebo.unsubscribe(topic)
        time.sleep(0.1)  # for one that has begun


def main() -> None:
    """Run the relay."""
    run_node(GazeboRelay, GazeboRelay.disconnect)


if __name__ == "__main__":
    main()
