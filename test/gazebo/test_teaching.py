"""The whole loop in Gazebo: guide the arm, record, train, load, plan and execute."""

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from support.gazebo import Simulation, down, errors_at, put, require_gazebo, stray
from support.skills import QUICK

from riem_lfd_ros import load_demonstrations, train
from riem_lfd_ros.demonstrations.synthetic import BLOCK_SIZE
from riem_lfd_ros.ros import messages
from riem_lfd_ros.sim.panda import BASE_FRAME, TOOL_FRAME

pytestmark = pytest.mark.gazebo

# All of it lies on one side of the post.
PICK, PLACE = np.array([0.38, -0.34, BLOCK_SIZE / 2]), np.array([0.54, -0.26, BLOCK_SIZE / 2])
HOLD_SECONDS = 2.0


@pytest.fixture
def sim(tmp_path):
    require_gazebo()
    block = f"{PICK[0]} {PICK[1]}"
    with Simulation(record=True, record_folder=str(tmp_path / "demos"), block=block) as simulation:
        yield simulation


def learn(sim, folder):
    """Train on what was recorded, and have the running planner load it."""
    demonstrations = load_demonstrations([folder / "demos"])
    assert len(demonstrations) == 3
    skill = train(demonstrations, settings=QUICK, progress=False)
    assert (skill.base_frame, skill.tool_frame) == (BASE_FRAME, TOOL_FRAME)
    skill.save(folder / "skill")
    sim.set_parameter("skill", str(folder / "skill"))
    return skill


def test_an_arch_that_was_shown_three_times_is_learnt_and_executed(sim, tmp_path):
    robot, share = sim.robot, np.linspace(0, 1, 20)
    for height in (0.09, 0.11, 0.10):
        arch = [down(0.35 + 0.25 * s, -0.3, 0.12 + height * np.sin(np.pi * s)) for s in share]
        robot.guide(arch[:1], 1.2)
        sim.trigger("riem_lfd/record/start")
        robot.guide(arch, 2.5)
        sim.trigger("riem_lfd/record/stop")
    learn(sim, tmp_path)

    sim.go_to_start()
    order, _, poses = sim.run(arch[-1])
    assert stray(poses, order.trajectory) < 0.005
    metres, degrees = errors_at(poses[-1], arch[-1])
    assert metres < 0.001
    assert degrees < 0.5
    assert poses[:, 2].max() == pytest.approx(0.22, abs=0.02)


def test_one_call_picks_up_the_block_keeps_the_hold_and_sets_it_down(sim, tmp_path):
    robot, up = sim.robot, np.array([0.0, 0.0, 0.1])
    block = sim.probe.collect(PoseStamped, "sim/block_pose")
    shown = []
    for wobble in (-0.005, 0.0, 0.005):
        rest = (PICK + PLACE) / 2 + up + [0, wobble, 0.02 + wobble]
        robot.guide([down(*PICK + up + [wobble, 0, 0])], 1.2)
        put("block", PICK)
        sim.trigger("riem_lfd/record/start")
        robot.guide([down(*PICK)], 1.0)
        robot.set_hand(0.02)
        robot.guide([down(*PICK + up), down(*rest)], 1.5)
        robot.wait(HOLD_SECONDS)
        robot.guide([down(*PLACE + up), down(PLACE[0] + wobble / 5, *PLACE[1:])], 1.5)
        robot.set_hand(0.08)
        robot.guide([down(*PLACE + up)], 1.0)
        sim.trigger("riem_lfd/record/stop")
        shown.append(messages.from_pose(block[-1].pose)[:3])
    assert np.abs(np.array(shown) - PLACE).max() < 0.005
    robot.guide([down(*PICK + up)], 1.2)
    put("block", PICK)
    learn(sim, tmp_path)

    # The hand leaves the block by the way that it came, so the pose alone is ambiguous.
    sim.go_to_start()
    block.clear()
    order, times, poses = sim.run()
    places = np.array([messages.from_pose(message.pose)[:3] for message in block])
    assert np.linalg.norm(places[0] - PICK) < 0.005
    assert places[:, 2].max() > 0.12
    assert np.linalg.norm(places[-1] - np.mean(shown, axis=0)) < 0.01
    assert robot.width > BLOCK_SIZE + 0.02

    hold = max(order.stops, key=lambda stop: stop.hold)
    where = order.trajectory.state_at(hold.time).pose[:3]
    assert where == pytest.approx((PICK + PLACE) / 2 + up + [0, 0, 0.02], abs=0.015)
    standing = times[np.linalg.norm(poses[:, :3] - where, axis=1) < 0.001]
    assert HOLD_SECONDS - 0.2 < np.ptp(standing) < HOLD_SECONDS + 1.0
