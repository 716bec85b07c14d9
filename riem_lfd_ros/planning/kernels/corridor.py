"""The corridor as a table of cells, and how deep a pose lies in them.

A cell is a pair of ellipsoids, for position and for rotation, swept along the consensus from one
node to the next, and cut to a ball around the node's own pose. So it is convex. A pose's depth is
the factor by which a cell must grow to hold it: 0 on the consensus, 1 on the rim.
"""

import math

import numpy as np

from riem_lfd_ros.compiled import kernel
from riem_lfd_ros.geometry.poses import METRES_PER_RADIAN, Array
from riem_lfd_ros.planning.kernels.geometry import (
    QUATERNION_METRES,
    Pose,
    angular_dot,
    dot,
    facing,
    length,
    linear_dot,
    minus,
    mix,
    part,
    scale_quaternion,
    separation,
    times,
    unit,
)
from riem_lfd_ros.skill.arrays import (
    ANGLE_GAIN,
    ANGULAR_AXES,
    ARC,
    CENTRE,
    CHORD,
    CHORD_GAIN,
    FIRST_SHARE,
    FLOOR,
    GAINS,
    LAST_SHARE,
    LINEAR_AXES,
    NODE,
    RADIUS_GAIN,
    SEGMENT_GAP,
    STRETCH,
    Corridor,
    Floats,
)

# An end that lies deeper than this is off the corridor: a plan needs some room around it.
END_DEPTH = 0.9


@kernel
def to_cell(cells: Array, i: int, step: Pose) -> Pose:
    """Return a step in pose coordinates as six lengths along the cell's axes, and a 0."""
    c, p, q = cells, LINEAR_AXES, ANGULAR_AXES
    x, y, z, a, b, d, e = step
    return (
        c[i, p] * x + c[i, p + 1] * y + c[i, p + 2] * z,
        c[i, p + 3] * x + c[i, p + 4] * y + c[i, p + 5] * z,
        c[i, p + 6] * x + c[i, p + 7] * y + c[i, p + 8] * z,
        c[i, q] * a + c[i, q + 1] * b + c[i, q + 2] * d + c[i, q + 3] * e,
        c[i, q + 4] * a + c[i, q + 5] * b + c[i, q + 6] * d + c[i, q + 7] * e,
        c[i, q + 8] * a + c[i, q + 9] * b + c[i, q + 10] * d + c[i, q + 11] * e,
        0.0,
    )


@kernel
def from_cell(cells: Array, i: int, lengths: Pose) -> Pose:
    """Return the step in pose coordinates that `to_cell` maps to `lengths`."""
    c, p, q, gain = cells, LINEAR_AXES, ANGULAR_AXES, 1 / QUATERNION_METRES**2
    x, y, z, a, b, d, _ = scale_quaternion(lengths, gain)
    return (
        c[i, p] * x + c[i, p + 3] * y + c[i, p + 6] * z,
        c[i, p + 1] * x + c[i, p + 4] * y + c[i, p + 7] * z,
        c[i, p + 2] * x + c[i, p + 5] * y + c[i, p + 8] * z,
        c[i, q] * a + c[i, q + 4] * b + c[i, q + 8] * d,
        c[i, q + 1] * a + c[i, q + 5] * b + c[i, q + 9] * d,
        c[i, q + 2] * a + c[i, q + 6] * b + c[i, q + 10] * d,
        c[i, q + 3] * a + c[i, q + 7] * b + c[i, q + 11] * d,
    )


@kernel
def across_chord(cells: Array, i: int, lengths: Pose, first: float, last: float) -> Pose:
    """Return lengths in half-widths, less the best multiple of the chord between two bounds."""
    scaled, chord = times(lengths, part(cells, i, GAINS)), part(cells, i, CHORD)
    along = (linear_dot(scaled, chord) + angular_dot(scaled, chord)) * cells[i, CHORD_GAIN]
    return mix(1.0, scaled, -min(max(along, first), last), chord)


@kernel
def gauge_of(scaled: Pose) -> float:
    """Return the depth of an offset that is given in half-widths."""
    return math.sqrt(max(linear_dot(scaled, scaled), angular_dot(scaled, scaled)))


@kernel
def _across(cells: Array, i: int, pose: Pose) -> Pose:
    """Return a pose's offset from the cell's chord, in half-widths along each axis."""
    centre = part(cells, i, CENTRE)
    lengths = to_cell(cells, i, minus(facing(pose, centre), centre))
    return across_chord(cells, i, lengths, cells[i, FIRST_SHARE], cells[i, LAST_SHARE])


@kernel
def _ball_centre(cells: Array, i: int, pose: Pose) -> Pose:
    """Return the node's own pose; where the next node was moved far off, one on the way to it."""
    node = part(cells, i, NODE)
    if cells[i, STRETCH] == 0:
        return node
    chord = minus(facing(part(cells, i + 1, NODE), node), node)
    along = dot(minus(facing(pose, node), node), chord) / dot(chord, chord)
    return unit(mix(1.0, node, min(max(along, 0.0), cells[i, STRETCH]), chord))


