"""Put each cut on the mean trajectory, and add the holds and what a geodesic would skip."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from riem_lfd_ros.demonstrations.alignment import facing, in_metres, matches, misses
from riem_lfd_ros.demonstrations.cleaning import PAUSE_SECONDS, Pause, Segment, find_pauses
from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.demonstrations.gripper_actions import LEAST_TRAVEL
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import Array, arc_lengths, continuous, interpolate, pose_distance
from riem_lfd_ros.geometry.transforms import IDENTITY
from riem_lfd_ros.planning.routes import RoadmapPlanner
from riem_lfd_ros.skill.arrays import WIDEST, Indices
from riem_lfd_ros.skill.model import Variant
from riem_lfd_ros.skill.stages import Stage
from riem_lfd_ros.task.cuts import Cut, numbered

SAME_KEY_POSE = 0.03  # metres along the motion, and between two pauses
# A geodesic skips a part if it misses it by the corridor's half-width, within these metres, and is
# shorter by this many times that. At the most, it must also be shorter by a share of the leg.
SKIPPED_MISSES, SKIPPED_LENGTH, SKIPPED_SHARE = (0.004, 0.02), 1.5, 0.03
MOST_VOTERS = 5
# The tool turns back where its headings over this many metres before and after differ so much.
TURN_FLANK, SHARP_TURN = 0.003, np.cos(np.radians(100))
MOST_KEY_POSES = 200
FINGERS_MOVED = 0.1  # of their travel


class _Paused(NamedTuple):
    """A pause of one unbroken segment: how far along the typical one, and at which pose."""

    progress: float
    row: int
    pause: Pause
    pose: Array


@dataclass(frozen=True, eq=False)
class _Key:
    """A stage, whose name may still be only its kind, and its index on each unbroken segment.

    Attributes:
        idle: The seconds of its hold in which the fingers stood still too.
    """

    stage: Stage
    at: Indices
    idle: float = 0.0


def _idle_seconds(demo: Demonstration, pause: Pause) -> float:
    """Return what is left of a pause, before and after the fingers' travel, that is a pause yet."""
    if demo.gripper is None or demo.times is None:
        return pause.seconds
    widths, times = demo.gripper[pause.index : pause.end], demo.times[pause.index : pause.end]
    if not (travel := abs(widths[-1] - widths[0])) >= LEAST_TRAVEL:
        return pause.seconds
    begun, unfinished = (
        times[np.abs(widths - w) > FINGERS_MOVED * travel] for w in widths[[0, -1]]
    )
    parts = begun[0] - times[0], times[-1] - unfinished[-1]
    return float(sum(seconds for seconds in parts if seconds >= PAUSE_SECONDS))


