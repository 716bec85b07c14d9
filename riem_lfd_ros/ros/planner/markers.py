"""Show the skill and the latest plan in RViz."""

from collections.abc import Iterable

import numpy as np
from geometry_msgs.msg import Point, Vector3
from nav_msgs.msg import Path
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from scipy.spatial.transform import Rotation
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from riem_lfd_ros.execution.coordinator.skills import ServedSkill
from riem_lfd_ros.geometry.poses import Array, resample
from riem_lfd_ros.geometry.trajectory import Plan
from riem_lfd_ros.ros.messages import to_path
from riem_lfd_ros.skill.corridor import corridor_rings

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
POINTS_PER_DEMONSTRATION = 100
TRIADS, TRIAD_LENGTH = 10, 0.03
GREY, AMBER, WHITE = (0.6, 0.6, 0.65, 0.7), (1.0, 0.7, 0.1, 1.0), (1.0, 1.0, 1.0, 1.0)
BLUE = (0.67, 0.71, 0.83, 0.6)
AXIS_COLOURS = ((0.9, 0.2, 0.2, 1.0), (0.2, 0.8, 0.2, 1.0), (0.2, 0.4, 1.0, 1.0))


class Display:
    """Publishes `riem_lfd/path` and `riem_lfd/markers`."""

    def __init__(self, node: Node) -> None:
        self._path = node.create_publisher(Path, "riem_lfd/path", LATCHED)
        # Each publisher latches its own message, so a new plan need not repeat the skill.
        self._skill = node.create_publisher(MarkerArray, "riem_lfd/markers", LATCHED)
        self._plan = node.create_publisher(MarkerArray, "riem_lfd/markers", LATCHED)
        self._labels = 0
        self._waiting: tuple[Plan | None, int, str] | None = None
        self._draw_soon = node.create_guard_condition(self._draw_plan)

    def show_skill(self, served: ServedSkill) -> None:
        """Draw the demonstrations, their corridor and the key poses."""
        header, skill = Header(frame_id=served.base_frame), served.skill
        paths = [resample(poses, POINTS_PER_DEMONSTRATION)[:, :3] for poses in skill.demonstrations]
        rings = _line_list(corridor_rings(skill.model))
        places = np.array([key_pose.pose[:3] for key_pose in skill.key_poses]).reshape(-1, 3)
        markers = [
            _marker(header, "demonstrations", 0, Marker.LINE_LIST, 0.002, GREY, _line_list(paths)),
            _marker(header, "corridor", 0, Marker.LINE_LIST, 0.0005, BLUE, rings),
            _marker(header, "key_poses", 0, Marker.SPHERE_LIST, 0.015, WHITE, places),
        ]
        for index, key_pose in enumerate(skill.key_poses):
            label = _marker(header, "names", index, Marker.TEXT_VIEW_FACING, 0.025, WHITE)
            label.text = key_pose.name
            label.pose.position = _point(key_pose.pose[:3] + np.array([0.0, 0.0, 0.03]))
            markers.append(label)
        for index in range(len(places), self._labels):
            markers.append(Marker(header=header, ns="names", id=index, action=Marker.DELETE))
        self._labels = len(places)
        self._skill.publish(MarkerArray(markers=markers))

    def show_plan(self, plan: Plan | None, plan_id: int, frame: str) -> None:
        """Draw a plan, or with None erase it, once the reply to its request has gone."""
        self._waiting = plan, plan_id, frame
        self._draw_soon.trigger()

    def _draw_plan(self) -> None:
        if self._waiting is None:
            return
        (plan, plan_id, frame), self._waiting = self._waiting, None
        self._path.publish(to_path(plan, plan_id, frame))
        header = Header(frame_id=frame)
        if plan is None:
            erased = [
                Marker(header=header, ns="plan", id=k, action=Marker.DELETE) for k in range(4)
            ]
            self._plan.publish(MarkerArray(markers=erased))
            return
        markers = [_marker(header, "plan", 0, Marker.LINE_STRIP, 0.004, AMBER, plan.positions)]
        poses = resample(plan.poses, TRIADS)
        axes = Rotation.from_quat(poses[:, 3:]).as_matrix()
        for axis, colour in enumerate(AXIS_COLOURS):
            ends = np.c_[poses[:, :3], poses[:, :3] + TRIAD_LENGTH * axes[:, :, axis]]
            lines = ends.reshape(-1, 3)
            markers.append(
                _marker(header, "plan", 1 + axis, Marker.LINE_LIST, 0.002, colour, lines)
            )
        self._plan.publish(MarkerArray(markers=markers))


def _line_list(lines: Iterable[Array]) -> Array:
    return np.concatenate([np.repeat(line, 2, axis=0)[1:-1] for line in lines])


def _point(position: Array) -> Point:
    x, y, z = map(float, position)
    return Point(x=x, y=y, z=z)


def _marker(
    header: Header,
    namespace: str,
    number: int,
    kind: int,
    size: float,
    colour: tuple[float, ...],
    points: Array | tuple[()] = (),
) -> Marker:
    red, green, blue, alpha = colour
    return Marker(
        header=header,
        ns=namespace,
        id=number,
        type=kind,
        scale=Vector3(x=size, y=size, z=size),
        color=ColorRGBA(r=red, g=green, b=blue, a=alpha),
        points=[_point(point) for point in points],
    )
