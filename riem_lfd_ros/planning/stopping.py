"""Brake without leaving a trajectory's path, by running it on a clock that slows to a halt."""

import math

import numpy as np

from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.trajectory import Trajectory
from riem_lfd_ros.planning.kernels.curve import state_at
from riem_lfd_ros.settings import PlanningSettings
from riem_lfd_ros.skill.arrays import ACCELERATION, TIME, VELOCITY

STEPS = 50  # in the time that braking from full speed takes
RAMP_STEPS = 8  # over which the braking builds up, and dies down
ALLOWED_SHARE = 0.97  # of the acceleration limits


def braking_time(settings: PlanningSettings) -> float:
    """Return the seconds to shed full speed at full acceleration."""
    return max(
        settings.max_speed / settings.max_acceleration,
        settings.max_angular_speed / settings.max_angular_acceleration,
    )


def _greatest_fall(velocity: Array, acceleration: Array, limit: float) -> float:
    """Return the greatest f ≥ 0 with ‖a − f v‖ ≤ limit."""
    square, along = float(velocity @ velocity) + 1e-18, float(velocity @ acceleration)
    room = along**2 + square * (limit**2 - acceleration @ acceleration)
    return max(0.0, (along + math.sqrt(room)) / square) if room > 0 else 0.0


def stop_along(trajectory: Trajectory, since: float, settings: PlanningSettings) -> Trajectory:
    """Return about the quickest stop within the limits that continues a trajectory at `since`.

    At clock rate r, falling by f a second, the acceleration is r² a − f v. Each step takes the
    greatest f that the limits allow.
    """
    table, step = trajectory.table(), braking_time(settings) / STEPS
    limits = ALLOWED_SHARE * np.array(
        [settings.max_acceleration, settings.max_angular_acceleration]
    )
    ramp = 1 / (STEPS * RAMP_STEPS * step)  # the most that f changes in a step
    rows = [(0.0, since, 1.0, 0.0)]
    while rows[-1][2] > 0:
        time, clock, rate, fall = rows[-1]
        if 0 < fall <= ramp and 2 * rate <= 3 * fall * step:
            span, next_fall = 2 * rate / fall, 0.0
            next_rate = 0.0
        else:
            ahead = state_at(table, clock + step * rate)
            twists = ahead[VELOCITY:ACCELERATION].reshape(2, 3), ahead[ACCELERATION:].reshape(2, 3)
            slowed = rate - step * fall
            allowed = map(_greatest_fall, twists[0], slowed**2 * twists[1], limits)
            # No more than can die down again by the time that the clock stands.
            fading = min(math.sqrt(max(slowed, 0) * 2 * ramp / step), max(slowed, 0) / step)
            span, next_fall = step, min(fall + ramp, fading, *allowed)
            next_rate = rate - span * (fall + next_fall) / 2
        next_clock = clock + span * rate - span**2 * (2 * fall + next_fall) / 6
        rows.append((time + span, min(next_clock, table[-1, TIME]), next_rate, next_fall))
    times, clocks, rates, falls = np.array(rows).T[..., None]
    there = trajectory.at(clocks[:, 0])
    accelerations = rates**2 * there.accelerations - falls * there.velocities
    return Trajectory(times[:, 0], there.poses, rates * there.velocities, accelerations)
