"""Brake in a straight line while an ordinary plan sets out from where the braking ends.

The two are added, overlapping in time as far as the limits allow. Where they point the same way,
one gains the speed that the other sheds, so the tool hardly slows.
"""

from collections.abc import Iterator

import numpy as np

from riem_lfd_ros.compiled import kernel
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.trajectory import MotionState, Trajectory
from riem_lfd_ros.planning.kernels.curve import jet, put_waypoint, state_at
from riem_lfd_ros.planning.kernels.geometry import Pose, mix, part
from riem_lfd_ros.planning.kernels.timing import SHORTEST_STEP
from riem_lfd_ros.skill.arrays import TABLE_WIDTH, TIME, Limits
from riem_lfd_ros.slices import pause

BRAKING_SHARE = 0.9  # of the acceleration limits
GENTLE_RAMP = 0.08  # seconds over which an ordinary plan's acceleration builds up
# Ways to fit the sum within the limits: delay the plan by a share of the braking, or stretch it.
OVERLAPS = [(0.0, k) for k in (1, 1.06, 1.2, 1.5)] + [(d, 1.0) for d in (0.15, 0.22, 0.35, 0.6, 1)]
# A second of delay counts as this many: a goal that keeps moving would incur it at every replan.
DELAY_COST = 3.0
CLOSEST_WAYPOINTS = 2e-4  # seconds


def stopping_time(velocity: Array, limits: Limits) -> float:
    """Return the seconds to shed a (6,) velocity."""
    linear, angular = np.linalg.norm(velocity.reshape(2, 3), axis=1)
    return max(linear / limits.acceleration, angular / limits.angular_acceleration) / BRAKING_SHARE


class Brake:
    """Straight braking in pose coordinates, with an acceleration that is piecewise linear."""

    def __init__(self, state: MotionState, limits: Limits, least: float, ramp: float) -> None:
        one = Trajectory(np.zeros(1), *(values[None] for values in state))
        x, v, a = (rows[0] for rows in one.coordinates(np.zeros(1, int)))
        pause()
        # Shed the present acceleration no slower than any plan does, or speed could pass its limit.
        shedding = max(SHORTEST_STEP * BRAKING_SHARE * stopping_time(state[2], limits), 1e-3)
        speed = state.velocity + state.acceleration * shedding / 2
        braking = max(stopping_time(speed, limits), least, ramp + 1e-3)
        slowing = -(v + a * shedding / 2) / braking
        self.times = np.cumsum([0, shedding, ramp / 4, ramp, braking - ramp, ramp])
        self.accelerations = np.array([a, 0 * a, 0 * a, slowing, slowing, 0 * a])
        spans = np.diff(self.times)[:, None]
        self.jerks = np.r_[np.diff(self.accelerations, axis=0) / spans, [0 * a]]
        a0, jerk = self.accelerations[:-1], self.jerks[:-1]
        self.velocities = np.cumsum(np.r_[[v], spans * (a0 + spans * jerk / 2)], axis=0)
        self.velocities[-1] = 0
        moves = spans * (self.velocities[:-1] + spans * (a0 / 2 + spans * jerk / 6))
        self.positions = np.cumsum(np.r_[[x], moves], axis=0)
        self.scale = np.repeat([1, 1 / np.linalg.norm(self.positions[-1, 3:])], [3, 4])
        self.end: Pose = tuple((self.positions[-1] * self.scale).tolist())
        # The coordinates, less those of the end, and three derivatives, from each time on.
        parts = self.positions - self.positions[-1], self.velocities, self.accelerations, self.jerks
        self.pieces = np.hstack([rows * self.scale for rows in parts])


@kernel
def _added(
    plan: Array, times: Array, delay: float, stretch: float, knots: Array, pieces: Array
) -> Array:
    """Return the waypoints at `times` of a brake plus a plan that is delayed and stretched."""
    table, k = np.empty((len(times), TABLE_WIDTH)), 0
    for i in range(len(times)):
        while k + 1 < len(knots) and knots[k + 1] <= times[i]:
            k += 1
        t, x, v = times[i] - knots[k], part(pieces, k, 0), part(pieces, k, 7)
        a, jerk = part(pieces, k, 14), part(pieces, k, 21)
        own = jet(state_at(plan, max(times[i] - delay, 0.0) / stretch).reshape(1, -1), 0)
        put_waypoint(
            table,
            i,
            times[i],
            mix(1.0, mix(1.0, own[0], 1.0, x), t, mix(1.0, v, t, mix(0.5, a, t / 6, jerk))),
            mix(1.0, mix(1 / stretch, own[1], 1.0, v), t, mix(1.0, a, t / 2, jerk)),
            mix(1 / stretch**2, own[2], 1.0, mix(1.0, a, t, jerk)),
        )
    return table


def _overlapped(brake: Brake, plan: Array, delay: float, stretch: float) -> Array:
    """Return the table of the brake plus the plan, which starts after `delay` and is stretched."""
    later = plan[:, TIME] * stretch + delay
    apart = np.abs(brake.times[:, None] - later).min(1) > CLOSEST_WAYPOINTS
    times = np.union1d(later, brake.times[apart])
    table = _added(plan, times, delay, float(stretch), brake.times, brake.pieces)
    table[-1, 1:] = plan[-1, 1:]
    return table


def sums(brake: Brake, plan: Array) -> Iterator[Array]:
    """Yield unchecked tables of a brake plus the plan from its end, those that lose least first."""
    ways = [(share * brake.times[-1], stretch) for share, stretch in OVERLAPS]
    lost = [DELAY_COST * delay + (stretch - 1) * plan[-1, TIME] for delay, stretch in ways]
    return (_overlapped(brake, plan, *ways[way]) for way in np.argsort(lost))
