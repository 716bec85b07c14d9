"""The bundled pick and place, wherever its block and target lie."""

import subprocess
import sys

import numpy as np
import pytest
from support.gazebo import require_gazebo
from support.layouts import Table

from riem_lfd_ros.demonstrations.synthetic import BLOCK_SIZE, random_layout
from riem_lfd_ros.sim.scene import pick_and_place_directory

pytestmark = pytest.mark.gazebo

LAYOUT = np.array([[0.42, -0.12, 0.5], [0.6, 0.1, -2.0]])


@pytest.fixture(scope="module")
def running():
    require_gazebo()
    with Table(" ".join(f"{x} {y} {np.degrees(yaw)}" for x, y, yaw in LAYOUT)) as table:
        yield table


def test_one_argument_lays_out_block_and_target_and_a_bare_call_does_the_task(running):
    assert running.block.position[:2] == pytest.approx(LAYOUT[0, :2], abs=1e-4)
    assert running.target.position[:2] == pytest.approx(LAYOUT[1, :2], abs=1e-4)
    result = running.perform()
    assert result.placed and result.held, result
    assert result.degrees < 3


@pytest.mark.parametrize("seed", [1, 2])
def test_the_block_is_placed_in_a_random_layout(running, seed):
    running.lay_out(random_layout(np.random.default_rng(seed)))
    result = running.perform()
    assert result.placed and result.held, result


def test_the_arm_follows_a_block_that_is_moved_in_mid_approach(running):
    running.lay_out(LAYOUT)
    with running.slow_motion():
        plan_id = running.under_way()
        running.lay("block", LAYOUT[0] + [0.06, -0.02, 0.3], BLOCK_SIZE / 2)
        ids, outcome = running.follow_replans(plan_id)
    assert len(ids) > 1
    assert running.judge(outcome).placed, running.process.output


def test_a_release_that_is_moved_by_10_mm_puts_the_block_10_mm_over(running, tmp_path):
    bundled, moved = pick_and_place_directory(), tmp_path / "moved"
    edit = ["edit", bundled, "--move", "release", "0.01", "0", "0", "--out", moved]
    subprocess.run([sys.executable, "-m", "riem_lfd_ros", *edit], check=True)
    running.lay_out(LAYOUT)
    running.set_parameter("skill", str(moved))
    try:
        result = running.perform()
    finally:
        running.set_parameter("skill", str(bundled))
    assert result.outcome.succeeded, result
    assert result.metres == pytest.approx(0.01, abs=0.002)
