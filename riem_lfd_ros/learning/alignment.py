"""Align demonstrations with each other, and average those that take the same route."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, minimum_filter1d

from riem_lfd_ros.compiled import kernel
from riem_lfd_ros.demonstrations.cleaning import SPACING, Segment
from riem_lfd_ros.geometry.poses import Array, continuous, pose_distance
from riem_lfd_ros.planning.kernels.geometry import row, separation
from riem_lfd_ros.skill.arrays import Indices

MOST_PARTNERS = 16
# Two routes are one where a chain of demonstrations joins them in steps of this many corridor
# radii, all along this many metres before and after.
SAME_ROUTE_RADII, SAME_ROUTE_METRES = 2.0, 0.12


@kernel
def warp(first: Array, second: Array) -> Indices:
    """Return the (M, 2) index pairs of the dynamic time warping between two paths."""
    n, m = len(first), len(second)
    cost = np.full((n + 1, m + 1), np.inf, np.float32)
    cost[0, 0] = 0
    for i in range(n):
        for j in range(m):
            before = min(cost[i, j], cost[i, j + 1], cost[i + 1, j])
            cost[i + 1, j + 1] = before + separation(row(first, i), row(second, j))[0]
    pairs, k, i, j = np.empty((n + m, 2), np.int64), n + m, n, m
    while i > 0:
        k -= 1
        pairs[k, 0], pairs[k, 1] = i - 1, j - 1
        both, up, left = cost[i - 1, j - 1], cost[i - 1, j], cost[i, j - 1]
        i, j = (i - 1, j - 1) if both <= min(up, left) else (i - 1, j) if up <= left else (i, j - 1)
    return pairs[k:]


def matches(path: Array, other: Array) -> Indices:
    """Return for each pose of `path` the index of its counterpart on `other`."""
    own, theirs = warp(path, other).T
    middle = np.round(np.bincount(own, theirs) / np.bincount(own)).astype(np.int64)
    middle[[0, -1]] = 0, len(other) - 1
    return middle


def partners(count: int) -> Indices:
    """Return which of `count` segments the others are compared with: all, or an even choice."""
    if count <= MOST_PARTNERS:
        return np.arange(count)
    # Not every nth: people alternate between routes.
    return np.sort(np.random.default_rng(0).choice(count, MOST_PARTNERS, replace=False))


def facing(poses: Array, others: Array) -> Array:
    """Return poses (..., 7) with the quaternion signs that lie nearer to `others`."""
    sign = np.where((poses[..., 3:] * others[..., 3:]).sum(-1, keepdims=True) < 0, -1.0, 1.0)
    return np.concatenate([poses[..., :3], sign * poses[..., 3:]], axis=-1)


def _same_route(aligned: Array, radius: float) -> Array:
    """Return (P, N) weights: how far each aligned path shares the route of the first."""
    near = pose_distance(aligned[:, None], aligned[None]) <= SAME_ROUTE_RADII * radius
    joined = near[0]
    for _ in aligned:
        joined = (near & joined[None]).any(1)
    window = round(SAME_ROUTE_METRES / SPACING)
    lasting = minimum_filter1d(joined.astype(float), 2 * window + 1, mode="nearest")
    return gaussian_filter1d(lasting, window / 2.5, mode="nearest")


def consensus(segments: list[Segment], radius: float) -> tuple[Array, Array]:
    """Return, at every pose of every segment, the mean pose and the slowness of its route."""
    timed = [segment.slowness for segment in segments if segment.slowness.any()]
    usual_slowness = np.median(np.concatenate(timed)) if timed else 0.0
    means, slownesses = [], []
    for number, segment in enumerate(segments):
        others = [segments[k] for k in partners(len(segments)) if k != number]
        pairs = [(segment, np.arange(len(segment.poses)))]
        pairs += [(other, matches(segment.poses, other.poses)) for other in others]
        aligned = np.stack([facing(other.poses[at], segment.poses) for other, at in pairs])
        weights = _same_route(aligned, radius)
        offsets = gaussian_filter1d(aligned[1:], 1.0, axis=1, mode="nearest") - aligned[0]
        offsets[:, [0, -1]] = aligned[1:, [0, -1]] - aligned[0, [0, -1]]
        shift = (weights[1:, :, None] * offsets).sum(0) / weights.sum(0)[:, None]
        means.append(continuous(segment.poses + shift))

        slowness = np.stack([other.slowness[at] for other, at in pairs])
        known = np.ma.masked_where((weights < 0.5) | (slowness == 0), slowness)
        slownesses.append(np.ma.median(known, axis=0).filled(usual_slowness))
    return np.concatenate(means), np.concatenate(slownesses)
