import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.arm import SECOND, line, panda
from support.bench import Bench

from riem_lfd_ros.execution.status import State
from riem_lfd_ros.geometry.poses import angle_between
from riem_lfd_ros.geometry.solids import Box

X, Y, Z, _, _, YAW = np.eye(6)
both_modes = pytest.mark.parametrize("cartesian", [False, True], ids=["joint", "cartesian"])


def hold_key(bench, twist, seconds):
    bench.run(seconds, lambda: bench.follower.jog(twist, bench.now))


@pytest.mark.slow
@both_modes
def test_a_keyboards_speed_is_clamped_and_the_tool_goes_straight(cartesian):
    bench = Bench(cartesian=cartesian)
    start = bench.pose
    hold_key(bench, 0.5 * Y, 1.0)
    before = bench.pose
    hold_key(bench, 0.5 * Y, 1.0)
    assert bench.pose[1] - before[1] == pytest.approx(0.1, rel=0.02)
    assert np.abs((bench.pose - start)[[0, 2]]).max() < 0.003
    assert np.degrees(angle_between(bench.pose[3:], start[3:])) < 0.5


@both_modes
def test_a_turn_leaves_the_tool_point_in_place(cartesian):
    bench = Bench(cartesian=cartesian)
    start = bench.pose
    hold_key(bench, 0.3 * YAW, 2.0)
    assert angle_between(bench.pose[3:], start[3:]) == pytest.approx(0.52, abs=0.04)
    assert np.linalg.norm(bench.pose[:3] - start[:3]) < 0.002


def test_a_speed_limit_below_the_jog_speed_slows_the_jog():
    bench = Bench(max_tool_speed=0.05)
    height = bench.pose[2]
    hold_key(bench, Z, 2.0)
    assert not bench.reports and 0.05 < bench.pose[2] - height < 0.1


def test_the_arm_stops_when_messages_stop():
    bench = Bench()
    hold_key(bench, 0.1 * Z, 1.0)
    last = bench.now
    bench.run(1.0)
    assert not bench.follower.moving and not bench.reports
    assert bench.controller.rest_moment() < last + 0.65 * SECOND
    bench.controller.check_smooth()


@pytest.mark.slow
@settings(max_examples=8)
@given(st.lists(st.tuples(*[st.sampled_from([-1.0, 0.0, 1.0])] * 6), min_size=3, max_size=6))
def test_any_series_of_keys_keeps_the_joint_limits(keys):
    bench = Bench()
    for key in [X, *keys]:
        hold_key(bench, np.array(key), 0.3)
    bench.controller.check_smooth()


@pytest.mark.slow
@pytest.mark.parametrize(("twist", "words"), [(X, "edge of its reach"), (-YAW, "at its limit")])
def test_a_jog_ends_short_of_what_the_arm_can_do_and_can_come_back(twist, words):
    bench = Bench()
    hold_key(bench, twist, 16.0)
    assert [report.state for report in bench.reports] == [State.STOPPED]
    assert words in bench.reports[0].reason
    joints = bench.sense().joints
    assert (joints > panda().lower + 0.05).all() and (joints < panda().upper - 0.05).all()
    bench.run(1.1)
    hold_key(bench, -twist, 1.0)
    assert np.abs(bench.sense().joints - joints).max() > 0.1
    bench.controller.check_smooth()


@pytest.mark.slow
@both_modes
def test_a_jog_stops_before_an_obstacle_and_may_leave_one(cartesian):
    bench = Bench(cartesian=cartesian)
    bench.obstacles = (Box((0.5, 0, 0.05), (0.6, 1, 0.1), name="the table"),)
    hold_key(bench, -Z, 3.0)
    assert "the table" in bench.reports[-1].reason and 0.12 < bench.pose[2] < 0.2
    height = bench.pose[2]
    bench.obstacles = (Box((0.5, 0, 0), (0.6, 1, 2 * height), name="the table"),)
    bench.run(1.1)
    hold_key(bench, -Z, 0.5)
    assert bench.pose[2] == height
    hold_key(bench, Z, 1.0)
    assert bench.pose[2] > height + 0.05


def test_after_a_stop_a_key_that_is_still_down_moves_nothing():
    bench = Bench()
    hold_key(bench, Z, 0.5)
    bench.follower.stop(bench.now, "asked")
    hold_key(bench, Z, 0.5)
    height = bench.pose[2]
    hold_key(bench, Z, 2.0)
    assert bench.pose[2] == height
    hold_key(bench, 0 * Z, 0.02)
    hold_key(bench, Z, 0.5)
    assert bench.pose[2] > height + 0.01


def test_a_jog_does_not_disturb_a_plan_or_start_when_it_ends():
    bench = Bench()
    plan = line(bench.pose, (0, 0.1, 0), 1.0)
    plan_id = bench.submit(plan)
    bench.run(0.1)
    hold_key(bench, Z, 2.5)
    assert bench.status(plan_id).succeeded and "a plan is running" in bench.status(0).reason
    assert bench.pose[2] == pytest.approx(plan.poses[-1, 2], abs=1e-6)


@pytest.mark.parametrize("value", [0.0, np.nan, np.inf, 1e300])
def test_a_twist_that_is_zero_or_no_number_moves_nothing(value):
    bench = Bench()
    hold_key(bench, np.full(6, value), 0.2)
    assert bench.silent
