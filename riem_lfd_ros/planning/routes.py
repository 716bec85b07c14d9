"""The graph geodesic solver: the neural ODE's teacher, and its repair."""

from collections.abc import Iterator

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import Array, format_pose, resample
from riem_lfd_ros.geometry.solids import NO_OBSTACLES, Scene
from riem_lfd_ros.planning.kernels.geometry import (
    PATH_SPACING,
    Pose,
    keep_sign,
    meet_ends,
    respace,
)
from riem_lfd_ros.planning.kernels.refinement import relax
from riem_lfd_ros.planning.kernels.search import clear_route, free_route
from riem_lfd_ros.skill.arrays import Indices, Limits, Shown
from riem_lfd_ros.skill.model import Roadmap

# Each try asks for less room, smooths less and keeps nearer to the route: (room, rounds, spacing).
REFINEMENTS = ((0.006, 24, PATH_SPACING), (0.002, 16, 0.004), (0.0008, 8, 0.002), (0.0, 0, 0.0005))
BENDING_ROUNDS = 16
# Of the corridor's radius. A taught path keeps further in, since the network will not be exact.
REPAIR_ROOM, TEACHING_ROOM = 0.1, 0.35
SHORTENING_ROUNDS = (200, 100)


def bent(path: Array, start: Pose, goal: Pose) -> Array:
    """Return a copy of a polyline, evenly spaced and bent onto two poses."""
    path = path.copy() if len(path) > 1 else np.r_[path, path]
    keep_sign(path)
    path = respace(path, PATH_SPACING)
    meet_ends(path, start, goal)
    return respace(path, PATH_SPACING)


class RoadmapPlanner:
    """Paths between poses, found on a roadmap."""

    def __init__(self, roadmap: Roadmap, limits: Limits, imitation_weight: float) -> None:
        self.roadmap, self.limits, self.imitation_weight = roadmap, limits, imitation_weight

    def nodes(self, start: Pose, goal: Pose) -> Indices:
        """Return the cheapest route's nodes; none where the demonstrations do not connect."""
        return free_route(self.roadmap.shown, self.roadmap.edges, self.limits, start, goal)

    def inside(self, path: Array, room: float = REPAIR_ROOM) -> Array:
        """Return the path, moved only where it has too little room in the corridor."""
        return self._relax(path, NO_OBSTACLES, room * self.limits.radius, BENDING_ROUNDS, True)

    def imitation(self, nodes: Indices, start: Pose, goal: Pose, room: float) -> Array:
        """Return the demonstrations' consensus along a route, bent onto its ends."""
        return self.inside(self._consensus(nodes, start, goal), room)

    def shortest(self, nodes: Indices, start: Pose, goal: Pose, room: float) -> Array:
        """Return a route pulled taut inside the corridor, coarsely and then finely."""
        path = self._polyline(nodes, start, goal)
        for rounds, spacing in zip(SHORTENING_ROUNDS, (3, 1), strict=True):
            path = respace(path, spacing * PATH_SPACING)
            path = self._relax(path, NO_OBSTACLES, room * self.limits.radius, rounds, False)
        return path

    def preferred(self, nodes: Indices, start: Pose, goal: Pose, room: float) -> Array:
        """Return the path that the imitation weight asks for."""
        weight = self.imitation_weight
        if weight == 1:
            return self.imitation(nodes, start, goal, room)
        shortest = self.shortest(nodes, start, goal, room)
        if weight == 0:
            return shortest
        imitation = self.imitation(nodes, start, goal, room)
        mixed = weight * imitation + (1 - weight) * resample(shortest, len(imitation))
        keep_sign(mixed)
        return self.inside(mixed, room)

    def candidates(self, start: Pose, goal: Pose, scene: Scene) -> Iterator[Array]:
        """Yield paths to try, best first. Raise `PlanError` once there are no more."""
        nodes = self.nodes(start, goal)
        if not len(nodes):
            raise PlanError(
                Code.NO_PATH,
                f"no demonstration connects the start {format_pose(start[:3])} with the goal "
                f"{format_pose(goal[:3])}; show a motion that joins them",
            )
        path = self.preferred(nodes, start, goal, REPAIR_ROOM)
        yield path
        if not scene.obstacles:
            yield self._beside(nodes, self._consensus(nodes, start, goal))
            yield self.inside(respace(path, PATH_SPACING / 2), 2 * REPAIR_ROOM)
            yield from self._refinements(self._polyline(nodes, start, goal), scene)
            raise PlanError(
                Code.NO_PATH,
                f"no path to {format_pose(goal[:3])} stays within the corridor of "
                f"{self.limits.radius * 1e3:.0f} mm and {np.degrees(self.limits.angle):.0f}°",
            )
        for swerves in (False, True):
            shown, edges = self.roadmap.shown, self.roadmap.edges
            path, barred = clear_route(shown, edges, self.limits, start, goal, scene.rows, swerves)
            if len(path):
                yield from self._refinements(path, scene)
        order = np.argsort(barred)[: max(1, np.isfinite(barred).sum())]
        names = ", ".join(scene.obstacles[i].name for i in order[:5])
        raise PlanError(
            Code.BLOCKED,
            f"no way through the corridor clears {names} by {self.limits.clearance * 1e3:.0f} mm",
        )

    def _consensus(self, nodes: Indices, start: Pose, goal: Pose) -> Array:
        path = bent(self.roadmap.consensus[nodes], start, goal)
        # Where the route changes demonstration, their consensus has a small kink.
        path[1:-1] = (path[:-2] + 2 * path[1:-1] + path[2:]) / 4
        keep_sign(path)
        return path

    def _beside(self, nodes: Indices, path: Array) -> Array:
        """Return a path moved into the corridor of one route alone.

        Between demonstrations that lie far apart the corridor has holes. `inside` pulls each point
        to the nearest rim, so its path may cross a hole; this one keeps to the route's side.
        """
        shown, room = self.roadmap.shown, 2 * REPAIR_ROOM * self.limits.radius
        route = Shown(shown.poses[nodes], shown.columns.take(nodes, 1), shown.slowness[nodes])
        return relax(path, route, self.limits, NO_OBSTACLES.rows, room, BENDING_ROUNDS, True)

    def _polyline(self, nodes: Indices, start: Pose, goal: Pose) -> Array:
        path = np.vstack([start, self.roadmap.poses[nodes], goal])
        keep_sign(path)
        return path

    def _refinements(self, route: Array, scene: Scene) -> Iterator[Array]:
        for room, rounds, spacing in REFINEMENTS:
            path = respace(route, spacing)
            for _ in range(2):
                path = respace(self._relax(path, scene, room, rounds // 2, False), spacing)
            yield path

    def _relax(
        self, path: Array, scene: Scene, room: float, rounds: int, keep_shape: bool
    ) -> Array:
        return relax(path, self.roadmap.shown, self.limits, scene.rows, room, rounds, keep_shape)
