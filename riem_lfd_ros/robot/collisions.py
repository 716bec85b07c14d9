"""Check an arm's links against each other and against obstacles, as convex hulls."""

import itertools
from collections.abc import Callable, Sequence

import coal
import numpy as np
import pinocchio as pin

from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.solids import BOX, KIND, SPHERE, Obstacle, distances, obstacle_rows
from riem_lfd_ros.robot.arm import Arm
from riem_lfd_ros.robot.contacts import Contact, advance, fine_times
from riem_lfd_ros.robot.motion import JointCurve

# Links stay this far apart, and are checked each time that one may have moved twice as far.
SELF_MARGIN = 0.004
# A link whose bounding ball is further than this from an obstacle needs no exact distance.
NEAR = 0.02
TRIAL_POSTURES = 50


class Links:
    """An arm's collision shapes. Any thread may call its methods.

    Two links are never checked against each other if a joint joins them, or if they touch in most
    postures, as coarse shapes around a wrist do. Links fixed to the base may touch obstacles.
    """

    def __init__(self, arm: Arm) -> None:
        self._model, self._geometry = arm.model, arm.geometry.clone()
        shapes = self._geometry.geometryObjects
        for shape in shapes:
            if isinstance(shape.geometry, coal.BVHModelBase):
                shape.geometry.buildConvexHull(True, "Qt")
                shape.geometry = shape.geometry.convex
            shape.geometry.computeLocalAABB()
        self._names = [arm.model.frames[shape.parentFrame].name for shape in shapes]
        self._solids = [shape.geometry for shape in shapes]
        self._joints = np.array([shape.parentJoint for shape in shapes])
        self._moving = np.flatnonzero(self._joints > 0).tolist()
        self._centres = [np.array(solid.aabb_center) for solid in self._solids]
        self._radii = np.array([solid.aabb_radius for solid in self._solids])
        self._levers = self._longest_levers(arm)
        self._choose_pairs(arm)

    def self_contact(self, curve: JointCurve) -> Contact | None:
        """Return where two links first come too close."""
        times, _, steps = self._sweep(curve, float(curve.times[0]))
        travel = np.r_[0.0, np.cumsum(steps + 1e-12)]
        checks = np.interp(np.arange(0, travel[-1] + SELF_MARGIN, 2 * SELF_MARGIN), travel, times)
        data, scratch = self._model.createData(), self._scratch()
        for time, joints in zip(checks, curve.at(checks).positions, strict=True):
            if pin.computeCollisions(self._model, data, self._geometry, scratch, joints, True):
                touching = [result.isCollision() for result in scratch.collisionResults]
                pair = self._geometry.collisionPairs[touching.index(True)]
                first, second = self._names[pair.first], self._names[pair.second]
                return Contact(float(time), f"{second} would hit {first}")
        return None

    def contact(
        self, curve: JointCurve, obstacles: Sequence[Obstacle], margin: float, since: float
    ) -> Contact | None:
        """Return where a link first comes within `margin` of an obstacle."""
        times, positions, steps = self._sweep(curve, since)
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

    def _sweep(self, curve: JointCurve, since: float) -> tuple[Array, Array, Array]:
        """Return fine times, the joints then, and how far any link's point moves between them."""
        times = fine_times(curve.times, since)
        positions = curve.at(times).positions
        return times, positions, np.abs(np.diff(positions, axis=0)) @ self._levers

    def _longest_levers(self, arm: Arm) -> Array:
        """Return for each joint how far any point beyond it can move, per unit of its motion."""
        levers, beyond = np.ones(arm.model.nq), 0.0
        for joint in range(arm.model.nq, 0, -1):
            for index in np.flatnonzero(self._joints == joint).tolist():
                centre = self._geometry.geometryObjects[index].placement.act(self._centres[index])
                beyond = max(beyond, float(np.linalg.norm(centre) + self._radii[index]))
            if arm.sliding[joint - 1]:
                beyond += max(-arm.lower[joint - 1], arm.upper[joint - 1])
            else:
                levers[joint - 1] = beyond
            beyond += float(np.linalg.norm(arm.model.jointPlacements[joint].translation))
        return levers

    def _scratch(self) -> pin.GeometryData:
        scratch = self._geometry.createData()
        for request in scratch.collisionRequests:
            request.security_margin = SELF_MARGIN
        return scratch

    def _choose_pairs(self, arm: Arm) -> None:
        pairs = [
            pin.CollisionPair(first, second)
            for first, second in itertools.combinations(range(len(self._joints)), 2)
            if abs(self._joints[first] - self._joints[second]) > 1
        ]
        for pair in pairs:
            self._geometry.addCollisionPair(pair)
        data, scratch, touches = self._model.createData(), self._scratch(), np.zeros(len(pairs))
        trials = np.random.default_rng(0).random((TRIAL_POSTURES, arm.model.nq))
        for joints in arm.lower + trials * (arm.upper - arm.lower):
            pin.computeCollisions(self._model, data, self._geometry, scratch, joints, False)
            touches += [result.isCollision() for result in scratch.collisionResults]
        for pair in itertools.compress(pairs, touches > TRIAL_POSTURES / 2):
            self._geometry.removeCollisionPair(pair)


def _solid(obstacle: Obstacle) -> tuple[coal.ShapeBase, coal.Transform3s]:
    x, y, z = obstacle.half_size.tolist()
    pose = pin.XYZQUATToSE3(np.r_[obstacle.centre, obstacle.orientation])
    where = coal.Transform3s(pose.rotation, pose.translation)
    if obstacle.row[KIND] == SPHERE:
        return coal.Sphere(x), where
    if obstacle.row[KIND] == BOX:
        return coal.Box(2 * x, 2 * y, 2 * z), where
    return coal.Cylinder(x, 2 * z), where
