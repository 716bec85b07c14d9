from dataclasses import fields
from pathlib import Path

import pytest
from support.recordings import read_text, table_text

from riem_lfd_ros.demonstrations.demonstration import common_frames
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.importers.loading import load_demonstrations
from riem_lfd_ros.importers.options import MAX_RECORDINGS, ReadOptions


def framed(base, tool):
    return f"# base_frame: {base}\n# tool_frame: {tool}\n{table_text()}"


def test_a_folder_gives_its_recordings_in_order_and_each_once(tmp_path, caplog):
    (tmp_path / "discarded").mkdir()
    for name in ("b.CSV", "a.csv", "c.txt", "._a.csv", "~$a.csv", "discarded/d.csv", "e.png"):
        (tmp_path / name).write_text(table_text())
    (tmp_path / "notes.txt").write_text("The cup was full.\n")
    demos = load_demonstrations([str(tmp_path), tmp_path / "a.csv"])
    assert [Path(demo.name).name for demo in demos] == ["a.csv", "b.CSV", "c.txt"]
    assert "notes.txt: skipped" in caplog.text
    assert len(load_demonstrations(str(tmp_path))) == 3


def test_one_bad_file_refuses_the_folder_by_name(tmp_path):
    (tmp_path / "a.csv").write_text(table_text())
    (tmp_path / "b.csv").write_bytes(bytes(range(256)))
    with pytest.raises(DemonstrationError, match=r"b\.csv: it is neither a bag nor a table"):
        load_demonstrations([tmp_path])


def test_paths_that_hold_nothing_are_refused(tmp_path):
    (tmp_path / "pour").mkdir()
    with pytest.raises(DemonstrationError, match="missing: no such file or folder"):
        load_demonstrations([tmp_path / "missing"])
    with pytest.raises(DemonstrationError, match=r"subfolders \(pour\) are not searched"):
        load_demonstrations([tmp_path])
    with pytest.raises(DemonstrationError, match="no recordings"):
        load_demonstrations([])


@pytest.mark.parametrize("left", ["take/take_0.db3", "take/take_0.mcap", "take.bag.active"])
def test_a_bag_whose_recorder_was_killed_is_not_left_out_in_silence(tmp_path, left):
    (tmp_path / "a.csv").write_text(table_text())
    (tmp_path / left).parent.mkdir(exist_ok=True)
    (tmp_path / left).touch()
    with pytest.raises(DemonstrationError, match=r"take.*reindex"):
        load_demonstrations([tmp_path])


def test_arguments_of_another_type_are_refused_and_none_states_nothing(tmp_path):
    assert read_text(tmp_path, table_text(), base_frame=None, unit=None).base_frame == ""
    with pytest.raises(DemonstrationError, match="topic must be text, got list"):
        read_text(tmp_path, table_text(), topic=["/pose"])
    for paths in (None, [[tmp_path]], b"demos"):
        with pytest.raises(DemonstrationError, match="named by its path"):
            load_demonstrations(paths)
    with pytest.raises(DemonstrationError, match="no such file"):
        load_demonstrations("~take.csv")


def test_too_many_recordings_are_refused_before_any_is_read(tmp_path):
    for number in range(MAX_RECORDINGS + 1):
        (tmp_path / f"{number}.csv").touch()
    with pytest.raises(DemonstrationError, match="limit of 1000 recordings"):
        load_demonstrations([tmp_path])


def test_options_name_missing_frames_but_never_rename_one(tmp_path):
    demo = read_text(tmp_path, table_text(), base_frame="/base", tool_frame="tcp")
    assert common_frames([demo, read_text(tmp_path, table_text())]) == ("base", "tcp")
    assert common_frames([read_text(tmp_path, table_text())]) == ("", "")
    with pytest.raises(DemonstrationError, match="'link8' in 'base', not 'tcp' in 'base'"):
        read_text(tmp_path, framed("base", "link8"), base_frame="base", tool_frame="tcp")


@pytest.mark.parametrize(
    ("frames", "reason"),
    [
        (("world", "tcp"), r"base frames: 'base' \(.*a.csv\) and 'world' \(.*b.csv\)"),
        (("base", "link8"), r"tool frames: 'link8' \(.*b.csv\) and 'tcp' \(.*a.csv\)"),
    ],
)
def test_recordings_in_different_frames_are_refused_naming_both(tmp_path, frames, reason):
    (tmp_path / "a.csv").write_text(framed("base", "tcp"))
    (tmp_path / "b.csv").write_text(framed(*frames))
    with pytest.raises(DemonstrationError, match=reason):
        common_frames(load_demonstrations([tmp_path]))


def test_nothing_in_a_folder_is_skipped_in_silence(tmp_path, caplog):
    for name in ("a.dat", "b.log", "old/c.csv", "discarded/d.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(table_text())
    assert len(load_demonstrations(tmp_path)) == 1
    assert "skipped b.log, old/, " in caplog.text
    assert len(load_demonstrations(tmp_path / "b.log")) == 1


@pytest.mark.parametrize(("name", "advice"), [("a.xlsx", "as CSV"), ("a.csv.gz", "unpack it")])
def test_a_kind_of_file_that_is_not_read_says_what_to_do(tmp_path, name, advice):
    (tmp_path / name).write_bytes(bytes(range(256)))
    with pytest.raises(DemonstrationError, match=advice):
        load_demonstrations(tmp_path / name)


def test_the_docstring_and_the_manual_name_every_option():
    manual = (Path(__file__).parents[2] / "docs" / "file-formats.md").read_text()
    for option in fields(ReadOptions):
        assert f" {option.name}: " in load_demonstrations.__doc__
        assert f"| `--{option.name.replace('_', '-')}" in manual