@kernel
def ellipsoid_depth(cells: Array, i: int, pose: Pose) -> float:
    """Return the depth in the ellipsoids alone."""
    return gauge_of(_across(cells, i, pose))


@kernel
def depth(cells: Array, i: int, pose: Pose) -> float:
    """Return how deep a pose lies in cell i."""
    across, node = _across(cells, i, pose), _ball_centre(cells, i, pose)
    step = minus(facing(pose, node), node)
    chord = angular_dot(step, step)
    turn = QUATERNION_METRES**2 * chord * (1 + chord * (1 / 12 + chord / 90))  # as `separation`
    ball = (linear_dot(step, step) + turn) * cells[i, RADIUS_GAIN] ** 2
    ball = max(ball, turn * cells[i, ANGLE_GAIN] ** 2)
    return math.sqrt(max(linear_dot(across, across), angular_dot(across, across), ball))


@kernel
def _onto_ellipsoid(
    x: float, y: float, z: float, a: float, b: float, c: float
) -> tuple[float, float, float]:
    """Return the factors on (x, y, z) that give the nearest point within half-widths a, b, c.

    They are h²/(h² + λ), and Newton's method finds λ.
    """
    weight, a2, b2, c2 = 0.0, a * a, b * b, c * c
    for step in range(5):
        p, q, r = 1 / (a2 + weight), 1 / (b2 + weight), 1 / (c2 + weight)
        u, v, w = (x * a * p) ** 2, (y * b * q) ** 2, (z * c * r) ** 2
        size = math.sqrt(u + v + w)
        if size <= 1.001 or step == 4:
            break
        weight += (size - 1) * size**2 / (u * p + v * q + w * r)
    size = max(size, 1.0)
    return a2 * p / size, b2 * q / size, c2 * r / size


@kernel
def into_ellipsoids(cells: Array, i: int, pose: Pose, share: float, room: float) -> Pose:
    """Return the nearest pose within a `share` of each half-width, less `room` metres."""
    g, across = part(cells, i, GAINS), _across(cells, i, pose)
    widths = (1 / g[0], 1 / g[1], 1 / g[2], 1 / g[3], 1 / g[4], 1 / g[5], 0.0)
    r, h = times(across, widths), mix(share, widths, -room, (1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.0))
    x, y, z = _onto_ellipsoid(r[0], r[1], r[2], h[0], h[1], h[2])
    a, b, c = _onto_ellipsoid(r[3], r[4], r[5], h[3], h[4], h[5])
    step = from_cell(cells, i, times(r, (x - 1, y - 1, z - 1, a - 1, b - 1, c - 1, 0.0)))
    sign = -1.0 if angular_dot(pose, part(cells, i, CENTRE)) < 0 else 1.0
    return unit(mix(1.0, pose, 1.0, scale_quaternion(step, sign)))


@kernel
def pull_in(cells: Array, i: int, pose: Pose, share: float, room: float) -> Pose:
    """Move a pose into a `share` of cell i, and `room` metres further from its thin sides."""
    pose = into_ellipsoids(cells, i, pose, share, room)
    node = facing(_ball_centre(cells, i, pose), pose)
    over = METRES_PER_RADIAN * separation(pose, node)[1] * cells[i, ANGLE_GAIN] / share
    if over > 1:
        pose = unit(mix(1.0, node, 1.0, scale_quaternion(minus(pose, node), 1 / over)))
    over = separation(pose, node)[0] * cells[i, RADIUS_GAIN] / share
    if over > 1:
        pose = unit(mix(1.0, node, 1 / over, minus(pose, node)))
    return (
        pose[0],
        pose[1],
        max(pose[2], cells[i, FLOOR] + room),
        pose[3],
        pose[4],
        pose[5],
        pose[6],
    )


@kernel
def continues(cells: Array, i: int) -> bool:
    """Return whether the next node belongs to the same segment as node i."""
    return 0 <= i < len(cells) - 1 and cells[i + 1, ARC] - cells[i, ARC] < SEGMENT_GAP / 2


@kernel
def _to_centre(cells: Array, i: int, pose: Pose) -> float:
    centre = part(cells, i, CENTRE)
    step = minus(facing(pose, centre), centre)
    return dot(step, step)


@kernel
def on_chord(cells: Array, i: int, pose: Pose) -> tuple[float, float]:
    """Return the share of cell i's chord that lies nearest to a pose, and the squared distance."""
    centre = part(cells, i, CENTRE)
    step, share = minus(facing(pose, centre), centre), 0.0
    if continues(cells, i):
        chord = minus(part(cells, i + 1, CENTRE), centre)
        share = min(max(dot(step, chord) / (dot(chord, chord) + 1e-24), 0.0), 1.0)
        step = mix(1.0, step, -share, chord)
    return share, dot(step, step)


