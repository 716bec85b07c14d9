"""Gripper actions in one recording, and those that several share."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.motions import shown

from riem_lfd_ros import Demonstration, DemonstrationError
from riem_lfd_ros.demonstrations.gripper_actions import find_gripper_actions
from riem_lfd_ros.task.gripper import find_task_actions

HOME, PICK, OVER, PLACE = (
    (0.3, 0, 0.3, 0),
    (0.5, -0.2, 0.1, 0),
    (0.5, 0, 0.3, 0),
    (0.5, 0.2, 0.1, 0),
)
GRASP, RELEASE = (*PICK, 1, 0.04), (*PLACE, 1, 0.08)
SOUND = shown(HOME, GRASP, OVER, RELEASE, HOME)


def moving(*knots, noise=0.0, seed=0):
    """Return 10 s of steady motion at 100 Hz, with the width through (seconds, millimetres)."""
    times = np.arange(1000) / 100
    poses = np.c_[0.05 * times, np.zeros((1000, 5)), np.ones(1000)]
    widths = np.interp(times, *np.array(knots).T) + np.random.default_rng(seed).normal(
        0, noise, 1000
    )
    return Demonstration(poses, times, widths / 1000)


@given(st.floats(4, 70), st.floats(0.1, 1.5), st.floats(0, 0.1), st.integers(0, 99))
def test_a_grasp_is_where_closing_ends_and_a_release_where_opening_begins(mm, ramp, noise, seed):
    knots = (3 - ramp, 80), (3, 80 - mm), (7, 80 - mm), (7 + ramp, 80)
    grasp, release = find_gripper_actions(moving(*knots, noise=noise, seed=seed))
    assert (grasp.closes, release.closes) == (True, False)
    slack = 2 + 100 * ramp * 1.3 / mm
    assert (grasp.sample, release.sample) == pytest.approx((300, 700), abs=slack)
    assert (grasp.width_before, grasp.width, release.width) == pytest.approx(
        (0.08, 0.08 - mm / 1000, 0.08), abs=5e-4
    )


def test_noise_alone_is_no_action():
    assert find_gripper_actions(moving((0, 40), noise=1.0)) == []


def test_a_width_that_goes_to_about_zero_is_a_command():
    grasp, _ = find_gripper_actions(moving((3, 80), (3.01, 0.6), (7, 0.6), (7.01, 80)))
    assert grasp.closes
    assert grasp.width == 0.0


def test_fingers_that_the_load_pushes_about_do_not_let_go():
    pushed = (2, 80), (2.3, 30), (4, 30), (4.1, 33), (6, 36), (6.7, 35), (7, 24), (7.3, 80)
    grasp, release = find_gripper_actions(moving(*pushed))
    assert find_task_actions([moving(*pushed)]).widths == pytest.approx((0.03, 0.08))
    assert (grasp.sample, release.sample) == pytest.approx((230, 700), abs=3)


def test_a_release_in_two_steps_begins_at_the_first():
    knots = (2, 80), (2.3, 30), (5, 30), (5.1, 34), (7, 34), (7.3, 80)
    assert find_gripper_actions(moving(*knots))[1].sample == pytest.approx(500, abs=3)


def test_a_narrow_release_between_two_grasps_counts():
    knots = (1, 80), (1.2, 30), (3, 30), (3.2, 36), (5, 36), (5.2, 30), (8, 30), (8.2, 80)
    assert find_task_actions([moving(*knots)]).widths == pytest.approx((0.03, 0.036, 0.03, 0.08))


def test_a_hand_narrowed_on_its_way_grasps_at_the_object():
    demos = [moving((1, 80), (1.2, 50), (5, 50), (5.2, 30), (7, 30), (7.2, 80))] * 3
    actions = find_task_actions(demos)
    assert actions.widths[0] == pytest.approx(0.03)
    assert actions.shown[0][0].sample == pytest.approx(520, abs=2)
    assert actions.left_out == ()


BESIDE = (0.51, -0.2, 0.1, 0)
HALF_OPEN = replace(SOUND, gripper=np.where(SOUND.times < 0.1, 0.04, SOUND.gripper))


@pytest.mark.parametrize("sound", [1, 2])
@pytest.mark.parametrize(
    ("odd", "reason"),
    [
        (shown(HOME, (*BESIDE, 1, 0.01), (*BESIDE, 1, 0.08), GRASP, OVER, RELEASE), "regrasp"),
        (shown(HOME, GRASP, (*OVER, 1, 0.08), (*OVER, 1, 0.04), RELEASE, HOME), "regrasp"),
        (shown(HOME, GRASP, OVER, RELEASE, (*HOME, 1, 0.0)), "trailing"),
        (shown(HOME, GRASP, OVER, RELEASE, (*HOME, 1, 0.0), (*HOME, 1, 0.08)), "trailing"),
        (shown(HOME, GRASP, (*OVER, 1, 0.02), RELEASE, HOME), "slip"),
        (HALF_OPEN, "readying"),
    ],
)
def test_what_one_recording_adds_makes_no_action_and_is_returned(odd, reason, sound):
    actions = find_task_actions([odd, *[SOUND] * sound])
    assert actions.closes == (True, False)
    assert (actions.first_width, *actions.widths) == pytest.approx((0.08, 0.04, 0.08))
    places = [odd.poses[own[0].sample, :3] for own in actions.shown]
    np.testing.assert_allclose(places, [PICK[:3], PLACE[:3]], atol=1e-6)
    assert [(other.recording, other.reason) for other in actions.left_out] == [(0, reason)]


def test_fingers_that_always_begin_half_open_make_no_release():
    assert find_task_actions([HALF_OPEN] * 3).closes == (True, False)


def test_a_recording_may_end_before_its_release():
    actions = find_task_actions([SOUND, shown(HOME, GRASP, OVER, PLACE), SOUND])
    assert [sorted(own) for own in actions.shown] == [[0, 1, 2], [0, 2]]


def test_a_task_may_begin_with_a_release():
    assert find_task_actions([moving((4, 30), (4.2, 80), (7, 80), (7.2, 30))]).closes == (
        False,
        True,
    )


def test_with_no_majority_the_recordings_are_refused_by_name():
    idle = replace(SOUND, gripper=0 * SOUND.gripper + 0.08, name="idle.csv")
    with pytest.raises(DemonstrationError, match=r"demo\.csv: close, open; idle\.csv: none"):
        find_task_actions([SOUND, idle])
