"""NumPy, MATLAB, HDF5 and Parquet files, as their tools lay them out."""

import sys

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.io import savemat
from support.recordings import POSES, TABLE, TIMES, assert_is_the_motion, read

from riem_lfd_ros import DemonstrationError, load_demonstrations

WIDTHS = np.where(TIMES < 0.5, 0.08, 0.03)


@pytest.mark.parametrize("array", [TABLE, TABLE.T, np.asfortranarray(TABLE.astype(">f8"))])
def test_an_array_has_a_pose_in_each_row_or_column(tmp_path, array, caplog):
    np.save(tmp_path / "a.npy", array)
    np.savez(tmp_path / "a.npz", array)
    savemat(tmp_path / "a.mat", {"X": array.astype(float), "name": "take 3"}, do_compression=True)
    np.savetxt(tmp_path / "a.txt", array)
    demos = load_demonstrations(tmp_path)
    assert len(demos) == caplog.text.count("read as t,x,y,z,qx,qy,qz,qw") == 4
    for demo in demos:
        assert_is_the_motion(demo)


def test_other_arrays_are_left_out_and_mentioned_if_they_may_matter(tmp_path, caplog):
    others = {"image": np.zeros((50, 9, 9)), "K": np.eye(3), "force": np.zeros((500, 3))}
    np.savez(tmp_path / "a.npz", ee_pose=POSES.T, time=TIMES, gripper=WIDTHS[:9], **others)
    assert_is_the_motion(read(tmp_path / "a.npz"))
    assert "left out gripper (9), force (500 × 3), whose rows" in caplog.text


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


def test_no_pickle_is_ever_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([Trap()] * 50))
    (tmp_path / "a.pkl").write_bytes(b"")
    for name in ("a.npy", "a.pkl"):
        with pytest.raises(DemonstrationError, match=r"pickle.*ever load"):
            read(tmp_path / name)
    np.savez(tmp_path / "a.npz", table=TABLE, meta=np.array([Trap()] * 50))
    assert_is_the_motion(read(tmp_path / "a.npz"))


def test_records_stacks_and_cells_are_taken_apart(tmp_path):
    np.save(tmp_path / "records.npy", np.rec.fromarrays(TABLE.T, names="t,x,y,z,qx,qy,qz,qw"))
    np.save(tmp_path / "stack.npy", [TABLE] * 3)
    cells = np.array([{"pose": POSES.T, "t": TIMES, "dt": 0.02}] * 2)
    savemat(tmp_path / "cells.mat", {"demos": cells})
    log = np.array([{"time": t, "pose": pose} for t, pose in zip(TIMES, POSES, strict=True)])
    savemat(tmp_path / "log.mat", {"log": log})
    demos = load_demonstrations(tmp_path)
    assert [demo.name.partition("#")[2] for demo in demos] == ["1", "2", "", "", "0", "1", "2"]
    for demo in demos:
        assert_is_the_motion(demo)


