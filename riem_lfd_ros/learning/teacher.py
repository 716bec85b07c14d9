"""The paths that the neural ODE learns from."""

import numpy as np
import torch
from torch import Tensor

from riem_lfd_ros.compiled import kernel
from riem_lfd_ros.demonstrations.alignment import partners
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.learning.manifold import jittered
from riem_lfd_ros.learning.optimiser import Track
from riem_lfd_ros.planning.kernels.geometry import (
    IN_METRES,
    Pose,
    keep_sign,
    row,
    separation,
    spread,
    travelled,
)
from riem_lfd_ros.planning.routes import TEACHING_ROOM, RoadmapPlanner, bent
from riem_lfd_ros.skill.spread import SAME_ROUTE_RADII

END_NOISE = 0.4  # of the corridor's half-width there, on each axis, at most
END_SHARE = 0.15  # of the endpoints lie on a demonstration's first or last pose, as requests do
LEAST_WEIGHT = 0.02


@kernel
def _nearest_on(segment: Array, pose: Pose) -> tuple[int, float]:
    index, least = 0, np.inf
    for i in range(len(segment)):
        distance = separation(row(segment, i), pose)[0]
        if distance < least:
            index, least = i, distance
    return index, least


def towards_like_segments(path: Array, segments: list[Array], radius: float, share: float) -> Array:
    """Average a path with the segments that follow it, each bent onto its ends.

    A segment through both ends weighs `share` of what the path does, and one further off less.
    """
    path = spread(path, travelled(path), len(path))
    start, goal = map(tuple, path[[0, -1]].tolist())
    total, weights = path, 1.0
    for segment in segments:
        (first, start_gap), (last, goal_gap) = (
            _nearest_on(segment, start),
            _nearest_on(segment, goal),
        )
        weight = share * np.exp(-(start_gap**2 + goal_gap**2) / (2 * radius**2))
        if weight > LEAST_WEIGHT:
            part = segment[first : last + 1] if first <= last else segment[last : first + 1][::-1]
            part = bent(part, start, goal)
            part = spread(part, travelled(part), len(path))
            if np.linalg.norm((part - path) * IN_METRES, axis=1).max() < SAME_ROUTE_RADII * radius:
                total, weights = total + weight * part, weights + weight
    mean = total / weights
    keep_sign(mean)
    return mean


def teacher_paths(routes: RoadmapPlanner, count: int, points: int, track: Track) -> Tensor:
    """Return (about `count`, `points`, 7) roadmap paths between random poses near the data."""
    roadmap, radius = routes.roadmap, routes.limits.radius
    ends = torch.tensor(np.r_[roadmap.segment_starts[:-1], roadmap.segment_starts[1:] - 1])
    nodes = torch.where(
        torch.rand(2 * count) < END_SHARE,
        ends[torch.randint(len(ends), (2 * count,))],
        torch.randint(len(roadmap.poses), (2 * count,)),
    )
    widths = torch.tensor(roadmap.half_widths[:, 0, -1:]).clamp(max=radius)
    noise = END_NOISE * widths[nodes] * torch.rand(2 * count, 1)
    nodes[:2], noise[:2] = torch.tensor([0, roadmap.segment_starts[1] - 1]), 0  # surely connected
    pairs = jittered(torch.tensor(roadmap.poses)[nodes], noise).reshape(count, 2, 7).tolist()
    segments = [roadmap.segments[k] for k in partners(len(roadmap.segments))]
    paths = []
    for k in track("Roadmap geodesics", count):
        start, goal = map(tuple, pairs[k])
        route = routes.nodes(start, goal)
        if len(route):
            path = routes.preferred(route, start, goal, TEACHING_ROOM)
            path = towards_like_segments(path, segments, radius, routes.imitation_weight)
            path = routes.inside(path, TEACHING_ROOM)
            paths.append(spread(path, travelled(path), points))
    return torch.tensor(np.array(paths), dtype=torch.float32)
