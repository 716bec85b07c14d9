"""The part of training that needs no network: the roadmap, its corridor and the key poses."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from riem_lfd_ros.demonstrations.cleaning import Segment
from riem_lfd_ros.demonstrations.task_actions import find_task_actions
from riem_lfd_ros.geometry.poses import Array, pose_distance
from riem_lfd_ros.learning import graph
from riem_lfd_ros.learning.key_poses import find_key_poses
from riem_lfd_ros.learning.variants import find_variants
from riem_lfd_ros.planning.routes import RoadmapPlanner
from riem_lfd_ros.settings import PlanningSettings
from riem_lfd_ros.skill import spread
from riem_lfd_ros.skill.model import KeyPoseSequence, Roadmap, are_links


class Structure(NamedTuple):
    """What the cleaned recordings show; `notes` are JSON values for the skill's `quality`."""

    roadmap: Roadmap
    task: KeyPoseSequence
    notes: dict[str, Any]


def find_structure(segments: list[Segment], settings: PlanningSettings) -> Structure:
    """Align the segments, link them, and find the key poses. Edges cost their pose distance."""
    paths, whole = [s.poses for s in segments], [k for k, s in enumerate(segments) if s.whole]
    actions = find_task_actions([segments[k].demonstration for k in whole])
    radius = settings.corridor_radius
    alignments, variants, start_chooses = find_variants(segments, actions, radius)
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
        task = KeyPoseSequence((), np.zeros((0, 0), np.int64), (), False)
        return Structure(roadmap, task, {"dropped_pauses": []})
    routes = RoadmapPlanner(roadmap, roadmap.limits(settings), 1.0)
    keys, marks, dropped = find_key_poses(segments, routes, variants, actions)
    task = KeyPoseSequence(keys, marks, variants, start_chooses)
    task.widened(roadmap.least_widths, settings.widen)  # refuses a wrong name before the long part
    return Structure(roadmap, task, {"dropped_pauses": dropped})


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
