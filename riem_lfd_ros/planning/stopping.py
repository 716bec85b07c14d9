"""Brake without leaving a trajectory's path, by running it on a clock that slows to a halt."""

import math

import numpy as np

from riem_lfd_ros.compiled import kernel
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.trajectory import Plan, Trajectory
from riem_lfd_ros.planning.kernels.curve import state_at
from riem_lfd_ros.settings import PlanningSettings
from riem_lfd_ros.skill.arrays import ACCELERATION, TABLE_WIDTH, TIME, VELOCITY

STEPS = 50  # in the time that braking from full speed takes
RAMP_STEPS = 8  # over which the braking builds up, and dies down
ALLOWED_SHARE = 0.97  # of the acceleration limits


def braking_time(settings: PlanningSettings) -> float:
    """Return the seconds to shed full speed at full acceleration."""
    return max(
        settings.max_speed / settings.max_acceleration,
        settings.max_angular_speed / settings.max_angular_acceleration,
    )


def stop_along(trajectory: Trajectory, since: float, settings: PlanningSettings) -> Trajectory:
    """Return about the quickest stop within the limits that continues a trajectory at `since`."""
    limits = settings.max_acceleration, settings.max_angular_acceleration
    step = braking_time(settings) / STEPS
    return Plan.from_table(_stopped(trajectory.table(), float(since), step, *limits), "")


@kernel
def _greatest_fall(state: Array, first: int, rate: float, limit: float) -> float:
    """Return the greatest f ≥ 0 with ‖r² a − f v‖ ≤ limit, over three components of a row."""
    square, along, spare = 1e-18, 0.0, (ALLOWED_SHARE * limit) ** 2
    for k in range(first, first + 3):
        v, a = state[VELOCITY + k], rate**2 * state[ACCELERATION + k]
        square, along, spare = square + v * v, along + v * a, spare - a * a
    room = along**2 + square * spare
    return max(0.0, (along + math.sqrt(room)) / square) if room > 0 else 0.0


@kernel
def _stopped(table: Array, since: float, step: float, linear: float, angular: float) -> Array:
    """Return the waypoints of a stop, within two limits of acceleration.

    At clock rate r, falling by f a second, the acceleration is r² a − f v. Each step takes the
    greatest f that the limits allow.
    """
    ramp = 1 / (STEPS * RAMP_STEPS * step)  # the most that f changes in a step
    rows = [(0.0, since, 1.0, 0.0)]
    while rows[-1][2] > 0:
        time, clock, rate, fall = rows[-1]
        if 0 < fall <= ramp and 2 * rate <= 3 * fall * step:
            span, next_fall, next_rate = 2 * rate / fall, 0.0, 0.0
        else:
            ahead, slowed = state_at(table, clock + step * rate), max(rate - step * fall, 0.0)
            allowed = min(
                _greatest_fall(ahead, 0, slowed, linear), _greatest_fall(ahead, 3, slowed, angular)
            )
            # No more than can die down again by the time that the clock stands.
            fading = min(math.sqrt(slowed * 2 * ramp / step), slowed / step)
            span, next_fall = step, min(fall + ramp, fading, allowed)
            next_rate = rate - span * (fall + next_fall) / 2
        next_clock = clock + span * rate - span**2 * (2 * fall + next_fall) / 6
        rows.append((time + span, min(next_clock, table[-1, TIME]), next_rate, next_fall))
    stop = np.empty((len(rows), TABLE_WIDTH))
    for i, (time, clock, rate, fall) in enumerate(rows):
        state = state_at(table, clock)
        for k in range(VELOCITY):
            stop[i, k] = time if k == TIME else state[k]
        for k in range(6):
            stop[i, VELOCITY + k] = rate * state[VELOCITY + k]
            stop[i, ACCELERATION + k] = (
                rate**2 * state[ACCELERATION + k] - fall * state[VELOCITY + k]
            )
    return stop
