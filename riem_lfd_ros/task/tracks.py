"""One robust estimate of where each object of a recording lies, and of when it moves.

Detections come late, flip, freeze, jump and get lost. So an object's pose is read where it rests,
as the mode of its detections there, and its motion is read from filtered positions.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter
from scipy.spatial.transform import Rotation

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.demonstrations.thinning import run_starts
from riem_lfd_ros.geometry.poses import (
    METRES_PER_RADIAN,
    Array,
    conjugate,
    continuous,
    pose_distance,
)
from riem_lfd_ros.geometry.transforms import compose, invert, is_identity, mode, rotate
from riem_lfd_ros.skill.arrays import Indices

RATE = 30.0  # detections a second that are kept
UNTIMED_SECONDS = 20.0  # how long a recording without times is taken to last
FILTER_SIZE = 7
SHORTEST_REST = 0.3  # seconds
LEAST_MOVE = 0.01  # metres of pose distance
SAME_PLACE = 0.02  # metres within which the tool, or an object, counts as not having gone anywhere
LEAVES = 0.06  # metres that the tool goes while an object rests, if it has let go of it
FLIP = np.radians(15)  # a greater turn between two detections is the detector's
MOST_FLIPS = 0.02  # the share of such turns, past which orientations tell nothing of motion
LAGS = np.arange(-3, 19) / RATE
IN_HAND = 0.035  # pose distance from the grasp, past which a detection in the hand is not believed
FEWEST_DETECTIONS = 5


class Move(NamedTuple):
    """One motion of an object.

    Attributes:
        begin: The last sample at which it was seen where it lay.
        end: The first sample at which it was seen at rest again, or else the last.
        size: The furthest pose distance from where it lay.
        settles: Whether it comes to rest before the recording ends.
        is_seen: Whether it is seen where it ends.
    """

    begin: int
    end: int
    size: float
    settles: bool = True
    is_seen: bool = True


def clock_of(demo: Demonstration) -> Array:
    """Return each sample's seconds; made up evenly where a recording has no times."""
    if demo.times is None or not np.ptp(demo.times):
        return np.linspace(0, UNTIMED_SECONDS, len(demo.poses))
    return demo.times - demo.times[0]


