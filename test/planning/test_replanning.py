from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.motions import near_example
from support.skills import example_skill

from benchmarks.promises import Judge, limit_use
from riem_lfd_ros import Box, MotionState, PlanError, Stepper
from riem_lfd_ros.geometry.poses import pose_distance
from riem_lfd_ros.planning.stepper import BRAKING_RESERVE, REPLAN_LEAD
from riem_lfd_ros.planning.stopping import braking_time, stop_along

SKILL = example_skill().with_settings(pace=20)  # as fast as the limits allow
JUDGE, SETTINGS = Judge(SKILL), SKILL.settings.planning
DEMO = SKILL.demonstrations[0]
NEAR, FAR = (Box((x, 0.05, 0.2), (0.25, 0.02, 0.4), name="wall") for x in (0.3, 0.6))


@pytest.mark.slow
@given(near_example(), near_example(0.03), st.floats(0, 1), st.sampled_from([1, 20]), st.booleans())
def test_a_replan_takes_over_the_motion_and_keeps_every_promise(first, second, share, pace, flip):
    skill = SKILL.with_settings(pace=pace)
    running = skill.plan(DEMO[10], first)
    state = running.state_at(share * running.duration)
    state.pose[3:] *= -1 if flip else 1
    assert JUDGE.broken(skill.plan(state, second), state, second) == []


def test_a_replan_to_the_same_goal_hardly_slows():
    running = SKILL.plan(DEMO[0], DEMO[70])
    plan = SKILL.plan(running.state_at(0.7), DEMO[70])
    assert np.linalg.norm(plan.at(np.linspace(0, 0.6)).velocities[:, :3], axis=1).min() > 0.19


def test_a_replan_passes_via_poses_and_finishes_a_whole_skill():
    state = SKILL.plan(DEMO[0], DEMO[70]).state_at(0.7)
    plan = SKILL.plan(state, DEMO[-1], via=[DEMO[36]])
    assert pose_distance(plan.poses, DEMO[36]).min() < 1e-6
    assert JUDGE.broken(plan, state, DEMO[-1]) == []
    assert JUDGE.broken(SKILL.plan(state, after="start"), state, SKILL.key_poses[-1].pose) == []


@pytest.mark.parametrize("velocity", [[0.3, 0, 0, 0, 0, 0], [np.nan] * 6, [0, 0]])
def test_a_start_that_is_too_fast_or_malformed_is_refused(velocity):
    with pytest.raises(PlanError, match="start"):
        SKILL.plan(MotionState(DEMO[5], velocity, np.zeros(6)), DEMO[50])


@given(near_example(), st.floats(0, 1))
def test_a_stop_stays_on_the_path_and_within_limits(goal, share):
    plan = SKILL.plan(DEMO[30], goal)
    stop = stop_along(plan, share * plan.duration, SETTINGS)
    dense, path = stop.sample(1000), plan.sample(2000).poses
    there = plan.at([share * plan.duration]).table()
    np.testing.assert_allclose(stop.table()[0, 1:], there[0, 1:], atol=1e-9)
    assert not stop.velocities[-1].any()
    reached = pose_distance(path, stop.poses[-1]).argmin() / 2000 - share * plan.duration
    assert reached < BRAKING_RESERVE * braking_time(SETTINGS)
    assert limit_use(dense.times, dense.poses, SETTINGS) <= 1
    assert pose_distance(dense.poses[::50, None], path).min(1).max() < 1e-4


def run(stepper, seconds, poses):
    poses += [stepper.step().pose for _ in range(round(1000 * seconds))]


def assert_smooth(poses, obstacles=()):
    poses = np.array(poses)
    assert limit_use(np.arange(len(poses)) / 1000, poses, SETTINGS) <= 1.001
    assert JUDGE.outside(poses).max() < 0
    assert all(JUDGE.hand.gaps(solid, poses).min() >= 0 for solid in obstacles)


def test_a_stepper_stands_still_until_it_has_a_goal():
    stepper, poses = Stepper(SKILL, DEMO[0]), []
    stepper.set_obstacles([NEAR])
    run(stepper, 0.3, poses)
    assert stepper.status == "idle"
    assert pose_distance(np.array(poses), DEMO[0]).max() < 1e-12


def test_a_stepper_follows_a_goal_that_moves_at_every_step():
    stepper, poses = Stepper(SKILL, DEMO[10]), []
    for goal in example_skill().plan(DEMO[10], DEMO[80]).sample(1000).poses:
        stepper.set_goal(goal)
        poses.append(stepper.step().pose)
        assert pose_distance(poses[-1], goal) < 0.04
    run(stepper, 2, poses)
    assert stepper.status == "arrived"
    assert pose_distance(poses[-1], DEMO[80]) < 1e-9
    assert_smooth(poses)


def test_a_stepper_takes_the_other_side_when_an_obstacle_appears():
    stepper, poses = Stepper(SKILL, DEMO[20]), []
    stepper.set_goal(DEMO[-1])
    run(stepper, 0.4, poses)
    stepper.set_obstacles([FAR])
    run(stepper, 7, poses)
    assert stepper.status == "arrived"
    assert_smooth(poses, [FAR])


