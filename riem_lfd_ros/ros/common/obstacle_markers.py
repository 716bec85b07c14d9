"""Keep the obstacles that `riem_lfd/obstacles` describes. One that is not understood blocks."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from visualization_msgs.msg import Marker, MarkerArray

from riem_lfd_ros.errors import Code, PlanError, RiemLfdError
from riem_lfd_ros.geometry.poses import UNIT_TOLERANCE
from riem_lfd_ros.geometry.solids import MAX_OBSTACLES, UPRIGHT, Box, Cylinder, Obstacle, Sphere
from riem_lfd_ros.ros.common.frames import Frames, Transform
from riem_lfd_ros.ros.messages import from_pose, nanoseconds

OBSTACLES_TOPIC = "riem_lfd/obstacles"
LISTS = {Marker.CUBE_LIST: Marker.CUBE, Marker.SPHERE_LIST: Marker.SPHERE}
# A marker that rides on a frame is placed again once that frame has moved this much.
FRAME_JITTER = 2e-4

Lookup = Callable[[str, str, int], Transform]


@dataclass
class _Entry:
    marker: Marker
    expiry: float
    base_frame: str = ""
    placement: Transform | None = None
    solids: tuple[Obstacle, ...] = ()


class ObstacleMarkers:
    """The markers in force, by namespace and id, as RViz would show them."""

    def __init__(self, lookup: Lookup) -> None:
        """`lookup(target, source, stamp)` gives a transform or raises `RiemLfdError`."""
        self._lookup = lookup
        self._entries: dict[tuple[str, int], _Entry] = {}
        self._overflowed = False
        self._current: tuple[Obstacle, ...] = ()

    def update(self, message: MarkerArray, base_frame: str, now: int) -> None:
        """Add, replace and delete markers. Lifetimes count from `now`, in nanoseconds."""
        self._expire(now)
        for marker in message.markers:
            key = (marker.ns, marker.id)
            if marker.action == Marker.DELETEALL:
                kept = [item for item in self._entries.items() if marker.ns not in ("", item[0][0])]
                self._entries = dict(kept)
                self._overflowed = self._overflowed and bool(marker.ns)
            elif marker.action == Marker.DELETE:
                self._entries.pop(key, None)
            elif key in self._entries or len(self._entries) < MAX_OBSTACLES:
                lifetime = nanoseconds(marker.lifetime)
                self._entries[key] = _Entry(marker, now + lifetime if lifetime > 0 else np.inf)
            else:
                self._overflowed = True
        # By the time that a plan needs a marker, the camera on the wrist may have moved.
        for entry in () if self._too_many() else self._entries.values():
            if entry.placement is None and entry.marker.header.frame_id != base_frame:
                with suppress(PlanError):  # `current` tries again, and reports it
                    self._place(entry, base_frame)

    def current(self, base_frame: str, now: int) -> tuple[Obstacle, ...]:
        """Return the obstacles in `base_frame`: the very same tuple for as long as none changes.

        Raises:
            PlanError: A marker cannot be understood or transformed. It is named.
        """
        self._expire(now)
        if self._too_many():
            raise PlanError(
                Code.INVALID_REQUEST,
                f"{OBSTACLES_TOPIC} went over the limit of {MAX_OBSTACLES} obstacles; "
                "send DELETEALL, then fewer",
            )
        entries = self._entries.values()
        found = tuple(solid for entry in entries for solid in self._place(entry, base_frame))
        if found != self._current and _described(found) != _described(self._current):
            self._current = found
        return self._current

    def _too_many(self) -> bool:
        markers = [entry.marker for entry in self._entries.values()]
        count = sum(len(marker.points) if marker.type in LISTS else 1 for marker in markers)
        return self._overflowed or count > MAX_OBSTACLES

    def _expire(self, now: int) -> None:
        self._entries = {key: entry for key, entry in self._entries.items() if entry.expiry > now}

    def _place(self, entry: _Entry, base_frame: str) -> tuple[Obstacle, ...]:
        marker = entry.marker
        before = entry.placement if entry.base_frame == base_frame else None
        if before is not None and not marker.frame_locked:
            return entry.solids
        name = f"obstacle {marker.ns}/{marker.id}" if marker.ns else f"obstacle {marker.id}"
        try:
            if base_frame and not marker.header.frame_id:
                raise PlanError(Code.FRAME, f"it names no frame, such as {base_frame!r}")
            seen = 0 if marker.frame_locked else nanoseconds(marker.header.stamp)
            placement = self._lookup(base_frame, marker.header.frame_id, seen)
            if before is None or not np.abs(placement.pose - before.pose).max() < FRAME_JITTER:
                entry.solids = _solids(marker, placement, name)
                entry.base_frame, entry.placement = base_frame, placement
        except RiemLfdError as error:
            raise PlanError(
                Code.INVALID_REQUEST, f"{name} cannot be used: {error}; mend or delete it"
            ) from error
        return entry.solids


class ObstacleListener:
    """Follows `riem_lfd/obstacles` for a node."""

    def __init__(self, node: Node, frames: Frames, base_frame: Callable[[], str]) -> None:
        """`base_frame()` names the frame in which a marker is fixed when it arrives."""
        self._node, self._base_frame = node, base_frame
        self._markers = ObstacleMarkers(frames.lookup)
        self._unheard = False
        events = SubscriptionEventCallbacks(incompatible_qos=self._on_incompatible_publisher)
        # Only a latched subscription gets what was sent before this node started, and only a
        # volatile one hears a volatile publisher.
        for durability in (DurabilityPolicy.VOLATILE, DurabilityPolicy.TRANSIENT_LOCAL):
            qos = QoSProfile(depth=MAX_OBSTACLES, durability=durability)
            node.create_subscription(
                MarkerArray, OBSTACLES_TOPIC, self._on_markers, qos, event_callbacks=events
            )

    def current(self, base_frame: str) -> tuple[Obstacle, ...]:
        """Return the obstacles as `ObstacleMarkers.current` does, or raise `PlanError`."""
        if self._unheard:
            topic = self._node.resolve_topic_name(OBSTACLES_TOPIC)
            for publisher in self._node.get_publishers_info_by_topic(topic):
                if publisher.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT:
                    raise PlanError(
                        Code.INVALID_REQUEST,
                        f"{publisher.node_name} publishes {topic} as best effort, "
                        "which may lose an obstacle; make it reliable",
                    )
        return self._markers.current(base_frame, self._node.get_clock().now().nanoseconds)

    def _on_markers(self, message: MarkerArray) -> None:
        now = self._node.get_clock().now().nanoseconds
        self._markers.update(message, self._base_frame(), now)

    def _on_incompatible_publisher(self, _: object) -> None:
        self._unheard = True


def _described(obstacles: tuple[Obstacle, ...]) -> list[tuple[str, bytes]]:
    return [(obstacle.name, obstacle.row.tobytes()) for obstacle in obstacles]


def _solids(marker: Marker, placement: Transform, name: str) -> tuple[Obstacle, ...]:
    """Return a marker's solids. An ellipsoid or an oval cylinder gets the round one around it."""
    if marker.action != Marker.ADD:
        raise PlanError(
            Code.INVALID_REQUEST, f"its action {marker.action} is not ADD, DELETE or DELETEALL"
        )
    kind = LISTS.get(marker.type, marker.type)
    if kind not in (Marker.CUBE, Marker.SPHERE, Marker.CYLINDER):
        raise PlanError(
            Code.INVALID_REQUEST,
            f"its type {marker.type} is not CUBE, SPHERE, CYLINDER, CUBE_LIST or SPHERE_LIST",
        )
    size = np.array([marker.scale.x, marker.scale.y, marker.scale.z])
    if not (size > 0).all():
        raise PlanError(
            Code.INVALID_REQUEST, f"its scale must be above 0 on each axis, got {size.tolist()}"
        )
    pose = from_pose(marker.pose)
    if not pose[3:].any():  # RViz draws an unset orientation upright
        pose[3:] = UPRIGHT
    if not (np.isfinite(pose).all() and abs(np.linalg.norm(pose[3:]) - 1) < UNIT_TOLERANCE):
        raise PlanError(
            Code.INVALID_REQUEST,
            f"its pose must be finite, with a unit quaternion, got {pose.tolist()}",
        )
    pose[3:] /= np.linalg.norm(pose[3:])
    poses = placement.apply(pose)[None]
    if marker.type in LISTS:
        local = [[point.x, point.y, point.z, *UPRIGHT] for point in marker.points]
        poses = Transform(poses[0], 0).apply(np.reshape(local, (-1, 7)))
    if kind == Marker.CUBE:
        return tuple(Box(at[:3], size, at[3:], name=name) for at in poses)
    if kind == Marker.SPHERE:
        return tuple(Sphere(at[:3], size.max() / 2, name=name) for at in poses)
    return tuple(Cylinder(at[:3], size[:2].max() / 2, size[2], at[3:], name=name) for at in poses)