class _Finder:
    """Places events of single segments on all unbroken ones, by way of the most typical."""

    def __init__(
        self, segments: list[Segment], routes: RoadmapPlanner, variants: tuple[Variant, ...]
    ) -> None:
        numbers = [k for k, segment in enumerate(segments) if segment.whole]
        self.routes, self.segments = routes, [segments[k] for k in numbers]
        self.offsets = routes.roadmap.segment_starts[numbers]
        self.rows, self.typical = variants[0].rows, variants[0].rows[0]
        typical = self.segments[self.typical].poses
        self.arc = arc_lengths(typical)
        self.from_typical = np.array([matches(typical, s.poses) for s in self.segments])
        self.from_typical[self.typical] = np.arange(len(typical))

    def consensus(self, row: int) -> Array:
        offset = self.offsets[row]
        return self.routes.roadmap.consensus[offset : offset + len(self.segments[row].poses)]

    def on_typical(self, row: int, index: int) -> int:
        return round(self.routes.roadmap.progress[self.offsets[row] + index])

    def placed(self, stage: Stage, samples: dict[int, int]) -> _Key:
        """Return a stage that ends at one sample in each of some segments, with its key pose."""
        path = self.consensus(self.typical)
        if stage.kind in ("start", "end"):
            index = 0 if stage.kind == "start" else -1
            return _Key(replace(stage, pose=path[index]), self.from_typical[:, index])
        own = {row: self.segments[row].index_of(sample) for row, sample in samples.items()}
        rows = [row for row in own if row in self.rows] or list(own)
        index = int(np.median([self.on_typical(k, own[k]) for k in rows]))
        at = self.from_typical[:, index].copy()
        if not stage.at_rest:  # a pose off the mean trajectory would bend the way past it
            return _Key(replace(stage, pose=path[index]), at)
        at[list(own)] = list(own.values())
        poses = np.array([self.segments[k].demonstration.poses[samples[k]] for k in rows])
        apart = pose_distance(poses[:, None], poses)
        central = apart.sum(1).argmin()
        # The mean of places far apart would be a place where nothing was shown.
        near = facing(poses[apart[central] <= self.routes.limits.radius], poses[central])
        return _Key(replace(stage, pose=continuous(near.mean(0, keepdims=True))[0]), at)

    def _pauses(self) -> list[_Paused]:
        found = []
        for row, segment in enumerate(self.segments):
            for pause in find_pauses(segment.demonstration):
                index = segment.index_of((pause.index + pause.end) // 2)
                progress = float(self.arc[self.on_typical(row, index)])
                found.append(_Paused(progress, row, pause, segment.poses[index]))
        return found

    def _is_shared(self, rows: set[int]) -> bool:
        """Return whether most of the fixed variant pauses; one recording needs most others too."""
        most_of_all = 2 * len(rows) > len(self.segments)
        return 2 * len(rows & set(self.rows)) > len(self.rows) and (
            len(self.rows) > 1 or most_of_all
        )

    def hold_keys(self) -> tuple[list[_Key], list[dict[str, Any]]]:
        """Return the pauses that most segments share, and a note of each other one."""
        pauses = self._pauses()
        # Waiting at either end belongs to the recording, not to the task.
        ends = SAME_KEY_POSE / 3, self.arc[-1] - SAME_KEY_POSE / 3
        free = [k for k, paused in enumerate(pauses) if ends[0] < paused.progress < ends[1]]

        def beside(centre: _Paused, other: _Paused) -> bool:
            near = (
                other.row not in self.rows
                or pose_distance(centre.pose, other.pose) <= SAME_KEY_POSE
            )
            return bool(near) and abs(other.progress - centre.progress) <= SAME_KEY_POSE

        keys, kept = [], set[int]()
        while True:
            centres = (pauses[k] for k in free if pauses[k].row in self.rows)
            groups = ([k for k in free if beside(centre, pauses[k])] for centre in centres)
            shared = [group for group in groups if self._is_shared({pauses[k].row for k in group})]
            if not shared:
                break
            group = max(shared, key=lambda group: len({pauses[k].row for k in group}))
            own: dict[int, list[Pause]] = {}
            for k in group:
                own.setdefault(pauses[k].row, []).append(pauses[k].pause)
            longest = {k: max(own[k], key=lambda pause: pause.seconds) for k in own}
            seconds = np.median([sum(pause.seconds for pause in own[k]) for k in own])
            middles = {k: (pause.index + pause.end) // 2 for k, pause in longest.items()}
            key = self.placed(Stage("hold", IDENTITY, float(seconds)), middles)
            idle = [
                sum(_idle_seconds(self.segments[k].demonstration, p) for p in own[k]) for k in own
            ]
            keys.append(replace(key, idle=float(np.median(idle))))
            free, kept = [k for k in free if k not in group], kept | set(group)
        return keys, [self._note(paused) for k, paused in enumerate(pauses) if k not in kept]

    def _note(self, paused: _Paused) -> dict[str, Any]:
        demo, pause = self.segments[paused.row].demonstration, paused.pause
        # These times are the reference scene's. The sample tells the time on the file's clock.
        return {
            "recording": Path(demo.name).name,
            "sample": int(pause.index),
            "seconds": pause.seconds,
        }

    def _most_skipped(self, row: int, first: int, last: int) -> int | None:
        """Return the index on a segment that a geodesic misses most, if it skips a part."""
        leg, routes = self.consensus(row)[first : last + 1], self.routes
        nodes = routes.nodes(tuple(leg[0].tolist()), tuple(leg[-1].tolist()))
        if len(leg) < 3 or not len(nodes):
            return None
        geodesic = continuous(np.vstack([leg[0], routes.roadmap.consensus[nodes], leg[-1]]))
        index, missed = misses(leg, geodesic)
        least = routes.corridor.cells[self.offsets[row] + first + index, WIDEST].clip(
            *SKIPPED_MISSES
        )
        worst, length = np.where(missed > least, missed, 0).argmax(), arc_lengths(leg)[-1]
        needed = max(SKIPPED_LENGTH, SKIPPED_SHARE * length / SKIPPED_MISSES[1]) * least[worst]
        skips = missed[worst] > least[worst] and length - arc_lengths(geodesic)[-1] > needed
        return first + int(index[worst]) if skips and 0 < index[worst] < len(leg) - 1 else None

    def skipped_key(self, before: _Key, after: _Key) -> _Key | None:
        """Return the pose that a geodesic misses most, if it skips a part of most segments."""
        voters = self.rows[:MOST_VOTERS]
        found = {
            k: self._most_skipped(k, before.at[k], max(before.at[k], after.at[k])) for k in voters
        }
        skipped = [(row, index) for row, index in found.items() if index is not None]
        if 2 * len(skipped) <= len(voters):
            return None
        row, index = skipped[0]
        if row != self.typical:
            index = self.on_typical(row, index)
        if not before.at[self.typical] < index < after.at[self.typical]:
            return None
        path = self.consensus(self.typical)
        at = np.clip(self.from_typical[:, index], before.at, after.at)
        return _Key(Stage("turn", path[index], at_rest=_turns_back(path, index)), at)


def _turns_back(path: Array, index: int) -> bool:
    arc = arc_lengths(path)
    points = interpolate(arc[index] + TURN_FLANK * np.arange(-1, 2), arc, path)
    arriving, leaving = np.diff(in_metres(points), axis=0)
    return bool(
        arriving @ leaving < SHARP_TURN * np.linalg.norm(arriving) * np.linalg.norm(leaving)
    )


def _with_holds(keys: list[_Key], holds: list[_Key], finder: _Finder) -> list[_Key]:
    """Add holds to the key poses; one at the same place joins its key pose."""

    def progress(key: _Key) -> float:
        return float(finder.arc[key.at[finder.typical]])

    keys = list(keys)
    for hold in holds:
        there = [key for key in keys if abs(progress(key) - progress(hold)) <= SAME_KEY_POSE / 3]
        if there:
            stage = there[0].stage
            # A run waits for its own gripper, so it need not wait for the one that was recorded.
            seconds = hold.stage.hold if stage.gripper is None else hold.idle
            held = replace(stage, hold=stage.hold + seconds, at_rest=True)
            keys[keys.index(there[0])] = _Key(held, there[0].at)
        else:
            keys.insert(sum(progress(key) < progress(hold) for key in keys), hold)
    return keys


def _named(keys: list[_Key]) -> tuple[Stage, ...]:
    """Number the stages, and give each hold and turn the objects of the stages around it."""
    stages = [key.stage for key in keys]
    for k, name in enumerate(numbered([stage.name for stage in stages])):
        stages[k] = replace(stages[k], name=name)
        if stages[k].kind == "move":
            before, after = stages[k - 1], next(s for s in stages[k:] if s.kind != "move")
            stages[k] = replace(
                stages[k],
                anchor=after.anchor,
                controlled=before.carried,
                carried=before.carried,
                touches=tuple(name for name in after.touches if name in before.touches),
            )
    return tuple(stages)


def find_key_poses(
    segments: list[Segment],
    routes: RoadmapPlanner,
    variants: tuple[Variant, ...],
    cuts: list[Cut],
) -> tuple[tuple[Stage, ...], Indices, list[dict[str, Any]]]:
    """Return the first variant's stages, their marks, and a note of each dropped pause."""
    finder = _Finder(segments, routes, variants)
    holds, dropped = finder.hold_keys()
    start, *inner, end = (finder.placed(cut.stage, cut.samples) for cut in cuts)
    keys = [start, *_with_holds(inner, holds, finder), end]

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
    # A key pose that the tool passes lies on the path, also where the order of the stages moved it.
    path = finder.consensus(finder.typical)
    keys = [
        key if key.stage.at_rest else _Key(replace(key.stage, pose=path[mark]), key.at)
        for key, mark in zip(keys, marks[finder.typical], strict=True)
    ]
    return _named(keys), np.ascontiguousarray(marks + finder.offsets[:, None]), dropped
