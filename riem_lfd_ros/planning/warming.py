"""Make one request of each kind, so that no later one waits for a kernel."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from riem_lfd_ros.errors import PlanError
from riem_lfd_ros.geometry.solids import Sphere
from riem_lfd_ros.geometry.trajectory import MotionState
from riem_lfd_ros.planning.clearance import Clearances
from riem_lfd_ros.planning.geodesics import Geodesics
from riem_lfd_ros.planning.scene.bending import shifts_to_clear
from riem_lfd_ros.planning.takeover import try_every_way

if TYPE_CHECKING:
    from riem_lfd_ros.planning.skill import PlanningSkill


def try_every_request(skill: PlanningSkill, geodesics: Geodesics) -> None:
    """Run every kernel that a skill's plans need. A refusal serves as well as a plan."""
    path = skill.model.roadmap.segments[0]
    start, middle, goal = path[[0, len(path) // 2, -1]]
    needed = {name: skill.model.objects[name] for name in skill.objects}
    aside = np.eye(7)[2] * 0.9 * skill.settings.planning.reach
    far = Clearances(skill.model, [Sphere(start[:3] + 10, 0.01)]).anywhere()
    if skill.objects:
        shifts_to_clear(far.solids, np.array([start]), aside[:3], 0.0, 0.0)
    moving = MotionState(middle, np.full(6, 1e-4), np.zeros(6))
    specks = [Sphere(key.pose[:3], 0.001) for key in skill.key_poses]
    for request in (
        lambda: skill.plan_batch([start], [goal]),
        lambda: skill.plan(start, goal),
        lambda: skill.plan(start, goal, via=[middle]),
        lambda: skill.plan(moving, goal),
        lambda: try_every_way(geodesics, moving, tuple(goal.tolist())),
        lambda: skill.plan(objects=needed),
        lambda: skill.plan(start, "end", objects=needed, at={"start": start}),
        lambda: skill.plan(objects=needed, obstacles=specks),
        lambda: skill.plan(start + aside, goal + aside, via=[middle + aside]),
        lambda: skill.plan(start, goal + np.repeat([10, 0], [3, 4]), tolerance=0.01),
        lambda: list(geodesics.routes.candidates(tuple(start), tuple(goal), far)),
    ):
        with suppress(PlanError):
            request()
