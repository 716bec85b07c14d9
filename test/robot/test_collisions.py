"""Links against each other, and the limits that an FR3 has beyond its URDF."""

from functools import cache

import coal
import numpy as np
import pinocchio as pin
import pytest
import yaml
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support.arm import BASE, HOME, TOOL, panda, panda_urdf

from riem_lfd_ros.execution.follower.joint_solver import JointSolver
from riem_lfd_ros.files import share_directory
from riem_lfd_ros.robot.arm import Arm
from riem_lfd_ros.robot.collisions import Links
from riem_lfd_ros.robot.motion import JointCurve
from riem_lfd_ros.robot.self_collisions import SELF_MARGIN
from riem_lfd_ros.robot.settings import FollowerSettings
from riem_lfd_ros.robot.shapes import convex_shapes

FOLDED = np.array([0.0, 0.0, 0.0, -3.05, 0.0, 1.2, 0.8])


@cache
def fr3():
    """The Panda has an FR3's dimensions."""
    urdf = panda_urdf().read_text().replace('"panda_', '"fr3_')
    return Arm(urdf, "fr3_link0", "fr3_hand_tcp", panda_urdf().parents)


@cache
def hulls():
    """Those of the base and shoulder, paired with those of the wrist and hand."""
    geometry = convex_shapes(panda())
    joints = [shape.parentJoint for shape in geometry.geometryObjects]
    for low in np.flatnonzero(np.less(joints, 3)).tolist():
        for high in np.flatnonzero(np.greater(joints, 4)).tolist():
            geometry.addCollisionPair(pin.CollisionPair(low, high))
    return geometry, geometry.createData(), Links(panda())


def gap(joints):
    geometry, scratch, _ = hulls()
    nearest = pin.computeDistances(panda().model, panda().data, geometry, scratch, joints)
    return scratch.distanceResults[nearest].min_distance


def move(start, end):
    ends = np.array([start, end])
    return JointCurve(np.array([0.0, 1.0]), ends, 0 * ends, 0 * ends).at(np.linspace(0, 1, 30))


@settings(max_examples=20)
@given(st.integers(0, 2**32))
def test_striding_finds_the_self_contact_that_a_dense_check_finds(seed):
    spread = np.array([1, 0.6, 0.6, 0, 0.3, 0.2, 1])
    curve = move(HOME, FOLDED + spread * np.random.default_rng(seed).uniform(-1, 1, 7))
    contact = hulls()[2].self_contact(curve)
    times = np.linspace(0, contact.time if contact else 1, 60)
    gaps = [gap(joints) for joints in curve.at(times).positions]
    assert min(gaps) > SELF_MARGIN - 0.002
    assume(contact and contact.description[-1] in "012")
    assert gaps[-1] < SELF_MARGIN + 1e-4


def test_a_hull_needs_no_qhull_in_coal_and_holds_its_mesh(monkeypatch):
    monkeypatch.delattr(coal.BVHModelBase, "buildConvexHull")
    arm = Arm.load(panda_urdf(), BASE, TOOL)
    directions = np.random.default_rng(0).normal(size=(3, 50))
    pairs = zip(arm.geometry.geometryObjects, convex_shapes(arm).geometryObjects, strict=True)
    meshes = [(a.geometry, b.geometry) for a, b in pairs if isinstance(b.geometry, coal.Convex)]
    assert len(meshes) >= 9
    for mesh, hull in meshes:
        extents = [(points @ directions).max(axis=0) for points in (mesh.vertices(), hull.points())]
        assert extents[0] == pytest.approx(extents[1], abs=1e-6)


def test_an_fr3_is_kept_from_its_self_collision_reflex():
    links, curve = Links(fr3()), move(HOME, FOLDED)
    contact = links.self_contact(curve)
    assert "reflex" in contact.description
    assert 0.03 < gap(curve.state_at(contact.time).position) < 0.12
    assert links.self_contact(move(HOME, np.array([0, -0.785, 0, -2.356, 0, 1.571, 0.785]))) is None


def test_the_fr3_preset_keeps_to_the_speed_that_the_robot_allows_near_its_limits():
    preset = yaml.safe_load((share_directory() / "config/follower/fr3.yaml").read_text())
    arm = fr3().copy()
    arm.upper = np.array([2.9007, 1.8361, 2.9007, -0.1169, 2.8763, 4.6216, 3.0508])  # newer URDFs
    margin = FollowerSettings(joint_margin=preset["/**"]["ros__parameters"]["joint_margin"])
    limits = JointSolver(margin, arm, [10.0], [5000.0]).limits
    positions = limits.upper - np.linspace(0, 1, 2000)[:, None]
    # The figures of libfranka's rate limiting.
    room = np.array([2.7501, 1.7918, 2.9065, -0.1458, 2.8101, 4.5205, 3.0196]) - positions
    allowed = np.sqrt([12, 5.17, 7, 8, 34, 11, 34] * room) - [0.3, 0.2, 0.2, 0.3, 0.35, 0.35, 0.35]
    assert (limits.speed_limits(positions, np.ones(7)) < allowed).all()
