"""Check a plan's promises from its samples at 1 kHz, sharing no code with the planner's checks."""

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from benchmarks.clearance import Hand

RATE = 1000.0
NEIGHBOURS = (4, 96)  # cells tried for every pose, and for those that the first few do not hold
# An end deeper than this share of its cell is off the corridor, which is moved to hold it at the
# second share, less some metres. The move is at most this many times the shortest that would do.
END_DEPTH, MOVED_DEPTH, MOVED_ROOM, LONGEST_MOVE = 0.89, 0.85, 0.0003, 1.5


def offsets(first, second):
    """Return the pose distance and the angle between poses."""
    radians = 2 * np.arccos(np.clip(np.abs((first[..., 3:] * second[..., 3:]).sum(-1)), 0, 1))
    metres = np.linalg.norm(first[..., :3] - second[..., :3], axis=-1)
    return np.hypot(metres, 0.1 * radians), radians


def differences(times, poses):
    """Return the linear and angular velocities, and their rates, by finite differences."""
    turns, spans = Rotation.from_quat(poses[:, 3:]), np.diff(times)[:, None]
    velocities = np.c_[np.diff(poses[:, :3], axis=0), (turns[1:] * turns[:-1].inv()).as_rotvec()]
    velocities /= spans
    return velocities, np.diff(velocities, axis=0) / ((spans[1:] + spans[:-1]) / 2)


def limit_use(times, poses, settings):
    """Return the greatest share of any limit that sampled poses use."""
    velocities, accelerations = differences(times, poses)
    peaks = [
        np.linalg.norm(vectors.reshape(-1, 2, 3), axis=2).max(0)
        for vectors in (velocities, accelerations)
    ]
    limits = [
        [settings.max_speed, settings.max_angular_speed],
        [settings.max_acceleration, settings.max_angular_acceleration],
    ]
    return float((np.array(peaks) / limits).max())


def beyond_ellipsoids(vectors, half_widths):
    """Return how far (..., 3) vectors lie outside ellipsoids; negative inside."""
    gauge = np.linalg.norm(vectors / half_widths, axis=-1)
    beyond, out = (gauge - 1) * half_widths.min(-1), gauge > 1
    x, h = vectors[out], half_widths[out]
    low, high = np.zeros((len(x), 1)), np.linalg.norm(x * h, axis=1, keepdims=True)
    for _ in range(18):  # bisect on the multiplier of the nearest point
        middle = (low + high) / 2
        inside = ((x * h / (h**2 + middle)) ** 2).sum(1, keepdims=True) < 1
        low, high = np.where(inside, low, middle), np.where(inside, middle, high)
    beyond[out] = np.linalg.norm(x * high / (h**2 + high), axis=1)
    return beyond


class Cells:
    """The corridor as the manual defines it, from a skill's consensus and half-widths."""

    def __init__(self, skill):
        self.roadmap = roadmap = skill.model.roadmap
        self.settings = settings = skill.settings.planning
        self.turning = 0.1 * np.radians(settings.corridor_degrees)
        least = np.maximum(roadmap.least_widths, settings.min_corridor_radius)
        names = [key.name for key in skill.key_poses]
        for *keys, radius in settings.widen:
            for first, last in skill.model.task.marks[:, sorted(map(names.index, keys))]:
                least[first:last] = np.maximum(least[first:last], radius)
        least[least >= settings.corridor_radius] = 1.0
        shown = roadmap.half_widths * [[1], [0.1]]
        least = least[:, None, None] * [[1], [self.turning / settings.corridor_radius]]
        self.half_widths = np.maximum(shown, least)

        nodes = np.arange(len(shown))
        following = nodes + ~np.isin(nodes + 1, roadmap.segment_starts)
        self.chords = self.local(nodes, roadmap.consensus[following])
        lengths = np.linalg.norm(self.chords, axis=(1, 2)) + 1e-12
        self.overlap = np.minimum(roadmap.smoothing, 2 * shown.max((1, 2))) / lengths

    def local(self, nodes, poses):
        """Return (M, 2, 3) metres from the consensus of nodes to poses, along the cells' axes."""
        centres = self.roadmap.consensus[nodes]
        back = Rotation.from_quat(centres[:, 3:]).inv()
        turn = (back * Rotation.from_quat(poses[:, 3:])).as_quat(canonical=True)[:, :3]
        both = np.stack([back.apply(poses[:, :3] - centres[:, :3]), 0.2 * turn], axis=1)
        return np.einsum("mpij,mpj->mpi", self.roadmap.axes[nodes], both)

    def beyond(self, nodes, poses, share, room):
        """Return the metres by which each pose lies outside a share of its cell."""
        widths, chords = self.half_widths[nodes], self.chords[nodes]
        local, overlap = self.local(nodes, poses), self.overlap[nodes]
        along = (local * chords / widths**2).sum((1, 2))
        along /= (chords**2 / widths**2).sum((1, 2)) + 1e-24
        across = local - along.clip(-overlap, 1 + overlap)[:, None, None] * chords
        parts = beyond_ellipsoids(across, share * widths - room)
        ellipsoids = np.linalg.norm(parts.clip(0), axis=1) + parts.max(1).clip(None, 0)
        distance, angle = offsets(poses, self.roadmap.poses[nodes])
        ball = distance - share * self.settings.corridor_radius, 0.1 * angle - share * self.turning
        return np.max([ellipsoids, *ball], axis=0)


