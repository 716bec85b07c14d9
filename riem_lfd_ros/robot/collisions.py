"""Check an arm's links against each other and against obstacles, as convex hulls."""

from collections.abc import Callable, Sequence

import coal
import numpy as np
import pinocchio as pin

from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.solids import BOX, KIND, SPHERE, Obstacle, distances, obstacle_rows
from riem_lfd_ros.robot.arm import Arm
from riem_lfd_ros.robot.contacts import Contact, advance, fine_times
from riem_lfd_ros.robot.motion import JointCurve
from riem_lfd_ros.robot.self_collisions import SelfCollisions
from riem_lfd_ros.robot.shapes import convex_shapes, levers

# A link whose bounding ball is further than this from an obstacle needs no exact distance.
NEAR = 0.02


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
        rows, solids = obstacle_rows(obstacles), [_solid(obstacle) for obstacle in obstacles]
        data, scratch = self._model.createData(), self._geometry.createData()
        request = coal.DistanceRequest()

        def gap(joints: Array) -> tuple[float, str]:
            pin.updateGeometryPlacements(self._model, data, self._geometry, scratch, joints)
            placements = scratch.oMg
            centres = np.array([placements[i].act(self._centres[i]) for i in self._moving])
            gaps = distances(centres, rows) - self._radii[self._moving, None] - margin
            for row, column in zip(*np.nonzero(gaps < NEAR), strict=True):
                link, result = self._moving[row], coal.DistanceResult()
                where = coal.Transform3s(placements[link].rotation, placements[link].translation)
                exact = coal.distance(self._solids[link], where, *solids[column], request, result)
                gaps[row, column] = exact - margin
            row, column = np.unravel_index(gaps.argmin(), gaps.shape)
            name = self._names[self._moving[row]]
            return float(gaps[row, column]), f"{name} would hit {obstacles[column].name}"

        return gap if self._moving else lambda _: (np.inf, "")


def _solid(obstacle: Obstacle) -> tuple[coal.ShapeBase, coal.Transform3s]:
    x, y, z = obstacle.half_size.tolist()
    pose = pin.XYZQUATToSE3(np.r_[obstacle.centre, obstacle.orientation])
    where = coal.Transform3s(pose.rotation, pose.translation)
    if obstacle.row[KIND] == SPHERE:
        return coal.Sphere(x), where
    if obstacle.row[KIND] == BOX:
        return coal.Box(2 * x, 2 * y, 2 * z), where
    return coal.Cylinder(x, 2 * z), where
