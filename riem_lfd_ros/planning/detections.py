"""One estimate of where each object is now, from detections of which some are wrong.

Detections that agree are averaged. One that disagrees changes nothing until the next confirms it,
so a jump, a flip or a lost track is outvoted, and a real move is followed a frame later.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import Array

AVERAGED, KEPT_FOR_NOISE = 10, 30
# Noise is measured between detections this far apart, since detectors often smooth their output.
NOISE_LAG = 5
# Times the usual difference of two detections, this is over four standard deviations.
NOISE_FACTOR = 4.5
MOVE_VOTES, FLIP_VOTES = 2, 5
FASTEST_OBJECT, FLIP_DEGREES = 0.5, 30.0  # m/s; a greater turn in place may be a flip
SAME_PART = 0.06  # metres; while one of several parts is hidden, a detection further off is another
REPEAT_SECONDS = 0.12  # a pose that is given again sooner is the same detection

Pose = Sequence[float]


class Shift(NamedTuple):
    """How far apart two poses are, or may be."""

    metres: float
    degrees: float

    @classmethod
    def between(cls, first: Pose | Array, second: Pose | Array) -> Shift:
        """Return the shift between two poses."""
        a, b = first, second
        cosine = abs(a[3] * b[3] + a[4] * b[4] + a[5] * b[5] + a[6] * b[6])
        return cls(math.dist(a[:3], b[:3]), math.degrees(2 * math.acos(min(cosine, 1.0))))

    def parts(self, first: Pose | Array, second: Pose | Array) -> bool:
        """Return whether two poses are further apart than this."""
        metres, degrees = Shift.between(first, second)
        return metres > self.metres or degrees > self.degrees

    def at_least(self, other: Shift) -> Shift:
        """Return the greater of each figure."""
        return Shift(max(self.metres, other.metres), max(self.degrees, other.degrees))


# Any more is motion. It also stands until enough has been seen to measure the noise.
GREATEST_NOISE, LEAST_NOISE = Shift(0.015, 12.0), Shift(0.0005, 0.5)


class _Track:
    """The latest detections of one part."""

    def __init__(self) -> None:
        self.agreeing: deque[tuple[float, Pose]] = deque(maxlen=AVERAGED)
        self.disagreeing: deque[tuple[float, Pose]] = deque(maxlen=FLIP_VOTES)
        self.latest: deque[Pose] = deque(maxlen=NOISE_LAG)
        self.steps: deque[Shift] = deque(maxlen=KEPT_FOR_NOISE)
        self.noise, self.time = GREATEST_NOISE, -math.inf
        self.estimate: Pose = ()

    def add(self, pose: Pose, time: float) -> None:
        self._measure_noise(pose)
        if not self.estimate or not self.noise.parts(pose, self.estimate):
            self.agreeing.append((time, pose))
        elif votes := self._votes_for(pose, time):
            self.agreeing = deque(votes, AVERAGED)
        else:
            if math.dist(pose[:3], self.estimate[:3]) <= self.noise.metres:
                self.time = time  # a flip still shows that it is there
            return
        self.disagreeing.clear()
        self.estimate, self.time = _mean([pose for _, pose in self.agreeing]), time

    def _votes_for(self, pose: Pose, time: float) -> list[tuple[float, Pose]]:
        """Return the detections at a new pose once they outvote the estimate, and else none."""
        if self.disagreeing:
            before, last = self.disagreeing[-1]
            reach = Shift(FASTEST_OBJECT * (time - before), FLIP_DEGREES).at_least(self.noise)
            if reach.parts(pose, last):
                self.disagreeing.clear()
        self.disagreeing.append((time, pose))
        metres, degrees = Shift.between(pose, self.estimate)
        is_flip = metres <= self.noise.metres and degrees > FLIP_DEGREES
        needed = min(FLIP_VOTES, len(self.agreeing) + 1) if is_flip else MOVE_VOTES
        if len(self.disagreeing) < needed:
            return []
        return [vote for vote in self.disagreeing if not self.noise.parts(vote[1], pose)]

    def _measure_noise(self, pose: Pose) -> None:
        if len(self.latest) == NOISE_LAG:
            self.steps.append(Shift.between(pose, self.latest[0]))
        self.latest.append(pose)
        if len(self.steps) >= NOISE_LAG:
            usual = (sorted(column)[len(column) // 2] for column in zip(*self.steps, strict=True))
            bounds = zip(usual, LEAST_NOISE, GREATEST_NOISE, strict=True)
            self.noise = Shift(*(min(max(NOISE_FACTOR * x, low), high) for x, low, high in bounds))


class Detections:
    """What is known of each object. Times are seconds; what is older than `max_age` is stale."""

    def __init__(self, max_age: float) -> None:
        self._max_age = max_age
        self._tracks: dict[str, _Track] = {}
        self._problems: dict[str, str] = {}
        self._in_view: dict[str, tuple[float, list[list[float]]]] = {}
        self._most_parts: dict[str, int] = {}
        self._expected: dict[str, Pose] = {}

    def add(self, name: str, poses: Array, time: float) -> None:
        """Take an object's (7,) pose, or (K, 7) for several parts of its kind, with unit turns."""
        # Trackers report the exact identity for a body that they have lost.
        parts = [pose for pose in poses.reshape(-1, 7).tolist() if any(pose[:6])]
        if not parts:
            return
        before = self._in_view.get(name, (-math.inf,))[0]
        if time < before - self._max_age:  # the clock was set back
            self._tracks.pop(name, None)
        elif time <= before:
            return
        self._in_view[name], track = (time, parts), self._tracks.setdefault(name, _Track())
        most = self._most_parts[name] = max(self._most_parts.get(name, 1), len(parts))
        self._problems.pop(name, None)
        near = (self._expected.get(name) or track.estimate or parts[0])[:3]
        pose = min(parts, key=lambda part: math.dist(part[:3], near))
        if len(parts) == most or math.dist(pose[:3], near) <= SAME_PART:
            track.add(pose, time)

    def add_polled(self, objects: Mapping[str, Array], time: float) -> None:
        """Take the poses that a control loop passes on, perhaps many times for each detection."""
        for name, poses in objects.items():
            before, parts = self._in_view.get(name, (-math.inf, []))
            if time - before >= REPEAT_SECONDS or poses.reshape(-1, 7).tolist() != parts:
                self.add(name, poses, time)

    def note_problem(self, name: str, problem: str) -> None:
        """Remember why an object cannot be read, for the refusal."""
        self._problems[name] = problem

    def clear(self) -> None:
        """Forget everything, as when the base frame changes."""
        for known in (
            self._tracks,
            self._problems,
            self._in_view,
            self._most_parts,
            self._expected,
        ):
            known.clear()

    def parts(self, name: str) -> Array:
        """Return (K, 7) the parts of a kind that were last in view."""
        return np.array(self._in_view.get(name, (0.0, []))[1]).reshape(-1, 7)

    def several(self, names: Iterable[str]) -> dict[str, Array]:
        """Return the (K, 7) parts in view of those kinds that have more than one."""
        return {name: parts for name in names if len(parts := self.parts(name)) > 1}

    def has_several(self, name: str) -> bool:
        """Return whether more than one part of a kind has been in view."""
        return self._most_parts.get(name, 1) > 1

    def keep_to(self, name: str, pose: Array) -> None:
        """From now on, let a name stand for the one of its parts that is at a pose."""
        time, parts = self._in_view[name]
        self._expected.pop(name, None)
        self._most_parts[name] = len(parts)
        if not (track := self._tracks[name]).estimate or track.noise.parts(track.estimate, pose):
            self._tracks[name] = _Track()
            self._tracks[name].add(pose.tolist(), time)

    def expect(self, name: str, pose: Array) -> None:
        """Say where the task has taken a part, so that it is not confused with another."""
        self._expected[name] = pose.tolist()

    def pose(self, name: str, now: float, since: float = -math.inf) -> Array | None:
        """Return where an object is, if it was seen lately and no earlier than `since`."""
        return self.pose_between(name, since, math.inf) if self._is_fresh(name, now) else None

    def pose_between(self, name: str, begin: float, end: float) -> Array | None:
        """Return where an object was seen between two times, if it was and has stayed there."""
        seen = self._tracks[name].agreeing if name in self._tracks else ()
        poses = [pose for time, pose in seen if begin <= time <= end]
        return np.array(_mean(poses)) if poses else None

    def is_in_doubt(self, name: str) -> bool:
        """Return whether an object's last detection disagrees with its estimate."""
        return name in self._tracks and bool(self._tracks[name].disagreeing)

    def votes(self, name: str) -> int:
        """Return how many detections an object's estimate rests on."""
        return len(self._tracks[name].agreeing) if name in self._tracks else 0

    def require(self, names: Iterable[str], now: float) -> None:
        """Raise `PlanError` for the first of these objects that is missing or stale."""
        for name in names:
            problem = self._problems.get(name, "")
            if not self.votes(name):
                reason = problem or f"object {name!r} has not been seen"
                raise PlanError(Code.OBJECT_MISSING, reason, object=name)
            if not self._is_fresh(name, now):
                age = now - self._tracks[name].time
                problem = problem if 0 < age < 1e6 else "check use_sim_time"
                raise PlanError(
                    Code.OBJECT_STALE,
                    f"object {name!r} was last seen {age:.1f} s ago, and max_object_age is "
                    f"{self._max_age:g} s" + (problem and f"; {problem}"),
                    object=name,
                    age=age,
                )

    def has_left(
        self, name: str, pose: Array, least: Shift, now: float, since: float = -math.inf
    ) -> bool:
        """Whether an object is seen, since `since`, further from `pose` than `least` and noise."""
        if not self._is_fresh(name, now) or (track := self._tracks[name]).agreeing[-1][0] < since:
            return False
        return self.tolerance(name, least).parts(track.estimate, pose.tolist())

    def tolerance(self, name: str, least: Shift) -> Shift:
        """Return what an object's estimate stays within while it rests, or `least` if more."""
        noise = self._tracks[name].noise if name in self._tracks else GREATEST_NOISE
        share = 0.5 if 2 * self.votes(name) >= AVERAGED else 1.0
        return Shift(share * noise.metres, share * noise.degrees).at_least(least)

    def _is_fresh(self, name: str, now: float) -> bool:
        return name in self._tracks and abs(now - self._tracks[name].time) <= self._max_age


def _mean(poses: Sequence[Pose]) -> Pose:
    """Average poses that lie near each other, in plain Python: there are few, and at every step."""
    *_, a, b, c, d = poses[-1]
    x = y = z = qx = qy = qz = qw = 0.0
    for p in poses:
        sign = math.copysign(1.0, a * p[3] + b * p[4] + c * p[5] + d * p[6])
        x, y, z = x + p[0], y + p[1], z + p[2]
        qx, qy, qz, qw = qx + sign * p[3], qy + sign * p[4], qz + sign * p[5], qw + sign * p[6]
    count, norm = len(poses), math.hypot(qx, qy, qz, qw)
    return x / count, y / count, z / count, qx / norm, qy / norm, qz / norm, qw / norm
