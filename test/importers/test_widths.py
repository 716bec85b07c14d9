"""The gripper's column has its own unit and direction."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.recordings import HEADER, TABLE, TIMES, read_text, table_text

from riem_lfd_ros import Demonstration, DemonstrationError
from riem_lfd_ros.demonstrations.gripper_actions import find_gripper_actions
from riem_lfd_ros.importers.options import ReadOptions
from riem_lfd_ros.importers.widths import GripperColumn, to_widths

CLOSED = (TIMES >= 0.3) & (TIMES < 0.7)
MILLIMETRES = TABLE * [1, 1000, 1000, 1000, 1, 1, 1, 1]


def gripper(folder, opened, closed, name="gripper", table=TABLE, **options):
    values = np.where(CLOSED, closed, opened).astype(object)
    text = table_text(np.c_[table, values], f"{HEADER},{name}")
    return read_text(folder, text, **options).gripper


@pytest.mark.parametrize(
    ("values", "ends"),
    [((1, 0), (1, 0)), ((3, 180), (0, 255)), ((-1, 1), (-1, 1)), ((0, 0.25), (0, 0.8))],
)
@pytest.mark.parametrize("unit", ["m", "mm"])
def test_what_is_no_width_needs_its_range_and_grasps_at_an_unknown_width(
    tmp_path, values, ends, unit
):
    options = {"table": MILLIMETRES if unit == "mm" else TABLE, "unit": unit}
    with pytest.raises(DemonstrationError, match=r"--gripper-range OPEN CLOSED"):
        gripper(tmp_path, *values, **options)
    widths = gripper(tmp_path, *values, gripper_range=ends, **options)
    np.testing.assert_array_equal(widths, 0.08 * ~CLOSED)


@pytest.mark.parametrize(
    ("values", "name", "options"),
    [
        ((0.08, 0.03), "gripper", {}),
        ((80, 30), "gripper_width", {}),
        ((8, 3), "gripper [cm]", {}),
        ((80, 30), "gripper", {"gripper_unit": "mm"}),
        ((0.08, 0.03), "hand", {"columns": "gripper=hand"}),
    ],
)
def test_a_width_does_not_borrow_the_positions_unit_in_silence(tmp_path, values, name, options):
    widths = gripper(tmp_path, *values, name, MILLIMETRES, unit="mm", **options)
    np.testing.assert_allclose(widths, np.where(CLOSED, 0.03, 0.08))


def test_words_are_read_where_they_tell_the_direction(tmp_path):
    np.testing.assert_array_equal(gripper(tmp_path, "Open", "closed"), 0.08 * ~CLOSED)
    with pytest.raises(DemonstrationError, match="--gripper-range"):
        gripper(tmp_path, "False", "True")
    widths = gripper(tmp_path, "False", "True", "gripper_closed", gripper_range=(0, 1))
    np.testing.assert_array_equal(widths, 0.08 * ~CLOSED)


@pytest.mark.parametrize("values", [(0, 255), (0.08, 0.03)])
def test_a_range_that_does_not_fit_is_refused(tmp_path, values):
    with pytest.raises(DemonstrationError, match="does not fit --gripper-range 1 0"):
        gripper(tmp_path, *values, gripper_range=(1, 0))


@given(st.integers(0, 2**32 - 1), st.lists(st.floats(40, 250), min_size=1, max_size=3))
def test_fingers_that_stall_at_any_count_grasp_there_at_an_unknown_width(seed, stalls):
    levels = np.repeat([level for stall in stalls for level in (3, stall)] + [3], 2)
    knots = np.cumsum(np.resize([10, 40], len(levels))) - 10
    counts = np.interp(np.arange(knots[-1]), knots, levels)
    counts += np.random.default_rng(seed).integers(-1, 2, len(counts))
    widths = to_widths(GripperColumn(counts, "count"), 1.0, ReadOptions(gripper_range=(0, 255)))
    poses = np.tile(TABLE[0, 1:], (len(widths), 1))
    actions = find_gripper_actions(Demonstration(poses, np.arange(len(widths)) / 50, widths))
    assert [action.closes for action in actions] == [True, False] * len(stalls)
    assert [action.width for action in actions] == pytest.approx([0, 0.08] * len(stalls))
    np.testing.assert_allclose([a.sample for a in actions[::2]], knots[2::4], atol=2)
