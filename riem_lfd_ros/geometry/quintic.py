"""The curve through timed waypoints that tool poses and joints both follow."""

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
    coefficients = QUINTIC_HERMITE @ np.stack(ends, axis=1)
    coefficients[:, 0] = x0
    powers, results = (elapsed / span) ** np.arange(6), []
    for order in range(count):
        results.append(np.einsum("mk,mkn->mn", powers[:, : 6 - order], coefficients))
        coefficients = coefficients[:, 1:] * (np.arange(1, 6 - order) / span)[:, :, None]
    return results
