"""The follower on the real `joint_trajectory_controller`."""

import numpy as np
import pytest
from support.arm import VELOCITY, line
from support.ros import wait_until
from support.ros2_control import RATE, RealController

from riem_lfd_ros.errors import Code
from riem_lfd_ros.execution.status import State

pytestmark = pytest.mark.upstream


@pytest.fixture
def robot():
    with RealController(gripper="none", max_stall=30) as robot:
        yield robot.start_follower()


def under_way(robot):
    plan_id = robot.send(line(robot.pose, (0, 0.2, 0), 2.0))
    robot.wait_for(plan_id, State.EXECUTING)
    robot.wait(0.9)
    return plan_id


def test_an_inactive_controller_is_refused_and_one_that_goes_ends_the_plan(robot):
    plan = line(robot.pose, (0, 0.2, 0))
    robot.switch(False)
    robot.wait(0.6)
    assert robot.wait_for(robot.send(plan), State.REFUSED).code is Code.CONTROLLER
    robot.switch(True)
    plan_id = under_way(robot)
    robot.switch(False)
    since = robot.now
    robot.wait(0.1)
    robot.switch(True)
    assert robot.wait_for(plan_id, State.STOPPED).code is Code.CONTROLLER
    robot.wait(0.5)
    assert np.ptp(robot.commands(since)[1], axis=0).max() < 1e-9


def test_the_slider_slows_and_pauses_the_arm(robot):
    since = robot.now
    robot.scale(0.5)
    plan_id = under_way(robot)
    robot.scale(0.0)
    wait_until(lambda: robot.reports[-1].values.get("paused"))
    paused = robot.pose
    robot.wait(1.0)
    assert np.abs(robot.pose - paused).max() < 1e-4
    robot.scale(0.5)
    robot.wait_for(plan_id, State.SUCCEEDED)
    seconds, positions = robot.commands(since)
    assert seconds[-1] > 5
    cycles = np.maximum(np.diff(seconds), 1 / RATE)[:, None]
    assert (np.abs(np.diff(positions, axis=0)) <= VELOCITY * cycles).all()
