"""Restore the tip of a sharp turn, such as a press, which spacing and averaging round off."""

from collections.abc import Iterable

import numpy as np

from riem_lfd_ros.demonstrations.cleaning import SPACING, Segment
from riem_lfd_ros.geometry.poses import Array, continuous
from riem_lfd_ros.learning.alignment import facing
from riem_lfd_ros.planning.kernels.geometry import IN_METRES

FLANK = 3  # poses on each side of a tip
SHARP_SHARE = 0.5  # of the flanks' length, by which a sharp tip stands out from between them
MOST_ROUNDING = 1.25 * SPACING


def restored_tip(path: Array, index: int, counterparts: Iterable[tuple[Segment, int]]) -> Array:
    """Return a pose of `path`, moved as far out as the median recording went if it is a tip.

    `counterparts` holds each segment, with the index on it that matches `index`.
    """
    tip = path[index]
    flanks = path[[max(index - FLANK, 0), min(index + FLANK, len(path) - 1)]]
    rises = (tip - facing(flanks, tip)) * IN_METRES
    height = np.linalg.norm(rises.mean(0))
    if height <= SHARP_SHARE * np.linalg.norm(rises, axis=1).mean():
        return tip
    outwards, beyond = rises.mean(0) / height, []
    for segment, at in counterparts:
        first, last = segment.samples[[max(at - FLANK, 0), min(at + FLANK, len(segment.poses) - 1)]]
        recorded = facing(segment.demonstration.poses[int(first) : int(last) + 1], tip)
        beyond.append(((recorded - tip) * IN_METRES @ outwards).max())
    rounding = np.clip(np.median(beyond), 0, MOST_ROUNDING)
    return continuous((tip + rounding * outwards / IN_METRES)[None])[0]
