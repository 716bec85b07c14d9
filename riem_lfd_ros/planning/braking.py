"""Brake in a straight line while an ordinary plan sets out from where the braking ends.

The two are added, overlapping in time as far as the limits allow. Where they point the same way,
one gains the speed that the other sheds, so the tool hardly slows.
"""

from collections.abc import Iterator

import numpy as np

from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.trajectory import MotionState, Trajectory, from_coordinates
from riem_lfd_ros.planning.kernels.geometry import Pose
from riem_lfd_ros.planning.kernels.timing import SHORTEST_STEP
from riem_lfd_ros.planning.slices import pause
from riem_lfd_ros.skill.arrays import Limits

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
        one = Trajectory(np.zeros(1), *(part[None] for part in state))
        x, v, a = (part[0] for part in one.coordinates(np.zeros(1, int)))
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

    def offsets(self, times: Array) -> tuple[Array, Array, Array]:
        """Return the coordinates, less those of the end, and their two derivatives."""
        k = np.searchsorted(self.times, times, "right") - 1
        t, a, jerk = (times - self.times[k])[:, None], self.accelerations[k], self.jerks[k]
        x = self.positions[k] + t * (self.velocities[k] + t * (a / 2 + t * jerk / 6))
        v = self.velocities[k] + t * (a + t * jerk / 2)
        return (x - self.positions[-1]) * self.scale, v * self.scale, (a + t * jerk) * self.scale


def _overlapped(brake: Brake, plan: Trajectory, delay: float, stretch: float) -> Array:
    """Return the table of the brake plus the plan, which starts after `delay` and is stretched."""
    pause()
    slower = plan.velocities / stretch, plan.accelerations / stretch**2
    plan = Trajectory(plan.times * stretch, plan.poses, *slower)
    later = plan.times + delay
    apart = np.abs(brake.times[:, None] - later).min(1) > CLOSEST_WAYPOINTS
    times = np.union1d(later, brake.times[apart])
    own = plan.at(times - delay).coordinates(np.arange(len(times)))
    pause()
    x, v, a = (part + offset for part, offset in zip(own, brake.offsets(times), strict=True))
    table = from_coordinates(times, x, v, a).table()
    table[-1, 1:] = plan.table()[-1, 1:]
    return table


def sums(brake: Brake, plan: Trajectory) -> Iterator[Array]:
    """Yield unchecked tables of a brake plus the plan from its end, those that lose least first."""
    ways = [(share * brake.times[-1], stretch) for share, stretch in OVERLAPS]
    lost = [DELAY_COST * delay + (stretch - 1) * plan.duration for delay, stretch in ways]
    return (_overlapped(brake, plan, *ways[way]) for way in np.argsort(lost))
