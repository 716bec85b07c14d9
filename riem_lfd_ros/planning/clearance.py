"""Whether a trajectory is blocked."""

from collections.abc import Iterable

from riem_lfd_ros.geometry.solids import Obstacle, Scene
from riem_lfd_ros.geometry.trajectory import Trajectory
from riem_lfd_ros.planning.kernels.checks import contact


def first_contact(
    trajectory: Trajectory, obstacles: Iterable[Obstacle], radius: float, since: float = 0.0
) -> tuple[float, Obstacle] | None:
    """Return when, from `since` on, a ball around the tool first touches an obstacle, and which."""
    scene = Scene(obstacles)
    time, index = contact(trajectory.table(), scene.rows, float(radius), float(since))
    return None if index < 0 else (time, scene.obstacles[index])
