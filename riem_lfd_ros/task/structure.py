"""The part of training that needs no network: the roadmap, its corridor and the key poses."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from riem_lfd_ros.demonstrations.cleaning import Segment
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import Array, pose_distance
from riem_lfd_ros.planning.routes import RoadmapPlanner
from riem_lfd_ros.planning.scene.blending import STRETCH, WEIGHT
from riem_lfd_ros.planning.scene.layout import Layout
from riem_lfd_ros.settings import PlanningSettings
from riem_lfd_ros.skill import spread
from riem_lfd_ros.skill.model import Model, Roadmap, TaskModel, are_links
from riem_lfd_ros.task import graph
from riem_lfd_ros.task.cuts import Cut, gripper_cuts
from riem_lfd_ros.task.key_poses import find_key_poses
from riem_lfd_ros.task.reference import ReferenceScene
from riem_lfd_ros.task.variants import find_variants

BLEND_ROOM = 0.02  # metres of half-width between two frames that moved apart in the recordings
FULL_ROOM_WEIGHT = 0.1


class Structure(NamedTuple):
    """What the cleaned recordings show; `notes` are JSON values for the skill's `quality`."""

    roadmap: Roadmap
    task: TaskModel
    notes: dict[str, Any]


def whole_cuts(segments: list[Segment], scene: ReferenceScene | None) -> list[Cut]:
    """Return the cuts of the unbroken segments: the scene's, or else the gripper's.

    Raises:
        DemonstrationError: They work the gripper differently, or a task with objects has none.
    """
    whole = [segment.demonstration for segment in segments if segment.whole]
    if scene is None or not scene.cuts:
        return gripper_cuts(whole)
    if not whole:
        raise DemonstrationError(
            "a tracking jump or a gap breaks every recording, so the way from one object to the "
            "next is unknown; record one that is whole"
        )
    by_name = {demo.name: d for d, demo in enumerate(scene.demonstrations)}
    numbers, cuts = [by_name[demo.name] for demo in whole], []
    for cut in scene.cuts:
        samples = {row: cut.samples[d] for row, d in enumerate(numbers) if d in cut.samples}
        everywhere = cut.in_all(scene.demonstrations)
        cuts.append(replace(cut, samples=samples or {0: everywhere[numbers[0]]}))
    return cuts


def find_structure(
    segments: list[Segment], settings: PlanningSettings, scene: ReferenceScene | None = None
) -> Structure:
    """Align the segments, link them, and find the key poses. Edges cost their pose distance."""
    paths, whole = [s.poses for s in segments], [k for k, s in enumerate(segments) if s.whole]
    cuts, radius = whole_cuts(segments, scene), settings.corridor_radius
    alignments, variants, start_chooses = find_variants(segments, cuts, radius)
    parts, slowness = [], []
    for alignment in alignments:
        weights = spread.route_weights(alignment)
        parts.append(spread.spread_along(alignment, weights))
        slowness.append(_slowness(segments, alignment, weights))

    poses, starts = np.concatenate(paths), np.cumsum([0, *map(len, paths)])
    pairs = graph.edges(poses, starts, radius, float(np.radians(settings.corridor_degrees)))
    corridor = spread.joined_spread(parts)
    roadmap = Roadmap(
        poses=poses,
        slowness=_with_usual(np.concatenate(slowness)),
        segment_starts=starts,
        pairs=pairs,
        costs=np.zeros(len(pairs)),
        link_widths=spread.link_widths(poses, corridor, starts, pairs, radius),
        progress=spread.progress_along(paths, whole[variants[0].rows[0]] if whole else 0),
        lowest=np.full(len(poses), poses[:, 2].min()),
        least_widths=np.zeros(len(poses)),
        **corridor._asdict(),
    )
    roadmap = with_metric(roadmap, pose_distance(*poses[pairs.T]), 1.0)
    if not whole:
        task = TaskModel((), np.zeros((0, 0), np.int64), (), False)
        return Structure(roadmap, task, {"dropped_pauses": []})
    routes = RoadmapPlanner(roadmap, roadmap.limits(settings), 1.0)
    keys, marks, dropped = find_key_poses(segments, routes, variants, cuts)
    task = TaskModel(keys, marks, variants, start_chooses)
    task.widened(roadmap.least_widths, settings.widen)  # refuses a wrong name before the long part
    return Structure(roadmap, task, {"dropped_pauses": dropped})


def with_transit_room(model: Model) -> Model:
    """Widen the corridor in transits, whose spread the reference scene hides."""
    if not model.task.objects:
        return model
    layout = Layout(model, ())
    rows, moved = layout.node_rows, np.array([a.stage.motion for a in layout.anchorings[1:]])
    share = np.minimum(rows[:, WEIGHT], 1 - rows[:, WEIGHT]) / FULL_ROOM_WEIGHT
    room = BLEND_ROOM * np.minimum(share, 1) * (moved == "transit")[rows[:, STRETCH].astype(int)]
    least = np.maximum(model.roadmap.least_widths, room)
    return replace(model, roadmap=replace(model.roadmap, least_widths=least))


def _slowness(segments: list[Segment], alignment: spread.Alignment, weights: Array) -> Array:
    """Return the median slowness of the timed recordings on a segment's route; 0 if it has none."""
    aligned = np.array(
        [
            np.interp(at, np.arange(len(segments[k].poses)), segments[k].slowness)
            for k, at in zip(alignment.segments, alignment.places, strict=True)
        ]
    )
    known = np.ma.masked_where((weights < 0.5) | (aligned == 0), aligned)
    return np.asarray(np.ma.median(known, axis=0).filled(0.0))


def _with_usual(slowness: Array) -> Array:
    known = slowness > 0
    return np.where(known, slowness, np.median(slowness[known])) if known.any() else slowness


def with_metric(roadmap: Roadmap, lengths: Array, imitation_weight: float) -> Roadmap:
    """Return the roadmap with its edges costed by their (E,) lengths under a metric."""
    steps = pose_distance(*roadmap.consensus[roadmap.pairs.T])
    is_link = are_links(roadmap.pairs, roadmap.segment_starts)
    return replace(roadmap, costs=graph.edge_costs(lengths, steps, is_link, imitation_weight))
