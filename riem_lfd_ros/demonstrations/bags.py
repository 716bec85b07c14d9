"""Read poses from ROS 1 and ROS 2 bags: a pose topic, odometry, or a chain of TF links."""

import re
from array import array
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from riem_lfd_ros.demonstrations.gripper import franka_fingers, summed_positions
from riem_lfd_ros.demonstrations.options import MAX_SAMPLES, ReadOptions, listed
from riem_lfd_ros.demonstrations.samples import Samples
from riem_lfd_ros.demonstrations.stamps import Clock
from riem_lfd_ros.demonstrations.tf_tree import TfTree
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.transforms import message_pose, message_seconds

POSE_TYPES = {
    "geometry_msgs/msg/Pose",
    "geometry_msgs/msg/PoseStamped",
    "geometry_msgs/msg/PoseWithCovariance",
    "geometry_msgs/msg/PoseWithCovarianceStamped",
    "geometry_msgs/msg/Transform",
    "geometry_msgs/msg/TransformStamped",
    "nav_msgs/msg/Odometry",
}
TF_TYPES = {"tf2_msgs/msg/TFMessage", "tf/msg/tfMessage"}
JOINT_TYPES = {"sensor_msgs/msg/JointState"}
URI_MARK = re.compile(r"[#?]|%[0-9a-fA-F]{2}")
GLANCE = 500  # messages that are enough to see which frames or joints a topic carries


def read_bag(path: Path, options: ReadOptions) -> Samples:
    """Return the samples in a bag file or folder."""
    with ExitStack() as stack:
        path = stack.enter_context(_plainly_named(path))
        with _reading():
            # Bags from Humble and before hold no type definitions.
            reader = AnyReader([path], default_typestore=get_typestore(Stores.ROS2_HUMBLE))
            bag = _Bag(stack.enter_context(reader))
        topic = bag.choose_topic(options)
        if topic in bag.topics(TF_TYPES):
            samples, received = bag.tf_tree(topic).samples(options)
        else:
            samples, received = bag.pose_samples(topic)
        return replace(samples, gripper=bag.gripper_widths(received), gripper_unit="m")


@contextmanager
def _plainly_named(path: Path) -> Iterator[Path]:
    """Yield the bag, through a link where `rosbags` would misread its path.

    It takes a folder named `.bag` for a ROS 1 file, and gives SQLite the path as an unquoted URI.
    """
    for part in path.glob("*.db3"):
        if URI_MARK.search(part.name):
            raise DemonstrationError(
                f"a #, ? or % in {part.name} keeps this folder from opening; name that file instead"
            )
    if not (URI_MARK.search(str(path)) or (path.is_dir() and path.suffix == ".bag")):
        yield path
        return
    with TemporaryDirectory() as folder:
        link = Path(folder, "bag" if path.is_dir() else f"bag{path.suffix}")
        link.symlink_to(path.absolute())
        yield link


@contextmanager
def _reading() -> Iterator[None]:
    """Name a damaged bag as such: SQLite, MCAP and each decompressor have their own errors."""
    try:
        yield
    except Exception as error:
        reason = " ".join(str(error).split())[:200] or type(error).__name__
        raise DemonstrationError(
            f"the bag cannot be read ({reason}); if its recording was cut off, mend it with "
            "`ros2 bag reindex`, `mcap recover` or `rosbag reindex`"
        ) from error


