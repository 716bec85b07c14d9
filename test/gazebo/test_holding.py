"""A pick and place that is taught in Gazebo, and what becomes of it when the block is lost."""

import numpy as np
import pytest
from support.gazebo import down, put, require_gazebo
from support.ros import wait_until
from support.teaching import Classroom

from riem_lfd_ros import Code
from riem_lfd_ros.demonstrations.synthetic import BLOCK_SIZE
from riem_lfd_ros.execution.status import State

pytestmark = pytest.mark.gazebo

# All of it lies on one side of the post.
PICK, PLACE = np.array([0.38, -0.34, BLOCK_SIZE / 2]), np.array([0.54, -0.26, BLOCK_SIZE / 2])
UP, AWAY = np.array([0.0, 0.0, 0.1]), (0.7, 0.5, BLOCK_SIZE / 2)
REST = (PICK + PLACE) / 2 + UP + [0, 0, 0.02]
HOLD_SECONDS = 2.0


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    require_gazebo()
    with Classroom(tmp_path_factory.mktemp("holding"), block=f"{PICK[0]} {PICK[1]}") as simulation:
        yield simulation


@pytest.fixture(scope="module")
def block(running):
    return running.watch("sim/block_pose")


@pytest.fixture(scope="module")
def skill(running, block):
    robot = running.robot
    for wobble in (-0.005, 0.0, 0.005):
        robot.guide([down(*PICK + UP + [wobble, 0, 0])], 1.2)
        put("block", PICK)
        with running.recording():
            robot.guide([down(*PICK)], 1.0)
            robot.set_hand(0.02)
            robot.guide([down(*PICK + UP), down(*REST + wobble * np.array([0, 1, 1]))], 1.5)
            robot.wait(HOLD_SECONDS)
            robot.guide([down(*PLACE + UP), down(PLACE[0] + wobble / 5, *PLACE[1:])], 1.5)
            robot.set_hand(0.08)
            robot.guide([down(*PLACE + UP)], 1.0)
        assert np.abs(block.position - PLACE).max() < 0.005
    return running.learn()


@pytest.fixture
def sim(running, skill):
    start_over(running)
    return running


def start_over(sim):
    sim.trigger("riem_lfd/gripper/open")
    sim.robot.guide([down(*PICK + UP)], 1.0)
    put("block", PICK)
    sim.go_to_start()


def lift(sim, block):
    """Start the skill, and return the plan's id once the block is off the table."""
    plan_id = sim.request()
    wait_until(lambda: block.position[2] > BLOCK_SIZE, 120, lambda: sim.process.output)
    return plan_id


def lift_and_stop(sim, block):
    plan_id = lift(sim, block)
    sim.trigger("riem_lfd/stop")
    assert sim.outcome(plan_id).state is State.STOPPED


def test_one_call_picks_up_the_block_keeps_the_hold_and_sets_it_down(sim, block):
    first = len(block.seen)
    order, times, poses = sim.run()
    heights = [message.pose.position.z for message in block.seen[first:]]
    assert heights[0] == pytest.approx(PICK[2], abs=0.001)
    assert max(heights) > 0.12
    assert np.linalg.norm(block.position - PLACE) < 0.005
    assert sim.robot.width > BLOCK_SIZE + 0.02

    hold = max(order.stops, key=lambda stop: stop.hold)
    where = order.trajectory.state_at(hold.time).pose[:3]
    assert where == pytest.approx(REST, abs=0.015)
    standing = times[np.linalg.norm(poses[:, :3] - where, axis=1) < 0.001]
    assert HOLD_SECONDS - 0.2 < np.ptp(standing) < HOLD_SECONDS + 1.0


def test_a_block_that_is_taken_away_after_the_grasp_stops_the_skill(sim, block):
    plan_id = lift(sim, block)
    put("block", AWAY)
    outcome = sim.outcome(plan_id)
    assert (outcome.state, outcome.code) == (State.STOPPED, Code.OBJECT_LOST)
    resumed = sim.outcome(sim.request())
    assert (resumed.state, resumed.code) == (State.REFUSED, Code.OBJECT_LOST)


def test_a_block_that_is_taken_away_during_a_stop_bars_the_resume(sim, block):
    lift_and_stop(sim, block)
    put("block", AWAY)
    wait_until(lambda: sim.robot.width < BLOCK_SIZE - 0.015, 60, "the fingers to close")
    sim.robot.wait(0.5)
    resumed = sim.outcome(sim.request())
    assert (resumed.state, resumed.code) == (State.REFUSED, Code.OBJECT_LOST)
    assert "plan_to_start" in resumed.reason


def test_a_hand_that_holds_the_block_does_not_open_to_start_over(sim, block):
    lift_and_stop(sim, block)
    sim.go_to_start()
    again = sim.outcome(sim.request())
    assert (again.state, again.code) == (State.REFUSED, Code.HOLDING)
    sim.robot.wait(0.5)
    assert np.linalg.norm(block.position - sim.robot.pose[:3]) < 0.005
    assert block.position[2] > 0.1
    sim.trigger("riem_lfd/gripper/open")
    wait_until(lambda: block.position[2] < BLOCK_SIZE, 60, "the block to fall")
