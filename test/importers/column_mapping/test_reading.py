"""Random motions, written in each form and each format, read back as they were."""

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat
from scipy.spatial.transform import Rotation
from support.recordings import HEADER, POSES, TABLE, TIMES, read, read_text, table_text

from riem_lfd_ros import DemonstrationError, load_demonstrations
from riem_lfd_ros.geometry.poses import angle_between


def transforms(positions, turns):
    matrices = np.tile(np.eye(4), (len(positions), 1, 1))
    matrices[:, :3, :3], matrices[:, :3, 3] = turns.as_matrix(), positions
    return matrices


def named(names, values):
    return dict(zip(names.split(), values.T, strict=True))


def flat(matrices):
    return matrices.reshape(len(matrices), -1)


# For each form: its arrays by name, from positions and rotations, and the options that it needs.
FORMS = {
    "quaternion": (lambda p, r: named("x y z qx qy qz qw", np.c_[p, r.as_quat()]), {}),
    "rx to rw": (lambda p, r: named("rx ry rz rw tx ty tz", np.c_[r.as_quat(), p]), {}),
    "scalar first": (
        lambda p, r: {"eef_pos": p, "eef_quat": np.roll(r.as_quat(), 1, axis=1)},
        {"quaternion_order": "wxyz"},
    ),
    "rpy": (lambda p, r: named("x y z roll pitch yaw", np.c_[p, r.as_euler("xyz")]), {}),
    "KUKA": (
        lambda p, r: named("X Y Z A B C", np.c_[1000 * p, r.as_euler("ZYX", degrees=True)]),
        {"columns": "yaw=A,pitch=B,roll=C", "unit": "mm", "angle_unit": "deg"},
    ),
    "ZYZ": (lambda p, r: {"pos": p, "euler": r.as_euler("ZYZ")}, {"orientation": "ZYZ"}),
    "rotvec": (lambda p, r: {"position": p, "axis_angle": r.as_rotvec()}, {}),
    "UR": (lambda p, r: {"actual_TCP_pose": np.c_[p, r.as_rotvec()]}, {"orientation": "rotvec"}),
    "3 × 3": (lambda p, r: {"pos": p, "rot": flat(r.as_matrix())}, {}),
    "3 × 4": (lambda p, r: {"M": flat(transforms(p, r)[:, :3])}, {}),
    "4 × 4 by rows": (lambda p, r: {"T": flat(transforms(p, r))}, {}),
    "4 × 4 by columns": (lambda p, r: {"O_T_EE": flat(transforms(p, r).transpose(0, 2, 1))}, {}),
    "stated": (
        lambda p, r: {"state": np.c_[r.as_quat(), p]},
        {"columns": {"qx": "state", "x": "state[4]"}},
    ),
}


def as_csv(path, arrays):
    names = [
        name if values.ndim == 1 else f"{name}_{k}"
        for name, values in arrays.items()
        for k in range(values[0].size)
    ]
    path.write_text(table_text(np.column_stack(list(arrays.values())), ",".join(names)))


def as_list_cells(path, arrays):
    rows = zip(*(values.tolist() for values in arrays.values()), strict=True)
    lines = [";".join(arrays), *(";".join(map(str, row)) for row in rows)]
    path.write_text("\n".join(lines))


def as_hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


FORMATS = {
    "numbered.csv": as_csv,
    "lists.txt": as_list_cells,
    "arrays.npz": lambda path, arrays: np.savez_compressed(path, **arrays),
    "columns.mat": lambda path, arrays: savemat(path, {k: v.T for k, v in arrays.items()}),
    "groups.h5": as_hdf5,
    "lists.parquet": lambda path, arrays: pq.write_table(
        pa.table({name: values.tolist() for name, values in arrays.items()}), path
    ),
}


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=3)
@given(seed=st.integers(0, 2**32 - 1), count=st.integers(18, 40))
def test_a_random_motion_reads_back_from_every_format(tmp_path_factory, form, seed, count):
    random = np.random.default_rng(seed)
    positions = random.uniform(-1, 1, (count, 3))
    turns = Rotation.from_quat(random.normal(size=(count, 4)))
    times = np.r_[0, np.cumsum(random.uniform(1e-3, 0.1, count - 1))]
    widths = random.uniform(0, 0.08, count)
    make, options = FORMS[form]
    for name, write in FORMATS.items():
        path = tmp_path_factory.getbasetemp() / name
        write(path, {"time": times, **make(positions, turns), "gripper": widths})
        demo = read(path, **options)
        np.testing.assert_allclose(demo.poses[:, :3], positions, atol=1e-9, err_msg=name)
        assert angle_between(demo.poses[:, 3:], turns.as_quat()).max() < 1e-6, name
        np.testing.assert_allclose(demo.times, times, atol=1e-9, err_msg=name)
        np.testing.assert_allclose(demo.gripper, widths, atol=1e-9, err_msg=name)


