"""Move the tool and the fingers one observation at a time, for `Policy`."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator
from typing import TypeVar, cast

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.force.expecting import expected_along
from riem_lfd_ros.execution.force.feeling import Feeling
from riem_lfd_ros.execution.force.guard import NO_SENSOR, Guard
from riem_lfd_ros.execution.force.pressing import PRESS_SPEED
from riem_lfd_ros.execution.observation import Command, Measured
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.trajectory import MotionState, Plan, Trajectory
from riem_lfd_ros.planning.detections import Shift
from riem_lfd_ros.planning.kernels.curve import state_at
from riem_lfd_ros.planning.stopping import stop_along
from riem_lfd_ros.skill.arrays import ACCELERATION, POSE, VELOCITY
from riem_lfd_ros.skill.forces import TOUCH
from riem_lfd_ros.skill.model import Model
from riem_lfd_ros.task.forces import set_downs

LONGEST_STEP = 0.2  # seconds; after a longer hold-up the motion goes on from where it was
ROUNDING = 1e-9  # seconds
# A tool has arrived within the first, or once it stands still. Past the second it is stuck.
ARRIVED, STUCK = Shift(0.002, 2.0), Shift(0.04, 20.0)
STILL_METRES, STILL_SECONDS, LONGEST_WAIT = 0.0005, 0.2, 5.0
FINGERS_START = 1.0  # seconds in which a gripper begins to move, or that one without a width gets
AT_WIDTH, WIDTH_ERROR, EMPTY_WIDTH = 0.002, 0.008, 0.001  # metres
# After a collision the target brakes as hard as the follower's default limits allow.
HARD_BRAKE = {"max_acceleration": 5.0, "max_angular_acceleration": 17.0}

T = TypeVar("T")
# Each `yield` answers one observation with the present state, and waits for the next.
Steps = Generator[None, None, T]


class Robot:
    """What was last measured, and what is commanded.

    Attributes:
        seen: The latest observation.
        elapsed: The seconds by which a motion advances for it.
        state: The commanded state of the tool.
        held: The width of what the hand holds; None while it is empty.
    """

    def __init__(self, seen: Measured) -> None:
        self.seen, self.elapsed = seen, 0.0
        self.state = _at_rest(seen.tool)
        self.held: float | None = None
        self._fingers: tuple[float | None, bool] = None, False

    @property
    def time(self) -> float:
        """The latest observation's."""
        return self.seen.time

    @property
    def grip_is_sound(self) -> bool | None:
        """Whether the fingers rest on what they grasped; None where no width is measured."""
        width = self.seen.gripper
        return None if width is None else width >= max((self.held or 0) - WIDTH_ERROR, EMPTY_WIDTH)

    def observe(self, seen: Measured) -> None:
        """Take the next observation."""
        self.elapsed = min(seen.time - self.time, LONGEST_STEP)
        self.seen, self._fingers = seen, (None, False)

    def command(self) -> Command:
        """Return the answer to it. A command of the gripper is given once."""
        pose, velocity, acceleration = self.state
        return Command(pose.copy(), velocity.copy(), acceleration.copy(), *self._fingers)

    def go_to(self, table: Array, time: float) -> None:
        """Command the state of a trajectory's table at a time."""
        row = state_at(table, time)
        self.state = MotionState(row[POSE:VELOCITY], row[VELOCITY:ACCELERATION], row[ACCELERATION:])

    def set_fingers(self, width: float, grasp: bool = False) -> None:
        """Command the gripper, and go on."""
        self._fingers = width, grasp

    def play(self, trajectory: Trajectory) -> Steps[None]:
        """Follow a trajectory that ends at rest."""
        table, clock = trajectory.table(), 0.0
        while clock < trajectory.duration:
            yield
            clock += self.elapsed
            self.go_to(table, clock)
        self.state = _at_rest(self.state.pose)

    def wait(self, seconds: float) -> Steps[None]:
        """Stand still."""
        until = self.time + seconds - ROUNDING
        while self.time < until:
            yield

    def settle(self, name: str) -> Steps[None]:
        """Wait until the tool has arrived or stands still, or raise `PlanError` if it is stuck."""
        goal = self.state.pose
        yield from self._until_still(
            lambda: self.seen.tool[:3].tolist(), lambda: not ARRIVED.parts(self.seen.tool, goal)
        )
        if STUCK.parts(self.seen.tool, goal):
            metres, degrees = Shift.between(self.seen.tool, goal)
            message = f"the tool stays {metres * 1e3:.0f} mm and {degrees:.0f}° from {name}"
            raise PlanError(Code.TRACKING, message, key_pose=name, distance=metres)

    def move_fingers(self, width: float, grasp: bool, name: str) -> Steps[None]:
        """Command the gripper and wait for it, or raise `PlanError` if it does not open."""
        self.set_fingers(width, grasp)
        before, began = self.seen.gripper, self.time
        if before is None:
            yield from self.wait(FINGERS_START)
            self.held = width if grasp else None
            return

        def now() -> float:
            return before if self.seen.gripper is None else self.seen.gripper

        def is_there() -> bool:
            return not grasp and abs(now() - width) <= AT_WIDTH

        yield
        while abs(now() - before) <= STILL_METRES and self.time - began < FINGERS_START:
            if is_there():
                break
            yield
        yield from self._until_still(lambda: [now()], is_there)
        least = width - (WIDTH_ERROR if self.held is None else AT_WIDTH)
        if not grasp and now() < min(least, before + STILL_METRES):
            message = f"the gripper does not open at {name}: it stays at {now() * 1e3:.0f} mm"
            raise PlanError(Code.GRIPPER, message, key_pose=name, width=now())
        self.held = (width or now()) if grasp else None

    def _until_still(
        self, read: Callable[[], list[float]], is_there: Callable[[], bool]
    ) -> Steps[None]:
        began, since, last = self.time, self.time, read()
        while not is_there() and self.time - since < STILL_SECONDS - ROUNDING:
            if self.time - began > LONGEST_WAIT:
                return
            yield
            if math.dist(read(), last) > STILL_METRES:
                since, last = self.time, read()


