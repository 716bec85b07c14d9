"""Draw a decoded path to the consensus, as far as each place needs.

The decoder is good to a few millimetres, which is wider than the tight places. Along an axis of
half-width h, the path keeps the share h²/(h² + e²) of its offset from the consensus, for a decoding
error e: nearly all of it where there is room, and nearly none where the recordings agree.

A path here has a row a point: the pose, then the PACE and the DETAIL of `skill.arrays`.
"""

import math

import numpy as np

from riem_lfd_ros.compiled import kernel
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.planning.kernels.corridor import (
    END_DEPTH,
    continues,
    ellipsoid_depth,
    from_cell,
    gauge_of,
    into_ellipsoids,
    on_chord,
    to_cell,
    witness,
)
from riem_lfd_ros.planning.kernels.geometry import (
    PATH_SPACING,
    Pose,
    angular_dot,
    dot,
    facing,
    keep_sign,
    length,
    meet_ends,
    minus,
    mix,
    part,
    put,
    respace,
    row,
    scale_quaternion,
    times,
    travelled,
    unit,
)
from riem_lfd_ros.skill.arrays import (
    ARC,
    CENTRE,
    COARSEST_SMOOTHING,
    DETAIL,
    FLOOR,
    PACE,
    PATH_WIDTH,
    SLOWNESS,
    SMOOTHING,
    WIDEST,
    WIDTHS,
    Corridor,
    Indices,
)

DECODING_ERROR = 0.004
# What the consensus may run between two points, beyond thrice their distance: for a path that may
# keep its depth, and for one that is drawn further in, which takes every dip that it cut off.
SHORT_SPUR, LONG_SPUR = 0.015, 0.1
# An end's own offset fades over this many times its size, and this many metres at least.
END_FADE, SHORTEST_FADE = 4.0, 0.03
FLOOR_ROOM = 0.001
# In smoothing lengths: the spacing of a finished path, and the reach of its smoothing spline.
SPACING_SHARE, SPLINE_SHARE = 1.5, 0.8


@kernel
def _split(cells: Array, place: float) -> tuple[int, int, float]:
    """Return the nodes before and after a fractional node, and its share of the way."""
    i = int(place)
    return i, i + (place > i), place - i


@kernel
def _column_at(cells: Array, place: float, column: int) -> float:
    i, j, share = _split(cells, place)
    return (1 - share) * cells[i, column] + share * cells[j, column]


@kernel
def centre_at(cells: Array, place: float) -> Pose:
    """Return the consensus at a fractional node."""
    i, j, share = _split(cells, place)
    return mix(1 - share, part(cells, i, CENTRE), share, part(cells, j, CENTRE))


@kernel
def _kept(cells: Array, i: int, step: Pose, most: float) -> Pose:
    """Return what cell i keeps of an offset from the consensus: at most the depth `most`."""
    h, e2 = part(cells, i, WIDTHS), DECODING_ERROR**2
    gains = (
        h[0] / (h[0] ** 2 + e2),
        h[1] / (h[1] ** 2 + e2),
        h[2] / (h[2] ** 2 + e2),
        h[3] / (h[3] ** 2 + e2),
        h[4] / (h[4] ** 2 + e2),
        h[5] / (h[5] ** 2 + e2),
        0.0,
    )
    # No recording spreads along the path, so that part goes by the widest way across.
    chord = minus(part(cells, i + continues(cells, i), CENTRE), part(cells, i, CENTRE))
    along = dot(step, chord) / (dot(chord, chord) + 1e-24)
    scaled = times(to_cell(cells, i, mix(1.0, step, -along, chord)), gains)
    across, widest = from_cell(cells, i, times(scaled, h)), cells[i, WIDEST] ** 2
    along *= widest / (widest + e2) if most >= 1 else 0.0
    # Round a sharp corner only the consensus itself is sure to stay inside.
    most *= (cells[i, SMOOTHING] / COARSEST_SMOOTHING) ** 2
    return mix(min(1.0, most / (gauge_of(scaled) + 1e-12)), across, along, chord)


@kernel
def _fading(distance: float, span: float) -> float:
    u = min(distance / span, 1.0)
    return 1 - u * u * (3 - 2 * u)


