"""What the hand does between one gripper action and the next."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.geometry.poses import Array, pose_distance
from riem_lfd_ros.skill.model import KeyPose, Model
from riem_lfd_ros.slices import pause

ALSO_NEAR = 0.02  # metres by which a stage may be further from a pose than the nearest is


class Stage(NamedTuple):
    """The legs between two key poses, over which the hand stays as it is.

    Attributes:
        first: The index of the key pose at which it begins; `last` likewise.
        width: The metres between the fingers; 0 where that is unknown.
        loaded: Whether the hand holds something.
    """

    first: int
    last: int
    width: float
    loaded: bool


def stages_of(keys: tuple[KeyPose, ...]) -> list[Stage]:
    """Return the stages in order. A skill with no gripper action has one."""
    actions = [k for k, key in enumerate(keys) if key.gripper is not None and 0 < k < len(keys) - 1]
    if not actions:
        return [Stage(0, len(keys) - 1, 0.0, False)]
    stages = [
        Stage(first, last, keys[first].gripper or 0.0, keys[first].grasp)
        for first, last in pairwise([0, *actions, len(keys) - 1])
    ]
    # A skill that first lets go was shown with its load in hand.
    stages[0] = stages[0]._replace(loaded=not keys[actions[0]].grasp)
    return stages


def stages_between(model: Model, stages: list[Stage], start: Array, goal: Array) -> list[Stage]:
    """Return the stages that a plan from one (7,) pose to another may belong to.

    Such a plan works no gripper, so the start decides. A goal on none of its stages adds its own.
    """
    if len(stages) == 1:
        return stages

    def near(pose: Array) -> set[Stage]:
        pause()
        apart, marks = pose_distance(model.roadmap.poses, pose), model.task.marks
        least = np.array(
            [min(apart[a : b + 1].min() for a, b in marks[:, [s.first, s.last]]) for s in stages]
        )
        return {stages[k] for k in np.flatnonzero(least <= least.min() + ALSO_NEAR)}

    first, last = near(start), near(goal)
    return sorted(first if first & last else first | last)
