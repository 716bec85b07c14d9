"""Run a task from observations, with no ROS, thread or wall clock."""

from __future__ import annotations

import math
from collections.abc import Iterable
from numbers import Integral
from typing import TYPE_CHECKING, Literal

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.executive import MOST_RETRIES, SETTLE_SECONDS, Executive
from riem_lfd_ros.execution.judging import Judgement
from riem_lfd_ros.execution.observation import Command, Observation, Result, checked
from riem_lfd_ros.execution.stepping import ROUNDING, FeelingRobot, Steps
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.solids import Obstacle, checked_obstacles
from riem_lfd_ros.geometry.trajectory import Plan, Stop
from riem_lfd_ros.learning.skill import Skill
from riem_lfd_ros.planning.detections import Detections
from riem_lfd_ros.planning.reaching import check_start
from riem_lfd_ros.planning.stopping import stop_along
from riem_lfd_ros.robot import tracking
from riem_lfd_ros.robot.tracking import ArmState

if TYPE_CHECKING:
    from riem_lfd_ros.robot.arm import Arm

# Seconds: to gather detections, to wait for a missing object, and until a detection is stale.
LOOK_SECONDS, LONGEST_LOOK, MAX_OBJECT_AGE = 0.25, 3.0, 1.0
REPLAN_PERIOD = 0.1