class _Bag:
    """An open bag."""

    def __init__(self, reader: AnyReader) -> None:
        self.reader = reader

    def topics(self, types: set[str]) -> list[str]:
        found = self.reader.connections
        return sorted({c.topic for c in found if c.msgtype in types and c.msgcount})

    def messages(self, topic: str) -> Iterator[tuple[float, Any]]:
        """Yield each message of a topic, with the time at which the bag received it."""
        connections = [c for c in self.reader.connections if c.topic == topic]
        if (count := sum(c.msgcount for c in connections)) > MAX_SAMPLES:
            raise DemonstrationError(
                f"{topic} has {count:,} messages, more than the limit of {MAX_SAMPLES:,}"
            )
        with _reading():
            for connection, received, raw in self.reader.messages(connections):
                yield received * 1e-9, self.reader.deserialize(raw, connection.msgtype)

    def choose_topic(self, options: ReadOptions) -> str:
        poses = self.topics(POSE_TYPES)
        trees = [topic for topic in self.topics(TF_TYPES) if not topic.endswith("tf_static")]
        if not poses + trees:
            held = {f"{c.topic} ({c.msgtype})" for c in self.reader.connections if c.msgcount}
            raise DemonstrationError(
                f"it has no pose, odometry or TF messages; it has {listed(sorted(held)) or 'none'}"
            )
        if options.topic:
            fitting = [t for t in poses + trees if t.lstrip("/") == options.topic.lstrip("/")]
        else:
            fitting = poses + trees
        if len(fitting) == 1:
            return fitting[0]

        frames = {topic: self.tf_tree(topic, GLANCE).frames() for topic in trees}
        asked = {options.base_frame, options.tool_frame}
        joining = [topic for topic in trees if asked <= set(frames[topic])]
        if len(joining) == 1 and not options.topic:
            return joining[0]
        choices = [f"--topic {topic}" for topic in poses] + [
            f"--topic {topic} with --base-frame and --tool-frame from {listed(names, 100)}"
            for topic, names in frames.items()
        ]
        problem = "it holds several motions" if fitting else f"it has no poses on {options.topic}"
        raise DemonstrationError(f"{problem}; choose {', or '.join(choices)}")

    def tf_tree(self, topic: str, most: int | None = None) -> TfTree:
        tree = TfTree()
        for name in self.topics(TF_TYPES):
            if name.lstrip("/") in (topic.lstrip("/"), f"{topic.lstrip('/')}_static"):
                for number, (received, message) in enumerate(islice(self.messages(name), most), 1):
                    tree.add(message, number, received, static=name != topic)
        return tree

    def pose_samples(self, topic: str) -> tuple[Samples, Array]:
        """Return a topic's poses, and when they arrived."""
        values, frame_numbers = array("d"), array("q")
        frames: dict[tuple[str, str], int] = {}
        for received, message in self.messages(topic):
            values.extend((received, message_seconds(message), *message_pose(message)))
            base = message.header.frame_id if hasattr(message, "header") else ""
            pair = (base, getattr(message, "child_frame_id", ""))
            frame_numbers.append(frames.setdefault(pair, len(frames)))
        table = np.frombuffer(values).reshape(-1, 9)
        samples = Samples(
            table[:, 2:],
            np.arange(1, len(table) + 1),
            [Clock(table[:, 1], "s"), Clock(table[:, 0], "s")],
            list(frames),
            np.array(frame_numbers),
            from_bag=True,
        )
        return samples, table[:, 0]

    def gripper_widths(self, at: Array) -> Array | None:
        """Return the width of the bag's one Franka hand at those times of arrival."""
        hands: dict[str, tuple[str, list[str]]] = {}
        # The hand's own topic has the longer name, and is fresher than a merged /joint_states.
        for topic in sorted(self.topics(JOINT_TYPES), key=len):
            for _, message in islice(self.messages(topic), GLANCE):
                if fingers := franka_fingers(message.name):
                    hands[fingers[0]] = topic, fingers
                    break
        if len(hands) != 1:
            return None
        ((topic, fingers),) = hands.values()
        values = array("d")
        for received, message in self.messages(topic):
            if (width := summed_positions(fingers, message.name, message.position)) is not None:
                values.extend((received, width))
        if not values:
            return None
        times, widths = np.frombuffer(values).reshape(-1, 2).T
        return widths[np.maximum(np.searchsorted(times, at, side="right") - 1, 0)]