class Track:
    """One object in one recording.

    Attributes:
        samples: (M,) the tool's sample that each believed detection belongs to.
        poses: (M, 7) those detections.
        positions: (M, 3) their positions, filtered.
        offsets: (M, 3) the same in the tool's frame.
        noise: The usual pose distance of a detection from the filtered track.
        moves: In order.
    """

    def __init__(self, demo: Demonstration, name: str, lag: float = 0.0) -> None:
        """Filter the detections, which come `lag` seconds late. There must be one or more."""
        self.demo, self.clock = demo, clock_of(demo)
        seen = detected(demo, name)
        seen = seen[np.unique((self.clock[seen] * RATE + 0.25).astype(int), return_index=True)[1]]
        seen = seen[_is_steady(demo.objects[name][seen, :3])]
        self.times, self.poses = self.clock[seen] - lag, continuous(demo.objects[name][seen])
        self.samples = self._samples_at(self.times) if lag else seen
        filtered = _filtered(self.poses, "nearest")
        self.positions = filtered[:, :3]
        self.offsets = self._in_tool(self.samples, self.positions)
        turned = METRES_PER_RADIAN * _turned(filtered[:, 3:])
        residuals = (self.poses - filtered)[:, : 7 if turned.any() else 3]
        residuals[:, 3:] *= 2 * METRES_PER_RADIAN
        self.noise = float(np.median(np.linalg.norm(residuals, axis=1)))
        self._points = np.c_[self.positions, turned, np.zeros(len(seen))]
        self.moves = self._moves(self._points)

    def lying(self, sample: int) -> Array:
        """Return where it lies at a sample; during a move, where it lay before."""
        first = max((move.end for move in self.moves if move.end <= sample), default=0)
        last = min((move.begin for move in self.moves if move.end > sample), default=np.inf)
        rows = (first <= self.samples) & (self.samples <= last)
        return mode(self.poses[rows] if rows.any() else self.poses[:1], self._same_pose)

    def tool_in_object(self, first: int, last: int, expected: Array) -> Array:
        """Return how the hand holds it between two samples, if that is seen about as expected."""
        rows = (first <= self.samples) & (self.samples <= last)
        seen = compose(invert(self.poses[rows]), self.demo.poses[self.samples[rows]])
        near = seen[_apart_in_hand(seen, expected) <= IN_HAND]
        if len(near) < max(FEWEST_DETECTIONS, len(seen) / 4):
            return expected
        return mode(near, self._same_pose)

    def taken_at(self, move: Move, since: int | None = None) -> int | None:
        """Return the sample at which the tool sets it moving; None if that is not seen.

        Once it has left its place it sits in the hand. The tool took it where it would lie so.
        `since` is the sample at which the fingers begin to close on it, if they do.
        """
        lay = self.lying(move.begin)[:3]
        before = np.r_[lay, self._points[np.searchsorted(self.samples, move.begin), 3:]]
        gone = np.linalg.norm(self._points - before, axis=1) > min(SAME_PLACE, move.size) * 0.75
        rows = np.flatnonzero(gone & (self.samples >= max(since or 0, move.begin)))
        if not len(rows) or self.samples[rows[0]] > move.end:
            return None
        first = int(rows[0])
        sample, row = self._parting(first, -1)
        if since is not None:  # it may slide, and the tool move on, while the fingers close
            held = rows[self.samples[rows] <= (self.samples[first] + move.end) / 2]
            span = np.arange(self.samples[first], min(since, self.samples[row]) - 1, -1)
            sample = self._holding(span, np.median(self.offsets[held], axis=0), lay)
        # A tracker that froze under the hand shows it leaping away, long after it was taken.
        misses = np.linalg.norm(self.positions[row : row + 2] - lay, axis=1)
        return sample if misses[0] <= self._slack and misses[-1] <= LEAVES else None

    def left_at(self, sample: int) -> int:
        """Return the last sample at which it sits in the hand as it does at `sample`."""
        row = int(np.abs(self.samples - sample).argmin())
        is_seen = abs(self.times[row] - self.clock[sample]) <= SHORTEST_REST
        return self._parting(row, 1)[0] if is_seen else sample

    def is_seen_leaving(self, move: Move) -> bool:
        """Return whether it is seen on its way, and not only before and after."""
        return bool(((move.begin < self.samples) & (self.samples < move.end)).sum() >= 2)

    def sway_in_hand(self, move: Move, lag: float) -> float:
        """Return how much it would move in the hand during a move, if it were seen `lag` late."""
        rows = (move.begin <= self.samples) & (self.samples <= move.end)
        offsets = self._in_tool(self._samples_at(self.times[rows] - lag), self.positions[rows])
        return float(np.linalg.norm(offsets - np.median(offsets, axis=0), axis=1).mean())

    @property
    def _same_pose(self) -> float:
        return max(LEAST_MOVE, 3 * self.noise)

    @property
    def _slack(self) -> float:
        return LEAST_MOVE + self.noise

    def _samples_at(self, times: Array) -> Indices:
        return np.interp(times, self.clock, np.arange(len(self.clock))).round().astype(np.int64)

    def _in_tool(self, samples: Indices, positions: Array) -> Array:
        tools = self.demo.poses[samples]
        return rotate(conjugate(tools[:, 3:]), positions - tools[:, :3])

    def _parting(self, row: int, step: int) -> tuple[int, int]:
        """Go from a detection in the hand to the first that is not.

        Return the sample at which the tool would have held the object there, and that detection.
        """
        rows = np.arange(row, len(self.samples) if step > 0 else -1, step)
        parted = np.linalg.norm(self.offsets[rows] - self.offsets[row], axis=1) > self._slack
        other = rows[parted.argmax()] if parted.any() else rows[-1]
        first, last = self.samples[[row, other]]
        # An object that is turned about its origin is held on until that turn is over.
        first = max([first, *(move.end for move in self.moves if first < move.end < last)])
        span = np.arange(first, last + step, step)
        return self._holding(span, self.offsets[row], self.positions[other]), other

    def _holding(self, samples: Indices, offset: Array, position: Array) -> int:
        """Return the sample at which a point in the tool's frame is nearest to a position."""
        tools = self.demo.poses[samples]
        held = tools[:, :3] + rotate(tools[:, 3:], offset)
        return int(samples[np.linalg.norm(held - position, axis=1).argmin()])

    def _moves(self, points: Array) -> list[Move]:
        """Find the moves between rests. A rest that the tool stays for is part of the move."""
        starts = run_starts(points, max(LEAST_MOVE / 2, 1.5 * self.noise))
        firsts, lasts = starts[:-1], starts[1:] - 1
        is_rest = self.times[lasts] - self.times[firsts] >= SHORTEST_REST
        rests = [(0, lasts[0])]
        for k in range(1, len(firsts)):
            tools = self.demo.poses[self.samples[firsts[k]] : self.samples[lasts[k]] + 1, :3]
            if is_rest[k] and np.linalg.norm(tools - tools[0], axis=1).max() > LEAVES:
                rests.append((firsts[k], lasts[k]))
        # After a gap, one detection is all that there is of a rest.
        settles = is_rest[-1] or np.diff(self.times[firsts[-1] - 1 :][:2]).sum() > SHORTEST_REST
        if rests[-1][1] < lasts[-1]:
            rests.append((firsts[-1] if settles else lasts[-1], lasts[-1]))
        moves = []
        for (first, begin), (end, last) in pairwise(rests):
            lay = np.median(points[first : begin + 1], axis=0)
            size = float(np.linalg.norm(points[begin : last + 1] - lay, axis=1).max())
            if size > self._same_pose:
                left, arrived = self.samples[[begin, end]].tolist()
                moves.append(Move(left, arrived, size, bool(settles or last < lasts[-1])))
        return moves


