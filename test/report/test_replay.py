"""`riem-lfd replay`, and its page in a browser."""

import subprocess
import sys

import numpy as np
import pytest
from support.browser import opened

from riem_lfd_ros.errors import RiemLfdError
from riem_lfd_ros.execution.run_log import LogFolder, read_log
from riem_lfd_ros.report.replay import replay_data, save_replay

NAME = "</script><b>part"
TIMES = np.linspace(0, 2, 21)
TOOL = np.array([[0.4 + 0.1 * t, 0.0, 0.2, 1, 0, 0, 0] for t in TIMES])
PARTS = np.array([[0.5, y, 0.02, 0, 0, 0, 1] for y in (-0.1, 0.1)])


@pytest.fixture
def log(tmp_path):
    logs = LogFolder(tmp_path / "runs", 10**6, pytest.fail)
    path = logs.begin(time=0.0, skill="pick", given={"target": PARTS[0]})
    plan = {"times": TIMES, "poses": TOOL, "key_poses": {"end": TOOL[-1]}}
    logs.add(path, {"kind": "plan", "time": 0.0, **plan})
    for k, (time, pose) in enumerate(zip(TIMES, TOOL, strict=True)):
        seen = {"name": NAME, "stamp": time, "poses": np.roll(PARTS, k, axis=0)}
        logs.add(path, {"kind": "detection", "time": time, **seen})
        logs.add(path, {"kind": "tool", "time": time, "pose": pose, "width": 0.08})
    logs.add(path, {"kind": "result", "time": 2.0, "text": f"{NAME} is off", "succeeded": False})
    logs.close(patience=60)
    return path


def test_parts_that_come_in_any_order_are_drawn_each_as_itself(log):
    _, *parts = replay_data(read_log(log))["recordings"]
    assert [np.unique(part["positions"], axis=0).tolist() for part in parts] == [
        [position] for position in PARTS[:, :3].tolist()
    ]


def test_a_damaged_log_is_named(log, tmp_path):
    log.write_text(log.read_text().replace('"poses"', '"other"'))
    with pytest.raises(RiemLfdError, match="is damaged"):
        save_replay(log, tmp_path / "run.html")


@pytest.mark.slow
def test_the_command_shows_a_folders_latest_run(log, tmp_path):
    command = [sys.executable, "-m", "riem_lfd_ros", "replay", log.parent]
    subprocess.run([*command, "--out", tmp_path / "run.html"], check=True)
    with opened(tmp_path / "run.html") as page:
        assert page.inner_text("#verdict") == f"{NAME} is off"
        page.fill("#slider", "20")
        assert "2.00 s, at 0.600 0.000 0.200 m" in page.inner_text("#now")
