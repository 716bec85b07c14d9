"""The recorder in another process, over real DDS."""

import os
import re
import resource
import signal
import time

import numpy as np
import pytest
import yaml
from geometry_msgs.msg import PoseArray, PoseStamped, TransformStamped, WrenchStamped
from rcl_interfaces.srv import GetParameters
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from support.arm import panda_urdf
from support.pose_source import pose_message, repeating, running_recorder, sliding, sliding_pose
from support.recordings import read
from support.ros import LATCHED, TEST_FOLDER, Probe, start_node, unique_namespace, wait_until

from riem_lfd_ros.errors import SettingsError
from riem_lfd_ros.files import share_directory
from riem_lfd_ros.importers.loading import load_demonstrations
from riem_lfd_ros.ros.recorder.interface import LAUNCH_ARGUMENTS, PARAMETERS, launch_parameters


def numbers(demo):
    return np.round(demo.poses[:, 0] * 1e4).astype(int)


def names(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*.csv"))


@pytest.mark.parametrize(
    "qos", [{}, {"qos": 10}, {"qos": LATCHED}], ids=["best effort", "reliable", "latched"]
)
def test_a_publisher_of_any_qos_is_recorded_with_its_frames(tmp_path, qos):
    # The stamps are on a clock of their own, far from the recorder's.
    with (
        running_recorder(tmp_path) as recorder,
        sliding(recorder.probe, lambda k: (500 + k) * 10**7, **qos),
    ):
        answer = recorder.record()
    demo = read(tmp_path)
    assert (demo.base_frame, demo.tool_frame, demo.gripper) == ("base", "tcp", None)
    np.testing.assert_allclose(demo.times, (numbers(demo) - numbers(demo)[0]) / 100, atol=1e-9)
    missed = (np.diff(numbers(demo))[1:] - 1).sum()
    figures = f"{demo.times[-1]:.2f} s, {len(demo.poses)} samples, {missed} missed"
    assert answer == f"saved {tmp_path / 'demo_001.csv'}: {figures}"


def test_record_discard_record_restart_record_overwrites_and_miscounts_nothing(tmp_path):
    with running_recorder(tmp_path) as recorder, sliding(recorder.probe):
        assert recorder.call("stop").message == "not recording"
        recorder.record()
        first = (tmp_path / "demo_001.csv").read_bytes()
        assert re.search(r"demo_001.csv: [\d.]+ s, \d+ samples", recorder.call("discard").message)
        recorder.record()
        second = (tmp_path / "demo_002.csv").read_bytes()
        recorder.start()
        assert "already recording" in recorder.call("start").message
        assert recorder.call("discard").success
        assert not recorder.call("discard").success
    with running_recorder(tmp_path) as recorder, sliding(recorder.probe):
        assert not recorder.call("discard").success
        recorder.record()
        recorder.wait_for(lambda state: (state["state"], state["saved"]) == ("ready", "2"))
    kept = ["demo_002.csv", "demo_004.csv"]
    assert names(tmp_path) == [*kept, "discarded/demo_001.csv", "discarded/demo_003.csv"]
    assert (tmp_path / "discarded" / "demo_001.csv").read_bytes() == first
    assert (tmp_path / "demo_002.csv").read_bytes() == second
    assert len(load_demonstrations([tmp_path])) == 2


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_what_was_recorded_opens_however_the_process_ends(tmp_path, number):
    with running_recorder(tmp_path) as recorder, sliding(recorder.probe):
        recorder.start()
        recorder.wait_for_samples(50)
        reported = int(recorder.state["samples"])
        status = recorder.process.stop(number)
    demo = read(tmp_path)
    assert len(demo.poses) >= reported
    assert demo.dropped_lines == ()
    if number != signal.SIGKILL:
        assert status == 0
        assert f"{len(demo.poses)} samples" in recorder.process.output


def test_a_full_disk_is_reported_and_the_file_stays_whole(tmp_path):
    with running_recorder(tmp_path) as recorder, sliding(recorder.probe):
        recorder.start()
        # The system then cuts a write short and fails the next, as it does on a full disk.
        full = (tmp_path / "demo_001.csv").stat().st_size + 3001
        resource.prlimit(recorder.process.popen.pid, resource.RLIMIT_FSIZE, (full, full))
        recorder.wait_for_message("ended early (cannot write: File too large)")
        answer = recorder.call("stop")
        demo = read(tmp_path)
        assert not answer.success
        assert f"{len(demo.poses)} samples" in answer.message
        assert demo.dropped_lines == ()

        resource.prlimit(recorder.process.popen.pid, resource.RLIMIT_FSIZE, (10, 10))
        wait_until(lambda: "cannot write to" in recorder.call("start").message)
        assert names(tmp_path) == ["demo_001.csv"]


def test_a_file_that_is_deleted_meanwhile_is_not_called_saved(tmp_path):
    with running_recorder(tmp_path) as recorder, sliding(recorder.probe):
        recorder.start()
        (tmp_path / "demo_001.csv").unlink()
        recorder.wait_for_message("demo_001.csv was moved or deleted")
        assert not recorder.call("stop").success
        assert recorder.record().startswith("saved")


def test_messages_lost_in_a_stall_are_counted_exactly(tmp_path):
    with running_recorder(tmp_path) as recorder:
        publisher = recorder.probe.publisher(PoseStamped, "current_pose")
        sent = [0]

        def send(_):
            sent[0] += 1
            publisher.publish(pose_message(sliding_pose(sent[0]), sent[0] * 10**6, "base"))

        with repeating(send):
            recorder.start()
        os.kill(recorder.process.popen.pid, signal.SIGSTOP)
        for number in range(6000):
            send(number)
        os.kill(recorder.process.popen.pid, signal.SIGCONT)
        with repeating(send):
            recorder.wait_for(lambda state: float(state.get("seconds", 0)) >= 6)
            answer = recorder.call("stop").message
    missed = (np.diff(numbers(read(tmp_path)))[1:] - 1).sum()
    assert missed > 0 and numbers(read(tmp_path))[-1] > 5900
    assert f" {missed} missed" in answer


def test_with_no_poses_it_names_the_topics_that_it_can_see(tmp_path):
    with running_recorder(tmp_path / "demos") as recorder:
        other = recorder.probe.publisher(PoseStamped, "franka/pose", subscribers=0)
        recorder.wait_for_message(other.topic_name)
        answer = recorder.call("start")
        assert not answer.success
        assert re.search("no poses arrive on .*/current_pose; .*/franka/pose", answer.message)
        recorder.process.wait_for_output("no poses arrive")

        publisher = recorder.probe.publisher(PoseStamped, "current_pose")
        with repeating(lambda k: publisher.publish(pose_message([0] * 7, k, "base"))):
            recorder.wait_for_message("not of unit length")
        with sliding(recorder.probe, frame=""):
            recorder.wait_for_message("empty frame_id")
        with sliding(recorder.probe), sliding(recorder.probe):
            recorder.wait_for_message("several publishers")
    assert not (tmp_path / "demos").exists()


def test_the_tool_must_be_named_and_the_base_must_match(tmp_path):
    with running_recorder(tmp_path, tool_frame="", base_frame="base") as recorder:
        with sliding(recorder.probe, frame="world"):
            recorder.wait_for_message("is in frame 'world', but base_frame is 'base'")
        with sliding(recorder.probe, frame=""):
            recorder.wait_for_message("set tool_frame")
            assert not recorder.call("start").success


def test_poses_without_stamps_are_timed_on_arrival(tmp_path):
    with running_recorder(tmp_path) as recorder, sliding(recorder.probe, lambda _: 0):
        assert "timed on arrival" in recorder.record()
    times = read(tmp_path).times
    assert (np.diff(times) > 0).all()
    assert 0.15 < times[-1] < 60


def test_on_simulated_time_it_waits_for_the_clock_and_ends_if_that_restarts(tmp_path):
    with (
        running_recorder(tmp_path, use_sim_time=True) as recorder,
        sliding(recorder.probe, lambda _: 0),
    ):
        recorder.wait_for_message("neither does /clock")
        assert not recorder.call("start").success
        assert names(tmp_path) == []
        clock = recorder.probe.publisher(Clock, "clock")

        def tick_from(seconds):
            return lambda k: clock.publish(Clock(clock=Time(seconds=seconds + k).to_msg()))

        with repeating(tick_from(1000)):
            recorder.start()
            recorder.wait_for_samples(20)
        with repeating(tick_from(0)):
            recorder.wait_for_message("time jumped back")
    times = read(tmp_path, time_unit="s").times
    assert times[-1] >= 1
    np.testing.assert_array_equal(times, times.round())


def test_a_franka_hand_is_found_and_its_width_and_the_first_joints_are_recorded(tmp_path):
    joints, half = ["fr3_joint1", "fr3_finger_joint1", "fr3_finger_joint2"], [0.04]
    with running_recorder(tmp_path) as recorder, sliding(recorder.probe):
        publisher = recorder.probe.publisher(JointState, "joint_states")
        with repeating(
            lambda _: publisher.publish(JointState(name=joints, position=[1.0, *half * 2])), 30
        ):
            recorder.wait_for(lambda state: state.get("gripper") == "0.0800")
            recorder.start()
            half[0] = 0.01
            recorder.wait_for(lambda state: state["gripper"] == "0.0200")
            recorder.wait_for_samples(5)
            assert recorder.call("stop").success
    assert read(tmp_path).gripper[[0, -1]].tolist() == [0.08, 0.02]
    assert read(tmp_path).start_joints == dict(zip(joints, [1.0, 0.04, 0.04], strict=True))


def test_a_named_gripper_must_be_there_and_give_a_width(tmp_path):
    with running_recorder(tmp_path, gripper_joints="jaw") as recorder, sliding(recorder.probe):
        publisher = recorder.probe.publisher(JointState, "joint_states")
        with repeating(lambda _: publisher.publish(JointState(name=["knuckle"], position=[0.7]))):
            recorder.wait_for_message("joints seen: knuckle")
        with repeating(lambda _: publisher.publish(JointState(name=["jaw"], position=[0.7]))):
            recorder.wait_for_message("set gripper_open, gripper_closed and gripper_stroke")
            assert not recorder.call("start").success


def test_the_followers_preset_makes_a_robotiq_close_as_its_joint_grows(tmp_path):
    preset = share_directory() / "config" / "follower" / "ur5e.yaml"
    state = JointState(name=["elbow_joint", "robotiq_85_left_knuckle_joint"], position=[1.0, 0.0])
    with (
        running_recorder(tmp_path, params_file=preset) as recorder,
        sliding(recorder.probe, frame="base_link"),
    ):
        publisher = recorder.probe.publisher(JointState, "joint_states")
        with repeating(lambda _: publisher.publish(state), 30):
            recorder.start()
            state.position[1] = 0.7929 * 0.6
            recorder.wait_for(lambda state: state["gripper_open"] == "false")
            recorder.wait_for_samples(5)
            assert recorder.call("stop").success
    assert read(tmp_path).gripper[[0, -1]] == pytest.approx([0.085, 0.034])


def test_a_finger_that_mimics_the_named_one_counts(tmp_path):
    urdf = String(data=panda_urdf().read_text().replace("finger_joint", "jaw"))
    with running_recorder(tmp_path, gripper_joints="panda_jaw1") as recorder:
        recorder.probe.publisher(String, "robot_description", LATCHED).publish(urdf)
        publisher = recorder.probe.publisher(JointState, "joint_states")
        state = JointState(name=["panda_jaw1"], position=[0.03])
        with repeating(lambda _: publisher.publish(state), 30):
            recorder.wait_for(lambda state: state.get("gripper") == "0.0600")


def test_objects_are_recorded_only_when_they_are_seen(tmp_path):
    with running_recorder(tmp_path, objects="nut, peg,lid") as recorder, sliding(recorder.probe):
        nut, peg = (
            recorder.probe.publisher(PoseStamped, f"riem_lfd/objects/{name}", subscribers=1)
            for name in ("nut", "peg")
        )

        def show_nut(number):
            nut.publish(pose_message(sliding_pose(number), time.time_ns(), "base"))

        def unseen(names):
            recorder.wait_for(lambda state: state.get("unseen") == names)

        once = pose_message(sliding_pose(7), time.time_ns(), "base")
        with repeating(lambda _: peg.publish(once), 10):  # one sighting, however often it is sent
            with repeating(show_nut, 20):
                unseen("lid")
                recorder.reports.clear()
                wait_until(lambda: len(recorder.reports) > 3)
            unseen("nut,lid")  # it was in view, and is hidden now
            recorder.start()
            recorder.wait_for_samples(10)
            with repeating(show_nut, 20):
                unseen("lid")
            recorder.wait_for_samples(100)
            assert recorder.call("stop").message.endswith("never seen: lid")
            assert recorder.record().endswith("never seen: nut, peg, lid")
    tracks = load_demonstrations([tmp_path])[0].objects
    assert tracks["peg"][0].tolist() == sliding_pose(7) and np.isnan(tracks["peg"][1:]).all()
    nuts = tracks["nut"][:, 0]
    assert np.isnan(nuts[[0, -1]]).all() and not np.isnan(nuts).all()
    assert (np.diff(nuts[~np.isnan(nuts)]) > 0).all()


def test_a_bound_pose_array_is_recorded_only_while_it_shows_one_part(tmp_path):
    with running_recorder(tmp_path, objects="nut=aruco_poses") as recorder, sliding(recorder.probe):
        publisher = recorder.probe.publisher(PoseArray, "aruco_poses")
        in_view = [1, 2]

        def show(_):
            parts = [pose_message(sliding_pose(k), time.time_ns(), "base") for k in in_view]
            publisher.publish(PoseArray(header=parts[0].header, poses=[p.pose for p in parts]))

        with repeating(show, 20):
            recorder.wait_for_message("2 parts are seen as nut; teach with one in view")
            assert not recorder.call("start").success
            in_view = [2]
            recorder.start()
            in_view = [1, 2]
            recorder.wait_for_message("2 parts")
            assert "detections were left out" in recorder.call("stop").message
    nuts = read(tmp_path).objects["nut"]
    assert np.unique(nuts[~np.isnan(nuts[:, 0])], axis=0).tolist() == [sliding_pose(2)]


def pressing(probe, topic, frame, qos=qos_profile_sensor_data):
    """Publish a steady force of 0, 3, 5 N and a torque of 0, 0, 1 Nm."""
    publisher = probe.publisher(WrenchStamped, topic, qos, subscribers=0)
    message = WrenchStamped()
    message.header.frame_id = frame
    message.wrench.force.y, message.wrench.force.z, message.wrench.torque.z = 3.0, 5.0, 1.0
    return repeating(lambda _: publisher.publish(message), 200)


@pytest.mark.parametrize(
    ("topic", "qos", "stated", "sign"),
    [
        ("wrench", qos_profile_sensor_data, {}, 1),
        ("wrench", LATCHED, {"wrench_acts_on": "environment"}, -1),
        ("state/external_wrench_in_stiffness_frame", 10, {}, -1),
    ],
)
def test_a_wrench_of_any_qos_is_recorded_in_the_bases_axes(tmp_path, topic, qos, stated, sign):
    with (
        running_recorder(tmp_path, wrench_topic=topic, **stated) as recorder,
        sliding(recorder.probe),
    ):
        recorder.wait_for_message("no valid wrench arrives")
        assert not recorder.call("start").success
        with pressing(recorder.probe, topic, "tcp", qos):
            recorder.start()
            recorder.wait_for_samples(20)
        recorder.wait_for_message("no valid wrench arrives")
        assert "the wrench was missing for a while" in recorder.call("stop").message
    wrenches = read(tmp_path).wrenches
    felt = np.unique(wrenches[~np.isnan(wrenches[:, 0])], axis=0)
    np.testing.assert_allclose(felt, [sign * np.array([0, -3, -5, 0, 0, -1])])  # it points down
    assert np.isfinite(wrenches[:2]).all() and np.isnan(wrenches[-1]).all()


def test_a_wrench_in_the_base_is_moved_to_the_tool_and_another_frame_needs_tf(tmp_path):
    with running_recorder(tmp_path, wrench_topic="wrench") as recorder, sliding(recorder.probe):
        with pressing(recorder.probe, "wrench", "sensor"):
            recorder.wait_for_message("no transform from frame 'sensor' to frame 'tcp'")
        with pressing(recorder.probe, "wrench", "base"):
            recorder.record()
    # About the tool point at y = 0.1 and z = 0.3, the force has a torque around x.
    np.testing.assert_allclose(read(tmp_path).wrenches[0, :4], [0, 3, 5, 0.3 * 3 - 0.1 * 5])


@pytest.mark.upstream
def test_a_topics_poses_and_wrenches_are_moved_through_tf(tmp_path):
    tf2_ros = pytest.importorskip("tf2_ros", reason="only a ROS install has tf2_ros")
    mount, sensor = (TransformStamped(child_frame_id=name) for name in ("fr3_link0", "sensor"))
    mount.header.frame_id, mount.transform.translation.z = "base", 0.1
    sensor.header.frame_id, sensor.transform.translation.z = "tcp", -0.2
    with (
        running_recorder(tmp_path, base_frame="fr3_link0", wrench_topic="wrench") as recorder,
        sliding(recorder.probe, frame="base"),
        pressing(recorder.probe, "wrench", "sensor"),
    ):
        recorder.wait_for_message("is in frame 'base', but base_frame is 'fr3_link0'")
        broadcaster = tf2_ros.StaticTransformBroadcaster(recorder.probe.node)
        broadcaster.sendTransform([mount, sensor])
        recorder.record()
    demo = read(tmp_path)
    assert demo.base_frame == "fr3_link0"
    np.testing.assert_allclose(demo.poses[:, 1:] - [0.1, 0.2, 1, 0, 0, 0], 0, atol=1e-9)
    np.testing.assert_allclose(demo.wrenches[0], [0, -3, -5, 0.6, 0, -1], atol=1e-9)


def test_the_manual_lists_each_argument_with_its_default():
    page = (TEST_FOLDER.parent / "docs" / "teaching.md").read_text()
    table = page.partition("## Launch arguments")[2].partition("\n## ")[0]
    listed = dict(re.findall(r"^\| `(\w+)` \| (.*?) \|", table, re.MULTILINE))
    assert listed.keys() == LAUNCH_ARGUMENTS.keys()
    for name, (default, _) in PARAMETERS.items():
        assert listed[name] == (f"`{default}`" if default else "none")


def test_the_parameter_file_holds_the_defaults_and_the_node_reads_it():
    file, values = launch_parameters({"folder": "2024", "tool_frame": "", "use_sim_time": "True"})
    assert values == {"folder": "2024", "use_sim_time": True}
    assert file == str(share_directory() / "config" / "recorder.yaml")
    defaults = {name: default for name, (default, _) in PARAMETERS.items()}
    written = yaml.safe_load((share_directory() / file).read_text())
    assert written["/**/recorder_node"]["ros__parameters"] == {**defaults, "gripper_scale": 1.0}
    with pytest.raises(SettingsError, match="does not exist"):
        launch_parameters({"params_file": "missing.yaml"})

    namespace = unique_namespace()
    module, given = "riem_lfd_ros.ros.recorder.node", {"gripper_scale": 2}
    with start_node(module, given, namespace, params_file=file), Probe(namespace) as probe:
        request = GetParameters.Request(names=["gripper_scale", "folder"])
        scale, folder = probe.call(GetParameters, "recorder_node/get_parameters", request).values
    assert (scale.double_value, folder.string_value) == (2.0, "demos")


@pytest.mark.upstream
def test_tf_is_awaited_then_recorded_through_a_static_link_and_after_a_restart(tmp_path):
    tf2_ros = pytest.importorskip("tf2_ros", reason="only a ROS install has tf2_ros")

    def link(parent, child, x, nanoseconds):
        message = TransformStamped(child_frame_id=child)
        message.header = pose_message(sliding_pose(0), nanoseconds, parent).header
        message.transform.translation.x = x
        return message

    with running_recorder(tmp_path, pose_topic="", base_frame="base") as recorder:
        assert "nothing has arrived on TF" in recorder.call("start").message
        moving = tf2_ros.TransformBroadcaster(recorder.probe.node)
        fixed = tf2_ros.StaticTransformBroadcaster(recorder.probe.node)

        def move_from(start):
            return lambda k: moving.sendTransform(link("base", "hand", k * 1e-4, start + k * 10**7))

        with repeating(move_from(time.time_ns())):
            recorder.wait_for_message("TF has base, hand")
            fixed.sendTransform(link("hand", "tcp", 0.5, 0))
            recorder.record()
        recorder.wait_for_message("does not advance")
        with repeating(move_from(0)):
            recorder.record()
    demos = load_demonstrations([tmp_path])
    assert [(demo.base_frame, demo.tool_frame) for demo in demos] == [("base", "tcp")] * 2
    for demo in demos:
        assert demo.poses[0, 0] > 0.5
        np.testing.assert_allclose(demo.poses[:, 0] - demo.poses[0, 0], demo.times / 100, atol=1e-9)