class FeelingRobot(Robot):
    """A robot that uses its wrench, once it is given one. `state` stays on the plan."""

    def __init__(self, seen: Measured, model: Model) -> None:
        super().__init__(seen)
        self._model, self._settings = model, model.settings.planning
        self._guard = Guard(seen.time)
        self._feeling = Feeling(self._guard, self._settings)
        self._set_downs = set_downs(model)
        self._has_sensor, self._seconds = False, 0.0
        self._table, self._clock = np.zeros(0), 0.0
        self._offset_velocity = np.zeros(3)

    def observe(self, seen: Measured) -> None:
        super().observe(seen)
        self._has_sensor |= seen.wrench is not None and self._settings.use_force
        if self._has_sensor:
            self._guard.read(seen.time, seen.tool, seen.wrench)
            self._seconds, self._offset_velocity = self.elapsed, np.zeros(3)
            self.elapsed = self._feeling.advance(self._clock, self._seconds)

    def command(self) -> Command:
        command = super().command()
        if self._has_sensor:
            command.pose[:3] += self._feeling.offset
            command.velocity[:3] += self._offset_velocity
        return command

    def adopt(self, plan: Plan) -> None:
        """Note that a plan of the task now runs."""
        self._clock = 0.0
        if self._has_sensor:
            self._feeling.follow(plan, expected_along(self._model, plan), self._set_downs)

    def go_to(self, table: Array, time: float) -> None:
        super().go_to(table, time)
        self._table, self._clock = table, time
        if (rate := self._feeling.rate) < 1:
            pose, velocity, acceleration = self.state
            self.state = MotionState(pose, velocity * rate, acceleration * rate**2)

    def play(self, trajectory: Trajectory) -> Steps[None]:
        self._feeling.leave()
        yield from super().play(trajectory)

    def guarded(self, steps: Steps[T]) -> Steps[T]:
        """Take some steps, unless the wrench ends them with `PlanError`. No pressure remains."""
        forces, guard = self._model.forces, self._guard
        if not self._has_sensor and self._settings.use_force and forces and forces.shows_contact:
            raise PlanError(Code.NO_STATE, NO_SENSOR)
        while self._has_sensor and not guard.has_read:
            guard.check(self.time, math.inf)
            yield
        try:
            while True:
                if self._has_sensor:
                    guard.check(self.time, self._feeling.limit)
                next(steps)
                self._feel()
                yield
        except StopIteration as done:
            yield from self._let_up()
            return cast(T, done.value)
        except PlanError as failure:
            if self._has_sensor:
                yield from self._halt(failure.code is Code.CONTACT)
            raise

    def _feel(self) -> None:
        if self._has_sensor:
            before = self._feeling.offset
            self._feeling.step(self._clock, self._seconds, self.state, self.seen.tool)
            if self._seconds and self._feeling.offset is not before:
                self._offset_velocity = (self._feeling.offset - before) / self._seconds

    def _let_up(self) -> Steps[None]:
        self._feeling.leave()
        while self._feeling.presses:
            self._feel()
            yield

    def _halt(self, collided: bool) -> Steps[None]:
        """Brake along the plan. After a collision, give way to the force until it is gone."""
        guard, settings = self._guard, self._settings
        away = guard.force / max(guard.newtons, TOUCH)
        if self.state.velocity.any():
            limits = settings.changed(HARD_BRAKE) if collided else settings
            yield from self.play(stop_along(Plan.from_table(self._table, ""), self._clock, limits))
        self._feeling.leave()
        tool, given = self.seen.tool[:3], 0.0
        while collided and guard.force @ away > TOUCH / 2 and given < settings.max_press_offset:
            if (self.seen.tool[:3] - tool) @ away > settings.contact_reach:
                break
            given += PRESS_SPEED * self._seconds
            self._feeling.give_way(PRESS_SPEED * self._seconds * away)
            yield
        yield from self._let_up()


def _at_rest(pose: Array) -> MotionState:
    return MotionState(pose, np.zeros(6), np.zeros(6))
