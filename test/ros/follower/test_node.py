"""The follower as a process, on real DDS, with a stand-in arm."""

import signal
from dataclasses import fields

import numpy as np
import pytest
import yaml
from geometry_msgs.msg import Point, PoseStamped, Twist, Vector3
from std_msgs.msg import Bool, String
from support.arm import BASE, SECOND, TOOL, detour, line, panda_urdf, pick_and_place
from support.ros import LATCHED, start_node, unique_namespace, wait_until
from support.stand_in import FOLLOWER, PRESETS, StandIn
from visualization_msgs.msg import Marker, MarkerArray

from riem_lfd_ros.errors import Code
from riem_lfd_ros.execution.status import State, Status
from riem_lfd_ros.geometry.poses import pose_distance
from riem_lfd_ros.robot.settings import FollowerSettings
from riem_lfd_ros.ros import messages
from riem_lfd_ros.ros.common.gripper import GRIPPER_PARAMETERS
from riem_lfd_ros.ros.common.status import StatusPublisher
from riem_lfd_ros.ros.follower.controllers import JointTrajectoryControllerState
from riem_lfd_ros.ros.follower.parameters import FollowerParameters


@pytest.fixture(scope="module")
def shared():
    # Whole numbers, where the parameters are floats.
    with StandIn(
        settle_timeout=3, joint_jerk=[3750], takeover_lead=1, program_topic="runs"
    ) as robot:
        yield robot.start_follower()


@pytest.fixture
def robot(shared):
    yield shared
    shared.speed, shared.reporting, shared.linked = 1.0, True, True
    assert shared.follower.alive, shared.follower.output
    shared.wait(0.1)


def across(robot, seconds=2.5):
    """A line to the other side of the table."""
    pose = robot.pose
    return line(pose, (0, (0.2 if pose[1] < 0 else -0.2) - pose[1], 0), seconds)


def under_way(robot, seconds=1.0):
    plan = across(robot)
    plan_id = robot.send(plan)
    robot.wait_for(plan_id, State.EXECUTING)
    robot.wait(seconds)
    return plan, plan_id


def test_a_plan_runs_and_the_controller_accepts_every_command(robot):
    plan, plan_id = under_way(robot)
    status = robot.wait_for(plan_id, State.SUCCEEDED)
    assert float(status.values["position_error"]) < 1e-6
    assert pose_distance(robot.pose, plan.poses[-1]) < 1e-6 and not robot.hand.commands
    robot.controller.check_smooth()


def test_stop_brakes_the_arm(robot):
    plan, plan_id = under_way(robot, 0.6)
    assert robot.call("stop").success
    assert "riem_lfd/stop" in robot.wait_for(plan_id, State.STOPPED).reason
    assert pose_distance(robot.pose, plan.poses[-1]) > 0.05
    assert not robot.call("execute").success
    robot.controller.check_smooth()


def test_a_stale_state_brakes_the_arm_and_then_refuses_a_plan(robot):
    _, plan_id = under_way(robot, 0.1)
    robot.reporting = False
    assert "stale" in robot.wait_for(plan_id, State.STOPPED).reason
    assert " s old" in robot.wait_for(robot.send(across(robot)), State.REFUSED).reason
    robot.controller.check_smooth()


def test_a_driver_that_repeats_itself_is_named_and_its_arm_is_not_said_to_rest(robot):
    _, plan_id = under_way(robot, 0.8)
    robot.linked = False
    status = robot.wait_for(plan_id, State.STOPPED)
    assert status.values["at_rest"] == "false" and "drawn back" not in status.reason
    assert "repeats the same" in robot.wait_for(robot.send(across(robot)), State.REFUSED).reason
    robot.controller.check_smooth()


def test_a_program_that_stops_ends_the_plan_and_bars_the_next(robot):
    program = robot.probe.node.create_publisher(Bool, "runs", LATCHED)
    _, plan_id = under_way(robot, 0.2)
    program.publish(Bool(data=False))
    assert "program has stopped" in robot.wait_for(plan_id, State.STOPPED).reason
    assert "program has stopped" in robot.wait_for(robot.send(across(robot)), State.REFUSED).reason
    program.publish(Bool(data=True))
    robot.wait(0.6)
    robot.wait_for(robot.send(line(robot.pose, (0, 0, 0.005), 0.3)), State.SUCCEEDED)


