import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.recordings import POSES, TIMES, BagWriter, assert_is_the_motion, read

from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.importers.formats import bags
from riem_lfd_ros.importers.loading import load_demonstrations

MOTION = list(zip(TIMES, POSES, strict=True))
KINDS = ["ros1", "sqlite", "mcap", "humble"]
LEVER = [0.5, 0, 0, 0, 0, 0, 1]


def yawed(radians, x=0.0):
    return [x, 0, 0, *Rotation.from_rotvec([0, 0, radians]).as_quat()]


def pose_bag(folder, kind="sqlite"):
    with BagWriter(folder, kind) as bag:
        for t, pose in MOTION:
            bag.write("pose", 3 * t, bag.pose_stamped(100 + t, pose))
    return bag.path


@pytest.mark.parametrize("kind", KINDS)
def test_a_pose_topic_is_timed_by_its_stamps(tmp_path, kind):
    path = pose_bag(tmp_path, kind)
    storage = path.glob("motion.*") if path.is_dir() else []
    for given in (path, tmp_path, *storage):
        demo = read(given, tool_frame="tcp")
        assert_is_the_motion(demo)
        assert (demo.base_frame, demo.tool_frame) == ("base", "tcp")
    assert_is_the_motion(read(path, topic="/pose"))


@pytest.mark.parametrize("name", ["take.bag", "take #1", "why?", "50%25"])
def test_a_bag_folder_may_have_any_name(tmp_path, name):
    assert_is_the_motion(read(pose_bag(tmp_path).rename(tmp_path / name)))


def test_a_database_with_a_hash_in_its_name_opens(tmp_path):
    folder = pose_bag(tmp_path)
    file = (folder / "motion.db3").rename(folder / "take#1.db3")
    metadata = folder / "metadata.yaml"
    metadata.write_text(metadata.read_text().replace("motion.db3", "take#1.db3"))
    assert_is_the_motion(read(folder))
    assert_is_the_motion(read(file))


def test_a_bag_that_was_copied_without_its_database_refuses_the_folder(tmp_path):
    (pose_bag(tmp_path) / "motion.db3").unlink()
    with pytest.raises(DemonstrationError, match=r"motion: the bag cannot be read .*missing"):
        read(tmp_path)


@pytest.mark.parametrize("header", [False, True])
def test_poses_with_no_stamps_are_timed_by_the_bag(tmp_path, header):
    with BagWriter(tmp_path, "ros1") as bag:
        for t, pose in MOTION:
            bag.write("/pose", t, bag.pose_stamped(0, pose) if header else bag.pose(pose))
    assert_is_the_motion(read(bag.path))


@pytest.mark.parametrize("kind", KINDS)
def test_a_tf_chain_with_a_static_link_needs_no_option(tmp_path, kind):
    with BagWriter(tmp_path, kind) as bag:
        bag.write("/tf_static", 0, bag.tf(0, "arm", "tool", LEVER))
        for t in TIMES:
            bag.write("/tf", t, bag.tf(5 + t, "/base", "arm", yawed(t, x=1.0)))
    demo = read(bag.path)
    assert (demo.base_frame, demo.tool_frame) == ("base", "tool")
    circle = np.c_[1 + 0.5 * np.cos(TIMES), 0.5 * np.sin(TIMES), 0 * TIMES]
    np.testing.assert_allclose(demo.poses[:, :3], circle, atol=1e-12)
    np.testing.assert_allclose(demo.times, TIMES, atol=1e-9)

    inverse = read(bag.path, base_frame="tool", tool_frame="base")
    expected = np.c_[-0.5 - np.cos(TIMES), np.sin(TIMES), 0 * TIMES]
    np.testing.assert_allclose(inverse.poses[:, :3], expected, atol=1e-12)
    np.testing.assert_allclose(inverse.poses[:, 3:], [yawed(-t)[3:] for t in TIMES], atol=1e-12)


def test_tf_links_at_other_rates_are_interpolated_but_not_across_a_silence(tmp_path):
    with BagWriter(tmp_path, "sqlite") as bag:
        for k in range(1, 402):
            t = k / 100
            broken = [np.nan] * 7 if k == 40 else yawed(0, x=0.1 * t)
            bag.write("/tf", t, bag.tf(t, "cart", "tool", broken))
            if k % 5 == 1 and not 101 < k < 301:
                bag.write("/tf", t, bag.tf(t, "base", "cart", yawed(0, x=0.2 * t)))
    demo = read(bag.path)
    np.testing.assert_allclose(demo.poses[:, 0], 0.3 * (demo.times + 0.01), atol=1e-12)
    assert np.diff(demo.times).max() == pytest.approx(2.0)
    assert len(demo.poses) == 201
    assert demo.dropped_lines == (48,)


