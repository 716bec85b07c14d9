"""The curve through timed waypoints that tool poses and joints both follow."""

import math
from collections.abc import Callable

import numpy as np

from riem_lfd_ros.geometry.poses import Array

# Row k holds the coefficients of u^k for (x0, v0 h, a0 h², x1, v1 h, a1 h²).
QUINTIC_HERMITE = np.array(
    [
        [1, 0, 0, 0, 0, 0],
        [0, 1, 0, 0, 0, 0],
        [0, 0, 0.5, 0, 0, 0],
        [-10, -6, -1.5, 10, -4, 0.5],
        [15, 8, 1.5, -15, 7, -1],
        [-6, -3, -0.5, 6, -3, 0.5],
    ]
)
# The derivative of order r of u^k is k!/(k − r)! u^(k − r).
ORDERS = np.arange(4)[:, None]
FALLING = np.array([[math.perm(k, r) for k in range(6)] for r in range(4)])
SHIFTS = np.maximum(np.arange(6) - ORDERS, 0)

Jet = tuple[Array, Array, Array]  # values, and their first two derivatives


def quintic(
    knots: Array, jets: Callable[[slice], Jet], times: Array, count: int = 3
) -> list[Array]:
    """Evaluate at (M,) times the quintics between (N,) rising knots; outside, the nearer end.

    Args:
        jets: Gives the (K, D) jets of a slice of the knots. Only those in use are asked for.

    Returns:
        The first `count` of value, velocity, acceleration and jerk, each (M, D).
    """
    inside = np.minimum(np.maximum(times, knots[0]), knots[-1])
    first = np.minimum(knots.searchsorted(inside, "right"), len(knots) - 1) - 1
    low = first.min(initial=len(knots) - 2)
    used = slice(low, first.max(initial=low) + 2)
    (x, v, a), h = jets(used), np.diff(knots[used])[:, None]
    # Relative to x0, so that the derivatives lose no digits to it.
    ends = [0 * x[1:], v[:-1] * h, a[:-1] * h**2, x[1:] - x[:-1], v[1:] * h, a[1:] * h**2]
    coefficients = QUINTIC_HERMITE @ np.array(ends).transpose(1, 0, 2)
    coefficients[:, 0] = x[:-1]
    span = h[first - low]
    powers = np.vander((inside - knots[first]) / span[:, 0], 6, increasing=True)
    weights = powers[:, SHIFTS[:count]] * FALLING[:count] / span[:, None] ** ORDERS[:count]
    return list((weights @ coefficients[first - low]).transpose(1, 0, 2).copy())
