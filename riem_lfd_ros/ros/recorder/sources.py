"""Where the recorder's poses of the tool come from, and why none do."""

import math
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

from riem_lfd_ros.geometry.transforms import message_pose
from riem_lfd_ros.ros.common.frames import FrameError, FrameLink, Frames
from riem_lfd_ros.ros.common.running import PolledGroup, waiting_messages
from riem_lfd_ros.ros.recorder.recording import Sample
from riem_lfd_ros.text import listed

STALE_SECONDS = 1.0
QUEUE = 4000  # messages: four seconds at 1 kHz
POSE_TYPE = "geometry_msgs/msg/PoseStamped"


def any_publisher(depth: int) -> QoSProfile:
    """Return a QoS that matches every publisher, and can never hold up a robot's control loop."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


def age(moment: float) -> float:
    """Return the seconds since a `time.monotonic()`, which runs whatever ROS's clocks do."""
    return time.monotonic() - moment


def published_topics(node: Node, kind: str) -> str:
    """Name the topics on which a type of `geometry_msgs` is published, for a message."""
    topics = [
        name
        for name, types in node.get_topic_names_and_types()
        if f"geometry_msgs/msg/{kind}" in types and node.count_publishers(name)
    ]
    return f"{kind} topics: {listed(topics) or 'none'}"


class PoseSource(ABC):
    """Passes each pose on, and remembers the latest two that are valid."""

    frames: Frames  # `catch_up` keeps it up to date

    def __init__(self, node: Node, on_sample: Callable[[Sample], None]) -> None:
        self.node, self._on_sample = node, on_sample
        self.latest: deque[Sample] = deque(maxlen=2)
        self._heard = self._heard_valid = self._stamp_rose = self._arrival_rose = -math.inf

    @property
    def stamped(self) -> bool:
        """Whether the poses carry stamps that advance."""
        return age(self._stamp_rose) < STALE_SECONDS and all(s.stamp for s in self.latest)

    def silence(self) -> str:
        """Return why no valid poses arrive, or nothing if they do."""
        if age(self._heard_valid) < STALE_SECONDS and len(self.latest) == 2:
            return ""
        if age(self._heard) < STALE_SECONDS <= age(self._heard_valid):
            return "the poses that arrive hold NaN, or a quaternion that is not of unit length"
        return self._explain_silence()

    def problem(self) -> str:
        """Return why a recording cannot start now, or nothing."""
        if reason := self.silence() or self.conflict():
            return reason
        timed = age(self._arrival_rose) < STALE_SECONDS and all(s.arrival for s in self.latest)
        if not (self.stamped or timed):
            return "the poses' stamps do not advance, and neither does /clock (use_sim_time is on)"
        if not self.latest[-1].frame:
            return "the poses have an empty frame_id; set base_frame to name their frame"
        return ""

    def conflict(self) -> str:
        """Return why the poses that arrive are not one motion in the right frame, or nothing."""
        return ""

    @abstractmethod
    def catch_up(self) -> None:
        """Pass on whatever has arrived and still waits in a queue."""

    @abstractmethod
    def _explain_silence(self) -> str: ...

    def _accept(self, sample: Sample) -> None:
        now = self._heard = time.monotonic()
        if sample.valid:
            last = self.latest[-1] if self.latest else sample
            is_stale = now - self._heard_valid > STALE_SECONDS
            if is_stale or sample.stamp < last.stamp or sample.frame != last.frame:
                self.latest.clear()
            elif sample.stamp > last.stamp:
                self._stamp_rose = now
            if sample.arrival > last.arrival:
                self._arrival_rose = now
            self._heard_valid = now
            self.latest.append(sample)
        self._on_sample(sample)

    def _pose_topics(self) -> str:
        return published_topics(self.node, "PoseStamped")