def test_with_several_candidates_the_message_lists_them(tmp_path):
    with BagWriter(tmp_path, "mcap") as bag:
        bag.write("/tf_static", 0, bag.tf(0, "wall", "clock", LEVER))
        for t, pose in MOTION:
            bag.write("/odom", t, bag.odometry(1 + t, pose))
            bag.write("/target", t, bag.pose_stamped(1 + t, LEVER))
            bag.write("/tf", t, bag.tf(1 + t, "base", "hand", pose))
            bag.write("/tf", t, bag.tf(1 + t, "base", "camera", LEVER))
    choices = "--topic /odom, or --topic /target, or --topic /tf with .* base, camera, clock, hand"
    for options in ({}, {"topic": "/nothing"}, {"tool_frame": "hand"}):
        with pytest.raises(DemonstrationError, match=choices):
            read(bag.path, **options)

    odometry = read(bag.path, topic="/odom")
    assert_is_the_motion(odometry)
    assert (odometry.base_frame, odometry.tool_frame) == ("odom", "tool")
    assert_is_the_motion(read(bag.path, base_frame="base", tool_frame="hand"))
    for reason, frames in {
        "choose with --base-frame and --tool-frame from base, camera": {},
        "no frame 'hnad'; it has base, camera": {"tool_frame": "hnad"},
        "does not join 'wall' and 'hand'": {"base_frame": "wall", "tool_frame": "hand"},
        "no motion of 'clock' in 'wall'": {"tool_frame": "clock"},
    }.items():
        with pytest.raises(DemonstrationError, match=reason):
            read(bag.path, topic="/tf", **frames)


@pytest.mark.parametrize(
    ("links", "reason"), [(["ab", "cb"], "'b' several parents: a, c"), (["ab", "ba"], "a loop")]
)
def test_a_tf_tree_that_is_no_tree_is_refused(tmp_path, links, reason):
    with BagWriter(tmp_path, "sqlite") as bag:
        for t, pose in MOTION:
            for parent, child in links:
                bag.write("/tf", t, bag.tf(1 + t, parent, child, pose))
    with pytest.raises(DemonstrationError, match=reason):
        read(bag.path, tool_frame="b")


def test_dummy_quaternions_are_refused(tmp_path):
    with BagWriter(tmp_path, "sqlite") as bag:
        for t in TIMES:
            bag.write("/pose", t, bag.pose_stamped(t, [t, 2, 3, 5, 6, 7, 8]))
    with pytest.raises(DemonstrationError, match="message 1 has the quaternion 5, 6, 7, 8"):
        read(bag.path)


def test_a_topic_that_changes_its_frame_is_refused_naming_both(tmp_path):
    with BagWriter(tmp_path, "sqlite") as bag:
        for t, pose in MOTION:
            bag.write("/pose", t, bag.pose_stamped(1 + t, pose, "map" if t < 0.5 else "odom"))
    with pytest.raises(DemonstrationError, match="mixes poses in 'map', poses in 'odom'"):
        read(bag.path)
    np.testing.assert_allclose(read(bag.path, base_frame="odom").poses, POSES[25:])


def test_a_franka_hand_in_the_bag_gives_the_gripper_width(tmp_path):
    fingers, none = ["fr3_finger_joint1", "fr3_finger_joint2"], np.zeros(0)
    with BagWriter(tmp_path, "sqlite") as bag:
        for t, pose in MOTION:
            half = np.full(2, 0.04 if t < 0.5 else 0.01)
            state = bag.make("sensor_msgs/JointState", bag.header(t, ""), fingers, half, none, none)
            bag.write("/joint_states", t, state)
            bag.write("/pose", t + 0.001, bag.pose_stamped(1 + t, pose))
    np.testing.assert_allclose(read(bag.path).gripper, np.where(TIMES < 0.5, 0.08, 0.02))


def test_a_bag_with_no_poses_lists_what_it_has(tmp_path):
    with BagWriter(tmp_path, "sqlite") as bag:
        bag.write("/chat", 0, bag.make("std_msgs/String", "hello"))
    with pytest.raises(DemonstrationError, match=r"it has /chat \(std_msgs/msg/String\)"):
        read(bag.path)


@pytest.mark.parametrize("kind", ["ros1", "sqlite", "mcap"])
def test_a_bag_that_was_cut_off_is_refused_by_name(tmp_path, kind):
    path = pose_bag(tmp_path, kind)
    file = next(path.glob("motion.*")) if path.is_dir() else path
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(DemonstrationError, match=r"motion.*: the bag cannot be read"):
        load_demonstrations([path])


def test_a_topic_past_the_limit_is_refused_from_the_index(tmp_path, monkeypatch):
    monkeypatch.setattr(bags, "MAX_SAMPLES", 49)
    with pytest.raises(DemonstrationError, match="50 messages, more than the limit of 49"):
        read(pose_bag(tmp_path))


def test_a_missing_frame_names_the_static_topic_that_was_not_recorded(tmp_path):
    with BagWriter(tmp_path, "mcap") as bag:
        for t, pose in MOTION:
            bag.write("/tf", t, bag.tf(1 + t, "base", "link7", pose))
    with pytest.raises(DemonstrationError, match=r"no frame 'tcp'.*has no /tf_static"):
        read(bag.path, tool_frame="tcp")


@pytest.mark.parametrize(("pause", "lengths"), [(0, [50]), (5, [20, 20, 10])])
def test_numbered_bags_are_one_recording_only_if_no_pause_parts_them(tmp_path, pause, lengths):
    for part in range(3):
        with BagWriter(tmp_path, "ros1") as bag:
            for t, pose in MOTION[20 * part : 20 * part + 20]:
                bag.write("/pose", t + pause * part, bag.pose_stamped(1 + t, pose))
        bag.path.rename(tmp_path / f"take_2024-05-01-10-00-0{part}_{part + 9}.bag")
    demos = load_demonstrations(tmp_path)
    assert [len(demo.poses) for demo in demos] == lengths
    np.testing.assert_allclose(np.concatenate([demo.poses for demo in demos]), POSES)
