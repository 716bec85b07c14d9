"""Recordings that a user builds from arrays."""

import numpy as np
import pytest
from support.recordings import EPOCH, POSES, TIMES, assert_is_the_motion

from riem_lfd_ros import Demonstration, DemonstrationError
from riem_lfd_ros.demonstrations.cleaning import clean


def test_lists_and_object_arrays_are_the_same_motion():
    (expected,) = clean(Demonstration(POSES, TIMES))
    for poses in (POSES.tolist(), POSES.astype(object)):
        demo = Demonstration(poses, TIMES.tolist(), [0] * 50, None, "/tcp")
        assert_is_the_motion(demo)
        assert (demo.base_frame, demo.tool_frame) == ("", "tcp")
        np.testing.assert_array_equal(clean(demo)[0].slowness, expected.slowness)


@pytest.mark.parametrize(
    ("columns", "reason"),
    [
        ({"times": TIMES * 1e3}, "probably not in seconds"),
        ({"times": ((EPOCH + TIMES) * 1e9).astype(int)}, "probably not in seconds"),
        ({"gripper": np.full(50, 80)}, "opens to 80; give the width in metres"),
        ({"gripper": ["open"] * 50}, "gripper must be an array of numbers"),
        ({"wrenches": np.zeros((50, 3))}, r"need 50 rows of fx fy fz tx ty tz.*\(50, 3\)"),
        ({"wrenches": np.zeros((49, 6))}, "need 50 rows"),
        ({"wrenches": "none"}, "wrenches must be an array of numbers"),
    ],
)
def test_another_unit_or_type_is_refused(columns, reason):
    with pytest.raises(DemonstrationError, match=reason):
        Demonstration(POSES, **columns)


def test_a_very_slow_recording_can_be_insisted_on():
    assert Demonstration(POSES, TIMES * 1e3, times_are_seconds=True).times[-1] == 980


def test_a_wrench_with_a_missing_part_is_no_reading():
    given = np.ones((50, 6))
    given[3, 0], given[4, 5] = np.nan, np.inf
    wrenches = Demonstration(POSES, wrenches=given).wrenches
    assert np.isnan(wrenches[3:5]).all() and np.nansum(wrenches) == 48 * 6
    assert given[3, 1] == 1
    assert Demonstration(POSES, wrenches=given * np.nan).wrenches is None
