"""Find the frame of each stage, by how well the recordings agree in it.

The candidates are the base, each object as it lay when the stage began, the line from a pushed
object to another, and the frame of the stage before.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.errors import SettingsError
from riem_lfd_ros.geometry.poses import Array, angle_between, arc_lengths, conjugate, multiply
from riem_lfd_ros.geometry.transforms import IDENTITY, compose, invert, rotate, typical
from riem_lfd_ros.settings import BASE, AnchorSetting
from riem_lfd_ros.skill.frames import NO_SYMMETRY, line_frame
from riem_lfd_ros.skill.stages import Touch
from riem_lfd_ros.task.agreement import Agreement, Shown, best_agreement
from riem_lfd_ros.task.contacts import NEAR, Contact, Tracks
from riem_lfd_ros.task.cuts import Cut, new_cut, numbered
from riem_lfd_ros.task.tracks import FLIP, LEAST_MOVE, SAME_PLACE

CLEAR_LEAD = 3.0  # nats over all recordings by which one frame must beat another
WIDEST_SPREAD = 0.05  # metres; an object explains no place at which the recordings differ more
ON_OBJECT = 0.1  # metres from its origin, of which height counts half
VISIT_DEPTH = 0.04  # metres by which the tool nears an object and leaves it again
LINGERS_WITHIN, LINGERS_RATIO = 0.05, 1.5
ALONG_THE_LINE, OWN_WAY = np.cos(np.radians(25)), np.cos(np.radians(8))

Samples = Sequence[int]


@dataclass(frozen=True, eq=False)
class Fit:
    """A frame that a stage could be relative to, and how the recordings agree in it.

    The fields without a comment are those of `TaskFrame`.
    """

    shown: Shown
    agreement: Agreement
    object: str = ""
    line: tuple[str, ...] = ()
    follows: bool = False
    any_variant: bool = False
    is_guess: bool = False  # nothing in the recordings tells it from the base

    @property
    def objects(self) -> Array:
        """(D, 7) the frame in each recording, with its symmetry folded away."""
        return compose(self.shown.objects, self.agreement.object_turns)

    @property
    def tools_in_effector(self) -> Array:
        """(D, 7) the tool in the effector's frame, likewise."""
        turns, held = self.agreement.effector_turns, self.shown.tools_in_carried
        return turns if held is None else compose(turns, held)

    @property
    def distance(self) -> float:
        """The metres between the effector and the frame's origin, of which height counts half."""
        offsets = (self.shown.effectors - self.shown.objects)[:, :3] * [1, 1, 0.5]
        return float(np.median(np.linalg.norm(offsets, axis=1)))


