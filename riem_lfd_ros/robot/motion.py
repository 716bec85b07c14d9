"""A plan as the arm will run it: the tool's curve, and in joint mode the joints' curve."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from riem_lfd_ros.geometry.poses import Array, continuous, format_pose
from riem_lfd_ros.geometry.quintic import quintic
from riem_lfd_ros.geometry.trajectory import Stop, Trajectory

# A knot this close to a cut would leave an interval that holds only rounding error.
SHORTEST_INTERVAL = 1e-4


class JointState(NamedTuple):
    """The joints at one moment, each (n,)."""

    position: Array
    velocity: Array
    acceleration: Array


class JointCurve(NamedTuple):
    """Times (N,) and joint states (N, n), joined by quintics as in `Trajectory`."""

    times: Array
    positions: Array
    velocities: Array
    accelerations: Array

    def at(self, times: ArrayLike) -> JointCurve:
        """Return the curve at (M,) times. Outside its span it has the state of the nearer end."""
        times = np.asarray(times, dtype=float)
        return JointCurve(times, *self.derivatives(times, 3))

    def state_at(self, time: float) -> JointState:
        """Return the state at one time."""
        return JointState(*(rows[0] for rows in self.derivatives(np.array([time]), 3)))

    def derivatives(self, times: Array, count: int) -> list[Array]:
        """Return the first `count` of position, velocity, acceleration and jerk, each (M, n)."""
        knots, x, v, a = self
        return quintic(knots, lambda used: (x[used], v[used], a[used]), times, count)


@dataclass(frozen=True)
class Motion:
    """Curves that share their knots.

    Attributes:
        joints: None in Cartesian mode.
        plan_times: Each knot's time on the planner's trajectory; None for a jog.
        slowed_by: The limit that slowed it most, in words, or "".
    """

    tool: Trajectory
    joints: JointCurve | None = None
    stops: tuple[Stop, ...] = ()
    plan_times: Array | None = None
    slowed_by: str = ""

    @property
    def end(self) -> float:
        """The time of the last knot."""
        return float(self.tool.times[-1])

    def at(self, times: Array) -> Motion:
        """Return both curves at (M,) times."""
        return Motion(self.tool.at(times), None if self.joints is None else self.joints.at(times))

    def refined(self, parts: np.ndarray) -> Motion:
        """Return the same curves with each interval cut into `parts`. Old knots stay exact."""
        times = subdivided(self.tool.times, parts)
        fine, old = self.at(times), np.r_[0, np.cumsum(parts)]
        for ours, theirs in ((self.tool, fine.tool), (self.joints, fine.joints)):
            if ours is not None and theirs is not None:
                theirs.velocities[old] = ours.velocities
                theirs.accelerations[old] = ours.accelerations
        if self.plan_times is None:
            return replace(fine, stops=self.stops)
        return replace(fine, stops=self.stops, plan_times=subdivided(self.plan_times, parts))

    def warped(self, times: Array, rate: Array, rate_change: Array) -> Motion:
        """Return the knots at new `times`, where old time passes at `rate`: the chain rule."""
        r, dr = rate[:, None], rate_change[:, None]

        def scaled(curve: Trajectory | JointCurve) -> tuple[Array, Array]:
            return curve.velocities * r, curve.accelerations * r**2 + curve.velocities * dr

        tool = Trajectory(times, self.tool.poses, *scaled(self.tool))
        if self.joints is None:
            return Motion(tool)
        return Motion(tool, JointCurve(times, self.joints.positions, *scaled(self.joints)))

    def spliced(self, cut: float, sequel: Motion, since: float = -np.inf) -> Motion:
        """Return this motion up to `cut`, then `sequel`, which starts at 0 from the state there.

        What lies wholly before `since` is forgotten. Only the sequel's stops are kept.
        """
        times = self.tool.times
        first = max(0, int(np.searchsorted(times, since)) - 1)
        kept = slice(first, int(np.searchsorted(times, cut - SHORTEST_INTERVAL)))
        joined = np.r_[times[kept], cut + sequel.tool.times]
        poses, *twists = (
            np.r_[getattr(self.tool, name)[kept], getattr(sequel.tool, name)]
            for name in ("poses", "velocities", "accelerations")
        )
        joints = None
        if self.joints is not None and sequel.joints is not None:
            pairs = zip(self.joints[1:], sequel.joints[1:], strict=True)
            joints = JointCurve(joined, *(np.r_[old[kept], new] for old, new in pairs))
        stops = tuple(replace(stop, time=cut + stop.time) for stop in sequel.stops)
        plan_times = sequel.plan_times
        if plan_times is not None:
            plan_times = np.r_[np.zeros(len(joined) - len(plan_times)), plan_times]
        return Motion(Trajectory(joined, continuous(poses), *twists), joints, stops, plan_times)


def subdivided(times: Array, parts: int | np.ndarray) -> Array:
    """Return rising `times` with each interval cut into equal `parts`."""
    counts = np.r_[0, np.cumsum(np.broadcast_to(parts, len(times) - 1))]
    return np.interp(np.arange(counts[-1] + 1), counts, times)


def place(tool: Trajectory, time: float) -> str:
    """Say where on a plan something happens."""
    return f"at {time:.2f} s, with the tool at {format_pose(tool.state_at(time).pose[:3])}"
