"""The bundled skill on the simulated Panda, judged by the poses that Gazebo reports."""

import os
import re
import shlex
import signal
import time

import numpy as np
import pytest
import yaml
from geometry_msgs.msg import PoseStamped
from support.gazebo import Simulation, children, errors_at, put, require_gazebo, stray
from support.ros import LATCHED, wait_until
from support.skills import example_skill
from visualization_msgs.msg import MarkerArray

from riem_lfd_ros.demonstrations.synthetic import POST
from riem_lfd_ros.execution.status import State
from riem_lfd_ros.ros import messages
from riem_lfd_ros.ros.common.obstacle_markers import OBSTACLES_TOPIC

pytestmark = pytest.mark.gazebo

START, END = (example_skill().key_poses[index].pose for index in (0, -1))
PARKED = (0.8, 0.6, 0.1)


@pytest.fixture(scope="module")
def running():
    require_gazebo()
    with Simulation(obstacle=" ".join(map(str, PARKED))) as simulation:
        assert_at(simulation.robot.pose, START)
        yield simulation


@pytest.fixture
def sim(running):
    put("obstacle", PARKED)
    running.robot.wait(0.3)
    if errors_at(running.robot.pose, START)[0] > 0.001:
        over_the_post = [[*pose[:2], 0.33, *START[3:]] for pose in (running.robot.pose, START)]
        running.robot.guide([*over_the_post, START], 2.5)
        running.robot.wait_for_rest()
    return running


def assert_at(pose, goal):
    metres, degrees = errors_at(pose, goal)
    assert metres < 0.001
    assert degrees < 0.5


def test_the_call_in_the_log_is_followed_within_5_mm_to_its_goal(sim):
    printed = shlex.split(re.search(r"ros2 service call .*", sim.process.output)[0])
    assert printed[3:5] == [f"{sim.namespace}/plan_geodesic", "nav_msgs/srv/GetPlan"]
    pose = yaml.safe_load(printed[5])["goal"]["pose"]
    goal = np.array([*pose["position"].values(), *pose["orientation"].values()])
    order, _, poses = sim.run(goal)
    assert stray(poses, order.trajectory) < 0.005
    assert_at(poses[-1], END)


def test_a_bare_request_performs_the_skill_round_the_post(sim):
    sim.go_to_start()
    order, _, poses = sim.run()
    assert order.stops[-1].name == "end"
    assert stray(poses, order.trajectory) < 0.005
    assert np.linalg.norm(poses[:, :2] - POST.centre[:2], axis=1).min() > 0.1
    assert_at(poses[-1], END)
    assert "the skill is complete" in sim.outcome(sim.request()).reason


def test_a_plan_goes_on_after_the_relay_was_held_up(sim):
    (relay,) = (pid for pid, command in children(sim.process).items() if "gazebo_relay" in command)
    began, plan_id = sim.robot.time, sim.under_way()
    for _ in range(4):
        sim.robot.wait(1.0)
        os.kill(relay, signal.SIGSTOP)
        time.sleep(0.4)
        os.kill(relay, signal.SIGCONT)
    assert sim.outcome(plan_id).succeeded
    assert stray(sim.robot.trace(began)[1], sim.order(plan_id).trajectory) < 0.005


def test_the_post_is_an_obstacle_wherever_it_stands(sim):
    markers = sim.probe.collect(MarkerArray, OBSTACLES_TOPIC, LATCHED)

    def move_post(place):
        put("post", place)
        wait_until(lambda: np.allclose(reported(markers, "post"), place), 60, "the post's marker")

    assert wait_until(lambda: reported(markers, "post")) == pytest.approx(POST.centre)
    move_post([*END[:2], POST.centre[2]])
    try:
        sim.robot.wait(0.3)
        outcome = sim.outcome(sim.request(END))
    finally:
        move_post(POST.centre)
    assert outcome.state is State.REFUSED
    assert "obstacle post" in outcome.reason


def reported(arrays, name):
    poses = [marker.pose for array in arrays[-1:] for marker in array.markers if marker.ns == name]
    return poses and messages.from_pose(poses[0])[:3].tolist()


def under_way(sim, goal):
    """Start a motion, and return its id and where it passes the post."""
    plan_id = sim.under_way(goal)
    path = sim.order(plan_id).trajectory.positions
    return plan_id, path[np.abs(path[:, 1]).argmin()]


@pytest.fixture
def slow_motion(sim):
    with sim.slow_motion():
        yield


@pytest.mark.usefixtures("slow_motion")
def test_an_obstacle_appears_mid_motion_and_the_arm_reaches_its_goal_untouched(sim):
    began = sim.robot.time
    ball = sim.probe.collect(PoseStamped, "sim/obstacle_pose")
    plan_id, passage = under_way(sim, END)
    put("obstacle", passage)
    ids, outcome = sim.follow_replans(plan_id)
    assert outcome.succeeded, sim.process.output
    assert len(ids) > 1
    _, poses = sim.robot.trace(began)
    assert_at(poses[-1], END)
    assert stray(poses, *(sim.order(number).trajectory for number in ids)) < 0.005
    # The ball floats freely, so a touch by any link would have set it drifting.
    assert messages.from_pose(ball[-1].pose)[:3] == pytest.approx(passage, abs=1e-6)


@pytest.mark.usefixtures("slow_motion")
def test_a_new_goal_takes_over_mid_motion(sim):
    began = sim.robot.time
    plan_id, passage = under_way(sim, END)
    waypoints = sim.order(plan_id).trajectory.poses
    goal = waypoints[np.linalg.norm(waypoints[:, :3] - passage, axis=1).argmin()]
    # On a busy machine a takeover may come late, and is then dropped.
    successor = wait_until(lambda: taken_over(sim, sim.request(goal)), 60, "a takeover")
    assert sim.outcome(plan_id).state is State.REPLACED
    assert sim.outcome(successor).succeeded
    _, poses = sim.robot.trace(began)
    assert_at(poses[-1], goal)
    assert stray(poses, sim.order(plan_id).trajectory, sim.order(successor).trajectory) < 0.005


def taken_over(sim, plan_id):
    def verdicts():
        return [status for status in sim.statuses(plan_id) if status.state is not State.PLANNED]

    return plan_id if wait_until(verdicts, 60)[0].state is State.EXECUTING else None
