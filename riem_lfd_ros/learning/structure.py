"""The part of training that needs no network: the roadmap, its corridor and the key poses."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from riem_lfd_ros.demonstrations.alignment import misses, partners
from riem_lfd_ros.demonstrations.cleaning import Segment
from riem_lfd_ros.demonstrations.task_actions import find_task_actions
from riem_lfd_ros.geometry.poses import Array, pose_distance, resample
from riem_lfd_ros.learning import graph
from riem_lfd_ros.learning.key_poses import find_key_poses
from riem_lfd_ros.learning.variants import action_groups, keep_apart
from riem_lfd_ros.planning.routes import RoadmapPlanner
from riem_lfd_ros.settings import PlanningSettings
from riem_lfd_ros.skill import spread
from riem_lfd_ros.skill.model import KeyPoseSequence, Roadmap, Variant, are_links

COMPARED_POSES = 150


class Structure(NamedTuple):
    """What the cleaned recordings show; `notes` are JSON values for the skill's `quality`."""

    roadmap: Roadmap
    task: KeyPoseSequence
    notes: dict[str, Any]


def find_structure(segments: list[Segment], settings: PlanningSettings) -> Structure:
    """Align the segments, link them, and find the key poses. Edges cost their pose distance."""
    paths, whole = [s.poses for s in segments], [k for k, s in enumerate(segments) if s.whole]
    actions = find_task_actions([segments[k].demonstration for k in whole])
    places, radius = action_groups(segments, whole, actions), settings.corridor_radius
    parts, slowness, together, start_together = [], [], [], []
    for number in range(len(segments)):
        alignment = spread.align(paths, number, radius)
        start_together += spread.companions(alignment, slice(1))
        keep_apart(alignment, places)
        together += spread.companions(alignment)
        weights = spread.route_weights(alignment)
        parts.append(spread.spread_along(alignment, weights))
        slowness.append(_slowness(segments, alignment, weights))
    variants = _variants([segments[k] for k in whole], spread.group_labels(together, whole))
    start_chooses = len(set(spread.group_labels(start_together, whole))) > 1

    poses, starts = np.concatenate(paths), np.cumsum([0, *map(len, paths)])
    pairs = graph.edges(poses, starts, radius, float(np.radians(settings.corridor_degrees)))
    corridor = spread.joined_spread(parts)
    roadmap = Roadmap(
        poses=poses,
        slowness=_with_usual(np.concatenate(slowness)),
        segment_starts=starts,
        pairs=pairs,
        costs=np.zeros(len(pairs)),
        link_widths=spread.link_widths(poses, corridor, starts, pairs),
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


def _variants(segments: list[Segment], labels: np.ndarray) -> tuple[Variant, ...]:
    """Return the groups of unbroken segments: the largest first, and of equals the most typical."""
    paths = [resample(segment.poses, COMPARED_POSES) for segment in segments]

    def by_likeness(rows: np.ndarray) -> list[int]:
        compared = rows[partners(len(rows))].tolist()
        apart = {i: sum(misses(paths[i], paths[j])[1].mean() for j in compared) for i in compared}
        return sorted(rows.tolist(), key=lambda row: apart.get(row, np.inf))

    groups = [by_likeness(np.flatnonzero(labels == label)) for label in np.unique(labels)]
    order = by_likeness(np.array([rows[0] for rows in groups], dtype=np.int64))
    groups.sort(key=lambda rows: (-len(rows), order.index(rows[0])))
    return tuple(
        Variant(tuple(rows), tuple(Path(segments[row].demonstration.name).name for row in rows))
        for rows in groups
    )


def with_metric(roadmap: Roadmap, lengths: Array, imitation_weight: float) -> Roadmap:
    """Return the roadmap with its edges costed by their (E,) lengths under a metric."""
    steps = pose_distance(*roadmap.consensus[roadmap.pairs.T])
    is_link = are_links(roadmap.pairs, roadmap.segment_starts)
    return replace(roadmap, costs=graph.edge_costs(lengths, steps, is_link, imitation_weight))
