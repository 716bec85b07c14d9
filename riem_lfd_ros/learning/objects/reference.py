"""Carry every recording into one reference scene, so that one manifold serves them all."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.geometry.poses import Array, arc_lengths, continuous
from riem_lfd_ros.geometry.transforms import compose, invert, typical
from riem_lfd_ros.learning.objects.events import Event, find_events
from riem_lfd_ros.learning.objects.fingers import open_finger
from riem_lfd_ros.planning.kernels.geometry import IN_METRES
from riem_lfd_ros.planning.scene.blending import LEAST_RIGID, Station, blend, furthest_so_far
from riem_lfd_ros.planning.scene.kernels import carry, choose_turns
from riem_lfd_ros.settings import Settings
from riem_lfd_ros.skill.anchors import Anchor

RADIUS_STEP = 0.01
RADII = np.arange(LEAST_RIGID, 0.6, RADIUS_STEP)
RIGID_SCATTER = 0.006  # metres; recordings that scatter no more than this further out leave no room
THINNING = 0.003  # metres between the samples that the blend is worked out on


class ReferenceScene(NamedTuple):
    """Recordings as they would have gone in one scene, with their anchors.

    `objects` holds each object's pose in that scene. With no object that matters, the recordings
    are as they were, and there are no anchors.
    """

    demonstrations: list[Demonstration]
    anchors: tuple[Anchor, ...]
    objects: dict[str, Array]


def into_reference_scene(demos: Sequence[Demonstration], settings: Settings) -> ReferenceScene:
    """Find the anchors of some recordings, and carry them all into the scene of one.

    Raises:
        DemonstrationError: A recording lacks an object or a gripper action that the others have.
        SettingsError: The setting `anchors` names a place or an object that there is not.
    """
    if not (settings.training.anchors or any(demo.objects for demo in demos)):
        return ReferenceScene(list(demos), (), {})
    events = find_events(demos, settings.training.anchors)
    if not any(event.frame.object for event in events):
        return ReferenceScene(list(demos), (), _first_seen(demos[0]))
    chosen = _reference_recording(events)
    finger = open_finger(demos, events)
    anchors = [_anchor(event, chosen, finger) for event in events]
    arriving, leaving = _frames(events, anchors)
    for k, (before, after) in enumerate(pairwise(events)):
        if after.frame.follows:
            there = typical(
                _moved(
                    arriving[k + 1],
                    np.array([d.poses[s] for d, s in zip(demos, after.samples, strict=True)]),
                )
            )
            anchors[k + 1] = replace(anchors[k + 1], tool=there)
        parts = [
            d.poses[a : b + 1] for d, a, b in zip(demos, before.samples, after.samples, strict=True)
        ]
        retreat = _rigid_radius(parts, leaving[k], arriving[k + 1]) if k else 0.0
        approach = _rigid_radius([part[::-1] for part in parts], arriving[k + 1], leaving[k])
        anchors[k] = replace(anchors[k], retreat=retreat)
        anchors[k + 1] = replace(anchors[k + 1], approach=approach)
    frames = np.stack([leaving[:-1], arriving[1:]], axis=2)
    carried = [
        _carried(demo, [event.samples[d] for event in events], anchors, frames[:, d].copy())
        for d, demo in enumerate(demos)
    ]
    return ReferenceScene(carried, tuple(anchors), _first_seen(demos[chosen]))


def _first_seen(demo: Demonstration) -> dict[str, Array]:
    seen = {name: poses[np.isfinite(poses[:, 0])] for name, poses in demo.objects.items()}
    return {name: poses[0] for name, poses in seen.items() if len(poses)}


def _reference_recording(events: list[Event]) -> int:
    """Return the recording whose anchors lie furthest apart, so that no other loses detail."""
    tools = np.array([event.frame.seen.tools[:, :3] for event in events])
    chords = np.linalg.norm(np.diff(tools, axis=0), axis=2) + 1e-3
    blends = [not event.frame.follows for event in events[1:]]
    return int((chords / chords.max(1, keepdims=True))[blends].min(0).argmax())


def _anchor(event: Event, chosen: int, finger: Array) -> Anchor:
    """Return an event's anchor in the scene of the chosen recording."""
    frame, fit = event.frame, event.frame.agreement
    object_pose, held = frame.objects[chosen], frame.tools_in_carried[chosen]
    return Anchor(
        action=event.action,
        tool=compose(object_pose, compose(typical(fit.folded), held)),
        object=frame.object,
        follows=frame.follows,
        carried=event.carried,
        object_pose=object_pose,
        tool_in_carried=held,
        object_symmetry=fit.object_symmetry,
        effector_symmetry=fit.effector_symmetry,
        any_variant=event.any_variant,
        shown_objects=frame.seen.objects,
        shown_tools=frame.seen.tools,
        spread=fit.spread,
        certain=event.certain,
        finger=finger * (event.action in ("grasp", "release")),
    )


