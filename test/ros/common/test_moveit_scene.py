from types import SimpleNamespace as Fields

import numpy as np
import pytest
from geometry_msgs.msg import Point
from support.ros import Probe, unique_namespace, wait_until
from visualization_msgs.msg import Marker, MarkerArray

from riem_lfd_ros.errors import PlanError
from riem_lfd_ros.geometry.solids import UPRIGHT, distances
from riem_lfd_ros.ros.common.frames import Frames, Transform
from riem_lfd_ros.ros.common.moveit_scene import SCENE_SERVICE, SCENE_TOPIC, scene_markers
from riem_lfd_ros.ros.common.obstacle_markers import (
    OBSTACLES_TOPIC,
    ObstacleListener,
    ObstacleMarkers,
)
from riem_lfd_ros.ros.messages import to_header, to_pose

QUARTER_TURN = (0, 0, np.sqrt(0.5), np.sqrt(0.5))
AHEAD = to_pose((1, 0, 0, *UPRIGHT))


def solids(primitives=(), meshes=(), planes=()):
    """Return the obstacles of an object whose shapes lie at (0, 1, 2), turned by 90° about z."""
    thing = Fields(id="thing", header=to_header(0, "base"), pose=to_pose((0, 0, 2, *QUARTER_TURN)))
    thing.primitives, thing.primitive_poses = primitives, [AHEAD] * len(primitives)
    thing.meshes, thing.mesh_poses = meshes, [AHEAD] * len(meshes)
    thing.planes, thing.plane_poses = planes, [AHEAD] * len(planes)
    markers = ObstacleMarkers(lambda *_: Transform(np.r_[0, 0, 0, UPRIGHT], 0))
    markers.update(scene_markers([thing]), "base", 0)
    return markers.current("base", 0)


def primitive(kind, *dimensions):
    return Fields(type=kind, dimensions=dimensions, BOX=1, SPHERE=2)


def test_primitives_keep_their_size_and_place_and_a_cone_gets_its_cylinder():
    shapes = primitive(1, 2, 4, 6), primitive(2, 3), primitive(3, 8, 1), primitive(4, 8, 1)
    found = solids(shapes)
    assert [type(solid).__name__ for solid in found] == ["Box", "Sphere", "Cylinder", "Cylinder"]
    assert [s.half_size.tolist() for s in found] == [[1, 2, 3], [3, 3, 3], [1, 1, 4], [1, 1, 4]]
    assert np.r_[found[0].centre, found[0].orientation] == pytest.approx([0, 1, 2, *QUARTER_TURN])
    with pytest.raises(PlanError, match=r"moveit/thing/0 .*scale"):
        solids([primitive(1, 2, 4)])


def test_a_mesh_gets_its_bounding_box():
    (box,) = solids(meshes=[Fields(vertices=[Point(), Point(x=2.0), Point(y=4.0)])])
    assert np.r_[box.centre, box.half_size] == pytest.approx([-2, 2, 2, 1, 2, 0.0005])


@pytest.mark.parametrize("coef", [(0, 0, 1, -1), (0, 0, -2, 1), (3, 0, 0, 1), (1, -2, -3, 4)])
def test_a_plane_is_as_far_away_as_its_equation_says(coef):
    found = solids(planes=[Fields(coef=np.array(coef, float))])
    x, y, z = local = np.random.default_rng(0).normal(0, 1, (3, 20))
    expected = np.abs(coef[:3] @ local + coef[3]) / np.linalg.norm(coef[:3])
    assert distances(np.c_[-y, x + 1, z + 2], found.rows)[:, 0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.upstream
def test_a_node_that_starts_after_moveit_gets_its_scene_and_each_change():
    msg = pytest.importorskip("moveit_msgs.msg", reason="only a ROS install has moveit_msgs")
    from moveit_msgs.srv import GetPlanningScene
    from shape_msgs.msg import SolidPrimitive

    def ball(name):
        shape = SolidPrimitive(type=SolidPrimitive.SPHERE, dimensions=[0.1])
        return msg.CollisionObject(
            header=to_header(0, "base"), id=name, primitives=[shape], primitive_poses=[AHEAD]
        )

    def answer(request, response):
        assert request.components.components == msg.PlanningSceneComponents.WORLD_OBJECT_GEOMETRY
        response.scene.world.collision_objects = list(world)
        return response

    def names():
        try:
            return [solid.name for solid in listener.current("base")]
        except PlanError as error:
            return str(error)

    def heard():
        task = reader.executor.create_task(names)
        wait_until(task.done)
        return task.result()

    namespace, world = unique_namespace(), [ball("cup")]
    with Probe(namespace) as moveit, Probe(namespace) as reader:
        changes = moveit.publisher(msg.PlanningScene, SCENE_TOPIC, subscribers=0)
        listener = ObstacleListener(reader.node, Frames(reader.node), lambda: "base")
        wait_until(lambda: "has not answered" in heard())
        moveit.node.create_service(GetPlanningScene, SCENE_SERVICE, answer)
        wait_until(lambda: heard() == ["obstacle moveit/cup/0"])

        world.append(ball("jug"))
        changes.publish(
            msg.PlanningScene(
                world=msg.PlanningSceneWorld(collision_objects=world[1:]), is_diff=True
            )
        )
        wait_until(lambda: len(heard()) == 2)

        markers = moveit.publisher(MarkerArray, OBSTACLES_TOPIC)
        own = scene_markers([ball("own")]).markers[1]
        markers.publish(MarkerArray(markers=[Marker(action=Marker.DELETEALL), own]))
        wait_until(lambda: len(heard()) == 3)

        in_hand = [msg.AttachedCollisionObject(object=world.pop(0))]
        state = msg.RobotState(attached_collision_objects=in_hand)
        changes.publish(msg.PlanningScene(robot_state=state, is_diff=True))
        wait_until(lambda: heard() == ["obstacle moveit/own/0", "obstacle moveit/jug/0"])
