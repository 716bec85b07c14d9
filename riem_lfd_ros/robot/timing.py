"""Slow a motion where limits need it, and leave room to brake at every moment."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.robot.motion import Motion, place, subdivided
from riem_lfd_ros.robot.settings import FollowerSettings

SAMPLES_PER_INTERVAL = 6
# Slowing aims at this share of each limit, which covers what lies between samples.
AIM, ALLOWED = 0.92, 0.99
SPLINE_STEP = 0.05
MAX_LOG_SLOPE = 1.5  # of the slowness, a second of the plan
MAX_SLOWNESS = 20.0
# A joint must be able to stop before its position limit at this many rad/s². That keeps it inside
# the FR3's velocity limits, which fall near its position limits.
END_STOP_DECELERATION = 1.0
CREEP_SPEED = 0.01


@dataclass(frozen=True)
class JointLimits:
    """Each (n,), in radians or metres, and seconds. `lower` and `upper` leave `joint_margin`."""

    names: tuple[str, ...]
    lower: Array
    upper: Array
    velocity: Array
    acceleration: Array
    jerk: Array

    def speed_limits(self, position: Array, velocity: Array) -> Array:
        """Return the limits in the direction of `velocity`, which fall near a position limit."""
        room = np.where(velocity > 0, self.upper - position, position - self.lower)
        stoppable = np.sqrt(2 * END_STOP_DECELERATION * np.maximum(room, 0))
        return np.clip(stoppable, CREEP_SPEED, self.velocity)


class _Demand(NamedTuple):
    """Magnitudes (M, k) on each limited axis, and their limits."""

    times: Array
    names: tuple[str, ...]
    values: list[Array]
    limits: list[Array]

    def loads(self, brake_time: float, rate: Array | float = 1.0, slope: float = 0.0) -> Array:
        """Return the (3, M, k) shares of the limits, were the motion run at `rate` and braked.

        A brake's rate 1 − 3u² + 2u³ changes by at most 1.5/T, and that by at most 6/T².
        """
        v, a, j = (value * rate ** (order + 1) for order, value in enumerate(self.values))
        change = 1.5 / brake_time + slope * rate
        worst = v, a + v * change, j + 3 * a * change + v * 6 / brake_time**2
        return np.array([value / limit for value, limit in zip(worst, self.limits, strict=True)])


def excess(motion: Motion, limits: JointLimits | None, settings: FollowerSettings) -> str:
    """Say which limit a motion breaks, should it be braked at the worst moment, or return ""."""
    demand = _demand(motion, limits, settings)
    loads = demand.loads(settings.brake_time)
    return "" if loads.max() <= ALLOWED else _worst(motion, demand, loads)


def slowed(motion: Motion, limits: JointLimits | None, settings: FollowerSettings) -> Motion:
    """Return the motion, slower only around the places where it would break a limit.

    A motion that does not start at rest keeps its first state, and a hold keeps its length.

    Raises:
        PlanError: No slowing helps. Says which limit and where.
    """
    demand = _demand(motion, limits, settings)
    loads = demand.loads(settings.brake_time)
    if loads.max() <= ALLOWED:
        return motion
    motion = motion.refined(np.ceil(np.diff(motion.tool.times) / SPLINE_STEP).astype(int))
    demand = _demand(motion, limits, settings)
    loads = demand.loads(settings.brake_time)
    needed = _needed_slowness(demand, settings.brake_time)
    if needed.max() >= MAX_SLOWNESS:
        raise PlanError(
            Code.LIMITS, f"even {MAX_SLOWNESS:.0f} times slower, {_worst(motion, demand, loads)}"
        )
    result = _stretched(motion, _envelope(demand.times, needed, motion.tool.velocities[0].any()))
    if problem := excess(result, limits, settings):
        raise PlanError(Code.LIMITS, f"the plan cannot be slowed in time: {problem}")
    return replace(result, slowed_by=_worst_limit(demand, loads))


def _demand(motion: Motion, limits: JointLimits | None, settings: FollowerSettings) -> _Demand:
    # Jerk jumps at a knot, so each is sampled from both sides.
    knots = motion.tool.times
    times = np.sort(np.r_[subdivided(knots, SAMPLES_PER_INTERVAL), knots[1:] - 1e-9])
    tool = motion.tool.at(times)
    values = [
        np.linalg.norm(twists.reshape(-1, 2, 3), axis=2)
        for twists in (tool.velocities, tool.accelerations, 0 * tool.velocities)
    ]
    bounds = [
        np.tile([settings.max_tool_speed, settings.max_tool_angular_speed], (len(times), 1)),
        np.array([settings.max_tool_acceleration, settings.max_tool_angular_acceleration]),
        np.full(2, np.inf),
    ]
    names = ("the tool's linear", "the tool's angular")
    if motion.joints is None or limits is None:
        return _Demand(times, names, values, bounds)
    position, *derivatives = motion.joints.derivatives(times, 4)
    joint_bounds = limits.speed_limits(position, derivatives[0]), limits.acceleration, limits.jerk
    return _Demand(
        times,
        (*names, *(f"{name}'s" for name in limits.names)),
        [np.c_[ours, np.abs(more)] for ours, more in zip(values, derivatives, strict=True)],
        [np.concatenate(pair, axis=-1) for pair in zip(bounds, joint_bounds, strict=True)],
    )


def _worst_limit(demand: _Demand, loads: Array) -> str:
    order, _, axis = np.unravel_index(loads.argmax(), loads.shape)
    return f"{demand.names[axis]} {('velocity', 'acceleration', 'jerk')[order]}"


def _worst(motion: Motion, demand: _Demand, loads: Array) -> str:
    sample = loads.max(axis=(0, 2)).argmax()
    where = place(motion.tool, float(demand.times[sample]))
    return f"{_worst_limit(demand, loads)} is too high ({loads.max():.0%} of its limit) {where}"


def _needed_slowness(demand: _Demand, brake_time: float) -> Array:
    """Return the least slowness dt/dτ ≥ 1 at each sample, by bisection of its logarithm."""
    low, high = np.zeros(len(demand.times)), np.full(len(demand.times), np.log(MAX_SLOWNESS))
    for _ in range(12):
        middle = (low + high) / 2
        loads = demand.loads(brake_time, np.exp(-middle)[:, None], MAX_LOG_SLOPE)
        enough = loads.max(axis=(0, 2)) <= AIM
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    return np.where(
        low == 0, 1.0, np.where(low > 0.999 * np.log(MAX_SLOWNESS), np.inf, np.exp(high))
    )


def _envelope(times: Array, needed: Array, keep_start: bool) -> BSpline:
    """Return a gentle cubic spline above `needed`.

    A B-spline is no lower than its least active coefficient, so each coefficient is raised to
    the greatest need under it.
    """
    cells = (times / SPLINE_STEP).astype(int)
    logs = np.zeros(cells[-1] + 4)
    for shift in range(4):
        np.maximum.at(logs, cells + shift, np.log(needed))
    ramp = MAX_LOG_SLOPE * SPLINE_STEP * np.arange(len(logs))
    falling = np.maximum.accumulate(logs + ramp) - ramp
    rising = np.maximum.accumulate((logs - ramp)[::-1])[::-1] + ramp
    logs = np.maximum(falling, rising)
    if keep_start:
        logs = np.minimum(logs, 2 * np.maximum(ramp - ramp[2], 0))
    return BSpline((np.arange(len(logs) + 4) - 3) * SPLINE_STEP, np.exp(logs), 3)


def _stretched(motion: Motion, slowness: BSpline) -> Motion:
    """Run a motion at dτ/dt = 1/σ, so that d²τ/dt² = −σ′/σ³."""
    old = motion.tool.times
    spans = np.diff(slowness.antiderivative()(old))
    still = np.abs(motion.tool.velocities).max(axis=1) < 1e-9
    spans = np.where(still[1:] & still[:-1], np.minimum(spans, np.diff(old)), spans)
    new = np.r_[0.0, np.cumsum(spans)]
    rate = 1 / slowness(old)
    stops = tuple(
        replace(stop, time=float(np.interp(stop.time, old, new))) for stop in motion.stops
    )
    warped = motion.warped(new, rate, -slowness(old, 1) * rate**3)
    return replace(motion, tool=warped.tool, joints=warped.joints, stops=stops)
