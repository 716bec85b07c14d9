"""Fill the corridor's table from a roadmap, and move it."""

import numpy as np

from riem_lfd_ros.compiled import kernel
from riem_lfd_ros.geometry.poses import METRES_PER_RADIAN, Array
from riem_lfd_ros.planning.kernels.corridor import across_chord, gauge_of, to_cell
from riem_lfd_ros.planning.kernels.geometry import (
    QUATERNION_METRES,
    STILL,
    Pose,
    angular_dot,
    facing,
    length,
    linear_dot,
    minus,
    mix,
    moved_by,
    part,
    product,
    put_part,
    row,
    times,
    unit,
)
from riem_lfd_ros.skill.arrays import (
    ANGLE_GAIN,
    ANGULAR_AXES,
    ARC,
    CELL_WIDTH,
    CENTRE,
    CHORD,
    CHORD_GAIN,
    CHORD_OVERLAP,
    FIRST_SHARE,
    FLOOR,
    GAINS,
    LAST_SHARE,
    LEAST,
    LINEAR_AXES,
    NARROWEST_GAIN,
    NODE,
    RADIUS_GAIN,
    SEGMENT_GAP,
    SLOWNESS,
    SMOOTHING,
    STRETCH,
    WIDEST,
    WIDTHS,
    Corridor,
    Indices,
    Limits,
)

USUAL_STEP = 0.008  # nodes further apart than this were moved apart
UNBOUNDED = 1.0  # a half-width that excludes nothing


@kernel
def joined_up(cells: Array, starts: Indices, radius: float, angle: float) -> Corridor:
    """Fill the columns that reach from each node to the next; `starts` bounds the segments."""
    columns, stretch, arc = np.empty((7, len(cells)), np.float32), 0.0, 0.0
    for segment in range(len(starts) - 1):
        first, last = starts[segment], starts[segment + 1] - 1
        for i in range(first, last + 1):
            following, centre, node = min(i + 1, last), part(cells, i, CENTRE), part(cells, i, NODE)
            step = minus(facing(part(cells, following, CENTRE), centre), centre)
            chord = times(to_cell(cells, i, step), part(cells, i, GAINS))
            put_part(cells, i, CHORD, chord)
            square = linear_dot(chord, chord) + angular_dot(chord, chord)
            cells[i, CHORD_GAIN], cells[i, ARC] = 1 / (square + 1e-24), arc
            arc += length(step)
            apart = length(minus(facing(part(cells, following, NODE), node), node))
            cells[i, STRETCH] = 1 - USUAL_STEP / max(apart, USUAL_STEP)
            stretch = max(stretch, apart - USUAL_STEP)
            for k in range(7):
                columns[k, i] = node[k]
        for i in range(first, last + 1):
            # Cells overlap as far as the consensus runs straight, but not past its ends.
            here, there = cells[i, ARC], cells[min(i + 1, last), ARC]
            overlap = min(cells[i, SMOOTHING], CHORD_OVERLAP * cells[i, WIDEST])
            cells[i, FIRST_SHARE] = -min(overlap, here - cells[first, ARC]) / (there - here + 1e-12)
            cells[i, LAST_SHARE] = 1 + min(overlap, arc - there) / (there - here + 1e-12)
        arc += SEGMENT_GAP
    return Corridor(cells, columns, radius, angle, stretch)


@kernel
def filled(
    poses: Array,
    consensus: Array,
    axes: Array,
    half_widths: Array,
    notes: tuple[Array, Array, Array, Array],
    starts: Indices,
    limits: Limits,
) -> Corridor:
    """Return a roadmap's corridor; `notes` are its slowness, smoothing, lowest and least widths."""
    slowness, smoothing, lowest, least_widths = notes
    cells, turning = np.zeros((len(poses), CELL_WIDTH)), METRES_PER_RADIAN * limits.angle
    for i in range(len(poses)):
        centre = facing(row(consensus, i), part(cells, max(i - 1, 0), CENTRE))
        put_part(cells, i, NODE, row(poses, i))
        put_part(cells, i, CENTRE, centre)
        q, back = centre[3:], (-centre[3], -centre[4], -centre[5], centre[6])
        least = max(least_widths[i], limits.least_radius)
        least = UNBOUNDED if least >= limits.radius else least
        widest, gain = 0.0, max(1 / limits.radius, 1 / turning)
        for k in range(3):
            axis = product(
                product(q, (axes[i, 0, k, 0], axes[i, 0, k, 1], axes[i, 0, k, 2], 0.0)), back
            )
            turn = product(q, (axes[i, 1, k, 0], axes[i, 1, k, 1], axes[i, 1, k, 2], 0.0))
            for n in range(3):
                cells[i, LINEAR_AXES + 3 * k + n] = axis[n]
            for n in range(4):
                cells[i, ANGULAR_AXES + 4 * k + n] = QUATERNION_METRES * turn[n]
            metres, turned = half_widths[i, 0, k], METRES_PER_RADIAN * half_widths[i, 1, k]
            linear, angular = (
                1 / max(metres, least),
                1 / max(turned, least * turning / limits.radius),
            )
            cells[i, WIDTHS + k], cells[i, WIDTHS + 3 + k] = metres, turned
            cells[i, GAINS + k], cells[i, GAINS + 3 + k] = linear, angular
            widest, gain = max(widest, metres, turned), max(gain, linear, angular)
        cells[i, WIDEST], cells[i, NARROWEST_GAIN], cells[i, LEAST] = widest, gain, least
        cells[i, RADIUS_GAIN], cells[i, ANGLE_GAIN] = 1 / limits.radius, 1 / turning
        cells[i, FLOOR] = lowest[i] - limits.floor_margin
        cells[i, SLOWNESS], cells[i, SMOOTHING] = slowness[i], smoothing[i]
    return joined_up(cells, starts, limits.radius, limits.angle)


@kernel
def shifted(corridor: Corridor, starts: Indices, offset: Pose, shares: Array) -> Corridor:
    """Return the corridor with each cell moved by its share of a `quotient`. The floor stays."""
    cells = corridor.cells.copy()
    for i in range(len(cells)):
        if shares[i] > 0:
            move = unit(mix(shares[i], offset, 1 - shares[i], STILL))
            put_part(cells, i, NODE, moved_by(move, part(cells, i, NODE)))
            put_part(cells, i, CENTRE, moved_by(move, part(cells, i, CENTRE)))
            for k in range(ANGULAR_AXES, ANGULAR_AXES + 12, 4):
                turn = product(
                    move[3:], (cells[i, k], cells[i, k + 1], cells[i, k + 2], cells[i, k + 3])
                )
                for n in range(4):
                    cells[i, k + n] = turn[n]
    return joined_up(cells, starts, corridor.radius, corridor.angle)


@kernel
def room_for(cells: Array, offset: Pose) -> Array:
    """Return each cell's half-width in the direction of a `quotient`, at most its widest."""
    rooms = np.empty(len(cells))
    for i in range(len(cells)):
        centre = part(cells, i, CENTRE)
        step = minus(moved_by(offset, centre), centre)
        gauge = gauge_of(across_chord(cells, i, to_cell(cells, i, step), -np.inf, np.inf))
        rooms[i] = min(length(step) / (gauge + 1e-12), max(cells[i, WIDEST], cells[i, LEAST]))
    return rooms
