import re
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.recordings import (
    EPOCH,
    HEADER,
    POSES,
    TABLE,
    TIMES,
    assert_is_the_motion,
    read,
    read_text,
    table_text,
)

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.demonstrations.writing import write_csv
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.importers.options import MAX_SAMPLES, MAX_TABLE_BYTES

CLEAN = table_text()
FIELDS = [f"position.{a}" for a in "xyz"] + [f"orientation.{a}" for a in "xyzw"]
SCALAR_FIRST = TABLE[:, [0, 1, 2, 3, 7, 4, 5, 6]]


def quoted(text, delimiter=","):
    return re.sub(f"[^{delimiter}\n]+", r'"\g<0>"', text)


SAVED_FORMS = {
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": quoted(CLEAN).replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "upper case": CLEAN.upper(),
    "spaces": CLEAN.replace(",", " , ").replace("\n", " \n "),
    "aligned with blanks": CLEAN.replace(",", "   "),
    "blank rows": CLEAN.replace("\n", "\n\n,,,,,,,\n  \n"),
    "title": 'Pouring the 3" cup, take 2\nExported,2024,5\n\n' + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "remarks": CLEAN.replace("\n", ',"fine, #1"\n'),
    "units row": CLEAN.replace(HEADER, HEADER + "\ns,m,m,m,-,-,-,-"),
    "typographic minus": CLEAN.replace("-", "−"),
    "no final line end": CLEAN.rstrip(),
    "reversed columns": table_text(TABLE[:, ::-1], "qw,qz,qy,qx,z,y,x,t"),
    "scalar first": table_text(SCALAR_FIRST, "t,x,y,z,qw,qx,qy,qz"),
    "pandas index": table_text(np.c_[np.arange(50), TABLE], "," + HEADER),
    "numpy.savetxt": f"# {HEADER}\n" + table_text(header="", delimiter=" "),
    "TUM": "# ground truth\n# timestamp tx ty tz qx qy qz qw\n"
    + table_text(np.c_[TIMES + EPOCH, POSES], "", " "),
    "case tells position from quaternion": table_text(header="'Time','X','Y','Z','x','y','z','w'"),
    "words": table_text(
        header="Time (s),Position X (m),Position Y (m),Position Z (m),Quat X,Quat Y,Quat Z,Quat W"
    ),
    "prefixes": table_text(header="stamp,ee_px,ee_py,ee_pz,ee_qx,ee_qy,ee_qz,ee_qw"),
    "speeds too": table_text(np.c_[TABLE, TABLE[:, :3]], HEADER + ",vel_x,vel_y,vel_z"),
    "stated units": table_text(
        TABLE * [1e3, 1e3, 1e3, 1e3, 1, 1, 1, 1], "time_ms,x [mm],y [mm],z [mm],qx,qy,qz,qw"
    ),
    "units between blanks": "t [s] x (m) y (m) z (m) qx qy qz qw\n" + table_text(TABLE, "", " "),
    "MATLAB comment": "% t x y z qw qx qy qz\n" + table_text(SCALAR_FIRST, "", " "),
    "header in a sentence": "# Each row is: t x y z qw qx qy qz\n"
    + table_text(SCALAR_FIRST, "", " "),
    "seconds and nanoseconds": table_text(
        np.c_[np.full(50, EPOCH), TIMES * 1e9, POSES], "time_sec,time_nsec" + HEADER[1:]
    ),
    "seconds and microseconds": table_text(
        np.c_[np.full(50, EPOCH), TIMES * 1e6, POSES], "sec,usec" + HEADER[1:]
    ),
    "the time in two units": table_text(np.c_[TIMES * 1e9, TABLE], "time_ns,time_s" + HEADER[1:]),
    "a loop's duration first": table_text(np.c_[np.cos(90 * TIMES), TABLE], "cycle_time," + HEADER),
    "a counter named frame_id": table_text(
        np.c_[np.arange(50).astype(object), TABLE], "frame_id," + HEADER
    ),
    "times of day": table_text([[f"12:59:{59 + row[0]:.2f}", *row[1:]] for row in TABLE.tolist()]),
    "frames in the names": table_text(
        SCALAR_FIRST, "#timestamp,p_RS_R_x,p_RS_R_y,p_RS_R_z,q_RS_w [],q_RS_x [],q_RS_y,q_RS_z"
    ),
    "dates": table_text(
        [[datetime(2024, 5, 1) + timedelta(seconds=row[0]), *row[1:]] for row in TABLE.tolist()]
    ),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_table_as_people_save_it_reads_like_the_clean_one(tmp_path, form, caplog):
    demo = read_text(tmp_path, SAVED_FORMS[form])
    assert_is_the_motion(demo)
    assert demo.dropped_lines == ()
    assert not caplog.text


def test_rostopic_echo_is_timed_by_its_stamps_and_names_its_frame(tmp_path):
    names = ["%time", "field.header.seq", "field.header.stamp", "field.header.frame_id"]
    header = ",".join(names + [f"field.pose.{name}" for name in FIELDS])
    stamps = [EPOCH * 10**9 + round(t * 1e9) for t in TIMES]
    rows = [[s + 999 * k**3, k, s, "/arm", *POSES[k]] for k, s in enumerate(stamps)]
    demo = read_text(tmp_path, table_text(np.array(rows, dtype=object), header))
    assert_is_the_motion(demo)
    assert demo.base_frame == "arm"

    unstamped = [[s, k, 0, "arm", *POSES[k]] for k, s in enumerate(stamps)]
    assert_is_the_motion(read_text(tmp_path, table_text(np.array(unstamped, object), header)))


def test_ros2_topic_echo_needs_no_header(tmp_path):
    rows = [[EPOCH, round(t * 1e9), "arm", *pose] for t, pose in zip(TIMES, POSES, strict=True)]
    demo = read_text(tmp_path, table_text(np.array(rows, dtype=object), ""))
    assert_is_the_motion(demo)
    assert demo.base_frame == "arm"


def plotjuggler(*topics):
    """Each topic fills rows of its own, and leaves the others' columns empty."""
    fields = ["header/stamp/sec", "header/stamp/nanosec"]
    fields += ["pose/" + name.replace(".", "/") for name in FIELDS]
    header = ",".join(["__time"] + [f"{topic}/{name}" for topic in topics for name in fields])
    rows = []
    for t, pose in zip(TIMES, POSES, strict=True):
        for k in range(len(topics)):
            own = [EPOCH, round(t * 1e9), pose[0] + k, *pose[1:]]
            rows.append([EPOCH + 2 * t, *[""] * 9 * k, *own, *[""] * 9 * (len(topics) - k - 1)])
    return table_text(np.array(rows, dtype=object), header)


def test_plotjuggler_needs_a_topic_only_where_it_has_several(tmp_path):
    assert_is_the_motion(read_text(tmp_path, plotjuggler("/arm/ee")))
    both = plotjuggler("/arm/ee", "/arm/ee_target")
    with pytest.raises(DemonstrationError, match="--topic from /arm/ee/pose, /arm/ee_target/pose"):
        read_text(tmp_path, both)
    for topic in ("/arm/ee", "/arm/ee/pose"):
        demo = read_text(tmp_path, both, topic=topic)
        assert_is_the_motion(demo)
        assert demo.dropped_lines == ()
    assert read_text(tmp_path, both, topic="arm/ee_target").poses[0, 0] == pytest.approx(1.4)
    with pytest.raises(DemonstrationError, match="no pose '/other'"):
        read_text(tmp_path, plotjuggler("/arm/ee"), topic="/other")


def test_with_no_header_the_order_is_an_option_and_its_default_is_printed(tmp_path, caplog):
    assert_is_the_motion(read_text(tmp_path, table_text(header="")))
    assert "t,x,y,z,qx,qy,qz,qw; pass --quaternion-order wxyz" in caplog.text
    assert_is_the_motion(read_text(tmp_path, table_text(SCALAR_FIRST, ""), quaternion_order="wxyz"))
    assert_is_the_motion(read_text(tmp_path, "Take 3\n" + table_text(POSES, "")), timed=False)


def test_numbered_quaternion_columns_need_their_order(tmp_path):
    text = table_text(SCALAR_FIRST, "t,x,y,z,q0,q1,q2,q3")
    with pytest.raises(DemonstrationError, match="--quaternion-order"):
        read_text(tmp_path, text)
    assert_is_the_motion(read_text(tmp_path, text, quaternion_order="wxyz"))


def test_a_time_column_that_is_not_recognised_is_mentioned(tmp_path, caplog):
    assert_is_the_motion(read_text(tmp_path, CLEAN.replace("t,", "Zeit,", 1)), timed=False)
    assert "if one of Zeit holds them, name it t" in caplog.text


def test_a_gripper_column_that_is_not_recognised_is_mentioned(tmp_path, caplog):
    text = table_text(np.c_[TABLE, np.full(50, 0.04)], f"{HEADER},gripper_pos")
    assert read_text(tmp_path, text).gripper is None
    assert "if one of gripper_pos holds its opening width, name it gripper" in caplog.text


REFUSED = {
    "line 2: the gripper reads 'half'": CLEAN.replace("\n", ",half\n").replace(
        "half", "gripper", 1
    ),
    "columns x, y, z, qx, qy, qz, qw, .* 1 __time = 0, 2 /cmd/linear/x = 0.4": table_text(
        TABLE[:, :4], "__time,/cmd/linear/x,/cmd/linear/y,/cmd/linear/z"
    ),
    "gripper reads 0.37.* 7 yaw = 0.04.*, 8 gripper": table_text(
        header="t,x,y,z,roll,pitch,yaw,gripper"
    ),
    "1 a = 0, 2 b = 0.4, 3 c = -0.2": table_text(header="a,b,c,d,e,f,g,h"),
    r"columns 2 \(x\), 5 \(x\) could each be x": table_text(header="t,x,y,z,x,y,z,w"),
    "4 columns and no header": table_text(TABLE[:, :4], ""),
    "line 2 has 16 cells": CLEAN.replace(".", ","),
    "line 3, column 1: 'about 0.02' is not a number": CLEAN.replace("\n0.02,", "\nabout 0.02,"),
    "line 3 has numbers with both": CLEAN.replace("\n0.02,", '\n"1,234",'),
    "quotation mark": CLEAN.replace("\n0.5,", '\n"0.5,'),
    "positions are in inch": table_text(header="t,x (inch),y (inch),z (inch),qx,qy,qz,qw"),
    "at least two poses, and it has 0": HEADER,
    "neither a bag nor a table": "",
    "two base frames, 'a' and 'b'": CLEAN + "# base_frame: a\n# base_frame: b\n",
}


@pytest.mark.parametrize("reason", REFUSED)
def test_a_table_that_is_wrong_or_ambiguous_is_refused_with_the_cause(tmp_path, reason):
    with pytest.raises(DemonstrationError, match=f"demo.csv: .*{reason}"):
        read_text(tmp_path, REFUSED[reason])


def test_summary_rows_and_a_line_cut_short_are_dropped(tmp_path):
    mean = "Mean," + ",".join(map(str, POSES.mean(0)))
    demo = read_text(tmp_path, f"{CLEAN}{mean}\n1.0,0.5,1e-")
    assert_is_the_motion(demo)
    assert demo.dropped_lines == (52, 53)


def test_files_past_a_limit_are_refused_before_they_are_parsed(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(MAX_TABLE_BYTES + 1)
    with pytest.raises(DemonstrationError, match="limit of 2 GB"):
        read(tmp_path / "huge.csv")
    with pytest.raises(DemonstrationError, match="limit of 5,000,000 lines"):
        read_text(tmp_path, "1\n" * (MAX_SAMPLES + 1000))
    with pytest.raises(DemonstrationError, match="line longer than the limit"):
        read_text(tmp_path, "1," * 2_000_000)
    with pytest.raises(DemonstrationError, match="limit of 5000 columns"):
        read_text(tmp_path, "1," * 6000)


def test_frames_gripper_and_joints_survive_a_spreadsheet(tmp_path):
    joints = {f"joint{k}": k / 8 - 0.5 for k in range(1, 8)} | {"x, y & z=\n": 1e-9}
    widths = np.linspace(0.08, 0, 50)
    write_csv(
        Demonstration(POSES, TIMES, widths, "left/base", "tool", start_joints=joints),
        tmp_path / "a.csv",
    )
    text = (tmp_path / "a.csv").read_text()
    assert text.startswith(f"{HEADER},gripper\n# base_frame: left/base\n# tool_frame: tool\n")
    padded = re.sub("(?m)^#.*", r"\g<0>,,,,,,,,", text)
    for saved in (text, quoted(padded), padded.replace(",", ";").replace(".", ",")):
        demo = read_text(tmp_path, saved)
        assert_is_the_motion(demo)
        assert (demo.base_frame, demo.tool_frame) == ("left/base", "tool")
        np.testing.assert_allclose(demo.gripper, widths, atol=1e-9)
        assert demo.start_joints == joints


@pytest.mark.parametrize("joints", ["elbow", "elbow=", "elbow=up", "elbow=nan"])
def test_joints_that_are_no_numbers_are_refused(tmp_path, joints):
    with pytest.raises(DemonstrationError, match="start_joints"):
        read_text(tmp_path, f"# start_joints: {joints}\n{CLEAN}")


@given(st.integers(0, 2**32 - 1), st.integers(2, 30), st.booleans())
def test_what_is_written_reads_back(tmp_path_factory, seed, count, timed):
    random = np.random.default_rng(seed)
    turns = random.normal(size=(count, 4))
    poses = np.c_[random.uniform(-1, 1, (count, 3)), turns / np.linalg.norm(turns, axis=1)[:, None]]
    times = np.r_[0, np.cumsum(random.uniform(1e-3, 0.3, count - 1))] if timed else None
    path = tmp_path_factory.getbasetemp() / "written.csv"
    write_csv(Demonstration(poses, times), path)
    demo = read(path)
    np.testing.assert_allclose(demo.poses, poses, atol=1e-9)
    assert demo.times == pytest.approx(times, abs=1e-8) if timed else demo.times is None


@given(st.integers(0, 600), st.integers(0, 40), st.text(',;"#\n\t -.e0x\x00', max_size=12))
def test_a_damaged_table_is_read_or_refused_but_never_crashes(tmp_path_factory, at, cut, junk):
    try:
        demo = read_text(tmp_path_factory.getbasetemp(), CLEAN[:at] + junk + CLEAN[at + cut :])
    except DemonstrationError as error:
        assert "\n" not in str(error)
    else:
        np.testing.assert_allclose(np.linalg.norm(demo.poses[:, 3:], axis=1), 1)
        assert demo.times is None or (np.diff(demo.times) >= 0).all()


def printed(t, pose):
    parts = {
        "position": zip("xyz", pose, strict=False),
        "orientation": zip("xyzw", pose[3:], strict=True),
    }
    stamp = f"header:\n  stamp:\n    sec: {EPOCH}\n    nanosec: {round(t * 1e9)}\n  frame_id: 'arm'"
    body = (
        f"  {name}:\n" + "".join(f"    {a}: {v}\n" for a, v in axes) for name, axes in parts.items()
    )
    return f"{stamp}\npose:\n{''.join(body)}---\n"


def test_printed_messages_are_a_table_even_if_the_last_is_cut_off(tmp_path):
    text = "".join(map(printed, TIMES, POSES)) + printed(1, POSES[0])[:120]
    demo = read_text(tmp_path, "A message was lost!!!\n" + text)
    assert_is_the_motion(demo)
    assert (demo.base_frame, demo.dropped_lines) == ("arm", (802,))
    with pytest.raises(DemonstrationError, match="ros2 topic echo --csv"):
        read_text(tmp_path, text.replace("header:", "transforms:\n- header:"))


LISTS = {
    "quoted": lambda pose: f'"{pose.tolist()}"',
    "not quoted": lambda pose: str(pose.tolist()),
    "tuple": lambda pose: f'"{tuple(pose.tolist())}"',
    "wrapped by NumPy": lambda pose: f'"{np.array2string(pose, precision=12)}"',
    "NumPy's scalars": lambda pose: f'"[{", ".join(f"np.float64({v})" for v in pose)}]"',
}


@pytest.mark.parametrize("form", LISTS)
def test_a_list_in_a_cell_is_several_columns(tmp_path, form):
    rows = [f"{LISTS[form](pose)},{t}\n" for t, pose in zip(TIMES, POSES, strict=True)]
    text = "pose,t\n" + "".join(rows)
    assert_is_the_motion(read_text(tmp_path, text + ",1.0\n", quaternion_order="xyzw"))
    with pytest.raises(DemonstrationError, match="is not a list of 7 numbers"):
        read_text(tmp_path, text + '"[1, 2]",1.0\n', quaternion_order="xyzw")


@pytest.mark.parametrize("size", [1, 300, 2000])
def test_a_table_reads_the_same_however_it_is_cut_into_blocks(tmp_path, monkeypatch, size):
    monkeypatch.setattr("riem_lfd_ros.importers.formats.text.BLOCK_CHARACTERS", size)
    rows = [f"{row},arm," for row in CLEAN.splitlines()[1:]]
    rows[10] += '"two\nlines"'
    rows[20] += "\n\n,,,,,,,,,\n# tool_frame: tcp"
    rows[40] += "\n0.81,,,,,,,,arm,"
    demo = read_text(tmp_path, "\n".join([f"{HEADER},frame_id,remark", *rows]))
    assert_is_the_motion(demo)
    assert (demo.base_frame, demo.tool_frame, demo.dropped_lines) == ("arm", "tcp", (47,))
