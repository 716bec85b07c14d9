"""Which columns get which role, and what is asked where that is not certain."""

import re

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.recordings import (
    HEADER,
    POSES,
    TABLE,
    TIMES,
    assert_is_the_motion,
    read_text,
    table_text,
)

from riem_lfd_ros import DemonstrationError, load_demonstrations

PLACES, TURNS = POSES[:, :3], POSES[:, 3:]
VECTORS = Rotation.from_quat(TURNS).as_rotvec()
WIDTHS = np.where(TIMES < 0.5, 0.08, 0.03)
COUNT = np.arange(50)
MOTIVE = (
    "Format Version,1.23,Capture Frame Rate,50\n\n"
    + f",Type{',Rigid Body' * 7}\n,Name{',tool' * 7}\n,ID{',1' * 7}\n"
    + f",{',Rotation' * 4}{',Position' * 3}\n"
    + table_text(np.c_[COUNT, TIMES, TURNS, PLACES], "Frame,Time (Seconds),X,Y,Z,W,X,Y,Z")
)
VICON = "Objects\n50\n,,Global Angle tool:tool,,,,,,\n" + table_text(
    np.c_[COUNT + 1, 0 * COUNT, TURNS, 1000 * PLACES],
    "Frame,Sub Frame,RX,RY,RZ,RW,TX,TY,TZ\n,,,,,,mm,mm,mm",
)


def numbered(name, count):
    return ",".join(f"{name}{k}" for k in range(count))


def pose_names(owner):
    return ",".join(f"{owner}_{name}" for name in HEADER.split(",")[1:])


def is_the_motion_up_to_sign(demo):
    signs = np.sign((demo.poses[:, 3:] * TURNS).sum(axis=1, keepdims=True))
    return np.allclose(np.c_[demo.poses[:, :3], signs * demo.poses[:, 3:]], POSES)


ASKED = {
    "numbered": (
        table_text(header=f"t,{numbered('tracker.pose.', 7)}"),
        "pose.3 to tracker.pose.6 do not say which is the scalar; pass --quaternion-order",
        {"quaternion_order": "xyzw"},
    ),
    "six bare": (
        table_text(np.c_[PLACES, VECTORS], ""),
        "rotation vector or angles; pass --orientation rotvec",
        {"orientation": "rotvec"},
    ),
    "rx, ry, rz": (
        table_text(np.c_[PLACES, VECTORS], "x,y,z,rx,ry,rz"),
        "rx to rz could be a rotation vector or angles",
        {"columns": "rx=rx"},
    ),
    "A, B, C": (
        table_text(np.c_[PLACES, Rotation.from_quat(TURNS).as_euler("ZYX")], "X,Y,Z,A,B,C"),
        "no orientation.*ZYX for KUKA",
        {"orientation": "ZYX"},
    ),
    "two arms": (
        table_text(np.c_[POSES[::-1], POSES], f"{pose_names('left')},{pose_names('right')}"),
        "several poses; choose with --topic from left, right",
        {"topic": "right"},
    ),
    "repeated names": (table_text(header="t,x,y,z,x,y,z,w"), "by number", {"columns": "x=2,qx=5"}),
}


@pytest.mark.parametrize("case", ASKED)
def test_an_ambiguous_table_shows_its_columns_and_the_option_that_reads_it(tmp_path, case):
    text, question, options = ASKED[case]
    with pytest.raises(DemonstrationError, match=f"{question}.*first values: 1.* = .*0\\.4"):
        read_text(tmp_path, text)
    assert is_the_motion_up_to_sign(read_text(tmp_path, text, **options))


SUGGESTED = {
    "Motive": MOTIVE,
    "Vicon": VICON,
    "a width after the pose": table_text(np.c_[POSES, WIDTHS], ""),
    "the quaternion first": table_text(np.c_[TURNS, PLACES], ""),
    "nine bare": table_text(np.c_[TABLE, WIDTHS], ""),
    "a state vector": table_text(np.c_[POSES, WIDTHS], numbered("state_", 8)),
}


@pytest.mark.parametrize("case", SUGGESTED)
def test_the_columns_that_a_refusal_suggests_read_the_file(tmp_path, case):
    with pytest.raises(DemonstrationError) as refusal:
        read_text(tmp_path, SUGGESTED[case])
    columns = re.search(r"--columns (x=[\w=,]+\d)", str(refusal.value))[1]
    demo = read_text(tmp_path, SUGGESTED[case], columns=columns, sample_rate=50)
    assert_is_the_motion(demo)


