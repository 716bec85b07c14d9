"""Which way round the wrist turns from one frame to the next.

A blend follows the great circle between its two quaternions as they are signed, so negating the
second outer pose's quaternion takes the other way round. Frames are as in `kernels`.
"""

import math

import numpy as np

from riem_lfd_ros.geometry.poses import Array, conjugate, continuous, multiply
from riem_lfd_ros.planning.scene.anchoring import moved
from riem_lfd_ros.skill.arrays import Indices

# The long way is under 315°, and about an axis so upright that it spills nothing.
LEAST_SHORT_WAY, UPRIGHT = math.radians(45), math.cos(math.radians(8))
SAME_TURN = math.cos(math.radians(100) / 2)


def turn_long_way(pair: Array, shown: Array) -> bool:
    """Reverse, in place, a stretch's turn that begins at a (1, 7) pose. Return whether it may."""
    first, second = (moved(frame, shown)[0, 3:] for frame in pair)
    axis = multiply(second, conjugate(first))[:3]
    sine = float(np.linalg.norm(axis))
    if sine < math.sin(LEAST_SHORT_WAY / 2) or abs(axis[2]) < UPRIGHT * sine:
        return False
    pair[1, 0, 3:] *= -1
    return True


def turn_as_before(frames: Array, path: Array, spans: Indices, earlier: Array) -> None:
    """Sign frames, in place, to go the same way round as an earlier plan's path, if it is alike."""
    turns = continuous(earlier)[:, 3:]
    for pair, span in zip(frames, spans, strict=True):
        first, second = (
            moved(frame, path[row : row + 1])[0, 3:] @ turns[row]
            for frame, row in zip(pair, span, strict=True)
        )
        if first * second < 0 and min(abs(first), abs(second)) > SAME_TURN:
            pair[1, 0, 3:] *= -1