class Judge:
    """Judges the plans of one skill."""

    def __init__(self, skill):
        self.settings = skill.settings.planning
        shown = np.concatenate(skill.demonstrations)
        self.shown = np.r_[shown, shown * [1, 1, 1, -1, -1, -1, -1]]
        self.tree, self.cells = cKDTree(self._flat(self.shown)), Cells(skill)
        self.hand = Hand(skill)

    @staticmethod
    def _flat(poses):
        return poses * [1, 1, 1, 0.2, 0.2, 0.2, 0.2]

    def stray(self, poses):
        """Return each pose's distance from the nearest demonstrated one."""
        return offsets(poses, self.shown[self.tree.query(self._flat(poses))[1]])[0]

    def outside(self, poses, share=1.0, room=0.0, enough=0.0):
        """Return the metres by which each pose lies outside the corridor; negative inside.

        A result of up to `enough` may be too high.
        """
        beyond = np.full(len(poses), np.inf)
        for count in NEIGHBOURS:
            rows, count = np.flatnonzero(beyond > enough), min(count, len(self.shown))
            if len(rows):
                nodes = self.tree.query(self._flat(poses[rows]), count)[1] % (len(self.shown) // 2)
                found = self.cells.beyond(nodes.ravel(), poses[rows].repeat(count, 0), share, room)
                beyond[rows] = found.reshape(-1, count).min(1)
        return beyond

    def allowance(self, start, others):
        """Return how far a plan may leave the corridor, for the sake of ends that lie off it."""
        off = [*others[self.outside(others, END_DEPTH) > 0]]
        off += [start] if self.outside(start[None], 0.99)[0] > 0 else []
        if not off:
            return 0.0
        return LONGEST_MOVE * self.outside(np.array(off), MOVED_DEPTH, MOVED_ROOM).max()

    def broken(self, plan, start, goal, obstacles=(), via=(), rate=RATE):
        """Return the promises that a plan breaks. `start` is a pose or a `MotionState`."""
        dense, settings = plan.sample(rate), self.settings
        moving = start if hasattr(start, "velocity") else (start, np.zeros(6), np.zeros(6))
        ends = np.array([moving[0], goal])
        turned = (
            Rotation.from_quat(dense.poses[[0, -1], 3:]) * Rotation.from_quat(ends[:, 3:]).inv()
        )
        allowance = self.allowance(ends[0], np.array([ends[1], *via])) + 1e-5
        floor = min(self.shown[:, 2].min() - settings.floor_margin, ends[0, 2]) - 1e-6
        jumps = np.abs(np.diff(dense.accelerations[:, :3], axis=0)).max()
        kept = {
            "ends": np.abs(dense.positions[[0, -1]] - ends[:, :3]).max() < 1e-6
            and turned.magnitude().max() < 1e-6,
            "start state": np.allclose([dense.velocities[0], dense.accelerations[0]], moving[1:]),
            "rest": not (plan.velocities[-1].any() or plan.accelerations[-1].any()),
            "times": plan.times[0] == 0 and (np.diff(plan.times) > 0).all(),
            "quaternions": np.allclose(np.linalg.norm(plan.quaternions, axis=1), 1)
            and plan.quaternions[0] @ ends[0, 3:] > 0
            and ((plan.quaternions[1:] * plan.quaternions[:-1]).sum(1) > 0).all(),
            "corridor": self.outside(dense.poses, enough=allowance).max() <= allowance,
            "floor": dense.positions[:, 2].min() >= floor,
            "limits": limit_use(dense.times, dense.poses, settings) <= 1.001,
            "continuous acceleration": jumps <= 0.2 * RATE / rate * settings.max_acceleration,
            "clearance": self.hand.clears(dense, getattr(plan, "stops", ()), obstacles),
        }
        return [promise for promise, is_kept in kept.items() if not is_kept]
