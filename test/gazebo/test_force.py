"""The simulated Panda with its wrist sensor."""

import numpy as np
import pytest
from support.feeling import FeelingTable
from support.gazebo import require_gazebo

from riem_lfd_ros.errors import Code

pytestmark = pytest.mark.gazebo

LAYOUT = np.array([[0.45, -0.08, 0.3], [0.55, 0.08, -0.2]])


@pytest.fixture(scope="module")
def table():
    require_gazebo()
    with FeelingTable() as table:
        yield table


@pytest.mark.parametrize("error", [-0.015, 0.015])
def test_the_block_is_set_down_gently_where_its_target_is_seen_at_the_wrong_height(table, error):
    outcome, height = table.set_down(LAYOUT, error)
    assert abs(height) < 0.002 and table.newtons.max() < 20, outcome
    assert outcome.code in (None, Code.MISPLACED)  # the detector still says that it is not there


def test_a_wall_that_nobody_declared_stops_the_arm_and_is_left_alone(table):
    outcome, last = table.meet_wall(LAYOUT)
    assert outcome.code is Code.CONTACT and last < 5, outcome
