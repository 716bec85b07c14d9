from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.motions import near_example
from support.skills import example_skill

from benchmarks.promises import Judge, limit_use
from riem_lfd_ros import Plan, Skill
from riem_lfd_ros.planning.kernels.timing import timed

SKILL = example_skill()
ROADMAP = replace(SKILL.model.roadmap, slowness=0 * SKILL.model.roadmap.slowness)
UNTIMED = Skill(replace(SKILL.model, roadmap=ROADMAP))


def plan_of(positions, turns=0.0):
    half = np.broadcast_to(turns, len(positions)) / 2
    path = np.c_[positions, 0 * half, 0 * half, np.sin(half), np.cos(half), 0 * half, 0 * half]
    return Plan.from_table(timed(path, ROADMAP.limits(SKILL.settings.planning), 0.0), "")


def test_a_line_takes_about_its_trapezoidal_time():
    plan = plan_of(np.linspace([0, 0, 0], [0.8, 0, 0], 101))
    assert 1 <= plan.duration / (0.8 / 0.25 + 0.25 / 1.0) < 1.06


def test_a_turn_on_the_spot_takes_about_its_trapezoidal_time():
    plan = plan_of(np.zeros((40, 3)), np.linspace(0, 3, 40))
    assert 1 <= plan.duration / (3 / 1.0 + 1.0 / 4.0) < 1.06


def test_a_tight_circle_is_taken_at_the_speed_that_its_curvature_allows():
    angles = np.linspace(0, 4 * np.pi, 80)
    plan = plan_of(0.02 * np.c_[np.cos(angles), np.sin(angles), 0 * angles])
    speed = np.linalg.norm(plan.state_at(plan.duration / 2).velocity[:3])
    assert 0.85 < speed / np.sqrt(1.0 * 0.02) <= 1


@given(st.integers(0, 10_000))
def test_a_jagged_path_still_keeps_to_the_limits(seed):
    random = np.random.default_rng(seed)
    walk = np.cumsum(random.normal(0, 10 ** random.uniform(-4, -2), (30, 4)), axis=0)
    dense = plan_of(walk[:, :3], 10 * walk[:, 3]).sample(1000)
    assert limit_use(dense.times, dense.poses, SKILL.settings.planning) <= 1


def test_timed_recordings_set_the_pace_and_a_setting_scales_it():
    usual = SKILL.plan().duration
    assert 6.3 < usual < 7.7  # the demonstrations take 6.5 to 7.5 s
    assert SKILL.with_settings(pace=0.5).plan().duration == pytest.approx(2 * usual, rel=0.03)


def test_the_limits_cap_the_pace():
    hurried = SKILL.with_settings(pace=20).plan()
    assert hurried.duration == pytest.approx(UNTIMED.plan().duration, rel=0.01)
    assert hurried.duration < 0.5 * SKILL.plan().duration


@given(near_example(0.03), near_example(0.03), st.lists(st.floats(0.2, 4), min_size=4, max_size=4))
def test_other_limits_are_kept(start, goal, factors):
    skill = UNTIMED.with_settings(
        max_speed=0.25 * factors[0],
        max_acceleration=factors[1],
        max_angular_speed=factors[2],
        max_angular_acceleration=4 * factors[3],
    )
    assert Judge(skill).broken(skill.plan(start, goal), start, goal) == []


def test_acceleration_is_continuous_across_waypoints_and_zero_at_both_ends():
    plan = UNTIMED.plan()
    before, after = (plan.at(plan.times + side).accelerations for side in (-1e-7, 1e-7))
    assert np.abs(before - after).max() < 1e-4
    assert not plan.accelerations[[0, -1]].any()
