"""How near hand and load may come to what they work on, around a grasp or a release.

They work on an obstacle that the load touches there, such as the table. On the way in and out, each
sphere may come as near to it as in the recordings. An obstacle that the recordings would have
passed through cannot have been there, and gets no such leave.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.solids import AXES, HALF_SIZE, distances
from riem_lfd_ros.geometry.tool_shapes import (
    SIZE_ERROR,
    USUAL_GRASP,
    core_radii,
    is_the_load,
    load_radius,
    sphere_centres,
    tool_point,
)
from riem_lfd_ros.planning.hand import HandSpan, hand_spans
from riem_lfd_ros.planning.kernels.solids import nearest_on_way
from riem_lfd_ros.skill.arrays import LEAST_WIDTH, ZONE_SLACKS, Solids
from riem_lfd_ros.skill.model import Model
from riem_lfd_ros.slices import pause

CLEAR_BY = 0.002  # metres beyond the margin, at which a way in or out has left an obstacle
CACHED_MODELS = 4


class Way(NamedTuple):
    """How one variant of the skill goes into or out of a gripper action.

    Attributes:
        span: The span that it belongs to.
        grasps: Whether that action is a grasp.
        width: The metres between the fingers on the load; 0 where that is unknown.
        grip: (3,) where the fingers meet at the action.
        paths: (N, 7) poses from the action on: the consensus, then each recording.
    """

    span: HandSpan
    grasps: bool
    width: float
    grip: Array
    paths: list[Array]


@lru_cache(CACHED_MODELS)
def ways_of(model: Model) -> list[Way]:
    """Return the way into and out of each grasp and release."""
    roadmap, task, ways = model.roadmap, model.task, []
    for before, after in pairwise(hand_spans(task.stages)):
        if not (before.loaded or after.loaded):
            continue
        pause()
        key, width = after.first, (after if after.loaded else before).width
        for span, far in ((before, before.first), (after, after.last)):
            step = 1 if far > key else -1
            for variant in task.variants:
                marks = task.marks[list(variant.rows)]
                nodes = [np.arange(row[key], row[far] + step, step) for row in marks]
                consensus = roadmap.consensus[nodes[0]]
                if variant is task.variants[0]:
                    consensus[0] = task.stages[key].pose
                paths = [consensus, *(roadmap.poses[own] for own in nodes)]
                grip = sphere_centres(consensus[:1], tool_point(model.tool_frame)[None])[0, 0]
                ways.append(Way(span, after.loaded, width, grip, paths))
    return ways


class Allowances:
    """Finds the zones of `Solids` that have none yet, for the tool in some spans.

    Where one of those spans is loaded, the last sphere is the load.
    """

    def __init__(self, model: Model, solids: Solids, spans: list[HandSpan]) -> None:
        self.settings, self.frame = model.settings.planning, model.tool_frame
        self.solids, self.spans = solids, spans

    def zones(self, ways: list[Way]) -> Array:
        """Return a row for each way and each obstacle that is worked on there."""
        pause()
        zones = [zone for way in ways for zone in self._zones_on(way)]
        return np.array(zones).reshape(-1, ZONE_SLACKS + len(self.solids.spheres))

    def _zones_on(self, way: Way) -> Iterator[Array]:
        settings, solids, key = self.settings, self.solids, way.paths[0][0, :3]
        load = settings.load_radius or load_radius(way.width)
        apart = distances(way.grip[None], solids.rows)[0]
        touching = max(load, settings.tool_radius) + settings.obstacle_margin + CLEAR_BY
        for index in np.flatnonzero(apart < touching).tolist():
            solid = self._cores(way, index, apart[index], load) - solids.spheres[:, 3]
            found = [nearest_on_way(solids, index, path, CLEAR_BY) for path in way.paths]
            gaps, counts = zip(*found, strict=True)
            if (gaps[0] >= solid).all():
                near = np.concatenate([p[:n, :3] for p, n in zip(way.paths, counts, strict=True)])
                radius = np.linalg.norm(near - key, axis=1).max() + SIZE_ERROR
                slacks = np.maximum(LEAST_WIDTH - np.maximum(np.min(gaps, 0), solid), 0)
                yield np.concatenate([[index], key, [radius], slacks])

    def _cores(self, way: Way, index: int, apart: float, load: float) -> Array:
        """Return (S,) the distances below which a sphere's centre surely means a collision."""
        spheres = self.solids.spheres - [0, 0, 0, self.settings.obstacle_margin]
        half_size = self.solids.rows[index, HALF_SIZE:AXES]
        # The part may be among the obstacles, but not where it is yet to be put.
        is_there = way.grasps or (not way.span.loaded and way.span in self.spans)
        if is_there and is_the_load(half_size, apart, way.width, load):
            return np.full(len(spheres), -np.inf)
        cores = core_radii(spheres, self.frame)
        if any(span.loaded for span in self.spans):
            cores[-1] = max(min(apart, (way.width or USUAL_GRASP) / 2) - SIZE_ERROR, 0.0)
        return cores
