"""An arm's collision shapes as convex solids, and how far each can move."""

import re

import coal
import numpy as np
import pinocchio as pin
from scipy.spatial import ConvexHull

from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.robot.arm import Arm

# An FR3 stops with a reflex when two of its own capsules touch, which are 30 mm fatter than its
# links. Each row is a link, the two ends in its frame, and the radius, as in franka_description.
FR3_CAPSULES = (
    ("link0", (-0.09, 0, 0.06), (-0.06, 0, 0.06), 0.09),
    ("link1", (0, 0, -0.333), (0, 0, -0.05), 0.09),
    ("link2", (0, 0, -0.06), (0, 0, 0.06), 0.09),
    ("link3", (0, 0, -0.22), (0, 0, -0.07), 0.09),
    ("link5", (0, 0, -0.31), (0, 0, -0.21), 0.09),
    ("link5", (0, 0.08, -0.2), (0, 0.08, -0.06), 0.055),
    ("link6", (0, 0, -0.07), (0, 0, 0.01), 0.08),
    ("link7", (0, 0, -0.06), (0, 0, 0.08), 0.07),
    ("link7", (0.0389, 0.0389, 0.082), (0.046, 0.046, 0.082), 0.06),
    ("hand", (0, -0.05, 0.04), (0, 0.05, 0.04), 0.07),
    ("hand", (0, -0.05, 0.1), (0, 0.05, 0.1), 0.05),
)
# The joints whose capsules can meet; those of other pairs overlap by design.
FR3_PAIRS = {(low, high) for low in (0, 1, 2) for high in (5, 6, 7)} | {(3, 7)}


def convex_shapes(arm: Arm) -> pin.GeometryModel:
    """Return the URDF's collision shapes, with each mesh replaced by its convex hull."""
    geometry = arm.geometry.clone()
    for shape in geometry.geometryObjects:
        if isinstance(shape.geometry, coal.BVHModelBase):
            shape.geometry = _hull(np.array(shape.geometry.vertices()))
        shape.geometry.computeLocalAABB()
    return geometry


def add_reflex_capsules(arm: Arm, geometry: pin.GeometryModel) -> None:
    """Add an FR3's own capsules and their pairs. It is known by the names of its joints."""
    named = re.fullmatch(r"(.*fr3[^_]*_)joint1", arm.joint_names[0])
    if named is None:
        return
    added: list[tuple[int, int]] = []
    for link, start, end, radius in FR3_CAPSULES:
        if not arm.model.existFrame(name := named[1] + link, pin.BODY):
            continue
        index = arm.model.getFrameId(name, pin.BODY)
        frame, axis = arm.model.frames[index], np.subtract(end, start, dtype=float)
        where = pin.SE3(pin.Quaternion.FromTwoVectors(np.eye(3)[2], axis), start + axis / 2)
        capsule = coal.Capsule(radius, float(np.linalg.norm(axis)))
        capsule.computeLocalAABB()
        joint, placement = frame.parentJoint, frame.placement * where
        shape = pin.GeometryObject(f"{name}_{len(added)}", joint, index, placement, capsule)
        ours = geometry.addGeometryObject(shape)
        for other, other_joint in added:
            if (other_joint, joint) in FR3_PAIRS:
                geometry.addCollisionPair(pin.CollisionPair(other, ours))
        added.append((ours, joint))


def levers(arm: Arm, geometry: pin.GeometryModel) -> Array:
    """Return (shapes, n) how far any point of a shape can move, per unit of each joint's motion."""
    result = np.zeros((geometry.ngeoms, arm.model.nq))
    for row, shape in zip(result, geometry.geometryObjects, strict=True):
        centre = shape.placement.act(np.array(shape.geometry.aabb_center))
        reach = np.linalg.norm(centre) + shape.geometry.aabb_radius
        for joint in reversed(range(shape.parentJoint)):
            row[joint] = 1.0 if arm.sliding[joint] else reach
            reach += arm.sliding[joint] * max(-arm.lower[joint], arm.upper[joint])
            reach += np.linalg.norm(arm.model.jointPlacements[joint + 1].translation)
    return result


def _hull(points: Array) -> coal.ShapeBase:
    """Jazzy's coal is built without Qhull, so SciPy finds the hull. QJ lets a mesh be flat."""
    points = np.unique(points, axis=0)
    hull = ConvexHull(points[np.arange(max(len(points), 4)) % len(points)], qhull_options="QJ")
    corners, faces = np.unique(hull.simplices, return_inverse=True)
    vertices, triangles = coal.StdVec_Vec3s(), coal.StdVec_Triangle()
    vertices.extend(list(hull.points[corners]))
    triangles.extend([coal.Triangle(*face) for face in faces.reshape(-1, 3).tolist()])
    return coal.Convex(vertices, triangles)
