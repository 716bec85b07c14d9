"""A skill's corridor for planning, and how it moves to meet an end that lies off it."""

from dataclasses import replace
from typing import cast

import numpy as np

from riem_lfd_ros.geometry.poses import METRES_PER_RADIAN, Array, angle_between, pose_distance
from riem_lfd_ros.planning.kernels.cells import filled, joined_up, room_for, shifted
from riem_lfd_ros.planning.kernels.corridor import end_cell, nearest, way_in
from riem_lfd_ros.planning.kernels.geometry import Pose, facing, quotient
from riem_lfd_ros.planning.kernels.search import costs_to_go, entry_costs
from riem_lfd_ros.skill.arrays import (
    ANGLE_GAIN,
    ARC,
    CENTRE,
    GAINS,
    NODE,
    RADIUS_GAIN,
    RECORDED_DEPTH,
    Corridor,
    Edges,
    Indices,
    Limits,
)
from riem_lfd_ros.skill.model import Model, Roadmap
from riem_lfd_ros.slices import pause

ENTRY_ROOM = 0.0003  # metres from a thin side, at which an end that lay outside enters
# Half-widths in metres: an offset has no room up to the first, and enough from the second.
NO_ROOM, FULL_ROOM = 0.003, 0.008
FADE_LENGTH = 4.0  # times the offset, of path with room
NEAR_KEY_POSE = 0.025  # metres, within which nothing fades for lack of other room
LAST_RESORT = 0.01  # of room everywhere, for an offset that must be gone by the other end
OPENED_METRES = 0.015


def corridor_of(roadmap: Roadmap, limits: Limits) -> Corridor:
    """Return the table of cells that the kernels read."""
    r = roadmap
    notes = r.slowness, r.smoothing, r.lowest, r.least_widths
    return filled(r.poses, r.consensus, r.axes, r.half_widths, notes, r.segment_starts, limits)


def widened(model: Model) -> Roadmap:
    """Return a skill's roadmap, with the setting `widen` applied."""
    roadmap, widen = model.roadmap, model.settings.planning.widen
    if not widen:
        return roadmap
    return replace(roadmap, least_widths=model.task.widened(roadmap.least_widths, widen))


def entry(corridor: Corridor, pose: Pose) -> tuple[int, Pose]:
    """Return a cell, and the pose itself if it lies inside, or else the nearest one that does."""
    cell = end_cell(corridor, pose)
    return (cell, pose) if cell >= 0 else way_in(corridor, pose, RECORDED_DEPTH, ENTRY_ROOM)


