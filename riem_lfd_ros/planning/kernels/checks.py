"""The checks of a plan, along the whole curve between its waypoints.

Between two waypoints the curve is a quintic. In Bézier form, its control points bound how fast it
moves and how far it bends away from a chord, so no spacing of waypoints can hide a violation.
"""

import math

from riem_lfd_ros.compiled import kernel
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.planning.kernels.corridor import depth, witness
from riem_lfd_ros.planning.kernels.curve import Bezier, point, segment
from riem_lfd_ros.planning.kernels.geometry import (
    Pose,
    angular_dot,
    dot,
    linear_dot,
    minus,
    mix,
    unit,
)
from riem_lfd_ros.planning.kernels.solids import TRACE_STEP, closest, sweep
from riem_lfd_ros.skill.arrays import FLOOR, NARROWEST_GAIN, TIME, Corridor, Limits, Solids

GOOD_DEPTH = 0.93  # deeper than this, look for a better cell before taking small steps
SMALLEST_SHARE = 2.0**-11  # of the time between two waypoints
SHORTEST_QUATERNION = 0.05  # before it is normalised, even where waypoints lie half a turn apart


@kernel
def _fastest(b: Bezier, lever: float) -> float:
    """Return a bound on the metres per unit of u of any point within `lever` of the origin."""
    middle, norm, most = unit(mix(1.0, b[0], 1.0, b[5])), 1.0, 1e-12
    for k in range(6):
        norm = min(norm, angular_dot(b[k], middle))
    for k in range(5):
        most = max(most, sweep(minus(b[k + 1], b[k]), lever, max(norm, SHORTEST_QUATERNION)))
    return 5 * most


@kernel
def _sag(b: Bezier) -> float:
    """Return max ‖x″‖ / 8. Times a share of u squared, it bounds the distance from that chord."""
    square = 0.0
    for k in range(4):
        bend = mix(1.0, minus(b[k + 2], b[k + 1]), -1.0, minus(b[k + 1], b[k]))
        square = max(square, dot(bend, bend))
    return 20 * math.sqrt(square) / 8


@kernel
def limit_use(table: Array, limits: Limits) -> float:
    """Return the factor by which time must stretch for the curve just to keep to every limit."""
    speed = spin = push = twist = 0.0
    for i in range(len(table) - 1):
        b, rate = segment(table, i), 1 / (table[i + 1, TIME] - table[i, TIME])
        before = mix(5 * rate, b[1], -5 * rate, b[0])
        for k in range(4):
            after = mix(5 * rate, b[k + 2], -5 * rate, b[k + 1])
            change = mix(4 * rate, after, -4 * rate, before)
            # The part of q̈ along q only keeps q on the sphere.
            along = angular_dot(change, mix(1 - k / 3, b[0], k / 3, b[5]))
            speed = max(speed, linear_dot(after, after))
            spin = max(spin, angular_dot(after, after))
            push = max(push, linear_dot(change, change))
            twist = max(twist, angular_dot(change, change) - along**2)
            before = after
    return max(
        math.sqrt(speed) / limits.speed,
        2 * math.sqrt(spin) / limits.angular_speed,
        math.sqrt(math.sqrt(push) / limits.acceleration),
        math.sqrt(2 * math.sqrt(twist) / limits.angular_acceleration),
    )


@kernel
def _holds(cells: Array, cell: int, pose: Pose, margin: float) -> bool:
    """Return whether a cell holds everything within `margin` metres of a pose."""
    deepest = 1 - margin * cells[cell, NARROWEST_GAIN]
    return depth(cells, cell, pose) <= deepest and pose[2] - margin >= cells[cell, FLOOR]


@kernel
def leaves_corridor(table: Array, corridor: Corridor) -> float:
    """Return about the first time at which the curve is outside the corridor, or −1.

    A cell is convex. So it holds a piece of the curve if it holds both its ends, with a margin for
    the piece's sag. A piece that no one cell holds is halved.
    """
    cells, cell, proven = corridor.cells, -1, 0.0  # the margin with which `cell` holds `here`
    for i in range(len(table) - 1):
        b = segment(table, i)
        here, sag, u, step = b[0], _sag(b), 0.0, 1.0
        while u < 1:
            step = min(step, 1 - u)
            there, margin = point(b, u + step) if u + step < 1 else b[5], sag * step**2
            held = cell >= 0 and _holds(cells, cell, there, margin)
            if not (held and (margin <= proven or _holds(cells, cell, here, margin))):
                cell, deep = witness(corridor, cell, point(b, u + step / 2), GOOD_DEPTH)
                if not (_holds(cells, cell, there, margin) and _holds(cells, cell, here, margin)):
                    if not (deep <= 1 and step > SMALLEST_SHARE):
                        return (1 - u) * table[i, TIME] + u * table[i + 1, TIME]
                    step, proven = step / 2, -1.0
                    continue
            here, proven, u, step = there, margin, u + step, 2 * step
    return -1.0


@kernel
def contact(table: Array, solids: Solids, wanted: float, since: float) -> tuple[float, int]:
    """Return when the gap to an obstacle is first below `wanted`, and to which; or −1 twice."""
    for i in range(len(table) - 1 if len(solids.rows) else 0):
        began, span = table[i, TIME], table[i + 1, TIME] - table[i, TIME]
        b, u = segment(table, i), max(0.0, (since - began) / span)
        rate = _fastest(b, solids.lever)
        while u <= 1:
            index, gap, _ = closest(solids, point(b, u))
            if gap < wanted:
                return began + u * span, index
            u += max(gap - wanted, TRACE_STEP) / rate
    return -1.0, -1