@kernel
def _samples(cells: Array, path: Array, places: Array, spur: float) -> Array:
    """Return rows of a fractional point and its fractional node; nodes that hold detail get one."""
    count = len(path)
    for k in range(len(path) - 1):
        if _follows(cells, path, places, k, spur):
            count += int(abs(places[k + 1] - places[k])) + 1
    samples, count = np.empty((count, 2)), 0
    for k in range(len(path)):
        samples[count, 0], samples[count, 1], count = k, places[k], count + 1
        if k < len(path) - 1 and _follows(cells, path, places, k, spur):
            here, there = places[k], places[k + 1]
            began = _column_at(cells, here, ARC)
            span, step = _column_at(cells, there, ARC) - began, 1 if there > here else -1
            i = int(here) + 1 if step > 0 else math.ceil(here) - 1
            while (there - i) * step > 0:
                if cells[i, SMOOTHING] < abs(span) / 2:
                    samples[count, 0], samples[count, 1] = k + (cells[i, ARC] - began) / span, i
                    count += 1
                i += step
    return samples[:count]


@kernel
def _follows(cells: Array, path: Array, places: Array, k: int, spur: float) -> bool:
    """Return whether a path follows one segment from point k to the next."""
    span = _column_at(cells, places[k + 1], ARC) - _column_at(cells, places[k], ARC)
    return abs(span) <= 3 * length(minus(row(path, k + 1), row(path, k))) + spur


@kernel
def _end_offset(cells: Array, place: float, pose: Pose) -> tuple[Pose, float]:
    """Return an end's offset from the consensus, and its depth there."""
    step = minus(pose, facing(centre_at(cells, place), pose))
    return step, ellipsoid_depth(cells, int(place), pose)


@kernel
def drawn(cells: Array, path: Array, places: Array, most: float) -> Array:
    """Return a finished path, from (M, 7) poses with exact ends and their fractional nodes.

    Away from the ends it lies at most `most` deep.
    """
    last, arc = len(path) - 1, travelled(path)
    samples = _samples(cells, path, places, SHORT_SPUR if most >= 1 else LONG_SPUR)
    start, goal, total = row(path, 0), row(path, last), max(arc[-1], 1e-12)
    early, start_depth = _end_offset(cells, places[0], start)
    late, goal_depth = _end_offset(cells, places[last], goal)
    early_span = min(max(END_FADE * length(early), SHORTEST_FADE), total)
    late_span = min(max(END_FADE * length(late), SHORTEST_FADE), total)
    points = np.empty((len(samples), PATH_WIDTH))
    for n in range(len(samples)):
        k, place = min(int(samples[n, 0]), last - 1), samples[n, 1]
        u, i = samples[n, 0] - k, int(place)
        pose, along = (
            mix(1 - u, row(path, k), u, row(path, k + 1)),
            (1 - u) * arc[k] + u * arc[k + 1],
        )
        first = _fading(along, early_span) if arc[-1] > 1e-12 else 0.0
        final = _fading(total - along, late_span) if arc[-1] > 1e-12 else 1.0
        centre = centre_at(cells, place)
        sign = -1.0 if angular_dot(centre, pose) < 0 else 1.0
        base = mix(1.0, scale_quaternion(centre, sign), 1.0, mix(first, early, final, late))
        kept = _kept(cells, i, scale_quaternion(minus(pose, base), sign), most)
        pose = unit(mix(1.0, base, 1.0, scale_quaternion(kept, sign)))
        deepest = END_DEPTH + max(
            first * (start_depth - END_DEPTH), final * (goal_depth - END_DEPTH), 0.0
        )
        if ellipsoid_depth(cells, i, pose) > deepest:
            pose = into_ellipsoids(cells, i, pose, deepest, 0.0)
        put(points, n, pose)
        points[n, 2] = max(pose[2], min(cells[i, FLOOR] + FLOOR_ROOM, start[2], goal[2]))
        points[n, PACE] = _column_at(cells, place, SLOWNESS)
        points[n, DETAIL] = _column_at(cells, place, SMOOTHING)
    put(points, 0, start)
    put(points, len(points) - 1, goal)
    return finished(points, PATH_SPACING)


