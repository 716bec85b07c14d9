"""Find the place on the demonstrations that each point of a decoded path stands for."""

import math
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.compiled import kernel
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.planning.kernels.corridor import (
    continues,
    depth,
    ellipsoid_depth,
    locate,
    nearest,
    on_chord,
)
from riem_lfd_ros.planning.kernels.drawing import centre_at
from riem_lfd_ros.planning.kernels.geometry import facing, mix, row, unit
from riem_lfd_ros.skill.arrays import LEAST, WIDEST, Corridor

# Metres beyond a cell: the path has left this segment; it has left them all.
STRAYED, LOST = 0.008, 0.03


class Decoded(NamedTuple):
    """A path of the neural ODE: (N, 7) poses with exact ends, and their (N, latent) codes."""

    poses: Array
    codes: Array


@kernel
def _latent_gap(node_codes: Array, i: int, codes: Array, k: int) -> float:
    square = 0.0
    for n in range(codes.shape[1]):
        square += (node_codes[i, n] - codes[k, n]) ** 2
    return square


@kernel
def _follow(
    cells: Array, node_codes: Array, i: int, path: Decoded, k: int
) -> tuple[int, float, float]:
    """Walk along a segment from node i to point k, and return as `locate` does.

    The walk begins in the latent space, where a zigzag is unrolled and so cannot trap it.
    """
    least = _latent_gap(node_codes, i, path.codes, k)
    for direction in (1, -1):
        while continues(cells, min(i, i + direction)):
            square = _latent_gap(node_codes, i + direction, path.codes, k)
            if not square <= least:
                break
            i, least = i + direction, square
    return locate(cells, i, row(path.poses, k))


@kernel
def _change_segment(
    cells: Array, node_codes: Array, path: Decoded, places: Array, k: int, cell: int
) -> None:
    """Match point k to the segment of `cell`, and those before from where the two overlap most."""
    others, least, first = np.empty(k + 1), math.inf, k
    for n in range(k, -1, -1):
        cell, share, square = _follow(cells, node_codes, cell, path, n)
        if n < k and math.sqrt(square) > cells[cell, WIDEST] + LOST:
            break
        others[n], old = cell + share, centre_at(cells, places[n])
        middle = unit(mix(0.5, facing(centre_at(cells, others[n]), old), 0.5, old))
        deep = max(depth(cells, cell, middle), depth(cells, int(places[n]), middle))
        if deep < least:
            least, first = deep, n
    for n in range(max(first, 1), k + 1):
        places[n] = others[n]


@kernel
def matched(corridor: Corridor, node_codes: Array, path: Decoded, first: int, last: int) -> Array:
    """Return the fractional node of each point of a path that runs between two cells.

    It is empty where the path leaves the demonstrations.
    """
    cells, places, cell = corridor.cells, np.empty(len(path.poses)), first
    if not len(places):
        return places
    places[0] = first + on_chord(cells, first, row(path.poses, 0))[0]
    for k in range(1, len(places)):
        pose = row(path.poses, k)
        cell, share, square = _follow(cells, node_codes, cell, path, k)
        places[k] = cell + share
        if k == len(places) - 1:
            if ellipsoid_depth(cells, cell, pose) > 1:
                _change_segment(cells, node_codes, path, places, k, last)
        elif math.sqrt(square) > cells[cell, WIDEST] + STRAYED:
            other, _, nearer = locate(cells, nearest(corridor, pose)[0], pose)
            if math.sqrt(nearer) > max(cells[other, WIDEST], cells[other, LEAST]) + LOST:
                return places[:0]
            if nearer < 0.8 * square:
                _change_segment(cells, node_codes, path, places, k, other)
                cell = other
    return places
