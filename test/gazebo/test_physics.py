"""Gazebo and the relay alone: the arm, the hand and the bodies behave as the other tests assume."""

import os
import sys
from dataclasses import replace

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from rosgraph_msgs.msg import Clock
from support.gazebo import Robot, down, errors_at, put, require_gazebo
from support.ros import Probe, Process, ros_arguments, unique_namespace, wait_until
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from riem_lfd_ros.demonstrations.synthetic import BLOCK_SIZE
from riem_lfd_ros.ros import messages
from riem_lfd_ros.sim import scene
from riem_lfd_ros.sim.panda import ARM_JOINTS, BASE_FRAME, FINGER_JOINTS
from riem_lfd_ros.sim.world import write_world

pytestmark = pytest.mark.gazebo

JOINTS = [0.0, 0.1, 0.0, -2.3, 0.0, 2.4, 0.785]
BLOCK, HEAVY = (0.5, 0.0), (0.4, 0.2)


@pytest.fixture(scope="module")
def robot(tmp_path_factory):
    gazebo, namespace = require_gazebo(), unique_namespace()
    folder = tmp_path_factory.mktemp("a <%= folder %> & so on")
    heavy = replace(scene.block(*HEAVY), name="target", mass=0.3)  # a name that is relayed
    bodies = [scene.block(*BLOCK), heavy, scene.ball([0.5, 0.6, 0.3])]
    world = write_world(folder, JOINTS, [body.sdf() for body in bodies])
    server = [gazebo.executable, "sim", "-s", "-r", world]
    relay = [
        sys.executable,
        "-m",
        "riem_lfd_ros.ros.sim.gazebo_relay",
        *ros_arguments({}, namespace),
    ]
    with (
        Process(server, gazebo.environment(os.environ)) as simulator,
        Process(relay, gazebo.bindings_environment(os.environ)) as relaying,
        Probe(namespace) as probe,
    ):
        robot = Robot(probe)
        wait_until(
            lambda: robot.poses and robot.joint_states and robot.time > 2,
            120,
            lambda: f"the arm's state:\n{simulator.output}\n{relaying.output}",
        )
        robot.wait_for_rest()
        assert robot.joints == pytest.approx(JOINTS, abs=1e-3)
        yield robot
        assert relaying.stop() == 0, relaying.output


def test_the_published_pose_is_the_tool_point_of_the_published_joints(robot):
    robot.wait_for_rest()
    assert robot.poses[-1].header.frame_id == BASE_FRAME
    assert tuple(robot.joint_states[-1].name) == ARM_JOINTS + FINGER_JOINTS
    metres, degrees = errors_at(robot.pose, robot.arm.pose(robot.joints))
    assert metres < 1e-4
    assert degrees < 0.02


def test_the_clock_is_simulated_time_at_no_more_than_100_hz(robot):
    ticks = robot.probe.collect(Clock, "/clock")
    wait_until(lambda: len(ticks) > 50, 60, "the clock")
    times = np.array([messages.nanoseconds(tick.clock) for tick in ticks]) / 1e9
    assert np.median(np.diff(times)) == pytest.approx(0.01)
    assert times[-1] == pytest.approx(robot.time, abs=5.0)


def test_a_trajectory_that_comes_late_is_joined_where_its_stamp_says(robot):
    robot.wait_for_rest()
    before = robot.joints
    points = [
        JointTrajectoryPoint(positions=list(before + turn), time_from_start=messages.to_duration(t))
        for turn, t in ((0.0, 0.0), (-0.02, 1.0), (0.02, 1.1))
    ]
    header = messages.to_header(round(1e9 * (robot.time - 1.5)), "")
    message = JointTrajectory(header=header, joint_names=list(ARM_JOINTS), points=points)
    count = len(robot.joint_states)
    robot.send("sim/arm/joint_trajectory", message)
    wait_until(lambda: np.abs(robot.joints - before - 0.02).max() < 1e-3)
    assert min(state.position[0] for state in robot.joint_states[count:]) > before[0] - 0.002
    robot.guide_joints([robot.joints, before], 0.3)


def test_an_empty_or_non_finite_trajectory_never_reaches_gazebo(robot):
    robot.wait_for_rest()
    before = robot.joints
    for points in ([], [JointTrajectoryPoint(positions=[np.nan] * 7)]):
        message = JointTrajectory(joint_names=list(ARM_JOINTS), points=points)
        robot.send("sim/arm/joint_trajectory", message)
    robot.wait(0.5)
    assert robot.joints == pytest.approx(before, abs=1e-3)


def test_the_hand_lifts_the_block_by_friction_and_lets_it_fall(robot):
    block = robot.probe.collect(PoseStamped, "sim/block_pose")
    robot.guide([down(*BLOCK, 0.1), down(*BLOCK, 0.02)], 1.5)
    robot.set_hand(0.02)
    assert robot.width == pytest.approx(BLOCK_SIZE, abs=0.001)
    robot.guide([down(*BLOCK, 0.1), down(0.5, 0.15, 0.1)], 1.5)
    robot.wait(0.3)
    assert messages.from_pose(block[-1].pose)[:3] == pytest.approx([0.5, 0.15, 0.1], abs=0.003)
    robot.set_hand(0.08)
    assert 0.01 < block[-1].pose.position.z < BLOCK_SIZE / 2 + 0.001


def test_the_block_does_not_slip_in_a_hand_that_hurries_and_turns(robot):
    block = robot.probe.collect(PoseStamped, "sim/block_pose")
    robot.guide([down(0.45, -0.1, 0.1, 0.2)], 1.0)
    put("block", [0.45, -0.1, BLOCK_SIZE / 2], 0.2)
    robot.guide([down(0.45, -0.1, BLOCK_SIZE / 2, 0.2)], 0.6)
    robot.set_hand(0.02)
    robot.guide([down(0.45, -0.1, 0.15, 0.2)], 0.8)
    for place in [(0.55, 0.15, 0.15, 0.7), (0.45, -0.1, 0.15, 0.2)] * 2:
        robot.guide([down(*place)], 0.8)
        robot.wait_for_rest()
    assert np.linalg.norm(messages.from_pose(block[-1].pose)[:3] - robot.pose[:3]) < 0.004
    robot.set_hand(0.08)


def test_the_hand_lifts_300_g(robot):
    heavy = robot.probe.collect(PoseStamped, "riem_lfd/objects/target")
    robot.guide([down(*HEAVY, 0.15)], 1.2)
    robot.guide([down(*HEAVY, BLOCK_SIZE / 2)], 0.8)
    robot.set_hand(0.02)
    robot.guide([down(*HEAVY, 0.1)], 0.8)
    robot.wait(0.3)
    assert heavy[-1].pose.position.z == pytest.approx(0.1, abs=0.003)
    robot.set_hand(0.08)


def test_the_obstacle_stays_put_until_it_is_touched(robot):
    ball, centre = robot.probe.collect(PoseStamped, "sim/obstacle_pose"), [0.55, -0.15, 0.2]
    robot.guide([down(0.4, -0.15, 0.15)], 1.5)
    put("obstacle", centre)
    wait_until(lambda: ball and ball[-1].pose.position.y < 0, 60, "the obstacle")
    robot.wait(0.3)
    assert messages.from_pose(ball[-1].pose)[:3] == pytest.approx(centre, abs=1e-9)
    robot.guide([down(0.52, -0.15, 0.15)], 1.0)
    robot.wait(0.3)
    assert np.linalg.norm(messages.from_pose(ball[-1].pose)[:3] - centre) > 0.005
