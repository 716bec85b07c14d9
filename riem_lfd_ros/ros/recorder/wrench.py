"""Where the recorder's wrenches come from, and why none do."""

import math
import time

import numpy as np
from geometry_msgs.msg import WrenchStamped
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node

from riem_lfd_ros.demonstrations.wrenches import WRENCH_SIGNS, about_tool, acts_on, message_wrench
from riem_lfd_ros.errors import SettingsError
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.transforms import invert
from riem_lfd_ros.ros.common.frames import FrameLink, Frames
from riem_lfd_ros.ros.common.running import PolledGroup, waiting_messages
from riem_lfd_ros.ros.messages import nanoseconds
from riem_lfd_ros.ros.recorder.recording import Sample
from riem_lfd_ros.ros.recorder.sources import (
    QUEUE,
    STALE_SECONDS,
    age,
    any_publisher,
    published_topics,
)
from riem_lfd_ros.text import listed


class WrenchSource:
    """`latest` is the wrench (6,) on the tool, in the tool's frame; None until there is one."""

    def __init__(
        self, node: Node, frames: Frames, topic: str, target: str, kept: int = QUEUE
    ) -> None:
        """`target` is what the topic's wrench acts on, or `auto`. Raises `SettingsError`."""
        if target not in ("auto", *WRENCH_SIGNS):
            raise SettingsError(
                f"wrench_acts_on must be auto, {listed(WRENCH_SIGNS)}, got {target!r}"
            )
        try:
            self._subscription = node.create_subscription(
                WrenchStamped,
                topic,
                lambda _: None,
                any_publisher(kept),
                callback_group=PolledGroup(),
            )
        except InvalidTopicNameException as error:
            raise SettingsError(f"wrench_topic {topic!r} is not a valid topic name") from error
        self._node, self._topic, self._link = node, self._subscription.topic_name, FrameLink(frames)
        self._sign = WRENCH_SIGNS[acts_on(self._topic) if target == "auto" else target]
        self._heard = -math.inf
        self.latest: Array | None = None

    def problem(self) -> str:
        """Return why no wrench can be recorded, or nothing."""
        if age(self._heard) < STALE_SECONDS:
            return ""
        if self._link.problem:
            return f"the wrench on {self._topic} cannot be used: {self._link.problem}"
        others = published_topics(self._node, "WrenchStamped")
        return f"no valid wrench arrives on {self._topic}; {others}"

    def catch_up(self, tool: Sample, tool_frame: str) -> list[tuple[int, Array]]:
        """Return the stamp and the wrench of each new reading, given the tool's pose."""
        arrived = [message for message, _ in waiting_messages(self._subscription)]
        messages = [message for message in arrived if math.isfinite(sum(message_wrench(message)))]
        if not messages:
            return []
        frame = messages[-1].header.frame_id.lstrip("/")
        if frame == tool.frame:
            sensor_in_tool = invert(np.array(tool.pose))
        elif link := self._link.at(tool_frame, frame):
            sensor_in_tool = link.pose
        else:
            return []
        messages = [message for message in messages if message.header.frame_id.lstrip("/") == frame]
        wrenches = self._sign * about_tool(
            sensor_in_tool, np.array([*map(message_wrench, messages)])
        )
        self.latest, self._heard = wrenches[-1], time.monotonic()
        stamps = [nanoseconds(message.header.stamp) for message in messages]
        return list(zip(stamps, wrenches, strict=True))