def test_bad_plans_are_refused_and_the_next_one_runs(robot):
    def not_a_number(message):
        message.points[3].transforms[0].translation.x = float("nan")

    def for_link_8(message):
        message.joint_names = ["panda_link8"]

    count, plan = len(robot.controller.windows), across(robot)
    beside = line(robot.pose + np.eye(7)[0] * 0.02, (0, 0, 0.1))
    for plan_id, words in [
        (robot.send(plan, not_a_number), "waypoint 3"),
        (robot.send(plan, for_link_8), f"'panda_link8', but the follower's is '{TOOL}'"),
        (robot.send(beside), "20.0 mm"),
        (robot.send(line(robot.pose, (0.6, 0, 0), 5.0)), "reach"),
    ]:
        assert words in robot.wait_for(plan_id, State.REFUSED).reason
    assert len(robot.controller.windows) == count
    robot.wait_for(robot.send(line(robot.pose, (0, 0, 0.005), 0.3)), State.SUCCEEDED)


def test_a_straight_plan_waits_for_execute_even_with_auto_execute(robot):
    count = len(robot.controller.windows)
    plan_id = robot.send(line(robot.pose, (0, 0, 0.02), 0.5), confirm=True)
    robot.wait_for(plan_id, State.HOLDING)
    robot.wait(0.3)
    assert len(robot.controller.windows) == count
    assert robot.call("execute").success
    robot.wait_for(plan_id, State.SUCCEEDED)


def test_execute_does_not_run_the_plan_from_before_a_refused_request(robot):
    planner = StatusPublisher(robot.probe.node, "planner")
    plan_id = robot.send(across(robot), confirm=True)
    robot.wait_for(plan_id, State.HOLDING)

    def dropped():
        planner.publish(Status(State.REFUSED, "too far", plan_id + 1))
        return any(r.plan_id == plan_id and r.final for r in robot.reports)

    wait_until(dropped)
    assert "no plan is held" in robot.call("execute").message


def test_the_gripper_is_worked_at_key_poses(robot):
    plan, stops = pick_and_place(robot.pose)
    plan_id = robot.send(plan, stops=stops)
    robot.wait_for(plan_id, State.SUCCEEDED)
    assert robot.hand.commands == pytest.approx([0.02, 0.08])
    robot.hand.commands.clear()
    wait_until(lambda: robot.commanded.state is None)
    assert (robot.commanded.plan_id, robot.commanded.completed) == (plan_id, "end")


def test_a_replan_takes_over(robot):
    plan, first = under_way(robot, 0.2)
    robot.speed = 0.25
    point, goal = robot.commanded.takeover_point, plan.poses[-1] + np.eye(7)[2] * 0.05
    second = robot.send(detour(point.state, goal), takeover=point.takeover)
    robot.wait_for(first, State.REPLACED)
    robot.speed = 1.0
    robot.wait_for(second, State.SUCCEEDED)
    assert pose_distance(robot.pose, goal) < 1e-6
    robot.controller.check_smooth()


def test_a_marker_in_the_way_brakes_the_arm(robot):
    obstacles = robot.probe.publisher(MarkerArray, "riem_lfd/obstacles")
    plan, plan_id = under_way(robot, 0.0)
    robot.speed = 0.5
    ball = Marker(
        header=messages.to_header(0, BASE),
        ns="mug",
        type=Marker.SPHERE,
        pose=messages.to_pose(plan.poses[-1]),
        scale=Vector3(x=0.04, y=0.04, z=0.04),
    )
    obstacles.publish(MarkerArray(markers=[ball]))
    assert "obstacle mug/0" in robot.wait_for(plan_id, State.STOPPED).reason
    assert pose_distance(robot.pose, plan.poses[-1]) > 0.05
    obstacles.publish(MarkerArray(markers=[Marker(action=Marker.DELETEALL)]))


