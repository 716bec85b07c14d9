"""Follow a goal that may move, among obstacles that may change, from a control loop."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.solids import Obstacle, checked_obstacles
from riem_lfd_ros.geometry.trajectory import MotionState, Plan, Trajectory
from riem_lfd_ros.planning.detections import LEAST_NOISE, Detections
from riem_lfd_ros.planning.kernels.curve import state_at
from riem_lfd_ros.planning.requests import Place, key_index, resolve
from riem_lfd_ros.planning.scene.scenes import NamedPoses, checked_objects
from riem_lfd_ros.planning.skill import PlanningSkill
from riem_lfd_ros.planning.stopping import braking_time, stop_along
from riem_lfd_ros.skill.arrays import ACCELERATION, POSE, TIME, VELOCITY
from riem_lfd_ros.slices import Sliced

REPLAN_PERIOD = 0.1
POLL_PERIOD = 0.02  # seconds between two looks at the objects that were last given
LONGEST_STEP = 0.1
# A replan takes over this many seconds after it began, and does one slice in each of these.
REPLAN_LEAD, SLICE_PERIOD = 0.03, 0.001
# A blocked tool goes on, so that a way may still open, until this many braking times are left.
BRAKING_RESERVE = 2.0


class _Replan(NamedTuple):
    """A plan in the making, which takes over at `time` on the running trajectory."""

    work: Sliced[Plan]
    time: float
    goal: Place | None
    obstacles: tuple[Obstacle, ...]
    objects: dict[str, Array]


class Stepper:
    """Gives a control loop the next state to command. It moves only once it has a goal.

    It replans at most every `REPLAN_PERIOD`, and spreads that work over the steps of the next
    `REPLAN_LEAD`, so that none of them is late.

    Attributes:
        state: The latest state.
        status: "idle" with no goal, "moving", "arrived", "blocked" while the way is barred or the
            goal refused, and "stopping" after `stop`.
        refusal: Why it is blocked, or None.
    """

    status: Literal["idle", "moving", "arrived", "blocked", "stopping"]
    _planned_goal: Place | None
    _braking: bool
    _replan: _Replan | None

    def __init__(self, skill: PlanningSkill, start: Place) -> None:
        """Rest at `start`, a place of `skill` as for `Skill.plan`, or raise `PlanError`."""
        skill.warm_up()
        (pose,) = resolve(skill.model, [start], ["start"])
        self.state = MotionState(np.array(pose), np.zeros(6), np.zeros(6))
        self.status = "idle"
        self.refusal: PlanError | None = None
        self._skill = skill
        self._goal: Place | None = None
        self._obstacles: tuple[Obstacle, ...] = ()
        self._given: dict[str, Array] = {}  # each object's latest pose, which may be a wrong one
        self._detections, self._clock, self._polled = Detections(math.inf), 0.0, 0.0
        self._objects: dict[str, Array] = {}
        self._is_in_doubt = False  # whether an object's move awaits its confirmation
        self._news: dict[str, Array] = {}  # the objects that have moved since the last plan
        self._previous: Plan | None = None
        self._reached = self._left = "start"  # the last key pose arrived at, and the one before
        self._stale, self._since_planning = False, math.inf
        self._has_looked = self._was_spared = False
        self._run(Trajectory(np.arange(2.0), *(np.array([part, part]) for part in self.state)))
        self._time = self._table[-1, TIME]
        stop_along(self._trajectory, 0.0, skill.settings.planning)  # loads the last kernels
        self.step()

    def set_goal(self, goal: Place) -> None:
        """Head for `goal`: a (7,) pose, a (3,) position or a key pose's name.

        Raises:
            PlanError: It is malformed; nothing changes then.
        """
        (_, pose) = resolve(self._skill.model, [self.state.pose, goal], ["start", "goal"])
        # A key pose moves with its object, so it is kept by its name.
        goal = goal if isinstance(goal, str) else pose
        if self._goal is None or goal != self._goal:
            self._goal, self._stale, self.status = goal, True, "moving"

    def set_objects(self, objects: NamedPoses) -> None:
        """Say where objects lie now, as (7,) poses by name. The others stay where they were.

        Noise is averaged, and one wrong pose is outvoted by the next.

        Raises:
            PlanError: A name is unknown or a pose malformed; nothing changes then.
        """
        given = {n: pose[0] for n, pose in checked_objects(self._skill.model, objects).items()}
        self._given |= {name: pose for name, pose in given.items() if name in self._skill.objects}
        self._clock += 1e-9  # later than what was given before, also within one step
        self._poll()

    def set_obstacles(self, obstacles: Iterable[Obstacle]) -> None:
        """Replace the obstacles, or raise `PlanError` if they are not valid."""
        self._obstacles, self._has_looked = checked_obstacles(obstacles), True
        self._look_ahead()

    def stop(self) -> None:
        """Brake along the path and forget the goal."""
        self._goal, self._stale, self.refusal, self.status = None, False, None, "stopping"
        self._replan = None
        self._brake()

    def step(self, seconds: float = 0.001) -> MotionState:
        """Advance by `seconds`, and return the state to command.

        Raises:
            PlanError: The step is not above 0 and at most `LONGEST_STEP`.
        """
        if not 0 < seconds <= LONGEST_STEP:
            raise PlanError(
                Code.INVALID_REQUEST,
                f"a step must be above 0 and at most {LONGEST_STEP} s, got {seconds}",
            )
        self._clock += seconds
        if self._given and self._clock - self._polled >= POLL_PERIOD:
            self._poll()
        if self._stale and self._replan is None and self._since_planning >= REPLAN_PERIOD:
            self._begin_replan()
        # New obstacles have taken this step's time already; but no two steps in a row are spared.
        is_spared = self._was_spared = self._has_looked and not self._was_spared
        self._has_looked = False
        if self._replan is not None:
            self._continue_replan(self._replan, seconds, seconds / SLICE_PERIOD - is_spared)
        if self._time >= max(self._brake_at, 0.0):
            self._brake()
        self._time += seconds
        self._since_planning += seconds
        self.state = self._state_at(self._time)
        if self._time >= self._table[-1, TIME] and not (self._stale or self._is_in_doubt):
            self.status = "idle" if self._goal is None else "arrived"
            if isinstance(self._goal, str) and self._goal != self._reached:
                self._left, self._reached = self._reached, self._goal
        return self.state

    def _poll(self) -> None:
        """Let the latest poses vote, and ask for a replan once an object has moved."""
        detections, self._polled = self._detections, self._clock
        detections.add_polled(self._given, self._clock)
        follows = isinstance(self._goal, str) or self.status in ("moving", "blocked")
        for name in self._given:
            known = self._objects.get(name)
            moved = known is None or detections.has_left(name, known, LEAST_NOISE, self._clock)
            if moved and (pose := detections.pose(name, self._clock)) is not None:
                self._objects, self._news = self._objects | {name: pose}, self._news | {name: pose}
                if follows:
                    self._stale, self.status = True, "moving"
        self._is_in_doubt = follows and any(map(detections.is_in_doubt, self._given))
        if self._is_in_doubt and self.status == "arrived":
            self.status = "moving"

    def _state_at(self, time: float) -> MotionState:
        row = state_at(self._table, time)
        return MotionState(row[POSE:VELOCITY], row[VELOCITY:ACCELERATION], row[ACCELERATION:])

    def _look_ahead(self) -> None:
        """Ask for a replan if the way is blocked, and note when to brake should none be found."""
        self._brake_at, since = math.inf, max(self._time, 0.0)
        if self._braking or since >= self._table[-1, TIME]:
            return
        if contact := self._skill.first_contact(self._trajectory, self._obstacles, since):
            reserve = BRAKING_RESERVE * braking_time(self._skill.settings.planning)
            self._brake_at, self._stale = contact[0] - reserve, self._goal is not None
            if self._brake_at - self._time < REPLAN_PERIOD + REPLAN_LEAD:
                self._since_planning = math.inf

    def _begin_replan(self) -> None:
        time, self._since_planning = self._time + REPLAN_LEAD, 0.0
        options: dict[str, Any] = {"obstacles": self._obstacles, **self._scene()}
        work = Sliced(partial(self._skill.plan, self._state_at(time), self._goal, **options))
        self._replan = _Replan(work, time, self._goal, self._obstacles, self._objects)

    def _continue_replan(self, replan: _Replan, seconds: float, slices: float) -> None:
        """Do this step's share of the work, and take the plan over once it is due."""
        at_rest = self._time >= self._table[-1, TIME]  # then the plan may begin at any time
        due = not at_rest and self._time + seconds >= replan.time
        try:
            replan.work.advance(math.inf if due else slices)
        except PlanError as refusal:
            self._replan = None
            if replan.goal == self._goal:
                self.refusal, self.status = refusal, "blocked"
            # The running plan may lead to a goal that is no longer wanted, or no longer there.
            if self._planned_goal != self._goal or self._news:
                self._brake()
            return
        if replan.work.result is not None and (due or at_rest):
            early = replan.time - self._time if due else 0.0
            self._run(replan.work.result)
            self._time, self._planned_goal = -early, replan.goal
            self._previous, self.refusal, self.status = replan.work.result, None, "moving"
            self._news = {n: p for n, p in self._news.items() if p is not replan.objects.get(n)}
            self._stale = replan.goal != self._goal or bool(self._news)
            if replan.obstacles != self._obstacles:
                self._look_ahead()

    def _scene(self) -> dict[str, Any]:
        """Return what `Skill.plan` needs to know of the objects, and of how far the task is."""
        if not self._skill.objects:
            return {}
        model = self._skill.model
        goal = self._goal if isinstance(self._goal, str) else self._reached
        if key_index(model, goal) < key_index(model, self._reached):
            self._previous, self._reached, self._left = None, "start", "start"  # it begins anew
        if self._previous is None:
            return {"objects": self._objects}
        # A key pose that is still the goal is not done with, and follows its object.
        is_there = self._goal == self._reached
        after = self._left if is_there else self._reached
        # Only a hand that rests at its grasp tells how its load sits in it.
        is_at_grasp = self._time >= self._table[-1, TIME] and not is_there
        load = model.task.stages[key_index(model, after)].carried
        news = {n: pose for n, pose in self._news.items() if is_at_grasp or n != load}
        return {"objects": news, "previous": self._previous, "after": after}

    def _brake(self) -> None:
        if not self._braking and self._time < self._table[-1, TIME]:
            if self._replan is not None:  # it would begin in a state that the tool will not have
                self._since_planning = math.inf
            self._run(stop_along(self._trajectory, self._time, self._skill.settings.planning))
        self._braking, self._brake_at = True, math.inf

    def _run(self, trajectory: Trajectory) -> None:
        self._trajectory, self._table, self._time = trajectory, trajectory.table(), 0.0
        self._brake_at, self._braking = math.inf, False
        self._planned_goal = self._replan = None
