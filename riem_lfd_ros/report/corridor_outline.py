"""The corridor's width along a plan, for drawing."""

import numpy as np

from riem_lfd_ros.geometry.poses import Array, resample
from riem_lfd_ros.geometry.trajectory import Trajectory
from riem_lfd_ros.planning.skill import Skill

RINGS, RING_POINTS = 60, 17


def half_widths(skill: Skill, poses: Array) -> Array:
    """Return the corridor's least half-width in metres at each of (N, 7) poses."""
    return np.full(len(poses), skill.settings.planning.corridor_radius)


def corridor_rings(skill: Skill, trajectory: Trajectory) -> Array:
    """Return (R, P, 3) closed rings: the corridor's cross-sections along a trajectory."""
    poses = resample(trajectory.poses, RINGS)
    across = np.linalg.svd(np.gradient(poses[:, :3], axis=0)[:, None])[2][:, 1:]
    angles = np.linspace(0, 2 * np.pi, RING_POINTS)
    circle = np.c_[np.cos(angles), np.sin(angles)]
    return poses[:, None, :3] + half_widths(skill, poses)[:, None, None] * (circle @ across)
