"""Give a path its times.

The path's points are the control points of a cubic B-spline x(s). A forward and a backward pass
find the fastest ṡ² at each point. That motion, sampled at even times, gives the control points of a
second cubic B-spline, in time. Its velocity and acceleration are averages of the first's, so they
keep to the same limits, and its acceleration is continuous.
"""

import math

import numpy as np

from riem_lfd_ros.compiled import kernel
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.planning.kernels.checks import limit_use
from riem_lfd_ros.planning.kernels.curve import put_waypoint
from riem_lfd_ros.planning.kernels.geometry import (
    Pose,
    angular_dot,
    length,
    linear_dot,
    minus,
    mix,
    put,
    row,
    unit,
)
from riem_lfd_ros.skill.arrays import (
    ACCELERATION,
    PACE,
    TABLE_WIDTH,
    TIME,
    VELOCITY,
    Limits,
)

AIMED_SHARE = 0.98  # of each limit, by the passes
ALLOWED_SHARE = 0.995  # of each limit, by the final curve
TURNING_SHARE = 0.88  # of the acceleration limits, so that some is left to change speed
USUAL_STEPS, FEWEST_STEPS = 97, 6
SHORTEST_STEP = 0.02  # seconds; acceleration never changes faster than over one step
STEP_IN_POINTS = 2.5  # the most path points that one step may pass, so that corners stay
# The columns of a path's shape: per unit of s, the rate, then the tangential and the normal bend.
LINEAR, ANGULAR = 0, 3


@kernel
def _control(path: Array, i: int) -> Pose:
    """Return a control point. One is mirrored past each end, so the spline meets the ends."""
    last = len(path) - 1
    if i < 0:
        return mix(2.0, row(path, 0), -1.0, row(path, 1))
    if i > last:
        return mix(2.0, row(path, last), -1.0, row(path, last - 1))
    return row(path, i)


@kernel
def _spline_point(path: Array, i: int, u: float) -> Pose:
    v = 1 - u
    early = mix(v**3 / 6, _control(path, i - 1), 2 / 3 - u * u * (1 - u / 2), row(path, i))
    late = mix(2 / 3 - v * v * (1 - v / 2), row(path, i + 1), u**3 / 6, _control(path, i + 2))
    return unit(mix(1.0, early, 1.0, late))


@kernel
def _note_shape(shape: Array, i: int, column: int, rate2: float, dot: float, bend2: float) -> float:
    """Store one part's shape from |x′|², x′·x″ and |x″|²; return |x″|."""
    rate = math.sqrt(rate2) + 1e-12
    shape[i, column], shape[i, column + 1] = rate, abs(dot) / rate
    shape[i, column + 2] = math.sqrt(max(bend2 - (dot / rate) ** 2, 0.0))
    return math.sqrt(max(bend2, 0.0))


@kernel
def _spare(shape: Array, i: int, column: int, limit: float, square: float) -> float:
    """Return the |s̈| left between points i and i + 1 once ṡ² has paid for the bend."""
    rate = max(shape[i, column], shape[i + 1, column])
    tangential = max(shape[i, column + 1], shape[i + 1, column + 1]) * square
    normal = max(shape[i, column + 2], shape[i + 1, column + 2]) * square
    return max(math.sqrt(max(limit**2 - normal**2, 0.0)) - tangential, 0.1 * limit) / rate


@kernel
def _reachable(shape: Array, i: int, square: float, cap: float, limits: Limits) -> float:
    """Return the greatest ṡ², up to `cap`, at one end of an interval, given that at the other."""
    reached = square
    for _ in range(2):
        linear = _spare(shape, i, LINEAR, AIMED_SHARE * limits.acceleration, reached)
        angular = _spare(shape, i, ANGULAR, AIMED_SHARE * limits.angular_acceleration, reached)
        reached = min(cap, square + 2 * min(linear, angular))
    return reached


