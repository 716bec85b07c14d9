"""Carry every recording into one reference scene, so that one manifold serves them all."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.demonstrations.findings import Finding
from riem_lfd_ros.geometry.poses import Array, arc_lengths, continuous
from riem_lfd_ros.geometry.transforms import compose, invert
from riem_lfd_ros.planning.kernels.geometry import IN_METRES
from riem_lfd_ros.planning.scene.blending import LEAST_RIGID, Station, blend, furthest_so_far
from riem_lfd_ros.planning.scene.kernels import carry, choose_turns
from riem_lfd_ros.settings import Settings
from riem_lfd_ros.skill.frames import TaskFrame
from riem_lfd_ros.skill.stages import Stage
from riem_lfd_ros.task.checks import objects as checks
from riem_lfd_ros.task.contacts import Contact, Tracks, find_contacts, shared_moves
from riem_lfd_ros.task.cuts import Cut, numbered, object_cuts
from riem_lfd_ros.task.fingers import open_finger
from riem_lfd_ros.task.frames import Fit, FrameFinder
from riem_lfd_ros.task.gripper import own_actions
from riem_lfd_ros.task.outcomes import learn_outcome
from riem_lfd_ros.task.tracks import detected, find_tracks

RADIUS_STEP = 0.01
RADII = np.arange(LEAST_RIGID, 0.6, RADIUS_STEP)
RIGID_SCATTER = 0.006  # metres; recordings that scatter no more than this further out leave no room
THINNING = 0.003  # metres between the samples that the blend is worked out on


class ReferenceScene(NamedTuple):
    """Recordings as they would have gone in one scene.

    Attributes:
        demonstrations: Those that can be learnt from. With no object that matters, as they were.
        cuts: The ends of their stages; none if no object matters.
        objects: Each object's pose in that scene.
        scenes: Where the objects lay when each of those recordings began.
        endings: (D, 3) where each recording leaves an object, by stage and object.
        findings: What was found wrong on the way.
    """

    demonstrations: list[Demonstration]
    cuts: Sequence[Cut] = ()
    objects: Mapping[str, Array] = {}
    scenes: Sequence[dict[str, Array]] = ()
    endings: Mapping[tuple[str, str], Array] = {}
    findings: Sequence[Finding] = ()

    @property
    def stages(self) -> list[Stage]:
        """The cuts' stages, which have no poses yet."""
        return [cut.stage for cut in self.cuts]


def into_reference_scene(demos: Sequence[Demonstration], settings: Settings) -> ReferenceScene:
    """Find the stages of some recordings, and carry them all into the scene of one.

    Raises:
        DemonstrationError: The objects' poses cannot be right, or a recording lacks an object or a
            grasp that the others have.
        SettingsError: The setting `anchors` names a place or an object that there is not.
    """
    if not (settings.training.anchors or any(demo.objects for demo in demos)):
        return ReferenceScene(list(demos))
    names = dict.fromkeys(name for demo in demos for name in demo.objects)
    seen = [name for name in names if all(len(detected(demo, name)) for demo in demos)]
    checks.check_detections(demos, list(names))
    tracks = {name: find_tracks(demos, name) for name in seen}
    checks.check_base_frame(tracks)
    shared = shared_moves(tracks)
    odd = shared.more | shared.fewer
    if 0 < len(odd) < len(demos):
        scene = into_reference_scene([x for d, x in enumerate(demos) if d not in odd], settings)
        faults = [checks.odd_moves(demos[d], name, d in shared.fewer) for d, name in odd.items()]
        return scene._replace(findings=[*faults, *scene.findings])

    actions = [own_actions(demo) for demo in demos]
    cuts = object_cuts(demos, find_contacts(tracks, shared.moves, actions), actions)
    found = FrameFinder(demos, tracks, settings.training.anchors).find(cuts)
    scenes = [{name: tracks[name][d].lying(0) for name in tracks} for d in range(len(demos))]
    if not any(fit and fit.object for _, fit in found):
        return ReferenceScene(list(demos), (), scenes[0])
    names_in_order = numbered([cut.stage.name for cut, _ in found])
    found = [
        (c.changed(name=name), fit) for (c, fit), name in zip(found, names_in_order, strict=True)
    ]
    return _Carrier(demos, tracks, found).scene(scenes)


