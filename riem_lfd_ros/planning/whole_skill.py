"""The whole skill, from key pose to key pose.

A stage that follows a shown path is the recordings' mean trajectory. The neural ODE makes the
transits, and the rest of a stage that is resumed.
"""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import Array, arc_lengths, pose_distance
from riem_lfd_ros.geometry.trajectory import MotionState, Plan
from riem_lfd_ros.planning.chains import held, joint_source, then
from riem_lfd_ros.planning.clearance import NO_OBSTACLES, Clearances
from riem_lfd_ros.planning.geodesics import Candidates, Geodesics, Leg
from riem_lfd_ros.planning.kernels.corridor import locate
from riem_lfd_ros.planning.kernels.drawing import consensus_along, drawn
from riem_lfd_ros.planning.kernels.geometry import Pose
from riem_lfd_ros.planning.requests import key_index
from riem_lfd_ros.planning.routes import RoadmapPlanner
from riem_lfd_ros.planning.takeover import take_over
from riem_lfd_ros.planning.via import SAME_POSE, arrivals, joined
from riem_lfd_ros.skill.arrays import TIME, WIDEST, Indices
from riem_lfd_ros.skill.model import Model, Variant
from riem_lfd_ros.skill.stages import Stage

# How far from the mean a path lies at most, as a share of the corridor's half-width.
MEAN_DEPTH, GEODESIC_DEPTH = 0.12, 0.25
CLEARLY_NEARER = 0.01  # metres


