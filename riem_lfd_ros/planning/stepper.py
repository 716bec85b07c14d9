"""Follow a goal that may move, among obstacles that may change, from a control loop."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.solids import Obstacle, Scene
from riem_lfd_ros.geometry.trajectory import MotionState, Plan, Trajectory
from riem_lfd_ros.planning.kernels.curve import state_at
from riem_lfd_ros.planning.requests import Place, key_index, resolve
from riem_lfd_ros.planning.scene.scenes import NamedPoses, checked_objects
from riem_lfd_ros.planning.skill import Skill
from riem_lfd_ros.planning.stopping import braking_time, stop_along
from riem_lfd_ros.skill.arrays import ACCELERATION, POSE, TIME, VELOCITY

REPLAN_PERIOD = 0.1
LONGEST_STEP = 0.1
# A blocked tool goes on, so that a way may still open, until this many braking times are left.
BRAKING_RESERVE = 2.0


class Stepper:
    """Gives a control loop the next state to command. It moves only once it has a goal.

    A step that plans takes as long as `Skill.plan`; that happens at most every `REPLAN_PERIOD`.

    Attributes:
        state: The latest state.
        status: "idle" with no goal, "moving", "arrived", "blocked" while the way is barred or the
            goal refused, and "stopping" after `stop`.
        refusal: Why it is blocked, or None.
    """

    status: Literal["idle", "moving", "arrived", "blocked", "stopping"]
    _planned_goal: Place | None
    _braking: bool

    def __init__(self, skill: Skill, start: Place) -> None:
        skill.warm_up()
        (pose,) = resolve(skill.model, [start], ["start"])
        self.state = MotionState(np.array(pose), np.zeros(6), np.zeros(6))
        self.status = "idle"
        self.refusal: PlanError | None = None
        self._skill = skill
        self._goal: Place | None = None
        self._obstacles: tuple[Obstacle, ...] = ()
        self._objects: dict[str, Array] = {}
        self._news: dict[str, Array] = {}  # the objects that have moved since the last plan
        self._previous: Plan | None = None
        self._reached = "start"
        self._stale, self._since_planning = False, math.inf
        self._run(Trajectory(np.arange(2.0), *(np.array([part, part]) for part in self.state)))
        self._time = self._table[-1, TIME]
        self.step()  # loads its kernel

    def set_goal(self, goal: Place) -> None:
        """Head for a pose, position or key pose. A malformed one raises and changes nothing."""
        (_, pose) = resolve(self._skill.model, [self.state.pose, goal], ["start", "goal"])
        # A key pose moves with its object, so it is kept by its name.
        goal = goal if isinstance(goal, str) else pose
        if self._goal is None or goal != self._goal:
            self._goal, self._stale, self.status = goal, True, "moving"

    def set_objects(self, objects: NamedPoses) -> None:
        """Say where objects lie now, as (7,) poses by name. The others stay where they were.

        Raises:
            PlanError: A name is unknown or a pose malformed; nothing changes then.
        """
        seen = {n: pose[0] for n, pose in checked_objects(self._skill.model, objects).items()}
        if not all(
            np.array_equal(pose, self._objects.get(name, ())) for name, pose in seen.items()
        ):
            self._objects, self._news = self._objects | seen, self._news | seen
            if isinstance(self._goal, str) or self.status in ("moving", "blocked"):
                self._stale, self.status = True, "moving"

    def set_obstacles(self, obstacles: Iterable[Obstacle]) -> None:
        """Replace the obstacles."""
        self._obstacles = Scene(obstacles).obstacles
        contact = self._skill.first_contact(self._trajectory, self._obstacles, self._time)
        self._brake_at = math.inf
        if contact is not None and self._time < self._table[-1, TIME]:
            reserve = BRAKING_RESERVE * braking_time(self._skill.settings.planning)
            self._brake_at, self._stale = contact[0] - reserve, self._goal is not None
            if self._brake_at - self._time < REPLAN_PERIOD:
                self._since_planning = math.inf

    def stop(self) -> None:
        """Brake along the path and forget the goal."""
        self._goal, self._stale, self.refusal, self.status = None, False, None, "stopping"
        self._brake()

    def step(self, seconds: float = 0.001) -> MotionState:
        """Advance, and return the state to command."""
        if not 0 < seconds <= LONGEST_STEP:
            raise PlanError(
                Code.INVALID_REQUEST,
                f"a step must be above 0 and at most {LONGEST_STEP} s, got {seconds}",
            )
        if self._stale and self._since_planning >= REPLAN_PERIOD:
            self._replan()
        if self._time >= self._brake_at:
            self._brake()
        self._time += seconds
        self._since_planning += seconds
        row = state_at(self._table, self._time)
        self.state = MotionState(row[POSE:VELOCITY], row[VELOCITY:ACCELERATION], row[ACCELERATION:])
        if self._time >= self._table[-1, TIME] and not self._stale:
            self.status = "idle" if self._goal is None else "arrived"
            self._reached = self._goal if isinstance(self._goal, str) else self._reached
        return self.state

    def _replan(self) -> None:
        self._since_planning = 0.0
        try:
            plan = self._skill.plan(
                self.state, self._goal, obstacles=self._obstacles, **self._scene()
            )
        except PlanError as refusal:
            self.refusal, self.status = refusal, "blocked"
            # The running plan may lead to a goal that is no longer wanted, or no longer there.
            if self._planned_goal != self._goal or self._news:
                self._brake()
        else:
            self._run(plan)
            self._planned_goal, self._stale = self._goal, False
            self._previous, self._news = plan, {}
            self.refusal, self.status = None, "moving"

    def _scene(self) -> dict[str, Any]:
        """Return what `Skill.plan` needs to know of the objects, and of how far the task is."""
        if not self._skill.objects:
            return {}
        model = self._skill.model
        goal = self._goal if isinstance(self._goal, str) else self._reached
        if key_index(model, goal) < key_index(model, self._reached):
            self._previous, self._reached = None, "start"  # the task begins anew
        if self._previous is None:
            return {"objects": self._objects}
        return {"objects": self._news, "previous": self._previous, "after": self._reached}

    def _brake(self) -> None:
        if not self._braking and self._time < self._table[-1, TIME]:
            self._run(stop_along(self._trajectory, self._time, self._skill.settings.planning))
        self._braking, self._brake_at = True, math.inf

    def _run(self, trajectory: Trajectory) -> None:
        self._trajectory, self._table, self._time = trajectory, trajectory.table(), 0.0
        self._brake_at, self._braking = math.inf, False
        self._planned_goal = None