def test_roll_pitch_and_yaw_turn_about_the_fixed_axes_in_that_order(tmp_path):
    row = "0.4,0,0.2,90,0,90\n"
    demo = read_text(tmp_path, "x,y,z,roll [deg],pitch [deg],yaw [deg]\n" + 2 * row)
    np.testing.assert_allclose(demo.poses[0, 3:], [0.5, 0.5, 0.5, 0.5])  # x to y, y to z, z to x


def test_one_refusal_asks_for_every_unit(tmp_path):
    angles = Rotation.from_quat(POSES[:, 3:]).as_euler("xyz", degrees=True)
    table = np.c_[1000 * POSES[:, :3], angles, TIMES < 0.5]
    text = table_text(table, "x,y,z,roll,pitch,yaw,gripper")
    with pytest.raises(DemonstrationError, match=r"--unit mm.*--angle-unit deg.*--gripper-range"):
        read_text(tmp_path, text)
    demo = read_text(tmp_path, text, unit="mm", angle_unit="deg", gripper_range=(1, 0))
    assert angle_between(demo.poses[:, 3:], POSES[:, 3:]).max() < 1e-9


def test_small_angles_beside_millimetres_are_not_taken_for_radians(tmp_path):
    text = table_text(np.c_[1000 * POSES[:, :3], POSES[:, 3:6]], "x,y,z,roll,pitch,yaw")
    with pytest.raises(DemonstrationError, match="degrees or radians"):
        read_text(tmp_path, text, unit="mm")


def test_a_tracker_s_blank_row_of_angles_is_dropped(tmp_path):
    table = np.c_[POSES[:, :3], np.zeros((50, 3))]
    table[7] = 0
    assert read_text(tmp_path, table_text(table, "x,y,z,roll,pitch,yaw")).dropped_lines == (9,)
    from_origin = np.c_[POSES[:, :3] - POSES[0, :3], np.zeros((50, 3))]
    assert read_text(tmp_path, table_text(from_origin, "x,y,z,roll,pitch,yaw")).dropped_lines == ()


@pytest.mark.parametrize(("column", "options"), [("episode_index", {}), ("k", {"episode": "k"})])
def test_an_episode_column_makes_several_demonstrations(tmp_path, column, options):
    parts = [np.c_[np.full(count, k), TABLE[:count]] for k, count in ((2, 50), (10, 20), (3, 30))]
    (tmp_path / "a.csv").write_text(table_text(np.concatenate(parts), f"{column},{HEADER}"))
    demos = load_demonstrations(tmp_path / "a.csv", columns=options)
    assert [demo.name for demo in demos] == [f"{tmp_path}/a.csv#{k}" for k in (2, 10, 3)]
    for demo, part in zip(demos, parts, strict=True):
        np.testing.assert_allclose(np.c_[demo.times, demo.poses], part[:, 1:], atol=1e-12)
    with pytest.raises(DemonstrationError, match=r"time runs back.*--columns episode="):
        read(tmp_path / "a.csv", columns={"episode": None})


def test_a_flawed_episode_is_named(tmp_path):
    table = np.c_[np.arange(50) // 49, TABLE]
    with pytest.raises(DemonstrationError, match="episode 1: a motion needs at least two"):
        read_text(tmp_path, table_text(table, f"episode,{HEADER}"))


def test_a_row_of_totals_is_no_episode(tmp_path):
    table = np.c_[np.arange(50) // 25, TABLE]
    (tmp_path / "a.csv").write_text(table_text(table, f"run,{HEADER}") + "Total" + ",9" * 8)
    assert [demo.dropped_lines for demo in load_demonstrations(tmp_path)] == [(), (52,)]


def test_a_bad_cell_of_a_matrix_is_named(tmp_path):
    text = table_text(flat(transforms(POSES[:, :3], Rotation.from_quat(POSES[:, 3:]))), "")
    with pytest.raises(DemonstrationError, match=r"line 1, column 4: '0\.4m'"):
        read_text(tmp_path, text.replace(",0.4,", ",0.4m,", 1))
