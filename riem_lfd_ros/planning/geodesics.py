"""Plans from one pose to another, from rest to rest."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import Array, format_pose
from riem_lfd_ros.geometry.solids import Scene
from riem_lfd_ros.geometry.trajectory import Plan
from riem_lfd_ros.planning.kernels.corridor import nearest
from riem_lfd_ros.planning.kernels.geometry import Pose
from riem_lfd_ros.planning.kernels.pipeline import (
    keeps_clear,
    node_path,
    node_plan,
    node_plans,
    timed,
)
from riem_lfd_ros.planning.kernels.solids import TRACE_STEP, closest
from riem_lfd_ros.planning.routes import RoadmapPlanner
from riem_lfd_ros.skill.model import Model

BATCH_CHUNK = 64


class Leg(NamedTuple):
    """A path that passed the checks, its waypoint table, and where it came from."""

    path: Array
    table: Array
    source: str


class Geodesics:
    """The neural ODE's paths, checked, with the roadmap to fall back on."""

    def __init__(self, model: Model) -> None:
        self.networks, self.shown = model.networks, model.roadmap.shown
        self.limits = model.roadmap.limits(model.settings.planning)
        self.routes = RoadmapPlanner(
            model.roadmap, self.limits, model.settings.training.imitation_weight
        )

    def plan(self, start: Pose, goal: Pose, scene: Scene) -> Plan:
        """Return the neural ODE's plan, else a repaired one, or raise `PlanError`."""
        table = node_plan(self.networks, self.shown, self.limits, start, goal, scene.rows)
        if len(table):
            return Plan.from_table(table, "node")
        return self._repaired(start, goal, scene)

    def plan_batch(self, starts: Array, goals: Array, scene: Scene) -> list[Plan | PlanError]:
        """Plan each pair of (N, 7) poses, on all cores."""

        def plan_chunk(first: int) -> list[Plan | PlanError]:
            pairs = starts[first : first + BATCH_CHUNK], goals[first : first + BATCH_CHUNK]
            tables = node_plans(self.networks, self.shown, self.limits, *pairs, scene.rows)
            return [
                Plan.from_table(table, "node") if len(table) else repair(first + k)
                for k, table in enumerate(tables)
            ]

        def repair(k: int) -> Plan | PlanError:
            try:
                return self._repaired(tuple(starts[k].tolist()), tuple(goals[k].tolist()), scene)
            except PlanError as refusal:
                return refusal.with_traceback(None)

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            chunks = pool.map(plan_chunk, range(0, len(starts), BATCH_CHUNK))
            return [plan for chunk in chunks for plan in chunk]

    def node_path(self, start: Pose, goal: Pose) -> Array:
        """Return the neural ODE's path, unchecked; it is empty where the networks fail."""
        return node_path(self.networks, self.limits, start, goal)

    def leg(self, start: Pose, goal: Pose, scene: Scene, first: Iterable[tuple[Array, str]]) -> Leg:
        """Return the first of some (path, source) that passes the checks, or else a repair."""
        self.admit(start, "start", scene)
        self.admit(goal, "goal", scene)
        candidates = self._then_repairs(first, start, goal, scene)
        while True:
            path, source = next(candidates)
            if len(path):
                table = timed(path, self.shown, self.limits)
                if keeps_clear(table, self.shown, self.limits, scene.rows):
                    return Leg(path, table, source)

    def admit(self, pose: Pose, role: str, scene: Scene, *, anywhere: bool = False) -> None:
        """Refuse a pose that is too near an obstacle or, unless `anywhere`, beyond the reach."""
        index, distance = nearest(self.shown, pose)
        if distance > self.limits.reach and not anywhere:
            raise PlanError(
                Code.OUT_OF_REACH,
                f"the {role} is {distance:.3f} m from the demonstrations, beyond the reach of "
                f"{self.limits.reach:.3f} m; the nearest demonstrated pose is "
                f"{format_pose(self.shown.poses[index])}",
            )
        index, distance = closest(scene.rows, pose)
        if distance < self.limits.clearance + 2 * TRACE_STEP:
            where = "inside" if distance < 0 else f"{distance * 1e3:.1f} mm from"
            raise PlanError(
                Code.BLOCKED,
                f"the {role} is {where} {scene.obstacles[index].name}; the tool needs more than "
                f"{self.limits.clearance * 1e3:.1f} mm",
            )

    def _repaired(self, start: Pose, goal: Pose, scene: Scene) -> Plan:
        return Plan.from_table(self.leg(start, goal, scene, ()).table, "repaired")

    def _then_repairs(
        self, first: Iterable[tuple[Array, str]], start: Pose, goal: Pose, scene: Scene
    ) -> Iterator[tuple[Array, str]]:
        yield from first
        for path in self.routes.candidates(start, goal, scene):
            yield path, "repaired"
