import numpy as np
import pytest
from geometry_msgs.msg import Point, TransformStamped, Vector3
from rclpy.event_handler import PublisherEventCallbacks
from rclpy.qos import qos_profile_sensor_data
from support.pose_source import repeating
from support.ros import LATCHED, Probe, unique_namespace, wait_until
from visualization_msgs.msg import Marker, MarkerArray

from riem_lfd_ros.errors import PlanError
from riem_lfd_ros.geometry.solids import MAX_OBSTACLES, Box, Cylinder, Sphere
from riem_lfd_ros.ros.common.frames import FrameError, Frames, Transform
from riem_lfd_ros.ros.common.obstacle_markers import (
    OBSTACLES_TOPIC,
    ObstacleListener,
    ObstacleMarkers,
)
from riem_lfd_ros.ros.messages import to_duration, to_header, to_pose

SECOND = 10**9
QUARTER_TURN = (0, 0, np.sqrt(0.5), np.sqrt(0.5))


def marker(frame="base", pose=(1, 0, 0, 0, 0, 0, 1), size=(0.2, 0.4, 0.6), **fields):
    scale = Vector3(**dict(zip("xyz", map(float, size), strict=True)))
    fields = {"type": Marker.CUBE} | fields
    return Marker(header=to_header(0, frame), pose=to_pose(pose), scale=scale, **fields)


class Scene:
    def __init__(self, *markers):
        self.frames = {"base": (0, 0, 0, 0, 0, 0, 1), "camera": (0, 0, 2, *QUARTER_TURN)}
        self.markers = ObstacleMarkers(self.lookup)
        self.send(*markers)

    def lookup(self, target, source, stamp):
        if source not in self.frames:
            raise FrameError(f"no transform from {source} to {target}")
        return Transform(np.array(self.frames[source], float), 0)

    def send(self, *markers, now=0):
        self.markers.update(MarkerArray(markers=list(markers)), "base", now)

    def current(self, now=0):
        return self.markers.current("base", now)


def test_each_shape_is_enclosed_and_placed_in_the_base_frame():
    kinds = Marker.CUBE, Marker.SPHERE, Marker.CYLINDER
    found = Scene(*(marker("camera", type=kind, id=kind) for kind in kinds)).current()
    assert [type(solid) for solid in found] == [Box, Sphere, Cylinder]
    sizes = [solid.half_size.tolist() for solid in found]
    assert sizes == [[0.1, 0.2, 0.3], [0.3, 0.3, 0.3], [0.2, 0.2, 0.3]]
    assert np.r_[found[0].centre, found[0].orientation] == pytest.approx([0, 1, 2, *QUARTER_TURN])


def test_a_list_gives_one_solid_for_each_point():
    points = [Point(x=1.0), Point(x=2.0)]
    scene = Scene(marker(pose=(0, 0, 1, *QUARTER_TURN), type=Marker.CUBE_LIST, points=points))
    assert np.ravel([box.centre for box in scene.current()]) == pytest.approx([0, 1, 1, 0, 2, 1])


def test_a_list_with_a_point_that_is_not_finite_blocks():
    scene = Scene(marker(type=Marker.SPHERE_LIST, points=[Point(), Point(x=np.nan)]))
    with pytest.raises(PlanError, match="centre of obstacle 0 must be 3 finite"):
        scene.current()


def test_replacing_deleting_and_lifetime():
    scene = Scene(marker(ns="a"), marker(ns="a", id=1), marker(ns="b"), marker(ns="c"))
    scene.send(marker(ns="c", lifetime=to_duration(2)), now=SECOND)
    assert (len(scene.current(2 * SECOND)), len(scene.current(3 * SECOND))) == (4, 3)
    scene.send(Marker(ns="a", id=1, action=Marker.DELETE))
    assert [solid.name for solid in scene.current()] == ["obstacle a/0", "obstacle b/0"]
    scene.send(Marker(ns="a", action=Marker.DELETEALL))
    assert [solid.name for solid in scene.current()] == ["obstacle b/0"]
    scene.send(Marker(action=Marker.DELETEALL))
    assert scene.current() == ()


def test_the_same_markers_again_are_no_change():
    scene = Scene(marker())
    before = scene.current()
    scene.send(Marker(action=Marker.DELETEALL), marker())
    assert scene.current() is before


