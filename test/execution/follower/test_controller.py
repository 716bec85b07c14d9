"""A controller that is inactive, scaled in speed, or interpolates from the measured state."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.arm import MILLISECOND, SECOND, line, pick_and_place
from support.bench import EPOCH, Bench, under_way

from riem_lfd_ros.errors import Code
from riem_lfd_ros.execution.follower.checks import check_cell
from riem_lfd_ros.execution.follower.scaling import ScalingMeter
from riem_lfd_ros.execution.readiness import Level
from riem_lfd_ros.execution.status import State

CYCLE = 2 * MILLISECOND
ACROSS = (0, 0.1, 0)
# What a controller reports as its factor, and whether it tells its trajectory's time.
KINDS = {"stock": (None, True), "ur": (1.0, True), "ur_4.38": (0.0, True), "ur_4.33": (0.0, False)}
each_kind = pytest.mark.parametrize("kind", KINDS)


def velocities(bench, since=EPOCH, more=1.0):
    """Those of the commanded joints, cycle by cycle."""
    moments = np.arange(since + -since % CYCLE, bench.now + round(more * SECOND), CYCLE)
    return np.diff(bench.controller.sample(moments), axis=0) * SECOND / CYCLE


def hardest_acceleration(bench, since=EPOCH):
    return np.abs(np.diff(velocities(bench, since), axis=0)).max() * SECOND / CYCLE


def bench_of(kind):
    bench = Bench(cycle=CYCLE)
    bench.controller.reported, bench.controller.timed = KINDS[kind]
    return bench


def stays_at_rest_and_then_runs_a_plan(bench):
    stopped = bench.now
    bench.run(0.1)
    bench.controller.scale(1.0, bench.now)
    bench.program_runs = True
    bench.run(0.7)
    assert np.abs(velocities(bench, stopped)).max() < 1e-9
    assert bench.outcome(bench.submit(line(bench.pose, (0, 0.02, 0), 0.5))).succeeded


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
@given(st.floats(0.4, 1.5), st.floats(0.02, 0.5))
def test_a_controller_switched_off_in_motion_ends_the_plan_with_no_step(when, seconds):
    bench, _, plan_id = under_way(when, cycle=CYCLE)
    off = bench.now + 15 * MILLISECOND
    bench.controller.deactivate(off)
    bench.run(0.02 + seconds)
    bench.controller.activate(bench.now + 15 * MILLISECOND)
    status = bench.outcome(plan_id)
    assert (status.state, status.code) == (State.STOPPED, Code.CONTROLLER)
    assert np.abs(velocities(bench, off)).max() < 1e-9


@each_kind
def test_every_kind_of_controller_runs_a_plan_at_full_speed(kind):
    bench = bench_of(kind)
    assert check_cell(bench.cell, None, bench.now)[1].level is Level.OK
    plan, stops = pick_and_place(bench.pose)
    assert bench.outcome(bench.submit(plan, stops=stops)).succeeded
    bench.controller.check_smooth()


@pytest.mark.parametrize("kind", ["stock", "ur", "ur_4.38"])
@pytest.mark.parametrize("factor", [1.5, 0.8, 0.2, 0.0])
def test_nothing_starts_on_a_scaled_controller(kind, factor):
    bench = bench_of(kind)
    bench.controller.scale(factor, bench.now - SECOND)
    status = bench.outcome(bench.submit(line(bench.pose, ACROSS)))
    assert (status.state, status.code) == (State.REFUSED, Code.CONTROLLER)
    assert f"speed scaling is {factor:g}" in status.reason and "speed_factor" in status.reason
    bench.follower.jog(np.eye(6)[0], bench.now)
    bench.run(0.5)
    assert bench.silent
    assert check_cell(bench.cell, None, bench.now)[1].level is Level.FAILURE


@pytest.mark.parametrize("factor", [0.98, 0.8, 0.2, 0.0])
def test_scaling_that_only_the_reference_shows_stops_the_plan_as_it_sets_off(factor):
    bench = bench_of("ur_4.33")
    bench.controller.scale(factor, bench.now - SECOND)
    status = bench.outcome(bench.submit(line(bench.pose, ACROSS)))
    assert (status.state, status.code) == (State.STOPPED, Code.CONTROLLER)
    assert "speed scaling" in status.reason and hardest_acceleration(bench) < 5
    stays_at_rest_and_then_runs_a_plan(bench)


@each_kind
@pytest.mark.parametrize("factor", [0.8, 0.2, 0.0])
def test_a_turn_of_the_slider_stops_the_plan_and_no_window_steps_the_target(kind, factor):
    bench = bench_of(kind)
    plan_id = bench.submit(line(bench.pose, (0.0, 0.3, 0.0), 2.25))
    bench.run(1.0)
    turned = bench.now + 10 * MILLISECOND
    bench.controller.scale(factor, turned)
    status = bench.outcome(plan_id)
    assert (status.state, status.code) == (State.STOPPED, Code.CONTROLLER)
    assert status.values["at_rest"] == "true" and "speed scaling" in status.reason
    assert hardest_acceleration(bench, turned) < 5
    stays_at_rest_and_then_runs_a_plan(bench)


@pytest.mark.parametrize(
    ("factor", "comes_back"), [(0.8, False), (0.5, True), (0.2, False), (0.0, False), (0.0, True)]
)
def test_a_reported_ramp_stops_the_plan_with_no_step_though_commands_are_late(factor, comes_back):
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
    stays_at_rest_and_then_runs_a_plan(bench)


@each_kind
@pytest.mark.parametrize("factor", [0.02, 0.0])
def test_scaling_during_a_brake_leaves_nothing_to_play_after_stopped(kind, factor):
    bench = bench_of(kind)
    plan_id = bench.submit(line(bench.pose, ACROSS))
    bench.run(0.3)
    bench.follower.stop(bench.now, "asked")
    bench.controller.scale(factor, bench.now + 200 * MILLISECOND)
    assert bench.outcome(plan_id).code is Code.STOPPED
    stays_at_rest_and_then_runs_a_plan(bench)


@pytest.mark.parametrize("deactivated", [True, False])
def test_a_stopped_program_ends_the_plan_and_is_named_in_each_refusal(deactivated):
    bench, _, plan_id = under_way(cycle=CYCLE)
    bench.program_runs = False
    bench.controller.scale(0.0, bench.now + 10 * MILLISECOND)
    if deactivated:
        bench.controller.deactivate(bench.now + 15 * MILLISECOND)
    for status in (bench.outcome(plan_id), bench.outcome(bench.submit(line(bench.pose, ACROSS)))):
        assert status.code is Code.CONTROLLER and "program has stopped" in status.reason
    assert "program has stopped" in check_cell(bench.cell, None, bench.now)[1].finding
    if deactivated:
        bench.controller.activate(bench.now)
    stays_at_rest_and_then_runs_a_plan(bench)


def test_a_controller_that_misreads_its_clock_once_is_not_taken_for_scaled():
    meter = ScalingMeter()
    for cycle, error in enumerate([0, 9_000, 3 * MILLISECOND, -4_000, 20_000, 0, 0], 1):
        meter.hear(EPOCH + cycle * CYCLE + error, cycle * CYCLE + error, cycle * CYCLE, 1.0)
        assert meter.factor == 1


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