def test_a_motion_goes_on_over_a_map_of_20000_voxels_that_comes_meanwhile(robot):
    obstacles = robot.probe.publisher(MarkerArray, "riem_lfd/obstacles")
    table = Marker(
        header=messages.to_header(0, BASE),
        type=Marker.CUBE_LIST,
        points=[Point(x=i / 100, y=j / 100 - 1, z=-0.005) for i, j in np.ndindex(100, 200)],
        scale=Vector3(x=0.01, y=0.01, z=0.01),
    )
    _, plan_id = under_way(robot, 0.3)
    obstacles.publish(MarkerArray(markers=[table]))
    robot.wait_for(plan_id, State.SUCCEEDED)
    obstacles.publish(MarkerArray(markers=[Marker(action=Marker.DELETEALL)]))
    robot.controller.check_smooth()


def test_jog_moves_the_arm_until_messages_stop(robot):
    keys, height = robot.probe.publisher(Twist, "riem_lfd/jog"), robot.pose[2]

    def risen():
        keys.publish(Twist(linear=Vector3(z=0.5)))
        return robot.pose[2] > height + 0.03

    wait_until(risen)
    wait_until(lambda: robot.commanded.state is None)
    assert robot.pose[2] < height + 0.12
    robot.controller.check_smooth()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_the_arm_rests_within_half_a_second_of_the_followers_end(number):
    with StandIn() as robot:
        plan, plan_id = under_way(robot.start_follower(), 0.8)
        robot.speed = 0.5
        robot.follower.popen.send_signal(number)
        if number == signal.SIGKILL:
            robot.follower.popen.wait()
        ended, robot.paced = robot.now, False
        if number != signal.SIGKILL:
            assert "shutting down" in robot.wait_for(plan_id, State.STOPPED).reason
            assert robot.follower.popen.wait(30) == 0
        robot.wait(0.6)
        assert robot.controller.rest_moment() <= ended + 0.5 * SECOND
        assert pose_distance(robot.pose, plan.poses[-1]) > 0.05
        robot.controller.check_smooth()


def test_on_wall_time_with_robot_description_and_a_preview():
    folders = [str(folder) for folder in panda_urdf().parents]
    # A loaded machine may hold up either process for long.
    patient = {"horizon": 2, "state_timeout": 10, "max_stall": 30, "max_plan_age": 60}
    options = {"urdf": "", "package_paths": folders, "auto_execute": False, "publish_pose": True}
    with StandIn(wall_time=True, settle_timeout=30, **patient, **options) as robot:
        robot.start_follower(ready=False)
        assert "robot_description" in robot.wait_for(robot.send(across(robot))).reason
        description = robot.probe.publisher(String, "robot_description", LATCHED)
        description.publish(String(data=panda_urdf().read_text()))
        robot.wait_for(0, State.READY)
        assert robot.probe.node.count_publishers(f"{robot.namespace}/current_pose") == 2

        plan_id = robot.send(line(robot.pose, (0, 0.05, 0), 1.0))
        robot.wait_for(plan_id, State.HOLDING)
        assert not robot.controller.windows and robot.call("execute").success
        robot.wait_for(plan_id, State.SUCCEEDED)
        assert not robot.controller.rejections


def test_two_followers_do_not_both_drive_the_arm():
    with StandIn(auto_execute=False) as robot:
        robot.start_follower()
        with robot.start(FOLLOWER, robot.parameters, params_file=robot.preset):

            def refused_by_both():
                plan_id = robot.send(across(robot))
                robot.wait(0.3)
                reasons = [r.reason for r in robot.reports if r.plan_id == plan_id]
                return sum("another follower also runs" in reason for reason in reasons) == 2

            wait_until(refused_by_both, 90)
            assert not robot.call("execute").success and not robot.controller.windows
        still = line(robot.pose, (0, 0, 0))
        wait_until(lambda: robot.wait_for_answer(robot.send(still)).state is State.HOLDING, 90)


