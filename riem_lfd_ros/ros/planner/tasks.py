"""Remember what each plan was for, and follow which one the follower runs."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from riem_lfd_ros import Skill
from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.protocol import NANOSECONDS, Feedback, TakeoverPoint
from riem_lfd_ros.geometry.poses import Array, pose_distance
from riem_lfd_ros.geometry.solids import Obstacle
from riem_lfd_ros.geometry.trajectory import Plan
from riem_lfd_ros.ros.planner.skill import ServedSkill

REMEMBERED_PLANS = 64
# A follower reports at 20 Hz; one that is silent for this many seconds is gone.
FOLLOWER_SILENCE = 1.0
# How long after its moment a takeover may still get its verdict.
VERDICT_NANOSECONDS = 2 * NANOSECONDS
SEARCH_RATE = 200.0


class Purpose(Enum):
    """What was asked for."""

    GOAL = auto()
    SKILL = auto()
    TO_START = auto()


@dataclass(frozen=True, eq=False)
class Task:
    """A plan, with all that is needed to make it again from further on.

    Attributes:
        done_before: On a replan of the skill, the last key pose that was done when it was made.
    """

    served: ServedSkill
    purpose: Purpose
    plan: Plan
    obstacles: tuple[Obstacle, ...]
    via: tuple[Array, ...] = ()
    done_before: str = ""

    def performs(self, served: ServedSkill) -> bool:
        """Whether this is the whole of that skill, or the rest of it."""
        return self.purpose is Purpose.SKILL and self.served.stored is served.stored

    def again(self, point: TakeoverPoint, obstacles: tuple[Obstacle, ...], widest: bool) -> Task:
        """Plan what is left from the offer on, with the skill and settings that it began with."""
        via = self.via_after(point.time)

        def plan(skill: Skill) -> Plan:
            if self.purpose is Purpose.SKILL:
                after = self.last_key_pose(point.completed)
                return skill.plan(point.state, obstacles=obstacles, after=after)
            return skill.plan(point.state, self.plan.poses[-1], via=via, obstacles=obstacles)

        served = self.served
        found = plan(served.wary[0]) if widest else served.plan_clear_of(obstacles, plan)
        return Task(served, self.purpose, found, obstacles, via)

    def via_after(self, moment: float) -> tuple[Array, ...]:
        """Return the via poses that lie ahead at the plan's time `moment`."""
        if not self.via:
            return ()
        curve, first = self.plan.sample(SEARCH_RATE), 0
        step = pose_distance(curve.poses[1:], curve.poses[:-1]).max()
        for index, pose in enumerate(self.via):
            distances = pose_distance(curve.poses[first:], pose)
            # The path may pass a pose twice. The first passage, at its nearest, is the via.
            near = int(np.argmax(distances <= distances.min() + step))
            first += near + int(np.argmax(np.diff(distances[near:], append=np.inf) >= 0))
            if curve.times[first] > moment:
                return self.via[index:]
        return ()

    def last_key_pose(self, completed: str) -> str:
        """Return the skill's progress, given the last key pose that this plan has completed."""
        names = [key_pose.name for key_pose in self.served.skill.key_poses]
        if self.purpose is Purpose.TO_START:
            return "start"
        before_first_stop = names[max(names.index(self.plan.stops[0].name) - 1, 0)]
        return completed or self.done_before or before_first_stop

    def progress_at(self, pose: Array, completed: str) -> str | None:
        """Return the last key pose done, or None if the tool has left where this plan put it."""
        if self.purpose is Purpose.GOAL:
            return None
        begin = end = self.plan.duration
        if self.purpose is Purpose.SKILL:
            arrivals = {stop.name: stop.time for stop in self.plan.stops}
            begin = arrivals.get(completed, 0.0)
            end = min((arrival for arrival in arrivals.values() if arrival > begin), default=end)
        stretch = self.plan.at(np.linspace(begin, end, 200)).poses
        near = pose_distance(stretch, pose).min() <= self.served.skill.settings.planning.reach
        return self.last_key_pose(completed) if near else None


class Tasks:
    """The recent plans by id, and the follower's last word on them."""

    def __init__(self) -> None:
        self._tasks: dict[int, Task] = {}
        self._commanded = Feedback(stamp=0)
        self._heard = -math.inf
        self._takeover: tuple[int, int] | None = None

    def add(self, plan_id: int, task: Task, point: TakeoverPoint | None) -> None:
        """Remember a published plan, which takes over at `offer` if that is given."""
        if point is not None:
            self._takeover = plan_id, point.takeover.moment
            if (running := self.running) is not None and running.performs(task.served):
                # The arm may be stopped short of a key pose that it was to pass before the moment.
                task = replace(task, done_before=running.last_key_pose(self.commanded.completed))
        self._tasks[plan_id] = task
        for old in list(self._tasks)[:-REMEMBERED_PLANS]:
            if old != self._commanded.plan_id:
                del self._tasks[old]

    def hear(self, commanded: Feedback) -> None:
        """Take the follower's report."""
        if self._takeover is not None:
            plan_id, moment = self._takeover
            awaited = self._commanded.stamp <= commanded.stamp < moment + VERDICT_NANOSECONDS
            if commanded.plan_id == plan_id or not awaited:
                self._takeover = None
        self._commanded, self._heard = commanded, time.monotonic()

    def drop_takeover(self, plan_id: int) -> None:
        """Stop waiting for a takeover that the follower has dropped, or holds for approval."""
        if self._takeover is not None and self._takeover[0] == plan_id:
            self._takeover = None

    @property
    def commanded(self) -> Feedback:
        """What the follower is doing: nothing, where none reports."""
        alive = time.monotonic() - self._heard < FOLLOWER_SILENCE
        return self._commanded if alive else Feedback(stamp=0)

    @property
    def running(self) -> Task | None:
        """The task that moves the arm, or last did, if this planner made it."""
        return self._tasks.get(self.commanded.plan_id)

    @property
    def open_offer(self) -> TakeoverPoint | None:
        """The follower's offer, unless an earlier one has been taken up."""
        return self.commanded.takeover_point if self._takeover is None else None

    def offer_if_moving(self) -> TakeoverPoint | None:
        """Return where a new plan takes over, or None for an arm at rest."""
        if self.commanded.state is not None and self.open_offer is None:
            raise PlanError(
                Code.BUSY,
                "the arm is moving and no plan can take over just now (it is braking, jogging, "
                "changing plans or about to stop); try again",
            )
        return self.open_offer

    def progress(self, served: ServedSkill, pose: Array, point: TakeoverPoint | None) -> str | None:
        """Return the last key pose of `served` that is known to be done, for a tool at `pose`."""
        task = self.running
        if task is None or task.served.stored is not served.stored:
            return None
        return task.progress_at(pose, (point or self.commanded).completed)
