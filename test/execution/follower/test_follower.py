"""Holding, running, refusing and braking."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.arm import HOME, SECOND, line
from support.bench import Bench, under_way

from riem_lfd_ros.errors import PlanError
from riem_lfd_ros.execution.status import State
from riem_lfd_ros.geometry.poses import pose_distance
from riem_lfd_ros.geometry.solids import Sphere

ACROSS = (0.0, 0.3, 0.0)
both_modes = pytest.mark.parametrize("cartesian", [False, True], ids=["joint", "cartesian"])


def assert_on_path(bench, plan):
    dense = plan.sample(2000.0).poses
    assert max(pose_distance(dense, pose).min() for pose in bench.path()[::5]) < 2e-4


@both_modes
def test_a_plan_runs_along_its_path_and_ends_on_its_goal(cartesian):
    bench, plan, plan_id = under_way(cartesian=cartesian)
    status = bench.outcome(plan_id)
    assert status.succeeded and float(status.values["position_error"]) < 1e-6
    assert pose_distance(bench.pose, plan.poses[-1]) < 1e-6
    assert_on_path(bench, plan)
    if not cartesian:
        bench.controller.check_smooth()


def test_nothing_is_sent_before_a_plan_or_after_it():
    bench = Bench()
    bench.run(1.0)
    assert bench.silent
    bench.outcome(bench.submit(line(bench.pose, (0.02, 0, 0), 0.5)))
    count = len(bench.controller.windows)
    bench.run(1.0)
    assert len(bench.controller.windows) == count


def test_the_controller_gets_time_to_blend_from_its_own_target():
    bench, _, _ = under_way(0.02)
    arrival, stamp, (positions, _) = bench.controller.windows[0]
    assert stamp + positions.x[0] * SECOND >= arrival + 0.1 * SECOND


def test_a_check_that_breaks_down_is_a_refusal(monkeypatch):
    bench = Bench()
    monkeypatch.setattr("riem_lfd_ros.execution.follower.solver.slowed", lambda *_: 1 / 0)
    assert "could not be checked" in bench.outcome(bench.submit(line(bench.pose, ACROSS))).reason


def test_a_plan_that_holds_still_succeeds():
    bench = Bench()
    assert bench.outcome(bench.submit(line(bench.pose, (0, 0, 0), 0.01, count=2))).succeeded
    assert np.abs(bench.sense().joints - HOME).max() < 1e-9


@pytest.mark.parametrize(("auto", "confirm"), [(False, False), (True, True)])
def test_a_preview_moves_nothing_until_execute_and_runs_once(auto, confirm):
    bench = Bench(auto=auto)
    plan_id = bench.submit(line(bench.pose, ACROSS), confirm=confirm)
    bench.run(3.0)
    assert bench.status(plan_id).state is State.HOLDING and bench.silent
    assert bench.follower.execute(bench.now) == plan_id
    assert bench.outcome(plan_id).succeeded
    with pytest.raises(PlanError, match="no plan is held"):
        bench.follower.execute(bench.now)


def test_an_approval_that_names_a_replaced_plan_does_not_run_its_successor():
    bench = Bench(auto=False)
    ours, theirs = (bench.submit(line(bench.pose, ACROSS)) for _ in range(2))
    with pytest.raises(PlanError, match="is held in its place"):
        bench.follower.execute(bench.now, ours)
    bench.run(1.0)
    assert bench.status(theirs).state is State.HOLDING and bench.silent
    bench.follower.execute(bench.now, theirs)
    assert bench.outcome(theirs).succeeded


def test_execute_checks_the_start_again():
    bench = Bench(auto=False)
    plan_id = bench.submit(line(bench.pose, ACROSS))
    bench.run(0.1)
    bench.offset[0] = 0.05
    with pytest.raises(PlanError, match="from the plan's start"):
        bench.follower.execute(bench.now)
    assert bench.outcome(plan_id).state is State.REFUSED and bench.silent


def test_execute_checks_obstacles_again():
    bench = Bench(auto=False)
    plan = line(bench.pose, ACROSS)
    plan_id = bench.submit(plan)
    bench.run(0.1)
    bench.obstacles = (Sphere(plan.positions[-1], 0.01, name="the mug"),)
    bench.follower.execute(bench.now)
    assert "the mug" in bench.outcome(plan_id).reason and bench.silent


@pytest.mark.parametrize("event", ["stop", "push"])
def test_a_stop_or_a_push_while_a_plan_is_being_solved_keeps_it_from_starting(event):
    bench = Bench()
    bench.worker.seconds = 0.5
    plan_id = bench.submit(line(bench.pose, ACROSS))
    bench.run(0.2)
    if event == "stop":
        bench.follower.stop(bench.now, "asked")
    else:
        bench.offset[6] = 0.03
    bench.run(1.0)
    assert bench.status(plan_id).final and bench.silent


def test_a_preview_expires():
    bench = Bench(auto=False, preview_timeout=2.0)
    assert "it is old" in bench.outcome(bench.submit(line(bench.pose, ACROSS))).reason


def test_a_refused_plan_also_drops_the_one_pending_before_it():
    bench = Bench(auto=False)
    first = bench.submit(line(bench.pose, ACROSS))
    bench.run(0.1)
    bench.submit(line(bench.pose, ACROSS), base_frame="world")
    assert bench.status(first).state is State.REPLACED
    with pytest.raises(PlanError, match="no plan is held"):
        bench.follower.execute(bench.now)


@both_modes
def test_a_start_within_tolerance_is_reached_without_a_jump(cartesian):
    bench = Bench(cartesian=cartesian)
    plan = line(bench.pose + np.eye(7)[2] * 0.004, ACROSS)
    assert bench.outcome(bench.submit(plan)).succeeded
    steps = np.linalg.norm(np.diff(bench.path()[:20, :3], axis=0), axis=1)
    assert steps.max() < 0.0006
    if not cartesian:
        bench.controller.check_smooth()


def test_a_sagging_arm_gets_no_step_between_two_plans():
    bench = Bench(success_tolerance=0.005)
    first = bench.submit(line(bench.pose, (0, 0.05, 0), 1.0))
    bench.run(0.5)
    bench.offset[1] = 0.005
    assert 0.002 < float(bench.outcome(first).values["position_error"]) < 0.004
    assert bench.outcome(bench.submit(line(bench.pose, (0, 0.05, 0), 1.0))).succeeded
    bench.controller.check_smooth()


def test_success_is_judged_by_the_measured_pose():
    bench, _, plan_id = under_way()
    bench.offset[1] = 0.015
    status = bench.outcome(plan_id)
    assert status.state is State.STOPPED and "did not settle" in status.reason


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"tool_frame": "panda_link8"}, ["panda_link8", "panda_hand_tcp"]),
        ({"base_frame": "world"}, ["world", "panda_link0"]),
        ({"base_frame": "", "tool_frame": ""}, ["names no base_frame", "planner's parameter"]),
        ({"plan_id": 1_799_999_990 * SECOND}, ["10.0 s old"]),
        ({"plan_id": 5 * SECOND}, ["use_sim_time"]),
        ({"plan_id": 1_800_000_060 * SECOND}, ["in the future"]),
    ],
)
def test_a_plan_for_other_frames_or_another_time_is_refused(fields, words):
    bench = Bench()
    status = bench.outcome(bench.submit(line(bench.pose, ACROSS), **fields))
    assert status.state is State.REFUSED and all(word in status.reason for word in words)
    assert bench.silent
    assert bench.outcome(bench.submit(line(bench.pose, (0.01, 0, 0), 0.5))).succeeded


def test_a_wrong_start_and_a_stale_state_are_refused_with_the_numbers():
    bench = Bench()
    beside = line(bench.pose + np.eye(7)[0] * 0.03, ACROSS)
    assert "30.0 mm" in bench.outcome(bench.submit(beside)).reason
    bench.frozen = bench.sense()
    bench.run(1.5)
    assert "1.50 s old" in bench.outcome(bench.submit(line(bench.pose, ACROSS))).reason
    assert bench.silent


def test_a_repeated_plan_does_not_run_twice():
    bench = Bench()
    still = line(bench.pose, (0.001, 0, 0), 0.2)
    plan_id = bench.submit(still)
    assert bench.outcome(plan_id).succeeded
    assert "not newer" in bench.outcome(bench.submit(still, plan_id=plan_id)).reason


def test_a_plan_that_was_on_its_way_during_a_stop_is_refused():
    bench = Bench()
    bench.follower.stop(bench.now, "asked")
    late = bench.submit(line(bench.pose, ACROSS), plan_id=bench.now - 1000)
    assert "before the last stop" in bench.outcome(late).reason and bench.silent


def test_a_plain_plan_during_a_motion_is_refused_and_the_motion_goes_on():
    bench, plan, plan_id = under_way()
    assert "is moving" in bench.outcome(bench.submit(line(bench.pose, (0.1, 0, 0)))).reason
    assert bench.outcome(plan_id).succeeded
    bench.controller.check_smooth()
    assert_on_path(bench, plan)


@pytest.mark.slow
@settings(max_examples=10)
@given(st.floats(0.02, 2.2))
def test_stop_brakes_along_the_path_within_the_limits(seconds):
    bench, plan, plan_id = under_way(seconds)
    asked = bench.now
    bench.follower.stop(asked, "asked")
    status = bench.outcome(plan_id)
    assert (status.state, status.reason) == (State.STOPPED, "asked")
    assert bench.controller.rest_moment() <= min(bench.now, asked + 0.36 * SECOND)
    bench.controller.check_smooth()
    assert_on_path(bench, plan)
    count = len(bench.controller.windows)
    bench.run(2.0)
    assert len(bench.controller.windows) == count


def test_a_pose_stream_brakes_smoothly():
    bench, plan, plan_id = under_way(cartesian=True)
    bench.follower.stop(bench.now, "asked")
    assert bench.outcome(plan_id).state is State.STOPPED
    speeds = np.linalg.norm(np.diff(bench.path()[:, :3], axis=0), axis=1) / 0.005
    assert speeds.max() > 0.2 and speeds[-1] < 1e-3 and np.abs(np.diff(speeds)).max() < 0.005 * 1.5
    assert_on_path(bench, plan)


@both_modes
@pytest.mark.parametrize("fault", ["stale", "tracking error", "no controller"])
def test_a_fault_during_a_motion_brakes_it(cartesian, fault):
    bench, plan, plan_id = under_way(0.6, cartesian=cartesian)
    if fault == "stale":
        bench.frozen = bench.sense()
    elif fault == "tracking error":
        bench.offset[0] = 0.1
    else:
        bench.absent = fault
    status = bench.outcome(plan_id, limit=0.7 + (fault == "tracking error"))
    assert status.state is State.STOPPED and fault in status.reason
    assert pose_distance(bench.path()[-1], plan.poses[-1]) > 0.1


@pytest.mark.slow
@settings(max_examples=10)
@given(st.floats(0.2, 2.0))
def test_whenever_the_follower_dies_the_arm_rests_within_half_a_second(seconds):
    bench, plan, _ = under_way(seconds)
    assert bench.controller.rest_moment() <= bench.now + 0.5 * SECOND
    bench.controller.check_smooth()
    assert_on_path(bench, plan)


@pytest.mark.slow
@settings(max_examples=15)
@given(st.floats(0.02, 2.4), st.floats(0.05, 0.8), st.floats(0.0, 0.7), st.floats(0.05, 0.4))
def test_short_overruns_cause_no_jump_and_the_plan_ends(before, first, between, second):
    bench, _, plan_id = under_way(before)
    bench.stall(first)
    bench.run(0.02 + between)
    bench.stall(second)
    assert bench.outcome(plan_id).succeeded
    bench.controller.check_smooth()


def test_after_an_overrun_a_pose_stream_goes_on_from_its_last_target():
    bench, _, plan_id = under_way(cartesian=True)
    bench.stall(0.4)
    assert bench.outcome(plan_id).succeeded
    assert np.linalg.norm(np.diff(bench.path()[:, :3], axis=0), axis=1).max() < 0.26 * 0.005


@both_modes
def test_after_a_long_overrun_the_arm_stays_at_rest(cartesian):
    bench, _, plan_id = under_way(cartesian=cartesian)
    bench.stall(10.0)
    resting = bench.pose
    assert "held up" in bench.outcome(plan_id).reason
    assert pose_distance(bench.path()[-1], resting) < 1e-9


def test_a_clock_that_jumps_back_ends_the_plan():
    bench, _, plan_id = under_way()
    count = len(bench.controller.windows)
    bench.stall(-100.0)
    assert "clock jumped back" in bench.outcome(plan_id).reason
    assert len(bench.controller.windows) == count