def test_with_no_controller_a_plan_is_refused_naming_the_topic():
    with StandIn(command_topic="nobody/joint_trajectory") as robot:
        robot.start_follower(ready=False)
        wait_until(lambda: robot.commanded)
        topic = f"no controller is subscribed to {robot.namespace}/nobody/joint_trajectory"
        wait_until(lambda: topic in robot.wait_for(robot.send(across(robot)), State.REFUSED).reason)


def test_a_controller_that_offers_a_state_and_sends_none_is_refused():
    with StandIn() as robot:
        message_type = JointTrajectoryControllerState or String
        robot.probe.node.create_publisher(message_type, "sim/arm/controller_state", 1)
        robot.start_follower(ready=False)
        wait_until(lambda: robot.commanded)

        def refused():
            status = robot.wait_for_answer(robot.send(across(robot), confirm=True))
            return status.code is Code.CONTROLLER and "sim/arm/controller_state" in status.reason

        wait_until(refused)
        assert not robot.controller.windows


@pytest.mark.parametrize("preset", ["crisp", "fzi"])
def test_a_cartesian_preset_streams_poses_only_while_it_moves(preset):
    given = yaml.safe_load((PRESETS / f"{preset}.yaml").read_text())["/**"]["ros__parameters"]
    options = {"base_frame": BASE, "tool_frame": TOOL, "pose_topic": given["pose_topic"]}
    with StandIn(preset, given["command_topic"], state_timeout=1, **options) as robot:
        plan = line(robot.start_follower().pose, (0, 0.1, 0), 1.0, turn=(0, 0.2, 0))
        plan_id = robot.send(plan)
        robot.wait_for(plan_id, State.HOLDING)
        assert not robot.targets and robot.call("execute").success
        robot.wait_for(plan_id, State.SUCCEEDED)
        poses = np.array([messages.from_pose(target.pose) for target in robot.targets])
        assert {target.header.frame_id for target in robot.targets} == {BASE}
        assert pose_distance(poses[1:], poses[:-1]).max() < 0.011
        assert pose_distance(poses[-1], plan.poses[-1]) < 1e-9

        topic = robot.probe.node.resolve_topic_name(given["command_topic"])
        wait_until(lambda: not robot.probe.node.count_publishers(topic), what="a free topic")
        robot.probe.publisher(PoseStamped, given["command_topic"])
        still = line(robot.pose, (0, 0, 0))
        wait_until(lambda: robot.wait_for_answer(robot.send(still)).state is State.REFUSED)
        assert "another node also publishes" in robot.reports[-1].reason


@pytest.mark.parametrize("preset", sorted(PRESETS.glob("*.yaml")), ids=lambda path: path.stem)
def test_a_preset_has_only_known_names_and_states_its_tolerances(preset):
    given = yaml.safe_load(preset.read_text())["/**"]["ros__parameters"]
    numeric = {entry.name for entry in fields(FollowerSettings)}
    FollowerSettings(**{name: given[name] for name in numeric & set(given)})
    assert set(given) - numeric - set(GRIPPER_PARAMETERS) <= {
        "use_sim_time",
        *(f.name for f in fields(FollowerParameters)),
    }
    assert {"start_tolerance", "tracking_tolerance", "success_tolerance"} <= set(given)
    assert given["auto_execute"] == given.get("use_sim_time", False)


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        (None, "base_frame, tool_frame, command_topic"),
        ({"tool_frame": "gripper_tip"}, "no link 'gripper_tip'; choose from panda_link0"),
        ({"command_topic": "not a topic"}, "not a topic"),
        ({"joint_acceleration": [5.0, 5.0]}, "needs 1 value or 7"),
    ],
)
def test_a_bad_parameter_ends_the_node_with_the_reason(parameters, words):
    preset = parameters and PRESETS / "sim_panda.yaml"
    given = parameters and {"urdf": panda_urdf(), **parameters}
    with start_node(FOLLOWER, given, unique_namespace(), params_file=preset) as node:
        assert node.popen.wait(90) == 1
        assert words in node.output and "Traceback" not in node.output
