"""A controller that is inactive, scaled in speed, or interpolates from the measured state."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.arm import MILLISECOND, SECOND, VELOCITY, detour, line, pick_and_place
from support.bench import EPOCH, Bench, under_way

from riem_lfd_ros.errors import Code
from riem_lfd_ros.execution.follower.checks import check_cell
from riem_lfd_ros.execution.readiness import Level
from riem_lfd_ros.execution.status import State
from riem_lfd_ros.geometry.poses import pose_distance

CYCLE = 2 * MILLISECOND
ACROSS = (0, 0.1, 0)


def velocities(bench, since=EPOCH, more=1.0):
    """Those of the commanded joints, cycle by cycle."""
    moments = np.arange(since + -since % CYCLE, bench.now + round(more * SECOND), CYCLE)
    return np.diff(bench.controller.sample(moments), axis=0) * SECOND / CYCLE


def hardest_acceleration(bench, since=EPOCH):
    return np.abs(np.diff(velocities(bench, since), axis=0)).max() * SECOND / CYCLE


def scaled(factor, seconds=1.0):
    bench = Bench(cycle=CYCLE, min_speed_scaling=0.0)
    bench.controller.scale(factor, bench.now - SECOND)
    plan = line(bench.pose, ACROSS, 1.0)
    plan_id = bench.submit(plan)
    bench.run(seconds)
    return bench, plan, plan_id


def test_an_inactive_controller_is_refused_and_has_nothing_to_leap_to():
    bench = Bench(cycle=CYCLE)
    bench.controller.deactivate(bench.now)
    bench.run(0.5)
    status = bench.outcome(bench.submit(line(bench.pose, ACROSS)))
    assert (status.state, status.code) == (State.REFUSED, Code.CONTROLLER)
    assert "inactive" in status.reason
    bench.follower.jog(np.eye(6)[0], bench.now)
    bench.controller.activate(bench.now)
    bench.run(0.5)
    assert not velocities(bench).any()
    assert bench.outcome(bench.submit(line(bench.pose, (0, 0.02, 0), 0.5))).succeeded


@pytest.mark.slow
@settings(max_examples=12)
@given(st.floats(0.4, 1.5), st.floats(0.02, 0.5), st.sampled_from([1.0, 0.5]))
def test_a_controller_switched_off_in_motion_ends_the_plan_with_no_step(when, seconds, factor):
    bench, _, plan_id = under_way(0.0, cycle=CYCLE, min_speed_scaling=0.0)
    bench.controller.scale(factor, bench.now - SECOND)
    bench.run(when / factor)
    off = bench.now + 15 * MILLISECOND
    bench.controller.deactivate(off)
    bench.run(0.02 + seconds)
    bench.controller.activate(bench.now + 15 * MILLISECOND)
    status = bench.outcome(plan_id)
    assert (status.state, status.code) == (State.STOPPED, Code.CONTROLLER)
    assert np.abs(velocities(bench, off)).max() < 1e-9


def test_by_default_nothing_starts_on_a_scaled_controller():
    bench = Bench(cycle=CYCLE)
    bench.controller.scale(0.9, bench.now - SECOND)
    status = bench.outcome(bench.submit(line(bench.pose, ACROSS)))
    assert (status.state, status.code) == (State.REFUSED, Code.CONTROLLER)
    assert "min_speed_scaling" in status.reason
    bench.follower.jog(np.eye(6)[0], bench.now)
    bench.run(0.5)
    assert bench.silent
    assert check_cell(bench.cell, None, bench.now)[1].level is Level.FAILURE


@pytest.mark.parametrize(
    ("factor", "comes_back"), [(0.9, False), (0.5, True), (0.2, False), (0.0, False), (0.0, True)]
)
def test_by_default_scaling_stops_the_plan_with_no_step_though_commands_are_late(
    factor, comes_back
):
    bench, _, plan_id = under_way(cycle=CYCLE)
    random = np.random.default_rng(0)
    bench.transport = lambda: int(random.uniform(0.1, 4) * CYCLE)
    ramp = np.linspace(1, factor, 150)
    for step, value in enumerate([*ramp, *ramp[::-1][: 150 * comes_back]]):
        bench.controller.scale(value, bench.now + (5 + step) * CYCLE)
    status = bench.outcome(plan_id)
    assert (status.state, status.code) == (State.STOPPED, Code.CONTROLLER)
    assert status.values["at_rest"] == "true" and "speed scaling" in status.reason
    assert hardest_acceleration(bench) < 5
    bench.run(0.7)
    bench.controller.scale(1.0, bench.now)
    assert np.abs(velocities(bench, bench.now - SECOND // 2)).max() < 1e-9
    bench.run(0.1)
    assert bench.outcome(bench.submit(line(bench.pose, (0, 0.02, 0), 0.5))).succeeded


@pytest.mark.slow
@pytest.mark.parametrize("factor", [1.0, 0.7, 0.2])
def test_speed_scaling_slows_the_plan_within_the_limits(factor):
    bench, plan, plan_id = scaled(factor)
    assert bench.outcome(plan_id).succeeded
    assert (bench.now - EPOCH) / SECOND == pytest.approx(1 / factor, abs=0.3)
    assert pose_distance(bench.pose, plan.poses[-1]) < 1e-6
    assert hardest_acceleration(bench) < 2 * factor**2


@pytest.mark.parametrize("factor", [0.9, 0.3])
def test_a_window_that_misses_its_cycle_steps_by_less_than_a_cycles_travel(factor):
    bench, _, plan_id = scaled(factor, 0.0)
    random = np.random.default_rng(0)
    bench.transport = lambda: int(random.uniform(0.1, 1.9) * CYCLE)
    assert bench.outcome(plan_id).succeeded
    speeds = np.abs(velocities(bench))
    assert np.abs(np.diff(speeds, axis=0)).max() <= 1.1 * speeds.max() * min(1, 1 / factor - 1)


@pytest.mark.slow
@settings(max_examples=10)
@given(st.lists(st.tuples(st.floats(0.02, 0.4), st.floats(0, 1)), min_size=1, max_size=6))
def test_however_the_slider_moves_the_arm_keeps_its_path_and_its_speed_limit(changes):
    bench, plan, plan_id = scaled(1.0, 0.3)
    for seconds, factor in [*changes, (0.1, 1.0)]:
        bench.controller.scale(factor, bench.now + 15 * MILLISECOND)
        bench.run(seconds)
    assert bench.outcome(plan_id).succeeded and not bench.controller.rejections
    assert (np.abs(velocities(bench)) <= VELOCITY).all()
    assert np.abs(bench.path()[:, [0, 2]] - plan.poses[0, [0, 2]]).max() < 1e-5


def test_a_pause_keeps_the_arm_still_for_any_time_and_the_plan_then_goes_on_gently():
    bench, _, plan_id = scaled(1.0, 0.5)
    paused = bench.now + 15 * MILLISECOND
    bench.controller.scale(0.0, paused)
    bench.run(4.0)
    assert np.abs(velocities(bench, paused)).max() < 1e-3
    assert bench.status(plan_id).values["paused"] == "true"
    bench.controller.scale(1.0, bench.now)
    assert np.abs(velocities(bench, paused)).max() < 1e-3, "a killed follower leaves no motion"
    assert bench.outcome(plan_id).succeeded
    assert hardest_acceleration(bench, paused) < 3


@pytest.mark.parametrize("factor", [0.6, 0.2, 0.05, 0.0])
def test_a_scaled_arm_is_at_rest_when_it_is_stopped_or_the_follower_dies(factor):
    bench, _, plan_id = scaled(1.0, 0.5)
    bench.controller.scale(factor, bench.now + 15 * MILLISECOND)
    bench.run(0.3)
    assert np.abs(velocities(bench, bench.now + SECOND // 2, 5)).max() < 1e-9
    bench.follower.stop(bench.now, "asked")
    assert bench.outcome(plan_id, limit=0.6).values["at_rest"] == "true"
    bench.controller.scale(1.0, bench.now)
    assert np.abs(velocities(bench, bench.now)).max() < 1e-9


@pytest.mark.parametrize(("factor", "words"), [(0.0, "paused"), (1.5, "from 0 to 1")])
def test_no_plan_starts_in_a_pause_or_faster_than_it_was_checked(factor, words):
    bench, _, plan_id = scaled(factor, 0.1)
    assert bench.status(plan_id).code is Code.CONTROLLER and words in bench.status(plan_id).reason
    assert bench.silent


def test_a_replan_takes_over_although_the_slider_moved_since_its_point():
    bench, plan, _ = scaled(0.8, 0.3)
    point = bench.follower.feedback(bench.now).takeover_point
    bench.controller.scale(0.4, bench.now + 15 * MILLISECOND)
    bench.run(0.1)
    since, goal = bench.now, plan.poses[-1] + np.eye(7)[2] * 0.02
    assert bench.outcome(
        bench.submit(detour(point.state, goal, 0.8), takeover=point.takeover)
    ).succeeded
    assert hardest_acceleration(bench, since) < 1


def test_a_controller_that_interpolates_from_a_sagging_arm_gets_no_jolt():
    bench = Bench(cycle=CYCLE, success_tolerance=0.005)
    bench.controller.from_measured = True
    bench.controller.sag[1] = bench.offset[1] = 0.005
    plan, stops = pick_and_place(bench.pose)
    plan_id = bench.submit(plan, stops=stops)
    bench.run(0.7)
    bench.stall(0.6)
    assert bench.outcome(plan_id).succeeded
    bench.controller.check_smooth()


def test_a_cartesian_controllers_input_is_free_between_motions():
    bench = Bench(cartesian=True, auto=False)
    plan_id = bench.submit(line(bench.pose, (0, 0.01, 0), 0.3))
    bench.run(0.2)
    assert not bench.connected
    bench.follower.execute(bench.now)
    assert bench.outcome(plan_id).succeeded
    bench.run(0.6)
    assert not bench.connected
