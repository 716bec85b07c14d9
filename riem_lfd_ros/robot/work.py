"""When a plan works on an obstacle, as on the table that it picks from.

The planner knows how near the recordings came. The follower does not, so there it only makes sure
that nothing solid goes into the obstacle.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.solids import Obstacle, distances, obstacle_rows
from riem_lfd_ros.geometry.tool_shapes import (
    SIZE_ERROR,
    USUAL_GRASP,
    is_the_load,
    load_radius,
    sphere_centres,
)
from riem_lfd_ros.robot.contacts import fine_times
from riem_lfd_ros.robot.motion import Motion


class Work(NamedTuple):
    """An obstacle, the (begin, end) times of work on it, and whether it is the part itself."""

    obstacle: Obstacle
    spans: list[tuple[float, float]]
    is_load: bool


def work_on(
    motion: Motion,
    obstacles: Sequence[Obstacle],
    grip: Array,
    radius: float,
    touches: Callable[[Sequence[Obstacle]], bool],
) -> list[Work]:
    """Return the obstacles that a load would touch at a gripper action, for as long as it would.

    Args:
        motion: The plan.
        obstacles: All of them.
        grip: (3,) where the fingers meet, in the tool's frame.
        radius: The least radius of the load.
        touches: Whether the start touches any of some obstacles, as it may after a grasp.
    """
    actions = [stop for stop in motion.stops if stop.waits and stop.time > 0]
    if not (actions or touches(obstacles)):
        return []
    width = max([stop.gripper or 0.0 for stop in actions if stop.grasp] + [USUAL_GRASP])
    radius, times = max(radius, load_radius(width)), fine_times(motion.tool.times, 0.0)
    points = sphere_centres(motion.tool.at(times).poses, grip[None])[:, 0]
    moments = [0, *np.searchsorted(times, [stop.time for stop in actions]).clip(0, len(times) - 1)]
    rows, found = obstacle_rows(obstacles), []
    near = distances(points[moments], rows) < radius + SIZE_ERROR
    near[0, near[0]] = [touches([obstacles[index]]) for index in np.flatnonzero(near[0]).tolist()]
    for index in np.flatnonzero(near.any(0)).tolist():
        apart, at = distances(points, rows[[index]])[:, 0], np.array(moments)[near[:, index]]
        away = np.r_[-np.inf, times[apart >= radius + SIZE_ERROR], np.inf]
        spans = [(away[k - 1], away[k]) for k in np.unique(np.searchsorted(away, times[at]))]
        is_load = is_the_load(obstacles[index].half_size, apart[at].min(), width, radius)
        found.append(Work(obstacles[index], spans, is_load))
    return found
