"""Key poses and the gripper, obstacles during a motion, and replans."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.arm import ACCELERATION, SECOND, chain, detour, line, pick_and_place
from support.bench import Bench

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.protocol import format_id
from riem_lfd_ros.execution.status import State
from riem_lfd_ros.geometry.poses import pose_distance
from riem_lfd_ros.geometry.solids import Box, Sphere
from riem_lfd_ros.geometry.trajectory import Stop

UP = np.eye(7)[2]


def crossing(seconds=0.5, **options):
    bench = Bench(**options)
    plan = line(bench.pose, (0, 0.45, 0), 4.0)
    plan_id = bench.submit(plan)
    bench.run(seconds)
    return bench, plan, plan_id


def picking(width=0.04, **options):
    bench = Bench(**options)
    bench.hand.object_width = width
    plan, stops = pick_and_place(bench.pose, width)
    return bench, plan, bench.submit(plan, stops=stops)


def completed(bench):
    return bench.follower.feedback(bench.now).completed


@pytest.mark.parametrize("cartesian", [False, True])
def test_the_arm_waits_for_the_gripper_then_keeps_the_hold(cartesian):
    bench, plan, plan_id = picking(cartesian=cartesian)
    log = []
    bench.run(6.0, lambda: log.append((bench.now, bench.hand.width, *bench.pose)))
    assert bench.status(plan_id).succeeded and completed(bench) == "end"
    assert bench.hand.commands == pytest.approx([0.02, 0.08])
    moments, widths, poses = np.array(log)[:, 0], np.array(log)[:, 1], np.array(log)[:, 2:]
    at_grasp = pose_distance(poses, plan.state_at(1.0).pose) < 1e-7
    at_end = pose_distance(poses, plan.poses[-1]) < 1e-7
    assert (at_grasp | at_end)[1:][np.diff(widths) != 0].all()
    assert 0.5 <= np.ptp(moments[at_grasp & (widths == 0.04)]) / SECOND < 0.9
    if not cartesian:
        bench.controller.check_smooth()


@pytest.mark.parametrize("object_width", [0.0, 0.06])
def test_a_failed_grasp_stops_the_plan_there(object_width):
    bench, plan, plan_id = picking()
    bench.hand.object_width = object_width
    status = bench.outcome(plan_id)
    assert status.state is State.STOPPED and "the grasp failed at grasp" in status.reason
    assert pose_distance(bench.path()[-1], plan.state_at(1.0).pose) < 1e-7
    assert completed(bench) == "" and len(bench.hand.commands) == 1


@pytest.mark.parametrize("width", [0.04, 0.006])
def test_a_lost_object_stops_the_plan_and_progress_is_kept(width):
    bench, _, plan_id = picking(width)
    while completed(bench) != "grasp":
        bench.run(0.02)
    bench.hand.object_width = 0.0
    assert "the object is lost" in bench.outcome(plan_id).reason
    commanded = bench.follower.feedback(bench.now)
    assert (commanded.plan_id, commanded.completed, commanded.state) == (plan_id, "grasp", None)


def carrying_after_a_stop():
    bench, _, plan_id = picking()
    while completed(bench) != "grasp":
        bench.run(0.02)
    bench.follower.stop(bench.now, "asked")
    bench.outcome(plan_id)
    return bench


def test_an_object_is_still_watched_in_the_plans_after_a_stop():
    bench = carrying_after_a_stop()
    assert bench.outcome(bench.submit(line(bench.pose, (0, 0, 0.01), 0.5))).succeeded
    resumed = bench.submit(line(bench.pose, (0, 0.1, 0)), stops=(Stop("end", 2.0, 0.0, 0.08),))
    bench.run(0.5)
    bench.hand.object_width = 0.0
    assert "the object is lost" in bench.outcome(resumed).reason
    assert bench.outcome(bench.submit(line(bench.pose, (0, 0, 0.01), 0.5))).succeeded


@pytest.mark.parametrize("width", [0.0, 0.08])
def test_an_object_that_the_user_took_out_is_not_missed(width):
    bench = carrying_after_a_stop()
    bench.hand.object_width, bench.hand.target = 0.0, width
    bench.run(0.5)
    plan_id = bench.submit(line(bench.pose, (0, 0.1, 0)))
    bench.run(0.1)
    bench.hand.target = 0.0
    assert bench.outcome(plan_id).succeeded


def test_a_width_that_lags_behind_the_end_of_a_grasp_is_no_lost_object():
    bench, _, plan_id = picking()
    step, ticks = bench.hand.step, itertools.count()
    bench.hand.step = lambda seconds: next(ticks) % 10 or step(10 * seconds)  # it reports at 5 Hz
    assert bench.outcome(plan_id).succeeded


def test_a_gripper_that_does_not_move_stops_the_plan():
    bench, _, plan_id = picking()
    bench.hand.step = lambda _: None
    assert "stopped at 80.0 mm" in bench.outcome(plan_id).reason


def test_a_gripper_step_at_the_start_comes_before_any_motion():
    bench = Bench()
    start, bench.hand.width, bench.hand.object_width = bench.pose, 0.0, 0.0
    bench.hand.target = 0.0
    plan_id = bench.submit(line(start, (0, 0.1, 0)), stops=(Stop("start", 0.0, gripper=0.08),))
    while bench.hand.width < 0.079:
        bench.run(0.02)
        assert pose_distance(bench.pose, start) < 1e-9
    assert bench.outcome(plan_id).succeeded


def test_a_plan_that_needs_a_missing_gripper_is_refused():
    bench, _, plan_id = picking(hand=False)
    assert "gripper is none" in bench.outcome(plan_id).reason and bench.silent


def test_a_plain_plan_never_works_the_gripper():
    bench, _, plan_id = crossing()
    assert bench.outcome(plan_id).succeeded and not bench.hand.commands


def test_no_takeover_is_offered_across_a_grasp_or_in_a_hold():
    bench, _, _ = picking()
    points = []
    bench.run(6.0, lambda: points.append(bench.follower.feedback(bench.now).takeover_point))
    seen = {(point.completed, point.time > 1.0) for point in points if point}
    assert seen == {("", False), ("grasp", True)}
    assert not [point for point in points if point and 1.0 <= point.time < 1.5]


@pytest.mark.slow
@settings(max_examples=8)
@given(st.floats(0.1, 3.0), st.floats(0.0, 0.44), st.sampled_from([1.0, 0.12]))
def test_a_replan_takes_over_smoothly_even_from_a_slowed_plan(when, delay, share):
    bench, plan, first = crossing(when, acceleration=ACCELERATION * share)
    point = bench.follower.feedback(bench.now).takeover_point
    assert pose_distance(point.state.pose, plan.state_at(point.time).pose) < 1e-5
    bench.run(delay)
    goal = plan.poses[-1] + 0.08 * UP
    second = bench.submit(detour(point.state, goal, 5.0), takeover=point.takeover)
    assert bench.outcome(second).succeeded
    assert bench.status(first).state is State.REPLACED and not bench.status(first).values
    assert pose_distance(bench.pose, goal) < 1e-6
    bench.controller.check_smooth(ACCELERATION * share)


def test_replans_can_follow_each_other_closely():
    bench, plan, plan_id = crossing()
    for step in range(8):
        point = bench.follower.feedback(bench.now).takeover_point
        assert point.takeover.plan_id == plan_id
        goal = plan.poses[-1] + 0.01 * step * UP
        plan_id = bench.submit(detour(point.state, goal, 3.0), takeover=point.takeover)
        bench.run(0.1)
    assert bench.outcome(plan_id).succeeded
    bench.controller.check_smooth()


def test_a_pose_stream_is_taken_over_without_a_step_in_velocity():
    bench, plan, _ = crossing(1.5, cartesian=True)
    point = bench.follower.feedback(bench.now).takeover_point
    replan = detour(point.state, plan.poses[-1] + 0.1 * UP)
    assert bench.outcome(bench.submit(replan, takeover=point.takeover)).succeeded
    assert np.abs(np.diff(bench.path()[:, :3], 2, axis=0)).max() / 0.005**2 < 0.5


@pytest.mark.parametrize("fault", ["late", "held up", "other state"])
def test_a_replan_that_does_not_fit_is_dropped_and_the_plan_goes_on(fault):
    bench, plan, first = crossing(1.0)
    point = bench.follower.feedback(bench.now).takeover_point
    state = point.state
    if fault == "late":
        bench.run(0.5)
    elif fault == "held up":
        bench.stall(0.25)
    else:
        state = state._replace(velocity=state.velocity * 0.9)
    second = bench.submit(detour(state, plan.poses[-1] + 0.1 * UP), takeover=point.takeover)
    status = bench.outcome(second)
    assert status.state is State.REFUSED and status.values == {"late": "true"}
    assert bench.outcome(first).succeeded
    bench.controller.check_smooth()


def test_on_a_slow_computer_the_offer_moves_ahead_until_a_replan_is_in_time():
    bench, plan, _ = crossing(0.2)
    bench.worker.seconds = 0.8
    states = []
    for _ in range(2):
        point = bench.follower.feedback(bench.now).takeover_point
        plan_id = bench.submit(detour(point.state, plan.poses[-1]), takeover=point.takeover)
        bench.run(0.84)
        states.append(bench.status(plan_id).state)
    assert states == [State.REFUSED, State.EXECUTING]
    assert bench.outcome(plan_id).succeeded
    bench.controller.check_smooth()


def test_a_request_that_the_planner_refuses_does_not_cancel_a_replan():
    bench, plan, _ = crossing(1.0)
    bench.worker.seconds = 0.1
    point = bench.follower.feedback(bench.now).takeover_point
    second = bench.submit(detour(point.state, plan.poses[-1] + 0.1 * UP), takeover=point.takeover)
    bench.follower.drop_pending(second + 1)
    assert bench.outcome(second).succeeded


def test_a_replan_cannot_undo_a_stop():
    bench, plan, first = crossing(1.0)
    point = bench.follower.feedback(bench.now).takeover_point
    bench.follower.stop(bench.now, "asked")
    second = bench.submit(detour(point.state, plan.poses[-1]), takeover=point.takeover)
    assert bench.outcome(second).state is State.REFUSED
    assert bench.outcome(first).state is State.STOPPED


@pytest.mark.parametrize(
    ("rise", "execute", "runs"), [(0.0, False, True), (0.1, False, False), (0.1, True, True)]
)
def test_without_auto_execute_only_a_new_goal_needs_execute(rise, execute, runs):
    bench, plan, first = crossing(auto=False)
    bench.follower.execute(bench.now)
    bench.run(1.0)
    point = bench.follower.feedback(bench.now).takeover_point
    replan = detour(point.state, plan.poses[-1] + rise * UP, 3.0)
    second = bench.submit(replan, takeover=point.takeover)
    bench.run(0.1)
    if execute:
        bench.follower.execute(bench.now)
    assert bench.outcome(second).succeeded == runs
    assert bench.outcome(first).succeeded != runs
    assert bench.status(first).values.get("successor") == (None if rise else format_id(second))


def test_a_replan_that_skips_a_key_pose_is_a_new_goal():
    bench = Bench(auto=False)
    plan, stops = pick_and_place(bench.pose)
    first = bench.submit(plan, stops=stops)
    bench.follower.execute(bench.now)
    bench.run(0.3)
    point = bench.follower.feedback(bench.now).takeover_point
    shortcut = bench.submit(detour(point.state, plan.poses[-1]), takeover=point.takeover)
    assert "needs riem_lfd/execute" in bench.outcome(shortcut).reason
    assert bench.outcome(first).succeeded and len(bench.hand.commands) == 2


def test_a_key_pose_passed_before_the_takeover_still_counts():
    bench = Bench()
    out = line(bench.pose, (0, 0.05, 0), 1.0)
    plan = chain(out, line(out.poses[-1], (0.1, 0, 0), 2.0))
    bench.submit(plan, stops=(Stop("far", 1.0), Stop("end", 3.0)))
    bench.run(0.8)
    point = bench.follower.feedback(bench.now).takeover_point
    assert (completed(bench), point.completed) == ("", "far")
    replan = detour(point.state, plan.poses[-1])
    second = bench.submit(replan, stops=(Stop("end", 2.0),), takeover=point.takeover)
    bench.run(0.6)
    assert completed(bench) == "far"
    assert bench.outcome(second).succeeded and completed(bench) == "end"


@pytest.mark.parametrize("cartesian", [False, True])
@pytest.mark.parametrize("when", [0.1, 1.6])
def test_a_blocked_plan_brakes_short_of_the_obstacle_and_stays(cartesian, when):
    bench, plan, plan_id = crossing(when, cartesian=cartesian)
    centre = plan.positions[0] + (0, 0.36, -0.03)
    bench.obstacles = (Sphere(centre, 0.03, name="the mug"),)
    status = bench.outcome(plan_id)
    assert status.state is State.STOPPED and "the mug" in status.reason
    bench.obstacles = ()
    bench.run(1.0)
    assert 0.06 < np.linalg.norm(bench.path()[:, :3] - centre, axis=1).min() < 0.16
    if not cartesian:
        bench.controller.check_smooth()


def test_a_blocked_plan_goes_on_until_a_replan_clears_it():
    bench, plan, _ = crossing(0.3)
    bench.obstacles = (Box(plan.positions[0] + (0, 0.3, -0.1), (0.2, 0.002, 0.19)),)
    bench.run(0.2)
    point = bench.follower.feedback(bench.now).takeover_point
    over = detour(point.state, plan.poses[0] + 0.1 * UP + 0.3 * np.eye(7)[1], 2.5)
    down = detour(over.state_at(2.5), plan.poses[-1])
    assert bench.outcome(bench.submit(chain(over, down), takeover=point.takeover)).succeeded
    bench.controller.check_smooth()


def test_an_obstacle_that_leaves_in_time_or_is_behind_stops_nothing():
    bench, plan, plan_id = crossing(0.3)
    bench.obstacles = (Sphere(plan.positions[-1], 0.03),)
    bench.run(1.9)
    bench.obstacles = (Sphere(plan.positions[0], 0.03),)
    assert bench.outcome(plan_id).succeeded


def test_an_obstacle_that_is_not_understood_brakes_at_once_and_blocks_plans():
    bench, _, plan_id = crossing(1.0)
    bench.obstacles = PlanError(Code.INVALID_REQUEST, "obstacle 7 cannot be used")
    assert "obstacle 7" in bench.outcome(plan_id, limit=0.5).reason
    assert "obstacle 7" in bench.outcome(bench.submit(line(bench.pose, (0.01, 0, 0)))).reason
