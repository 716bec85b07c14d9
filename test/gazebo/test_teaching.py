"""The whole loop in Gazebo: guide the arm, record, train, load, plan and execute."""

import numpy as np
import pytest
from support.gazebo import down, errors_at, require_gazebo, stray
from support.peg import holding_the_peg, insert, teach_insertion
from support.teaching import Classroom

pytestmark = pytest.mark.gazebo


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    require_gazebo()
    with Classroom(tmp_path_factory.mktemp("teaching")) as simulation:
        yield simulation


def test_an_arch_that_was_shown_three_times_is_learnt_and_executed(running):
    robot, share = running.robot, np.linspace(0, 1, 20)
    for height in (0.09, 0.11, 0.10):
        arch = [down(0.35 + 0.25 * s, -0.3, 0.12 + height * np.sin(np.pi * s)) for s in share]
        robot.guide(arch[:1], 1.2)
        with running.recording():
            robot.guide(arch, 2.5)
    running.learn()

    running.go_to_start()
    order, _, poses = running.run(arch[-1])
    assert stray(poses, order.trajectory) < 0.005
    metres, degrees = errors_at(poses[-1], arch[-1])
    assert metres < 0.001
    assert degrees < 0.5
    assert poses[:, 2].max() == pytest.approx(0.22, abs=0.02)


def test_a_peg_that_was_taught_three_times_goes_into_a_hole_1_mm_wider(running):
    with holding_the_peg(running):
        teach_insertion(running)
        result = insert(running, [0.003, -0.002, 0.002])
    assert result.inserted, result
