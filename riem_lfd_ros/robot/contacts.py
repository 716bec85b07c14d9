"""Where a motion first touches an obstacle. This part needs no robot model."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.solids import Obstacle, Obstacles, distances
from riem_lfd_ros.geometry.tool_shapes import sphere_centres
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


def tool_gap(pose: Array, obstacles: Sequence[Obstacle], spheres: Array) -> tuple[float, str]:
    """Return how far the (S, 4) spheres of a tool at a pose are from the nearest obstacle."""
    return _gap(sphere_centres(pose[None], spheres)[0], spheres, Obstacles.of(obstacles))


def tool_contact(
    tool: Trajectory, obstacles: Sequence[Obstacle], spheres: Array, since: float
) -> Contact | None:
    """Return where one of a tool's (S, 4) spheres first touches an obstacle."""
    times, scene = fine_times(tool.times, since), Obstacles.of(obstacles)
    centres = sphere_centres(tool.at(times).poses, spheres)

    def gap(time: float) -> tuple[float, str]:
        k, share = divmod(np.interp(time, times, np.arange(len(times))), 1)
        before, after = centres[int(k)], centres[int(k) + (share > 0)]
        return _gap(before + share * (after - before), spheres, scene)

    return advance(times, np.linalg.norm(np.diff(centres, axis=0), axis=2).max(1), gap)


def _gap(centres: Array, spheres: Array, obstacles: Obstacles) -> tuple[float, str]:
    gap, _, obstacle = obstacles.nearest(lambda rows: distances(centres, rows) - spheres[:, 3:])
    return gap, f"the tool would hit {obstacle.name}"
