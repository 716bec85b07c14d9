"""The planner reads a skill's objects from wherever its launch arguments bind them."""

import time

import numpy as np
from geometry_msgs.msg import PoseArray
from rclpy.parameter import Parameter
from support.pose_source import pose_message, repeating, sliding_pose
from support.ros import Probe, unique_namespace, wait_until

from riem_lfd_ros.ros.common.frames import Frames
from riem_lfd_ros.ros.planner.launch import launched_nodes
from riem_lfd_ros.ros.planner.objects import ObjectReader


def test_a_bound_object_is_seen_under_the_skills_name():
    (planner,) = launched_nodes({"objects": "block=aruco_poses,target=tag36h11:4"})
    overrides = [Parameter(name, value=value) for name, value in planner.values.items()]
    with Probe(unique_namespace(), parameter_overrides=overrides) as probe:
        reader = ObjectReader(probe.node, Frames(probe.node))
        reader.watch(["block", "target"])
        publisher = probe.publisher(PoseArray, "aruco_poses")

        def show(_):
            seen = pose_message(sliding_pose(7), time.time_ns(), "base")
            publisher.publish(PoseArray(header=seen.header, poses=[seen.pose]))

        def block():
            reader.read("base")
            return reader.detections.pose("block", time.time())

        with repeating(show, 30):
            wait_until(lambda: block() is not None)
            np.testing.assert_allclose(block(), sliding_pose(7))
