"""Check an arm's links against each other and against obstacles, as convex hulls."""

from collections.abc import Callable, Sequence

import coal
import numpy as np
import pinocchio as pin

from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.solids import (
    AXES,
    BOX,
    CENTRE,
    HALF_SIZE,
    KIND,
    NEAR,
    SPHERE,
    Obstacle,
    Obstacles,
    distances,
)
from riem_lfd_ros.robot.arm import Arm
from riem_lfd_ros.robot.contacts import Contact, advance, fine_times
from riem_lfd_ros.robot.motion import JointCurve
from riem_lfd_ros.robot.self_collisions import SelfCollisions
from riem_lfd_ros.robot.shapes import convex_shapes, levers


class Links:
    """An arm's collision shapes. Any thread may call its methods.

    Links fixed to the base may touch obstacles.
    """

    def __init__(self, arm: Arm) -> None:
        self._model, self._geometry = arm.model, convex_shapes(arm)
        shapes = self._geometry.geometryObjects
        self._names = [arm.model.frames[shape.parentFrame].name for shape in shapes]
        self._solids = [shape.geometry for shape in shapes]
        self._joints = np.array([shape.parentJoint for shape in shapes])
        self._moving = np.flatnonzero(self._joints > 0).tolist()
        self._centres = [np.array(solid.aabb_center) for solid in self._solids]
        self._radii = np.array([solid.aabb_radius for solid in self._solids])
        self._levers = levers(arm, self._geometry).max(axis=0)
        self.self_contact = SelfCollisions(arm, self._geometry).contact

    def contact(
        self, curve: JointCurve, obstacles: Sequence[Obstacle], margin: float, since: float
    ) -> Contact | None:
        """Return where a link first comes within `margin` of an obstacle."""
        times = fine_times(curve.times, since)
        (positions,) = curve.derivatives(times, 1)
        steps = np.abs(np.diff(positions, axis=0)) @ self._levers
        gap = self.gauge(obstacles, margin)
        return advance(
            times, steps, lambda at: gap(np.array([np.interp(at, times, q) for q in positions.T]))
        )

    def gauge(
        self, obstacles: Sequence[Obstacle], margin: float
    ) -> Callable[[Array], tuple[float, str]]:
        """Return a function from joints to the least gap beyond `margin`: exact once it is near."""
        scene = Obstacles.of(obstacles)
        data, scratch = self._model.createData(), self._geometry.createData()
        request = coal.DistanceRequest()

        def gap(joints: Array) -> tuple[float, str]:
            pin.updateGeometryPlacements(self._model, data, self._geometry, scratch, joints)
            placements = scratch.oMg
            centres = np.array([placements[i].act(self._centres[i]) for i in self._moving])

            def gaps(rows: Array) -> Array:
                """A link whose bounding ball is far from a solid needs no exact distance."""
                found = distances(centres, rows) - self._radii[self._moving, None] - margin
                for part, column in zip(*np.nonzero(found < NEAR), strict=True):
                    link, result = self._moving[part], coal.DistanceResult()
                    where = coal.Transform3s(
                        placements[link].rotation, placements[link].translation
                    )
                    solid = _solid(rows[column])
                    exact = coal.distance(self._solids[link], where, *solid, request, result)
                    found[part, column] = exact - margin
                return found

            metres, part, obstacle = scene.nearest(gaps)
            return metres, f"{self._names[self._moving[part]]} would hit {obstacle.name}"

        return gap if self._moving else lambda _: (np.inf, "")


def _solid(row: Array) -> tuple[coal.ShapeBase, coal.Transform3s]:
    x, y, z = row[HALF_SIZE:AXES].tolist()
    where = coal.Transform3s(row[AXES:].reshape(3, 3).T, row[CENTRE:HALF_SIZE])
    if row[KIND] == SPHERE:
        return coal.Sphere(x), where
    if row[KIND] == BOX:
        return coal.Box(2 * x, 2 * y, 2 * z), where
    return coal.Cylinder(x, 2 * z), where
