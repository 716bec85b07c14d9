"""What the hand does between one gripper action and the next."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.geometry.poses import Array, pose_distance
from riem_lfd_ros.skill.model import Model
from riem_lfd_ros.skill.stages import Stage
from riem_lfd_ros.slices import pause

ALSO_NEAR = 0.02  # metres by which a span may be further from a pose than the nearest is


class HandSpan(NamedTuple):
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


def hand_spans(stages: tuple[Stage, ...]) -> list[HandSpan]:
    """Return the spans in order. A skill with no gripper action has one."""
    last = len(stages) - 1
    actions = [k for k, stage in enumerate(stages) if stage.gripper is not None and 0 < k < last]
    if not actions:
        return [HandSpan(0, last, 0.0, False)]
    # A skill that first lets go was shown with its load in hand.
    loaded = next((not stage.loads for stage in stages if stage.loads is not None), False)
    spans = []
    for first, end in pairwise([0, *actions, last]):
        if (loads := stages[first].loads) is not None:
            loaded = loads
        spans.append(HandSpan(first, end, stages[first].gripper or 0.0, loaded))
    return spans


def spans_between(model: Model, spans: list[HandSpan], start: Array, goal: Array) -> list[HandSpan]:
    """Return the spans that a plan from one (7,) pose to another may belong to.

    Such a plan works no gripper, so the start decides. A goal on none of its spans adds its own.
    """
    if len(spans) == 1:
        return spans

    def near(pose: Array) -> set[HandSpan]:
        pause()
        apart, marks = pose_distance(model.roadmap.poses, pose), model.task.marks
        least = np.array(
            [min(apart[a : b + 1].min() for a, b in marks[:, [s.first, s.last]]) for s in spans]
        )
        return {spans[k] for k in np.flatnonzero(least <= least.min() + ALSO_NEAR)}

    first, last = near(start), near(goal)
    return sorted(first if first & last else first | last)
