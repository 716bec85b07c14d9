"""Change a plan's commands by what the tool feels, one reading at a time."""

import math
from bisect import bisect_right
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.execution.force.expecting import Expected
from riem_lfd_ros.execution.force.guard import Guard
from riem_lfd_ros.execution.force.pressing import PRESS_SPEED, Press
from riem_lfd_ros.geometry.poses import Array, arc_lengths
from riem_lfd_ros.geometry.trajectory import MotionState, Plan
from riem_lfd_ros.settings import PlanningSettings
from riem_lfd_ros.skill.frames import UP

HALT_SECONDS = 0.6  # in which a plan's clock comes to rest for a landing, and gets going again
JUST_BEFORE = 1e-6  # seconds
LONGEST_APPROACH = 0.15  # metres of travel
FADING = 0.3  # metres that an offset shrinks by for each metre of travel
SLIDE_SECONDS = 1.0  # in which a soft arm's sideways slide under a press is taken out


class Landing(NamedTuple):
    """Where a plan meets a surface that may lie higher or lower than it expects.

    The tool stops short of it, by `hover` metres along `normal`, and feels its way from there.

    Attributes:
        approach, time, end: When it begins to hang back, lands and leaves, on the plan's clock.
        point: (3,) where the plan is when it lands.
        normal: (3,) the unit direction in which the surface pushes the tool.
    """

    approach: float
    time: float
    end: float
    point: Array
    normal: Array
    hover: float

    def lift(self, position: Array) -> float:
        """Return the metres by which to hang back from a position of the plan."""
        return hanging_back(float((position - self.point) @ self.normal), self.hover)[0]


def hanging_back(height: float, hover: float) -> tuple[float, float, float]:
    """Return what to add to a height so that 0 becomes `hover`, and its first two derivatives.

    It begins smoothly at twice `hover`.
    """
    if height < 0 or not hover:
        return hover, 0.0, 0.0
    left = max(2 * hover - height, 0.0)
    return left**2 / (4 * hover), -left / (2 * hover), 1 / (2 * hover) if left else 0.0


def find_landings(
    plan: Plan, presses: Array, set_downs: Collection[str], reach: float, least_hover: float
) -> list[Landing]:
    """Return the start of each press and each set-down of a plan, in order."""
    times, travel = plan.times, arc_lengths(plan.poses)
    edges = np.flatnonzero(np.diff(np.r_[False, presses.any(1), False])).reshape(-1, 2)
    spans = [
        (first, times[end] if end < len(times) else math.inf, presses[first])
        for first, end in edges
    ]
    for stop in plan.stops:
        row = int(np.searchsorted(times, stop.time))
        if stop.name in set_downs and not presses[row].any():
            spans.append((row, stop.time, UP))
    landings, left = list[Landing](), 0
    for row, end, force in sorted(spans, key=lambda span: span[0]):
        normal = force / np.linalg.norm(force)
        first = min(max(left, int(np.searchsorted(travel, travel[row] - LONGEST_APPROACH))), row)
        heights = (plan.positions[first : row + 1] - plan.positions[row]) @ normal
        # It hangs back only over heights that the plan itself comes through.
        hover = min(reach, float(heights.max()) / 2)
        approach = times[first + np.flatnonzero(heights >= 2 * hover)[-1]]
        if not landings and hover < least_hover:
            hover, approach = least_hover, 0.0
        time = max(times[row] - JUST_BEFORE, 0.0)
        landings.append(Landing(approach, time, end, plan.positions[row], normal, hover))
        left = int(np.searchsorted(times, end))
    return landings


