"""The least shift that takes a path clear of something, and the smooth bend that includes it."""

import math

import numpy as np

from riem_lfd_ros.compiled import kernel
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.planning.kernels.geometry import row
from riem_lfd_ros.planning.kernels.solids import closest
from riem_lfd_ros.skill.arrays import Solids

SHIFT_STEP = 0.002  # metres
ROUNDINGS = 3


@kernel
def shifts_to_clear(
    solids: Solids, poses: Array, direction: Array, gap: float, most: float
) -> Array:
    """Return the (N,) metres along a direction that give poses a gap; over `most` if none do."""
    shifts, (x, y, z) = np.zeros(len(poses)), (direction[0], direction[1], direction[2])
    for i in range(len(poses)):
        p, s = row(poses, i), 0.0
        while s <= most:
            moved = p[0] + s * x, p[1] + s * y, p[2] + s * z, p[3], p[4], p[5], p[6]
            lacking = gap - closest(solids, moved)[1]
            if lacking <= 0:
                break
            s += max(lacking, SHIFT_STEP)
        shifts[i] = s
    return shifts


def shifts_round_axis(points: Array, radius: float) -> tuple[Array, Array]:
    """Return a sideways (3,) direction, and the (N,) metres along it that clear a vertical axis.

    The (N, 2) points are given from the axis.
    """
    chord = points[-1] - points[0]
    side = np.array([-chord[1], chord[0]]) / max(math.hypot(*chord), 1e-9)
    if points[np.linalg.norm(points, axis=1).argmin()] @ side < 0:
        side = -side
    across, inside = points @ side, radius**2 - (points**2).sum(1)
    shifts = np.where(inside > 0, np.sqrt(np.maximum(across**2 + inside, 0)) - across, 0.0)
    return np.r_[side, 0.0], shifts


def shifts_over_balls(centres: Array, radii: Array, balls: Array) -> Array:
    """Return the (N,) heights that lift (N, S, 3) spheres of (S,) radii off (K, 4) balls."""
    offsets, reach = centres[:, :, None] - balls[:, :3], radii[:, None] + balls[:, 3]
    rim = np.sqrt(np.maximum(reach**2 - (offsets[..., :2] ** 2).sum(-1), 0))
    return np.where(offsets[..., 2] > -rim, rim - offsets[..., 2], 0).max((1, 2)).clip(0)


def bend(shifts: Array) -> Array:
    """Return (N,) smooth shifts that are 0 at both ends, and at least those given in between.

    The bend of least energy that clears them is a taut string: their upper hull. Its corners are
    then rounded outwards.
    """
    heights, hull = [0.0, *shifts[1:-1].tolist(), 0.0], list[int]()
    for k, height in enumerate(heights):
        while len(hull) > 1:
            a, b = hull[-2:]
            if (heights[b] - heights[a]) * (k - a) > (height - heights[a]) * (b - a):
                break
            hull.pop()
        hull.append(k)
    taut = np.interp(np.arange(len(heights)), hull, np.array(heights)[hull])
    smooth = taut.copy()
    for _ in range(ROUNDINGS):
        smooth[1:-1] = (smooth[:-2] + 2 * smooth[1:-1] + smooth[2:]) / 4
        lacking = (taut - smooth)[1:-1]
        smooth[1:-1] += np.convolve(lacking, [0.25, 0.5, 0.25])[1:-1]
    return np.maximum(smooth, taut)
