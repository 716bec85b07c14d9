"""Objects in demonstrations and in their files."""

import numpy as np
import pytest
from support.recordings import POSES, TIMES, assert_is_the_motion, read, read_text

from riem_lfd_ros import Demonstration, DemonstrationError
from riem_lfd_ros.demonstrations.writing import write_csv

NUT = np.array([0.5, 0.1, 0.02, 0, 0, 0.6, 0.8])
HIDDEN = np.where((TIMES > 0.2)[:, None] & (TIMES < 0.5)[:, None], np.nan, POSES[::-1])


def seen_once(pose):
    return np.r_[[pose], np.full((49, 7), np.nan)]


def test_one_pose_is_where_the_object_lay_at_the_first_row():
    demo = Demonstration(POSES, objects={"nut": list(NUT * 1.01)})
    np.testing.assert_allclose(demo.objects["nut"], seen_once([*NUT[:3] * 1.01, *NUT[3:]]))


def test_a_row_that_is_no_pose_is_unseen():
    given = np.tile(NUT, (50, 1))
    given[1], given[2, 0], given[3, 4] = 0, np.nan, np.inf
    unseen = np.isnan(Demonstration(POSES, objects={"nut": given}).objects["nut"])
    assert unseen[1:4].all()
    assert unseen.sum() == 21
    assert not given[1].any()


@pytest.mark.parametrize(
    ("objects", "reason"),
    [
        ({"nut": NUT[:3]}, r"50 rows .* shape \(3,\)"),
        ({"nut": POSES[:10]}, r"shape \(10, 7\)"),
        ({"nut": [0, 0, 0, 1, 2, 2, 0]}, "length 3, not 1"),
        ({"nut": "here"}, "array of numbers"),
        ({"a,b": NUT}, "cannot name an object"),
        ({3: NUT}, "cannot name an object"),
        ([NUT], "must be a dict"),
        ({f"o{k}": NUT for k in range(65)}, "limit of 64"),
    ],
)
def test_wrong_objects_are_refused(objects, reason):
    with pytest.raises(DemonstrationError, match=reason):
        Demonstration(POSES, objects=objects)


@pytest.mark.parametrize("name", ["nut", "banana", "Tag36h11:0", "cam/red block", "a.x", "time"])
def test_a_csv_file_keeps_objects(tmp_path, name):
    objects = {name: NUT, "peg": HIDDEN}
    write_csv(Demonstration(POSES, TIMES, objects=objects), tmp_path / "a.csv")
    lines = (tmp_path / "a.csv").read_text().splitlines()
    assert lines[0].split(",")[8:10] == [f"object.{name}.x", f"object.{name}.y"]
    assert lines[15].endswith("," * 14)
    demo = read(tmp_path / "a.csv")
    assert_is_the_motion(demo)
    assert list(demo.objects) == [name, "peg"]
    np.testing.assert_allclose(demo.objects[name], seen_once(NUT), atol=1e-9)
    np.testing.assert_allclose(demo.objects["peg"], HIDDEN, atol=1e-9)


def test_an_object_seen_only_on_a_dropped_row_is_kept(tmp_path):
    poses = np.r_[np.zeros((1, 7)), POSES[1:]]
    write_csv(Demonstration(poses, TIMES, objects={"nut": NUT}), tmp_path / "a.csv")
    np.testing.assert_allclose(read(tmp_path / "a.csv").objects["nut"], seen_once(NUT)[:-1])


def test_an_object_with_too_few_columns_is_refused(tmp_path):
    with pytest.raises(DemonstrationError, match=r"'nut' has no column for .*qw"):
        read_text(tmp_path, "x,y,z,qx,qy,qz,qw,object.nut.x\n" + "0,0,0,0,0,0,1,0\n" * 2)


def test_a_header_in_capitals_names_the_same_object(tmp_path):
    write_csv(Demonstration(POSES, TIMES, objects={"nut": NUT}), tmp_path / "a.csv")
    assert list(read_text(tmp_path, (tmp_path / "a.csv").read_text().upper()).objects) == ["nut"]
