"""Stamps, units, invalid rows and the gripper, whatever file they came from."""

import numpy as np
import pytest
from support.recordings import (
    EPOCH,
    HEADER,
    POSES,
    TABLE,
    TIMES,
    assert_is_the_motion,
    read_text,
    table_text,
)

from riem_lfd_ros.errors import DemonstrationError


def with_times(times):
    return table_text(np.c_[times, POSES])


def scaled(factor, poses=POSES):
    return table_text(np.c_[TIMES, poses[:, :3] * factor, poses[:, 3:]])


@pytest.mark.parametrize("per_second", [1, 1e3, 1e6, 1e9])
def test_epoch_stamps_give_the_times_of_stamps_from_zero(tmp_path, per_second):
    assert_is_the_motion(read_text(tmp_path, with_times((EPOCH + TIMES) * per_second)))


@pytest.mark.parametrize(("unit", "per_second"), [("ms", 1e3), ("us", 1e6), ("ns", 1e9)])
def test_other_stamps_that_are_not_seconds_need_their_unit(tmp_path, unit, per_second):
    text = with_times((TIMES + 1500) * per_second)
    with pytest.raises(DemonstrationError, match=f"--time-unit {unit}"):
        read_text(tmp_path, text)
    assert_is_the_motion(read_text(tmp_path, text, time_unit=unit))


@pytest.mark.parametrize("period", [0.9998, 0.25])
def test_milliseconds_at_a_kilohertz_or_more_are_not_taken_for_seconds(tmp_path, period):
    text = table_text(np.c_[period * np.arange(3000), POSES.repeat(60, axis=0)])
    with pytest.raises(DemonstrationError, match="--time-unit ms"):
        read_text(tmp_path, text)
    assert read_text(tmp_path, text, time_unit="s").times[1] == period


@pytest.mark.parametrize("offset", [EPOCH, 35.0])
def test_zero_stamps_before_a_jump_share_the_first_valid_one(tmp_path, offset):
    demo = read_text(tmp_path, with_times(np.r_[np.zeros(20), TIMES[20:] + offset]))
    np.testing.assert_allclose(demo.times, np.r_[np.zeros(20), TIMES[:30]], atol=1e-9)
    np.testing.assert_allclose(demo.poses, POSES)


def test_equal_missing_and_zero_stamps_keep_their_poses(tmp_path):
    times = np.repeat(TIMES[::2], 2)
    broken = times.copy()
    broken[[11, 31]] = np.nan, 0
    demo = read_text(tmp_path, with_times(broken))
    np.testing.assert_allclose(demo.times, times)
    np.testing.assert_allclose(demo.poses, POSES)


@pytest.mark.parametrize("stamp", [0, EPOCH, np.nan])
def test_a_clock_that_never_runs_is_no_clock(tmp_path, stamp, caplog):
    assert_is_the_motion(read_text(tmp_path, with_times(np.full(50, stamp))), timed=False)
    assert "without times" in caplog.text


def test_a_gap_and_times_below_zero_are_kept(tmp_path):
    times = TIMES + 18 * (np.arange(50) >= 1)
    np.testing.assert_allclose(read_text(tmp_path, with_times(times)).times, times)
    assert_is_the_motion(read_text(tmp_path, with_times(TIMES - TIMES[10])))


def test_a_late_message_is_put_in_its_place_but_a_second_take_is_refused(tmp_path):
    assert_is_the_motion(read_text(tmp_path, table_text(TABLE[np.r_[:10, 11, 10, 12:50]])))
    with pytest.raises(DemonstrationError, match=r"time runs back by 0\.96 s at line 52"):
        read_text(tmp_path, table_text(np.r_[TABLE, TABLE[1:]]))


@pytest.mark.parametrize(
    ("unit", "name", "factor"), [("mm", "millimetres", 1000), ("cm", "centimetres", 100)]
)
def test_another_unit_is_refused_by_name_and_read_with_its_option(tmp_path, unit, name, factor):
    turning_only = np.c_[np.tile(POSES[0, :3], (50, 1)), POSES[:, 3:]]
    for poses in (POSES, turning_only):
        with pytest.raises(DemonstrationError, match=f"{name}; pass --unit {unit}"):
            read_text(tmp_path, scaled(factor, poses))
    assert_is_the_motion(read_text(tmp_path, scaled(factor), unit=unit))


def test_metres_far_from_the_origin_or_with_a_glitch_are_metres(tmp_path):
    far = POSES + np.array([0, 2, -2.5, 0, 0, 0, 0])
    far[20, 0] = 9999
    np.testing.assert_allclose(read_text(tmp_path, scaled(1, far)).poses, far)
    assert read_text(tmp_path, scaled(100), unit="m").poses[0, 0] == 40


def test_a_unit_that_cannot_be_right_is_refused(tmp_path):
    with pytest.raises(DemonstrationError, match="in metres already"):
        read_text(tmp_path, scaled(1), unit="mm")
    with pytest.raises(DemonstrationError, match="header says m, but --unit says mm"):
        read_text(tmp_path, table_text(header="t,x_m,y_m,z_m,qx,qy,qz,qw"), unit="mm")
    with pytest.raises(DemonstrationError, match="unit must be one of m, cm, mm, got 'inch'"):
        read_text(tmp_path, scaled(1), unit="inch")


def test_a_nan_row_and_a_zero_quaternion_are_dropped_with_their_lines(tmp_path, caplog):
    table = TABLE.copy()
    table[5, 2], table[9, 4:], table[20, 1] = np.nan, 0, np.inf
    demo = read_text(tmp_path, "Title\n\n" + table_text(table))
    assert demo.dropped_lines == (9, 13, 24)
    assert "dropped 3 with no valid pose, at line 9, 13, 24" in caplog.text
    np.testing.assert_allclose(demo.poses, np.delete(POSES, [5, 9, 20], axis=0))
    np.testing.assert_allclose(demo.times, np.delete(TIMES, [5, 9, 20]))


def test_a_file_that_is_mostly_invalid_is_refused(tmp_path):
    table = TABLE.copy()
    table[20:, 4:] = 0
    with pytest.raises(
        DemonstrationError, match=r"30 of 50 lines .* line 22 has the quaternion 0,"
    ):
        read_text(tmp_path, table_text(table))


def test_rounded_quaternions_are_made_unit(tmp_path):
    demo = read_text(tmp_path, table_text(TABLE.round(2)))
    np.testing.assert_allclose(np.linalg.norm(demo.poses[:, 3:], axis=1), np.ones(50))


def test_the_gripper_column_is_a_width_in_metres(tmp_path):
    widths = np.r_[np.full(25, 0.08), np.full(25, 0.03)]
    holed = widths.copy()
    holed[[0, 30]] = np.nan

    def gripper(values, name="gripper"):
        return read_text(tmp_path, table_text(np.c_[TABLE, values], f"{HEADER},{name}")).gripper

    np.testing.assert_allclose(gripper(holed), widths)
    np.testing.assert_allclose(gripper(widths * 1000, "Gripper width [mm]"), widths)
    assert gripper(widths * np.nan) is None
    with pytest.raises(
        DemonstrationError, match="gripper reads 0 to 1, which is no width in metres"
    ):
        gripper(widths > 0.05)
