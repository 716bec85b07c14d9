"""The folder of logs keeps to its size, and its disk never troubles the caller."""

import os

import numpy as np
import pytest

from riem_lfd_ros.errors import RiemLfdError
from riem_lfd_ros.execution.run_log import LOG_NAMES, MOST_WAITING, LogFolder, read_log

SAMPLE = {"kind": "tool", "pose": np.arange(7) / 3}


def written(folder, most_bytes, runs, samples):
    """Return the logs' paths and the complaints, once all is on the disk."""
    complaints, paths = [], []
    logs = LogFolder(folder, most_bytes, complaints.append)
    for _ in range(runs):
        paths.append(logs.begin())
        for _ in range(samples):
            logs.add(paths[-1], SAMPLE)
    logs.close(patience=60)
    return paths, complaints


def test_the_oldest_logs_make_room_and_no_other_file_does(tmp_path):
    (tmp_path / "notes.jsonl").write_text("x" * 9000)
    (tmp_path / "run-19990101-000000-1-000001.jsonl").write_text("x" * 900)
    paths, complaints = written(tmp_path, 2500, runs=12, samples=10)
    assert sorted(tmp_path.glob(LOG_NAMES)) == paths[-3:] and not complaints
    assert (tmp_path / "notes.jsonl").exists()
    assert [event["kind"] for event in read_log(paths[-1])] == ["run"] + ["tool"] * 10


def test_a_run_that_outgrows_the_folder_keeps_its_beginning(tmp_path):
    (path,), complaints = written(tmp_path, 500, runs=1, samples=20)
    assert path.stat().st_size <= 500 and len(read_log(path)) > 3
    assert "log_megabytes" in complaints[0]


def test_a_full_disk_is_only_complained_of(tmp_path):
    complaints = []
    logs = LogFolder(tmp_path, 10**6, complaints.append)
    full = tmp_path / "run-full.jsonl"
    full.symlink_to("/dev/full")
    logs.add(full, {"kind": "run"})
    later = logs.begin()
    logs.close(patience=60)
    assert "No space left" in complaints[0] and read_log(later)


def test_a_disk_that_hangs_makes_nobody_wait(tmp_path):
    logs, hanging = LogFolder(tmp_path, 10**6, lambda _: None), tmp_path / "run-pipe.jsonl"
    os.mkfifo(hanging)  # opening it waits for a reader
    logs.add(hanging, {"kind": "run"})
    for _ in range(2 * MOST_WAITING):
        logs.add(tmp_path / "another", SAMPLE)
    logs.close(patience=0)
    assert read_log(hanging) == [{"kind": "run"}]


def test_a_log_that_a_crash_cut_short_is_read_and_another_file_is_not(tmp_path):
    (path,), _ = written(tmp_path, 10**6, runs=1, samples=3)
    path.write_bytes(path.read_bytes()[:-9])
    assert len(read_log(path)) == 3
    path.write_bytes(b"\xff,x,y\n1,2\n")
    with pytest.raises(RiemLfdError, match="not the log of a run"):
        read_log(path)
