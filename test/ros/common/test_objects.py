"""Objects' poses from topics and TF, over real DDS."""

import numpy as np
import pytest
from geometry_msgs.msg import Pose, PoseArray, PoseStamped
from rclpy.event_handler import PublisherEventCallbacks
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import String
from support.pose_source import pose_message, repeating, sliding_pose
from support.ros import LATCHED, Probe, unique_namespace, wait_until

from riem_lfd_ros.errors import Code, PlanError, SettingsError
from riem_lfd_ros.ros.common.frames import Frames
from riem_lfd_ros.ros.common.objects import ObjectListener, declare_objects


@pytest.fixture
def probe():
    with Probe(unique_namespace()) as probe:
        yield probe


def listening(probe, *names, **sources):
    heard = []
    listener = ObjectListener(probe.node, Frames(probe.node), heard.append, sources)
    listener.watch([*names, *sources])
    return listener, heard


def refusal(listener, name):
    with pytest.raises(PlanError) as caught:
        listener.latest(name, "base")
    return caught.value


def test_a_latched_pose_from_before_the_start_is_seen(probe):
    publisher = probe.publisher(PoseStamped, "riem_lfd/objects/nut", LATCHED, subscribers=0)
    publisher.publish(pose_message(sliding_pose(7), 5 * 10**9, "base"))
    listener, heard = listening(probe, "nut", "tag36h11:3")
    wait_until(lambda: heard)
    sighting = listener.latest("nut", "base")
    assert sighting.poses.tolist() == [sliding_pose(7)] and sighting.age(7 * 10**9) == 2.0
    assert refusal(listener, "tag36h11:3").code is Code.OBJECT_MISSING


def test_a_repeated_or_invalid_pose_is_no_new_sighting_and_another_frame_needs_tf(probe):
    listener, heard = listening(probe, "nut", "marker")
    assert "riem_lfd/objects/nut" in str(refusal(listener, "nut"))
    nut, marker = (
        probe.publisher(PoseStamped, f"riem_lfd/objects/{name}", qos_profile_sensor_data)
        for name in ("nut", "marker")
    )

    def send(number):
        nut.publish(pose_message(sliding_pose(1), 10**9, "base"))
        marker.publish(pose_message(sliding_pose(1), number, "camera"))
        nut.publish(pose_message([np.nan] * 7, 10**9 + number, "base"))
        nut.publish(pose_message(sliding_pose(1), 10**9, "base"))

    with repeating(send):
        wait_until(lambda: "nut" in heard)
        first = listener.latest("nut", "base")
        wait_until(lambda: heard.count("marker") > 20)
    assert heard.count("nut") == 1 and listener.latest("nut", "base") is first
    assert refusal(listener, "marker").code is Code.FRAME


def test_an_ordinary_publisher_is_not_told_of_an_incompatible_subscription(probe):
    _, heard = listening(probe, "nut")
    complaints = []
    events = PublisherEventCallbacks(incompatible_qos=complaints.append)
    with Probe(probe.node.get_namespace()) as camera:
        nut = camera.node.create_publisher(
            PoseStamped, "riem_lfd/objects/nut", 10, event_callbacks=events
        )
        with repeating(lambda k: nut.publish(pose_message(sliding_pose(k), k, "base"))):
            wait_until(lambda: len(heard) > 30)
    assert complaints == []


@pytest.mark.parametrize("own_topic", [False, True], ids=["bound", "its own topic"])
@pytest.mark.parametrize("qos", [qos_profile_sensor_data, LATCHED], ids=["best effort", "latched"])
def test_a_pose_array_gives_every_part_but_the_lost_ones(probe, own_topic, qos):
    topic = "riem_lfd/objects/nut" if own_topic else f"{probe.node.get_namespace()}/aruco_poses"
    listener, heard = listening(probe, nut="" if own_topic else topic)
    first, second = (pose_message(sliding_pose(k), 10**9, "base") for k in (1, 2))
    with Probe(probe.node.get_namespace()) as camera:
        publisher = camera.publisher(PoseArray, topic, qos, subscribers=0)
        parts = PoseArray(header=first.header, poses=[first.pose, Pose(), second.pose])
        with repeating(lambda _: publisher.publish(parts)):
            wait_until(lambda: heard)
    assert listener.latest("nut", "base").poses.tolist() == [sliding_pose(1), sliding_pose(2)]


