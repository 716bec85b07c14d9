"""Find the places of a task that have an anchor, and the frame of each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.demonstrations.task_actions import find_task_actions
from riem_lfd_ros.errors import DemonstrationError, SettingsError
from riem_lfd_ros.geometry.poses import Array, angle_between, arc_lengths, pose_distance
from riem_lfd_ros.geometry.transforms import IDENTITY, compose, invert, typical
from riem_lfd_ros.learning.objects.agreement import Agreement, Sightings, best_agreement
from riem_lfd_ros.learning.objects.tracks import Tracks
from riem_lfd_ros.settings import BASE, AnchorSetting
from riem_lfd_ros.skill.anchors import Action
from riem_lfd_ros.skill.arrays import Indices

CLEAR_LEAD = 3.0  # nats over all recordings by which one frame must beat another
NEAR = 0.3  # metres; where the recordings cannot tell, an object further off does not matter
UNMOVED_METRES, UNMOVED_ANGLE = 0.02, np.radians(15)  # what a tracker's error may be
TOOL_RESTS = 0.02  # metres
LINGERS_WITHIN, LINGERS_RATIO = 0.05, 1.5
LEAST_LIFT = 0.01


@dataclass(frozen=True, eq=False)
class Frame:
    """A frame that an event could be relative to, and how the recordings agree in it.

    It is an object's, the base's if `object` is empty, or that of the event before if it `follows`.
    """

    object: str
    follows: bool
    seen: Sightings
    agreement: Agreement

    @property
    def objects(self) -> Array:
        """(D, 7) the object in each recording, with its symmetry folded away."""
        return compose(self.seen.objects, self.agreement.object_turns)

    @property
    def tools_in_carried(self) -> Array:
        """(D, 7) the tool in the effector's frame, likewise."""
        turns, held = self.agreement.effector_turns, self.seen.tools_in_carried
        return turns if held is None else compose(turns, held)

    @property
    def distance(self) -> float:
        """The metres between the effector and the frame's origin."""
        return float(np.linalg.norm(typical(self.agreement.folded)[:3]))


@dataclass(frozen=True, eq=False)
class Event:
    """A place of the task: its sample in each recording, and its frame."""

    action: Action
    samples: Indices
    carried: str
    frame: Frame
    certain: bool
    any_variant: bool = False


def find_events(demos: Sequence[Demonstration], settings: Sequence[AnchorSetting]) -> list[Event]:
    """Return the start, each gripper action, any other work on an object, and the end.

    Raises:
        DemonstrationError: A recording lacks an object or a gripper action that the others have.
        SettingsError: A setting names a place or an object that there is not.
    """
    finder = _Finder(demos, settings)
    events = [finder.start()]
    for name, action, samples in finder.gripper_actions():
        find = finder.grasp if action == "grasp" else finder.release
        events.append(find(name, samples, events))
    for name in finder.names:
        if not any(name in (event.frame.object, event.carried) for event in events):
            events = finder.with_pass(name, events)
    return [*events, finder.end(events)]


