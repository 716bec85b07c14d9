import math

import numpy as np
import pytest
from support.pose_source import sliding_pose
from support.recordings import read

from riem_lfd_ros.demonstrations.recording import move_aside
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.ros.recorder.recording import Recording, Sample


def sample(number, **changes):
    return Sample(tuple(sliding_pose(number)), "base", number * 10**7, 0, None)._replace(**changes)


@pytest.fixture
def recording(tmp_path):
    recording = Recording(tmp_path, [sample(101), sample(102)], "tcp", None, stamped=True)
    yield recording
    recording.close()


def test_without_message_numbers_the_missed_count_comes_from_the_stamps(recording):
    for number in [*range(103, 120), *range(220, 230)]:
        recording.add(sample(number), None)
    recording.flush()
    assert recording.summary().endswith("1.28 s, 29 samples, about 100 missed, longest gap 1.0 s")


def test_a_source_that_was_only_late_has_missed_nothing(recording):
    for number in range(103, 200):
        late = 150 * 10**7 + number if 120 < number <= 150 else number * 10**7
        recording.add(sample(number, stamp=late), None)
    assert recording.missed == 0


def test_invalid_unstamped_and_late_samples_are_counted_and_not_written(recording):
    for bad in (sample(103, pose=(math.nan,) * 7), sample(104, stamp=0), sample(100)):
        recording.add(bad, None)
    recording.add(sample(105), None)
    recording.flush()
    assert "3 invalid or out of order" in recording.summary()
    assert read(recording.file.path).times.tolist() == [0, 0.01, 0.04]


def test_a_recording_ends_where_it_would_become_unreadable(recording, monkeypatch):
    with pytest.raises(DemonstrationError, match="from 'base' to 'map'"):
        recording.add(sample(103, frame="map"), None)
    monkeypatch.setattr("riem_lfd_ros.ros.recorder.recording.MAX_SAMPLES", 2)
    with pytest.raises(DemonstrationError, match="limit of 2 samples"):
        recording.add(sample(103), None)


def test_a_sighting_goes_into_the_one_row_of_its_moment(tmp_path):
    poses = [np.array(sliding_pose(number)) for number in range(4)]
    first, objects = [sample(1000), sample(1001)], {"nut": None, "peg": poses[0], "lid": None}
    recording = Recording(tmp_path, first, "tcp", 0.08, True, objects)
    recording.see("nut", poses[1], 1001 * 10**7)
    for number in range(1002, 1100):
        recording.add(sample(number), 0.08)
        recording.flush()
    recording.see("nut", poses[2], 1070 * 10**7 + 10**6)  # 0.3 s late
    recording.see("nut", poses[3], 10**18)  # on another clock
    assert recording.unseen == ["lid"]
    recording.close()
    tracks = read(recording.file.path).objects
    seen = {name: np.flatnonzero(~np.isnan(track[:, 0])).tolist() for name, track in tracks.items()}
    assert seen == {"nut": [2, 70, 99], "peg": [0], "lid": []}
    np.testing.assert_allclose(tracks["nut"][seen["nut"]], poses[1:])


def test_a_wrench_goes_into_the_rows_of_its_moment_though_it_comes_late(tmp_path):
    push = np.array([1.0, 0, 0, 0, 0, 0])
    recording = Recording(
        tmp_path, [sample(1000), sample(1001)], "tcp", None, True, wrench=0 * push
    )
    for number in range(1002, 1200):
        recording.add(sample(number), None)
        if 1020 < number < 1170:
            recording.feel([((number - 20) * 10**7, (number - 1020) * push)])
        recording.flush()
    recording.close()
    forces = read(recording.file.path).wrenches[:, 0]
    assert forces[2:150].tolist() == list(range(2, 150)) and np.isnan(forces[160:]).all()


def test_moving_aside_keeps_an_older_file_of_the_same_name(tmp_path):
    for text in ("first", "second"):
        (tmp_path / "demo_001.csv").write_text(text)
        move_aside(tmp_path / "demo_001.csv")
    assert {path.read_text() for path in (tmp_path / "discarded").iterdir()} == {"first", "second"}
