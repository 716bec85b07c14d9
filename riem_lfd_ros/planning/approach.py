"""The way to a demonstrated start."""

import math

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import pose_distance
from riem_lfd_ros.geometry.trajectory import Plan
from riem_lfd_ros.planning.clearance import Clearances
from riem_lfd_ros.planning.geodesics import Geodesics, straight
from riem_lfd_ros.planning.kernels.checks import contact
from riem_lfd_ros.planning.kernels.corridor import nearest
from riem_lfd_ros.planning.kernels.geometry import Pose
from riem_lfd_ros.planning.kernels.solids import TRACE_STEP
from riem_lfd_ros.planning.refusals import blocked
from riem_lfd_ros.skill.model import Model

STRAIGHT_SPEED, STRAIGHT_ANGULAR_SPEED = 0.05, 0.25
LONGEST_STRAIGHT = 2.0


def plan_to_start(model: Model, geodesics: Geodesics, pose: Pose, clearances: Clearances) -> Plan:
    """Plan by the corridor from within reach, and else slowly along a straight line.

    With objects the corridor lies where they once were, so the way is always straight.
    """
    if not model.task.stages:
        raise PlanError(
            Code.NO_PATH, "a jump or gap breaks every recording, so the start is unknown"
        )
    starts, limits = model.roadmap.poses[model.task.marks[:, 0]], geodesics.limits
    apart = pose_distance(starts, np.array(pose))
    goal = tuple(starts[apart.argmin()].tolist())
    clearance = clearances.between(pose, goal)
    if not model.task.objects and nearest(geodesics.corridor, pose)[1] <= limits.reach:
        return geodesics.plan(pose, goal, clearance)
    if apart.min() > LONGEST_STRAIGHT:
        raise PlanError(
            Code.OUT_OF_REACH,
            f"the nearest demonstrated start is {apart.min():.2f} m away, past the limit of "
            f"{LONGEST_STRAIGHT:g} m for a straight move",
            distance=float(apart.min()),
            limit=LONGEST_STRAIGHT,
        )

    slow = limits._replace(
        speed=min(limits.speed, STRAIGHT_SPEED),
        angular_speed=min(limits.angular_speed, STRAIGHT_ANGULAR_SPEED),
    )
    table = straight(pose, goal, math.inf, slow)
    index = contact(table, clearance.solids, TRACE_STEP, 0.0)[1]
    if index >= 0:
        raise blocked(clearance, index, "the straight line to the start")
    return Plan.from_table(table, "straight")