@pytest.mark.parametrize(
    "table",
    [
        np.c_[PLACES, np.tile([0, 1, 0, 0], (50, 1)), WIDTHS],
        np.c_[PLACES, np.tile([0, 1, 0, 0], (50, 1)), 0 * WIDTHS],
        np.c_[PLACES, 0.1 * PLACES, TIMES < 0.7],
        np.c_[PLACES, 0.2 * PLACES, np.ones(50)],
        np.c_[PLACES, 0 * PLACES, TIMES < 0.7],
    ],
)
def test_bare_columns_that_end_in_a_gripper_are_not_taken_for_a_quaternion(tmp_path, table):
    with pytest.raises(DemonstrationError, match="do not end in a quaternion"):
        read_text(tmp_path, table_text(table, ""))


def test_bare_columns_with_no_turn_or_with_lost_rows_still_read(tmp_path):
    level = np.c_[PLACES, np.tile([0, 0, 0, 1], (50, 1))]
    np.testing.assert_allclose(read_text(tmp_path, table_text(level, "")).poses, level)
    lost = TABLE.copy()
    lost[10:25, 4:] = 0
    assert len(read_text(tmp_path, table_text(lost, "")).dropped_lines) == 15


def test_a_column_left_beside_the_pose_is_mentioned(tmp_path, caplog):
    text = table_text(np.c_[POSES, WIDTHS], "")
    assert read_text(tmp_path, text, columns={"x": 1, "qx": 4}).gripper is None
    assert "pass --columns gripper=8" in caplog.text
    np.testing.assert_allclose(read_text(tmp_path, text, columns={"gripper": 8}).gripper, WIDTHS)


@pytest.mark.parametrize("header", [",0,1,2,3,4,5,6", "", HEADER])
def test_a_count_of_the_rows_is_never_the_time(tmp_path, header):
    text = table_text(np.c_[COUNT.astype(object), POSES], header)
    assert_is_the_motion(read_text(tmp_path, text), timed=False)
    assert_is_the_motion(read_text(tmp_path, text, sample_rate=50))


def test_whole_seconds_can_be_insisted_on(tmp_path, caplog):
    text = table_text(np.c_[COUNT, POSES])
    assert read_text(tmp_path, text).times is None
    assert "--time-unit" in caplog.text
    assert read_text(tmp_path, text, time_unit="s").times[-1] == 49


def test_a_recording_of_positions_takes_one_orientation(tmp_path):
    text = table_text(TABLE[:, :4], "t,x,y,z")
    with pytest.raises(DemonstrationError, match="--fixed-orientation X Y Z W"):
        read_text(tmp_path, text)
    demo = read_text(tmp_path, text, fixed_orientation=(0.707, 0.707, 0, 0))
    np.testing.assert_allclose(demo.poses, np.c_[PLACES, [[0.5**0.5] * 2 + [0, 0]] * 50])
    with pytest.raises(DemonstrationError, match="of length 1"):
        read_text(tmp_path, text, fixed_orientation=(180, 0, 0, 0))


def test_the_measured_pose_that_moves_is_preferred_and_the_choice_is_printed(tmp_path, caplog):
    header = ",".join(map(pose_names, ["target_tcp", "flange", "actual_tcp"]))
    text = table_text(np.c_[POSES[::-1], np.tile(POSES[0], (50, 1)), POSES], header)
    assert_is_the_motion(read_text(tmp_path, text), timed=False)
    assert "read actual_tcp; --topic chooses from target_tcp, flange" in caplog.text
    np.testing.assert_allclose(read_text(tmp_path, text, topic="target_tcp").poses, POSES[::-1])


def test_each_arm_has_its_own_gripper_and_the_other_may_be_an_object(tmp_path):
    header = f"{pose_names('left')},left_gripper,{pose_names('right')},right_gripper"
    text = table_text(np.c_[POSES[::-1], WIDTHS / 2, POSES, WIDTHS], header)
    for objects in ({"objects": {"other": "left"}}, {"columns": {"object.other.x": 1}}):
        demo = read_text(tmp_path, text, **objects)
        assert_is_the_motion(demo, timed=False)
        np.testing.assert_allclose(demo.gripper, WIDTHS)
        np.testing.assert_allclose(demo.objects["other"], POSES[::-1])


