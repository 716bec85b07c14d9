"""The planner has the last word on a task: it measures the outcome, and tries again."""

import numpy as np
import pytest
from support.workcell import BLOCK, Workcell, block_and_target, block_skill, lying

from riem_lfd_ros.errors import Code
from riem_lfd_ros.execution.status import State

pytestmark = pytest.mark.slow
X, Y, _ = np.eye(7)[:3]


def workcell(**options):
    cell = Workcell(block_skill(), block_skill().key_poses[0].pose, block_and_target(), **options)
    cell.run(1.0)
    return cell


def off_target(cell):
    return np.linalg.norm((cell.objects["block"] - cell.objects["target"])[:2])


def miss_the_grasp(cell):
    cell.run_until(lambda: cell.bench.hand.target < BLOCK)
    cell.objects["block"] = cell.objects["block"] + 0.06 * Y


def drop_the_block(cell):
    cell.run_until(lambda: cell.events and cell.bench.pose[2] > 0.1)
    cell.drop_part(lying(0.6, 0.0, BLOCK / 2))


def move_the_block_away(cell):
    cell.run_until(lambda: len(cell.events) == 2)
    cell.objects["block"] = cell.objects["block"] + 0.1 * X


MISHAPS = {miss_the_grasp: Code.GRIPPER, drop_the_block: Code.OBJECT_LOST}
MISHAPS[move_the_block_away] = Code.MISPLACED
each_mishap = pytest.mark.parametrize("mishap", MISHAPS)


def test_a_success_gives_each_objects_error():
    cell = workcell()
    cell.perform()
    result = cell.result()
    assert (result.code, result.verified, result.object_names) == ("succeeded", True, ["block"])
    assert result.object_errors[0] < 0.002


@each_mishap
def test_with_auto_execute_a_request_is_tried_again(mishap):
    cell = workcell()
    asked = cell.ask(auto_retries=2)
    mishap(cell)
    outcome = cell.outcome(asked)
    assert (outcome.state, outcome.values["attempts"]) == (State.SUCCEEDED, "2")
    assert off_target(cell) < 0.002


@each_mishap
@pytest.mark.parametrize("retries", [0, 1])
def test_without_it_a_goal_is_tried_again_only_as_often_as_it_asks(mishap, retries):
    cell = workcell(auto=False)
    cell.perform(retries=retries, auto_retries=2)
    mishap(cell)
    result = cell.result()
    assert (result.code, result.attempts) == (
        "succeeded" if retries else MISHAPS[mishap],
        retries + 1,
    )
    ended = cell.bench.pose
    cell.run(2.0)
    assert cell.execute() is None and (cell.bench.pose == ended).all()


@pytest.mark.parametrize("seconds", [0.06, 0.3, 0.6, 0.9, 1.2, 1.5, 1.8])
def test_a_stop_at_any_moment_bars_the_retry(seconds):
    cell = workcell()
    asked = cell.ask(auto_retries=2)
    drop_the_block(cell)
    cell.run(seconds)
    cell.stop()
    cell.run_until(lambda: not cell.moving)
    stopped = cell.bench.pose
    assert not cell.outcome(asked).succeeded
    cell.run(3.0)
    assert (cell.bench.pose == stopped).all()


def test_a_bare_retreat_after_an_interrupted_cycle_is_no_success():
    cell = workcell()
    asked = cell.ask()
    cell.run_until(lambda: (status := cell.latest(asked)) and "moves at release" in status.reason)
    cell.objects["target"] = cell.objects["target"] + 0.1 * X
    cell.stop()
    assert cell.outcome(asked).code is Code.STOPPED
    cell.run(1.0)
    outcome = cell.do()
    assert outcome.code is Code.MISPLACED
    assert float(outcome.values["distance"]) == pytest.approx(0.1, abs=0.002)
    assert cell.do().succeeded and off_target(cell) < 0.002


def test_one_wild_detection_before_a_request_decides_nothing():
    cell = workcell()
    wild = cell.objects["target"] + 0.025 * X
    cell.detections.add("target", wild, cell.connections.seconds() + 1e-3)
    assert cell.do().succeeded and len(cell.sent) == 1 and off_target(cell) < 0.002