@kernel
def path_rates(path: Array, limits: Limits, speed: float) -> Array:
    """Return the fastest ṡ at each point, from up to `speed` metres of pose distance a second."""
    # Where nothing shows a pace, the limits stand for it.
    count, pace = len(path), min(limits.pace, 1.0) if path[0, PACE] == 0 else 1.0
    shape, square = np.empty((count, 6)), np.empty(count)
    for i in range(count):
        before, here, after = _control(path, i - 1), row(path, i), _control(path, i + 1)
        d1, d2 = mix(0.5, after, -0.5, before), minus(minus(after, here), minus(here, before))
        bend = _note_shape(
            shape, i, LINEAR, linear_dot(d1, d1), linear_dot(d1, d2), linear_dot(d2, d2)
        )
        twist2 = 4 * (angular_dot(d2, d2) - angular_dot(d2, here) ** 2)
        twist = _note_shape(
            shape, i, ANGULAR, 4 * angular_dot(d1, d1), 4 * angular_dot(d1, d2), twist2
        )
        moving = max(
            shape[i, LINEAR] / (AIMED_SHARE * limits.speed),
            shape[i, ANGULAR] / (AIMED_SHARE * limits.angular_speed),
            length(d1) * path[i, PACE] / limits.pace,
        )
        turning = max(bend / limits.acceleration, twist / limits.angular_acceleration)
        square[i] = 1 / max(moving**2, turning / TURNING_SHARE)
    first = length(minus(row(path, 1), row(path, 0)))
    square[0], square[-1] = (speed / (pace * first + 1e-12)) ** 2, 0.0
    for i in range(count - 1):
        square[i + 1] = _reachable(shape, i, square[i], square[i + 1], limits)
    for i in range(count - 2, -1, -1):
        square[i] = _reachable(shape, i, square[i + 1], square[i], limits)
    for i in range(count):
        square[i] = pace * math.sqrt(square[i])
    return square


@kernel
def time_controls(path: Array, limits: Limits, speed: float) -> tuple[Array, float, Array]:
    """Return the spline in time: its control points, its step, and the step at each path point."""
    rates, clock, peak = path_rates(path, limits, speed), np.zeros(len(path)), 0.0
    for i in range(1, len(path)):
        clock[i], peak = clock[i - 1] + 2 / (rates[i - 1] + rates[i]), max(peak, rates[i])
    total = clock[-1]
    wanted = max(USUAL_STEPS, min(total * peak / STEP_IN_POINTS, 4.0 * len(path)))
    steps = max(FEWEST_STEPS, int(min(wanted, total / SHORTEST_STEP)))

    # Three equal control points at each end make it start and end at rest.
    controls, i = np.empty((steps + 5, 7)), 0
    for k in range(1, steps):
        time = total * k / steps
        while clock[i + 1] < time:
            i += 1
        spent, span = time - clock[i], clock[i + 1] - clock[i]
        u = spent * (rates[i] + 0.5 * (rates[i + 1] - rates[i]) * spent / span)
        put(controls, k + 2, _spline_point(path, i, u))
    for k in range(3):
        put(controls, k, row(path, 0))
        put(controls, steps + 2 + k, row(path, len(path) - 1))
    for i in range(len(path)):
        clock[i] = clock[i] * steps / total + (speed == 0)
    if speed > 0:
        # A moving start continues the parabola through the first three instead.
        put(controls, 1, mix(3.0, minus(row(controls, 2), row(controls, 3)), 1.0, row(controls, 4)))
        controls = controls[1:]
    return controls, max(total / steps, SHORTEST_STEP), clock


@kernel
def waypoints(controls: Array, step: float, limits: Limits) -> Array:
    """Return the waypoint table of a spline in time, slowed evenly if it passes a limit."""
    table = np.empty((len(controls) - 2, TABLE_WIDTH))
    for i in range(len(table)):
        before, here, after = row(controls, i), row(controls, i + 1), row(controls, i + 2)
        bend = minus(minus(after, here), minus(here, before))
        x, v = mix(1.0, here, 1 / 6, bend), mix(0.5 / step, after, -0.5 / step, before)
        put_waypoint(table, i, i * step, x, v, mix(1 / step**2, bend, 0.0, bend))
    stretch = max(1.0, limit_use(table, limits) / ALLOWED_SHARE)
    for i in range(len(table)):
        table[i, TIME] *= stretch
        rests = i == len(table) - 1 or (i == 0 and row(controls, 0) == row(controls, 2))
        moving = 0.0 if rests else 1.0  # rest is exactly 0, not rounding error
        for k in range(6):
            table[i, VELOCITY + k] *= moving / stretch
            table[i, ACCELERATION + k] *= moving / stretch**2
    return table


@kernel
def timed(path: Array, limits: Limits, speed: float) -> Array:
    """Return the waypoint table of a finished path, from about `speed` along it to rest."""
    controls, step, _ = time_controls(path, limits, speed)
    return waypoints(controls, step, limits)
