"""One of each mishap in the bundled pick and place, judged by the simulator's own poses."""

import numpy as np
import pytest
from support import mishaps
from support.gazebo import require_gazebo
from support.layouts import Table

from riem_lfd_ros.errors import Code
from riem_lfd_ros.ros.client import Client

pytestmark = pytest.mark.gazebo

LAYOUT = np.array([[0.45, -0.08, 0.3], [0.55, 0.08, -0.2]])
SPEED = 2.0


@pytest.fixture(scope="module")
def running():
    """As on a real arm, no retry runs unless the request allows it."""
    require_gazebo()
    with Table(auto_execute=False) as table, Client(table.namespace, patience=60) as table.client:
        yield table


@pytest.fixture
def table(running):
    running.lay_out(LAYOUT)
    return running


@pytest.mark.parametrize("mishap", mishaps.NEED_A_RETRY)
def test_a_second_attempt_puts_the_block_in_place(table, mishap):
    result = table.suffer(mishap, lambda: table.client.run(retries=1, speed=SPEED))
    assert result.placed, result
    assert (result.outcome.attempts, result.outcome.verified) == (2, True)
    assert result.outcome.errors["block"] == pytest.approx(result.metres, abs=0.003)


def test_with_no_retry_a_misplaced_block_is_reported_with_its_distance(table):
    mishap = mishaps.target_moved_after_the_release
    result = table.suffer(mishap, lambda: table.client.run(speed=SPEED))
    assert (result.outcome.code, result.outcome.attempts) == (Code.MISPLACED, 1), result
    assert result.outcome.errors["block"] == pytest.approx(result.metres, abs=0.003)


def test_a_wild_detection_changes_nothing(table):
    def run():
        mishaps.show_wild_block(table)
        return table.client.run(speed=SPEED)

    result = table.suffer(mishaps.wild_detection, run)
    assert result.placed and result.held, result
    assert table.client.run().code is Code.COMPLETE