class _Carrier:
    """Holds the cuts that have a frame, and each recording's way into the reference scene."""

    def __init__(
        self, demos: Sequence[Demonstration], tracks: Tracks, found: list[tuple[Cut, Fit | None]]
    ) -> None:
        self.demos, self.tracks, self.all_cuts = demos, tracks, [cut for cut, _ in found]
        self.cuts = [cut for cut, fit in found if fit]
        self.fits = [fit for _, fit in found if fit]
        self.samples = np.array([cut.in_all(demos) for cut in self.cuts])
        self.chosen = self._reference_recording()
        self.arriving, self.leaving = self._warps()

    def scene(self, scenes: list[dict[str, Array]]) -> ReferenceScene:
        frames, findings, stages, endings = self._frames(), list[Finding](), {}, {}
        for k, (cut, fit) in enumerate(zip(self.cuts, self.fits, strict=True)):
            expects = []
            for contact in cut.stops:
                tracks, outers = self.tracks[contact.object], self.arriving[k, :, 0]
                if learnt := learn_outcome(contact, tracks, self._left_until(contact), outers):
                    expects.append(learnt.outcome)
                    endings[cut.stage.name, contact.object] = learnt.endings
                    findings += checks.check_outcome(self.demos, cut, learnt.outcome, learnt.misses)
            stages[cut] = cut.changed(frame=frames[k], expects=tuple(expects))
            findings += checks.check_frame(self.demos, cut.stage, fit)
        findings += checks.check_count(self.demos)
        carried = [self._carried(d, frames) for d in range(len(self.demos))]
        cuts = [stages.get(cut, cut) for cut in self.all_cuts]
        objects = self._objects(scenes[self.chosen])
        return ReferenceScene(carried, cuts, objects, scenes, endings, findings)

    def _reference_recording(self) -> int:
        """Return the recording whose frames lie furthest apart, so that no other loses detail."""
        tools = np.array([fit.shown.tools[:, :3] for fit in self.fits])
        chords = np.linalg.norm(np.diff(tools, axis=0), axis=2) + 1e-3
        blends = [not fit.follows for fit in self.fits[1:]]
        return int((chords / chords.max(1, keepdims=True))[blends].min(0).argmax())

    def _warps(self) -> tuple[Array, Array]:
        """Return (cuts, D, 2, 7) the outer and inner poses that lead to the reference scene.

        One array is for the way to each cut, and one for the way from it.
        """
        arriving, leaving = np.empty((2, *self.samples.shape, 2, 7))
        for k, (cut, fit) in enumerate(zip(self.cuts, self.fits, strict=True)):
            if fit.follows:
                arriving[k] = leaving[k] = leaving[k - 1]
                continue
            held = fit.tools_in_effector
            arriving[k, :, 0] = compose(fit.objects[self.chosen], invert(fit.objects))
            arriving[k, :, 1] = compose(invert(held), held[self.chosen])
            leaving[k] = arriving[k]
            if not cut.stage.controlled:
                hand = arriving[k, :, 1]
            elif cut.stage.loads is False:
                # The hand leaves along its own axes, however the part sat in it.
                tools = fit.shown.tools
                leaving[k, :, 0] = compose(_moved(arriving[k], tools), invert(compose(tools, hand)))
                leaving[k, :, 1] = hand
        return arriving, leaving

    def _frames(self) -> list[TaskFrame]:
        approaches, retreats = [np.inf], []
        for k, (first, last) in enumerate(pairwise(self.samples)):
            parts = [d.poses[a : b + 1] for d, a, b in zip(self.demos, first, last, strict=True)]
            own, other = self.leaving[k], self.arriving[k + 1]
            retreats.append(_rigid_radius(parts, own, other) if k else 0.0)
            approaches.append(_rigid_radius([part[::-1] for part in parts], other, own))
        finger = open_finger(self.demos, self.tracks, self.cuts)
        return [
            TaskFrame(
                shown_tools=fit.shown.tools,
                shown_objects=fit.shown.objects,
                object=fit.object,
                line=fit.line,
                follows=fit.follows,
                object_pose=fit.objects[self.chosen],
                tool_in_effector=fit.tools_in_effector[self.chosen],
                object_symmetry=fit.agreement.object_symmetry,
                effector_symmetry=fit.agreement.effector_symmetry,
                any_variant=fit.any_variant,
                spread=fit.agreement.spread,
                finger=finger * (cut.stage.loads is not None),
                approach=approach,
                retreat=retreat,
            )
            for cut, fit, approach, retreat in zip(
                self.cuts, self.fits, approaches, [*retreats, np.inf], strict=True
            )
        ]

    def _objects(self, scene: dict[str, Array]) -> dict[str, Array]:
        """Return a recording's scene, with each object where its first frame takes it to lie."""
        objects, used = dict(scene), {""}
        for cut, fit in zip(self.cuts, self.fits, strict=True):
            if not (fit.line or fit.object in used):
                objects[fit.object] = fit.shown.objects[self.chosen]
            used |= {fit.object, *cut.stage.touches}
        return objects

    def _left_until(self, contact: Contact) -> list[int]:
        """Return where the task next moves a contact's object, or else where it ends."""
        own = [c for cut in self.cuts for c in cut.starts if c.object == contact.object]
        if later := own[own.index(contact) + 1 :]:
            return [move.begin for move in later[0].moves]
        return [len(demo.poses) - 1 for demo in self.demos]

    def _carried(self, d: int, frames: list[TaskFrame]) -> Demonstration:
        """Return a recording in the reference scene, at the speeds that it had in its own."""
        demo, samples = self.demos[d], self.samples[:, d]
        warps = np.stack([self.leaving[:-1, d], self.arriving[1:, d]], axis=1)
        # On thinned samples, noise and standing still add no progress.
        kept = np.union1d(samples, _thinned(demo.poses))
        places = np.searchsorted(kept, samples).tolist()
        stations = [Station(k, f.approach, f.retreat) for k, f in zip(places, frames, strict=True)]
        blending = blend(demo.poses[kept], stations)
        choose_turns(warps, continuous(demo.poses[kept]), blending.spans)
        table = blending.at(np.interp(np.arange(len(demo.poses)), kept, np.arange(len(kept))))
        poses = continuous(carry(np.ascontiguousarray(demo.poses), table, warps))
        times = demo.times
        if times is not None:
            before, after = (
                np.diff(arc_lengths(path[kept])) + THINNING / 10 for path in (demo.poses, poses)
            )
            steps = np.diff(times) * np.repeat(after / before, np.diff(kept))
            times = times[0] + np.r_[0, np.cumsum(steps)]
        # Wrenches belong to the recording's own scene, and are learnt from there.
        demo = replace(demo, objects={}, wrenches=None)
        return replace(demo, poses=poses, times=times, times_are_seconds=True)


