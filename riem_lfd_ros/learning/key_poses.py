"""Find the key poses: gripper actions, holds, and what a geodesic would skip."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from riem_lfd_ros.demonstrations.cleaning import Pause, Segment, find_pauses
from riem_lfd_ros.demonstrations.task_actions import find_task_actions
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import Array, arc_lengths, continuous, pose_distance
from riem_lfd_ros.learning.alignment import facing, matches, partners, warp
from riem_lfd_ros.learning.tips import restored_tip
from riem_lfd_ros.planning.routes import REPAIR_ROOM, RoadmapPlanner
from riem_lfd_ros.skill.arrays import Indices
from riem_lfd_ros.skill.model import KeyPose, KeyPoseSequence

SAME_PLACE = 0.03  # metres along the motion
# A geodesic skips a part if it misses it by this much, and is shorter by a length and a share.
SKIPPED_MISS, SKIPPED_LENGTH, SKIPPED_SHARE = 0.02, 0.03, 0.03
MOST_KEY_POSES = 200


@dataclass(frozen=True, eq=False)
class _Key:
    """A key pose, whose name is still only its kind, and its index on each unbroken segment."""

    key_pose: KeyPose
    at: Indices


class _Finder:
    """Places events of single segments on all unbroken ones, by way of the most typical."""

    def __init__(self, segments: list[Segment], routes: RoadmapPlanner) -> None:
        numbers = [k for k, segment in enumerate(segments) if segment.whole]
        self.routes, self.segments = routes, [segments[k] for k in numbers]
        self.offsets = routes.roadmap.segment_starts[numbers]
        paths = [segment.poses for segment in self.segments]
        compared = partners(len(paths))
        unlikeness = [
            sum(_misses(paths[i], paths[j])[1].mean() for j in compared) for i in compared
        ]
        self.typical = int(compared[np.argmin(unlikeness)])
        typical = paths[self.typical]
        self.arc = arc_lengths(typical)
        self.from_typical = np.array([matches(typical, path) for path in paths])
        self.to_typical = [matches(path, typical) for path in paths]

    def consensus(self, segment: int, first: int, last: int) -> Array:
        offset = self.offsets[segment]
        return self.routes.roadmap.consensus[offset + first : offset + last + 1]

    def end(self, name: str, index: int) -> _Key:
        at = self.from_typical[:, index]
        pose = self.routes.roadmap.consensus[self.offsets[self.typical] + at[self.typical]]
        return _Key(KeyPose(name, pose), at)

    def index(self, segment: int, sample: int) -> int:
        """Return the segment's pose that is nearest to a sample of its recording."""
        own = self.segments[segment]
        after = int(np.clip(np.searchsorted(own.samples, sample), 1, len(own.samples) - 1))
        apart = pose_distance(own.poses[after - 1 : after + 1], own.demonstration.poses[sample])
        return after - 1 + int(apart.argmin())

    def progress(self, segment: int, sample: int) -> float:
        """Return how far along the typical segment a sample lies."""
        return float(self.arc[self.to_typical[segment][self.index(segment, sample)]])

    def event(self, kind: str, samples: dict[int, int], **action: Any) -> _Key:
        """Return the key pose of something that some segments do, each at one sample."""
        own = {segment: self.index(segment, sample) for segment, sample in samples.items()}
        typical = np.median([self.to_typical[segment][index] for segment, index in own.items()])
        at = self.from_typical[:, int(typical)].copy()
        at[list(own)] = list(own.values())
        poses = np.array([self.segments[k].demonstration.poses[i] for k, i in samples.items()])
        apart = pose_distance(poses[:, None], poses)
        central = apart.sum(1).argmin()
        # The mean of places far apart would be a place where nothing was shown.
        near = facing(poses[apart[central] <= self.routes.limits.radius], poses[central])
        return _Key(KeyPose(kind, continuous(near.mean(0, keepdims=True))[0], **action), at)

    def gripper_keys(self) -> tuple[list[_Key], float | None]:
        """Return the gripper's actions, and the width to open to first if the first is a grasp."""
        actions = find_task_actions([segment.demonstration for segment in self.segments])
        keys = [
            self.event(
                "grasp" if closes else "release",
                {k: action.sample for k, action in shown.items()},
                gripper=width,
                grasp=closes,
            )
            for closes, width, shown in zip(
                actions.closes, actions.widths, actions.shown, strict=True
            )
        ]
        return keys, actions.first_width

    def hold_keys(self) -> tuple[list[_Key], list[dict[str, Any]]]:
        """Return the pauses that most segments share, and a note of each other one."""
        pauses = [
            (self.progress(k, (pause.index + pause.end) // 2), k, pause)
            for k, segment in enumerate(self.segments)
            for pause in find_pauses(segment.demonstration)
        ]
        # Waiting at either end belongs to the recording, not to the task.
        free = [p for p in pauses if SAME_PLACE / 3 < p[0] < self.arc[-1] - SAME_PLACE / 3]
        keys, kept = [], list[tuple[float, int, Pause]]()
        while free:
            groups = ([p for p in free if abs(p[0] - centre[0]) <= SAME_PLACE] for centre in free)
            group = max(groups, key=lambda group: len({segment for _, segment, _ in group}))
            own = {k: [pause for _, segment, pause in group if segment == k] for _, k, _ in group}
            if 2 * len(own) <= len(self.segments):
                break
            longest = {k: max(own[k], key=lambda pause: pause.seconds) for k in own}
            seconds = np.median([sum(pause.seconds for pause in own[k]) for k in own])
            middles = {k: (pause.index + pause.end) // 2 for k, pause in longest.items()}
            keys.append(self.event("hold", middles, hold=float(seconds)))
            free, kept = [p for p in free if p not in group], kept + group
        dropped = []
        for _, k, pause in (p for p in pauses if p not in kept):
            demo = self.segments[k].demonstration
            assert demo.times is not None
            time = float(demo.times[pause.index] - demo.times[0])
            dropped.append(
                {"recording": Path(demo.name).name, "time": time, "seconds": pause.seconds}
            )
        return keys, dropped

    def skipped_key(self, before: _Key, after: _Key) -> _Key | None:
        """Return the pose that a geodesic misses most, if it skips a part of most segments."""
        compared, skipped = partners(len(self.segments)), []
        for k in compared:
            leg = self.consensus(k, before.at[k], max(before.at[k], after.at[k]))
            start, goal = tuple(leg[0].tolist()), tuple(leg[-1].tolist())
            nodes = self.routes.nodes(start, goal)
            if not len(nodes):
                continue
            geodesic = self.routes.imitation(nodes, start, goal, REPAIR_ROOM)
            index, misses = _misses(leg, geodesic)
            worst = int(index[misses.argmax()])
            tip = restored_tip(leg, worst, [(self.segments[k], before.at[k] + worst)])
            rounding = pose_distance(tip, leg[worst])
            miss, length = misses.max() + rounding, arc_lengths(leg)[-1] + 2 * rounding
            saved = length - arc_lengths(geodesic)[-1]
            shorter = saved > max(SKIPPED_LENGTH, SKIPPED_SHARE * length)
            if shorter and miss > SKIPPED_MISS and 0 < worst < len(leg) - 1:
                skipped.append((miss, k, before.at[k] + worst))
        if 2 * len(skipped) <= len(compared):
            return None
        _, k, index = sorted(skipped)[len(skipped) // 2]
        at = np.array(
            [matches(self.segments[k].poses, other.poses)[index] for other in self.segments]
        )
        at, path = np.clip(at, before.at, after.at), self.consensus(k, 0, self.from_typical[k, -1])
        pose = restored_tip(path, index, zip(self.segments, at, strict=True))
        return _Key(KeyPose("turn", pose), at)


def _misses(path: Array, other: Array) -> tuple[Indices, Array]:
    """Return the indices on `path` of the warped pairs, and the distance within each pair."""
    own, theirs = warp(path, other).T
    return own, pose_distance(path[own], other[theirs])


def _with_holds(keys: list[_Key], holds: list[_Key], finder: _Finder) -> list[_Key]:
    """Add holds to the gripper's key poses; one at the same place joins its key pose."""

    def progress(key: _Key) -> float:
        return float(finder.arc[key.at[finder.typical]])

    keys = list(keys)
    for hold in holds:
        there = [key for key in keys if abs(progress(key) - progress(hold)) <= SAME_PLACE / 3]
        if there:
            held = replace(there[0].key_pose, hold=there[0].key_pose.hold + hold.key_pose.hold)
            keys[keys.index(there[0])] = _Key(held, there[0].at)
        else:
            keys.insert(sum(progress(key) < progress(hold) for key in keys), hold)
    return keys


def _named(keys: list[_Key]) -> tuple[KeyPose, ...]:
    """Number the kinds that occur more than once: turn_1, turn_2."""
    totals, seen = Counter(key.key_pose.name for key in keys), Counter[str]()
    named = []
    for key in keys:
        kind = key.key_pose.name
        seen[kind] += 1
        named.append(
            replace(key.key_pose, name=f"{kind}_{seen[kind]}" if totals[kind] > 1 else kind)
        )
    return tuple(named)


def find_task(
    segments: list[Segment], routes: RoadmapPlanner
) -> tuple[KeyPoseSequence, list[dict[str, Any]]]:
    """Return the key poses, and a note of each pause that was dropped."""
    if not any(segment.whole for segment in segments):
        return KeyPoseSequence((), np.zeros((0, 0), np.int64)), []
    finder = _Finder(segments, routes)
    actions, first_width = finder.gripper_keys()
    holds, dropped = finder.hold_keys()
    start = finder.end("start", 0)
    start = _Key(replace(start.key_pose, gripper=first_width), start.at)
    keys = [start, *_with_holds(actions, holds, finder), finder.end("end", -1)]

    leg = 0
    while leg < len(keys) - 1:
        if len(keys) > MOST_KEY_POSES:
            raise DemonstrationError(
                f"the motion needs more than {MOST_KEY_POSES} key poses; split it"
            )
        if skipped := finder.skipped_key(keys[leg], keys[leg + 1]):
            keys.insert(leg + 1, skipped)
        else:
            leg += 1
    marks = np.maximum.accumulate(np.array([key.at for key in keys]).T, axis=1)
    return KeyPoseSequence(
        _named(keys), np.ascontiguousarray(marks + finder.offsets[:, None])
    ), dropped
