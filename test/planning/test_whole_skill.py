"""Key poses, holds, the gripper and resuming, from recordings to plans."""

import numpy as np
import pytest
from support.motions import learn, shown

from benchmarks.promises import Judge
from riem_lfd_ros import DemonstrationError, PlanError
from riem_lfd_ros.geometry.poses import arc_lengths, pose_distance
from riem_lfd_ros.skill.summary import task_lines

HOME, ABOVE, BLOCK = (0.4, -0.2, 0.3, 0), (0.5, -0.1, 0.2, 0), (0.5, -0.1, 0.05, 0)
SHOW, OVER, PLACE = (0.45, 0.05, 0.3, 0.3), (0.5, 0.2, 0.2, 0), (0.5, 0.2, 0.05, 0)
CUP, JUG, TILTED = (0.4, -0.15, 0.2, 0), (0.4, 0.1, 0.2, 0), (0.4, 0.1, 0.2, 1.5)


def pick_and_place(number, hold, hesitation=0):
    marks = [(*HOME, 3), (*ABOVE, hesitation), (*BLOCK, 0.3, 0.04), ABOVE, (*SHOW, hold), OVER]
    marks += [(*PLACE, 0.3, 0.08), OVER]
    return shown(*marks, name=f"demo_{number}.csv", shift=(0.004 * (number - 1), 0, 0))


@pytest.fixture(scope="module")
def placing():
    return learn([pick_and_place(0, 1), pick_and_place(1, 2, hesitation=3), pick_and_place(2, 4)])


@pytest.fixture(scope="module")
def pouring():
    return learn([shown(CUP, JUG, TILTED, JUG, CUP, shift=(x, 0, 0)) for x in (0, 0.005)])


def names(plan):
    return [stop.name for stop in plan.stops]


@pytest.mark.slow
def test_the_whole_skill_grasps_holds_and_releases_at_rest(placing):
    plan = placing.plan()
    assert names(plan) == ["start", "grasp", "hold", "release", "end"]
    assert [stop.gripper for stop in plan.stops] == [0.08, 0.04, None, 0.08, None]
    assert [stop.grasp for stop in plan.stops] == [False, True, False, False, False]
    for stop, place in zip(plan.stops, (HOME, BLOCK, SHOW, PLACE, OVER), strict=True):
        during = plan.at(stop.time + np.linspace(0, stop.hold, 9))
        assert stop.time in plan.times
        assert np.abs(during.positions - place[:3]).max() < 1e-3
        assert np.abs(during.velocities).max() < 1e-9
    assert Judge(placing).broken(plan, plan.poses[0], plan.poses[-1]) == []


def test_a_shared_pause_keeps_its_median_length_and_others_are_dropped(placing):
    assert [key.hold for key in placing.key_poses] == [0, 0, pytest.approx(2, abs=0.2), 0, 0]
    dense = placing.plan().sample(100)
    still = np.linalg.norm(dense.velocities[:, :3], axis=1) < 0.003
    assert still.sum() / 100 < 2.2 + 1
    lines = task_lines(placing.model)
    assert any("hold 2." in line for line in lines)
    assert sum("in demo_1.csv" in line for line in lines) == 2  # before the start, and midway


def test_a_plain_plan_never_works_the_gripper_and_a_name_serves_as_its_goal(placing):
    plan = placing.plan("start", "release")
    assert plan.stops == ()
    np.testing.assert_allclose(plan.positions[-1], PLACE[:3], atol=1e-3)


def test_resuming_does_only_what_is_left(placing):
    assert names(placing.plan([0.475, 0.125, 0.25])) == ["release", "end"]
    assert names(placing.plan(BLOCK[:3], after="grasp")) == ["hold", "release", "end"]
    with pytest.raises(PlanError, match="after 'start' or after 'grasp'"):
        placing.plan([0.5, -0.1, 0.1])
    with pytest.raises(PlanError, match="skill is complete"):
        placing.plan(after="end")


def test_a_moving_tool_skips_opening_the_gripper_only_if_that_is_known_to_be_done(placing):
    moving = placing.plan().state_at(0.5)
    with pytest.raises(PlanError, match="must first open the gripper"):
        placing.plan(moving)
    assert names(placing.plan(moving, after="start")) == ["grasp", "hold", "release", "end"]


@pytest.mark.slow
def test_a_pour_that_comes_back_is_performed_though_a_geodesic_skips_it(pouring):
    assert [key.name for key in pouring.key_poses] == ["start", "turn", "end"]
    plan, tilted = pouring.plan(), shown(TILTED).poses[0]
    assert pose_distance(plan.poses, tilted).min() < 0.01
    assert arc_lengths(plan.poses)[-1] == pytest.approx(0.8, rel=0.05)
    assert arc_lengths(pouring.plan("start", "end").poses)[-1] < 0.02


def test_a_pose_that_is_passed_twice_needs_the_progress(pouring):
    midway, tilted = [0.4, 0, 0.2], shown(TILTED).poses[0]
    with pytest.raises(PlanError, match="after 'start' or after 'turn'"):
        pouring.plan(midway)
    assert pose_distance(pouring.plan(midway, after="start").poses, tilted).min() < 0.01
    assert pose_distance(pouring.plan(midway, after="turn").poses, tilted).min() > 0.15


def test_a_bare_position_takes_the_shown_orientation_nearest_to_the_start(pouring):
    tilted = shown(TILTED).poses[0]
    assert pose_distance(pouring.plan(tilted, JUG[:3]).poses[-1], tilted) < 0.01
    assert pose_distance(pouring.plan("start", JUG[:3]).poses[-1], shown(JUG).poses[0]) < 0.01


@pytest.mark.slow
def test_every_stroke_of_a_wipe_is_kept():
    skill = learn([shown(CUP, JUG, CUP, JUG, CUP, JUG)])
    assert [key.name for key in skill.key_poses[1:-1]] == [f"turn_{k}" for k in (1, 2, 3, 4)]
    assert arc_lengths(skill.plan().poses)[-1] == pytest.approx(5 * 0.25, rel=0.04)


@pytest.mark.slow
def test_a_press_goes_as_deep_as_it_was_shown():
    above, button = (0.4, 0, 0.2, 0), (0.4, 0, 0.172, 0)
    presses = [shown(CUP, above, button, above, JUG, shift=(x, 0, 0)) for x in (-0.003, 0, 0.003)]
    assert learn(presses).plan().sample(200).positions[:, 2].min() == pytest.approx(0.172, abs=5e-4)


def test_progress_beside_a_goal_is_refused_not_ignored(pouring):
    with pytest.raises(PlanError, match="not both"):
        pouring.plan(JUG[:3], "end", after="start")


def test_recordings_that_work_the_gripper_differently_are_refused():
    closing, idle = shown(CUP, (*JUG, 1, 0.02), name="a"), shown(CUP, (*JUG, 1, 0.08), name="b")
    with pytest.raises(DemonstrationError, match="a: close; b: none"):
        learn([closing, idle])