class Offsets:
    """Moves the corridor onto an end that lies off it.

    The offset stays constant through a tight stretch, and fades where there is room for it.
    """

    def __init__(self, model: Model, corridor: Corridor, edges: Edges) -> None:
        self.corridor, self.edges, self.starts = corridor, edges, model.roadmap.segment_starts
        self.sources = np.repeat(np.arange(len(corridor.cells)), np.diff(edges.first))
        self.midway = self._midway(model)

    def _midway(self, model: Model) -> Array:
        """Return for each node how far, from 0 to 1, it belongs to the middle of its leg."""
        arc = self.corridor.cells[:, ARC]
        bounds = np.unique(np.r_[model.task.marks.ravel(), self.starts[:-1], self.starts[1:] - 1])
        leg = np.searchsorted(bounds, np.arange(len(arc))).clip(1, None)
        before, after = arc - arc[bounds[leg - 1]], arc[bounds[leg]] - arc
        far, half = np.minimum(before, after), (before + after) / 2
        return np.clip((far - np.maximum(half / 2, NEAR_KEY_POSE)) / (half / 4 + 1e-9), 0, 1)

    def onto(self, start: Pose, goal: Pose, from_tool: bool) -> Corridor:
        """Return a corridor that holds the goal, and the start too unless that is the tool's."""
        pause()
        corridor = self.corridor
        ends = [(goal, start)] if from_tool else [(goal, start), (start, goal)]
        for end, other in ends:
            cell, inside = entry(self.corridor, end)
            if inside is not end:
                offset = quotient(end, facing(inside, end))
                shares = self._shares(cell, inside, offset, other, from_tool)
                pause()
                corridor = shifted(corridor, self.starts, offset, shares)
        for end, _ in ends:
            if end_cell(corridor, end) < 0:
                pause()
                corridor = _opened(corridor, self.starts, end)
        return corridor

    def _room_from(self, cell: int, pose: Pose, room: Array) -> Array:
        """Return for each node the metres of room between it and a pose in a cell."""
        pause()
        edges, exits = self.edges, entry_costs(self.corridor, pose)
        exits = np.where(
            np.isfinite(exits), room * pose_distance(self._centres, self._centres[cell]), np.inf
        )
        costs = edges.distance * (room[self.sources] + room[edges.target]) / 2
        found = costs_to_go(edges._replace(cost=costs), exits, np.full(len(room), np.inf))[0]
        return np.maximum(found - found[min(cell + 1, self._last_of(cell))], 0)

    @property
    def _centres(self) -> Array:
        return self.corridor.cells[:, CENTRE : CENTRE + 7]

    def _last_of(self, cell: int) -> int:
        return int(self.starts[np.searchsorted(self.starts, cell, "right")] - 1)

    def _shares(self, cell: int, inside: Pose, offset: Pose, other: Pose, is_tool: bool) -> Array:
        """Return each node's share of an end's offset. Only the tool can start with some of it."""
        size = float(pose_distance(np.array(offset), np.eye(7)[6]))
        there, within = entry(self.corridor, other)
        ends = [there, min(there + 1, self._last_of(there))]
        shown = np.clip(
            (room_for(self.corridor.cells, offset) - NO_ROOM) / (FULL_ROOM - NO_ROOM), 0, 1
        )
        for room in (shown, np.maximum(shown, self.midway + (0 if is_tool else LAST_RESORT))):
            used = self._room_from(cell, inside, room)
            span = float(used[ends].min())
            if span >= size:
                break
        if is_tool:
            # A replan in mid-fade goes on with the share that the tool has.
            if within is not other:
                own = np.array(quotient(other, cast(Pose, tuple(self._centres[there].tolist()))))
                scale = np.repeat([1, 2 * METRES_PER_RADIAN * np.sign(own[6])], 3)
                share = np.clip(
                    (own[:6] * scale) @ (np.array(offset[:6]) * np.abs(scale)) / size**2, 0, 1
                )
                span /= max(0.5 - np.sin(np.arcsin(2 * share - 1) / 3), 1e-9)
            span = max(span, size)
        faded = np.minimum(used / max(min(span, FADE_LENGTH * size), 1e-12), 1)
        return 1 - faded**2 * (3 - 2 * faded)


def _opened(corridor: Corridor, starts: Indices, pose: Pose) -> Corridor:
    """Return the corridor widened around a pose, for two ends too near to move it to both."""
    cells, here = corridor.cells.copy(), np.array(pose)
    nodes = cells[:, NODE : NODE + 7]
    near = np.flatnonzero(pose_distance(nodes, here) <= nearest(corridor, pose)[1] + OPENED_METRES)
    for columns, needed in (
        (range(GAINS, GAINS + 6), pose_distance(cells[near, CENTRE : CENTRE + 7], here)),
        ([RADIUS_GAIN], pose_distance(nodes[near], here)),
        ([ANGLE_GAIN], METRES_PER_RADIAN * angle_between(nodes[near, 3:], here[3:])),
    ):
        block = np.ix_(near, np.array(columns))
        cells[block] = np.minimum(cells[block], RECORDED_DEPTH / (needed[:, None] + 1e-12))
    joined = joined_up(cells, starts, corridor.radius, corridor.angle)
    return joined._replace(stretch=joined.stretch + nearest(corridor, pose)[1] + OPENED_METRES)