class FrameFinder:
    """Goes through the cuts in order, and keeps track of what the hand holds and touches."""

    def __init__(
        self, demos: Sequence[Demonstration], tracks: Tracks, settings: Sequence[AnchorSetting]
    ) -> None:
        self.demos, self.tracks = demos, tracks
        self.settings = {setting.place: setting for setting in settings}
        self.found: list[tuple[Cut, Fit | None]] = []
        self.contacts: list[Contact] = []  # those under way
        self.moved_lately: set[str] = set()  # the objects moved since the last grasp
        self.attached, self.attached_symmetry, self.anchor = "", NO_SYMMETRY, ""
        self.held = self.hand = self.base = np.tile(IDENTITY, (len(demos), 1))
        self.leaving: tuple[Array, Array] | None = None  # the last frame, and the effector in it
        self.since: Samples = [0] * len(demos)
        # Where the hand let go of an object, by its name and each recording that does not see that.
        self.put_down: dict[str, dict[int, Array]] = {}

    def find(self, cuts: Sequence[Cut]) -> list[tuple[Cut, Fit | None]]:
        """Return the cuts, with any touch of an object that stays put, each with its frame.

        Raises:
            SettingsError: A setting names a place or an object that there is not.
        """
        names = numbered([cut.stage.name for cut in cuts])
        self._check_settings([*names[1:-1], "pass", "end"])
        tools = self._tools(self.since)
        self._add(cuts[0], self._fit(Shown(tools, tools, None), 1))
        is_idle = all(cut.stage.kind in ("start", "shape", "end") for cut in cuts)
        for cut, name in zip(cuts[1:], names[1:], strict=True):
            while touch := self._next_touch(cut, is_idle):
                self._add(*touch)
            if cut.stage.kind == "shape":
                self._add(cut, None)
            else:
                place = "pass" if cut.stage.kind == "touch" and name not in self.settings else name
                self._add(cut, self._choose(cut, self.settings.get(place, AnchorSetting(place))))
        return self.found

    def _check_settings(self, places: list[str]) -> None:
        for place, setting in self.settings.items():
            if setting.object not in (None, BASE, *self.tracks):
                raise SettingsError(
                    f"anchors: no object is named {setting.object!r}; choose from "
                    f"{', '.join([*self.tracks, BASE])}"
                )
            if place not in places:
                raise SettingsError(
                    f"anchors: there is no {place!r}; choose from {', '.join(places)}"
                )

    def _add(self, cut: Cut, fit: Fit | None) -> None:
        """Note a cut, and what it changes."""
        controlled, samples = self.attached, cut.in_all(self.demos)
        tools, touches = self._tools(samples), [c.object for c in [*self.contacts, *cut.starts]]
        if fit is not None:
            self.since, self.anchor = samples, self.anchor if fit.follows else fit.object
            if cut.stage.kind in ("touch", "grasp") and fit.object and not cut.starts:
                touches.append(fit.object)
            if not (controlled or fit.follows):
                self.hand = invert(fit.tools_in_effector)
            if controlled and cut.stage.loads is False and not fit.follows:
                self.leaving = compose(tools, self.hand), self.hand
            elif self.found and not fit.follows:
                self.leaving = fit.objects, invert(fit.tools_in_effector)
        if cut.stage.loads is False and controlled:
            moves = next((c.moves for c in cut.stops if c.object == controlled), None)
            poses = enumerate(compose(tools, invert(self.held)))
            self.put_down[controlled] = {d: p for d, p in poses if not (moves and moves[d].is_seen)}
            self.attached = ""
        elif taken := self._taken(cut, fit):
            self.attached, self.moved_lately = taken, set()
            self.attached_symmetry = fit.agreement.object_symmetry if fit else NO_SYMMETRY
            self.held = compose(invert(self._lying(taken, samples, cut.starts)), tools)
        self.moved_lately |= {contact.object for contact in cut.starts}
        self.contacts = [c for c in [*self.contacts, *cut.starts] if c not in cut.stops]
        stage = {"anchor": self.anchor, "controlled": controlled, "carried": self.attached}
        touched = tuple(dict.fromkeys(filter(None, [controlled, *touches])))
        self.found.append((cut.changed(touches=touched, **stage), fit))

    def _taken(self, cut: Cut, fit: Fit | None) -> str:
        """Return the object that a cut attaches. One that is hidden afterwards is its frame's."""
        if held := [contact.object for contact in cut.starts if contact.holds]:
            return held[0]
        if not (cut.stage.grasp and fit and fit.object):
            return ""
        spans = zip(self.tracks[fit.object], cut.in_all(self.demos), strict=True)
        stays = [(track.samples > sample).mean() > 0.25 for track, sample in spans]
        return "" if 2 * sum(stays) > len(stays) else fit.object

    def _choose(self, cut: Cut, setting: AnchorSetting) -> Fit:
        samples, stage = cut.in_all(self.demos), cut.stage
        if setting.object is not None:
            if setting.object == self.attached:
                raise SettingsError(f"anchors: {setting.object} is in the hand at {setting.place}")
            name = "" if setting.object == BASE else setting.object
            return self._object_fit(name, samples, setting, cut)
        if cut.starts:
            return self._at_contact(cut, setting)

        tied = self._tied(self._candidates(samples, setting, cut))
        base = next((fit for fit in tied if not (fit.object or fit.follows)), None)
        follows = next((fit for fit in tied if fit.follows), None)
        objects = sorted(
            (fit for fit in tied if fit.object), key=lambda f: (not f.line, f.distance)
        )
        near = [fit for fit in objects if fit.distance <= NEAR]
        # An empty hand that has done its work only leaves, whatever lies near by.
        works = stage.kind != "end" or bool(self.attached or self.contacts) or len(self.found) == 1
        if works and near and (near[0].line or near[0].distance <= ON_OBJECT):
            return near[0]
        if follows and (base is None or self._keeps_frame(cut)) and not stage.grasp:
            return follows
        if base is None:
            return objects[0] if objects else self._object_fit("", samples, setting, cut)
        return replace(near[0], is_guess=True) if works and near else base

    def _at_contact(self, cut: Cut, setting: AnchorSetting) -> Fit:
        """Return the frame where the hand meets an object: that object's, or a line from it."""
        samples, contact = cut.in_all(self.demos), cut.starts[0]
        fits = [self._object_fit(contact.object, samples, setting, cut)]
        fits += self._line_fits(contact, samples, at_target=False)
        if self.attached:  # as a door begins to swing once its handle is turned
            fits += self._follows_fit(samples)
        return max(self._tied(fits), key=lambda fit: (fit.follows, bool(fit.line)))

    def _keeps_frame(self, cut: Cut) -> bool:
        """Return whether a stage that could as well be fixed goes with the one before."""
        spans = list(zip(self.demos, self.since, cut.in_all(self.demos), strict=True))
        if cut.stage.kind == "end":
            ways = [np.linalg.norm(demo.poses[b, :3] - demo.poses[a, :3]) for demo, a, b in spans]
            return bool(np.median(ways) <= NEAR)
        # What is pushed, slides or takes another part along is guided by where it lay.
        rise = np.median([np.ptp(demo.poses[a : b + 1, 2]) for demo, a, b in spans])
        return cut.stage.kind == "push" or len(self.moved_lately) > 1 or bool(rise < LEAST_MOVE)

    def _candidates(self, samples: Samples, setting: AnchorSetting, cut: Cut) -> list[Fit]:
        fits = [self._object_fit("", samples, setting, cut), *self._follows_fit(samples)]
        effectors = compose(self._tools(samples), invert(self.held if self.attached else self.base))
        # Where the task has put an object is no frame for the hand's next move, only for a part's.
        is_new_work = cut.stage.kind in ("touch", "grasp")
        excluded = {self.attached, *(() if is_new_work else self.moved_lately)}
        for name in (name for name in self.tracks if name not in excluded):
            apart = np.linalg.norm((self._lying(name, samples) - effectors)[:, :3], axis=1)
            if np.median(np.abs(apart - np.median(apart))) <= WIDEST_SPREAD:
                fit = self._object_fit(name, samples, setting, cut)
                if fit.agreement.spread <= WIDEST_SPREAD or fit.distance <= ON_OBJECT:
                    fits.append(fit)
        for contact in cut.stops:
            fits += self._line_fits(contact, samples, at_target=True)
        return fits

    def _object_fit(self, name: str, samples: Samples, setting: AnchorSetting, cut: Cut) -> Fit:
        """Return the fit of an object's frame, or with no name the base's."""
        tools, held = self._tools(samples), None
        if self.attached:
            held = self._tools_in(self.attached, self.since, samples, self.held)
        ways = [self._lying(name, samples, cut.starts) if name else self.base]
        if name and cut.stage.grasp and cut.starts and cut.starts[0].object == name:
            ways = [self._as_taken(cut.starts[0], ways[0])]
        elif name and _hardly_differ(ways[0]):
            ways.append(np.tile(typical(ways[0]), (len(tools), 1)))
        before, any_variant = self._tools(self.since), setting.turns is not None
        known = self.attached_symmetry if self.attached else NO_SYMMETRY
        fits = [
            self._fit(Shown(way, tools, held, before, known), setting.turns, name) for way in ways
        ]
        return replace(min(fits, key=lambda fit: fit.agreement.cost), any_variant=any_variant)

    def _follows_fit(self, samples: Samples) -> list[Fit]:
        if self.leaving is None:
            return []
        frames, effectors = self.leaving
        shown = Shown(frames, compose(self._tools(samples), effectors), None)
        return [replace(self._fit(shown, 1), follows=True)]

    def _line_fits(self, contact: Contact, samples: Samples, at_target: bool) -> Iterator[Fit]:
        """Yield the fit of each line along which an object is pushed, unless it runs on rails."""
        spans = zip(self.tracks[contact.object], contact.moves, strict=True)
        lay, ended = np.array([[t.lying(m.begin), t.lying(m.end)] for t, m in spans]).swapaxes(0, 1)
        heading = _level_unit(ended - lay)
        own = rotate(conjugate(lay[:, 3:]), heading)
        if contact.holds or self.attached or (own @ own.T).min() > OWN_WAY:
            return
        for name in (name for name in self.tracks if name != contact.object):
            target = self._lying(name, contact.begins)
            if np.median((_level_unit(target - lay) * heading).sum(1)) >= ALONG_THE_LINE:
                frames = line_frame(target if at_target else lay, lay, target)
                shown = Shown(frames, self._tools(samples), None, self._tools(self.since))
                origin, line = name if at_target else contact.object, (contact.object, name)
                yield Fit(shown, best_agreement(shown, False, may_swivel=True), origin, line)

    def _next_touch(self, following: Cut, is_idle: bool) -> tuple[Cut, Fit] | None:
        """Return the first place before a cut where the tool works on an object that stays put."""
        setting, touches = self.settings.get("pass", AnchorSetting("pass")), []
        moving = {self.attached, *(contact.object for contact in self.contacts)}
        for name in (name for name in self.tracks if name not in moving):
            if (samples := self._visit(name, following.in_all(self.demos))) is None:
                continue
            cut = new_cut(Touch, samples, at_rest=False)
            if setting.object == name:
                touches.append((cut, self._object_fit(name, samples, setting, cut)))
            elif setting.object is None and (fit := self._touch_fit(name, cut, following, is_idle)):
                touches.append((cut, fit))
        return min(touches, key=lambda t: (sum(t[0].samples.values()), t[1].distance), default=None)

    def _touch_fit(self, name: str, cut: Cut, following: Cut, is_idle: bool) -> Fit | None:
        """Return an object's fit at a visit, if there is evidence that the tool works on it."""
        samples, setting = cut.in_all(self.demos), self.settings.get("pass", AnchorSetting("pass"))
        tied = self._tied(self._candidates(samples, setting, cut))
        fit = next((fit for fit in tied if fit.object == name), None)
        if fit is None or fit.agreement.spread > SAME_PLACE:
            return None
        rivals = {"", *(contact.object for contact in following.starts)} - {name}
        if not any(other.object in rivals for other in tied):
            return fit
        lingers = np.mean([_lingers(d.poses, k) for d, k in zip(self.demos, samples, strict=True)])
        if lingers > 0.5 and fit.distance <= ON_OBJECT / 2:
            return fit
        if is_idle and len(self.found) == 1:
            return replace(fit, is_guess=fit.distance > ON_OBJECT)
        return None

    def _visit(self, name: str, until: Samples) -> list[int] | None:
        """Return where the tool next comes near an object and leaves it, if most recordings do."""
        from scipy.signal import find_peaks  # slow to load, and only a task with objects needs it

        samples, visits = [], 0
        spans = zip(self.demos, self._lying(name, self.since), self.since, until, strict=True)
        for demo, pose, first, last in spans:
            apart = np.linalg.norm(demo.poses[first : max(first, last) + 1, :3] - pose[:3], axis=1)
            peaks = find_peaks(-apart, height=-NEAR, prominence=VISIT_DEPTH)[0]
            nearest = peaks[apart[peaks] <= apart[peaks].min(initial=NEAR) + VISIT_DEPTH]
            samples.append(first + int(nearest[0] if len(peaks) else apart.argmin()))
            visits += len(peaks) > 0
        return samples if 2 * visits > len(samples) else None

    def _fit(self, shown: Shown, turns: int | None, name: str = "") -> Fit:
        return Fit(shown, best_agreement(shown, bool(name), turns), name)

    def _tied(self, fits: list[Fit]) -> list[Fit]:
        """Return the fits that the recordings cannot tell from the best, best first."""
        fits = sorted(fits, key=lambda fit: fit.agreement.cost)
        lead = CLEAR_LEAD / max(len(self.demos) - 1, 1e-9)
        return [fit for fit in fits if fit.agreement.cost <= fits[0].agreement.cost + lead]

    def _tools(self, samples: Samples) -> Array:
        return np.array([demo.poses[k] for demo, k in zip(self.demos, samples, strict=True)])

    def _lying(self, name: str, samples: Samples, starting: Sequence[Contact] = ()) -> Array:
        """Return (D, 7) where an object lies; one that is being moved, where it lay before."""
        for contact in (*self.contacts, *starting):
            if contact.object == name:
                samples = [move.begin for move in contact.moves]
        tracks = self.tracks[name]
        poses = np.array([track.lying(k) for track, k in zip(tracks, samples, strict=True)])
        for d, pose in self.put_down.get(name, {}).items():
            poses[d] = pose
        return poses

    def _tools_in(self, name: str, first: Samples, last: Samples, expected: Array) -> Array:
        """Return (D, 7) how the hand holds an object in the second half of a span."""
        spans = zip(self.tracks[name], first, last, expected, strict=True)
        return np.array([t.tool_in_object((a + b) // 2, b, held) for t, a, b, held in spans])

    def _as_taken(self, contact: Contact, lay: Array) -> Array:
        """Return where closing fingers slid an object to, as it then sits in the hand.

        That shows the grasp that was meant, where the tool itself came down askew.
        """
        tools, middles = (
            self._tools(contact.begins),
            (np.add(contact.begins, contact.ends) // 2).tolist(),
        )
        held = self._tools_in(contact.object, contact.begins, middles, compose(invert(lay), tools))
        taken = compose(tools, invert(held))
        twist = multiply(taken[:, 3:], conjugate(lay[:, 3:])) * [0, 0, 1, 1]
        turns = multiply(twist / np.linalg.norm(twist, axis=1, keepdims=True), lay[:, 3:])
        return np.c_[taken[:, :2], lay[:, 2], turns]


def _hardly_differ(poses: Array) -> bool:
    """Return whether (D, 7) poses differ by no more than a tracker's error may."""
    usual = typical(poses)
    metres = np.linalg.norm(poses[:, :3] - usual[:3], axis=1).max()
    return bool(metres < SAME_PLACE and angle_between(poses[:, 3:], usual[3:]).max() < FLIP)


def _level_unit(offsets: Array) -> Array:
    level = offsets[:, :3] * [1, 1, 0]
    return level / (np.linalg.norm(level, axis=1, keepdims=True) + 1e-12)


def _lingers(poses: Array, sample: int) -> bool:
    """Return whether the tool turns back or turns about near a sample, rather than passing by."""
    far = np.flatnonzero(np.linalg.norm(poses[:, :3] - poses[sample, :3], axis=1) > LINGERS_WITHIN)
    first, last = far[far < sample].max(initial=0), far[far > sample].min(initial=len(poses) - 1)
    part = poses[np.linspace(first, last, 20).astype(int)]
    return bool(arc_lengths(part)[-1] >= LINGERS_RATIO * np.linalg.norm(part[-1, :3] - part[0, :3]))
