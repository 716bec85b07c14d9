"""Find where a recording opens and closes the gripper."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from riem_lfd_ros.geometry.poses import Array

LEAST_TRAVEL = 0.005
SETTLED = 0.001


class GripperAction(NamedTuple):
    """A change from `width_before` to `width` metres, half done at `sample`."""

    sample: int
    closes: bool
    width: float
    width_before: float


def find_gripper_actions(widths: Array) -> list[GripperAction]:
    """Return each change of at least `LEAST_TRAVEL`. Closing and opening alternate."""
    widths = median_filter(widths, size=3, mode="nearest")
    changes = np.flatnonzero(np.r_[True, np.diff(widths) != 0])
    # The samples at which the width is furthest open or closed, in turn.
    extremes, direction = [0], 0.0
    for sample, width in zip(changes.tolist(), widths[changes].tolist(), strict=True):
        travel = width - widths[extremes[-1]]
        if travel * direction > 0:
            extremes[-1] = sample
        elif abs(travel) >= LEAST_TRAVEL:
            extremes.append(sample)
            direction = np.sign(travel)

    halves = []
    for before, after in pairwise(extremes):
        done = (widths[before : after + 1] - widths[before]) / (widths[after] - widths[before])
        halves.append(before + int(np.argmax(done >= 0.5)))
    # Fingers overshoot and creep, so the extreme is not the width to command.
    levels = [_level(part) for part in np.split(widths, halves)]
    return [
        GripperAction(sample, levels[k + 1] < levels[k], levels[k + 1], levels[k])
        for k, sample in enumerate(halves)
    ]


def _level(widths: Array) -> float:
    """Return the width that lasts longest, to within `SETTLED`."""
    bins, counts = np.unique(np.round(widths / SETTLED), return_counts=True)
    return float(np.median(widths[np.abs(widths / SETTLED - bins[counts.argmax()]) <= 1]))
