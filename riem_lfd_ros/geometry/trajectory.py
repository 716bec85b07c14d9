"""Timed waypoints, and the one curve that runs between them."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import Array, conjugate, multiply
from riem_lfd_ros.geometry.quintic import quintic

MAX_SAMPLES = 10_000_000
SAMPLES_AT_ONCE = 8192  # bounds the memory that evaluating takes


class MotionState(NamedTuple):
    """The tool at one moment: pose (7,), velocity (6,) and acceleration (6,)."""

    pose: Array
    velocity: Array
    acceleration: Array


class Trajectory:
    """Timed poses with their velocities and accelerations.

    Between two waypoints, each of the seven pose coordinates follows the quintic that matches its
    value and first two derivatives at both; the quaternion is then normalised. So acceleration is
    continuous.

    Attributes:
        times: (N,) seconds, strictly rising.
        poses: (N, 7) `x y z qx qy qz qw`; the quaternions are unit and keep one sign.
        velocities: (N, 6) linear then angular, in the base frame, in m/s and rad/s.
        accelerations: (N, 6) likewise, in m/s² and rad/s².
    """

    __slots__ = ("accelerations", "poses", "times", "velocities")

    def __init__(self, times: Array, poses: Array, velocities: Array, accelerations: Array) -> None:
        self.times = times
        self.poses = poses
        self.velocities = velocities
        self.accelerations = accelerations

    @property
    def positions(self) -> Array:
        """(N, 3) metres."""
        return self.poses[:, :3]

    @property
    def quaternions(self) -> Array:
        """(N, 4) `qx qy qz qw`."""
        return self.poses[:, 3:]

    @property
    def duration(self) -> float:
        """Seconds from the first waypoint to the last."""
        return float(self.times[-1] - self.times[0])

    def table(self) -> Array:
        """Return (N, 20) rows of time, pose, velocity and acceleration."""
        return np.column_stack([self.times, self.poses, self.velocities, self.accelerations])

    def sample(self, rate: float) -> Trajectory:
        """Return the curve at `rate` Hz, both ends included; the last step may be shorter.

        Raises:
            PlanError: The rate is no positive number, or gives over `MAX_SAMPLES` samples.
        """
        if not (isinstance(rate, float | Real) and 0 < rate * self.duration <= MAX_SAMPLES):
            raise PlanError(
                Code.INVALID_REQUEST,
                f"the rate must be above 0 Hz and give at most {MAX_SAMPLES} samples, "
                f"got {rate!r:.60}",
            )
        # A last step of under a thousandth of a period would only hold rounding error.
        steps = max(1, int(np.ceil(self.duration * rate - 1e-3)))
        return self.at(np.r_[self.times[0] + np.arange(steps) / rate, self.times[-1]])

    def state_at(self, time: float) -> MotionState:
        """Return the state at `time` seconds, or raise `PlanError` if that is no number."""
        point = self.at([time])
        return MotionState(point.poses[0], point.velocities[0], point.accelerations[0])

    def at(self, times: ArrayLike) -> Trajectory:
        """Return the curve at one time or at (M,), in seconds.

        Outside its span it has the nearer end's state.

        Raises:
            PlanError: A time is no number.
        """
        times = _checked_times(times)
        poses, twists = np.empty((len(times), 7)), np.empty((2, len(times), 6))
        for begin in range(0, len(times), SAMPLES_AT_ONCE):
            rows = slice(begin, begin + SAMPLES_AT_ONCE)
            jets = quintic(self.times, self.coordinates, times[rows])
            part = from_coordinates(times[rows], *jets)
            poses[rows], twists[:, rows] = part.poses, (part.velocities, part.accelerations)
        return Trajectory(times, poses, *twists)

    def coordinates(self, index: np.ndarray | slice) -> tuple[Array, Array, Array]:
        """Return pose coordinates and derivatives: q̇ = ½ ω q and q̈ = ½ (α q + ω q̇)."""
        poses, v, a = self.poses[index], self.velocities[index], self.accelerations[index]
        spin, spin_rate = np.zeros((2, len(poses), 4))
        spin[:, :3], spin_rate[:, :3] = v[:, 3:], a[:, 3:]
        dq = 0.5 * multiply(spin, poses[:, 3:])
        ddq = 0.5 * (multiply(spin_rate, poses[:, 3:]) + multiply(spin, dq))
        return poses, np.hstack([v[:, :3], dq]), np.hstack([a[:, :3], ddq])


def _checked_times(given: ArrayLike) -> Array:
    with suppress(TypeError, ValueError):
        times = np.atleast_1d(np.asarray(given, dtype=float))
        if times.ndim == 1 and not np.isnan(times).any():
            return times
    raise PlanError(
        Code.INVALID_REQUEST,
        f"times must be a number of seconds, or a list of them, got {given!r:.60}",
    )


def from_coordinates(times: Array, x: Array, v: Array, a: Array) -> Trajectory:
    """Normalise quaternions p: ω = 2 Im(ṗ p*)/|p|² and α = 2 (Im(p̈ p*) − (p·ṗ) ω)/|p|²."""
    p = x[:, 3:]
    square = (p * p).sum(1, keepdims=True)
    spin = 2 * multiply(v[:, 3:], conjugate(p))[:, :3] / square
    growth = (p * v[:, 3:]).sum(1, keepdims=True)
    spin_rate = 2 * (multiply(a[:, 3:], conjugate(p))[:, :3] - growth * spin) / square
    poses = np.hstack([x[:, :3], p / np.sqrt(square)])
    return Trajectory(times, poses, np.hstack([v[:, :3], spin]), np.hstack([a[:, :3], spin_rate]))


@dataclass(frozen=True)
class Stop:
    """A key pose that a whole-skill plan reaches.

    Attributes:
        name: The key pose's name.
        time: When the plan arrives; this is one of its waypoints' times.
        hold: The seconds that the plan then stands still. They are part of its times.
        gripper: The width in metres to command on arrival, or None. Whoever executes the plan
            waits for the gripper before going on, unless it `passes`.
        grasp: Whether that command closes the gripper, on an object of about that width.
        passes: Whether the plan goes on without waiting for the gripper.
    """

    name: str
    time: float
    hold: float = 0.0
    gripper: float | None = None
    grasp: bool = False
    passes: bool = False

    @property
    def waits(self) -> bool:
        """Whether the tool waits here for the gripper."""
        return self.gripper is not None and not self.passes


class Plan(Trajectory):
    """A trajectory that has passed every check.

    Attributes:
        source: "node" where the neural ODE made all of it, "mean" where some follows the
            recordings' mean trajectory, "repaired" where the roadmap stood in for either, and
            "straight" for a slow line to the start from beyond the reach.
        stops: The key poses passed, in order; only a whole-skill plan has any.
        scene: With objects or `at`, where the stages lay, for a replan to go on from; else None.
    """

    __slots__ = ("scene", "source", "stops")

    def __init__(
        self,
        times: Array,
        poses: Array,
        velocities: Array,
        accelerations: Array,
        source: str,
        stops: tuple[Stop, ...] = (),
    ) -> None:
        self.times = times
        self.poses = poses
        self.velocities = velocities
        self.accelerations = accelerations
        self.source = source
        self.stops = stops
        self.scene: Any = None

    @classmethod
    def from_table(cls, table: Array, source: str, stops: tuple[Stop, ...] = ()) -> Plan:
        """Return the plan whose `table()` this is."""
        return cls(table[:, 0], table[:, 1:8], table[:, 8:14], table[:, 14:], source, stops)

    def __repr__(self) -> str:
        return f"Plan({len(self.times)} waypoints, {self.duration:.2f} s, source={self.source!r})"
