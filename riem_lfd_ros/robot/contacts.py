"""Where a motion first touches an obstacle. This part needs no robot model."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.solids import Obstacle, distances, obstacle_rows
from riem_lfd_ros.geometry.trajectory import Trajectory
from riem_lfd_ros.robot.motion import subdivided

# A contact is missed only if it is shallower than half of this.
FINEST_STEP = 0.001


class Contact(NamedTuple):
    """A time on a motion, and what touches what."""

    time: float
    description: str


def fine_times(knots: Array, since: float) -> Array:
    """Return times from `since` on, close enough for straight lines to measure travel."""
    times = subdivided(knots, 4)
    return np.r_[min(since, times[-1]), times[times > since]]


def advance(
    times: Array, steps: Array, gap: Callable[[float], tuple[float, str]]
) -> Contact | None:
    """Return the first time at which `gap` is below 0.

    No point moves more than `steps` between `times`, so a gap is a distance that needs no check.
    """
    travel = np.r_[0.0, np.cumsum(steps + 1e-12)]
    done = 0.0
    while True:
        time = float(np.interp(done, travel, times))
        metres, description = gap(time)
        if metres < 0:
            return Contact(time, description)
        if done >= travel[-1]:
            return None
        done += max(0.95 * metres, FINEST_STEP)


def tool_gap(position: Array, obstacles: Sequence[Obstacle], radius: float) -> tuple[float, str]:
    """Return how far the ball around the tool point is from the nearest obstacle."""
    gaps = distances(position[None], obstacle_rows(obstacles))[0]
    return float(gaps.min()) - radius, f"the tool would hit {obstacles[int(gaps.argmin())].name}"


def tool_contact(
    tool: Trajectory, obstacles: Sequence[Obstacle], radius: float, since: float
) -> Contact | None:
    """Return where the ball around the tool point first touches an obstacle."""
    times = fine_times(tool.times, since)
    positions = tool.at(times).positions

    def gap(time: float) -> tuple[float, str]:
        position = np.array([np.interp(time, times, column) for column in positions.T])
        return tool_gap(position, obstacles, radius)

    return advance(times, np.linalg.norm(np.diff(positions, axis=0), axis=1), gap)
