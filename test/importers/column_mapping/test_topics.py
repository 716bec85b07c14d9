"""A bag's other messages: the arm's own state, the gripper and the objects."""

import numpy as np
import pytest
from rosbags.typesys import get_types_from_msg
from scipy.spatial.transform import Rotation
from support.recordings import POSES, TIMES, BagWriter, assert_is_the_motion, read

from riem_lfd_ros import DemonstrationError
from riem_lfd_ros.geometry.poses import angle_between
from riem_lfd_ros.geometry.transforms import compose, invert

MOTION = list(zip(TIMES, POSES, strict=True))
CLOSED = (TIMES >= 0.3) & (TIMES < 0.7)
NUT = np.array([0.5, 0.1, 0.02, 0, 0, 0.6, 0.8])
MOUNT = np.array([0.05, 0, 0, 0.6, 0, 0, 0.8])


def by_columns(pose):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_quat(pose[3:]).as_matrix(), pose[:3]
    return matrix.T.ravel()


@pytest.mark.parametrize("kind", ["ros1", "mcap"])
def test_the_franka_drivers_state_gives_the_measured_pose(tmp_path, kind):
    name, field = ("FrankaState", "float64[16] O_T_EE")
    if kind == "mcap":
        name, field = ("FrankaRobotState", "geometry_msgs/PoseStamped o_t_ee")
    with BagWriter(tmp_path, kind) as bag:
        definition = f"uint8 IDLE=1\nstd_msgs/Header header\n{field}_d\n{field}\nfloat64 time"
        bag.store.register(get_types_from_msg(definition, f"franka_msgs/msg/{name}"))
        for t, pose in MOTION:
            both = [
                by_columns(each) if kind == "ros1" else bag.pose_stamped(1 + t, each)
                for each in (NUT, pose)
            ]
            state = bag.make(f"franka_msgs/{name}", bag.header(1 + t, ""), *both, 7.0)
            bag.write("/state", 2 * t, state)
    demo = read(bag.path)
    np.testing.assert_allclose(np.c_[demo.times, demo.poses[:, :3]], np.c_[TIMES, POSES[:, :3]])
    assert angle_between(demo.poses[:, 3:], POSES[:, 3:]).max() < 1e-9


def test_any_topic_is_a_table(tmp_path):
    with BagWriter(tmp_path, "sqlite") as bag:
        for t, pose in MOTION:
            layout = bag.make("std_msgs/MultiArrayLayout", [], 0)
            bag.write("/tcp", t, bag.make("std_msgs/Float64MultiArray", layout, pose.copy()))
    with pytest.raises(DemonstrationError, match=r"--columns x=2.* 2-8 data\[0\]... = 0.4"):
        read(bag.path, topic="/tcp")
    demo = read(bag.path, topic="/tcp", columns="x=data,qx=data[3]")
    np.testing.assert_allclose(np.c_[demo.times, demo.poses], np.c_[TIMES, POSES], atol=1e-6)


def hand_bag(folder, joints):
    with BagWriter(folder, "mcap") as bag:
        for k, (t, pose) in enumerate(MOTION):
            positions = [values[k] for values in joints.values()]
            bag.write("/joint_states", t, bag.joints(1 + t, list(joints), positions))
            bag.write("/gripper/shut", t, bag.make("std_msgs/Bool", bool(CLOSED[k])))
            bag.write("/pose", t + 0.001, bag.pose_stamped(1 + t, pose))
    return bag.path


@pytest.mark.parametrize("angle", [0.5, 0.1])
def test_a_knuckle_is_never_taken_for_a_width_or_left_out(tmp_path, angle):
    knuckles = {"right_knuckle_joint": -angle * CLOSED, "robotiq_left_knuckle": angle * CLOSED}
    path = hand_bag(tmp_path, {"elbow": TIMES} | knuckles)
    with pytest.raises(DemonstrationError, match=r"left_knuckle.*--gripper-range OPEN CLOSED \(0 "):
        read(path)
    np.testing.assert_array_equal(read(path, gripper_range=(0, 0.8)).gripper, 0.08 * ~CLOSED)
    assert read(path, columns={"gripper": None}).gripper is None


def test_of_two_hands_one_must_be_chosen(tmp_path):
    fingers = {"a_finger_joint1": 0.04 - 0.03 * CLOSED, "b_finger_joint1": 0.04 * TIMES}
    path = hand_bag(tmp_path, fingers)
    with pytest.raises(DemonstrationError, match="choose with --columns gripper=JOINT"):
        read(path)
    demo = read(path, columns="gripper=a_finger_joint1")
    np.testing.assert_allclose(demo.gripper, 0.08 - 0.06 * CLOSED)