@kernel
def annotated(corridor: Corridor, poses: Array) -> Array:
    """Return (N, 7) poses as a path, with the pace and the detail of the cells that they lie in."""
    path, cell = np.empty((len(poses), PATH_WIDTH)), -1
    for i in range(len(poses)):
        cell = witness(corridor, cell, row(poses, i), 1.0)[0]
        put(path, i, row(poses, i))
        path[i, PACE], path[i, DETAIL] = (
            corridor.cells[cell, SLOWNESS],
            corridor.cells[cell, SMOOTHING],
        )
    return path


@kernel
def finished(path: Array, spacing: float) -> Array:
    """Return a path spaced evenly, more finely for its detail, and smoothed as each place allows.

    That minimises Σ wᵢ‖xᵢ − pᵢ‖² + Σ‖xᵢ₋₁ − 2xᵢ + xᵢ₊₁‖², with w = (spacing / reach)⁴. The
    equations have five diagonals, and are solved as L D Lᵀ.
    """
    for i in range(len(path)):
        spacing = min(spacing, SPACING_SHARE * path[i, DETAIL])
    path = respace(path, spacing)
    last = len(path) - 1
    # With the ends fixed, the unknowns are the changes of the inner points.
    near, far, pivot = np.zeros(last + 2), np.zeros(last + 2), np.ones(last + 2)
    change = np.zeros((last + 3, 7))
    for i in range(1, last):
        weight = (spacing / (SPLINE_SHARE * path[i, DETAIL])) ** 4
        force = mix(
            2.0, _bend(path, i), -1.0, mix(1.0, _bend(path, i - 1), 1.0, _bend(path, i + 1))
        )
        far[i + 1] = 1 / pivot[i - 1] if i > 2 else 0.0
        near[i + 1] = (-4 - far[i + 1] * near[i] * pivot[i - 1]) / pivot[i] if i > 1 else 0.0
        diagonal = weight + 4 + (i > 1) + (i < last - 1)
        pivot[i + 1] = diagonal - near[i + 1] ** 2 * pivot[i] - far[i + 1] ** 2 * pivot[i - 1]
        before = mix(near[i + 1], row(change, i), far[i + 1], row(change, i - 1))
        put(change, i + 1, minus(force, before))
    for i in range(last - 1, 0, -1):
        later = mix(near[i + 2], row(change, i + 2), far[min(i + 3, last + 1)], row(change, i + 3))
        put(change, i + 1, mix(1 / pivot[i + 1], row(change, i + 1), -1.0, later))
    for i in range(1, last):
        put(path, i, unit(mix(1.0, row(path, i), 1.0, row(change, i + 1))))
    return path


@kernel
def _bend(path: Array, i: int) -> Pose:
    """Return the second difference at a point; at an end it is 0."""
    if i == 0 or i == len(path) - 1:
        return 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    return mix(-2.0, row(path, i), 1.0, mix(1.0, row(path, i - 1), 1.0, row(path, i + 1)))


@kernel
def consensus_along(cells: Array, nodes: Indices, start: Pose, goal: Pose) -> tuple[Array, Array]:
    """Return the consensus along a route, bent onto two poses, and its fractional nodes."""
    places = np.empty(max(len(nodes), 2))
    for k in range(len(nodes)):
        places[k] = nodes[k]
    places[0], places[-1] = _place_of(cells, nodes[0], start), _place_of(cells, nodes[-1], goal)
    path = np.empty((len(places), 7))
    for k in range(len(places)):
        put(path, k, centre_at(cells, places[k]))
    keep_sign(path)
    meet_ends(path, start, goal)
    return path, places


@kernel
def _place_of(cells: Array, node: int, pose: Pose) -> float:
    """Return the fractional node that is nearest to a pose, on the two chords at a node."""
    share, square = on_chord(cells, node, pose)
    if continues(cells, node - 1):
        earlier_share, earlier = on_chord(cells, node - 1, pose)
        if earlier < square:
            return node - 1 + earlier_share
    return node + share
