"""Plans from one pose to another, from rest to rest."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.errors import PlanError
from riem_lfd_ros.geometry.poses import Array, pose_distance
from riem_lfd_ros.geometry.trajectory import Plan
from riem_lfd_ros.planning import refusals
from riem_lfd_ros.planning.chains import then
from riem_lfd_ros.planning.clearance import Clearance, Clearances
from riem_lfd_ros.planning.corridor import Offsets, entry, widened
from riem_lfd_ros.planning.kernels.checks import contact
from riem_lfd_ros.planning.kernels.corridor import end_cell, witness
from riem_lfd_ros.planning.kernels.drawing import consensus_along, drawn
from riem_lfd_ros.planning.kernels.geometry import (
    IN_METRES,
    PATH_SPACING,
    Pose,
    keep_sign,
    respace,
    sampled,
    travelled,
)
from riem_lfd_ros.planning.kernels.matching import matched
from riem_lfd_ros.planning.kernels.pipeline import (
    DRAWN_DEPTHS,
    decoded_path,
    encoded,
    keeps_clear,
    node_plan,
    node_plans,
)
from riem_lfd_ros.planning.kernels.solids import TRACE_STEP
from riem_lfd_ros.planning.kernels.timing import timed
from riem_lfd_ros.planning.routes import RoadmapPlanner
from riem_lfd_ros.planning.scene.kernels import offset_alike
from riem_lfd_ros.skill.arrays import PACE, PATH_WIDTH, WIDEST, Corridor, Indices, Limits
from riem_lfd_ros.skill.model import Model
from riem_lfd_ros.slices import pause

BATCH_CHUNK = 64
FOLLOWS_WITHIN = 0.01  # metres between the neural ODE's path and the consensus, beyond the spread
# A start off the corridor moves into it in about this many seconds, within these speeds in m/s.
ENTRY_SECONDS, ENTRY_SPEEDS = 0.5, (0.01, 0.05)

# Gives the finished paths to try between two poses inside a corridor, each with its source.
Candidates = Callable[[RoadmapPlanner, Pose, Pose], Iterable[tuple[Array, str]]]


class Leg(NamedTuple):
    """A motion that passed the checks.

    Attributes:
        path: The finished path, inside the corridor.
        table: Its waypoints, from rest to rest.
        source: Where it came from.
        corridor: The corridor, moved onto ends that lay off it.
        way_in: The waypoints from a start off the corridor to the path, or None.
    """

    path: Array
    table: Array
    source: str
    corridor: Corridor
    way_in: Array | None


def entry_speed(distance: float) -> float:
    """Return the m/s at which to take out an offset of `distance` metres."""
    return min(max(distance / ENTRY_SECONDS, ENTRY_SPEEDS[0]), ENTRY_SPEEDS[1])


def straight(start: Pose, goal: Pose, speed: float, limits: Limits) -> Array:
    """Return the unchecked waypoints of a line at up to `speed`, in m/s of pose distance."""
    line = np.zeros((2, PATH_WIDTH))
    line[:, :7], line[:, PACE] = (start, goal), 1 / speed
    keep_sign(line)
    return timed(respace(line, PATH_SPACING), limits._replace(pace=min(limits.pace, 1.0)), 0.0)


class Geodesics:
    """The neural ODE's paths, checked, with the roadmap to fall back on."""

    def __init__(self, model: Model) -> None:
        self.model, self.networks = model, model.networks
        self.limits = model.roadmap.limits(model.settings.planning)
        weight = model.settings.training.imitation_weight
        self.routes = RoadmapPlanner(widened(model), self.limits, weight)
        self.corridor, self._learnt = self.routes.corridor, model.roadmap.learnt

    @cached_property
    def codes(self) -> Array:
        """The latent code of the mean trajectory at each node."""
        return encoded(self.networks, self.model.roadmap.consensus)

    @cached_property
    def _offsets(self) -> Offsets:
        return Offsets(self.model, self.corridor, self.routes.edges)

    def plan(self, start: Pose, goal: Pose, clearance: Clearance) -> Plan:
        """Return the neural ODE's plan, else a repaired one, or raise `PlanError`."""
        if self._learnt is not None:
            return self.plan_by_leg(start, goal, clearance)
        table, tried = node_plan(
            self.networks, self.codes, self.corridor, self.limits, start, goal, clearance.solids
        )
        if len(table):
            return Plan.from_table(table, "node")
        return self.plan_by_leg(start, goal, clearance, tried)

    def plan_batch(
        self, starts: Array, goals: Array, clearances: Clearances
    ) -> list[Plan | PlanError]:
        """Plan each pair of (N, 7) poses, on all cores."""
        widest = clearances.anywhere()

        def plan_chunk(first: int) -> list[Plan | PlanError]:
            pairs = starts[first : first + BATCH_CHUNK], goals[first : first + BATCH_CHUNK]
            if self._learnt is not None:
                return [repair(first + k, False) for k in range(len(pairs[0]))]
            found = node_plans(
                self.networks, self.codes, self.corridor, self.limits, *pairs, widest.solids
            )
            return [
                Plan.from_table(table, "node") if len(table) else repair(first + k, tried)
                for k, (table, tried) in enumerate(found)
            ]

        def repair(k: int, tried: bool) -> Plan | PlanError:
            try:
                start, goal = tuple(starts[k].tolist()), tuple(goals[k].tolist())
                own = clearances.between(start, goal)
                return self.plan_by_leg(start, goal, own, tried and own is widest)
            except PlanError as refusal:
                return refusal.with_traceback(None)

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            chunks = pool.map(plan_chunk, range(0, len(starts), BATCH_CHUNK))
            return [plan for chunk in chunks for plan in chunk]

    def plan_by_leg(
        self, start: Pose, goal: Pose, clearance: Clearance, tried: bool = False
    ) -> Plan:
        """Return what `plan` does, step by step; with `tried`, without the neural ODE."""
        leg = self.leg(start, goal, clearance, (lambda *_: ()) if tried else self.node_paths)
        table = leg.table if leg.way_in is None else then(leg.way_in, leg.table)
        return Plan.from_table(table, leg.source)

    def decoded(self, start: Pose, goal: Pose) -> Array:
        """Return the neural ODE's (N, 7) path with both ends met; empty where the networks fail."""
        return decoded_path(self.networks, self.limits, start, goal).poses

    def beside(self, cells: Array, path: Array, places: Array) -> Array | None:
        """Return the neural ODE's path, a pose for each of a consensus; None if it goes elsewhere.

        Where the roadmap has been moved, the geodesic is found where it was learnt, and moved too.
        """
        shown = path
        if self._learnt is not None:
            shown = self._learnt[np.rint(places).astype(int)]
            keep_sign(shown)
        decoded = self.decoded(*map(tuple, shown[[0, -1]].tolist()))
        if not len(decoded):
            return None
        arc, own = travelled(shown), travelled(decoded)
        beside = sampled(decoded, own, arc * own[-1] / max(arc[-1], 1e-12))
        apart = np.linalg.norm((beside - shown) * IN_METRES, axis=1)
        if (apart > FOLLOWS_WITHIN + cells[places.astype(int), WIDEST] / 3).any():
            return None
        return beside if shown is path else offset_alike(path, shown, beside)

    def node_paths(
        self, routes: RoadmapPlanner, start: Pose, goal: Pose
    ) -> Iterator[tuple[Array, str]]:
        """Yield the neural ODE's path, drawn into the corridor: the usual `Candidates`."""
        cells, poses = routes.corridor.cells, None
        if self._learnt is None:
            first, last = (entry(routes.corridor, pose)[0] for pose in (start, goal))
            decoded = decoded_path(self.networks, self.limits, start, goal)
            poses = decoded.poses
            places = matched(routes.corridor, self.codes, decoded, first, last)
        elif len(nodes := routes.nodes(start, goal)):
            path, places = consensus_along(cells, nodes, start, goal)
            poses = self.beside(cells, path, places)
        if poses is not None and len(places):
            for depth in DRAWN_DEPTHS:
                yield drawn(cells, poses, places, depth), "node"

    def leg(
        self,
        start: Pose,
        goal: Pose,
        clearance: Clearance,
        first: Candidates,
        from_tool: bool = True,
        spans: Indices | None = None,
    ) -> Leg:
        """Return the first of some paths that passes the checks, or else a repair.

        The offset of an end from the corridor goes where there is room. With `from_tool`, that of
        the start is an error of the arm instead, and is taken out first. A repair keeps to any
        (D, 2) `spans` of nodes, if those join the two ends.
        """
        self.admit(start, "start", clearance, is_tool=True)
        self.admit(goal, "goal", clearance)
        corridor = self.corridor
        if end_cell(corridor, goal) < 0 or not (from_tool or end_cell(corridor, start) >= 0):
            # A goal just inside the rim is no reason to leave the corridor, if a path reaches it.
            if from_tool and witness(corridor, -1, goal, 1.0)[1] <= 1:
                with suppress(PlanError):
                    return self._leg_in(self.routes, start, goal, clearance, first, spans)
            corridor = self._offsets.onto(start, goal, from_tool)
        try:
            return self._leg_in(self.routes.within(corridor), start, goal, clearance, first, spans)
        except PlanError as refusal:
            raise self._with_cure(refusal, start, goal, clearance, spans) from None

    def admit(self, pose: Pose, role: str, clearance: Clearance, *, is_tool: bool = False) -> None:
        """Refuse a pose beyond the reach, in an obstacle or, unless the tool is there, too low."""
        refusals.check_reach(self.corridor, self.limits, pose, role, is_tool)
        refusals.check_clearance(clearance, pose, role)

    def _leg_in(
        self,
        routes: RoadmapPlanner,
        start: Pose,
        goal: Pose,
        clearance: Clearance,
        first: Candidates,
        spans: Indices | None,
    ) -> Leg:
        corridor, way_in = routes.corridor, None
        inside = entry(corridor, start)[1]
        if inside is not start:
            speed = entry_speed(float(pose_distance(np.array(start), np.array(inside))))
            way_in = straight(start, inside, speed, self.limits)
            index = contact(way_in, clearance.solids, 2 * TRACE_STEP, 0.0)[1]
            if index >= 0:
                raise refusals.blocked(clearance, index, "the way from the start into the corridor")

        def tries() -> Iterator[tuple[Array, str]]:
            yield from first(routes, inside, goal)
            for path in routes.along(spans, inside, goal).candidates(inside, goal, clearance):
                yield path, "repaired"

        candidates = tries()
        while True:
            pause()
            path, source = next(candidates)
            pause()
            table = timed(path, self.limits, 0.0)
            if keeps_clear(table, corridor, clearance.solids):
                return Leg(path, table, source, corridor, way_in)

    @cached_property
    def _widest(self) -> RoadmapPlanner:
        limits = self.limits._replace(least_radius=self.limits.radius)
        return RoadmapPlanner(self.routes.roadmap, limits, 1.0)

    def _with_cure(
        self,
        refusal: PlanError,
        start: Pose,
        goal: Pose,
        clearance: Clearance,
        spans: Indices | None,
    ) -> PlanError:
        """Return a refusal that first names the widening which would cure it, if one would."""
        if self.limits.least_radius >= self.limits.radius:
            return refusal
        try:
            inside = entry(self._widest.corridor, goal)[1]
            leg = self._leg_in(self._widest, start, inside, clearance, lambda *_: (), spans)
        except PlanError:
            return refusal
        return refusals.too_tight(refusal, self.model, self.corridor, leg.path)