def test_a_gripper_s_topic_is_mentioned_and_may_be_chosen(tmp_path, caplog):
    path = hand_bag(tmp_path, {"elbow": TIMES})
    assert read(path).gripper is None
    assert "--columns gripper=TOPIC takes one of /gripper/shut" in caplog.text
    demo = read(path, columns="gripper=/gripper/shut", gripper_range=(0, 1))
    np.testing.assert_array_equal(demo.gripper, 0.08 * ~CLOSED)


def test_the_recorder_s_object_topics_are_objects_and_not_the_tool(tmp_path):
    with BagWriter(tmp_path, "mcap") as bag:
        bag.write("/riem_lfd/objects/nut", 0, bag.pose_stamped(3, NUT))  # latched long before
        for k, (t, pose) in enumerate(MOTION):
            bag.write("/pose", t, bag.pose_stamped(100 + t, pose))
            if k % 2 == 0 and not 5 < k < 40:
                block = bag.pose_stamped(100 + t, [t, *NUT[1:]])
                bag.write("/riem_lfd/objects/block", t + 0.1, block)
    demo = read(bag.path)
    assert_is_the_motion(demo)
    np.testing.assert_allclose(demo.objects["nut"], np.r_[[NUT], np.full((49, 7), np.nan)])
    expected = np.where((np.arange(50) <= 4) | (np.arange(50) >= 40), TIMES, np.nan)
    expected[-1] = np.nan
    np.testing.assert_allclose(demo.objects["block"][:, 0], expected, atol=1e-6)
    assert list(read(bag.path, topic="/pose", objects=["nut"]).objects) == ["nut"]


def test_objects_seen_by_a_wrist_camera_lie_still_in_the_base(tmp_path):
    with BagWriter(tmp_path, "sqlite") as bag:
        bag.write("/tf_static", 0, bag.tf(0, "tool", "camera", MOUNT))
        bag.write("/tf_static", 0, bag.tf(0, "base", "bin", MOUNT))
        for k, (t, pose) in enumerate(MOTION):
            bag.write("/tf", t, bag.tf(1 + t, "base", "tool", pose))
            seen = compose(invert(compose(pose, MOUNT)), NUT)
            if k < 10:
                bag.write("/tag", t + 0.05, bag.pose_stamped(1 + t, seen, "camera"))
            if k == 20:
                bag.write("/tf", t, bag.tf(1 + t, "camera", "nut", seen))
    frames = {"base_frame": "base", "tool_frame": "tool"}
    demo = read(bag.path, objects="nut,bin,peg=/tag", **frames)
    assert_is_the_motion(demo)
    np.testing.assert_allclose(demo.objects["bin"], np.tile(MOUNT, (50, 1)))
    for name, rows in (("nut", [20]), ("peg", list(range(10)))):
        assert np.flatnonzero(np.isfinite(demo.objects[name][:, 0])).tolist() == rows
        np.testing.assert_allclose(demo.objects[name][rows], [NUT] * len(rows), atol=1e-9)
    with pytest.raises(DemonstrationError, match=r"object 'cup': .* it has /tag, base, bin"):
        read(bag.path, objects="cup", **frames)


def test_an_object_in_a_frame_that_tf_does_not_join_is_refused(tmp_path):
    with BagWriter(tmp_path, "sqlite") as bag:
        bag.write("/riem_lfd/objects/nut", 0, bag.pose_stamped(1, NUT, "camera"))
        for t, pose in MOTION:
            bag.write("/pose", t, bag.pose_stamped(1 + t, pose))
    with pytest.raises(DemonstrationError, match=r"object 'nut': it is in 'camera', .*'base'"):
        read(bag.path)


def pose_arrays(folder, parts_at):
    with BagWriter(folder, "mcap") as bag:
        for k, (t, pose) in enumerate(MOTION):
            bag.write("/pose", t, bag.pose_stamped(1 + t, pose))
            parts = [bag.pose(part) for part in parts_at(k)]
            bag.write("/aruco_poses", t, bag.make("PoseArray", bag.header(1 + t, "base"), parts))
    return bag.path


def test_a_pose_array_gives_the_part_that_it_shows_alone(tmp_path):
    lost = np.eye(7)[6]
    views = [[NUT], [], [lost, NUT], [lost], [MOUNT, NUT]]
    demo = read(pose_arrays(tmp_path, lambda k: views[k % 5]), objects="nut=/aruco_poses")
    np.testing.assert_allclose(demo.objects["nut"][:48], np.tile(NUT, (48, 1)), atol=1e-9)


def test_a_pose_array_of_several_parts_is_refused(tmp_path):
    with pytest.raises(DemonstrationError, match="several parts; teach with one in view"):
        read(pose_arrays(tmp_path, lambda _: [NUT, MOUNT]), objects="nut=/aruco_poses")
