"""The obstacles of a request, and the hand and load that must clear them."""

from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.solids import Obstacle, Obstacles, checked_obstacles
from riem_lfd_ros.geometry.tool_shapes import ANY_WIDTH, load_radius, tool_point, tool_spheres
from riem_lfd_ros.geometry.trajectory import Plan, Trajectory
from riem_lfd_ros.planning.allowances import Allowances, Way, ways_of
from riem_lfd_ros.planning.hand import HandSpan, hand_spans, spans_between
from riem_lfd_ros.planning.kernels.checks import contact
from riem_lfd_ros.settings import PlanningSettings
from riem_lfd_ros.skill.arrays import TIME, ZONE_SLACKS, Solids
from riem_lfd_ros.skill.model import Model

CACHED_BODIES = 64


class Clearance(NamedTuple):
    """What a motion must keep clear of, while the hand stays as it is.

    Attributes:
        obstacles: Those that were given.
        solids: The same and the tool, for the kernels.
        body: What a refusal calls the tool.
        margin: The metres between the two.
    """

    obstacles: tuple[Obstacle, ...]
    solids: Solids
    body: str
    margin: float


_NO_SOLIDS = Solids(
    Obstacles().rows, np.empty((0, 4)), np.empty((0, ZONE_SLACKS)), 0.0, Obstacles().tree
)
NO_OBSTACLES = Clearance((), _NO_SOLIDS, "the tool", 0.0)


class Clearances:
    """Gives the `Clearance` of each part of a skill. Malformed obstacles raise `PlanError`."""

    def __init__(self, model: Model, obstacles: Iterable[Obstacle]) -> None:
        self.model, self.obstacles = model, checked_obstacles(obstacles)
        self._known: dict[tuple[tuple[HandSpan, ...], bool], Clearance] = {}

    def on_leg(self, leg: int) -> Clearance:
        """Return that of the whole skill, from key pose number `leg` to the next."""
        if not self.obstacles:
            return NO_OBSTACLES
        return self._of([span for span in self._spans if span.first <= leg][-1:], False)

    def between(self, start: ArrayLike, goal: ArrayLike) -> Clearance:
        """Return that of a plan from one (7,) pose to another, which works no gripper."""
        if not self.obstacles:
            return NO_OBSTACLES
        ends = np.array([start, goal])
        return self._of(spans_between(self.model, self._spans, *ends), True)

    def anywhere(self) -> Clearance:
        """Return one that holds whatever the hand does."""
        return self._of(self._spans, True) if self.obstacles else NO_OBSTACLES

    def first_contact(self, trajectory: Trajectory, since: float) -> tuple[float, Obstacle] | None:
        """Return when, from `since` on, a trajectory is first blocked, and by what."""
        if not self.obstacles:
            return None
        # Mostly even the widest hand is clear, which is much quicker to tell.
        widest = self._build(self._spans, []).solids
        if contact(trajectory.table(), widest, 0.0, float(since))[1] < 0:
            return None
        for table, clearance in self._parts(trajectory):
            time, index = contact(table, clearance.solids, 0.0, float(since))
            if index >= 0:
                return time, self.obstacles[index]
        return None

    def _parts(self, trajectory: Trajectory) -> Iterator[tuple[Array, Clearance]]:
        """Yield the waypoints of each leg of a whole skill, or else all at once."""
        table, names = trajectory.table(), [key.name for key in self.model.task.stages]
        stops = trajectory.stops if isinstance(trajectory, Plan) else ()
        if not (stops and all(stop.name in names for stop in stops)):
            yield table, self.between(*trajectory.poses[[0, -1]])
            return
        first = 0
        for stop in stops:
            last = int(np.searchsorted(table[:, TIME], stop.time))
            yield table[first : last + 1], self.on_leg(max(names.index(stop.name) - 1, 0))
            first = last

    @cached_property
    def _spans(self) -> list[HandSpan]:
        return hand_spans(self.model.task.stages)

    def _of(self, spans: list[HandSpan], goes_anywhere: bool) -> Clearance:
        key = tuple(spans), goes_anywhere
        if key not in self._known:
            ways = [way for way in ways_of(self.model) if goes_anywhere or way.span in spans]
            self._known[key] = self._build(spans, ways)
        return self._known[key]

    def _build(self, spans: list[HandSpan], ways: list[Way]) -> Clearance:
        settings, frame = self.model.settings.planning, self.model.tool_frame
        spheres, lever, body = _body(settings, frame, tuple(spans), len(self._spans) == 1)
        solids = Solids(self.obstacles.rows, spheres, _NO_SOLIDS.zones, lever, self.obstacles.tree)
        if ways:
            solids = solids._replace(zones=Allowances(self.model, solids, spans).zones(ways))
        return Clearance(self.obstacles, solids, body, settings.obstacle_margin)


@lru_cache(CACHED_BODIES)
def _body(
    settings: PlanningSettings, tool_frame: str, spans: tuple[HandSpan, ...], is_whole: bool
) -> tuple[Array, float, str]:
    """Return the spheres and the lever of `Solids` in some spans, and their name.

    `is_whole` says that the skill has no other span, and so no gripper action.
    """
    widths = {width for span in spans for width in ([span.width] if span.width else ANY_WIDTH)}
    spheres = tool_spheres(settings.tool_shape, settings.tool_radius, tool_frame, sorted(widths))
    name = "the tool" if len(spheres) == 1 else "the hand"
    loads = [settings.load_radius or load_radius(span.width) for span in spans if span.loaded]
    if settings.load_radius and is_whole:
        loads = [settings.load_radius]  # nothing says when, so it is carried throughout
    if loads:
        spheres = np.vstack([spheres, np.r_[tool_point(tool_frame), max(loads)]])
        name += " with its load"
    spheres[:, 3] += settings.obstacle_margin
    return spheres, float(np.linalg.norm(spheres[:, :3], axis=1).max()), name
