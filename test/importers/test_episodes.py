"""Choosing among the episodes of a LeRobot data set."""

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy.spatial.transform import Rotation
from support.recordings import POSES, TIMES, riem_lfd

from riem_lfd_ros import DemonstrationError, load_demonstrations
from riem_lfd_ros.geometry.poses import pose_distance

TASKS = [0, 1, 0, 0, 1]
OPTIONS = {"columns": {"x": "observation.state"}, "orientation": "rotvec"}


@pytest.fixture(params=[[range(5)], [[k] for k in range(5)]], ids=["one file", "a file each"])
def dataset(request, tmp_path):
    (tmp_path / "set/data/chunk-000").mkdir(parents=True)
    (tmp_path / "set/meta").mkdir()
    (tmp_path / "set/meta/info.json").write_text("{}")
    state = np.c_[POSES[:, :3], Rotation.from_quat(POSES[:, 3:]).as_rotvec()]
    for number, episodes in enumerate(request.param):
        rows = [
            {"observation.state": row, "timestamp": t, "episode_index": k, "task_index": TASKS[k]}
            for k in episodes
            for t, row in zip(TIMES[: 40 + k], state.tolist(), strict=False)
        ]
        path = tmp_path / f"set/data/chunk-000/file-{number}.parquet"
        parquet.write_table(pa.Table.from_pylist(rows), path)
    return tmp_path / "set"


def test_several_tasks_are_not_mixed_in_silence(dataset, caplog):
    with pytest.raises(DemonstrationError, match=r"task 0 \(0, 2, 3\), task 1 \(1, 4\); choose"):
        load_demonstrations(dataset, **OPTIONS)
    assert len(load_demonstrations(dataset, episodes=range(5), **OPTIONS)) == 5
    assert "2 tasks" in caplog.text


@pytest.mark.parametrize("episodes", ["0,2-3", [0, 2, 3], np.array([3, 2, 0]), ["0", "2-3"]])
def test_episodes_are_chosen_by_number(dataset, episodes, caplog):
    demos = load_demonstrations(dataset, episodes=episodes, **OPTIONS)
    assert [len(demo.poses) for demo in demos] == [40, 42, 43] and "tasks" not in caplog.text
    assert pose_distance(demos[0].poses, POSES[:40]).max() < 1e-6


@pytest.mark.parametrize(
    ("episodes", "reason"), [("0,7", "7 names no episode; there are 0, 1, 2"), ([], "names none")]
)
def test_a_choice_of_nothing_is_refused(dataset, episodes, reason):
    with pytest.raises(DemonstrationError, match=reason):
        load_demonstrations(dataset, episodes=episodes, **OPTIONS)


def test_the_manuals_command_converts_the_chosen_episodes(dataset):
    options = "--columns x=observation.state --orientation rotvec --episodes 1,4 --out demos"
    done = riem_lfd("convert", dataset, *options.split(), cwd=dataset.parent)
    assert done.returncode == 0, done.stderr
    assert [len(demo.poses) for demo in load_demonstrations(dataset.parent / "demos")] == [41, 44]