def _frames(events: list[Event], anchors: list[Anchor]) -> tuple[Array, Array]:
    """Return (events, D, 2, 7) the outer and inner poses that lead to the reference scene.

    One array is for the way to each event, and one for the way from it.
    """
    arriving, leaving = np.empty((2, len(events), len(events[0].samples), 2, 7))
    for k, (event, anchor) in enumerate(zip(events, anchors, strict=True)):
        if anchor.follows:
            arriving[k] = leaving[k] = leaving[k - 1]
            continue
        arriving[k, :, 0] = compose(anchor.object_pose, invert(event.frame.objects))
        arriving[k, :, 1] = compose(invert(event.frame.tools_in_carried), anchor.tool_in_carried)
        leaving[k] = arriving[k]
        if not anchor.carried or k == 0:
            hand = arriving[k, :, 1]
        elif anchor.action == "release":
            # The hand leaves along its own axes, however the part sat in it.
            tools = event.frame.seen.tools
            leaving[k, :, 0] = compose(_moved(arriving[k], tools), invert(compose(tools, hand)))
            leaving[k, :, 1] = hand
    return arriving, leaving


def _moved(frames: Array, poses: Array) -> Array:
    return compose(frames[:, 0], compose(poses, frames[:, 1]))


def _rigid_radius(parts: list[Array], own: Array, other: Array) -> float:
    """Return how far from an anchor the recordings still agree in its frame.

    Each of `parts` leads away from the anchor. `other` are the frames at their other end.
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


def _carried(
    demo: Demonstration, samples: list[int], anchors: list[Anchor], frames: Array
) -> Demonstration:
    """Return a recording in the reference scene, at the speeds that it had in its own."""
    # On thinned samples, noise and standing still add no progress.
    kept = np.union1d(samples, _thinned(demo.poses))
    places = np.searchsorted(kept, samples).tolist()
    stations = [Station(k, a.approach, a.retreat) for k, a in zip(places, anchors, strict=True)]
    blending = blend(demo.poses[kept], stations)
    choose_turns(frames, continuous(demo.poses[kept]), blending.spans)
    table = blending.at(np.interp(np.arange(len(demo.poses)), kept, np.arange(len(kept))))
    poses = continuous(carry(np.ascontiguousarray(demo.poses), table, frames))
    times = demo.times
    if times is not None:
        before, after = (
            np.diff(arc_lengths(path[kept])) + THINNING / 10 for path in (demo.poses, poses)
        )
        times = (
            times[0]
            + np.r_[0, np.cumsum(np.diff(times) * np.repeat(after / before, np.diff(kept)))]
        )
    return replace(demo, poses=poses, times=times, objects={}, times_are_seconds=True)


def _thinned(poses: Array) -> list[int]:
    """Return samples that lie `THINNING` or more apart."""
    points, kept = (continuous(poses) * IN_METRES).tolist(), [0]
    for k, point in enumerate(points):
        if math.dist(point, points[kept[-1]]) >= THINNING:
            kept.append(k)
    return kept
