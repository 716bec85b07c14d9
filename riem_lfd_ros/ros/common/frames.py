"""Look up transforms through tf2_ros, where it is installed. No call waits."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import yaml
from rclpy.clock import JumpThreshold
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.time import Time

from riem_lfd_ros.errors import RiemLfdError
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.transforms import compose, message_pose
from riem_lfd_ros.ros.common.running import PolledGroup, waiting_messages

try:
    import tf2_ros
except ImportError:
    tf2_ros = None

TF_INSTALLED = tf2_ros is not None
TF_RETRY_SECONDS = 0.25  # a lookup that fails is slow
NO_TF = "tf2_ros is not installed (ROS 2 has it as ros-jazzy-tf2-ros-py)"


class FrameError(RiemLfdError):
    """No transform joins two frames. The message names both."""


@dataclass(frozen=True)
class Transform:
    """The pose (7,) of one frame in another, and its stamp: 0 ns where every link is static."""

    pose: Array
    nanoseconds: int

    def apply(self, poses: Array) -> Array:
        """Return poses (..., 7) of the source frame in the target frame."""
        return compose(self.pose, poses)


class Frames:
    """A node's view of the TF tree, which fills as the node spins."""

    def __init__(
        self, node: Node, on_update: Callable[[], None] | None = None, depth: int = 100
    ) -> None:
        """Listen to TF with a queue of `depth` messages.

        With `on_update`, only `catch_up` takes them in, and it calls that after each.
        """
        self.available = TF_INSTALLED
        if not self.available:
            return

        self._on_update, self._buffer = on_update, tf2_ros.Buffer()
        self._listener = tf2_ros.TransformListener(self._buffer, node, qos=depth)
        if on_update is not None:
            self._listener.tf_sub.callback_group = PolledGroup()
        # When a simulation restarts, tf2 would keep the old run's transforms as the latest.
        restart = JumpThreshold(min_forward=None, min_backward=Duration(seconds=-0.5))
        self._on_restart = node.get_clock().create_jump_callback(
            restart, post_callback=lambda _: self.clear()
        )

    def catch_up(self) -> None:
        """Take in every message that waits on /tf."""
        if self.available:
            for message, _ in waiting_messages(self._listener.tf_sub):
                self._listener.callback(message)
                if self._on_update is not None:
                    self._on_update()

    def clear(self) -> None:
        """Forget every transform but the static ones."""
        if self.available:
            self._buffer.clear()

    def lookup(self, target: str, source: str, stamp: int = 0) -> Transform:
        """Return the pose of `source` in `target`, or raise `FrameError`.

        It is that at `stamp` nanoseconds; the latest where that is 0 or TF has yet to reach it.
        """
        target, source = target.lstrip("/"), source.lstrip("/")
        if target == source:
            return Transform(np.array([0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0]), 0)
        problem = f"no transform from frame {source!r} to frame {target!r}"
        if not self.available:
            raise FrameError(f"{problem}: {NO_TF}")
        try:
            found = self._buffer.lookup_transform_core(target, source, Time())
            if 0 < stamp < Time.from_msg(found.header.stamp).nanoseconds:
                found = self._buffer.lookup_transform_core(target, source, Time(nanoseconds=stamp))
        except tf2_ros.TransformException as error:
            names = self.names()
            reason = f"TF has {', '.join(names)}" if names else "nothing has arrived on TF"
            if target in names and source in names:
                reason = " ".join(str(error).split())
            raise FrameError(f"{problem}: {reason}") from error
        pose = np.array(message_pose(found))
        return Transform(pose, Time.from_msg(found.header.stamp).nanoseconds)

    def transform(self, poses: Array, source: str, target: str) -> Array:
        """Return poses (..., 7), given in `source`, in `target`, or raise `FrameError`."""
        return self.lookup(target, source).apply(poses)

    def names(self) -> list[str]:
        """Return the frames that TF has shown."""
        if not self.available:
            return []
        try:
            links = yaml.load(self._buffer.all_frames_as_yaml(), yaml.BaseLoader) or {}
        except yaml.YAMLError:  # tf2 does not quote frame names
            return []
        return sorted({*links, *(link["parent"] for link in links.values())})


class FrameLink:
    """Looks up the transform for each message of a fast topic. `problem` says why there is none."""

    def __init__(self, frames: Frames) -> None:
        self.problem = ""
        self._frames, self._failed = frames, -math.inf

    def at(self, target: str, source: str, stamp: int = 0) -> Transform | None:
        """Return what `Frames.lookup` does, or None if that fails or has just failed."""
        if time.monotonic() - self._failed < TF_RETRY_SECONDS:
            return None
        try:
            found = self._frames.lookup(target, source, stamp)
        except FrameError as error:
            self.problem, self._failed = str(error), time.monotonic()
            return None
        self.problem = ""
        return found
