import os
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.image import imread
from support.recordings import HEADER, POSES, TABLE, TIMES, BagWriter, read, riem_lfd, table_text

from riem_lfd_ros.cli.inspect import inspect_demonstrations
from riem_lfd_ros.demonstrations.summary import describe
from riem_lfd_ros.demonstrations.synthetic import cup_around_post
from riem_lfd_ros.errors import RiemLfdError


def test_convert_writes_a_bag_as_plain_csv_with_its_frames(tmp_path):
    with BagWriter(tmp_path, "mcap") as bag:
        for t, pose in zip(TIMES, POSES, strict=True):
            bag.write("/odom", t, bag.odometry(1 + t, pose))
    out = tmp_path / "new" / "demo.csv"
    result = riem_lfd("convert", bag.path, "--out", out)
    assert "50 poses, 0.98 s, tool in odom" in result.stdout
    assert out.read_text().startswith(HEADER + "\n")
    np.testing.assert_allclose(np.loadtxt(out, delimiter=",", skiprows=1), TABLE, atol=1e-9)
    assert (read(out).base_frame, read(out).tool_frame) == ("odom", "tool")


@pytest.mark.slow
def test_convert_takes_the_reading_options_and_prints_what_it_assumes(tmp_path):
    source, out = tmp_path / "log.txt", tmp_path / "demo.csv"
    source.write_text(table_text(TABLE * [1e3, 1e3, 1e3, 1e3, 1, 1, 1, 1], header=""))
    refused = riem_lfd("convert", source, "--out", out, "--time-unit", "ms")
    assert refused.returncode == 1
    assert "--unit mm" in refused.stderr
    assert not out.exists()
    result = riem_lfd("convert", source, "--out", out, "--time-unit", "ms", "--unit", "mm")
    assert "t,x,y,z,qx,qy,qz,qw; pass --quaternion-order" in result.stderr
    np.testing.assert_allclose(read(out).poses, POSES, atol=1e-9)


@pytest.mark.slow
def test_convert_replaces_a_file_only_when_told_to_and_never_its_input(tmp_path):
    source, out = tmp_path / "a.csv", tmp_path / "b.csv"
    source.write_text(table_text())
    out.write_text("precious")
    assert "--force" in riem_lfd("convert", source, "--out", out).stderr
    assert out.read_text() == "precious"
    assert "the input itself" in riem_lfd("convert", source, "--out", source, "--force").stderr
    assert source.read_text() == table_text()
    assert riem_lfd("convert", source, "--out", out, "--force").returncode == 0
    assert len(read(out).poses) == 50


@pytest.mark.slow
def test_convert_never_replaces_a_part_of_its_bag(tmp_path):
    with BagWriter(tmp_path, "sqlite") as bag:
        for t, pose in zip(TIMES, POSES, strict=True):
            bag.write("/odom", t, bag.odometry(1 + t, pose))
    refused = riem_lfd("convert", bag.path, "--out", bag.path / "motion.db3", "--force")
    assert "the input itself" in refused.stderr
    assert len(read(bag.path).poses) == 50


@pytest.mark.slow
def test_an_output_may_be_in_the_home_folder_and_a_failed_write_names_it(tmp_path):
    (tmp_path / "a.csv").write_text(table_text())
    where = {"cwd": tmp_path, "env": os.environ | {"HOME": str(tmp_path / "home")}}
    riem_lfd("convert", "a.csv", "--out=~/b.csv", **where)
    assert len(read(tmp_path / "home" / "b.csv").poses) == 50
    refused = riem_lfd("convert", "a.csv", "--out", "a.csv/b.csv", **where)
    assert refused.stderr == "error: a.csv/b.csv: Not a directory\n"


@pytest.mark.slow
def test_inspect_takes_any_file_name_and_a_data_set_s_own_manifest(tmp_path):
    for name in (os.fsdecode(b"gie\xdfen.csv"), "注ぐ.csv"):
        (tmp_path / name).write_text(table_text())
    (tmp_path / "manifest.json").write_text('{"robot": "fr3"}')
    strict = os.environ | {"PYTHONIOENCODING": "utf-8:strict"}  # as in any desktop's locale
    done = riem_lfd("inspect", tmp_path, "--plot", tmp_path / "demos.png", env=strict)
    assert (done.returncode, done.stdout.count("50 poses")) == (0, 2)
    assert "Warning" not in done.stderr


def test_inspect_reports_a_jump_a_gap_and_dropped_rows():
    demo = cup_around_post(1)[0]
    assert describe(demo)[0].endswith("at 100 Hz; 0 gaps, 0 jumps, 0 dropped rows")
    poses, times = demo.poses.copy(), demo.times.copy()
    poses[200:, 2] += 0.15
    times[400:] += 18
    lines = describe(replace(demo, poses=poses, times=times, dropped_lines=(7,)))
    assert lines[0].endswith("at 100 Hz; 1 gap, 1 jump, 1 dropped row")
    assert lines[1:4] == [
        "gaps: 18.01 s after 3.99 s",
        "jumps: 150 mm at 2.00 s",
        "dropped rows: 7",
    ]


@pytest.mark.slow
def test_inspect_names_the_odd_one_and_plots(tmp_path, capsys):
    demos = cup_around_post(4)
    odd = replace(demos[0], poses=demos[0].poses[::-1], times=None, name=r"$\odd$.csv")
    still = replace(demos[0], poses=np.tile(POSES[0], (5, 1)), times=None, gripper=np.zeros(5))
    still = replace(still, name="still.csv")
    inspect_demonstrations([*demos, odd, still], tmp_path / "demos.png")
    output = capsys.readouterr().out
    assert r"$\odd$.csv by " in output
    assert "The recordings are not ready" in output
    assert "it never moves" in output
    assert imread(tmp_path / "demos.png")[..., :3].std() > 0.05
    with pytest.raises(RiemLfdError, match=r"must end in \.png"):
        inspect_demonstrations(demos, tmp_path / "demo_00.csv")


@pytest.mark.slow
def test_convert_writes_a_folder_of_episodes_and_replaces_none_unasked(tmp_path):
    source, out = tmp_path / "all.csv", tmp_path / "demos"
    flags = np.where(TIMES < 0.5, -1, 1)
    table = np.c_[np.repeat([0, 1], 50), np.tile(np.c_[POSES[:, :3], flags, POSES], (2, 1))]
    source.write_text(table_text(table, "take,x,y,z,hand," + ",".join("abcdefg")))
    options = "--columns episode=take,gripper=hand --columns object.nut.x=a --sample-rate 50"
    options += " --gripper-range -1 1 --fixed-orientation 0 -1 0 0"
    arguments = ["convert", source, "--out", out, *options.split()]
    assert "a gripper, object nut" in riem_lfd(*arguments).stdout
    assert sorted(path.name for path in out.iterdir()) == ["all_0.csv", "all_1.csv"]
    demo = read(out / "all_1.csv")
    np.testing.assert_allclose(demo.poses, np.c_[POSES[:, :3], [[0, -1, 0, 0]] * 50], atol=1e-9)
    np.testing.assert_allclose(np.c_[demo.times, demo.objects["nut"]], TABLE, atol=1e-9)
    np.testing.assert_array_equal(demo.gripper, 0.08 * (flags < 0))

    (out / "all_0.csv").unlink()
    assert "all_1.csv exists; pass --force" in riem_lfd(*arguments).stderr
    assert not (out / "all_0.csv").exists()