def test_franka_s_rates_and_contacts_are_no_poses(tmp_path):
    matrices = np.tile(np.eye(4), (50, 1, 1))
    matrices[:, :3, :3], matrices[:, :3, 3] = Rotation.from_quat(TURNS).as_matrix(), PLACES
    sizes = {"cartesian_contact": 6, "O_dP_EE_d": 6, "O_T_EE": 16}
    header = ",".join(numbered(f"field.{name}", size) for name, size in sizes.items())
    table = np.c_[TABLE[:, :6], TABLE[:, 2:], matrices.transpose(0, 2, 1).reshape(50, 16)]
    assert is_the_motion_up_to_sign(read_text(tmp_path, table_text(table, header)))


def test_q0_beside_named_axes_is_the_scalar(tmp_path):
    text = table_text(np.c_[np.roll(TURNS, 1, axis=1), PLACES], "Q0,Qx,Qy,Qz,Tx,Ty,Tz")
    assert_is_the_motion(read_text(tmp_path, text), timed=False)


@pytest.mark.parametrize("names", ["rx,ry,rz", "roll,pitch,yaw", "theta_x,theta_y,theta_z"])
@pytest.mark.parametrize("axes", ["ZYX", "XYZ", "yxz"])
def test_an_euler_angle_is_about_the_axis_that_its_column_names(tmp_path, names, axes):
    angles = Rotation.from_quat(TURNS).as_euler(axes)[:, np.argsort(list(axes))]
    text = table_text(np.c_[PLACES, angles], f"x,y,z,{names}")
    assert is_the_motion_up_to_sign(read_text(tmp_path, text, orientation=axes))


def test_speeds_after_the_position_are_not_taken_for_its_angles(tmp_path):
    text = table_text(np.c_[PLACES, PLACES, VECTORS], "x,y,z,vx,vy,vz,a,b,c")
    with pytest.raises(DemonstrationError, match="no orientation"):
        read_text(tmp_path, text, orientation="rotvec")


def test_a_lone_command_is_read_with_a_warning(tmp_path, caplog):
    assert_is_the_motion(read_text(tmp_path, table_text(header=f"t,{pose_names('target')}")))
    assert "what was commanded" in caplog.text


def test_bodies_that_take_turns_are_not_one_motion(tmp_path):
    rows = np.stack([np.c_[0 * TIMES + k, TIMES, POSES[:: 1 - 2 * k]] for k in (0, 1)], axis=1)
    text = table_text(rows.reshape(100, -1), f"body,{HEADER}")
    with pytest.raises(DemonstrationError, match=r"between 2 bodies.*episode=COLUMN.*1 body"):
        read_text(tmp_path, text)
    assert_is_the_motion(load_demonstrations(tmp_path, columns="episode=body")[0])


def test_one_stated_column_replaces_its_namesake(tmp_path):
    table = np.c_[TIMES, PLACES[:, 0] + 1, POSES[:, 1:], PLACES[:, 0]]
    text = table_text(table, f"{HEADER},smooth")
    assert_is_the_motion(read_text(tmp_path, text, columns={"x": "Smooth"}))


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"columns": {"x": 0}}, "run from 1 to 8"),
        ({"columns": {"x": "nowhere"}}, "no such column. Its columns"),
        ({"columns": {"x": 2, "y": 2}}, "gives x to x and y"),
        ({"columns": {"qx": 5, "roll": 6}}, "more than one form"),
        ({"columns": {"roll": 8}}, "but not pitch, yaw"),
        ({"columns": {"joints": 2}}, "need --urdf"),
        ({"columns": {"colour": 2}}, "the roles are t, x"),
        ({"columns": "x=1,x=2"}, "x twice"),
        ({"columns": {"x": 1.5}}, "a name or a whole number"),
        ({"orientation": "XXZ"}, "orientation must be one of"),
        ({"gripper_range": (1, 1)}, "two values that differ"),
        ({"gripper_range": "10"}, "2 finite numbers"),
        ({"sample_rate": 0}, "above 0"),
        ({"objects": "cup"}, "no pose 'cup'"),
    ],
)
def test_a_wrong_option_is_refused_with_the_cause(tmp_path, options, reason):
    with pytest.raises(DemonstrationError, match=reason):
        read_text(tmp_path, table_text(), **options)
