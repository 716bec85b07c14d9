"""Where objects were last seen. Each is a TF frame, or else a detector's topic."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from geometry_msgs.msg import PoseArray, PoseStamped
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.validate_topic_name import validate_topic_name

from riem_lfd_ros.demonstrations.detections import (
    classified,
    detected_poses,
    detection_header,
    is_detection,
    topic_and_class,
)
from riem_lfd_ros.demonstrations.objects import MAX_OBJECTS, OBJECTS_TOPIC, object_name
from riem_lfd_ros.errors import Code, DemonstrationError, PlanError, SettingsError
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.ros.common.frames import FrameError, FrameLink, Frames
from riem_lfd_ros.ros.common.running import steady_clock
from riem_lfd_ros.ros.common.subscriber import DISCOVERY_SECONDS, Subscriber
from riem_lfd_ros.text import listed

MESSAGE_TYPES = [PoseStamped, PoseArray]
with suppress(ImportError):
    from vision_msgs.msg import Detection3DArray

    MESSAGE_TYPES.append(Detection3DArray)

ANY_PUBLISHER = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)


def declare_objects(node: Node, description: str) -> dict[str, str]:
    """Declare the parameter `objects`: `NAME` or `NAME=SOURCE`, in a list or with commas between.

    Returns:
        Each name's source, which is empty where none is stated.

    Raises:
        SettingsError: One could not name an object in a recording, or has two sources.
    """
    descriptor = ParameterDescriptor(description=description, dynamic_typing=True, read_only=True)
    given = node.declare_parameter("objects", "", descriptor).value or ""
    if not isinstance(given, list):
        given = [name.strip(" '\"") for name in str(given).strip(" []").split(",")]
    sources: dict[str, str] = {}
    for entry in filter(None, map(str, given)):
        name, _, source = map(str.strip, entry.partition("="))
        try:
            if sources.setdefault(object_name(name), source) != source:
                raise SettingsError(f"parameter objects gives {name} two sources")
        except DemonstrationError as error:
            raise SettingsError(f"parameter objects: {error}") from error
    if len(sources) > MAX_OBJECTS:
        raise SettingsError(f"parameter objects has more than the limit of {MAX_OBJECTS} names")
    return sources


class Sighting(NamedTuple):
    """An object as it was seen once. A pose that is sent again with its old stamp is no new one.

    Attributes:
        poses: (K, 7) x y z qx qy qz qw in the base frame, with the camera where it was then: one
            for each part of this kind in view, in the detector's order. K is 1 or more.
        stamp: When, in nanoseconds: its own stamp, or the node's time if it came with none.
        fixed: Whether it is a static TF frame, which never ages.
    """

    poses: Array
    stamp: int
    fixed: bool = False

    def age(self, now: int) -> float:
        """Return the seconds from it to `now`, which is in nanoseconds."""
        return 0.0 if self.fixed else (now - self.stamp) * 1e-9


@dataclass
class _Track:
    frame: str
    class_id: str
    link: FrameLink
    subscriber: Subscriber | None = None
    message: Any = None
    other_classes: tuple[str, ...] = ()
    stamp: int = 0
    unread: bool = False
    sighting: Sighting | None = None
    base_frame: str = ""
    from_tf: bool = False
    at_origin: bool = False


class ObjectListener:
    """The latest sighting of each watched object. No call waits."""

    def __init__(
        self,
        node: Node,
        frames: Frames,
        on_message: Callable[[str], None] = lambda _: None,
        sources: Mapping[str, str] | None = None,
    ) -> None:
        """`on_message(name)` is called for each new pose on a topic; TF must be polled.

        An object with none of the `sources` is the TF frame of its name, or its own topic.
        """
        self._node, self._frames, self._on_message = node, frames, on_message
        self._sources = sources or {}
        self._tracks: dict[str, _Track] = {}
        node.create_timer(DISCOVERY_SECONDS, self._refresh, clock=steady_clock())

    def watch(self, names: Iterable[str]) -> None:
        """Listen for these objects too. A source that is no topic name can only be a frame."""
        for name in names:
            if name not in self._tracks:
                self._tracks[name] = self._new_track(name, self._sources.get(name, ""))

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
            track.unread, track.link = track.message is not None, FrameLink(self._frames)
        self._read_tf(track)
        if track.unread and not track.from_tf:
            self._read_message(name, track)
        if track.sighting is None:
            raise PlanError(
                Code.OBJECT_MISSING, f"{name} was not seen: {_why_unseen(track)}", object=name
            )
        return track.sighting

    def _new_track(self, name: str, source: str) -> _Track:
        topic, class_id = topic_and_class(name, source)
        track = _Track(source or name, class_id, FrameLink(self._frames))

        def on_message(message: Any) -> None:
            header = detection_header(message)
            stamp = header.stamp.sec * 10**9 + header.stamp.nanosec
            if not len(detected_poses(message, class_id)):
                track.other_classes = tuple(
                    {own for own, _ in classified(message)} - {"", class_id}
                )
            elif not (stamp and message == track.message):
                track.message, track.unread = message, True
                track.stamp = stamp or self._node.get_clock().now().nanoseconds
                self._on_message(name)

        # Its own topic is heard at once. A detector's may have any of the types.
        topic, expected = (topic, None) if source else (f"{OBJECTS_TOPIC}/{name}", PoseStamped)
        with suppress(InvalidTopicNameException):
            validate_topic_name(topic)
            track.subscriber = Subscriber(
                self._node, topic, MESSAGE_TYPES, on_message, ANY_PUBLISHER, expected
            )
        return track

    def _refresh(self) -> None:
        for track in list(self._tracks.values()):
            if track.subscriber is not None:
                track.subscriber.refresh()

    def _read_tf(self, track: _Track) -> None:
        if not (found := track.link.at(track.base_frame, track.frame)):
            return
        track.at_origin = not is_detection(found.pose.tolist())
        if track.at_origin:
            return
        last, track.from_tf = track.sighting, True
        if last is None or last.stamp != found.nanoseconds or (last.poses != found.pose).any():
            track.sighting = Sighting(found.pose[None], found.nanoseconds, found.nanoseconds == 0)

    def _read_message(self, name: str, track: _Track) -> None:
        assert track.subscriber is not None
        frame = detection_header(track.message).frame_id or track.base_frame
        try:
            camera = self._frames.lookup(track.base_frame, frame, track.stamp)
        except FrameError as error:
            problem = f"the pose on {track.subscriber.topic} cannot be used: {error}"
            raise PlanError(Code.FRAME, problem, object=name) from error
        poses = camera.apply(detected_poses(track.message, track.class_id))
        track.sighting, track.unread = Sighting(poses, track.stamp), False


def _why_unseen(track: _Track) -> str:
    if track.at_origin:
        return f"TF has {track.frame!r} exactly at {track.base_frame!r}, which is no detection"
    no_frame = f"TF has no frame {track.frame!r} in {track.base_frame!r}"
    if track.subscriber is None:
        return no_frame
    topic = track.subscriber.topic
    if unread := track.subscriber.unread_types:
        return (
            f"{topic} is {listed(unread)}; it reads PoseStamped, PoseArray and, where vision_msgs "
            "is installed, Detection3DArray"
        )
    if track.other_classes:
        return (
            f"{topic} shows no {track.class_id!r}, only {listed(sorted(track.other_classes))}; "
            f"choose a class with NAME={topic}:CLASS"
        )
    return f"{no_frame}, and no valid pose has arrived on {topic}"
