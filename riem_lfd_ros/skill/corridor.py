"""A skill's corridor and variants, for people to look at."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from riem_lfd_ros.demonstrations.alignment import in_metres
from riem_lfd_ros.geometry.poses import Array, arc_lengths
from riem_lfd_ros.skill.arrays import Indices
from riem_lfd_ros.skill.model import Model

TIGHT_WIDTH = 0.003  # metres of half-width
SHORTEST_STRETCH = 0.01
RINGS, RING_POINTS = 60, 17


class CrossSections(NamedTuple):
    """The corridor across one variant's consensus: an ellipse at each of N places.

    Attributes:
        poses: (N, 7) the consensus.
        axes: (N, 2, 3) the ellipse's unit axes in the base frame, the narrow one first.
        half_widths: (N, 2) metres along them, with the settings' least and greatest applied.
        half_angles: (N,) radians that the tool may turn about its freest axis.
        legs: (N,) the key pose that each place follows, or −1 on a broken recording.
    """

    poses: Array
    axes: Array
    half_widths: Array
    half_angles: Array
    legs: Indices


class TightStretch(NamedTuple):
    """A part of the whole skill where the corridor is at most `TIGHT_WIDTH` to a side.

    Attributes:
        after: The key pose before it begins.
        before: The key pose at or after its end.
        poses: (M, 7) the consensus along it.
        length: Its metres of pose distance.
        half_width: The median metres, the narrow way.
        all_round: Whether it is tight every way, as in a hole, or one way, as on a board.
    """

    after: str
    before: str
    poses: Array
    length: float
    half_width: float
    all_round: bool


def _sections(model: Model, nodes: Indices) -> CrossSections:
    roadmap, settings = model.roadmap, model.settings.planning
    poses = roadmap.consensus[nodes]
    least = model.task.widened(roadmap.least_widths, settings.widen)[nodes]
    least = np.maximum(least, settings.min_corridor_radius)
    widths = np.maximum(roadmap.half_widths[nodes, 0], least[:, None])
    axes = roadmap.axes[nodes, 0] @ Rotation.from_quat(poses[:, 3:]).inv().as_matrix()
    heading = np.gradient(poses[:, :3], axis=0) + 1e-12
    # The ellipsoid's shadow on the plane across the path.
    plane = np.linalg.svd(heading[:, None])[2][:, 1:]
    turns, half_widths, _ = np.linalg.svd(plane @ (axes * widths[..., None]).transpose(0, 2, 1))
    widest = np.radians(settings.corridor_degrees)
    angles = np.maximum(roadmap.half_widths[nodes, 1, 2], widest * least / settings.corridor_radius)
    return CrossSections(
        poses,
        (turns.transpose(0, 2, 1) @ plane)[:, ::-1],
        np.minimum(half_widths[:, ::-1], settings.corridor_radius),
        np.minimum(angles, widest),
        model.task.legs_of(nodes),
    )


def cross_sections(model: Model) -> list[CrossSections]:
    """Return the corridor along each variant, the fixed one first, or else each segment."""
    marks = model.task.marks
    ends = [(marks[v.rows[0], 0], marks[v.rows[0], -1] + 1) for v in model.task.variants]
    return [
        _sections(model, np.arange(*end)) for end in ends or pairwise(model.roadmap.segment_starts)
    ]


def tight_stretches(model: Model) -> list[TightStretch]:
    """Return the tight stretches of the whole skill, in order."""
    if not model.task.variants:
        return []
    sections, names = cross_sections(model)[0], [key.name for key in model.task.stages]
    arc, widths, found = arc_lengths(sections.poses), sections.half_widths, []
    changes = np.flatnonzero(np.diff(np.r_[False, widths[:, 0] <= TIGHT_WIDTH, False]))
    for first, end in changes.reshape(-1, 2):
        length = float(arc[end - 1] - arc[first])
        if length >= SHORTEST_STRETCH:
            narrow, wide = np.median(widths[first:end], axis=0).tolist()
            keys = names[sections.legs[first]], names[sections.legs[end - 2] + 1]
            poses = sections.poses[first:end]
            found.append(TightStretch(*keys, poses, length, narrow, wide <= TIGHT_WIDTH))
    return found


def narrowest_at(model: Model, poses: Array) -> Array:
    """Return the metres of half-width, the narrow way, at the places nearest to (N, 7) poses."""
    sections = cross_sections(model)
    places = in_metres(np.concatenate([part.poses for part in sections]))
    tree = KDTree(np.r_[places, places * np.repeat([1, -1], [3, 4])])
    widths = np.concatenate([part.half_widths[:, 0] for part in sections])
    return np.asarray(widths[tree.query(in_metres(poses))[1] % len(places)])


def corridor_rings(model: Model) -> Array:
    """Return (R, P, 3) closed rings: the corridor's cross-sections, evenly along each variant."""
    sections, rings = cross_sections(model), []
    angles = np.linspace(0, 2 * np.pi, RING_POINTS)
    circle, count = np.c_[np.cos(angles), np.sin(angles)], max(2, RINGS // len(sections))
    for part in sections:
        arc = arc_lengths(part.poses)
        rows = np.unique(np.searchsorted(arc, np.linspace(0, arc[-1], count)))
        radii = part.half_widths[rows, :, None] * part.axes[rows]
        rings.append(part.poses[rows, None, :3] + circle @ radii)
    return np.concatenate(rings)