def detected(demo: Demonstration, name: str) -> Indices:
    """Return the samples at which an object is detected."""
    poses = demo.objects.get(name, np.empty((0, 7)))
    return np.flatnonzero(np.isfinite(poses[:, 0]) & ~is_identity(poses))


def find_tracks(demos: Sequence[Demonstration], name: str) -> list[Track]:
    """Return an object's track in each recording, with its detector's lag taken out."""
    tracks = [Track(demo, name) for demo in demos]
    lag = float(np.median([_lag(track) for track in tracks]))
    return [Track(demo, name, lag) for demo in demos] if lag else tracks


def _lag(track: Track) -> float:
    """Return the seconds that make an object move most like the tool, if they clearly do."""
    move = max(track.moves, key=lambda move: move.size, default=None)
    if move is None or not track.is_seen_leaving(move):
        return 0.0
    sways = [track.sway_in_hand(move, lag) for lag in LAGS]
    is_clear = min(sways) < 0.6 * track.sway_in_hand(move, 0.0)
    return float(LAGS[np.argmin(sways)]) if is_clear else 0.0


def _apart_in_hand(tools_in_object: Array, expected: Array) -> Array:
    """Return the pose distances of the object, in the tool's frame, from where it is expected."""
    return pose_distance(invert(tools_in_object), invert(expected))


def _filtered(values: Array, ends: str) -> Array:
    size = min(FILTER_SIZE, len(values) // 6 * 2 + 1)
    return np.asarray(median_filter(values, size=(size, 1), mode=ends))


def _is_steady(positions: Array) -> np.ndarray:
    """Return which positions lie near their neighbours, for the speed that those have."""
    around = _filtered(positions, "mirror")
    steps = np.linalg.norm(np.diff(around, axis=0, prepend=around[:1]), axis=1, keepdims=True)
    reach = SAME_PLACE + FILTER_SIZE * _filtered(steps, "mirror")[:, 0]
    steady = np.linalg.norm(positions - around, axis=1) <= reach
    return steady if steady.any() else ~steady


def _turned(quaternions: Array) -> Array:
    """Return (M, 3) the sum of an object's small turns so far, without its detector's flips."""
    if len(quaternions) < 2:
        return np.zeros((len(quaternions), 3))
    turns = Rotation.from_quat(quaternions + np.eye(4)[3] * 1e-12)
    steps = (turns[1:] * turns[:-1].inv()).as_rotvec()
    flips = np.linalg.norm(steps, axis=1) > FLIP
    steps[flips | (flips.mean() > MOST_FLIPS)] = 0
    return np.r_[np.zeros((1, 3)), np.cumsum(steps, axis=0)]
