"""Refine a route into a smooth spline that keeps inside the corridor and off the obstacles."""

import numpy as np

from riem_lfd_ros.compiled import kernel
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.planning.kernels.corridor import depth, pull_in, witness, witness_near
from riem_lfd_ros.planning.kernels.geometry import mix, put, row, travelled, unit
from riem_lfd_ros.planning.kernels.solids import push_out
from riem_lfd_ros.skill.arrays import FLOOR, NARROWEST_GAIN, Corridor, Solids

# An endpoint may have almost no room, so the wanted room grows from each end at this slope.
ROOM_SLOPE, LEAST_ROOM, FLOOR_ROOM = 0.3, 0.0007, 0.002
THIN_ROOM = 0.0003  # metres more from a thin side, where a share of the width is next to nothing


@kernel
def relax(
    path: Array,
    corridor: Corridor,
    solids: Solids,
    room: float,
    rounds: int,
    keep_shape: bool,
) -> Array:
    """Descend the energy Σ‖xᵢ₊₁ − xᵢ‖² of a spline's control points, with `room` to every bound.

    `room` is metres from obstacles and from the corridor's greatest radius, and the same share of
    a smaller half-width. With `keep_shape` the energy is that of the change, so the path moves only
    where it must.
    """
    cells, radius, last = corridor.cells, corridor.radius, len(path) - 1
    arc, hints, relaxed = travelled(path), np.full(len(path), -1), path.copy()
    usual, shape = 1 - room / radius, 1.0 if keep_shape else 0.0
    early = witness(corridor, -1, row(path, 0), usual)[1]
    late = witness(corridor, -1, row(path, last), usual)[1]
    for sweep in range(rounds):
        moved = not keep_shape
        for k in range(1, last):
            i = last - k if sweep % 2 else k
            bend = mix(1.0, row(path, i), -0.5, mix(1.0, row(path, i - 1), 1.0, row(path, i + 1)))
            middle = mix(0.5, row(relaxed, i - 1), 0.5, row(relaxed, i + 1))
            pose = unit(mix(0.5, row(relaxed, i), 0.5, mix(1.0, middle, shape, bend)))

            since, until = ROOM_SLOPE * arc[i], ROOM_SLOPE * (arc[last] - arc[i])
            share = max(usual, early - since / radius, late - until / radius)
            thin = min(THIN_ROOM, since, until, room)
            hint = hints[i] if sweep else hints[i - 1]
            cell, deep = hint, depth(cells, hint, pose) if hint >= 0 else np.inf
            if deep > share:
                # A point that rests on a bound would otherwise try every cell in every sweep.
                if sweep % 8 == 0:
                    cell, deep = witness(corridor, hint, pose, share)
                else:
                    cell, deep = witness_near(cells, hint, pose, share)
            if deep > share - thin * cells[cell, NARROWEST_GAIN]:
                pose, moved = pull_in(cells, cell, pose, share, thin), True
            wanted = min(room, LEAST_ROOM + min(since, until))
            for _ in range(2 if len(solids.rows) else 0):
                pose, moved = push_out(solids, pose, wanted), True
            put(relaxed, i, pose)
            lowest = cells[cell, FLOOR] + min(wanted, FLOOR_ROOM)
            hints[i], relaxed[i, 2], moved = cell, max(pose[2], lowest), moved or pose[2] < lowest
        if not moved:
            break
    return relaxed
