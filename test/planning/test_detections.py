"""Telling an object's motion from its noise."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.executive import MOVED
from riem_lfd_ros.planning.detections import Detections, Shift

STEP = 0.05
HERE = np.array([0.4, 0.1, 0.02, 1, 0, 0, 0])
THERE = HERE + np.eye(7)[0] * 0.025


def noisy(pose, random, metres):
    """Add as many degrees as millimetres, and give the quaternion either sign."""
    turn = Rotation.from_rotvec(random.normal(0, 1000 * metres, 3), degrees=True)
    quaternion = (turn * Rotation.from_quat(pose[3:])).as_quat() * random.choice([-1, 1])
    return np.r_[random.normal(pose[:3], metres), quaternion]


def watched(poses):
    detections = Detections(max_age=2.0)
    for number, pose in enumerate(poses):
        detections.add("nut", pose, number * STEP)
    return detections, (len(poses) - 1) * STEP


@given(st.integers(0, 10_000), st.sampled_from([0.0, 0.0005, 0.002]))
def test_noise_is_averaged_and_is_no_motion_but_a_move_shows_in_two_detections(seed, metres):
    random = np.random.default_rng(seed)
    detections, now = watched([noisy(HERE, random, metres) for _ in range(40)])
    planned = detections.pose("nut", now)
    assert Shift.between(planned, HERE)[0] <= 4 * metres + 1e-12
    for pose, left in [*[(HERE, False)] * 20, (THERE, False), (THERE, True)]:
        now += STEP
        detections.add("nut", noisy(pose, random, metres), now)
        assert detections.has_left("nut", planned, MOVED, now) == left


def test_one_misdetection_is_no_motion_however_often_it_is_read():
    detections, now = watched([HERE] * 20 + [THERE])
    detections.add("nut", THERE, now)
    assert not detections.has_left("nut", HERE, MOVED, now)


def test_a_small_move_of_an_exact_pose_is_not_averaged_away():
    moved = HERE + np.eye(7)[1] * 0.001
    detections, now = watched([HERE] * 30 + [moved] * 2)
    assert detections.pose("nut", now) == pytest.approx(moved)


@pytest.mark.parametrize(
    ("name", "seconds", "code", "words"),
    [
        ("peg", 0, Code.OBJECT_MISSING, "'peg'"),
        ("nut", 2.5, Code.OBJECT_STALE, "2.5 s ago"),
        ("nut", 1.8e9, Code.OBJECT_STALE, "use_sim_time"),
    ],
)
def test_a_missing_or_stale_object_is_named(name, seconds, code, words):
    detections, _ = watched([HERE])
    with pytest.raises(PlanError, match=words) as refusal:
        detections.require([name], seconds)
    assert (refusal.value.code, refusal.value.details["object"]) == (code, name)


@pytest.mark.parametrize("seed", range(20))  # noise may be anything, so some seed would fail
def test_noise_along_one_line_is_no_motion_and_a_shift_within_it_shows_in_time(seed):
    random, depth = np.random.default_rng(seed), np.r_[0.6, 0.0, 0.8, np.zeros(4)]
    detections, now = watched([HERE + random.normal(0, 0.002) * depth for _ in range(40)])
    planned, left = detections.pose("nut", now), []
    for pose in [HERE] * 60 + [HERE + 0.009 * np.eye(7)[1]] * 10:
        now += STEP
        detections.add("nut", pose + random.normal(0, 0.002) * depth, now)
        left.append(detections.has_left("nut", planned, MOVED, now))
    assert not any(left[:60]) and left[-1]


@given(st.integers(0, 10_000))
def test_jumps_flips_and_lost_tracks_are_outvoted(seed):
    random, (detections, now) = np.random.default_rng(seed), watched([THERE, HERE, HERE])
    for step in range(60):
        flipped = np.r_[HERE[:3], np.eye(4)[random.integers(1, 4)]]
        wrong = [HERE + np.r_[random.uniform(-0.2, 0.2, 3), 0, 0, 0, 0], flipped, np.eye(7)[6]]
        now += STEP
        detections.add("nut", wrong[random.integers(3)] if step % 3 == 2 else HERE, now)
        assert not MOVED.parts(detections.pose("nut", now), HERE)


def test_a_wrong_frame_that_a_fast_loop_passes_on_many_times_is_one_vote():
    detections = Detections(max_age=2.0)
    for step in range(1100):
        detections.add_polled({"nut": THERE if step >= 1000 else HERE}, step / 1000)
    assert detections.pose("nut", 1.1) == pytest.approx(HERE)


@given(st.randoms(use_true_random=False))
def test_of_several_parts_it_keeps_to_one_in_any_order_and_while_that_is_hidden(random):
    parts = [HERE + np.eye(7)[1] * 0.1 * k for k in range(3)]
    detections, now = watched([np.array(parts)])
    detections.keep_to("nut", parts[1])
    for in_view in [parts] * 5 + [parts[::2]] * 5:
        now += STEP
        detections.add("nut", np.array(random.sample(in_view, len(in_view))), now)
        assert detections.pose("nut", now) == pytest.approx(parts[1])
