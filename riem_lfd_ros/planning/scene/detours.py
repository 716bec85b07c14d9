"""Decide whether a blocked transit may be bent round its obstacles, by the room that it has."""

import math
from collections.abc import Callable

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.solids import Obstacle
from riem_lfd_ros.geometry.trajectory import Plan
from riem_lfd_ros.planning.corridor import widened
from riem_lfd_ros.planning.requests import key_index
from riem_lfd_ros.settings import Widening
from riem_lfd_ros.skill.model import Model


def with_detours(
    model: Model,
    plan_round: Callable[[tuple[Obstacle, ...]], Plan],
    obstacles: tuple[Obstacle, ...],
    previous: Plan | None,
) -> Plan:
    """Return a plan within the corridor, or else one with bent transits, or raise `PlanError`.

    `plan_round` plans with the transits bent round the obstacles that it is given.
    """
    scene = getattr(previous, "scene", None)
    tries = [(), obstacles] if obstacles and model.task.objects else [()]
    if scene is not None and scene.placement.rooms:
        tries.reverse()  # a replan has no time to fail first
    refusals = []
    for bent_round in tries:
        try:
            plan = plan_round(bent_round)
        except PlanError as refusal:
            if refusal.code is not Code.BLOCKED and not bent_round:
                raise
            refusals.append(refusal)
            continue
        lacking = [room for room in plan.scene.placement.rooms if not _has_room(model, room)]
        if not lacking:
            return plan
        if refusals and "widen" not in refusals[0].details:
            raise _with_cure(refusals[0], lacking)
    raise refusals[0]


def _has_room(model: Model, room: Widening) -> bool:
    nodes, places = model.main_route
    first, last = (places[key_index(model, name)] for name in (room.first, room.last))
    least = np.min(widened(model).least_widths[nodes][first:last])
    return bool(room.radius <= max(least, model.settings.planning.min_corridor_radius))


def _with_cure(refusal: PlanError, rooms: list[Widening]) -> PlanError:
    """Put before a refusal the room, in whole centimetres, with which a plan was found."""
    cures = [[first, last, math.ceil(100 * metres) / 100] for first, last, metres in rooms]
    edits = " ".join(f"--widen {first} {last} {metres}" for first, last, metres in cures)
    where = " and ".join(f"{metres} m between {first} and {last}" for first, last, metres in cures)
    message = (
        f"a detour needs {where}; if there is that much room, give it "
        f"(`riem-lfd edit SKILL {edits}`). As it is, {refusal}"
    )
    return PlanError(refusal.code, message, **refusal.details | {"widen": cures[0]})
