"""However a wrench was stored, it reads as what acts on the tool, in the base frame's axes."""

import re

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.recordings import (
    HEADER,
    POSES,
    TABLE,
    TIMES,
    BagWriter,
    assert_is_the_motion,
    read,
    read_text,
    riem_lfd,
    table_text,
)

from riem_lfd_ros import DemonstrationError
from riem_lfd_ros.geometry.transforms import compose

WRENCHES = np.c_[TIMES, 2 + 0 * TIMES, 50 * TIMES, 0.1 * TIMES, -TIMES, 0.3 + 0 * TIMES]
SENSOR_IN_TOOL = np.array([0.01, 0, -0.1, 0.6, 0, 0, 0.8])
FRAMES = {"tcp": POSES, "sensor": compose(POSES, SENSOR_IN_TOOL), "base": np.eye(7)[[6] * 50]}


def measured_in(frame):
    """Return the wrenches in that frame's axes, and about its origin."""
    back, forces = Rotation.from_quat(FRAMES[frame][:, 3:]).inv(), WRENCHES[:, :3].copy()
    torques = WRENCHES[:, 3:] + np.cross(POSES[:, :3] - FRAMES[frame][:, :3], forces)
    return np.c_[back.apply(forces), back.apply(torques)]


def with_columns(names, values=WRENCHES):
    return table_text(np.c_[TABLE, values], f"{HEADER},{names}")


def assert_is_the_wrench(demo):
    assert_is_the_motion(demo)
    np.testing.assert_allclose(demo.wrenches, WRENCHES, atol=1e-6)


@pytest.mark.parametrize(
    ("names", "values", "options", "assumed"),
    [
        ("fx,fy,fz,tx,ty,tz", WRENCHES, {}, "base frame's axes"),
        ("Fx [N],Fy [N],Fz [N],Tx [N m],Ty (Nm),Tz_Nm", WRENCHES, {}, "base frame's axes"),
        ("tz,ty,tx,fz,fy,fx", WRENCHES[:, ::-1], {"wrench_frame": "base"}, ""),
        ("fx,fy,fz,mx,my,mz", measured_in("tcp"), {}, "tool frame's axes"),
        ("fx,fy,fz,mx,my,mz", WRENCHES, {"wrench_frame": "base"}, ""),
        ("fx,fy,fz,tx,ty,tz\n# wrench_frame: tool", measured_in("tcp"), {}, ""),
        ("fx,fy,fz,tx,ty,tz", -WRENCHES, {"wrench_acts_on": "environment"}, "on the environment"),
        ("a,b,c,d,e,f", WRENCHES, {"columns": {"wrench": "a"}, "wrench_frame": "base"}, ""),
    ],
)
def test_a_table_gives_its_wrench(tmp_path, caplog, names, values, options, assumed):
    assert_is_the_wrench(read_text(tmp_path, with_columns(names, values), **options))
    assert assumed in caplog.text and bool(assumed) == bool(caplog.text)


def test_convert_keeps_the_wrench_and_its_gaps_beside_the_right_poses(tmp_path, caplog):
    table = np.c_[TABLE, measured_in("tcp")]
    table[5, 1] = table[9, 10] = np.nan
    (tmp_path / "log.csv").write_text(table_text(table, f"{HEADER},fx,fy,fz,mx,my,mz"))
    assert "a wrench" in riem_lfd("convert", "log.csv", "--out", "out.csv", cwd=tmp_path).stdout
    expected = WRENCHES.copy()
    expected[9] = np.nan
    wrenches = read(tmp_path / "out.csv").wrenches
    np.testing.assert_allclose(wrenches, np.delete(expected, 5, axis=0), atol=1e-6)
    assert caplog.text == ""
    with pytest.raises(DemonstrationError, match="is base, but --wrench-frame says tool"):
        read(tmp_path / "out.csv", wrench_frame="tool")


