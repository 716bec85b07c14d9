"""What was asked for, and the plan that answers it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from riem_lfd_ros.execution.coordinator.skills import ServedSkill
from riem_lfd_ros.execution.executive import Executive
from riem_lfd_ros.execution.notes import SAME_TIME
from riem_lfd_ros.geometry.poses import Array, pose_distance
from riem_lfd_ros.geometry.solids import Obstacle
from riem_lfd_ros.geometry.trajectory import MotionState, Plan
from riem_lfd_ros.robot.tracking import ArmState
from riem_lfd_ros.skill.stages import Stage
from riem_lfd_ros.skill.world import WorldState

SEARCH_RATE = 200.0
COMPARED_POSES = 200


class Purpose(Enum):
    """The kind of a request."""

    GOAL = auto()
    SKILL = auto()
    TO_START = auto()
    WAY_BACK = auto()  # before a retry


@dataclass(frozen=True, eq=False)
class Request:
    """What a user asks for. Poses are (7,), in the skill's base frame.

    Attributes:
        start: None for where the arm is.
        goal: A pose, a position or a key pose's name; only with `Purpose.GOAL`.
        tolerance: The metres by which a goal that is refused may move.
        after: The last key pose done, where the user states it.
        objects: Poses that stand instead of what is seen.
        confirm: Whether it must wait for `riem_lfd/execute`, whatever `auto_execute` says.
        retries: How often the user approves of trying again.
        auto_retries: How often it is tried again where the follower has `auto_execute`.
    """

    served: ServedSkill
    purpose: Purpose = Purpose.SKILL
    start: Array | None = None
    goal: Array | str | None = None
    via: tuple[Array, ...] = ()
    tolerance: float = 0.0
    after: str = ""
    objects: Mapping[str, Array] = field(default_factory=dict)
    confirm: bool = False
    retries: int = 0
    auto_retries: int = 0


@dataclass(frozen=True, eq=False)
class Inputs:
    """All else that a plan is made from.

    Attributes:
        executive: Takes the decisions of the run that the plan belongs to.
        after: The last key pose done at `start`; None where the pose decides.
        seen: The objects' poses that are new since `previous`.
        previous: The task that this one carries on.
        arm: The follower's, where it rests at `start`.
        neighbours: The (K, 7) parts of each kind of which several are in view.
    """

    start: Array | MotionState
    obstacles: tuple[Obstacle, ...]
    executive: Executive
    after: str | None = None
    seen: Mapping[str, Array] = field(default_factory=dict)
    previous: Task | None = None
    arm: ArmState | None = None
    neighbours: Mapping[str, Array] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Task:
    """A plan, with all that is needed to make it again from further on.

    Attributes:
        after: The last key pose that is done when the plan begins, or "" if it is not the skill.
        asked_at: When the user asked for it, in nanoseconds.
        approved: Where each key pose lay in the plan that the user approved.
        done_before: On a replan of the skill, the last key pose that was done when it was made.
    """

    request: Request
    inputs: Inputs
    plan: Plan
    after: str = ""
    asked_at: int = 0
    approved: Mapping[str, Array] = field(default_factory=dict)
    done_before: str = ""

    @property
    def served(self) -> ServedSkill:
        """The skill and the settings that it began with."""
        return self.request.served

    @property
    def purpose(self) -> Purpose:
        """The kind of its request."""
        return self.request.purpose

    def performs(self, served: ServedSkill) -> bool:
        """Whether this is the whole of that skill, or the rest of it."""
        return self.purpose is Purpose.SKILL and self.served.stored is served.stored

    def key_pose(self, name: str) -> Stage:
        """Return the skill's key pose of that name."""
        return self.served.key_poses[self.served.key_pose_names.index(name)]

    def last_key_pose(self, completed: str) -> str:
        """Return the skill's progress, given the last key pose that this plan has completed."""
        if self.purpose is Purpose.TO_START:
            return "start"
        return completed or self.done_before or self.after

    def key_poses_ahead(self, completed: str = "") -> dict[str, Array]:
        """Return where the plan puts each key pose that it has yet to reach, in order."""
        if isinstance(self.request.goal, str):
            return {self.request.goal: self.plan.poses[-1]}
        names = [stop.name for stop in self.plan.stops]
        ahead = self.plan.stops[names.index(completed) + 1 if completed in names else 0 :]
        rows = np.searchsorted(self.plan.times, [stop.time - SAME_TIME for stop in ahead])
        return {stop.name: self.plan.poses[row] for stop, row in zip(ahead, rows, strict=True)}

    def done(self, completed: str) -> int:
        """Return the index of the last stage that is done, given what this plan has completed."""
        if self.purpose is Purpose.SKILL:
            return self.inputs.executive.index(completed or self.after)
        return int(self.plan.scene.placement.request.done)

    def objects_at(self, after: str, tool: Array) -> dict[str, Array]:
        """Return where the objects should be, with a key pose done and the tool at `tool`."""
        world: WorldState = self.plan.scene.placement.world_after(
            self.inputs.executive.index(after)
        )
        return world.objects_at(tool)

    def via_after(self, moment: float) -> tuple[Array, ...]:
        """Return the via poses that lie ahead at the plan's time `moment`."""
        if not (via := self.request.via):
            return ()
        curve, first = self.plan.sample(SEARCH_RATE), 0
        step = pose_distance(curve.poses[1:], curve.poses[:-1]).max()
        for index, pose in enumerate(via):
            distances = pose_distance(curve.poses[first:], pose)
            # The path may pass a pose twice. The first passage, at its nearest, is the via.
            near = int(np.argmax(distances <= distances.min() + step))
            first += near + int(np.argmax(np.diff(distances[near:], append=np.inf) >= 0))
            if curve.times[first] > moment:
                return via[index:]
        return ()

    def progress_at(self, pose: Array, completed: str) -> str | None:
        """Return the last key pose done, or None if the tool has left where this plan put it."""
        if self.purpose in (Purpose.GOAL, Purpose.WAY_BACK):
            return None
        begin = end = self.plan.duration
        if self.purpose is Purpose.SKILL:
            arrivals = {stop.name: stop.time for stop in self.plan.stops}
            begin = arrivals.get(completed, 0.0)
            end = min((arrival for arrival in arrivals.values() if arrival > begin), default=end)
        stretch = self.plan.at(np.linspace(begin, end, COMPARED_POSES)).poses
        near = pose_distance(stretch, pose).min() <= self.served.skill.settings.planning.reach
        return self.last_key_pose(completed) if near else None
