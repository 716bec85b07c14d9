import math

import pytest
from support.pose_source import sliding_pose
from support.recordings import read

from riem_lfd_ros.demonstrations.recording import move_aside
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.ros.recorder import take as recorder_take
from riem_lfd_ros.ros.recorder.take import Sample, Take


def sample(number, **changes):
    return Sample(tuple(sliding_pose(number)), "base", number * 10**7, 0, None)._replace(**changes)


@pytest.fixture
def take(tmp_path):
    take = Take(tmp_path, [sample(101), sample(102)], "tcp", None, stamped=True)
    yield take
    take.file.close()


def test_without_message_numbers_the_missed_count_comes_from_the_stamps(take):
    for number in [*range(103, 120), *range(220, 230)]:
        take.add(sample(number), None)
    take.file.flush()
    assert take.summary().endswith("1.28 s, 29 samples, about 100 missed, longest gap 1.0 s")


def test_a_source_that_was_only_late_has_missed_nothing(take):
    for number in range(103, 200):
        late = 150 * 10**7 + number if 120 < number <= 150 else number * 10**7
        take.add(sample(number, stamp=late), None)
    assert take.missed == 0


def test_invalid_unstamped_and_late_samples_are_counted_and_not_written(take):
    for bad in (sample(103, pose=(math.nan,) * 7), sample(104, stamp=0), sample(100)):
        take.add(bad, None)
    take.add(sample(105), None)
    take.file.flush()
    assert "3 invalid or out of order" in take.summary()
    assert read(take.file.path).times.tolist() == [0, 0.01, 0.04]


def test_a_recording_ends_where_it_would_become_unreadable(take, monkeypatch):
    with pytest.raises(DemonstrationError, match="from 'base' to 'map'"):
        take.add(sample(103, frame="map"), None)
    monkeypatch.setattr(recorder_take, "MAX_SAMPLES", 2)
    with pytest.raises(DemonstrationError, match="limit of 2 samples"):
        take.add(sample(103), None)


def test_moving_aside_keeps_an_older_file_of_the_same_name(tmp_path):
    for text in ("first", "second"):
        (tmp_path / "demo_001.csv").write_text(text)
        move_aside(tmp_path / "demo_001.csv")
    assert {path.read_text() for path in (tmp_path / "discarded").iterdir()} == {"first", "second"}
