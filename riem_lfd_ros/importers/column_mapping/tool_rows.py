"""The clock and the frames of the tool's motion in a bag, onto which its other topics are read."""

from functools import cached_property
from typing import Any

import numpy as np

from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.transforms import message_seconds
from riem_lfd_ros.importers.formats.bags import TF_TYPES, Bag
from riem_lfd_ros.importers.formats.tf_tree import TfTree
from riem_lfd_ros.importers.options import ReadOptions
from riem_lfd_ros.importers.samples import Samples
from riem_lfd_ros.text import frame_name

SAME_CLOCK = 1.0  # seconds by which two topics' delays may differ, if one clock stamps both


class ToolRows:
    """`times` are the (N,) seconds of the tool's samples, whose poses are in `base_frame`."""

    def __init__(self, bag: Bag, tool: Samples, received: Array, options: ReadOptions) -> None:
        """`received` is (N,): when the bag received each of the tool's samples."""
        self._bag, self._topic = bag, bag.find(options.topic)
        stamps = tool.clocks[0].stamps if tool.clocks else received
        stamped = stamps > 0
        runs = stamped.any() and np.ptp(stamps[stamped]) > 0
        self._delay = float(np.median((received - stamps)[stamped])) if runs else 0.0
        self.times = np.where(stamped & runs, stamps, received - self._delay)
        self.base_frame = options.base_frame or frame_name(tool.frames[-1][0])

    @cached_property
    def tree(self) -> TfTree:
        """The bag's TF: that which the tool was read from, or else the first."""
        trees = [topic for topic in self._bag.topics(TF_TYPES) if not topic.endswith("tf_static")]
        topic = self._topic if self._topic in trees else None
        return self._bag.tf_tree(topic or next(iter(trees), "/tf"))

    def time_of(self, message: Any, received: float) -> float:
        """Return another topic's stamp or, if that is on another clock, its arrival on this one."""
        stamp, arrival = message_seconds(message), received - self._delay
        return stamp if abs(stamp - arrival) <= SAME_CLOCK else arrival
