"""Where objects were last seen. Each is a TF frame, or else a topic under `riem_lfd/objects`."""

import math
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from geometry_msgs.msg import PoseStamped
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from riem_lfd_ros.demonstrations.objects import MAX_OBJECTS, OBJECTS_TOPIC, object_name
from riem_lfd_ros.errors import Code, DemonstrationError, PlanError, SettingsError
from riem_lfd_ros.geometry.poses import UNIT_TOLERANCE, Array
from riem_lfd_ros.geometry.transforms import message_pose
from riem_lfd_ros.ros.common.frames import FrameError, Frames

TF_RETRY_SECONDS = 0.25  # a lookup that fails is slow
# The first hears any publisher; the second also what a latched one sent before this node started.
SUBSCRIPTIONS = (
    QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT),
    QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL),
)


def declare_objects(node: Node, description: str) -> list[str]:
    """Declare the parameter `objects`, a list or text with commas, and return its names.

    Raises:
        SettingsError: One could not name an object in a recording.
    """
    descriptor = ParameterDescriptor(description=description, dynamic_typing=True, read_only=True)
    given = node.declare_parameter("objects", "", descriptor).value or ""
    if not isinstance(given, list):
        given = [name.strip(" '\"") for name in str(given).strip(" []").split(",")]
    try:
        names = list(dict.fromkeys(object_name(name) for name in given if name != ""))
    except DemonstrationError as error:
        raise SettingsError(f"parameter objects: {error}") from error
    if len(names) > MAX_OBJECTS:
        raise SettingsError(f"parameter objects has more than the limit of {MAX_OBJECTS} names")
    return names


class Sighting(NamedTuple):
    """An object as it was seen once. A pose that is sent again with its old stamp is no new one.

    Attributes:
        pose: (7,) x y z qx qy qz qw in the base frame, with the camera where it was then.
        stamp: When, in nanoseconds: its own stamp, or the node's time if it came with none.
        fixed: Whether it is a static TF frame, which never ages.
    """

    pose: Array
    stamp: int
    fixed: bool = False

    def age(self, now: int) -> float:
        """Return the seconds from it to `now`, which is in nanoseconds."""
        return 0.0 if self.fixed else (now - self.stamp) * 1e-9


@dataclass
class _Track:
    topic: str = ""
    message: PoseStamped | None = None
    stamp: int = 0
    unread: bool = False
    sighting: Sighting | None = None
    base_frame: str = ""
    from_tf: bool = False
    tf_failed: float = -math.inf


class ObjectListener:
    """The latest sighting of each watched object. No call waits."""

    def __init__(
        self, node: Node, frames: Frames, on_message: Callable[[str], None] = lambda _: None
    ) -> None:
        """`on_message(name)` is called for each new pose on a topic; TF must be polled."""
        self._node, self._frames, self._on_message = node, frames, on_message
        self._tracks: dict[str, _Track] = {}

    def watch(self, names: Iterable[str]) -> None:
        """Listen for these objects too. One whose name is no topic name can only be a frame."""
        for name in names:
            if name not in self._tracks:
                self._tracks[name] = _Track()
                with suppress(InvalidTopicNameException):
                    self._subscribe(name)

    def latest(self, name: str, base_frame: str) -> Sighting:
        """Return a watched object's last sighting, however old: the very same until there is a new.

        Call it every few seconds at least, since TF forgets where the camera was.

        Raises:
            PlanError: `OBJECT_MISSING` if it was never seen, `FRAME` if its newest pose cannot
                be taken to `base_frame`.
        """
        track = self._tracks[name]
        if track.base_frame != base_frame:
            track.base_frame, track.sighting = base_frame, None
            track.unread, track.tf_failed = track.message is not None, -math.inf
        self._read_tf(name, track)
        if track.unread and not track.from_tf:
            self._read_message(name, track)
        if track.sighting is None:
            places = f"TF has no frame {name!r} in {base_frame!r}"
            places += f", and no valid pose has arrived on {track.topic}" if track.topic else ""
            raise PlanError(Code.OBJECT_MISSING, f"{name} was not seen: {places}", object=name)
        return track.sighting

    def _subscribe(self, name: str) -> None:
        track = self._tracks[name]

        def on_pose(message: PoseStamped) -> None:
            pose = message_pose(message)
            stamp = message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
            # Trackers send zeros or NaN for a body that they have lost.
            valid = abs(math.hypot(*pose[3:]) - 1) <= UNIT_TOLERANCE and math.isfinite(sum(pose))
            if valid and not (stamp and message == track.message):
                track.message, track.unread = message, True
                track.stamp = stamp or self._node.get_clock().now().nanoseconds
                self._on_message(name)

        for qos in SUBSCRIPTIONS:
            quiet = SubscriptionEventCallbacks(use_default_callbacks=False)
            track.topic = self._node.create_subscription(
                PoseStamped, f"{OBJECTS_TOPIC}/{name}", on_pose, qos, event_callbacks=quiet
            ).topic_name

    def _read_tf(self, name: str, track: _Track) -> None:
        if not self._frames.available or time.monotonic() - track.tf_failed < TF_RETRY_SECONDS:
            return
        try:
            found = self._frames.lookup(track.base_frame, name)
        except FrameError:
            track.tf_failed = time.monotonic()
            return
        last, track.from_tf = track.sighting, True
        if last is None or last.stamp != found.nanoseconds or (last.pose != found.pose).any():
            track.sighting = Sighting(found.pose, found.nanoseconds, found.nanoseconds == 0)

    def _read_message(self, name: str, track: _Track) -> None:
        assert track.message is not None
        pose = np.array(message_pose(track.message))
        pose[3:] /= np.linalg.norm(pose[3:])
        frame = track.message.header.frame_id or track.base_frame
        try:
            camera = self._frames.lookup(track.base_frame, frame, track.stamp)
        except FrameError as error:
            raise PlanError(
                Code.FRAME, f"the pose on {track.topic} cannot be used: {error}", object=name
            ) from error
        track.sighting, track.unread = Sighting(camera.apply(pose), track.stamp), False
