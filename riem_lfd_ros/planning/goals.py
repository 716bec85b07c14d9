"""Plans to a goal: from rest or from a motion, and through via poses."""

from contextlib import suppress
from itertools import pairwise

import numpy as np

from riem_lfd_ros.errors import PlanError
from riem_lfd_ros.geometry.poses import pose_distance
from riem_lfd_ros.geometry.trajectory import MotionState, Plan
from riem_lfd_ros.planning.chains import joint_source
from riem_lfd_ros.planning.clearance import Clearances
from riem_lfd_ros.planning.geodesics import Geodesics, Leg
from riem_lfd_ros.planning.kernels.geometry import Pose
from riem_lfd_ros.planning.requests import moved_goals
from riem_lfd_ros.planning.takeover import take_over
from riem_lfd_ros.planning.via import SAME_POSE
from riem_lfd_ros.planning.whole_skill import WholeSkillPlanner

MOVED_GOAL_TRIES = 4


def plan_to_goal(
    geodesics: Geodesics,
    poses: list[Pose],
    clearances: Clearances,
    state: MotionState | None = None,
    tolerance: float = 0.0,
) -> Plan:
    """Return a plan from the first pose, through the others in order, to the last.

    With a `state`, whose pose is the first, the plan begins with its motion. A goal that is
    refused moves as little as works, by up to `tolerance` metres.
    """
    try:
        return _through(geodesics, poses, clearances, state)
    except PlanError:
        for goal in _goals_near(geodesics, poses, clearances, tolerance) if tolerance else ():
            with suppress(PlanError):
                return _through(geodesics, [*poses[:-1], goal], clearances, state)
        raise


def _goals_near(
    geodesics: Geodesics, poses: list[Pose], clearances: Clearances, tolerance: float
) -> list[Pose]:
    admitted, clearance = [], clearances.between(poses[0], poses[-1])
    for goal in moved_goals(geodesics.model, geodesics.limits, poses[-1], clearance, tolerance):
        with suppress(PlanError):
            geodesics.admit(goal, "goal", clearance)
            admitted.append(goal)
    return admitted[:: max(1, len(admitted) // MOVED_GOAL_TRIES)]


def _through(
    geodesics: Geodesics, poses: list[Pose], clearances: Clearances, state: MotionState | None
) -> Plan:
    clearance = clearances.between(poses[0], poses[-1])
    if state is None and len(poses) == 2:
        return geodesics.plan(poses[0], poses[1], clearance)
    for number, pose in enumerate(poses[1:-1], 1):
        geodesics.admit(pose, f"via pose {number}", clearance)
    whole = WholeSkillPlanner(geodesics.model, geodesics)

    def leg(start: Pose, goal: Pose, from_tool: bool) -> Leg:
        # Among via poses, a key pose and the next are joined the way that was shown.
        shown = whole.between(start, goal) if len(poses) > 2 else None
        return geodesics.leg(start, goal, clearance, shown or geodesics.node_paths, from_tool)

    def is_new(pair: tuple[Pose, Pose]) -> bool:
        return bool(pose_distance(*np.array(pair)) > SAME_POSE / 100)

    later: dict[tuple[Pose, Pose], Leg] = {}

    def legs_from(start: Pose) -> list[Leg]:
        pairs = list(filter(is_new, pairwise([start, *poses[1:]]))) if len(poses) > 2 else []
        first, *rest = pairs or [(start, poses[-1])]
        legs = [leg(*first, True)]
        later.update({pair: leg(*pair, False) for pair in rest if pair not in later})
        return legs + [later[pair] for pair in rest]

    state = state or MotionState(np.array(poses[0]), np.zeros(6), np.zeros(6))
    table, legs = take_over(geodesics, state, legs_from, clearance)
    return Plan.from_table(table, joint_source(leg.source for leg in legs))
