"""The curve through timed waypoints that tool poses and joints both follow."""

import math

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


def segments(knots: Array, times: Array) -> tuple[np.ndarray, Array, Array]:
    """Return for (M,) times the knot before each, and (M, 1) seconds since it and to the next.

    A time outside the (N,) rising knots counts as the nearer end.
    """
    inside = np.clip(times, knots[0], knots[-1])
    first = np.minimum(np.searchsorted(knots, inside, "right"), len(knots) - 1) - 1
    return first, (inside - knots[first])[:, None], (knots[first + 1] - knots[first])[:, None]


def quintic(before: Jet, after: Jet, elapsed: Array, span: Array, count: int = 3) -> list[Array]:
    """Evaluate the quintics that match two (M, D) jets `span` seconds apart.

    Returns:
        The first `count` of value, velocity, acceleration and jerk, each (M, D).
    """
    (x0, v0, a0), (x1, v1, a1) = before, after
    # Relative to x0, so that the derivatives lose no digits to it.
    ends = [0 * x0, v0 * span, a0 * span**2, x1 - x0, v1 * span, a1 * span**2]
    coefficients = np.tensordot(QUINTIC_HERMITE, np.array(ends), 1)
    coefficients[0] = x0
    powers = np.vander((elapsed / span)[:, 0], 6, increasing=True)
    weights = powers[:, SHIFTS[:count]] * FALLING[:count] / span[:, None] ** ORDERS[:count]
    return list((weights @ coefficients.transpose(1, 0, 2)).transpose(1, 0, 2).copy())
