"""An open ROS 1 or ROS 2 bag: its topics as tables, and its TF tree."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from itertools import islice
from operator import attrgetter
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader

from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.transforms import message_seconds
from riem_lfd_ros.importers.formats.bag_files import reading
from riem_lfd_ros.importers.formats.table import (
    WIDEST_ARRAY,
    ArrayTable,
    Field,
    Table,
    check_size,
    held,
)
from riem_lfd_ros.importers.formats.tf_tree import TfTree
from riem_lfd_ros.importers.formats.unpacking import unpacked_message
from riem_lfd_ros.importers.options import MAX_SAMPLES

POSE_TYPES = {
    "geometry_msgs/msg/Pose",
    "geometry_msgs/msg/PoseStamped",
    "geometry_msgs/msg/PoseWithCovariance",
    "geometry_msgs/msg/PoseWithCovarianceStamped",
    "geometry_msgs/msg/Transform",
    "geometry_msgs/msg/TransformStamped",
    "nav_msgs/msg/Odometry",
}
DETECTOR_TYPES = POSE_TYPES | {"geometry_msgs/msg/PoseArray", "vision_msgs/msg/Detection3DArray"}
STATE_TYPES = {"franka_msgs/msg/FrankaState", "franka_msgs/msg/FrankaRobotState"}
STATE_POSE = "o_t_ee"  # of the many poses in such a message, the measured tool in the base
TF_TYPES = {"tf2_msgs/msg/TFMessage", "tf/msg/tfMessage"}
JOINT_TYPES = {"sensor_msgs/msg/JointState"}
WRENCH_TYPES = {"geometry_msgs/msg/WrenchStamped"}
RECEIVED = "bag_time [s]"  # the last column of each table: when the bag received the message
GLANCE = 500  # messages that are enough to see which frames or joints a topic carries


class Bag:
    """The topics of a bag that hold messages.

    Attributes:
        types: Each one's message type.
    """

    def __init__(self, reader: AnyReader) -> None:
        self._reader = reader
        self.types = {c.topic: c.msgtype for c in reader.connections if c.msgcount}

    def topics(self, types: set[str]) -> list[str]:
        """Return the topics of these types, in order of name."""
        return sorted(topic for topic, kind in self.types.items() if kind in types)

    def find(self, name: str) -> str | None:
        """Return the topic with this name, with or without a leading slash."""
        return next((t for t in self.types if t.lstrip("/") == name.lstrip("/")), None)

    def messages(self, topic: str) -> Iterator[tuple[float, Any]]:
        """Yield each message of a topic, with the time at which the bag received it."""
        connections = [c for c in self._reader.connections if c.topic == topic]
        if (count := sum(c.msgcount for c in connections)) > MAX_SAMPLES:
            raise DemonstrationError(
                f"{topic} has {count:,} messages, more than the limit of {MAX_SAMPLES:,}"
            )
        if self.types[topic] not in self._reader.typestore.fielddefs:
            raise DemonstrationError(
                f"it has no definition of {self.types[topic]}, as bags from Humble and before have "
                "none; on a system that has the type, `ros2 bag convert` it to MCAP"
            )
        with reading():
            for connection, received, raw in self._reader.messages(connections):
                # A ROS 1 message may begin with any bytes, and is never compressed alone.
                data = unpacked_message(raw) if self._reader.is2 else raw
                yield received * 1e-9, self._reader.deserialize(data, connection.msgtype)

    def joint_names(self, topic: str) -> list[str]:
        """Return the joints that the first messages of a `JointState` topic name."""
        early = islice(self.messages(topic), GLANCE)
        return list(dict.fromkeys(name for _, message in early for name in message.name))

    def tf_tree(self, topic: str, most: int | None = None) -> TfTree:
        """Return the tree on a TF topic and its static twin, from `most` messages of each."""
        tree = TfTree()
        for name in self.topics(TF_TYPES):
            if name.lstrip("/") in (topic.lstrip("/"), f"{topic.lstrip('/')}_static"):
                for number, (received, message) in enumerate(islice(self.messages(name), most), 1):
                    tree.add(message, number, received, static=name != topic)
        return tree

    def table(self, topic: str) -> Table:
        """Return a row for each message, and a column for each field or each joint's position."""
        is_joints = self.types[topic] in JOINT_TYPES
        received, columns = self._joints(topic) if is_joints else self._fields(topic)
        table = ArrayTable(len(received), columns | {RECEIVED: held(np.array(received))})
        table.place_name, table.sparse = "message", is_joints
        return table

    def _joints(self, topic: str) -> tuple[array, dict[str, Field]]:
        received, stamps = array("d"), array("d")
        joints: dict[str, array] = defaultdict(lambda: array("d"))
        for row, (time, message) in enumerate(self.messages(topic)):
            received.append(time)
            stamps.append(message_seconds(message))
            for name, position in zip(message.name, message.position.tolist(), strict=False):
                joints[name].extend((row, position))
            check_size(row, len(joints))
        columns = {"header.stamp [s]": held(np.array(stamps))}
        for name, pairs in joints.items():
            column = np.full(len(received), np.nan)
            column[np.array(pairs[::2], int)] = pairs[1::2]
            columns[name] = held(column)
        return received, columns

    def _fields(self, topic: str) -> tuple[array, dict[str, Field]]:
        received = array("d")
        columns: list[tuple[str, int, Any, Any]] = []
        for time, message in self.messages(topic):
            if not received:
                columns = [
                    (
                        path,
                        np.size(value),
                        attrgetter(path),
                        [] if type(value) is str else array("d"),
                    )
                    for path, value in _leaves(message, self.types[topic] in STATE_TYPES)
                ]
                width = sum(size for _, size, _, _ in columns)
            received.append(time)
            if len(received) % GLANCE == 0:
                check_size(len(received), width)
            for _, size, get, values in columns:
                if isinstance(value := get(message), np.ndarray):
                    values.extend(value.tolist() if value.size == size else [np.nan] * size)
                else:
                    values.append(value)
        return received, {
            path: held(
                np.array(values, object if type(values) is list else float).reshape(-1, size)
            )
            for path, size, _, values in columns
        }


def _leaves(message: Any, is_state: bool, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the dotted name and the value of each number, text and short array in a message."""
    names = [field.name for field in fields(message) if not field.name.startswith("__")]
    if is_state and (pose := next((name for name in names if name.lower() == STATE_POSE), "")):
        names = [pose] if hasattr(getattr(message, pose), "header") else ["header", pose]
    for name in names:
        value = getattr(message, name, None)
        if is_dataclass(value):
            yield from _leaves(value, False, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray):
            if 0 < value.size <= WIDEST_ARRAY and "covariance" not in name:
                yield prefix + name, value
        elif isinstance(value, int | float | str):
            yield prefix + name, value
