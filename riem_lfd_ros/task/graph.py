"""The graph of the demonstrations, and the flat coordinates that keep its distances."""

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import dijkstra

from riem_lfd_ros.compiled import kernel
from riem_lfd_ros.geometry.poses import Array, pose_distance
from riem_lfd_ros.planning.kernels.geometry import row, separation
from riem_lfd_ros.skill.arrays import Indices

MOST_LINKS = 8
LANDMARKS = 200
# A link was never demonstrated, so a route takes one only where it saves much.
LINK_COST = 2.5
# With full imitation, the share of a cost that is left to the path's own length.
LENGTH_SHARE = 0.3


@kernel
def _links(poses: Array, segment: Indices, longest: float, widest: float) -> Indices:
    """Join each node to the nearest node of other passes that come within both bounds."""
    count = len(poses)
    links, size = np.empty((count * MOST_LINKS, 2), np.int64), 0
    distance, passes = np.empty(count), np.empty(count, np.int64)
    for i in range(count):
        for j in range(count):
            distance[j] = np.inf
            if (
                abs(poses[i, 0] - poses[j, 0]) < longest
                and abs(poses[i, 1] - poses[j, 1]) < longest
            ):
                apart, angle = separation(row(poses, i), row(poses, j))
                if apart <= longest and angle <= widest:
                    distance[j] = apart
        found = 0
        for j in range(count):
            before = distance[j - 1] if j > 0 and segment[j - 1] == segment[j] else np.inf
            after = distance[j + 1] if j + 1 < count and segment[j + 1] == segment[j] else np.inf
            if j != i and distance[j] < before and distance[j] <= after:
                # Insertion sort, nearest first.
                k, found = found, found + 1
                while k > 0 and distance[passes[k - 1]] > distance[j]:
                    passes[k], k = passes[k - 1], k - 1
                passes[k] = j
        for k in range(min(found, MOST_LINKS)):
            # Of many passes take near ones, and far ones too, so that no crowd is cut off.
            rank = k + int((k / (MOST_LINKS - 1)) ** 3 * max(found - MOST_LINKS, 0))
            links[size, 0], links[size, 1] = min(i, passes[rank]), max(i, passes[rank])
            size += 1
    return links[:size]


def edges(poses: Array, segment_starts: Indices, radius: float, angle: float) -> Indices:
    """Return the (E, 2) edges: along each segment, and links whose middle lies in the corridor."""
    segment = np.repeat(np.arange(len(segment_starts) - 1), np.diff(segment_starts))
    onward = np.flatnonzero(segment[1:] == segment[:-1])
    links = _links(poses, segment, 2 * radius, 2 * angle)
    return np.unique(np.r_[np.c_[onward, onward + 1], links], axis=0)


def edge_costs(lengths: Array, consensus_steps: Array, is_link: Array, imitation: float) -> Array:
    """Return costs from each edge's length under the metric and the progress of the consensus."""
    imitating = np.where(is_link, LINK_COST, 1.0) * (LENGTH_SHARE * lengths + consensus_steps)
    return (1 - imitation) * lengths + imitation * imitating


def landmark_distances(poses: Array, pairs: Indices) -> tuple[Indices, Array]:
    """Return evenly chosen nodes, and the (L, N) distances on the graph from each to all."""
    landmarks = np.unique(np.linspace(0, len(poses) - 1, LANDMARKS).astype(np.int64))
    lengths = pose_distance(poses[pairs[:, 0]], poses[pairs[:, 1]]) + 1e-9
    graph = coo_matrix((lengths, pairs.T), shape=(len(poses), len(poses)))
    distances = dijkstra(graph.tocsr(), directed=False, indices=landmarks)
    apart = np.isinf(distances)
    if apart.any():
        distances[apart] = pose_distance(poses[landmarks, None], poses)[apart]
    return landmarks, distances


def isomap(landmarks: Indices, distances: Array, size: int) -> Array:
    """Return (N, size) coordinates by multidimensional scaling on the landmarks."""
    squares = distances[:, landmarks] ** 2
    centring = np.eye(len(landmarks)) - 1 / len(landmarks)
    values, vectors = np.linalg.eigh(-0.5 * centring @ squares @ centring)
    values, vectors = values[: -size - 1 : -1], vectors[:, : -size - 1 : -1]
    # An eigenvector's sign is arbitrary; fix it, so that rounding cannot mirror the result.
    vectors = vectors * np.where(np.linspace(1, 2, len(vectors)) ** 4 @ vectors < 0, -1, 1)
    projection = vectors / np.sqrt(np.maximum(values, 1e-3 * values[0]))
    return -0.5 * (distances**2 - squares.mean(1, keepdims=True)).T @ projection