def test_a_matlab_file_of_version_7_3_has_its_axes_reversed(tmp_path):
    quarter_turn = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1.0]])
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["pos"], file["R"] = POSES[:, :3].T, np.tile(quarter_turn.T, (50, 1, 1))
    with (tmp_path / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    expected = np.c_[POSES[:, :3], [[0, 0, 0.5**0.5, 0.5**0.5]] * 50]
    np.testing.assert_allclose(read(tmp_path / "a.mat").poses, expected, atol=1e-12)


def test_the_cells_of_version_7_3_are_episodes(tmp_path):
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["#refs#/a/pose"], file["#refs#/b/pose"] = TABLE, TABLE[:30]
        references = [[file[f"#refs#/{name}"].ref] for name in "ab"]
        file.create_dataset("demos", data=references, dtype=h5py.ref_dtype)
    with (tmp_path / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    first, second = load_demonstrations(tmp_path)
    assert_is_the_motion(first)
    assert len(second.poses) == 30


def test_a_lerobot_folder_gives_its_tables_and_two_fingers_a_width(tmp_path):
    for folder in ("meta", "data/chunk-000"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "meta/info.json").write_text("{}")
    states = np.c_[POSES, WIDTHS / 2, -WIDTHS / 2].tolist()
    table = pa.table({"observation.state": states, "timestamp": TIMES})
    pq.write_table(table, tmp_path / "data/chunk-000/episode_000000.parquet")
    assert_is_the_motion(demo := read(tmp_path, columns="x=1,qx=4,gripper=8"))
    np.testing.assert_allclose(demo.gripper, WIDTHS)


def test_robomimic_s_groups_are_episodes_and_its_fingers_a_width(tmp_path, caplog):
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        file["mask/train"] = np.array([b"demo_0"])
        for number in (10, 2, 0):
            for group, poses in (("obs", POSES), ("next_obs", POSES[::-1])):
                own = file.create_group(f"data/demo_{number}/{group}")
                own["robot0_eef_pos"], own["robot0_eef_quat"] = poses[:, :3], poses[:, 3:]
                own["robot0_gripper_qpos"] = np.c_[WIDTHS, -WIDTHS] / 2
                own["nut_pos"], own["nut_quat"] = np.split(np.tile(POSES[0], (50, 1)), [3], axis=1)
    with pytest.raises(DemonstrationError, match=r"obs/robot0_eef_quat.*--quaternion-order"):
        load_demonstrations(tmp_path)
    demos = load_demonstrations(tmp_path, quaternion_order="xyzw", sample_rate=50, objects="nut")
    assert [demo.name.partition("#")[2] for demo in demos] == ["demo_0", "demo_2", "demo_10"]
    for demo in demos:
        assert_is_the_motion(demo)
        np.testing.assert_allclose(demo.gripper, WIDTHS)
        np.testing.assert_allclose(demo.objects["nut"][-1], POSES[0])
    assert caplog.text.count("read the gripper's width") == 1


def test_groups_with_other_names_are_episodes_only_when_stated(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["all/robot0/pose"] = file["all/robot1/pose"] = POSES
    with pytest.raises(DemonstrationError, match="several poses"):
        load_demonstrations(tmp_path, quaternion_order="xyzw")
    assert len(load_demonstrations(tmp_path, quaternion_order="xyzw", columns="episode=all")) == 2


def test_lerobot_s_state_vector_needs_its_columns(tmp_path):
    states = np.tile(np.c_[POSES, WIDTHS], (2, 1)).tolist()
    states[60] = None
    columns = {
        "observation.image": [{"bytes": b"\x89PNG\0", "path": None}] * 100,
        "observation.state": states,
        "timestamp": np.tile(TIMES, 2),
        "episode_index": np.repeat([0, 1], 50),
    }
    pq.write_table(pa.table(columns), tmp_path / "a.parquet", row_group_size=30)
    with pytest.raises(DemonstrationError, match=r"1-8 observation.state.*Left out") as refusal:
        read(tmp_path / "a.parquet")
    assert "PNG" not in str(refusal.value)
    first, second = load_demonstrations(tmp_path, columns="x=observation.state,qx=4,gripper=8")
    assert_is_the_motion(first)
    np.testing.assert_allclose(first.gripper, WIDTHS)
    assert second.dropped_lines == (61,)


def test_parquet_s_structs_dates_and_texts_are_columns(tmp_path):
    poses = [
        {
            "position": dict(zip("xyz", p, strict=False)),
            "rot": dict(zip("xyzw", p[3:], strict=True)),
        }
        for p in POSES
    ]
    stamps = np.datetime64("2024-05-01", "ms") + (1000 * TIMES).round().astype("m8[ms]")
    columns = {"pose": poses, "time": stamps, "frame_id": ["base"] * 50}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    assert_is_the_motion(demo := read(tmp_path / "a.parquet"))
    assert demo.base_frame == "base"


@pytest.mark.parametrize(("name", "module"), [("a.h5", "h5py"), ("a.parquet", "pyarrow.parquet")])
def test_a_missing_extra_is_named(tmp_path, monkeypatch, name, module):
    (tmp_path / name).touch()
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(DemonstrationError, match=r"riem_lfd_ros\[datasets\]"):
        read(tmp_path / name)


@pytest.mark.parametrize("kind", ["npy", "npz", "mat", "h5", "parquet", "mcap.zstd", "bag", "bin"])
def test_a_damaged_file_is_refused_without_printing_its_bytes(tmp_path, kind):
    (tmp_path / f"a.{kind}").write_bytes(np.random.default_rng(0).bytes(30_000))
    with pytest.raises(DemonstrationError, match=r"cannot be read|neither a bag") as refusal:
        read(tmp_path / f"a.{kind}")
    assert str(refusal.value).isascii()
    assert "\\x" not in str(refusal.value)
