"""Bend the transits of a placed task round what is known to be there.

A transit changes over from one frame to the next, through space that nobody showed. Only that part
is bent: the way out before it and the way in after it stay as they were shown.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.tool_shapes import (
    ANY_WIDTH,
    load_radius,
    sphere_centres,
    tool_point,
    tool_spheres,
)
from riem_lfd_ros.planning.clearance import Clearances
from riem_lfd_ros.planning.hand import hand_spans
from riem_lfd_ros.planning.scene.bending import (
    bend,
    shifts_over_balls,
    shifts_round_axis,
    shifts_to_clear,
)
from riem_lfd_ros.planning.scene.neighbours import neighbours, radius_of
from riem_lfd_ros.planning.scene.placing import Placement
from riem_lfd_ros.settings import WIDEST_CORRIDOR, Widening
from riem_lfd_ros.skill.frames import UP
from riem_lfd_ros.skill.model import Model

BASE_ROOM = 0.3  # metres from the base's axis, unless the task itself goes nearer
# Within these metres of a higher key pose, the tool is this far above it, or about as shown.
NEAR_LEVEL, ABOVE_LEVEL, AS_SHOWN = 0.25, 0.05, 0.015
SPARE_GAP = 0.01  # metres beyond the margin, for the path between two of its poses
LEAST_BEND = 0.001  # metres
LEAST_ROWS = 4


def with_clear_transits(
    model: Model, placement: Placement, previous: Placement | None
) -> Placement:
    """Return a placement whose transits keep off the base, higher levels and other objects.

    They also go round any obstacles of its request. `rooms` then says how much room that takes.
    """
    layout, request = placement.layout, placement.request
    path, rooms = placement.path.copy(), []
    clearances = Clearances(model, request.obstacles) if request.obstacles else None
    for k in range(layout.last_framed(request.done), len(layout.framed) - 1):
        first, last = placement.blend.spans[k]
        if previous is not None and first < placement.joined:
            # The tool is on the earlier plan's bend, which must stay under it.
            if previous.bends is not None:
                path[first:last, :3] += previous.bends[first:last]
            first = placement.joined
        if not layout.is_transit[k] or last - first < LEAST_ROWS:
            continue
        transit = _Transit(model, placement, k, path, slice(first, last + 1))
        round_base(transit.poses, layout.path[transit.rows], request.base)
        _shift(transit.poses, UP, np.maximum(transit.to_levels(), transit.over_objects()))
        if clearances is not None and (room := transit.round_obstacles(clearances)):
            rooms.append(Widening(transit.stages[0].name, transit.stages[-1].name, room))
    bends = (path - placement.path)[:, :3]
    return replace(placement, bends=bends, rooms=tuple(rooms)) if bends.any() else placement


def round_base(poses: Array, shown: Array, base: Array) -> None:
    """Bend (N, 7) poses, in place, round the vertical axis at a (2,) place."""
    points = poses[:, :2] - base
    radii = np.linalg.norm(points, axis=1)
    if len(poses) > LEAST_ROWS and radii.min() < BASE_ROOM:
        as_shown = np.linalg.norm(shown[:, :2] - base, axis=1).min() - AS_SHOWN
        radius = min(BASE_ROOM, as_shown, radii[0] - AS_SHOWN, radii[-1] - AS_SHOWN)
        _shift(poses, *shifts_round_axis(points, max(radius, 0.0)))


def _shift(poses: Array, direction: Array, shifts: Array) -> None:
    if shifts[1:-1].max() > LEAST_BEND:
        poses[:, :3] += np.outer(bend(shifts), direction)


class _Transit:
    """The rows of a path that lie between framed stage `k` and the next, and may be bent."""

    def __init__(
        self, model: Model, placement: Placement, k: int, path: Array, rows: slice
    ) -> None:
        self.model, self.placement, self.k = model, placement, k
        self.rows, self.poses = rows, path[rows]
        self.first, last = placement.layout.framed[k : k + 2]
        self.stages = model.task.stages[self.first : last + 1]

    def to_levels(self) -> Array:
        """Return the (N,) lifts that keep the tool at the level of a higher end, when near it."""
        layout, tools, k = self.placement.layout, self.placement.tools, self.k
        lifts, rises = np.zeros(len(self.poses)), tools[:, 2] - layout.heights
        end = k + int(rises[k + 1] > rises[k])
        # Where the tool starts or ends in the air says nothing of a shelf.
        if end > 0 and layout.anchorings[end].stage.frame_objects:
            above = layout.path[self.rows, 2] - layout.heights[end] - AS_SHOWN
            is_near = np.linalg.norm(self.poses[:, :2] - tools[end, :2], axis=1) < NEAR_LEVEL
            levels = tools[end, 2] + np.minimum(above, ABOVE_LEVEL)
            lifts[is_near] = (levels - self.poses[:, 2])[is_near]
        return lifts

    def over_objects(self) -> Array:
        """Return the (N,) lifts that keep the hand and its load off objects that it leaves be."""
        model, world = self.model, self.placement.worlds[self.k]
        own = {name for stage in self.stages for name in (stage.anchor, *stage.touches)}
        others = neighbours(world, self.placement.request.neighbours, own | {world.attached})
        if not others:
            return np.zeros(len(self.poses))
        settings, frame = model.settings.planning, model.tool_frame
        span = [span for span in hand_spans(model.task.stages) if span.first <= self.first][-1]
        widths = [span.width] if span.width else ANY_WIDTH
        spheres = tool_spheres(settings.tool_shape, settings.tool_radius, frame, widths)
        if world.object_in_tool is not None:
            radius = settings.load_radius or radius_of(model, world.attached)
            spheres = np.vstack([spheres, np.r_[world.object_in_tool[:3], radius]])
        elif span.loaded:
            radius = settings.load_radius or load_radius(span.width)
            spheres = np.vstack([spheres, np.r_[tool_point(frame), radius]])
        balls = np.array([[*position, radius_of(model, name)] for name, position in others])
        radii = spheres[:, 3] + settings.obstacle_margin
        return shifts_over_balls(sphere_centres(self.poses, spheres), radii, balls)

    def round_obstacles(self, clearances: Clearances) -> float:
        """Bend over the obstacles or beside them, whichever is less. Return the metres, or 0."""
        # The last leg has the hand as it comes in, the first as it leaves.
        legs = {self.first, self.first + len(self.stages) - 2}
        solids = [clearances.on_leg(leg).solids for leg in legs]
        if not any(shifts_to_clear(own, self.poses, UP, 0.0, 0.0).any() for own in solids):
            return 0.0
        x, y = self.poses[-1, :2] - self.poses[0, :2]
        side = np.array([-y, x, 0.0]) / max(np.hypot(x, y), 1e-9)
        ways = []
        for direction in (UP, side, -side):
            arguments = self.poses, direction, SPARE_GAP, WIDEST_CORRIDOR
            shifts = np.max([shifts_to_clear(own, *arguments) for own in solids], axis=0)
            # A face may lie anywhere between two poses, so each also clears its neighbours'.
            shifts[1:-1] = np.max([shifts[:-2], shifts[1:-1], shifts[2:]], axis=0)
            ways.append((direction, shifts))
        direction, shifts = min(ways, key=lambda way: way[1].max())
        if not LEAST_BEND < shifts.max() < WIDEST_CORRIDOR - SPARE_GAP:
            return 0.0
        _shift(self.poses, direction, shifts)
        return float(bend(shifts).max())
