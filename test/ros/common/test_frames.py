import numpy as np
import pytest
from geometry_msgs.msg import TransformStamped
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support.ros import Probe, wait_until

from riem_lfd_ros.geometry.transforms import compose, invert
from riem_lfd_ros.ros.common.frames import FrameError, Frames


def matrix(pose):
    return np.r_[np.c_[Rotation.from_quat(pose[3:]).as_matrix(), pose[:3]], [[0, 0, 0, 1]]]


@given(st.integers(0, 2**32 - 1))
def test_poses_chain_like_their_matrices(seed):
    random = np.random.default_rng(seed)
    turns = Rotation.from_rotvec(random.normal(0, 2, (2, 3))).as_quat()
    first, second = np.c_[random.normal(size=(2, 3)), turns]
    expected = np.linalg.inv(matrix(first)) @ matrix(second)
    np.testing.assert_allclose(matrix(compose(invert(first), second)), expected, atol=1e-12)


def test_a_frame_needs_no_transform_to_itself_and_a_missing_one_names_both():
    pose = np.array([1.0, 2.0, 3.0, 0.0, 1.0, 0.0, 0.0])
    with Probe() as probe:
        frames = Frames(probe.node)
        np.testing.assert_array_equal(frames.transform(pose, "/base", "base"), pose)
        with pytest.raises(FrameError, match="from frame 'moon' to frame 'base'"):
            frames.lookup("base", "moon")


@pytest.mark.upstream
def test_a_pose_is_carried_into_another_frame():
    tf2_ros = pytest.importorskip("tf2_ros", reason="only a ROS install has tf2_ros")
    link = TransformStamped(child_frame_id="shelf")
    link.header.frame_id = "room"
    link.transform.translation.x = 1.0
    link.transform.rotation.z, link.transform.rotation.w = 1.0, 0.0
    with Probe() as probe:
        frames = Frames(probe.node)
        broadcaster = tf2_ros.StaticTransformBroadcaster(probe.node)
        broadcaster.sendTransform(link)
        wait_until(lambda: "shelf" in frames.names())
        moved = frames.transform(np.array([0.2, 0.1, 0, 0, 0, 0, 1]), "shelf", "room")
    np.testing.assert_allclose(moved, [0.8, -0.1, 0, 0, 0, 1, 0], atol=1e-12)
