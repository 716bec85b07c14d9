"""The curve between a table's waypoints: the compiled twin of `Trajectory.at`."""

import numpy as np

from riem_lfd_ros.compiled import kernel
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.planning.kernels.geometry import (
    Pose,
    angular_dot,
    minus,
    mix,
    product,
    quotient,
    unit,
)
from riem_lfd_ros.skill.arrays import ACCELERATION, POSE, TABLE_WIDTH, TIME, VELOCITY

Bezier = tuple[Pose, Pose, Pose, Pose, Pose, Pose]
Jet = tuple[Pose, Pose, Pose]


@kernel
def jet(table: Array, i: int) -> Jet:
    """Return a waypoint's coordinates and derivatives: q̇ = ½ ω q and q̈ = ½ (α q + ω q̇)."""
    t, p, v, a = table, POSE, VELOCITY, ACCELERATION
    q = (t[i, p + 3], t[i, p + 4], t[i, p + 5], t[i, p + 6])
    half_spin = (t[i, v + 3] / 2, t[i, v + 4] / 2, t[i, v + 5] / 2, 0.0)
    dq = product(half_spin, q)
    b = product((t[i, a + 3] / 2, t[i, a + 4] / 2, t[i, a + 5] / 2, 0.0), q)
    c = product(half_spin, dq)
    return (
        (t[i, p], t[i, p + 1], t[i, p + 2], q[0], q[1], q[2], q[3]),
        (t[i, v], t[i, v + 1], t[i, v + 2], dq[0], dq[1], dq[2], dq[3]),
        (t[i, a], t[i, a + 1], t[i, a + 2], b[0] + c[0], b[1] + c[1], b[2] + c[2], b[3] + c[3]),
    )


@kernel
def segment(table: Array, i: int) -> Bezier:
    """Return the control points of the curve from waypoint i to the next."""
    return _hermite(jet(table, i), jet(table, i + 1), table[i + 1, TIME] - table[i, TIME])


@kernel
def _hermite(first: Jet, last: Jet, h: float) -> Bezier:
    (x0, v0, a0), (x1, v1, a1) = first, last
    return (
        x0,
        mix(1.0, x0, h / 5, v0),
        mix(1.0, mix(1.0, x0, 0.4 * h, v0), h * h / 20, a0),
        mix(1.0, mix(1.0, x1, -0.4 * h, v1), h * h / 20, a1),
        mix(1.0, x1, -h / 5, v1),
        x1,
    )


@kernel
def _coordinates(b: Bezier, u: float) -> Pose:
    v = 1 - u
    early = mix(v**5, b[0], 5 * u * v**4, b[1])
    middle = mix(10 * u**2 * v**3, b[2], 10 * u**3 * v**2, b[3])
    return mix(1.0, mix(1.0, early, 1.0, middle), 1.0, mix(5 * u**4 * v, b[4], u**5, b[5]))


@kernel
def point(b: Bezier, u: float) -> Pose:
    """Return the pose at a share `u` of a segment's time."""
    return unit(_coordinates(b, u))


@kernel
def _derivative(b: Bezier, rate: float) -> Bezier:
    """Return the derivative's control points, raised to the fifth degree again."""
    d0, d1, d2 = minus(b[1], b[0]), minus(b[2], b[1]), minus(b[3], b[2])
    d3, d4 = minus(b[4], b[3]), minus(b[5], b[4])
    return (
        mix(0.0, d0, 5 * rate, d0),
        mix(rate, d0, 4 * rate, d1),
        mix(2 * rate, d1, 3 * rate, d2),
        mix(3 * rate, d2, 2 * rate, d3),
        mix(4 * rate, d3, rate, d4),
        mix(5 * rate, d4, 0.0, d4),
    )


@kernel
def put_waypoint(table: Array, i: int, time: float, x: Pose, v: Pose, a: Pose) -> None:
    """Fill a row from coordinates and their derivatives, as `trajectory.from_coordinates` does."""
    spin, twist, pose, gain = quotient(v, x), quotient(a, x), unit(x), 2 / angular_dot(x, x)
    table[i, TIME] = time
    for k in range(7):
        table[i, POSE + k] = pose[k]
    for k in range(3):
        table[i, VELOCITY + k], table[i, ACCELERATION + k] = v[k], a[k]
        table[i, VELOCITY + 3 + k] = gain * spin[3 + k]
        table[i, ACCELERATION + 3 + k] = gain * (twist[3 + k] - gain * spin[6] * spin[3 + k])


@kernel
def state_at(table: Array, time: float) -> Array:
    """Return the row that a table would have at a time from its first on."""
    i, last = 0, len(table) - 1
    if time >= table[last, TIME]:
        return table[last].copy()
    while last - i > 1:
        middle = (i + last) // 2
        i, last = (middle, last) if table[middle, TIME] <= time else (i, middle)
    rate, state = 1 / (table[i + 1, TIME] - table[i, TIME]), np.empty((1, TABLE_WIDTH))
    x, u = segment(table, i), (time - table[i, TIME]) * rate
    v = _derivative(x, rate)
    a = _derivative(v, rate)
    put_waypoint(state, 0, time, _coordinates(x, u), _coordinates(v, u), _coordinates(a, u))
    return state[0]


@kernel
def blended(table: Array, first: Array, last: int) -> Array:
    """Return a table that begins with the one-row table `first`, and is unchanged from `last` on.

    The difference between the two first rows dies away as a quintic.
    """
    wanted, found, zero = jet(first, 0), jet(table, 0), (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    miss = minus(wanted[0], found[0]), minus(wanted[1], found[1]), minus(wanted[2], found[2])
    span, result = table[last, TIME], table.copy()
    x = _hermite(miss, (zero, zero, zero), span)
    v = _derivative(x, 1 / span)
    a = _derivative(v, 1 / span)
    for i in range(1, last):
        (x0, v0, a0), u = jet(table, i), table[i, TIME] / span
        put_waypoint(
            result,
            i,
            table[i, TIME],
            mix(1.0, x0, 1.0, _coordinates(x, u)),
            mix(1.0, v0, 1.0, _coordinates(v, u)),
            mix(1.0, a0, 1.0, _coordinates(a, u)),
        )
    for k in range(TABLE_WIDTH):
        result[0, k] = first[0, k]
    return result