def test_the_identity_is_no_detection(probe):
    listener, heard = listening(probe, "nut", "marker")
    nut, marker = (probe.publisher(PoseStamped, f"riem_lfd/objects/{n}") for n in ("nut", "marker"))

    def send(number):
        nut.publish(pose_message([0, 0, 0, 0, 0, 0, (-1) ** number], number, "base"))
        marker.publish(pose_message(sliding_pose(1), number, "base"))

    with repeating(send):
        wait_until(lambda: heard.count("marker") > 20)
    assert refusal(listener, "nut").code is Code.OBJECT_MISSING


def test_a_source_of_another_type_is_named(probe):
    listener, _ = listening(probe, nut="chatter")
    probe.publisher(String, "chatter", subscribers=0)
    wait_until(lambda: "chatter is std_msgs/msg/String" in str(refusal(listener, "nut")))


@pytest.mark.parametrize("given", ["a=tag36h11:3, b = /poses,c", ["a=tag36h11:3", "b=/poses", "c"]])
def test_the_parameter_binds_names_to_sources(given):
    with Probe(parameter_overrides=[Parameter("objects", value=given)]) as probe:
        assert declare_objects(probe.node, "") == {"a": "tag36h11:3", "b": "/poses", "c": ""}


@pytest.mark.parametrize(("given", "reason"), [("a=b,a=c", "two sources"), ("=b", "cannot name")])
def test_a_binding_that_is_unclear_is_refused(given, reason):
    overrides = [Parameter("objects", value=given)]
    with Probe(parameter_overrides=overrides) as probe, pytest.raises(SettingsError, match=reason):
        declare_objects(probe.node, "")


@pytest.mark.upstream
def test_detections_are_chosen_by_their_likeliest_class(probe):
    vision = pytest.importorskip("vision_msgs.msg", reason="only a ROS install has vision_msgs")
    listener, heard = listening(probe, nut="found", peg="found:7", lid="found")

    def detection(number, *classes, box_only=False):
        seen = pose_message(sliding_pose(number), 10**9, "base")
        made = vision.Detection3D(header=seen.header)
        made.bbox.center = seen.pose if box_only else pose_message(sliding_pose(99), 0, "").pose
        for score, class_id in enumerate(classes):
            result = vision.ObjectHypothesisWithPose()
            result.hypothesis.class_id, result.hypothesis.score = class_id, score / 10
            result.pose.pose = Pose() if box_only else seen.pose
            made.results.append(result)
        return made

    found = [detection(1, "7", "nut"), detection(2, "7", box_only=True), detection(3, "nut")]
    publisher = probe.publisher(vision.Detection3DArray, "found")
    with repeating(lambda _: publisher.publish(vision.Detection3DArray(detections=found))):
        wait_until(lambda: {"nut", "peg"} <= set(heard))
        wait_until(lambda: "shows no 'lid', only 7, nut" in str(refusal(listener, "lid")))
    assert listener.latest("nut", "base").poses.tolist() == [sliding_pose(1), sliding_pose(3)]
    assert listener.latest("peg", "base").poses.tolist() == [sliding_pose(2)]


@pytest.mark.upstream
def test_what_a_wrist_camera_saw_stays_where_it_was_seen(probe):
    tf2_ros = pytest.importorskip("tf2_ros", reason="only a ROS install has tf2_ros")
    from geometry_msgs.msg import TransformStamped

    def send(parent, child, x, seconds):
        message = TransformStamped(child_frame_id=child)
        message.header = pose_message(sliding_pose(0), seconds * 10**9, parent).header
        message.transform.translation.x = x
        broadcaster.sendTransform(message)

    frames, heard = Frames(probe.node), []
    listener = ObjectListener(probe.node, frames, heard.append, {"tag": "tag36h11:3"})
    listener.watch(["tag", "nut", "base"])
    broadcaster = tf2_ros.TransformBroadcaster(probe.node)
    wait_until(broadcaster.pub_tf.get_subscription_count)
    for seconds, x in ((100, 0.0), (102, 0.2), (104, 0.4)):
        send("base", "camera", x, seconds)
    send("camera", "tag36h11:3", 1.0, 101)
    probe.publisher(PoseStamped, "riem_lfd/objects/nut").publish(
        pose_message([2, 0, 0, 0, 0, 0, 1], 103 * 10**9, "camera")
    )
    wait_until(lambda: heard and "tag36h11:3" in frames.names())
    assert "no detection" in str(refusal(listener, "base"))
    tag, nut = (listener.latest(name, "base") for name in ("tag", "nut"))
    assert (tag.poses[0, 0], nut.poses[0, 0]) == pytest.approx((1.1, 2.3))
    send("base", "camera", 0.9, 200)  # TF now forgets the moment
    wait_until(lambda: frames.lookup("base", "camera").pose[0] == 0.9)
    assert listener.latest("tag", "base") is tag and listener.latest("nut", "base") is nut
