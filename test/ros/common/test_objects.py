"""Objects' poses from topics and TF, over real DDS."""

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from rclpy.qos import qos_profile_sensor_data
from support.pose_source import pose_message, repeating, sliding_pose
from support.ros import LATCHED, Probe, unique_namespace, wait_until

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.ros.common.frames import Frames
from riem_lfd_ros.ros.common.objects import ObjectListener


@pytest.fixture
def probe():
    with Probe(unique_namespace()) as probe:
        yield probe


def listening(probe, *names):
    heard = []
    listener = ObjectListener(probe.node, Frames(probe.node), heard.append)
    listener.watch(names)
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
    assert sighting.pose.tolist() == sliding_pose(7) and sighting.age(7 * 10**9) == 2.0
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
    listener = ObjectListener(probe.node, frames, heard.append)
    listener.watch(["tag", "nut"])
    broadcaster = tf2_ros.TransformBroadcaster(probe.node)
    wait_until(broadcaster.pub_tf.get_subscription_count)
    for seconds, x in ((100, 0.0), (102, 0.2), (104, 0.4)):
        send("base", "camera", x, seconds)
    send("camera", "tag", 1.0, 101)
    probe.publisher(PoseStamped, "riem_lfd/objects/nut").publish(
        pose_message([2, 0, 0, 0, 0, 0, 1], 103 * 10**9, "camera")
    )
    wait_until(lambda: heard and "tag" in frames.names())
    tag, nut = (listener.latest(name, "base") for name in ("tag", "nut"))
    assert (tag.pose[0], nut.pose[0]) == pytest.approx((1.1, 2.3))
    send("base", "camera", 0.9, 200)  # TF now forgets the moment
    wait_until(lambda: frames.lookup("base", "camera").pose[0] == 0.9)
    assert listener.latest("tag", "base") is tag and listener.latest("nut", "base") is nut
