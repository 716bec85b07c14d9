"""The consensus of the recordings at each place, and how far they spread around it.

Where people differ there is room, and where they agree the task allows no other way.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, minimum_filter1d, uniform_filter1d
from scipy.sparse.csgraph import connected_components
from scipy.spatial.transform import Rotation

from riem_lfd_ros.demonstrations.alignment import counterparts, facing, partners
from riem_lfd_ros.geometry.poses import (
    METRES_PER_RADIAN,
    Array,
    arc_lengths,
    conjugate,
    continuous,
    interpolate,
    multiply,
    pose_distance,
)
from riem_lfd_ros.skill.arrays import (
    CHORD_OVERLAP,
    COARSEST_SMOOTHING,
    LEAST_WIDTH,
    RECORDED_DEPTH,
    Indices,
)

DEVIATIONS = 3.0
PART_METRES = np.array([[1.0], [METRES_PER_RADIAN]])  # per unit of the two parts' half-widths
# Recordings share a route where a chain of them joins them in steps of this many corridor radii,
# all along this many metres before and after.
SAME_ROUTE_RADII, SAME_ROUTE_METRES, ROUTE_STEP = 2.0, 0.12, 0.004
# Two groups differ on purpose where the gap between them is this wide, and this many times any
# within them.
CLEAR_GAP, CLEAR_RATIO = 0.015, 4.0
CLEAR_SHARE = 0.08  # of the way; groups that are clear for less came about by chance
# Where most recordings lie within a radius of another, one may stray this many times as far.
STRAY_RATIO = 6.0
SMOOTHING_LEVELS = COARSEST_SMOOTHING / np.sqrt(2) ** np.arange(10, -1, -1)
SMOOTHING_DEPTH, SMOOTHING_SLOPE = 0.2, 0.35
LINK_DEPTH = 0.95


class Spread(NamedTuple):
    """The arrays of `Roadmap` that have these names, for one segment or for all."""

    consensus: Array
    axes: Array
    half_widths: Array
    smoothing: Array


class Alignment(NamedTuple):
    """One segment, matched with itself and then with its partners.

    Attributes:
        segments: (P,) their numbers.
        places: (P, N) the fractional index on each that matches each pose.
        poses: (P, N, 7) the poses there.
        joined: (P, N) whether each takes the same route at that place.
    """

    segments: Indices
    places: Array
    poses: Array
    joined: np.ndarray


def chain_gaps(poses: Array) -> Array:
    """Return for (P, ..., 7) poses the (P, P, ...) widest step on the best chain between two."""
    gaps = pose_distance(poses[:, None], poses[None])
    for k in range(len(poses)):
        gaps = np.minimum(gaps, np.maximum(gaps[:, k, None], gaps[None, k]))
    return gaps


def scatter_of(poses: Array) -> float:
    """Return how far apart (P, N, 7) aligned recordings lie where they are most alike."""
    if len(poses) < 2:
        return 0.0
    apart = pose_distance(poses[:, None], poses[None])
    apart[np.diag_indices(len(poses))] = np.inf
    return float(np.quantile(np.median(apart.min(1), axis=0), 0.1))


def _joined(poses: Array, radius: float) -> np.ndarray:
    """Return which of (P, N, 7) aligned poses lie in the group of the first."""
    gaps = chain_gaps(poses)
    own = gaps[0].copy()
    gaps[np.diag_indices(len(poses))] = np.inf
    # Only groups count: one recording lies far from a pair by chance.
    loneliest, steps = gaps.min(1).max(0), np.sort(own, axis=0)
    usual = np.median(gaps.min(1), axis=0)
    limit = np.maximum(SAME_ROUTE_RADII * radius, np.where(usual <= radius, STRAY_RATIO * usual, 0))
    for inner, gap in pairwise(steps[1:]):
        clear = gap > np.maximum(CLEAR_GAP, CLEAR_RATIO * np.maximum(inner, loneliest))
        if clear.mean() >= CLEAR_SHARE:
            limit = np.where(clear, np.minimum(limit, inner), limit)
    return own <= limit


def align(paths: Sequence[Array], number: int, radius: float) -> Alignment:
    """Match path `number` with the others; `radius` is the corridor's greatest."""
    path = paths[number]
    segments = np.array([number, *(k for k in partners(len(paths)) if k != number)])
    places = np.array(
        [np.arange(len(path)), *(counterparts(path, paths[k]) for k in segments[1:])], dtype=float
    )
    poses = np.array(
        [
            facing(interpolate(at, np.arange(len(paths[k]), dtype=float), paths[k]), path)
            for k, at in zip(segments, places, strict=True)
        ]
    )
    return Alignment(segments, places, poses, _joined(poses, radius))


