"""The graph geodesic solver: the neural ODE's teacher, and its repair."""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy
from functools import cached_property

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import Array, format_pose, resample
from riem_lfd_ros.planning.clearance import NO_OBSTACLES, Clearance
from riem_lfd_ros.planning.corridor import corridor_of
from riem_lfd_ros.planning.kernels.drawing import annotated, consensus_along, drawn, finished
from riem_lfd_ros.planning.kernels.geometry import (
    PATH_SPACING,
    Pose,
    keep_sign,
    meet_ends,
    respace,
)
from riem_lfd_ros.planning.kernels.refinement import relax
from riem_lfd_ros.planning.kernels.search import clear_route, free_route
from riem_lfd_ros.skill.arrays import ARC, NODE, STRETCH, Corridor, Edges, Indices, Limits
from riem_lfd_ros.skill.model import Roadmap
from riem_lfd_ros.slices import pause

# Each try asks for less room, smooths less and keeps nearer to the route: (room, rounds, spacing).
REFINEMENTS = ((0.006, 24, PATH_SPACING), (0.002, 16, 0.004), (0.0008, 8, 0.002), (0.0, 0, 0.0005))
BENDING_ROUNDS = 16
# Of the corridor's radius. A taught path keeps further in, since the network will not be exact.
REPAIR_ROOM, TEACHING_ROOM = 0.1, 0.35
LINK_AVERSION = 50.0  # per metre of a link, on the last try
SHORTENING_ROUNDS = (200, 100)
SMOOTHING_ROUNDS, SMOOTHING_ROOM = 3, 0.0015


def bent(path: Array, start: Pose, goal: Pose) -> Array:
    """Return a copy of a polyline, evenly spaced and bent onto two poses."""
    path = path.copy() if len(path) > 1 else np.r_[path, path]
    keep_sign(path)
    path = respace(path, PATH_SPACING)
    meet_ends(path, start, goal)
    return respace(path, PATH_SPACING)


