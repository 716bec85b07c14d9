"""The part of training that needs no network: the roadmap, its corridor and the key poses."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from riem_lfd_ros.demonstrations.cleaning import Segment
from riem_lfd_ros.geometry.poses import Array, pose_distance
from riem_lfd_ros.learning import graph
from riem_lfd_ros.learning.alignment import consensus
from riem_lfd_ros.learning.key_poses import find_task
from riem_lfd_ros.planning.routes import RoadmapPlanner
from riem_lfd_ros.settings import PlanningSettings
from riem_lfd_ros.skill.model import KeyPoseSequence, Roadmap


class Structure(NamedTuple):
    """What the cleaned recordings show; `notes` are JSON values for the skill's `quality`."""

    roadmap: Roadmap
    task: KeyPoseSequence
    notes: dict[str, Any]


def find_structure(segments: list[Segment], settings: PlanningSettings) -> Structure:
    """Align the segments, link them, and find the key poses. Edges cost their pose distance."""
    poses = np.concatenate([segment.poses for segment in segments])
    starts = np.cumsum([0, *(len(segment.poses) for segment in segments)])
    means, slowness = consensus(segments, settings.corridor_radius)
    angle = float(np.radians(settings.corridor_degrees))
    pairs = graph.edges(poses, starts, settings.corridor_radius, angle)
    roadmap = Roadmap(poses, means, slowness, starts, pairs, np.zeros(len(pairs)))
    roadmap = with_metric(roadmap, pose_distance(*poses[pairs.T]), 1.0)
    task, dropped = find_task(segments, RoadmapPlanner(roadmap, roadmap.limits(settings), 1.0))
    return Structure(roadmap, task, {"dropped_pauses": dropped})


def with_metric(roadmap: Roadmap, lengths: Array, imitation_weight: float) -> Roadmap:
    """Return the roadmap with its edges costed by their (E,) lengths under a metric."""
    steps = pose_distance(*roadmap.consensus[roadmap.pairs.T])
    is_link = graph.are_links(roadmap.pairs, roadmap.segment_starts)
    return replace(roadmap, costs=graph.edge_costs(lengths, steps, is_link, imitation_weight))
