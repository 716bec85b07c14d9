"""Recordings of joints, against the closed form of a lift that carries a planar arm."""

import numpy as np
import pytest
from support.recordings import TIMES, BagWriter, read, read_text, table_text

from riem_lfd_ros import DemonstrationError
from riem_lfd_ros.geometry.poses import angle_between

pytest.importorskip("pinocchio")

NAMES = ["lift", "shoulder", "elbow"]
JOINTS = np.c_[0.1 + 0.2 * TIMES, 0.5 - TIMES, 4 * TIMES]


def joint(name, kind, parent, child, x):
    return (
        f'<link name="{child}"/><joint name="{name}" type="{kind}"><parent link="{parent}"/>'
        f'<child link="{child}"/><origin xyz="{x} 0 0"/><axis xyz="0 0 1"/>'
        '<limit lower="-1" upper="1" effort="1" velocity="1"/></joint>'
    )


@pytest.fixture
def urdf(tmp_path):
    joints = [
        joint("lift", "prismatic", "base", "slide", 0),
        joint("shoulder", "revolute", "slide", "upper", 0),
        joint("elbow", "continuous", "upper", "fore", 0.4),
        joint("mount", "fixed", "fore", "tool", 0.3),
        joint("bracket", "fixed", "base", "camera", 1),
    ]
    path = tmp_path / "arm.urdf"
    path.write_text(f'<robot name="arm"><link name="base"/>{"".join(joints)}</robot>')
    return path


def assert_is_the_arm(demo, base_x=0):
    lift, first, both = JOINTS[:, 0], JOINTS[:, 1], JOINTS[:, 1] + JOINTS[:, 2]
    tip = 0.4 * np.exp(1j * first) + 0.3 * np.exp(1j * both)
    np.testing.assert_allclose(
        demo.poses[:, :3], np.c_[tip.real - base_x, tip.imag, lift], atol=1e-9
    )
    turns = np.c_[0 * both, 0 * both, np.sin(both / 2), np.cos(both / 2)]
    assert angle_between(demo.poses[:, 3:], turns).max() < 1e-9


TABLES = {
    "bare": (table_text(JOINTS, ""), {}),
    "named": (table_text(JOINTS[:, ::-1], "elbow_pos,shoulder_pos,lift_pos"), {}),
    "numbered": (
        table_text(
            np.c_[JOINTS / 2, JOINTS],
            ",".join(f"{kind}_q_{k}" for kind in ("target", "actual") for k in range(3)),
        ),
        {},
    ),
    "stated": (table_text(np.c_[TIMES, JOINTS], ""), {"columns": "t=1,joints=2"}),
    "degrees": (table_text(JOINTS * [1, 180 / np.pi, 180 / np.pi], ""), {"angle_unit": "deg"}),
    "rostopic": (
        table_text(
            np.c_[np.tile(np.array(NAMES[::-1], object), (50, 1)), JOINTS[:, ::-1]],
            ",".join(f"field.{kind}{k}" for kind in ("name", "position") for k in range(3)),
        ),
        {},
    ),
}


@pytest.mark.parametrize("form", TABLES)
def test_a_table_of_joints_gives_the_tool_s_poses(tmp_path, urdf, form):
    text, options = TABLES[form]
    demo = read_text(tmp_path, text, urdf=urdf, tool_frame="tool", **options)
    assert_is_the_arm(demo)
    assert (demo.base_frame, demo.tool_frame) == ("base", "tool")


def test_a_bag_of_joints_asks_for_a_urdf_and_may_be_read_in_any_link(tmp_path, urdf):
    with BagWriter(tmp_path, "mcap") as bag:
        for t, joints in zip(TIMES, JOINTS, strict=True):
            bag.write("/joint_states", t, bag.joints(1 + t, ["wheel"], [t]))
            bag.write("/joint_states", t, bag.joints(1 + t, NAMES[::-1], joints[::-1]))
    with pytest.raises(DemonstrationError, match=r"elbow, shoulder, lift.*--urdf FILE"):
        read(bag.path)
    demo = read(bag.path, urdf=urdf, base_frame="camera", tool_frame="tool")
    assert_is_the_arm(demo, base_x=1)
    np.testing.assert_allclose(demo.times, TIMES, atol=1e-6)
    assert demo.dropped_lines == ()


@pytest.mark.parametrize(
    ("text", "options", "reason"),
    [
        (table_text(JOINTS, ""), {"tool_frame": ""}, "choose --tool-frame from base, .*tool"),
        (table_text(JOINTS, ""), {"tool_frame": "camera"}, "joints must lead from 'base'"),
        (table_text(JOINTS, ""), {"urdf": "missing.urdf"}, "missing.urdf: No such file"),
        (table_text(JOINTS, ""), {"urdf": __file__}, "not a valid URDF"),
        (table_text(JOINTS[:, ::-1], ""), {}, "lift is at 1.96, outside the URDF's -1 to 1"),
        (table_text(np.c_[TIMES, JOINTS], ""), {}, "--columns joints=COLUMN"),
        (TABLES["degrees"][0], {}, "--angle-unit deg"),
    ],
)
def test_joints_that_do_not_fit_the_urdf_are_refused(tmp_path, urdf, text, options, reason):
    with pytest.raises(DemonstrationError, match=reason):
        read_text(tmp_path, text, **{"urdf": urdf, "tool_frame": "tool"} | options)
