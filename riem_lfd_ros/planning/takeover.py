"""Plans that begin in motion.

The tool carries on along the new path if it can. Otherwise it brakes in a straight line while the
new plan sets out, or, where the corridor is too tight for that, stops along the corridor first.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import (
    METRES_PER_RADIAN,
    Array,
    multiply,
    pose_distance,
)
from riem_lfd_ros.geometry.trajectory import MotionState
from riem_lfd_ros.planning.braking import GENTLE_RAMP, Brake, stopping_time, sums
from riem_lfd_ros.planning.chains import then
from riem_lfd_ros.planning.clearance import NO_OBSTACLES, Clearance
from riem_lfd_ros.planning.corridor import entry
from riem_lfd_ros.planning.geodesics import Geodesics, Leg, entry_speed
from riem_lfd_ros.planning.kernels.corridor import locate, witness
from riem_lfd_ros.planning.kernels.curve import blended
from riem_lfd_ros.planning.kernels.drawing import centre_at
from riem_lfd_ros.planning.kernels.geometry import IN_METRES, Pose, facing, moved_by, quotient, unit
from riem_lfd_ros.planning.kernels.timing import SHORTEST_STEP
from riem_lfd_ros.planning.via import (
    arrivals,
    heading,
    joined,
    keeps_limits,
    keeps_promises,
    runs_of,
    without_stopping,
)
from riem_lfd_ros.skill.arrays import ARC, FLOOR, PACE, POSE, TIME, VELOCITY, Limits
from riem_lfd_ros.slices import pause

# Ways to carry on: shares of the speed and acceleration limits, and seconds to shed the difference.
BLENDS = ((1.0, 1.0, 0.25), (0.97, 0.7, 0.25), (0.9, 0.6, 0.5), (1.0, 0.9, 0.08))
BLEND_SWEEPS = 2
PEAK_OVER_MEAN = 1.875  # of the speed at which a quintic takes out an offset
STOPPING_RESERVE = 0.1  # seconds

LegsFrom = Callable[[Pose], list[Leg]]


def checked_state(state: MotionState, pose: Pose, limits: Limits) -> MotionState:
    """Return the state as arrays, or refuse one that is malformed or already past a limit."""
    try:
        velocity, acceleration = np.array(state[1:], dtype=float).reshape(2, 6)
    except (TypeError, ValueError):
        raise PlanError(
            Code.INVALID_REQUEST, "the start's velocity and acceleration need six numbers each"
        ) from None
    sizes = np.linalg.norm([velocity[:3], acceleration[:3], velocity[3:], acceleration[3:]], axis=1)
    for size, limit, units in zip(sizes, limits, ("m/s", "m/s²", "rad/s", "rad/s²"), strict=False):
        if not size <= limit:
            raise PlanError(
                Code.LIMITS,
                f"the start has {size:.3f} {units}, past the limit of {limit:g} {units}",
                value=float(size),
                limit=limit,
            )
    return MotionState(np.array(pose), velocity, acceleration)


def take_over(
    geodesics: Geodesics, state: MotionState, legs_from: LegsFrom, clearance: Clearance
) -> tuple[Array, list[Leg]]:
    """Return a checked table that begins with exactly `state`, and the legs that it does.

    `legs_from` plans them from a pose at rest.
    """
    legs = legs_from(tuple(state.pose.tolist()))
    if not (state.velocity.any() or state.acceleration.any()):
        return joined(legs, geodesics.limits, clearance), legs
    pause()
    takeover = _Takeover(geodesics, state, clearance)
    if (table := takeover.carrying_on(legs)) is not None:
        return table, legs
    found = takeover.adding_up(legs, legs_from) or takeover.stopping_first(legs_from)
    if found is None:
        speed = float(np.linalg.norm(state.velocity[:3]))
        raise PlanError(
            Code.LIMITS,
            f"at {speed:.2f} m/s the tool cannot turn onto a new path in time",
            speed=speed,
        )
    return found


def try_every_way(geodesics: Geodesics, state: MotionState, goal: Pose) -> None:
    """Take over in the ways that are seldom needed, so that their kernels are loaded."""

    def legs_from(start: Pose) -> list[Leg]:
        return [geodesics.leg(start, goal, NO_OBSTACLES, geodesics.node_paths)]

    takeover = _Takeover(geodesics, state, NO_OBSTACLES)
    takeover.adding_up(legs_from(takeover.pose), legs_from)
    takeover.stopping_first(legs_from)


def _row(state: MotionState) -> Array:
    return np.concatenate([[0.0], *state])[None]


class _Takeover:
    """The ways to get from one state onto new legs.

    A state off the corridor is planned as if it lay at its way in, and that offset fades slowly.
    """

    def __init__(self, geodesics: Geodesics, state: MotionState, clearance: Clearance) -> None:
        self.geodesics, self.limits, self.state, self.clearance = (
            geodesics,
            geodesics.limits,
            state,
            clearance,
        )
        self.pose: Pose = tuple(state.pose.tolist())
        spin = multiply(np.r_[state.velocity[3:], 0.0], state.pose[3:]) * METRES_PER_RADIAN
        self.velocity = np.r_[state.velocity[:3], spin]  # as `heading` gives directions

    def carrying_on(self, legs: list[Leg]) -> Array | None:
        """Time the legs from the tool's speed along them, and let what is left over die away."""
        run, limits = runs_of(legs)[0], self.limits
        first = _row(self.state._replace(pose=run[0].path[0, :7]))
        speed = max(float(self.velocity @ heading(run[0].path)), 0.0)
        for speed_share, share, seconds in BLENDS:
            gentler = limits._replace(
                speed=speed_share * limits.speed,
                angular_speed=speed_share * limits.angular_speed,
                acceleration=share * limits.acceleration,
                angular_acceleration=share * limits.angular_acceleration,
            )
            table = without_stopping(run, gentler, BLEND_SWEEPS, speed)
            found = self._checked(_blended(table, first, seconds, run), run)
            if found is not None:
                rest = legs[len(run) :]
                return then(found, joined(rest, limits, self.clearance)) if rest else found
        return None

    def adding_up(self, legs: list[Leg], legs_from: LegsFrom) -> tuple[Array, list[Leg]] | None:
        """Add a straight brake to the plan from where it ends."""
        limits, state = self.limits, self.state._replace(pose=legs[0].path[0, :7])
        # Brake for as long as the plan takes to reach its pace, so that their sum can speed up.
        slowness = legs[0].path[0, PACE] / limits.pace
        pace = 1 / slowness if slowness else np.inf
        speeds = min(pace, limits.speed), min(pace / METRES_PER_RADIAN, limits.angular_speed)
        gentle = stopping_time(np.array([speeds[0], 0, 0, speeds[1], 0, 0]), limits)
        for least, ramp in ((gentle, GENTLE_RAMP), (0.0, SHORTEST_STEP)):
            pause()
            brake = Brake(state, limits, least, ramp)
            pause()
            if witness(legs[0].corridor, -1, brake.end, 1.0)[1] > 1:
                continue
            with suppress(PlanError):
                onward = legs_from(brake.end)
                for table in sums(brake, joined(onward, limits, self.clearance)):
                    table[:1] = _row(state)
                    if (found := self._checked(table, onward)) is not None:
                        return found, onward
        return None

    def stopping_first(self, legs_from: LegsFrom) -> tuple[Array, list[Leg]] | None:
        """Stop further along the consensus, and plan from there."""
        pause()
        for nodes, end in self._stopping_places():
            with suppress(PlanError):
                stop = self.geodesics.leg(
                    self.pose,
                    end,
                    self.clearance,
                    lambda routes, *ends, nodes=nodes: [(routes.consensus(nodes, *ends), "")],
                )
                if (table := self.carrying_on([stop])) is not None:
                    onward = legs_from(end)
                    return then(table, joined(onward, self.limits, self.clearance)), onward
        return None

    def _stopping_places(self) -> Iterator[tuple[np.ndarray, Pose]]:
        """Yield the nodes ahead and a pose beside their last, first soon and then later."""
        corridor, starts = self.geodesics.corridor, self.geodesics.model.roadmap.segment_starts
        cell, inside = entry(corridor, self.pose)
        cell, share, _ = locate(corridor.cells, cell, self.pose)
        segment = np.searchsorted(starts, cell, "right")
        nodes = np.arange(starts[segment - 1], starts[segment])
        arc, here = corridor.cells[nodes, ARC], centre_at(corridor.cells, cell + share)
        chord = [centre_at(corridor.cells, float(min(cell + k, nodes[-1]))) for k in (0, 1)]
        onward = np.subtract(facing(chord[1], self.pose), facing(chord[0], self.pose))
        speed = np.linalg.norm(self.velocity) * np.sign((onward * IN_METRES) @ self.velocity)
        seconds = stopping_time(self.state.velocity, self.limits) + STOPPING_RESERVE
        for time in (0.6 * seconds, 1.2 * seconds):
            place = float(np.interp(np.interp(cell + share, nodes, arc) + speed * time, arc, nodes))
            end = unit(moved_by(quotient(centre_at(corridor.cells, place), here), self.pose))
            first, last = round(cell + share), round(place)
            ahead = np.linspace(first, last, abs(last - first) + 1).round().astype(np.int64)
            yield ahead, entry(corridor, end)[1] if inside is self.pose else end

    def _checked(self, table: Array, legs: list[Leg]) -> Array | None:
        """Return a table that keeps the promises, begun at the tool if that is off the corridor."""
        pause()
        if not keeps_promises(table, legs, self.limits, self.clearance):
            return None
        offset = float(pose_distance(table[0, POSE:VELOCITY], self.state.pose))
        if offset == 0:
            return table
        cell, depth = witness(legs[0].corridor, -1, self.pose, 0.0)
        floor = legs[0].corridor.cells[cell, FLOOR]
        was_inside = depth <= 1 and self.pose[2] > floor
        for slower in (1, 3):
            seconds = slower * PEAK_OVER_MEAN * offset / entry_speed(offset)
            moved = _blended(table, _row(self.state), seconds, legs)
            if was_inside:
                if keeps_promises(moved, legs, self.limits, self.clearance):
                    return moved
            elif keeps_limits(moved, self.limits, self.clearance) and (
                moved[:, POSE + 2].min() >= min(floor, self.pose[2], table[:, POSE + 2].min())
            ):
                return moved
        return None


def _blended(table: Array, first: Array, seconds: float, legs: list[Leg]) -> Array:
    """Blend from a first row into a table, within `seconds` and before the first leg ends."""
    last = int(np.searchsorted(table[:, TIME], seconds))
    return blended(table, first, max(min([last, len(table) - 1, *arrivals(table, legs)[:1]]), 1))