@kernel
def locate(cells: Array, i: int, pose: Pose) -> tuple[int, float, float]:
    """Walk along the consensus from node i to a pose; return the cell and its `on_chord`."""
    least = _to_centre(cells, i, pose)
    for direction in (1, -1):
        while continues(cells, min(i, i + direction)):
            square = _to_centre(cells, i + direction, pose)
            if not square <= least:
                break
            i, least = i + direction, square
    share, square = on_chord(cells, i, pose)
    if continues(cells, i - 1):
        earlier_share, earlier = on_chord(cells, i - 1, pose)
        if earlier <= square:
            return i - 1, earlier_share, earlier
    return i, share, square


@kernel
def ball_distances(columns: Floats, pose: Pose, angle_weight: float) -> Floats:
    """Return roughly how far a pose is from every node: by distance, or by weighted angle."""
    f = np.float32
    x, y, z = f(pose[0]), f(pose[1]), f(pose[2])
    a, b, c, d, weight = f(pose[3]), f(pose[4]), f(pose[5]), f(pose[6]), f(angle_weight**2)
    distances = np.empty(columns.shape[1], np.float32)
    for i in range(np.uint64(len(distances))):
        linear = (columns[0, i] - x) ** 2 + (columns[1, i] - y) ** 2 + (columns[2, i] - z) ** 2
        near = columns[3, i] * a + columns[4, i] * b + columns[5, i] * c + columns[6, i] * d
        angular = f(2 * QUATERNION_METRES**2) * abs(f(1) - abs(near))
        distances[i] = np.sqrt(max(linear + angular, weight * angular))
    return distances


@kernel
def least_of(distances: Floats) -> int:
    """Return where the least lies. Positive floats sort as their bits do, which vectorises."""
    bits, least = distances.view(np.int32), np.int64(2**63 - 1)
    for i in range(np.uint64(len(bits))):
        least = min(least, (np.int64(bits[i]) << 32) | np.int64(i))
    return int(least & 0xFFFFFFFF)


@kernel
def nearest(corridor: Corridor, pose: Pose) -> tuple[int, float]:
    """Return the nearest demonstrated pose and its pose distance."""
    i = least_of(ball_distances(corridor.columns, pose, 0.0))
    return i, separation(pose, part(corridor.cells, i, NODE))[0]


@kernel
def _climb(cells: Array, i: int, pose: Pose, enough: float) -> tuple[int, float]:
    """Go along a segment from cell i, while that leaves a pose less deep and more than enough."""
    best = depth(cells, i, pose)
    for direction in (-1, 1):
        while best > enough and 0 <= i + direction < len(cells):
            found = depth(cells, i + direction, pose)
            if not found < best:
                break
            i, best = i + direction, found
    return i, best


@kernel
def _search(corridor: Corridor, pose: Pose, enough: float) -> tuple[int, float]:
    """Try every cell whose ball could leave the pose less deep, until one is good enough."""
    cells, radius = corridor.cells, corridor.radius
    distances = ball_distances(
        corridor.columns, pose, radius / (METRES_PER_RADIAN * corridor.angle)
    )
    cell, best = _climb(cells, least_of(distances), pose, enough)
    for i in range(len(cells) if best > enough else 0):
        if distances[i] < min(best, 1.0) * radius + corridor.stretch:
            found = depth(cells, i, pose)
            if found < best:
                cell, best = i, found
                if best <= enough:
                    break
    return cell, best


@kernel
def witness_near(cells: Array, hint: int, pose: Pose, enough: float) -> tuple[int, float]:
    """Return a cell on the segment of `hint`, and the pose's depth in it."""
    return _climb(cells, locate(cells, hint, pose)[0], pose, enough)


@kernel
def witness(corridor: Corridor, hint: int, pose: Pose, enough: float) -> tuple[int, float]:
    """Return a cell and the depth in it: one near `hint`, unless that is −1 or not good enough."""
    if hint < 0:
        return _search(corridor, pose, enough)
    near = witness_near(corridor.cells, hint, pose, enough)
    if near[1] <= enough:
        return near
    anywhere = _search(corridor, pose, enough)
    return anywhere if anywhere[1] < near[1] else near


@kernel
def end_cell(corridor: Corridor, pose: Pose) -> int:
    """Return a cell that holds an end of a plan with room to spare, or −1."""
    cell, deep = witness(corridor, -1, pose, END_DEPTH)
    return cell if deep <= END_DEPTH and pose[2] >= corridor.cells[cell, FLOOR] else -1


@kernel
def way_in(corridor: Corridor, pose: Pose, share: float, room: float) -> tuple[int, Pose]:
    """Return the cell into which `pull_in` moves a pose least, and the pose that it gives."""
    cells, distances = corridor.cells, ball_distances(corridor.columns, pose, 0.0)
    cell = least_of(distances)
    inside, least, around = pose, math.inf, distances[cell] + corridor.radius / 2 + corridor.stretch
    for i in range(len(cells)):
        if distances[i] <= around:
            moved = pull_in(cells, i, pose, share, room)
            if length(minus(moved, pose)) < least and depth(cells, i, moved) < END_DEPTH:
                cell, inside, least = i, moved, length(minus(moved, pose))
    return cell, inside if least < math.inf else facing(part(cells, cell, NODE), pose)