@pytest.mark.parametrize(
    "text",
    [
        table_text(np.c_[TABLE, WRENCHES[:, :3]], "t,tx,ty,tz,qx,qy,qz,qw,fx,fy,fz"),
        with_columns("force_x,force_y,force_z", WRENCHES[:, :3]),
        with_columns("fx [lbf],fy [lbf],fz [lbf],mx,my,mz"),
        with_columns("fx,fy,fz,tx [Nmm],ty [Nmm],tz [Nmm]"),
        with_columns(",".join(f"actual_TCP_force_{k}" for k in range(6))),
    ],
    ids=["tx is the position", "no torque", "pounds", "newton millimetres", "numbered"],
)
def test_what_may_be_a_wrench_is_never_left_out_in_silence(tmp_path, caplog, text):
    demo = read_text(tmp_path, text, columns={"t": "t"})
    assert_is_the_motion(demo)
    assert demo.wrenches is None and re.search("--columns wrench=9|convert it to N", caplog.text)


@pytest.mark.parametrize(
    ("names", "first", "reason"),
    [
        ("a,b,c,d,e,f", "a", "--wrench-frame base or tool"),
        ("a,b,c,d,e,f", "b", "first of six columns"),
    ],
)
def test_stated_columns_that_are_not_enough_are_refused(tmp_path, names, first, reason):
    with pytest.raises(DemonstrationError, match=reason):
        read_text(tmp_path, with_columns(names), columns={"wrench": first})


def test_a_wrench_with_an_empty_column_is_named(tmp_path, caplog):
    demo = read_text(tmp_path, with_columns("fx,fy,fz,mx,my,mz", WRENCHES * [*[1] * 5, np.nan]))
    assert demo.wrenches is None and "no row has all six" in caplog.text


def test_a_wrench_can_be_left_out(tmp_path):
    demo = read_text(tmp_path, with_columns("fx,fy,fz,tx,ty,tz"), columns={"wrench": None})
    assert_is_the_motion(demo)
    assert demo.wrenches is None


def bag_with(folder, topics, frame, sign=1, tf=True, stamp=1.0, rows=50):
    with BagWriter(folder, "mcap") as bag:
        if tf:
            bag.write("/tf_static", 0, bag.tf(0, "tcp", "sensor", SENSOR_IN_TOOL))
        for k, (t, wrench) in enumerate(zip(TIMES, sign * measured_in(frame), strict=True)):
            bag.write("/pose", t, bag.pose_stamped(1 + t, POSES[k]))
            if tf:
                bag.write("/tf", t, bag.tf(1 + t, "base", "tcp", POSES[k]))
            parts = bag.make("Vector3", *wrench[:3]), bag.make("Vector3", *wrench[3:])
            header = bag.header(stamp + t, frame)
            for topic in topics if k < rows else ():
                bag.write(topic, t, bag.make("WrenchStamped", header, bag.make("Wrench", *parts)))
    return bag.path


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("stamp", [1.0, 5000.0], ids=["one clock", "two clocks"])
def test_a_bags_wrench_is_moved_from_any_frame(tmp_path, frame, stamp):
    path = bag_with(tmp_path, ["/wrench"], frame, stamp=stamp)
    assert_is_the_wrench(read(path, topic="/pose"))
    assert_is_the_wrench(read(path, base_frame="base", tool_frame="tcp"))


def test_frankas_wrench_has_the_other_sign_and_one_of_several_is_chosen(tmp_path, caplog):
    topics = ["/state/external_wrench_in_stiffness_frame", "/other"]
    path = bag_with(tmp_path, topics, "tcp", sign=-1, tf=False)
    assert read(path).wrenches is None and "wrench=TOPIC takes one of /other" in caplog.text
    assert_is_the_wrench(read(path, tool_frame="tcp", columns={"wrench": topics[0]}))
    stated = {"wrench_frame": "tool", "wrench_acts_on": "environment"}
    assert_is_the_wrench(read(path, columns={"wrench": "other"}, **stated))


def test_a_wrench_in_an_unknown_frame_is_named_and_a_silent_sensor_gives_nan(tmp_path, caplog):
    path = bag_with(tmp_path, ["/wrench"], "sensor", tf=False, rows=20)
    assert read(path).wrenches is None and "from its frame 'sensor'" in caplog.text
    with pytest.raises(DemonstrationError, match="/wrench: no TF in the bag"):
        read(path, columns={"wrench": "/wrench"})
    forces = read(path, wrench_frame="tool").wrenches[:, 0]
    assert np.isfinite(forces[:20]).all() and np.isnan(forces[25:]).all()