class _Finder:
    def __init__(self, demos: Sequence[Demonstration], settings: Sequence[AnchorSetting]) -> None:
        self.demos, self.tracks = demos, [Tracks(demo) for demo in demos]
        self.names = list(dict.fromkeys(name for demo in demos for name in demo.objects))
        self.settings = {setting.place: setting for setting in settings}
        self.last = np.array([len(demo.poses) - 1 for demo in demos])
        for track in self.tracks:
            if unseen := [name for name in self.names if not track.is_seen(name)]:
                raise DemonstrationError(
                    f"{track.demo.name}: the object {unseen[0]!r} is never seen; leave this "
                    "recording out, or that object's columns out of all"
                )
        for setting in settings:
            if setting.object not in (None, BASE, *self.names):
                raise SettingsError(
                    f"anchors: no object is named {setting.object!r}; choose from "
                    f"{', '.join([*self.names, BASE])}"
                )

    def tools(self, samples: Indices) -> Array:
        return np.array([demo.poses[k] for demo, k in zip(self.demos, samples, strict=True)])

    def start(self) -> Event:
        first = np.zeros(len(self.demos), np.int64)
        seen = Sightings(self.tools(first), self.tools(first), None)
        return Event(
            "start", first, "", Frame("", False, seen, best_agreement(seen, False, 1)), True
        )

    def gripper_actions(self) -> list[tuple[str, Action, Indices]]:
        """Return each action's name as a key pose, its kind and its samples."""
        task = find_task_actions(self.demos)
        kinds: list[Action] = ["grasp" if closes else "release" for closes in task.closes]
        actions = []
        for n, (kind, shown) in enumerate(zip(kinds, task.shown, strict=True)):
            name = f"{kind}_{kinds[: n + 1].count(kind)}" if kinds.count(kind) > 1 else kind
            lacking = [k for k in range(len(self.demos)) if k not in shown]
            # A recording may end just before the fingers open.
            if lacking and (kind == "grasp" or n < len(kinds) - 1):
                raise DemonstrationError(
                    f"{Path(self.demos[lacking[0]].name).name} lacks the {name} that the others "
                    "have, so it cannot be compared with them; leave it out"
                )
            samples = [shown[k].sample if k in shown else end for k, end in enumerate(self.last)]
            actions.append((name, kind, np.array(samples)))
        places = [*(name for name, *_ in actions), "pass", "end"]
        if unknown := [place for place in self.settings if place not in places]:
            raise SettingsError(
                f"anchors: there is no {unknown[0]!r}; choose from {', '.join(places)}"
            )
        self.action_samples = [samples for *_, samples in actions]
        return actions

    def grasp(self, name: str, samples: Indices, before: list[Event]) -> Event:
        until = [*self.action_samples, self.last][len(before)]
        moving = [n for n in self.names if self._moves_with_tool(n, samples, until)]
        for taken in moving:
            for track, *span in zip(self.tracks, before[-1].samples, samples, until, strict=True):
                track.pick_up(taken, *span)
        frames = [frame for frame in self._frames(name, samples, "", before) if not frame.follows]
        tied = self._tied([frame for frame in frames if frame.object in moving] or frames)
        frame = _nearest_object(tied) or next((f for f in tied if not f.object), tied[0])
        return self._event(name, "grasp", samples, "", frame, tied)

    def release(self, name: str, samples: Indices, before: list[Event]) -> Event:
        carried = self._carried(before, samples)
        tied = self._tied(self._frames(name, samples, carried, before))
        # A part that slides, such as a drawer, ends relative to where it was.
        slides = self._rise(before[-1].samples, samples) < LEAST_LIFT
        usual = (frame for frame in tied if (frame.follows if slides else not frame.object))
        frame = _nearest_object(tied) or next(usual, tied[0])
        if carried:
            held = self._tools_in(carried, before, samples)
            for track, *where in zip(self.tracks, samples, held, strict=True):
                track.put_down(carried, *where)
        return self._event(name, "release", samples, carried, frame, tied)

    def with_pass(self, name: str, events: list[Event]) -> list[Event]:
        """Add the place where the tool comes nearest to an object, if it works on it there."""
        samples = np.array([self._nearest(track, name) for track in self.tracks])
        stretches = (np.array([event.samples for event in events]) <= samples).sum(0)
        count = Counter(stretches.tolist()).most_common(1)[0][0]
        before, bounds = events[:count], [*(e.samples for e in events), self.last][count - 1 :]
        samples = np.clip(samples, bounds[0], bounds[1])
        if any(self._is_at(samples, other) for other in bounds[:2]):
            return events
        carried = self._carried(before, samples)
        tied = self._tied(self._frames("pass", samples, carried, before))
        frame = next((f for f in tied if f.object == name and not f.follows), None)
        if frame is None or name == carried:
            return events
        lingers = np.mean([_lingers(d.poses, k) for d, k in zip(self.demos, samples, strict=True)])
        needed = lingers > 0.5 or not any(event.frame.object for event in events)
        if len(tied) > 1 and not (needed and frame.distance <= NEAR):
            return events
        return [
            *before,
            self._event("pass", "pass", samples, carried, frame, tied),
            *events[count:],
        ]

    def end(self, before: list[Event]) -> Event:
        carried, last = self._carried(before, self.last), before[-1]
        frames = self._frames("end", self.last, carried, before)
        tied, used = self._tied(frames), {event.frame.object for event in before}
        # An empty hand that has done its work only leaves, whatever lies near by.
        new = [frame for frame in tied if frame.object not in used and (carried or len(used) == 1)]
        if frame := _nearest_object(new):
            return self._event("end", "end", self.last, carried, frame, tied)
        way = np.linalg.norm((self.tools(self.last) - self.tools(last.samples))[:, :3], axis=1)
        frame = next((frame for frame in tied if not frame.object), tied[0])
        stays = any(other.object == frames[-1].object for other in tied)
        if frames[-1].follows and stays and (np.median(way) <= NEAR or frame.object):
            frame = frames[-1]
        return self._event("end", "end", self.last, carried, frame, [frame])

    def _event(
        self,
        name: str,
        action: Action,
        samples: Indices,
        carried: str,
        frame: Frame,
        tied: list[Frame],
    ) -> Event:
        stated = name in self.settings and self.settings[name].turns is not None
        return Event(action, samples, carried, frame, len(tied) == 1, stated)

    def _frames(
        self, place: str, samples: Indices, carried: str, before: list[Event]
    ) -> list[Frame]:
        """Return every frame that a place could be relative to, or the one that a setting names."""
        setting = self.settings.get(place, AnchorSetting(place))
        tools, since = self.tools(samples), before[-1].samples
        held = self._tools_in(carried, before, samples) if carried else None

        def frame(name: str, objects: Array, follows: bool = False) -> Frame:
            seen = Sightings(objects, tools, held, self.tools(since))
            turns = 1 if follows else setting.turns
            return Frame(name, follows, seen, best_agreement(seen, bool(name), turns))

        frames = [frame("", np.tile(IDENTITY, (len(tools), 1)))]
        for name in (name for name in self.names if name != carried):
            poses = np.array(
                [
                    t.resting(name, *span)
                    for t, *span in zip(self.tracks, since, samples, strict=True)
                ]
            )
            ways, usual = [frame(name, poses)], typical(poses)
            metres = np.linalg.norm(poses[:, :3] - usual[:3], axis=1).max()
            if (
                metres < UNMOVED_METRES
                and angle_between(poses[:, 3:], usual[3:]).max() < UNMOVED_ANGLE
            ):
                ways.append(frame(name, np.tile(usual, (len(tools), 1))))
            frames.append(min(ways, key=lambda way: way.agreement.cost))
        if len(before) > 1:
            # The frame in which the tool left the event before.
            empty = next(e.frame for e in before[::-1] if not (e.carried or e.frame.follows))
            hand = invert(empty.tools_in_carried)
            left = Sightings(compose(self.tools(since), hand), compose(tools, hand), None)
            last = next(event.frame.object for event in before[::-1] if not event.frame.follows)
            frames.append(Frame(last, True, left, best_agreement(left, False, 1)))
        if setting.object is None:
            return frames
        named = [f for f in frames if (f.object or BASE) == setting.object]
        if not named:
            raise SettingsError(f"anchors: {setting.object} is in the hand at {place}")
        return named[:1]

    def _tied(self, frames: list[Frame]) -> list[Frame]:
        """Return the frames that the recordings cannot tell from the best, best first."""
        frames = sorted(frames, key=lambda frame: frame.agreement.cost)
        lead = CLEAR_LEAD / max(len(self.demos) - 1, 1e-9)
        return [f for f in frames if f.agreement.cost <= frames[0].agreement.cost + lead]

    def _moves_with_tool(self, name: str, first: Indices, last: Indices) -> bool | None:
        votes = [
            t.moves_with_tool(name, *span)
            for t, *span in zip(self.tracks, first, last, strict=True)
        ]
        told = [vote for vote in votes if vote is not None]
        return 2 * sum(told) > len(told) if told else None

    def _carried(self, before: list[Event], samples: Indices) -> str:
        """Return the object in the hand on the way to `samples`."""
        last = _last_action(before)
        if last.action == "release":
            return ""
        moves = {name: self._moves_with_tool(name, last.samples, samples) for name in self.names}
        grasped = last.frame.object
        if grasped and moves[grasped] is not False:
            return grasped
        return next((name for name in self.names if moves[name]), "")

    def _tools_in(self, name: str, before: list[Event], samples: Indices) -> Array:
        spans = zip(before[-1].samples, samples, _last_action(before).samples, strict=True)
        return np.array(
            [t.tool_in(name, *span) for t, span in zip(self.tracks, spans, strict=True)]
        )

    def _rise(self, first: Indices, last: Indices) -> float:
        spans = zip(self.demos, first, last, strict=True)
        return float(np.median([np.ptp(demo.poses[a : b + 1, 2]) for demo, a, b in spans]))

    def _is_at(self, samples: Indices, other: Indices) -> bool:
        """Return whether the tool hardly moves between two events."""
        spans = zip(self.demos, np.minimum(samples, other), np.maximum(samples, other), strict=True)
        moves = [pose_distance(demo.poses[a : b + 1], demo.poses[a]).max() for demo, a, b in spans]
        return bool(np.median(moves) <= TOOL_RESTS)

    def _nearest(self, track: Tracks, name: str) -> int:
        """Return the first sample at which the tool is as near to an object as it gets."""
        poses = track.demo.poses
        apart = np.linalg.norm(poses[:, :3] - track.resting(name, 0, len(poses) // 2)[:3], axis=1)
        return int(np.argmax(apart <= apart.min() + 0.001))


def _nearest_object(frames: list[Frame]) -> Frame | None:
    near = [f for f in frames if f.object and not f.follows and f.distance <= NEAR]
    return min(near, key=lambda frame: frame.distance, default=None)


def _last_action(events: list[Event]) -> Event:
    return next(event for event in events[::-1] if event.action != "pass")


def _lingers(poses: Array, sample: int) -> bool:
    """Return whether the tool turns back or turns about near a sample, rather than passing by."""
    far = np.flatnonzero(np.linalg.norm(poses[:, :3] - poses[sample, :3], axis=1) > LINGERS_WITHIN)
    first, last = far[far < sample].max(initial=0), far[far > sample].min(initial=len(poses) - 1)
    part = poses[np.linspace(first, last, 20).astype(int)]
    return bool(arc_lengths(part)[-1] >= LINGERS_RATIO * np.linalg.norm(part[-1, :3] - part[0, :3]))