class TopicSource(PoseSource):
    """Every message of a `PoseStamped` topic, moved into the base frame through TF."""

    def __init__(
        self, node: Node, on_sample: Callable[[Sample], None], topic: str, base_frame: str
    ) -> None:
        super().__init__(node, on_sample)
        self._base_frame = base_frame
        self.frames = Frames(node, lambda: None, depth=QUEUE)
        self._to_base = FrameLink(self.frames)
        self._simulated = node.get_parameter("use_sim_time").value
        self._number: int | None = None
        self._restarts = deque([-math.inf] * 3, maxlen=3)
        with_info: Callable[..., None] = self._on_message  # rclpy's hints know only one argument
        # The middleware notes a message's arrival, but not in simulated time.
        group = None if self._simulated else PolledGroup()
        self._subscription = node.create_subscription(
            PoseStamped, topic, with_info, any_publisher(QUEUE), callback_group=group
        )
        self.topic = self._subscription.topic_name

    def conflict(self) -> str:
        # Each publisher numbers its own messages, so the numbers of two keep falling.
        if age(self._restarts[0]) < STALE_SECONDS:
            return f"{self.topic} has several publishers, whose poses would be mixed"
        frame = self.latest[-1].frame if self.latest else self._base_frame
        if self._base_frame not in ("", frame):
            return (
                f"{self.topic} is in frame {frame!r}, but base_frame is {self._base_frame!r}: "
                + self._to_base.problem
            )
        return ""

    def catch_up(self) -> None:
        self.frames.catch_up()
        for message, info in waiting_messages(self._subscription):
            self._take(message, info)

    def _on_message(self, message: PoseStamped, info: dict[str, Any]) -> None:
        self._take(message, info)
        self.catch_up()

    def _take(self, message: PoseStamped, info: dict[str, Any]) -> None:
        number, last = info.get("publication_sequence_number"), self._number
        self._number, missed = number, None
        if number is not None and last is not None:
            if number <= last:
                self._restarts.append(time.monotonic())
            missed = number - last - 1 if age(self._restarts[-1]) > STALE_SECONDS else 0
        if self._simulated:
            arrival = self.node.get_clock().now().nanoseconds
        else:
            arrival = info.get("received_timestamp") or time.time_ns()
        header = message.header
        frame = header.frame_id.lstrip("/") or self._base_frame
        stamp = header.stamp.sec * 10**9 + header.stamp.nanosec
        pose, base = message_pose(message), self._base_frame
        if base not in ("", frame) and (link := self._to_base.at(base, frame, stamp)):
            pose, frame = tuple(link.apply(np.array(pose)).tolist()), base
        self._accept(Sample(pose, frame, stamp, arrival, missed))

    def _explain_silence(self) -> str:
        topics = dict(self.node.get_topic_names_and_types())
        others = [kind for kind in topics.get(self.topic, []) if kind != POSE_TYPE]
        if others:
            return f"{self.topic} is {listed(others)}, not PoseStamped; {self._pose_topics()}"
        return f"no poses arrive on {self.topic}; {self._pose_topics()}"


class TfSource(PoseSource):
    """The tool's pose in the base, each time that TF has a newer one."""

    def __init__(
        self, node: Node, on_sample: Callable[[Sample], None], base_frame: str, tool_frame: str
    ) -> None:
        super().__init__(node, on_sample)
        self._base, self._tool = base_frame, tool_frame
        self.frames = Frames(node, self._on_tf, depth=QUEUE)
        self._stamp, self._advanced, self._failed = 0, time.monotonic(), -math.inf

    def catch_up(self) -> None:
        self.frames.catch_up()

    def _on_tf(self) -> None:
        if not (self._base and self._tool) or age(self._failed) < 0.1:  # a failure is slow
            return
        try:
            transform = self.frames.lookup(self._base, self._tool)
        except FrameError:
            self._failed = time.monotonic()
            return
        if transform.nanoseconds != self._stamp:
            self._stamp, self._advanced = transform.nanoseconds, time.monotonic()
            self._accept(Sample(tuple(transform.pose.tolist()), self._base, self._stamp, 0, None))
        elif age(self._advanced) > 2 * STALE_SECONDS:
            # After a simulation restarts, tf2 takes every transform for an old one.
            self.frames.clear()
            self._advanced = time.monotonic()

    def _explain_silence(self) -> str:
        if not (self._base and self._tool):
            seen = listed(self.frames.names(), 60) or "none"
            return (
                "set base_frame and tool_frame, or pose_topic and tool_frame; "
                f"TF frames: {seen}; {self._pose_topics()}"
            )
        try:
            self.frames.lookup(self._base, self._tool)
        except FrameError as error:
            return f"{error}; {self._pose_topics()}"
        return f"TF has {self._tool!r} in {self._base!r}, but its stamp does not advance"
