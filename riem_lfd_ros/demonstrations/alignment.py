"""Match the places of one path with those of another, by dynamic time warping."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from riem_lfd_ros.compiled import kernel
from riem_lfd_ros.geometry.poses import (
    METRES_PER_RADIAN,
    Array,
    arc_lengths,
    interpolate,
    pose_distance,
)

Indices = NDArray[np.int64]

MOST_PARTNERS = 16
WARPED_POINTS, FINEST_WARP, COARSEST_WARP = 250, 0.001, 0.006
# Metres that a unit difference of heading costs, so that corners match corners.
HEADING_COST = 0.01
# A match slides to the nearest place freely where the paths lie closer than this.
SLIDING_METRES = 0.006


def facing(poses: Array, others: Array) -> Array:
    """Return poses (..., 7) with the quaternion signs that lie nearer to `others`."""
    sign = np.where((poses[..., 3:] * others[..., 3:]).sum(-1, keepdims=True) < 0, -1.0, 1.0)
    return np.concatenate([poses[..., :3], sign * poses[..., 3:]], axis=-1)


def in_metres(poses: Array) -> Array:
    """Scale poses (..., 7), so that near ones lie their pose distance apart."""
    return poses * np.repeat([1, 2 * METRES_PER_RADIAN], [3, 4])


def partners(count: int) -> Indices:
    """Return which of `count` segments the others are compared with: all, or an even choice."""
    if count <= MOST_PARTNERS:
        return np.arange(count)
    # Not every nth: people alternate between routes.
    return np.sort(np.random.default_rng(0).choice(count, MOST_PARTNERS, replace=False))


@kernel
def _apart(first: Array, i: int, second: Array, j: int, column: int, sign: float) -> float:
    square = 0.0
    for k in range(column, column + 3):
        square += (first[i, k] - second[j, k]) ** 2
    for k in range(column + 3, column + 7):
        square += (first[i, k] - sign * second[j, k]) ** 2
    return math.sqrt(square)


@kernel
def _sign(first: Array, i: int, second: Array, j: int) -> float:
    dot = 0.0
    for k in range(3, 7):
        dot += first[i, k] * second[j, k]
    return -1.0 if dot < 0 else 1.0


@kernel
def _warp(first: Array, second: Array) -> Indices:
    """Warp rows of a pose in metres, which a heading may follow."""
    n, m = len(first), len(second)
    cost = np.full((n + 1, m + 1), np.inf, np.float32)
    cost[0, 0] = 0
    for i in range(n):
        for j in range(m):
            sign = _sign(first, i, second, j)
            step = _apart(first, i, second, j, 0, sign)
            if first.shape[1] > 7:
                step += _apart(first, i, second, j, 7, sign)
            cost[i + 1, j + 1] = step + min(cost[i, j], cost[i, j + 1], cost[i + 1, j])
    pairs, k, i, j = np.empty((n + m, 2), np.int64), n + m, n, m
    while i > 0:
        k -= 1
        pairs[k, 0], pairs[k, 1] = i - 1, j - 1
        both, up, left = cost[i - 1, j - 1], cost[i - 1, j], cost[i, j - 1]
        i, j = (i - 1, j - 1) if both <= min(up, left) else (i - 1, j) if up <= left else (i, j - 1)
    return pairs[k:]


def warp(first: Array, second: Array) -> Indices:
    """Return the (M, 2) index pairs of the dynamic time warping between two (N, 7) paths."""
    return _warp(in_metres(first), in_metres(second))


def misses(path: Array, other: Array) -> tuple[Indices, Array]:
    """Return the indices on `path` of the warped pairs, and the distance within each pair."""
    own, theirs = warp(path, other).T
    return own, pose_distance(path[own], other[theirs])


@kernel
def _slide(path: Array, other: Array, arc: Array, guesses: Array, reach: float) -> Array:
    """Move each guess along `other`, whose lengths are `arc`, towards the nearest place."""
    found, first = guesses.copy(), 0
    for i in range(len(path)):
        while arc[first + 1] < guesses[i] - reach:
            first += 1
        least, j = math.inf, first
        while j < len(other) - 1 and arc[j] <= guesses[i] + reach:
            sign, span = _sign(path, i, other, j), max(arc[j + 1] - arc[j], 1e-12)
            along = square = 0.0
            for k in range(7):
                offset = path[i, k] * (1.0 if k < 3 else sign) - other[j, k]
                along += offset * (other[j + 1, k] - other[j, k]) / span
                square += offset**2
            across = max(square - along**2, 0.0)
            stiffness, guess = 0.02 + across / SLIDING_METRES**2, guesses[i] - arc[j]
            at = min(max((along + stiffness * guess) / (1 + stiffness), 0.0), span)
            cost = across + (at - along) ** 2 + stiffness * (at - guess) ** 2
            if cost < least:
                least, found[i] = cost, arc[j] + at
            j += 1
    return found


def _evenly(path: Array, arc: Array, spacing: float) -> tuple[Array, Array]:
    """Return evenly spaced lengths along a path, and its pose and heading at each."""
    at = np.linspace(0, arc[-1], int(arc[-1] / spacing) + 2)
    points = in_metres(interpolate(at, arc, path))
    return at, np.c_[points, HEADING_COST * np.gradient(points, at[1], axis=0)]


def counterparts(path: Array, other: Array) -> Array:
    """Return for each pose of (N, 7) `path` its place on `other`, as a fractional index."""
    own_arc, arc = arc_lengths(path), arc_lengths(other)
    spacing = np.clip(max(own_arc[-1], arc[-1]) / WARPED_POINTS, FINEST_WARP, COARSEST_WARP)
    (own_at, own), (at, theirs) = _evenly(path, own_arc, spacing), _evenly(other, arc, spacing)
    rows, columns = _warp(own, theirs).T
    ahead = np.bincount(rows, at[columns]) / np.bincount(rows) - own_at
    ahead[[0, -1]] = 0, at[-1] - own_at[-1]
    guesses = own_arc + np.interp(own_arc, own_at, gaussian_filter1d(ahead, 1.0, mode="nearest"))
    guesses = np.maximum.accumulate(np.clip(guesses, 0, arc[-1]))
    found = _slide(in_metres(path), in_metres(other), arc, guesses, 1.5 * spacing)
    found[[0, -1]] = 0, arc[-1]
    return np.interp(np.maximum.accumulate(found), arc, np.arange(len(other)))


def matches(path: Array, other: Array) -> Indices:
    """Return for each pose of `path` the index of its counterpart on `other`."""
    return counterparts(path, other).round().astype(np.int64)