def _moved(warps: Array, poses: Array) -> Array:
    return compose(warps[:, 0], compose(poses, warps[:, 1]))


def _rigid_radius(parts: list[Array], own: Array, other: Array) -> float:
    """Return how far from a cut the recordings still agree in its frame.

    Each of `parts` leads away from the cut. `other` are the frames at their other end.
    """

    def scatter(frames: Array, poses: list[Array]) -> float:
        positions = _moved(frames, np.array(poses))[:, :3]
        return float(np.linalg.norm(positions - np.median(positions, axis=0), axis=1).mean())

    tight = RIGID_SCATTER + scatter(own, [part[0] for part in parts])
    if scatter(other, [part[0] for part in parts]) < tight:
        return np.inf  # the two frames never moved apart
    reached, radius = [furthest_so_far(part[:, :3]) for part in parts], 0.0
    for radius in RADII:
        there = [
            part[np.searchsorted(far[:-1], radius)]
            for part, far in zip(parts, reached, strict=True)
        ]
        if scatter(own, there) > tight:
            break
    return max(float(radius - RADIUS_STEP), LEAST_RIGID)


def _thinned(poses: Array) -> list[int]:
    """Return samples that lie `THINNING` or more apart."""
    points, kept = (continuous(poses) * IN_METRES).tolist(), [0]
    for k, point in enumerate(points):
        if math.dist(point, points[kept[-1]]) >= THINNING:
            kept.append(k)
    return kept