class WholeSkillPlanner:
    """Plans all of a skill, or what is left of it."""

    def __init__(self, model: Model, geodesics: Geodesics) -> None:
        self.model, self.geodesics = model, geodesics
        self.keys, self.marks = model.task.stages, model.task.marks
        self.variants = model.task.variants

    def plan(self, state: MotionState | None, after: str | None, clearances: Clearances) -> Plan:
        """Plan from `state`, or the first key pose, through the key poses that follow `after`."""
        if not self.keys:
            raise PlanError(
                Code.NO_PATH, "a jump or gap breaks every recording, so the whole motion is unknown"
            )
        if after is not None:
            leg = key_index(self.model, after)
        else:
            leg = 0 if state is None else self._leg_at(state.pose)
        if leg == len(self.keys) - 1:
            raise PlanError(Code.COMPLETE, "the skill is complete; go to its start to run it again")
        variant = self.variants[0] if state is None else self._variant_at(leg, state.pose)
        poses = self._key_poses(variant)
        state = state or MotionState(np.array(poses[leg]), np.zeros(6), np.zeros(6))
        opens, moving = leg == 0 and self.keys[0].gripper is not None, state.velocity.any()
        if leg == 0 and after is None:
            check_can_open(self.keys, state)
        for k, key in list(enumerate(self.keys))[leg + 1 :]:
            self.geodesics.admit(poses[k], f"key pose {key.name}", clearances.on_leg(k - 1))
            if key.gripper is not None and clearances.obstacles:
                self.geodesics.admit(poses[k], f"key pose {key.name}", clearances.on_leg(k))

        def leg_from(k: int, start: Pose) -> Leg:
            at_key = start == poses[k]
            is_free = k + 1 in self.model.task.transits or not at_key
            candidates = partial(self._candidates, variant, k, at_key, is_free)
            # Where a task ends as it began, the rest of it is a way round, and no detour.
            spans = self.marks[:, k : k + 2] if len(self.keys) > 2 else None
            return self.geodesics.leg(
                start, poses[k + 1], clearances.on_leg(k), candidates, not at_key, spans
            )

        rests = [k for k, key in enumerate(self.keys) if k > leg and key.at_rest]
        later = {k: leg_from(k, poses[k]) for k in range(leg + 1, len(poses) - 1)}
        runs = [[later[k] for k in range(*ends)] for ends in pairwise([leg + 1, *rests])]
        first = clearances.on_leg(leg)
        parts = [take_over(self.geodesics, state, lambda p: [leg_from(leg, p), *runs[0]], first)]
        for k, run in zip(rests, runs[1:], strict=False):
            parts.append((joined(run, self.geodesics.limits, clearances.on_leg(k)), run))

        table, keys = parts[0][0][:1], iter(self.keys[leg + 1 :])
        stops = [self.keys[0].stop(0.0)] if opens and not moving else []
        for part, legs in parts:
            before, table = len(table) - 1, then(table, part)
            for row in arrivals(part, legs):
                stops.append(next(keys).stop(float(table[before + row, TIME])))
            table = held(table, stops[-1].hold)
        source = joint_source(leg.source for _, legs in parts for leg in legs)
        return Plan.from_table(table, source, tuple(stops))

    def between(self, start: Pose, goal: Pose) -> Candidates | None:
        """Return the paths to try from a key pose to the next; None for any other two poses."""
        if len(self.keys) > 2:
            poses = np.array([key.pose for key in self.keys])
            apart = pose_distance(np.array([poses[:-1], poses[1:]]), np.array([[start], [goal]]))
            if apart.max(0).min() < SAME_POSE:
                leg = int(apart.max(0).argmin())
                return partial(self._candidates, self.variants[0], leg, True, True)
        return None

    def _variant_at(self, leg: int, pose: Array) -> Variant:
        """Return the fixed variant, unless the start chooses and lies clearly nearer to another."""
        if not self.model.task.start_chooses:
            return self.variants[0]
        places = self._places(leg, pose)
        apart = [min(places[row][0] for row in variant.rows) for variant in self.variants]
        return self.variants[np.argmin(apart) if min(apart) < apart[0] - CLEARLY_NEARER else 0]

    def _shares(self, row: int, key: int, variant: Variant) -> bool:
        """Return whether a recording passes a key pose where a variant does."""
        nodes = self.marks[[row, variant.rows[0]], key]
        apart = pose_distance(*self.model.roadmap.consensus[nodes])
        return bool(apart <= self.geodesics.corridor.cells[nodes, WIDEST].sum())

    def _key_poses(self, variant: Variant) -> list[Pose]:
        """Return the key poses; where another variant goes elsewhere, its own consensus."""
        fixed, row = self.variants[0], variant.rows[0]
        own = self.model.roadmap.consensus[self.marks[row]]
        return [
            tuple(
                (key.pose if variant is fixed or self._shares(row, k, fixed) else own[k]).tolist()
            )
            for k, key in enumerate(self.keys)
        ]

    def _places(self, leg: int, pose: Array) -> list[tuple[float, int, int]]:
        """Return for each demonstration its distance from a pose, its nearest node and its end."""
        poses, places = self.model.roadmap.poses, []
        for first, last in self.marks[:, leg : leg + 2].tolist():
            apart = pose_distance(poses[first : last + 1], pose)
            places.append((float(apart.min()), first + int(apart.argmin()), last))
        return places

    def _leg_at(self, pose: Array) -> int:
        """Return the leg that a pose lies on, or refuse where more than one could be meant."""
        radius, poses = self.geodesics.limits.radius, self.model.roadmap.poses
        self.geodesics.admit(tuple(pose.tolist()), "start", NO_OBSTACLES, is_tool=True)
        places = [min(self._places(leg, pose)) for leg in range(len(self.keys) - 1)]
        best = int(np.argmin([place[0] for place in places]))

        def agrees(leg: int) -> bool:
            """Whether only a plain turn right here parts a leg from the nearest one."""
            between = range(min(leg, best) + 1, max(leg, best) + 1)
            demo = self.marks[:, best + 1].tolist().index(places[best][2])
            nodes = [places[best][1], *self.marks[demo, between]]
            return arc_lengths(poses[min(nodes) : max(nodes) + 1])[-1] <= 1.5 * radius and not any(
                self.keys[k].hold or self.keys[k].gripper is not None for k in between
            )

        def is_passing(leg: int) -> bool:
            """Whether a leg comes near only with the end that it shares with the nearest one."""
            shared = self.marks[:, max(leg, best)]
            clear_of_it = places[leg][0] > places[best][0] + radius / 4
            return abs(leg - best) == 1 and places[leg][1] in shared and clear_of_it

        near = [leg for leg, place in enumerate(places) if place[0] <= places[best][0] + radius]
        if all(agrees(leg) or is_passing(leg) for leg in near):
            return best
        choices = " or ".join(f"after {self.keys[leg].name!r}" for leg in near)
        raise PlanError(
            Code.PROGRESS_UNKNOWN,
            f"the skill passes this start more than once, so it could be {choices}; "
            "name the last key pose done (`after`), or plan to a key pose",
            after=[self.keys[leg].name for leg in near],
        )

    def _routes(
        self, variant: Variant, leg: int, at_key: bool, start: Pose
    ) -> Iterator[tuple[int, int]]:
        """Yield the first and last node of each variant's way to the leg's end, the best first."""
        rows = [variant.rows[0], *(v.rows[0] for v in self.variants if v is not variant)]
        shared = (row for row in rows if row == rows[0] or self._shares(row, leg + 1, variant))
        if at_key:
            for row in shared:
                if row == rows[0] or self._shares(row, leg, variant):
                    yield int(self.marks[row, leg]), int(self.marks[row, leg + 1])
            return
        places, limits = self._places(leg, np.array(start)), self.geodesics.limits
        apart = {v.rows[0]: min(places[row][0] for row in v.rows) for v in self.variants}
        for row in sorted(shared, key=lambda row: apart[row] + CLEARLY_NEARER * (row != rows[0])):
            if apart[row] <= min(limits.reach, min(apart.values()) + limits.radius):
                yield places[row][1:]

    def _candidates(
        self,
        variant: Variant,
        leg: int,
        at_key: bool,
        is_free: bool,
        routes: RoadmapPlanner,
        start: Pose,
        goal: Pose,
    ) -> Iterator[tuple[Array, str]]:
        """Yield the leg's mean, after the neural ODE's path if the leg is free and that is near."""
        cells = routes.corridor.cells
        for ends in self._routes(variant, leg, at_key, start):
            nodes = _nodes(cells, ends, start, goal)
            path, places = consensus_along(cells, nodes, start, goal)
            if is_free and (beside := self.geodesics.beside(cells, path, places)) is not None:
                yield drawn(cells, beside, places, GEODESIC_DEPTH), "node"
            path = drawn(cells, path, places, MEAN_DEPTH)
            yield path, "mean"
            yield routes.fitted(path), "repaired"


def check_can_open(keys: tuple[Stage, ...], state: MotionState) -> None:
    """Refuse a moving start where the gripper must first open: only a tool at rest can wait."""
    if keys[0].gripper is not None and state.velocity.any():
        raise PlanError(
            Code.BUSY, "the skill must first open the gripper, at rest; stop the arm, or wait"
        )


def _nodes(cells: Array, ends: tuple[int, int], start: Pose, goal: Pose) -> Indices:
    """Return the nodes along a segment between two poses, which lie near the nodes `ends`."""
    first, last = (
        round(sum(locate(cells, *end)[:2])) for end in zip(ends, (start, goal), strict=True)
    )
    return np.arange(min(first, last), last + 1)
