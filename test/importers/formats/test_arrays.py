"""Which arrays of a file are one recording, and which are several."""

import h5py
import numpy as np
import pytest
from scipy.io import savemat
from scipy.spatial.transform import Rotation
from support.recordings import POSES, TIMES, assert_is_the_motion, read

from riem_lfd_ros import DemonstrationError, load_demonstrations
from riem_lfd_ros.geometry.poses import pose_distance

PLACES, TURNS = POSES[:, :3], POSES[:, 3:]
MATRICES = np.tile(np.eye(4), (50, 1, 1))
MATRICES[:, :3, :3], MATRICES[:, :3, 3] = Rotation.from_quat(TURNS).as_matrix(), PLACES


def cells(*values):
    row = np.empty(len(values), object)
    for k, value in enumerate(values):
        row[k] = value
    return row


def write(path, arrays):
    if path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.update(arrays)
    elif path.suffix == ".mat":
        savemat(path, arrays)
    else:
        np.savez(path, **arrays)
    return path


# For each layout: how many times it holds the motion, and its arrays beside the times.
LAYOUTS = {
    "parallel cells.mat": (2, {"pos": cells(PLACES.T, PLACES.T), "quat": cells(TURNS.T, TURNS.T)}),
    "a transform in each cell.mat": (1, {"T": cells(*MATRICES)}),
    "transforms on the last axis.mat": (1, {"T": MATRICES.transpose(1, 2, 0)}),
    "columns stacked last.mat": (3, {"demos": np.stack([POSES.T] * 3, axis=2)}),
    "rows stacked last.mat": (2, {"demos": np.stack([POSES] * 2, axis=2)}),
    "rows stacked first.mat": (3, {"demos": np.stack([POSES] * 3)}),
    "columns stacked first.npz": (2, {"demos": np.stack([POSES.T] * 2)}),
    "two stacks.npz": (3, {"pos": np.stack([PLACES] * 3), "quat": np.stack([TURNS] * 3)}),
    "stacked transforms.npz": (2, {"T": np.stack([MATRICES] * 2)}),
    "prefixes.npz": (2, {"demo_0_pose": POSES, "demo_1_pose": POSES}),
    "numbered cameras.h5": (1, {"pose": POSES, "camera/0/depth": TIMES, "camera/1/depth": TIMES}),
    "nested.h5": (2, {"0/demo_0/pose": POSES, "0/demo_1/pose": POSES, "mean/pose": POSES[::-1]}),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_recording_is_found_and_shares_the_times(tmp_path, name):
    count, arrays = LAYOUTS[name]
    path = write(tmp_path / name, arrays | {"t": TIMES})
    demos = load_demonstrations(path, quaternion_order="xyzw")
    assert len(demos) == count
    for demo in demos:
        assert pose_distance(demo.poses, POSES).max() < 1e-6
        np.testing.assert_allclose(demo.times, TIMES)


@pytest.mark.parametrize(
    ("name", "first", "second"), [("a.npz", "arr_0", "arr_1"), ("a.h5", "left/pose", "right/pose")]
)
def test_a_shorter_recording_is_not_left_out_in_silence(tmp_path, name, first, second):
    path = write(tmp_path / name, {first: POSES, second: POSES[:30]})
    with pytest.raises(DemonstrationError, match=r"differ in length.*--columns episode=GROUP"):
        load_demonstrations(path, quaternion_order="xyzw")
    demos = load_demonstrations(path, quaternion_order="xyzw", columns="episode=/")
    assert [len(demo.poses) for demo in demos] == [50, 30]
    chosen = read(path, quaternion_order="xyzw", orientation="quaternion", columns={"x": second})
    np.testing.assert_allclose(chosen.poses, POSES[:30])


def test_a_motion_in_a_plane_takes_no_third_column_from_the_next_array(tmp_path):
    demo = {"pos": PLACES[:, :2].T, "t": TIMES, "vel": PLACES[:, :2].T, "dt": 0.02}
    path = write(tmp_path / "a.mat", {"demos": cells(demo, demo)})
    for columns in ("", "x=pos"):
        with pytest.raises(DemonstrationError, match=r"z=none.*1-2 pos"):
            load_demonstrations(path, columns=columns, fixed_orientation=(1, 0, 0, 0))
    _, last = load_demonstrations(path, columns="x=pos,z=none", fixed_orientation=(1, 0, 0, 0))
    np.testing.assert_allclose(last.poses, np.c_[PLACES[:, :2], [[0, 1, 0, 0, 0]] * 50])


def test_a_pose_that_is_kept_twice_needs_no_choice(tmp_path):
    arrays = {"ee_pos": PLACES, "ee_quat": TURNS, "ee_states": POSES, "t": TIMES}
    assert_is_the_motion(read(write(tmp_path / "a.h5", arrays), quaternion_order="xyzw"))


@pytest.mark.parametrize("per_second", [10**3, 10**6, 10**9])
@pytest.mark.parametrize("options", [{}, {"columns": {"t": "stamp"}}])
def test_a_stamp_of_two_columns_is_seconds_and_their_fraction(tmp_path, per_second, options):
    ticks = np.rint((TIMES + 0.5) * per_second).astype(int) + 1_700_000_000 * per_second
    stamp = np.column_stack(divmod(ticks, per_second))
    assert_is_the_motion(
        read(write(tmp_path / "a.npz", {"stamp": stamp, "pose": POSES}), **options)
    )


@pytest.mark.parametrize(
    "labels",
    [
        cells("pour", "stir"),
        cells(np.ones(100), np.ones(100)),
        cells(*[np.arange(30)] * 5),
        cells(*[cells(np.arange(20), np.arange(25))] * 2),
    ],
    ids=["words", "longer", "more", "nested"],
)
def test_a_cell_of_labels_does_not_hide_the_cell_of_poses(tmp_path, labels):
    path = write(tmp_path / "a.mat", {"labels": labels, "data": cells(POSES, POSES.T)})
    first, second = load_demonstrations(path)
    assert_is_the_motion(first, timed=False)
    assert_is_the_motion(second, timed=False)