def companions(alignment: Alignment, places: slice = slice(None)) -> list[tuple[int, int]]:
    """Return the pairs of a segment and each partner that shares its route at all those places."""
    shared = alignment.segments[alignment.joined[:, places].all(1)].tolist()
    return [(int(alignment.segments[0]), other) for other in shared]


def group_labels(pairs: list[tuple[int, int]], among: list[int]) -> Indices:
    """Return a label for each of some segments, the same for those that `companions` chain."""
    rows = {segment: row for row, segment in enumerate(among)}
    joined = np.eye(len(among), dtype=bool)
    for first, second in pairs:
        if first in rows and second in rows:
            joined[rows[first], rows[second]] = True
    return np.asarray(connected_components(joined, directed=False)[1] if among else [], np.int64)


def route_weights(alignment: Alignment) -> Array:
    """Return (P, N) weights, which fade to exactly 0 where a partner takes another route."""
    arc = arc_lengths(alignment.poses[0])
    bins, window = (arc / ROUTE_STEP).round().astype(int), round(SAME_ROUTE_METRES / ROUTE_STEP)
    joined = np.ones((len(alignment.poses), bins[-1] + 1))
    np.minimum.at(joined.T, bins, alignment.joined.T)
    weights = minimum_filter1d(joined, 2 * window + 1, mode="nearest")
    for _ in range(2):
        weights = uniform_filter1d(weights, 2 * (window // 2) + 1, mode="nearest")
    at = np.arange(joined.shape[1]) * ROUTE_STEP
    return np.array([np.interp(arc, at, row) for row in weights.clip(0, 1)])


def offsets(centres: Array, poses: Array) -> Array:
    """Return (..., 2, 3) the shift and the small rotation from centres to poses, in their frame."""
    poses, back = facing(poses, centres), conjugate(centres[..., 3:])
    shift = np.concatenate([poses[..., :3] - centres[..., :3], 0 * poses[..., :1]], axis=-1)
    shift = multiply(multiply(back, shift), centres[..., 3:])
    return np.stack([shift[..., :3], 2 * multiply(back, poses[..., 3:])[..., :3]], axis=-2)


def _scaled(axes: Array, half_widths: Array, vectors: Array) -> Array:
    return np.einsum("...pij,...pj->...pi", axes, vectors) / half_widths


def _gauge(scaled: Array) -> Array:
    """Return the factor by which each pair of ellipsoids must grow to hold a scaled offset."""
    return np.linalg.norm(scaled, axis=-1).max(-1)


def _smoothing(consensus: Array, axes: Array, half_widths: Array) -> Array:
    """Return at each pose the greatest length over which smoothing leaves the consensus be."""
    arc = arc_lengths(consensus)
    lengths, fits = np.full(len(arc), SMOOTHING_LEVELS[0]), np.ones(len(arc), dtype=bool)
    for level in SMOOTHING_LEVELS[1:]:
        at = np.linspace(0, arc[-1], int(4 * arc[-1] / level) + 2)
        even = np.pad(
            interpolate(at, arc, consensus), ((20, 20), (0, 0)), "reflect", reflect_type="odd"
        )
        smooth = gaussian_filter1d(even, 4.0, axis=0)[20:-20]
        moved = offsets(consensus, interpolate(arc, at, smooth))
        fits &= _gauge(_scaled(axes, half_widths, moved)) <= SMOOTHING_DEPTH
        lengths[fits] = level
    rise = SMOOTHING_SLOPE * arc
    ahead = np.minimum.accumulate((lengths + rise)[::-1])[::-1] - rise
    return np.minimum(np.minimum.accumulate(lengths - rise) + rise, ahead)


def spread_along(alignment: Alignment, weights: Array) -> Spread:
    """Return the corridor along one segment. A cell reaches from its pose to the next."""
    total, poses = weights.sum(0), alignment.poses
    consensus = continuous((weights[..., None] * poses).sum(0) / total[:, None])
    own, turns = offsets(consensus, poses), Rotation.from_quat(consensus[:, 3:]).as_matrix()
    in_base = np.einsum("nij,pnkj->pnki", turns, own)
    scatter = np.einsum("pn,pnki,pnkj->nkij", weights / np.maximum(total - 1, 1), in_base, in_base)
    scatter[:-1] = (scatter[:-1] + scatter[1:]) / 2
    variances, directions = np.linalg.eigh(scatter)
    axes = np.ascontiguousarray(np.einsum("nkia,nij->nkaj", directions, turns))
    half_widths = DEVIATIONS * np.sqrt(variances.clip(0)) + LEAST_WIDTH / PART_METRES

    # Among many recordings, one can lie beyond three deviations.
    following = np.einsum("nij,nki->nkj", turns, np.r_[in_base[0, 1:], in_base[0, -1:]])
    depths = np.linalg.norm(_scaled(axes, half_widths, np.array([own[0], following])), axis=-1)
    half_widths *= np.maximum(depths.max(0) / RECORDED_DEPTH, 1)[..., None]
    return Spread(consensus, axes, half_widths, _smoothing(consensus, axes, half_widths))


def joined_spread(parts: Sequence[Spread]) -> Spread:
    """Return the arrays of all segments, one after the other."""
    return Spread(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


def link_widths(
    poses: Array, spread: Spread, segment_starts: Indices, pairs: Indices, radius: float
) -> Array:
    """Return the least half-width at which each edge lies in the corridor; 0 if it always does.

    Cells are convex, so a link does if one of its points lies in the cells of both its ends.
    `radius` is the corridor's greatest; `Roadmap.edges` holds a link's middle to it.
    """
    following = np.arange(1, len(poses) + 1)
    following[segment_starts[1:] - 1] -= 1
    centres, axes, widths = spread[:3]
    chords = _scaled(axes, widths, offsets(centres, centres[following]))
    lengths = pose_distance(centres, centres[following]) + 1e-12
    overlap = np.minimum(spread.smoothing, CHORD_OVERLAP * (widths * PART_METRES).max((1, 2)))
    overlap = overlap / lengths

    def depth(nodes: Indices, points: Array) -> Array:
        scaled, chord = (
            _scaled(axes[nodes], widths[nodes], offsets(centres[nodes], points)),
            chords[nodes],
        )
        along = (scaled * chord).sum((1, 2)) / ((chord**2).sum((1, 2)) + 1e-24)
        along = along.clip(-overlap[nodes], 1 + overlap[nodes])
        return _gauge(scaled - along[:, None, None] * chord)

    first, second = pairs.T
    closed = np.flatnonzero(following[first] != second)
    for share in (0.5, 0.0, 1.0, 0.25, 0.75):
        here, there = poses[first[closed]], poses[second[closed]]
        points = here + share * (facing(there, here) - here)
        deepest = np.maximum(depth(first[closed], points), depth(second[closed], points))
        if share != 0.5:
            further = max(share, 1 - share) * pose_distance(here, there)
            deepest = np.maximum(deepest, further / radius)
        closed = closed[deepest > LINK_DEPTH]
    needed, ends = np.zeros(len(pairs)), pairs[closed].T
    middles = (poses[ends[0]] + facing(poses[ends[1]], poses[ends[0]])) / 2
    needed[closed] = np.maximum(pose_distance(centres[ends], middles).max(0), LEAST_WIDTH) / 0.6
    return needed


def progress_along(paths: Sequence[Array], master: int) -> Array:
    """Return for every pose of every path its fractional index on path `master`."""
    return np.concatenate(
        [
            np.arange(len(path), dtype=float) if k == master else counterparts(path, paths[master])
            for k, path in enumerate(paths)
        ]
    )