class RoadmapPlanner:
    """Paths between poses, found on a roadmap.

    The neural ODE is taught coarse (N, 7) paths, which keep only to the corridor's greatest radius
    and angle. Repairs are finished paths, as `kernels.drawing` gives them.
    """

    def __init__(self, roadmap: Roadmap, limits: Limits, imitation_weight: float) -> None:
        self.roadmap, self.limits, self.imitation_weight = roadmap, limits, imitation_weight
        pause()
        self.corridor = corridor_of(roadmap, limits)

    @cached_property
    def edges(self) -> Edges:
        """The edges that lie in the corridor."""
        return self.roadmap.edges(self.limits)

    @cached_property
    def _outer(self) -> Corridor:
        return corridor_of(self.roadmap, self.limits._replace(least_radius=self.limits.radius))

    def within(self, corridor: Corridor) -> RoadmapPlanner:
        """Return the planner for a moved copy of its corridor."""
        if corridor is self.corridor:
            return self
        moved = copy(self)
        moved.corridor, moved.edges = corridor, self.edges
        return moved

    def along(self, spans: Indices | None, start: Pose, goal: Pose) -> RoadmapPlanner:
        """Return the planner for (D, 2) spans of nodes alone; itself unless they join two poses."""
        if spans is None:
            return self
        edges, kept = self.edges, np.zeros(len(self.corridor.cells), bool)
        for first, last in spans:
            kept[first : last + 1] = True
        is_open = kept[edges.target] & np.repeat(kept, np.diff(edges.first))
        only = copy(self)
        only.edges = edges._replace(cost=np.where(is_open, edges.cost, np.inf))
        return only if len(only.nodes(start, goal)) else self

    def nodes(self, start: Pose, goal: Pose) -> Indices:
        """Return the cheapest route's nodes; none where the demonstrations do not connect."""
        edges = self.edges
        pause()
        return free_route(self.corridor, edges, start, goal)

    def inside(self, path: Array, room: float = REPAIR_ROOM) -> Array:
        """Return a coarse path, moved only where it has too little room."""
        return self._relax(
            path, self._outer, NO_OBSTACLES, room * self.limits.radius, BENDING_ROUNDS, True
        )

    def imitation(self, nodes: Indices, start: Pose, goal: Pose, room: float) -> Array:
        """Return the demonstrations' consensus along a route, bent onto its ends."""
        path = bent(self.roadmap.consensus[nodes], start, goal)
        # Where the route changes demonstration, their consensus has a small kink.
        path[1:-1] = (path[:-2] + 2 * path[1:-1] + path[2:]) / 4
        keep_sign(path)
        return self.inside(path, room)

    def shortest(self, nodes: Indices, start: Pose, goal: Pose, room: float) -> Array:
        """Return a route pulled taut, coarsely and then finely."""
        path, metres = self._polyline(nodes, start, goal), room * self.limits.radius
        for rounds, spacing in zip(SHORTENING_ROUNDS, (3, 1), strict=True):
            path = respace(path, spacing * PATH_SPACING)
            path = self._relax(path, self._outer, NO_OBSTACLES, metres, rounds, False)
        return path

    def preferred(self, nodes: Indices, start: Pose, goal: Pose, room: float) -> Array:
        """Return the coarse path that the imitation weight asks for."""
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

    def consensus(self, nodes: Indices, start: Pose, goal: Pose, depth: float = 1.0) -> Array:
        """Return the consensus along a route as a finished path, at most `depth` deep midway."""
        cells = self.corridor.cells
        return drawn(cells, *consensus_along(cells, nodes, start, goal), depth)

    def fitted(
        self, path: Array, corridor: Corridor | None = None, room: float = REPAIR_ROOM
    ) -> Array:
        """Return a finished path, moved only where it has too little room in the corridor."""
        corridor, metres = corridor or self.corridor, room * self.limits.radius
        moved = self._relax(path, corridor, NO_OBSTACLES, metres, BENDING_ROUNDS, True)
        return finished(moved, PATH_SPACING)

    def candidates(self, start: Pose, goal: Pose, clearance: Clearance) -> Iterator[Array]:
        """Yield finished paths to try, best first. Raise `PlanError` once there are no more."""
        nodes = self.nodes(start, goal)
        if not len(nodes):
            raise PlanError(
                Code.NO_PATH,
                f"no demonstration connects the start {format_pose(start[:3])} with the goal "
                f"{format_pose(goal[:3])}; show a motion that joins them",
                start=list(start),
                goal=list(goal),
            )
        if self.imitation_weight < 1:
            yield self.fitted(
                annotated(self.corridor, self.preferred(nodes, start, goal, REPAIR_ROOM))
            )
        path = self.consensus(nodes, start, goal)
        yield path
        if not clearance.obstacles:
            yield self.fitted(path)
            yield self.fitted(path, self._beside(nodes), 2 * REPAIR_ROOM)
            yield from self._refinements(self._polyline(nodes, start, goal), clearance)
            nodes = self._by_short_links(start, goal)
            yield self.consensus(nodes, start, goal)
            yield from self._refinements(self._polyline(nodes, start, goal), clearance)
            raise PlanError(
                Code.NO_PATH,
                f"no path to {format_pose(goal[:3])} stays within the corridor",
                goal=list(goal),
            )
        for swerves in (False, True):
            pause()
            path, barred = clear_route(
                self.corridor, self.edges, self.limits, start, goal, clearance.solids, swerves
            )
            if len(path):
                yield from self._refinements(path, clearance)
        order = np.argsort(barred)[: max(1, np.isfinite(barred).sum())]
        names = [clearance.obstacles[i].name for i in order[:5]]
        raise PlanError(
            Code.BLOCKED,
            f"no way through the corridor keeps {clearance.body} {clearance.margin * 1e3:g} mm "
            f"from {', '.join(names)}",
            obstacles=names,
            clearance=clearance.margin,
        )

    def _by_short_links(self, start: Pose, goal: Pose) -> Indices:
        """Return the route that keeps most to the demonstrations: a long link may pinch."""
        edges = self.edges
        sources = np.repeat(np.arange(len(edges.first) - 1), np.diff(edges.first))
        dearer = LINK_AVERSION * edges.distance * (np.abs(edges.target - sources) != 1)
        pause()
        return free_route(self.corridor, edges._replace(cost=edges.cost + dearer), start, goal)

    def _beside(self, nodes: Indices) -> Corridor:
        """Return the corridor of one route alone.

        Between demonstrations that lie far apart the corridor has holes. A path whose points each
        go to the nearest rim may cross a hole; in this corridor it keeps to the route's side.
        """
        cells = self.corridor.cells[nodes]
        cells[:, ARC], cells[:, STRETCH] = np.arange(len(nodes)), 0
        return self.corridor._replace(cells=cells, columns=self.corridor.columns.take(nodes, 1))

    def _polyline(self, nodes: Indices, start: Pose, goal: Pose) -> Array:
        path = np.vstack([start, self.corridor.cells[nodes, NODE : NODE + 7], goal])
        keep_sign(path)
        return path

    def _refinements(self, route: Array, clearance: Clearance) -> Iterator[Array]:
        corridor = self.corridor
        for room, rounds, spacing in REFINEMENTS:
            path = respace(route, spacing)
            for _ in range(2):
                path = respace(
                    self._relax(path, corridor, clearance, room, rounds // 2, False), spacing
                )
            path = annotated(corridor, path)
            if spacing < PATH_SPACING:
                # A fine polyline has kinks, which smoothing takes out wherever there is room.
                smooth, room = finished(path, PATH_SPACING), max(room, SMOOTHING_ROOM)
                for _ in range(SMOOTHING_ROUNDS):
                    smooth = finished(
                        self._relax(smooth, corridor, clearance, room, 1, True), PATH_SPACING
                    )
                yield smooth
            yield path

    def _relax(
        self,
        path: Array,
        corridor: Corridor,
        clearance: Clearance,
        room: float,
        rounds: int,
        keep_shape: bool,
    ) -> Array:
        pause()
        return relax(path, corridor, clearance.solids, room, rounds, keep_shape)
