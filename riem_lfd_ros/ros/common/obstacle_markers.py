"""Keep the obstacles that `riem_lfd/obstacles` describes. One that is not understood blocks."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from visualization_msgs.msg import Marker, MarkerArray

from riem_lfd_ros.errors import Code, PlanError, RiemLfdError
from riem_lfd_ros.geometry.poses import UNIT_TOLERANCE
from riem_lfd_ros.geometry.solids import (
    MAX_OBSTACLES,
    UPRIGHT,
    Box,
    Cylinder,
    Obstacle,
    Obstacles,
    Sphere,
    checked_obstacles,
)
from riem_lfd_ros.ros.common.frames import Frames, Transform
from riem_lfd_ros.ros.common.moveit_scene import MoveItScene
from riem_lfd_ros.ros.common.running import steady_clock
from riem_lfd_ros.ros.common.subscriber import DISCOVERY_SECONDS, Subscriber
from riem_lfd_ros.ros.messages import from_pose, nanoseconds

OBSTACLES_TOPIC = "riem_lfd/obstacles"
LISTS = {Marker.CUBE_LIST: Marker.CUBE, Marker.SPHERE_LIST: Marker.SPHERE}
# A marker that rides on a frame is placed again once that frame has moved this much.
FRAME_JITTER = 2e-4
QUEUED_MESSAGES = 1000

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
        self._current = Obstacles()
        # The frame of `_current`, and the time until which it holds if no message comes.
        self._current_frame, self._current_until = "", -np.inf

    def update(self, message: MarkerArray, base_frame: str, now: int) -> None:
        """Add, replace and delete markers. Lifetimes count from `now`, in nanoseconds."""
        self._expire(now)
        self._current_until = -np.inf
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

    def current(self, base_frame: str, now: int) -> Obstacles:
        """Return the obstacles in `base_frame`: the very same tuple for as long as none changes.

        Raises:
            PlanError: A marker cannot be understood or transformed. It is named.
        """
        if base_frame == self._current_frame and now < self._current_until:
            return self._current
        self._expire(now)
        if self._too_many():
            raise PlanError(
                Code.INVALID_REQUEST,
                f"{OBSTACLES_TOPIC} went over the limit of {MAX_OBSTACLES} obstacles; "
                "send DELETEALL, then fewer",
            )
        entries = self._entries.values()
        found = Obstacles(solid for entry in entries for solid in self._place(entry, base_frame))
        if found != self._current and _described(found) != _described(self._current):
            self._current = found
        markers = [entry.marker for entry in entries]
        may_move = any(m.frame_locked and m.header.frame_id != base_frame for m in markers)
        expiry = min((entry.expiry for entry in entries), default=np.inf)
        self._current_frame, self._current_until = base_frame, -np.inf if may_move else expiry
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
    """Follows `riem_lfd/obstacles` and MoveIt's planning scene for a node."""

    def __init__(self, node: Node, frames: Frames, base_frame: Callable[[], str]) -> None:
        """`base_frame()` names the frame in which a marker is fixed when it arrives."""
        self._node, self._base_frame = node, base_frame
        # Apart, so that DELETEALL on the topic leaves MoveIt's objects.
        self._markers, self._objects = (
            ObstacleMarkers(frames.lookup),
            ObstacleMarkers(frames.lookup),
        )
        self._moveit = MoveItScene(node, partial(self._update, self._objects))
        self._parts, self._all = (Obstacles(), Obstacles()), Obstacles()
        qos = QoSProfile(depth=QUEUED_MESSAGES)
        self._subscriber = Subscriber(
            node, OBSTACLES_TOPIC, [MarkerArray], self._on_markers, qos, expected=MarkerArray
        )
        node.create_timer(DISCOVERY_SECONDS, self._subscriber.refresh, clock=steady_clock())

    def current(self, base_frame: str) -> tuple[Obstacle, ...]:
        """Return the obstacles as `ObstacleMarkers.current` does, or raise `PlanError`."""
        for publisher in self._subscriber.publishers:
            if publisher.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT:
                raise PlanError(
                    Code.INVALID_REQUEST,
                    f"{publisher.node_name} publishes {self._subscriber.topic} as best effort, "
                    "which may lose an obstacle; make it reliable",
                )
        self._moveit.check()
        now = self._node.get_clock().now().nanoseconds
        parts = self._markers.current(base_frame, now), self._objects.current(base_frame, now)
        if parts != self._parts:
            self._parts, self._all = parts, checked_obstacles(parts[0] + parts[1])
        return self._all

    def _on_markers(self, message: MarkerArray) -> None:
        self._update(self._markers, message)

    def _update(self, markers: ObstacleMarkers, message: MarkerArray) -> None:
        markers.update(message, self._base_frame(), self._node.get_clock().now().nanoseconds)


def _described(obstacles: Obstacles) -> tuple[list[str], bytes]:
    return [obstacle.name for obstacle in obstacles], obstacles.rows.tobytes()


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
    pose = placement.apply(pose)
    solid: Obstacle
    if kind == Marker.CUBE:
        solid = Box(pose[:3], size, pose[3:], name=name)
    elif kind == Marker.SPHERE:
        solid = Sphere(pose[:3], size.max() / 2, name=name)
    else:
        solid = Cylinder(pose[:3], size[:2].max() / 2, size[2], pose[3:], name=name)
    if marker.type not in LISTS:
        return (solid,)
    local = np.reshape([(point.x, point.y, point.z, *UPRIGHT) for point in marker.points], (-1, 7))
    return tuple(solid.copies_at(Transform(pose, 0).apply(local)[:, :3]))
