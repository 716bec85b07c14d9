"""Where a path moves rigidly with an anchor, and how it changes over to the next.

A stretch runs from one anchor to the next. Its two ends are rigid. Between them the weight of the
next anchor grows with the progress along the chord, so that a lift or a descent stays upright, and
an arc over an obstacle keeps its height however far the anchors move.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.geometry.poses import Array, arc_lengths
from riem_lfd_ros.skill.arrays import Indices

LEAST_RIGID = 0.05  # metres around an anchor
RIGID_SHARE = 2 / 3  # of the way to the place that is furthest from both anchors
LEAST_BLEND, LEAST_BLEND_SHARE = 0.06, 0.25  # metres, or this share of a shorter stretch
ARC_SHARE = 0.05  # what motion across the chord counts, so that a path with no chord blends too
ROUNDING = 0.02  # metres over which a blend sets in
ROUNDING_POINTS = 9
# The columns of a blend table. A lever leads from a point back to where a rigid end was left.
STRETCH, WEIGHT, FIRST_LEVER, SECOND_LEVER, BLEND_WIDTH = 0, 1, 2, 5, 8


class Station(NamedTuple):
    """An anchor's index on a path, and the metres before and after it that should be rigid."""

    place: int
    approach: float
    retreat: float


class Blend(NamedTuple):
    """A row of `BLEND_WIDTH` for each pose, and the two rows that end each stretch's blend."""

    table: Array
    spans: Indices

    def at(self, places: Array) -> Array:
        """Return the table's rows at (M,) fractional indices."""
        first = np.minimum(places.astype(int), len(self.table) - 1)
        before, after = self.table[first], self.table[np.ceil(places).astype(int)]
        # Just after an anchor, the next stretch's own first row would be all zero.
        before[before[:, STRETCH] != after[:, STRETCH]] = 0
        before[:, STRETCH] = after[:, STRETCH]
        return before + (places - first)[:, None] * (after - before)


def furthest_so_far(positions: Array) -> Array:
    """Return for each of (N, 3) positions the greatest distance yet from the first."""
    return np.maximum.accumulate(np.linalg.norm(positions - positions[0], axis=1))


def blend(path: Array, stations: Sequence[Station]) -> Blend:
    """Return how an (N, 7) path blends between stations, which run from its start to its end."""
    table, spans = np.zeros((len(path), BLEND_WIDTH)), []
    for number, (before, after) in enumerate(pairwise(stations)):
        part = path[before.place : after.place + 1]
        rows = _stretch(part, before.retreat, after.approach)
        # An anchor's own row belongs to the way in.
        shared = min(number, 1)
        own = table[before.place + shared : after.place + 1]
        own[:, STRETCH], own[:, WEIGHT:] = number, rows[shared:]
        weights = rows[:, 0]
        spans.append(
            before.place + np.array([max((weights == 0).sum() - 1, 0), (weights < 1).sum()])
        )
    return Blend(table, np.array(spans))


def _stretch(path: Array, retreat: float, approach: float) -> Array:
    if len(path) == 1:
        return np.eye(1, BLEND_WIDTH - WEIGHT)
    positions, arc = path[:, :3], arc_lengths(path) + 1e-9 * np.arange(len(path))
    begin, end = _blend_span(positions, arc, retreat, approach)
    rounding = min(ROUNDING, (end - begin) / 4)

    def along(at: Array, values: Array) -> Array:
        return np.stack([np.interp(at, arc, column) for column in values.T], axis=-1)

    inner = np.array([begin + rounding, end - rounding])
    chord = np.diff(along(inner, positions), axis=0)[0]
    gain = np.maximum(np.diff(positions, axis=0) @ chord / (np.linalg.norm(chord) + 1e-12), 0.0)
    progress = np.r_[0.0, np.cumsum(gain)] + ARC_SHARE * arc
    first, last = np.interp(inner, arc, progress)

    # An average over nearby places rounds the corner where the blend sets in.
    near = arc[:, None] + rounding * np.linspace(-1, 1, ROUNDING_POINTS)
    weight = np.clip((np.interp(near, arc, progress) - first) / (last - first), 0, 1).mean(1)
    here = along(near, positions)
    levers = (
        (along(held, positions) - here).mean(1)
        for held in (np.minimum(near, inner[0]), np.maximum(near, inner[1]))
    )
    return np.column_stack([weight.round(12), *levers])


def _blend_span(
    positions: Array, arc: Array, retreat: float, approach: float
) -> tuple[float, float]:
    """Return the arc lengths between which neither anchor is rigid."""
    slope = 1e-6 * arc  # makes the distances strictly monotonic
    left = furthest_so_far(positions) + slope
    to_go = furthest_so_far(positions[::-1]) + (slope[-1] - slope[::-1])

    def span(retreat: float, approach: float) -> tuple[float, float]:
        return float(np.interp(retreat, left, arc)), float(np.interp(approach, to_go, arc[::-1]))

    begin, end = span(retreat, approach)
    if end - begin >= min(LEAST_BLEND, LEAST_BLEND_SHARE * arc[-1]):
        return begin, end
    most = RIGID_SHARE * float(np.interp(0.0, left - to_go[::-1], left))
    return span(min(retreat, most), min(approach, most))