def test_a_blocked_stepper_brakes_in_time_and_goes_on_once_the_way_is_clear():
    stepper, poses = Stepper(SKILL, DEMO[20]), []
    stepper.set_goal(DEMO[-1])
    run(stepper, 0.3, poses)
    stepper.set_obstacles([NEAR, FAR])
    run(stepper, 1.5, poses)
    assert (stepper.status, stepper.state.velocity.any()) == ("blocked", False)
    assert "wall" in str(stepper.refusal)
    assert_smooth(poses, [NEAR, FAR])
    stepper.set_obstacles([])
    run(stepper, 4, poses)
    assert stepper.status == "arrived"
    assert_smooth(poses)


@pytest.mark.parametrize("interrupt", [Stepper.stop, lambda stepper: stepper.set_goal([3, 3, 3])])
def test_a_stop_or_a_refused_goal_brakes(interrupt):
    stepper, poses = Stepper(SKILL, DEMO[0]), []
    stepper.set_goal(DEMO[-1])
    run(stepper, 0.8, poses)
    interrupt(stepper)
    run(stepper, 1.5, poses)
    assert not stepper.state.velocity.any()
    assert pose_distance(poses[-1], poses[800]) < 0.06
    assert_smooth(poses)


def test_the_manuals_loop_makes_a_second_move():
    stepper = Stepper(SKILL, DEMO[0])
    for goal in (DEMO[10], DEMO[0]):
        stepper.set_goal(goal)
        while stepper.status not in ("arrived", "blocked"):
            stepper.step()
        assert pose_distance(stepper.state.pose, goal) < 1e-9


@pytest.mark.slow
def test_repeated_replans_do_not_creep_out_of_the_corridor():
    """Each replan may start at the rim, and must not take that for leave to go further."""
    random, stepper, poses = np.random.default_rng(0), Stepper(SKILL, DEMO[0]), []
    goals = np.repeat(DEMO, 20, axis=0)
    goals[:, :3] += random.normal(0, 0.012, (len(goals), 3))
    depths = JUDGE.outside(goals, 0.88)
    goals = goals[(depths > -0.002) & (depths < 0) & (goals[:, 2] > DEMO[:, 2].min())]
    assert len(goals) >= 60
    for goal in goals[np.linspace(0, len(goals) - 1, 60).astype(int)]:
        stepper.set_goal(goal)
        run(stepper, 0.1, poses)
        assert stepper.status == "moving"
    assert_smooth(poses)


@pytest.mark.slow
def test_replans_between_goals_at_the_rim_stay_inside():
    skill, random = SKILL.with_settings(min_corridor_radius=0.04), np.random.default_rng(0)
    goals = np.repeat(DEMO[20:26], 3000, axis=0)
    goals[:, :3] += random.normal(0, 0.03, (len(goals), 3))
    goals = goals[np.abs(JUDGE.stray(goals) - 0.03695) < 0.00295]
    plan, time = skill.plan(DEMO[20], goals[0]), 0.0
    for _ in range(300):
        assert JUDGE.stray(plan.at(np.linspace(time, time + 0.1, 8)).poses).max() < 0.04001
        state = plan.state_at(time := time + 0.1)
        apart = np.linalg.norm(goals[:, :3] - state.pose[:3] - 0.1 * state.velocity[:3], axis=1)
        with suppress(PlanError):
            plan, time = skill.plan(state, goals[random.choice(np.argsort(apart)[:40])]), 0.0


def test_a_replan_in_motion_takes_over_after_its_lead_whatever_the_step():
    def poses(second, seconds):
        stepper = Stepper(SKILL, DEMO[0])
        stepper.set_goal(DEMO[60])
        for _ in range(5):
            stepper.step(0.1)
        stepper.set_goal(second)
        return np.array([stepper.step(seconds).pose for _ in range(round(0.2 / seconds))])

    same, turned, lead = poses(DEMO[60], 0.001), poses(DEMO[5], 0.001), round(1000 * REPLAN_LEAD)
    np.testing.assert_allclose(turned[:lead], same[:lead], atol=1e-12)
    assert pose_distance(turned[-1], same[-1]) > 0.002
    for steps in (8, 100):
        np.testing.assert_allclose(
            poses(DEMO[5], steps / 1000), turned[steps - 1 :: steps], atol=1e-9
        )


@pytest.mark.parametrize("steps", [1, 10])
def test_what_changes_during_a_replan_is_not_lost(steps):
    stepper, poses = Stepper(SKILL, DEMO[15]), []
    for goal in (DEMO[25], DEMO[-1]):
        run(stepper, 0.2, poses)
        stepper.set_goal(goal)
    run(stepper, steps / 1000, poses)
    stepper.set_obstacles([NEAR, FAR])
    with ThreadPoolExecutor(1) as another_thread:
        another_thread.submit(run, stepper, 2, poses).result()
    assert (stepper.status, stepper.state.velocity.any()) == ("blocked", False)
    stepper.set_obstacles([])
    run(stepper, 0.1 + steps / 1000, poses)
    stepper.stop()
    run(stepper, 1, poses)
    assert (stepper.status, stepper.state.velocity.any()) == ("idle", False)
    assert_smooth(poses, [NEAR, FAR])