class Feeling:
    """Slows a plan's clock for each landing, and offsets its positions.

    Attributes:
        offset: (3,) metres to add to the plan's position.
        rate: How fast the plan's clock runs, from 0 to 1.
        limit: The newtons that stop the motion now.
    """

    def __init__(self, guard: Guard, settings: PlanningSettings) -> None:
        self.guard, self._settings = guard, settings
        self.offset, self.rate, self.limit = np.zeros(3), 1.0, settings.max_force
        self._leftover = np.zeros(3)  # the part of the offset that earlier contacts left
        self._sideways = np.zeros(3)  # the part that keeps a pressing tool on its path
        self._normal, self._wanted = UP, 0.0
        self._landings: list[Landing] = []
        self._press: Press | None = None
        self._times: list[float] = []
        self._is_pressed = False  # whether the leftover still pushes on the surface

    @property
    def presses(self) -> bool:
        """Whether the offset pushes on a surface."""
        return self._press is not None or self._is_pressed

    def follow(self, plan: Plan, expected: Expected, set_downs: Collection[str]) -> None:
        """Begin a plan, which starts from the state that was last commanded."""
        goes_on = self._press is not None and bool(expected.presses[0].any())
        hovers = bool(self._landings and (self.offset - self._leftover).any())
        hover = self._landings[0].hover if hovers else 0.0
        if not goes_on:
            self.leave()
        self._expected, self._times, self.rate = expected, plan.times.tolist(), 1.0
        reach = self._settings.contact_reach
        self._landings = find_landings(plan, expected.presses, set_downs, reach, hover)
        if self._landings and self._landings[0].approach == 0 and not goes_on:
            first = self._landings[0]
            self._leftover = self.offset - first.lift(plan.positions[0]) * first.normal

    def leave(self) -> None:
        """Give up the plan's contacts. The offset fades, and the last limit stays."""
        self._let_go()
        self._landings, self._times = [], []

    def advance(self, clock: float, seconds: float) -> float:
        """Return the seconds by which the plan's clock goes on from `clock`."""
        before, self.rate = self.rate, min(self.rate + seconds / HALT_SECONDS, 1.0)
        if not self._landings or (self._press is not None and self._press.has_landed):
            return seconds * (before + self.rate) / 2
        left = max(self._landings[0].time - clock, 0.0)
        # An even deceleration, judged from the end of this step.
        ahead = max(left - seconds * before, 0.0)
        self.rate = min(self.rate, math.sqrt(2 * ahead / HALT_SECONDS))
        return min(seconds * (before + self.rate) / 2, left) if self.rate else left

    def step(self, clock: float, seconds: float, state: MotionState, tool: Array) -> None:
        """Update the offset and the limit for the plan's state, or raise `PlanError`."""
        row = max(bisect_right(self._times, clock + 2 * JUST_BEFORE) - 1, 0)
        if self._press is not None and clock >= self._landings[0].end:
            self._let_go()
            del self._landings[0]
        if self._times:
            limit = float(self._expected.limits[row])
            self.limit = max(limit, self.limit) if self._is_pressed else limit
        self._fade(seconds, state)
        self.offset = self._leftover
        if not self._landings or clock < self._landings[0].approach:
            return
        landing = self._landings[0]
        if self._press is None and clock < landing.time - JUST_BEFORE / 10:
            self.offset = self._leftover + landing.lift(state.pose[:3]) * landing.normal
            return
        self._wanted = wanted = math.hypot(*self._expected.presses[row].tolist())
        self._normal = self._expected.presses[row] / wanted if wanted else landing.normal
        force = float(self.guard.force @ self._normal)
        if self._press is None:
            height = float(self._leftover @ self._normal)
            self._leftover = self._leftover - height * self._normal
            self._press = Press(-height - landing.lift(state.pose[:3]), force, self._settings)
        if period := self.guard.period:
            tool_depth = float((state.pose - tool)[:3] @ self._normal)
            self._press.step(period, force, wanted, tool_depth)
            if wanted:
                self._keep_to_path(period, state, tool, self._press.depth - tool_depth)
        self.offset = self._leftover + self._sideways - self._press.depth * self._normal

    def _keep_to_path(self, seconds: float, state: MotionState, tool: Array, give: float) -> None:
        """Lean against a slide, by at most the `give`: how far the command lies beyond the tool.

        Only a miss across the path counts, since along it the tool may just be late.
        """
        across = np.cross(self._normal, state.velocity[:3])
        across /= max(math.hypot(*across.tolist()), 1e-9)
        miss = float((state.pose - tool)[:3] @ across)
        sideways = self._sideways + across * miss * min(seconds / SLIDE_SECONDS, 0.1)
        size, most = math.hypot(*sideways.tolist()), max(give, 0.0)
        self._sideways = sideways * most / size if size > most else sideways

    def give_way(self, shift: Array) -> None:
        """Add (3,) metres to the offset, once the plan has been left."""
        self._leftover = self.offset = self.offset + shift
        self._is_pressed = False

    def _let_go(self) -> None:
        if self._press is not None:
            self._is_pressed = self._wanted > 0
        self._press, self._leftover, self._sideways = None, self.offset, np.zeros(3)

    def _fade(self, seconds: float, state: MotionState) -> None:
        """Take a pressure off at once. Else go back to the plan only as the tool moves on."""
        if not (self._leftover.any() or self._is_pressed):
            return
        if self._is_pressed:
            depth = -float(self._leftover @ self._normal)
            if depth > 0:
                self._leftover = self._leftover * max(1 - PRESS_SPEED * seconds / depth, 0.0)
            self._is_pressed = depth > PRESS_SPEED * seconds
        elif (size := math.hypot(*self._leftover.tolist())) > 0:
            travel = math.hypot(*state.velocity[:3].tolist()) * seconds
            self._leftover = self._leftover * max(1 - FADING * travel / size, 0.0)
