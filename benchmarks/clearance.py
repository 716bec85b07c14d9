"""Judge a sampled motion against obstacles. It shares only the tool's spheres with the planner."""

import numpy as np
from scipy.spatial.transform import Rotation

from riem_lfd_ros import Box, Sphere
from riem_lfd_ros.geometry.tool_shapes import ANY_WIDTH, load_radius, tool_point, tool_spheres

# Metres: the load touches what is this near; a plan may be this much nearer than a recording, and
# this much further from the grasp or release while it is so near.
TOUCHING, NEARER, FURTHER = 0.002, 0.00101, 0.006


def distances(obstacle, positions):
    """Return the distance of each (..., 3) position from an obstacle; negative inside it."""
    local = (positions - obstacle.centre) @ Rotation.from_quat(obstacle.orientation).as_matrix()
    half = obstacle.half_size
    if isinstance(obstacle, Sphere):
        return np.linalg.norm(local, axis=-1) - half[0]
    excess = np.abs(local) - half
    if not isinstance(obstacle, Box):
        excess = np.stack([np.hypot(local[..., 0], local[..., 1]) - half[0], excess[..., 2]], -1)
    return np.linalg.norm(excess.clip(0), axis=-1) + excess.max(-1).clip(None, 0)


def placed(poses, spheres):
    """Return the (N, S, 3) centres of the spheres, with the tool at each pose."""
    turns = Rotation.from_quat(poses[:, 3:]).as_matrix()
    return poses[:, None, :3] + np.einsum("nij,sj->nsi", turns, spheres[:, :3])


class Hand:
    """The hand and load of one skill, as the manual describes them."""

    def __init__(self, skill):
        self.skill, self.settings, self.keys = skill, skill.settings.planning, skill.key_poses
        self.actions = [k for k, key in enumerate(self.keys) if k and key.gripper is not None]
        self.grip = np.r_[tool_point(skill.tool_frame), 0][None]

    def spheres(self, leg=0):
        """Return the spheres from a key pose to the next."""
        s, done = self.settings, [self.keys[k] for k in (0, *self.actions) if k <= leg]
        width = done[-1].gripper if self.actions else None
        widths = [width] if width else ANY_WIDTH
        spheres = tool_spheres(s.tool_shape, s.tool_radius, self.skill.tool_frame, widths)
        if self.actions:
            loaded = done[-1].grasp if len(done) > 1 else not self.keys[self.actions[0]].grasp
        else:
            loaded = s.load_radius > 0
        load = self.grip + np.eye(4)[3] * (s.load_radius or load_radius(width or 0))
        return np.r_[spheres, load] if loaded else spheres

    def gaps(self, obstacle, poses, spheres=None):
        """Return (N, S) metres by which each sphere clears an obstacle and the margin."""
        spheres = self.spheres() if spheres is None else spheres
        apart = distances(obstacle, placed(poses, spheres))
        return apart - spheres[:, 3] - self.settings.obstacle_margin

    def clears(self, dense, stops, obstacles):
        """Return whether a sampled plan keeps its distance. One to a goal goes by its start."""
        if not obstacles:
            return True
        names = [key.name for key in self.keys]
        if stops:
            reached = np.array([names.index(stop.name) for stop in stops])
            ahead = np.searchsorted([stop.time for stop in stops], dense.times)
            legs = (reached[ahead.clip(None, len(stops) - 1)] - 1).clip(0)
        else:
            legs = np.full(len(dense.times), self._leg_near(dense.poses[0]))
        return all(
            self._clears(obstacle, dense.poses[legs == leg], self.spheres(leg))
            for leg in np.unique(legs)
            for obstacle in obstacles
        )

    def _leg_near(self, pose):
        if not self.actions:
            return 0
        marks = self.skill.model.task.marks
        node = np.linalg.norm(self.skill.model.roadmap.poses[:, :3] - pose[:3], axis=1).argmin()
        return (np.searchsorted(marks.ravel(), node, "right") - 1) % marks.shape[1]

    def _clears(self, obstacle, poses, spheres):
        gaps = self.gaps(obstacle, poses, spheres)
        kept = gaps >= 0
        for k in self.actions if not kept.all() else ():
            key = self.keys[k].pose[None]
            widths = [self.keys[j].gripper for j in self.actions if self.keys[j].grasp] or [0]
            load = self.settings.load_radius or max(map(load_radius, widths))
            touching = max(load, self.settings.tool_radius) + TOUCHING
            if self.gaps(obstacle, key, self.grip).min() < touching:
                shown = np.concatenate([key, *self._ways(obstacle, k, spheres)])
                zone = np.linalg.norm(shown[:, :3] - key[:, :3], axis=1).max() + FURTHER
                within = np.linalg.norm(poses[:, :3] - key[:, :3], axis=1) <= zone
                nearest = self.gaps(obstacle, shown, spheres).min(0) - NEARER
                kept |= within[:, None] & (gaps >= nearest)
        return kept.all()

    def _ways(self, obstacle, k, spheres):
        """Yield the shown poses before and after key pose k, until they clear an obstacle."""
        roadmap = self.skill.model.roadmap
        for marks in self.skill.model.task.marks:
            for poses in (roadmap.poses, roadmap.consensus):
                for way in (poses[marks[0] : marks[k] + 1][::-1], poses[marks[k] : marks[-1] + 1]):
                    clear = (self.gaps(obstacle, way, spheres) >= TOUCHING).all(1)
                    yield way[: clear.argmax() + 1] if clear.any() else way
