"""A goal of the action, from its request to its result."""

import math

import numpy as np
import pytest
from support.pouring import on_the_way
from support.workcell import Workcell, fetching

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.coordinator.task import Purpose
from riem_lfd_ros.execution.status import State

pytestmark = pytest.mark.slow
HALFWAY, FAR = on_the_way(0.5), on_the_way(0.0) + np.eye(7)[2] * 0.1


def test_a_goal_approves_itself_and_reports_rising_progress():
    cell, seen = Workcell(fetching(), HALFWAY, auto=False), []
    performance = cell.perform(go_to_start=True)
    cell.run_until(lambda: seen.append(performance.progress) or performance.result)
    result = performance.result
    assert (result.code, result.completed, result.holding) == ("succeeded", "end", False)
    assert result.position_error < 1e-3
    stages = list(dict.fromkeys((each.phase, each.next_key_pose) for each in seen))
    assert [stage for stage in stages if stage[1]] == [
        ("going_to_start", "start"),
        ("executing", "start"),
        ("executing", "grasp"),
        ("executing", "end"),
    ]
    shares = [each.share for each in seen]
    assert shares == sorted(shares) and shares[-1] > 0.98
    assert seen[-1].time_left < 0.1 < 3 < max(each.time_left for each in seen)


def test_the_straight_line_runs_only_where_the_goal_asks_for_it():
    cell = Workcell(fetching(), FAR)
    assert cell.perform(go_to_start=True).result.code == Code.OUT_OF_REACH
    assert not cell.sent
    cell.perform(go_to_start=True, allow_straight_line=True)
    assert cell.result().code == "succeeded"


@pytest.mark.parametrize("go_to_start", [False, True])
def test_only_planning_moves_nothing_even_with_auto_execute(go_to_start):
    cell = Workcell(fetching(), HALFWAY)
    cell.perform(go_to_start, after="start", confirm=True)
    assert cell.result().code == "planned"
    cell.run(1.0)
    assert cell.bench.silent and cell.execute()


@pytest.mark.parametrize("delay", [0.0, 0.5], ids=["in motion", "before the plan arrives"])
def test_a_cancel_ends_at_rest(delay):
    cell = Workcell(fetching())
    cell.delay = delay
    performance = cell.perform(after="start")
    if not delay:
        cell.run_until(lambda: cell.events and cell.bench.pose[0] < 0.55)
    performance.cancel()
    result = cell.result()
    assert (result.code, result.holding) == (Code.STOPPED, not delay) and not cell.moving
    assert delay or result.completed == "grasp"
    assert math.isnan(result.position_error)


def test_what_would_be_refused_at_the_start_is_refused_before_the_way_there():
    cell = Workcell(fetching())
    asked = cell.ask(after="start")
    cell.run_until(lambda: cell.events and cell.bench.pose[0] < 0.55)
    assert cell.perform().result.code == Code.BUSY
    cell.stop()
    cell.outcome(asked)
    result = cell.perform(go_to_start=True).result
    assert (result.code, result.completed, result.holding) == (Code.HOLDING, "grasp", True)
    assert len(cell.sent) == 1


def test_another_request_that_takes_over_ends_the_goal():
    cell = Workcell(fetching())
    cell.perform(purpose=Purpose.GOAL, goal=on_the_way(1.0))
    cell.run(0.3)
    assert cell.ask(Purpose.GOAL, goal=on_the_way(0.9)).state is State.PLANNED
    assert cell.result().code == Code.STOPPED


def test_a_follower_that_falls_silent_ends_the_goal_and_refuses_the_next():
    cell = Workcell(fetching())
    cell.perform(after="start")
    cell.run(1.0)
    cell.alive, since = False, cell.bench.now
    assert cell.result().code == Code.CONNECTION_LOST
    assert cell.bench.now - since < 2.2e9
    assert cell.perform().result.code == Code.CONNECTION_LOST


def test_a_blocked_arm_ends_the_goal_once_its_target_is_drawn_back():
    cell = Workcell(fetching())
    cell.perform(after="start")
    cell.run(1.0)
    cell.bench.blocked = cell.bench.sense()
    result = cell.result()
    assert result.code == Code.TRACKING and "drawn back" in result.message


def test_a_speed_factor_scales_the_time_and_raises_limits_only_within_the_headroom():
    served = Workcell(fetching()).served
    durations = [served.at_speed(factor).skill.plan().duration for factor in (0.5, 1.0)]
    assert durations[0] == pytest.approx(2 * durations[1], rel=0.1)
    fast = served.at_speed(4.0).skill.plan()
    assert np.linalg.norm(fast.velocities[:, :3], axis=1).max() <= 0.2 + 1e-6
    assert served.at_speed(4.0).binding_limit(fast) == "max_speed"
    assert served.binding_limit(served.at_speed(0.1).skill.plan()) == ""
    faster = served.at_speed(4.0, headroom=2.0).skill.plan()
    assert 0.3 < np.linalg.norm(faster.velocities[:, :3], axis=1).max() <= 0.4 + 1e-6
    assert served.at_speed(0.5, headroom=2.0).skill.plan().duration == durations[0]
    for bad in (-1.0, 0.001, 50.0, math.nan):
        with pytest.raises(PlanError, match="speed factor"):
            served.at_speed(bad)