def test_only_a_frame_locked_marker_rides_on_its_frame():
    scene = Scene(marker("camera"), marker("camera", id=1, frame_locked=True))
    assert [solid.centre[2] for solid in scene.current()] == [2, 2]
    scene.frames["camera"] = (0, 0, 3, *QUARTER_TURN)
    assert [solid.centre[2] for solid in scene.current()] == [2, 3]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"type": Marker.MESH_RESOURCE}, "type 10"),
        ({"action": 7}, "action 7"),
        ({"frame": "moon"}, "from moon to base"),
        ({"frame": ""}, "names no frame"),
        ({"size": (1, 0, 1)}, "scale"),
        ({"size": (1, np.inf, 1)}, "finite"),
        ({"pose": (np.nan, 0, 0, 0, 0, 0, 1)}, "finite"),
        ({"pose": (0, 0, 0, 1, 0, 0, 1)}, "unit quaternion"),
    ],
)
def test_a_marker_that_is_not_understood_blocks_until_it_is_deleted(fields, words):
    scene = Scene(marker(), marker(ns="odd", id=3, **fields))
    with pytest.raises(PlanError, match=f"obstacle odd/3 .*{words}"):
        scene.current()
    scene.send(Marker(ns="odd", id=3, action=Marker.DELETE))
    assert len(scene.current()) == 1


def test_too_many_markers_block_until_all_are_deleted():
    scene = Scene(*(marker(id=index) for index in range(MAX_OBSTACLES + 1)))
    scene.send(Marker(id=0, action=Marker.DELETE))
    with pytest.raises(PlanError, match="limit of 20000"):
        scene.current()
    scene.send(Marker(action=Marker.DELETEALL), marker())
    assert len(scene.current()) == 1


def test_no_kind_of_publisher_is_ignored():
    namespace = unique_namespace()
    with Probe(namespace) as source, Probe(namespace) as reader:
        early = source.publisher(MarkerArray, OBSTACLES_TOPIC, LATCHED, subscribers=0)
        early.publish(MarkerArray(markers=[marker()]))
        listener = ObstacleListener(reader.node, Frames(reader.node), lambda: "base")
        volatile = source.publisher(MarkerArray, OBSTACLES_TOPIC)

        def heard():
            volatile.publish(MarkerArray(markers=[marker(id=1)]))
            try:
                return len(listener.current("base"))
            except PlanError as error:
                return str(error)

        def current():
            task = reader.executor.create_task(heard)
            wait_until(task.done)
            return task.result()

        wait_until(lambda: current() == 2)
        source.publisher(MarkerArray, OBSTACLES_TOPIC, qos_profile_sensor_data, subscribers=0)
        wait_until(lambda: "best effort" in str(current()))


def test_an_ordinary_publisher_is_not_told_of_an_incompatible_subscription():
    namespace, complaints = unique_namespace(), []
    with Probe(namespace) as source, Probe(namespace) as reader:
        listener = ObstacleListener(reader.node, Frames(reader.node), lambda: "base")
        events = PublisherEventCallbacks(incompatible_qos=complaints.append)
        scene = source.node.create_publisher(
            MarkerArray, OBSTACLES_TOPIC, 10, event_callbacks=events
        )

        def heard():
            task = reader.executor.create_task(lambda: len(listener.current("base")))
            wait_until(task.done)
            return task.result()

        with repeating(lambda k: scene.publish(MarkerArray(markers=[marker(id=k % 100)]))):
            wait_until(lambda: heard() > 30)
    assert complaints == []


@pytest.mark.upstream
def test_a_marker_from_a_moving_camera_stands_where_it_was_seen():
    tf2_ros = pytest.importorskip("tf2_ros", reason="only a ROS install has tf2_ros")
    links = [TransformStamped(header=to_header(k * SECOND, "base")) for k in (100, 101)]
    for link, x in zip(links, (0.0, 0.2), strict=True):
        link.child_frame_id, link.transform.translation.x = "wrist_camera", x

    def seen_at(seconds):
        seen, markers = marker("wrist_camera"), ObstacleMarkers(frames.lookup)
        seen.header = to_header(round(seconds * SECOND), "wrist_camera")
        markers.update(MarkerArray(markers=[seen]), "base", 0)
        return markers.current("base", 0)[0].centre[0]

    with Probe() as probe:
        frames, broadcaster = Frames(probe.node), tf2_ros.TransformBroadcaster(probe.node)
        wait_until(lambda: broadcaster.sendTransform(links) or "wrist_camera" in frames.names())
        wait_until(lambda: frames.lookup("base", "wrist_camera").nanoseconds == 101 * SECOND)
        assert [seen_at(t) for t in (100.25, 0, 102)] == pytest.approx([1.05, 1.2, 1.2])
        with pytest.raises(PlanError, match="into the past"):
            seen_at(50)
