"""Telling an object's motion from its noise."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.coordinator.objects import MOVED
from riem_lfd_ros.execution.coordinator.sightings import Sightings, shift_between

STEP = 50_000_000
HERE = np.array([0.4, 0.1, 0.02, 1, 0, 0, 0])
THERE = HERE + np.eye(7)[0] * 0.025


def noisy(pose, random, metres):
    """Add as many degrees as millimetres, and give the quaternion either sign."""
    turn = Rotation.from_rotvec(random.normal(0, 1000 * metres, 3), degrees=True)
    quaternion = (turn * Rotation.from_quat(pose[3:])).as_quat() * random.choice([-1, 1])
    return np.r_[random.normal(pose[:3], metres), quaternion]


def watched(poses):
    sightings = Sightings(max_age=2.0)
    for number, pose in enumerate(poses):
        sightings.add("nut", pose, number * STEP)
    return sightings, (len(poses) - 1) * STEP


@given(st.integers(0, 10_000), st.sampled_from([0.0, 0.0005, 0.002]))
def test_noise_is_averaged_and_is_no_motion_but_a_move_shows_in_two_sightings(seed, metres):
    random = np.random.default_rng(seed)
    sightings, now = watched([noisy(HERE, random, metres) for _ in range(40)])
    planned = sightings.pose("nut", now)
    assert shift_between(planned, HERE)[0] <= 4 * metres + 1e-12
    for pose, left in [*[(HERE, False)] * 20, (THERE, False), (THERE, True)]:
        now += STEP
        sightings.add("nut", noisy(pose, random, metres), now)
        assert sightings.has_left("nut", planned, MOVED, now) == left


def test_one_misdetection_is_no_motion_however_often_it_is_read():
    sightings, now = watched([HERE] * 20 + [THERE])
    sightings.add("nut", THERE, now)
    assert not sightings.has_left("nut", HERE, MOVED, now)


def test_a_small_move_of_an_exact_pose_is_not_averaged_away():
    moved = HERE + np.eye(7)[1] * 0.001
    sightings, now = watched([HERE] * 30 + [moved])
    assert sightings.pose("nut", now) == pytest.approx(moved)


@pytest.mark.parametrize(
    ("name", "seconds", "code", "words"),
    [
        ("peg", 0, Code.OBJECT_MISSING, "'peg'"),
        ("nut", 2.5, Code.OBJECT_STALE, "2.5 s ago"),
        ("nut", 1.8e9, Code.OBJECT_STALE, "use_sim_time"),
    ],
)
def test_a_missing_or_stale_object_is_named(name, seconds, code, words):
    sightings, _ = watched([HERE])
    with pytest.raises(PlanError, match=words) as refusal:
        sightings.require([name], int(seconds * 1e9))
    assert (refusal.value.code, refusal.value.details["object"]) == (code, name)


@given(st.integers(0, 10_000))
def test_noise_along_one_line_is_no_motion_and_a_shift_within_it_shows_in_time(seed):
    random, depth = np.random.default_rng(seed), np.r_[0.6, 0.0, 0.8, np.zeros(4)]
    sightings, now = watched([HERE + random.normal(0, 0.002) * depth for _ in range(40)])
    planned, left = sightings.pose("nut", now), []
    for pose in [HERE] * 60 + [HERE + 0.009 * np.eye(7)[1]] * 10:
        now += STEP
        sightings.add("nut", pose + random.normal(0, 0.002) * depth, now)
        left.append(sightings.has_left("nut", planned, MOVED, now))
    assert not any(left[:60]) and left[-1]
