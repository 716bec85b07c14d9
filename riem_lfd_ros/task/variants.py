"""Tell apart the recordings that differ on purpose, so that no plan takes their middle."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from riem_lfd_ros.demonstrations.alignment import misses, partners
from riem_lfd_ros.demonstrations.cleaning import Segment
from riem_lfd_ros.geometry.poses import Array, pose_distance, resample
from riem_lfd_ros.skill.model import Variant
from riem_lfd_ros.skill.spread import (
    CLEAR_RATIO,
    Alignment,
    align,
    companions,
    group_labels,
    scatter_of,
)
from riem_lfd_ros.task.cuts import Cut

# Two places to grasp or release are two across a gap of the first many metres, if that is clear
# beside the gaps within them, and across the second in any case.
CLEAR_ACTION_GAP, WIDEST_ACTION_GAP = 0.01, 0.03
SCATTER_RATIO = 5.0  # the second grows to this many times what the recordings scatter anyway
COMPARED_POSES = 150


class Grouping(NamedTuple):
    """Each segment's alignment, and the fields of `TaskModel` that have these names."""

    alignments: list[Alignment]
    variants: tuple[Variant, ...]
    start_chooses: bool


def find_variants(segments: list[Segment], cuts: list[Cut], radius: float) -> Grouping:
    """Align the segments, and group the unbroken ones, whose `cuts` are given."""
    paths, whole = [s.poses for s in segments], [k for k, s in enumerate(segments) if s.whole]
    alignments = [align(paths, number, radius) for number in range(len(segments))]
    places = action_groups(segments, whole, cuts, scatter_of(alignments[0].poses))
    together, start_together = [], []
    for alignment in alignments:
        start_together += companions(alignment, slice(1))
        keep_apart(alignment, places)
        together += companions(alignment)
    variants = _variants([segments[k] for k in whole], group_labels(together, whole))
    return Grouping(alignments, variants, len(set(group_labels(start_together, whole))) > 1)


def _groups(poses: Array, scatter: float) -> np.ndarray:
    """Return a label for each of the (M, 7) places of one gripper action."""
    apart = pose_distance(poses[:, None], poses)
    gaps = np.sort(minimum_spanning_tree(apart + 1e-12).data)
    clear = gaps[1:] > np.maximum(CLEAR_ACTION_GAP, CLEAR_RATIO * gaps[:-1])
    # A clear gap needs most recordings to lie close to another.
    clear[: (len(poses) - 1) // 2 - 1 if len(poses) > 2 else 0] = False
    cut = min([max(WIDEST_ACTION_GAP, SCATTER_RATIO * scatter), *gaps[1:][clear]])
    return np.asarray(connected_components(apart < cut - 1e-9, directed=False)[1])


def action_groups(
    segments: list[Segment], whole: list[int], cuts: list[Cut], scatter: float
) -> list[dict[int, tuple[int, int]]]:
    """Return for each gripper action, by segment, its pose's index and the label of its place."""
    found = []
    for cut in (cut for cut in cuts if cut.stage.loads is not None):
        samples = {whole[row]: sample for row, sample in cut.samples.items()}
        poses = np.array([segments[k].demonstration.poses[i] for k, i in samples.items()])
        labels = _groups(poses, scatter)
        found.append(
            {
                k: (segments[k].index_of(sample), int(label))
                for (k, sample), label in zip(samples.items(), labels, strict=True)
            }
        )
    return found


def keep_apart(alignment: Alignment, actions: Iterable[dict[int, tuple[int, int]]]) -> None:
    """Mark in an alignment the partners that work the gripper at another place."""
    for groups in actions:
        if own := groups.get(int(alignment.segments[0])):
            for row, k in enumerate(alignment.segments.tolist()):
                alignment.joined[row, own[0]] &= groups.get(k, own)[1] == own[1]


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
