"""Join waypoint tables end to end."""

from collections.abc import Iterable

import numpy as np

from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.skill.arrays import POSE, TIME, VELOCITY

QUATERNION = slice(POSE + 3, VELOCITY)
SHORTEST_HOLD = 1e-6  # seconds; times must still rise after rounding


def then(first: Array, second: Array) -> Array:
    """Return one table of two that meet at rest."""
    rest = second[1:].copy()
    rest[:, TIME] += first[-1, TIME]
    rest[:, QUATERNION] *= np.sign(first[-1, QUATERNION] @ second[0, QUATERNION])
    return np.r_[first, rest]


def held(table: Array, seconds: float) -> Array:
    """Return a table that stands still at its end for some seconds more."""
    still = np.r_[table[-1:], table[-1:]]
    still[:, TIME] = 0.0, seconds
    return then(table, still) if seconds >= SHORTEST_HOLD else table


def joint_source(sources: Iterable[str]) -> str:
    """Return the source of a plan: that of the part which owes least to the neural ODE."""
    return max(sources, key=("node", "mean", "repaired").index)