class Policy:
    """One run of a skill's task. The same observations give the same commands.

    Attributes:
        status: "running", then "succeeded" or "failed". After that the command holds still.
        result: How it ended; None while it runs.
    """

    status: Literal["running", "succeeded", "failed"]
    _skill: Skill
    _arm: Arm | None
    _arm_state: ArmState | None  # as commanded
    _obstacles: tuple[Obstacle, ...]
    _retries: int
    _detections: Detections
    _executive: Executive
    _robot: FeelingRobot
    _plan: Plan
    _grasped: Plan  # the plan at the last grasp, which knows how the hand holds its load

    def __init__(
        self,
        skill: Skill,
        arm: Arm | None = None,
        obstacles: Iterable[Obstacle] = (),
        retries: int = 2,
    ) -> None:
        """Prepare a run, which tries again up to `retries` times, or raise `PlanError`.

        With an `arm` it plans for that arm, from the joints of the first observation.
        """
        if not isinstance(skill, Skill):
            raise PlanError(Code.INVALID_REQUEST, f"a policy runs a Skill, got {skill!r:.60}")
        if not (isinstance(retries, Integral) and 0 <= retries <= MOST_RETRIES):
            raise PlanError(
                Code.INVALID_REQUEST,
                f"retries must be a whole number from 0 to {MOST_RETRIES}, got {retries!r:.60}",
            )
        if arm is not None:
            tracking.check_arm(arm)
            tracking.warm_up()
        skill.warm_up()
        self.status = "running"
        self.result: Result | None = None
        self._skill, self._obstacles, self._retries = skill, checked_obstacles(obstacles), retries
        self._arm, self._arm_state = arm, None
        self._detections = Detections(MAX_OBJECT_AGE)
        self._executive = Executive(skill, self._detections)
        self._steps: Steps[None] | None = None

    @property
    def stage(self) -> str:
        """The name of the stage that is under way, or else of the last."""
        stages = self._executive.stages
        return stages[min(self._executive.done + 1, len(stages) - 1)].name if stages else ""

    def step(self, observation: Observation) -> Command:
        """Return the command for an observation's time.

        Raises:
            PlanError: The observation is malformed; nothing changes then.
        """
        earliest = -math.inf if self._steps is None else self._robot.time
        seen = checked(observation, self._skill.objects, earliest)
        if self._steps is None:
            if self._arm is not None:
                self._arm_state = ArmState.checked(self._arm, seen.joints)
                check_start(self._arm_state, seen.tool)
            self._robot, self._steps = FeelingRobot(seen, self._skill.model), self._run()
        self._robot.observe(seen)
        self._detections.add_polled(seen.objects, seen.time)
        next(self._steps, None)
        command = self._robot.command()
        if self._arm_state is None:
            return command
        self._arm_state = self._arm_state.moved_to(command.pose)
        return command._replace(joints=self._arm_state.joints.copy())

    def _run(self) -> Steps[None]:
        executive, robot = self._executive, self._robot
        try:
            yield from self._look(0)
            executive.choose_parts(robot.state.pose, robot.time)
            judgement = executive.judge(robot.time)
            if not executive.is_done_already(judgement):
                judgement = yield from robot.guarded(self._attempts())
        except PlanError as failure:
            self._end(failure.code, str(failure), executive.judge(robot.time))
        else:
            self._end("succeeded", f"the task is done; {judgement.summary}", judgement)

    def _end(self, code: str, message: str, judgement: Judgement) -> None:
        self.status = "succeeded" if code == "succeeded" else "failed"
        measured = code in ("succeeded", Code.MISPLACED) and judgement.verified
        self.result = Result(code, message, self._executive.attempts, measured, judgement.errors)

    def _attempts(self) -> Steps[Judgement]:
        """Do the task, and after a failure the part of it that no longer holds."""
        executive, robot = self._executive, self._robot
        plan = self._plan_from(0)
        while True:
            try:
                yield from self._perform(plan)
                return (yield from self._outcome())
            except PlanError as failure:
                holding = robot.held is not None and failure.code is Code.MISPLACED
                after = executive.repeat_after(failure, executive.judge(robot.time), holding)
                if after is None or executive.attempts > self._retries:
                    raise
                try:
                    yield from self._back_off(after, holding)
                    if executive.is_done_already(judgement := executive.judge(robot.time)):
                        return judgement
                    plan = self._plan_from(after)
                except PlanError as refusal:
                    message = f"{failure}; it is not tried again: {refusal}"
                    raise PlanError(failure.code, message, **failure.details) from refusal
            executive.attempts += 1

    def _plan_from(self, done: int) -> Plan:
        """Plan the stages after one from rest, for the objects as they are seen now."""
        executive, robot = self._executive, self._robot
        if not executive.stages:
            return self._skill.plan()  # which says why there is no whole skill
        objects = executive.look(done, robot.time, robot.time - LOOK_SECONDS)
        previous = self._grasped if executive.stages[done].grasp else None
        plan = self._plan_after(done, objects, previous)
        executive.finish(done, robot.state.pose, -math.inf)
        return plan

    def _plan_after(self, done: int, objects: dict[str, Array], previous: Plan | None) -> Plan:
        return self._skill.plan(
            self._robot.state,
            after=self._executive.stages[done].name,
            objects=objects,
            obstacles=self._obstacles,
            previous=previous,
            arm=self._arm_state,
            neighbours=self._detections.several(objects),
        )

    def _perform(self, plan: Plan | None) -> Steps[None]:
        """Follow a plan to its end, through the plans that take over from it."""
        while plan is not None:
            self._plan = plan
            self._executive.adopt(plan)
            self._robot.adopt(plan)
            plan = yield from self._follow(plan)

    def _follow(self, plan: Plan) -> Steps[Plan | None]:
        """Follow a plan to its end, or return the one that takes over."""
        executive, robot = self._executive, self._robot
        table, clock, reviewed = plan.table(), 0.0, robot.time
        for stop in plan.stops:
            index = executive.index(stop.name)
            stage = executive.stages[index]
            while clock < stop.time:
                yield
                clock += robot.elapsed
                clock = min(clock, stop.time) if stage.at_rest else clock
                robot.go_to(table, clock)
                try:
                    self._check_load()
                    if clock < stop.time and robot.time - reviewed >= REPLAN_PERIOD - ROUNDING:
                        reviewed = robot.time
                        if successor := self._replan():
                            return successor
                except PlanError as failure:
                    return (yield from self._brake(clock, failure))
            yield from self._at_stop(stop)
            clock += stop.hold
            executive.finish(index, robot.state.pose, robot.time)
            if stage.grasp:
                self._grasped = plan
            if stop.waits and index > 0 and (successor := self._go_on()):
                return successor
        return None

    def _at_stop(self, stop: Stop) -> Steps[None]:
        """Do what a key pose asks for."""
        robot = self._robot
        if stop.waits and stop.time > 0:
            yield from robot.settle(stop.name)
        if stop.gripper is not None and stop.waits:
            yield from robot.move_fingers(stop.gripper, stop.grasp, stop.name)
        elif stop.gripper is not None:
            robot.set_fingers(stop.gripper)
        yield from robot.wait(stop.hold)

    def _go_on(self) -> Plan | None:
        """Return a new plan after a gripper action, if the objects call for one."""
        executive = self._executive
        self._check_load()
        if executive.attempts > 1:
            skipped = executive.skip_to(executive.judge(self._robot.time))
            if skipped > executive.done:
                return self._plan_from(skipped)
        return self._replan()

    def _replan(self) -> Plan | None:
        """Return a plan from the present state, if an object is not where it was planned."""
        executive, robot, plan = self._executive, self._robot, self._plan
        if not (changes := executive.changes(plan, executive.done, robot.state.pose, robot.time)):
            return None
        successor = self._plan_after(executive.done, changes, plan)
        return successor if executive.matter(changes, plan, successor) else None

    def _brake(self, clock: float, failure: PlanError) -> Steps[Plan]:
        """Stop along the plan. A replan that was refused in motion is tried once more from rest."""
        if self._robot.state.velocity.any():
            yield from self._robot.play(
                stop_along(self._plan, clock, self._skill.settings.planning)
            )
        if failure.code is Code.OBJECT_LOST:
            raise failure
        yield from self._robot.wait(LOOK_SECONDS)
        done = self._executive.done
        if failure.code is Code.KINEMATICS and self._robot.held is None:
            return self._plan_from(done)  # which chooses the turns anew
        return self._replan() or self._plan_after(done, {}, self._plan)

    def _check_load(self) -> None:
        """Raise `PlanError` if the hand has nothing in it that it should hold.

        Fingers may close further on a part that settles, and a tracker may freeze under the hand.
        So where both can be measured, both must say so.
        """
        robot, executive = self._robot, self._executive
        if robot.held is None or robot.grip_is_sound:
            return
        in_hand = executive.is_in_hand(self._plan, robot.seen.tool, robot.time)
        if in_hand is False or (in_hand is None and robot.grip_is_sound is False):
            name, width = executive.stages[executive.done].carried, robot.seen.gripper
            what = f"the object {name!r}" if name else "its object"
            told = "" if width is None else f": the fingers are at {width * 1e3:.0f} mm"
            raise PlanError(Code.OBJECT_LOST, f"the hand does not hold {what}{told}")

    def _outcome(self) -> Steps[Judgement]:
        """Return what is seen once the objects have come to rest, or raise `PlanError`."""
        robot, stuck = self._robot, None
        try:
            yield from robot.settle(self.stage)
        except PlanError as failure:
            stuck = failure
        arrived = robot.time
        while (judgement := self._executive.outcome(robot.time, arrived)) is None:
            yield from robot.wait(SETTLE_SECONDS + ROUNDING)
            self._check_load()
        if judgement.failure:
            raise judgement.failure
        if stuck and not judgement.verified:  # one that presses may stay short of its pose
            raise stuck
        return judgement

    def _back_off(self, after: int, holding: bool) -> Steps[None]:
        """Open the hand unless it holds its part, leave the way it came, and look again."""
        robot, width = self._robot, self._executive.width_after(after)
        if width is not None and not holding:
            yield from robot.move_fingers(width, False, "the retry")
        if way := self._executive.way_back(self._plan, robot.state.pose, self._obstacles):
            yield from robot.play(way)
        yield from robot.wait(SETTLE_SECONDS)
        yield from self._look(after)

    def _look(self, done: int) -> Steps[None]:
        """Stand still until every object that is needed has been detected a few times."""
        if not self._skill.objects:
            return
        robot, seen, names = self._robot, self._detections, self._executive.needed(done)
        yield from robot.wait(LOOK_SECONDS)
        deadline = robot.time + LONGEST_LOOK
        while robot.time < deadline and not all(
            seen.votes(name) > 1 and seen.pose(name, robot.time) is not None for name in names
        ):
            yield
