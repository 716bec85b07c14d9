"""Follow the collision objects of MoveIt's planning scene, where `moveit_msgs` is installed."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from geometry_msgs.msg import Vector3
from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.node import Node
from visualization_msgs.msg import Marker, MarkerArray

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.solids import UPRIGHT
from riem_lfd_ros.geometry.transforms import compose
from riem_lfd_ros.ros.messages import from_pose, to_header, to_pose

try:
    from moveit_msgs.msg import PlanningScene, PlanningSceneComponents
    from moveit_msgs.srv import GetPlanningScene
except ImportError:
    PlanningScene = None

SCENE_TOPIC, SCENE_SERVICE = "monitored_planning_scene", "get_planning_scene"
RETRY_SECONDS = 0.5
THINNEST, WIDEST = 0.001, 100.0  # metres, of the box that stands for a flat mesh or a plane


class MoveItScene:
    """Passes on the whole scene as markers, whenever it changes.

    The topic tells only of changes, and not even of an object that leaves the world for the hand.
    So it only says when to ask the service for all objects.
    """

    def __init__(self, node: Node, on_markers: Callable[[MarkerArray], None]) -> None:
        self._on_markers, self._logger = on_markers, node.get_logger()
        self._publishers = self._changes = self._changes_read = 0
        if PlanningScene is not None:
            self._client = node.create_client(GetPlanningScene, SCENE_SERVICE)
            self._retry = node.create_timer(RETRY_SECONDS, self._ask, autostart=False)
            events = SubscriptionEventCallbacks(matched=self._on_publishers)
            node.create_subscription(
                PlanningScene, SCENE_TOPIC, self._on_scene, 100, event_callbacks=events
            )

    def check(self) -> None:
        """Raise `PlanError` while MoveIt has a scene that was never read."""
        if self._publishers and not self._changes_read:
            raise PlanError(
                Code.INVALID_REQUEST,
                f"MoveIt publishes {SCENE_TOPIC}, but {SCENE_SERVICE} has not answered yet; "
                "start move_group, or remap the topic to do without its obstacles",
            )

    def _on_publishers(self, matched: Any) -> None:
        self._publishers = matched.current_count
        if matched.total_count_change > 0:
            self._on_change()

    def _on_scene(self, scene: Any) -> None:
        if scene.world.octomap.octomap.data:
            self._logger.warning("MoveIt's octomap is not avoided, only its objects", once=True)
        attached = scene.robot_state.attached_collision_objects
        if not scene.is_diff or scene.world.collision_objects or attached:
            self._on_change()

    def _on_change(self) -> None:
        self._changes += 1
        self._retry.reset()
        self._ask()

    def _ask(self) -> None:
        if self._client.service_is_ready():
            parts = PlanningSceneComponents(
                components=PlanningSceneComponents.WORLD_OBJECT_GEOMETRY
            )
            answer = self._client.call_async(GetPlanningScene.Request(components=parts))
            answer.add_done_callback(partial(self._on_answer, self._changes))

    def _on_answer(self, changes: int, answer: Any) -> None:
        if changes > self._changes_read:
            self._changes_read = changes
            self._on_markers(scene_markers(answer.result().scene.world.collision_objects))
        if changes == self._changes:
            self._retry.cancel()


def scene_markers(objects: list[Any]) -> MarkerArray:
    """Return markers that replace all others, and enclose the shapes of `CollisionObject`s."""
    markers = [Marker(action=Marker.DELETEALL)]
    for thing in objects:
        for number, (kind, size, pose) in enumerate(_shapes(thing)):
            markers.append(
                Marker(
                    header=to_header(0, thing.header.frame_id),
                    frame_locked=True,  # the robot's base may move in the planning frame
                    ns=f"moveit/{thing.id}",
                    id=number,
                    type=kind,
                    pose=to_pose(compose(from_pose(thing.pose), pose)),
                    scale=Vector3(x=float(size[0]), y=float(size[1]), z=float(size[2])),
                )
            )
    return MarkerArray(markers=markers)


def _shapes(thing: Any) -> Iterator[tuple[int, Array, Array]]:
    """Yield the marker type, the size and the pose in the object, of each of an object's shapes."""
    for solid, pose in zip(thing.primitives, thing.primitive_poses, strict=True):
        sizes = np.r_[solid.dimensions, np.zeros(3)]  # a size that is missing is refused as 0
        if solid.type == solid.BOX:
            yield Marker.CUBE, sizes[:3], from_pose(pose)
        elif solid.type == solid.SPHERE:
            yield Marker.SPHERE, np.full(3, 2 * sizes[0]), from_pose(pose)
        else:  # a cylinder or a cone, by its height and radius
            yield Marker.CYLINDER, sizes[[1, 1, 0]] * [2, 2, 1], from_pose(pose)
    for mesh, pose in zip(thing.meshes, thing.mesh_poses, strict=True):
        if vertices := [(vertex.x, vertex.y, vertex.z) for vertex in mesh.vertices]:
            low, high = np.min(vertices, axis=0), np.max(vertices, axis=0)
            middle = compose(from_pose(pose), np.r_[(low + high) / 2, UPRIGHT])
            yield Marker.CUBE, np.maximum(high - low, THINNEST), middle
    for plane, pose in zip(thing.planes, thing.plane_poses, strict=True):
        # The plane is a x + b y + c z + d = 0. The quaternion turns z onto its upward normal.
        a, b, c, d = plane.coef / np.copysign(np.linalg.norm(plane.coef[:3]), plane.coef[2])
        place = np.r_[-d * np.array([a, b, c]), np.array([-b, a, 0, 1 + c]) / np.sqrt(2 + 2 * c)]
        yield Marker.CUBE, np.array([WIDEST, WIDEST, THINNEST]), compose(from_pose(pose), place)
