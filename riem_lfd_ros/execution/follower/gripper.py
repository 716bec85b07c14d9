"""Move a gripper, and tell when it has stopped. Widths are in metres, times in nanoseconds."""

from collections.abc import Callable
from typing import Protocol

from riem_lfd_ros.demonstrations.gripper import NOMINAL_STROKE
from riem_lfd_ros.execution.follower.playback import to_nanoseconds
from riem_lfd_ros.robot.settings import FollowerSettings

STILL_METRES, STILL_SECONDS = 0.0003, 0.25
# Fingers that rest this near to the object's shown width are on it, and need a shorter watch.
SAME_WIDTH, ON_OBJECT_SECONDS = 0.001, 0.1
# Fingers that have not moved yet may only be waiting for the command.
REACTION_SECONDS = 1.0


def narrowest(width: float, tolerance: float, settings: FollowerSettings) -> float:
    """Return the least width that still holds an object, which may be thinner than `tolerance`."""
    return max(width - tolerance, settings.gripper_empty_width)


class Gripper(Protocol):
    """A gripper. One without fingers reads `stroke` off, half that on an object, and else 0."""

    has_fingers: bool

    def problem(self, now: int) -> str:
        """Say why it cannot be worked or measured, or return ""."""

    def stroke(self) -> float | None:
        """Return its width when fully open, if that is known."""

    def width(self) -> float | None:
        """Return the last measured width."""

    def command(self, width: float, grasp: bool, now: int) -> float:
        """Move to `width`, or close on an object of about that width, which is 0 if unknown.

        Returns:
            The width at which it would stop if nothing were in the way.
        """

    def finished(self, now: int) -> bool:
        """Whether it has stopped. Raises `PlanError` where its driver reports a failure."""

    def cancel(self) -> None:
        """Withdraw the last command, where its driver can, so that it does not act later."""


class PositionGripper:
    """Force-limited fingers that take a target width, and report where they are."""

    has_fingers = True

    def __init__(
        self,
        send: Callable[[float], None],
        sense: Callable[[], tuple[int, float] | None],
        problem: Callable[[int], str],
        settings: FollowerSettings,
        stroke: Callable[[], float | None] = lambda: None,
    ) -> None:
        """`send` takes a width; `sense` gives the last measured stamp and width."""
        self._send, self._sense, self._problem, self._stroke = send, sense, problem, stroke
        self._settings = settings
        self._target, self._shown, self._grasp = 0.0, 0.0, False
        self._last_width, self._still_by = 0.0, 0

    def problem(self, now: int) -> str:
        """Say why it cannot be worked or measured, or return ""."""
        return self._problem(now)

    def stroke(self) -> float | None:
        """Return its width when fully open, if that is known."""
        return self._stroke()

    def width(self) -> float | None:
        """Return the last measured width."""
        measured = self._sense()
        return None if measured is None else measured[1]

    def command(self, width: float, grasp: bool, now: int) -> float:
        """A grasp aims inside the object, so that the fingers press on it."""
        self._target, self._grasp = max(0.0, width - self._settings.gripper_squeeze * grasp), grasp
        self._shown, self._last_width = width, self.width() or 0.0
        self._still_by = now + to_nanoseconds(REACTION_SECONDS)
        self._send(self._target)
        return self._target

    def finished(self, now: int) -> bool:
        """Whether the fingers have opened to their target, or stand still."""
        stamp, width = self._sense() or (0, self._last_width)
        if abs(width - self._last_width) > STILL_METRES:
            on_object = self._grasp and abs(width - self._shown) < SAME_WIDTH
            seconds = ON_OBJECT_SECONDS if on_object else STILL_SECONDS
            self._last_width, self._still_by = width, stamp + to_nanoseconds(seconds)
        arrived = not self._grasp and abs(width - self._target) < STILL_METRES
        return arrived or stamp >= self._still_by

    def cancel(self) -> None:
        """A target on a topic cannot be withdrawn."""


class SwitchGripper:
    """An on/off tool, such as a suction cup.

    Attributes:
        on: What it was last told; None before that.
    """

    has_fingers = False

    def __init__(
        self,
        send: Callable[[bool], None],
        confirmed: Callable[[], bool],
        sense: Callable[[], bool | None],
        problem: Callable[[int], str],
        settings: FollowerSettings,
    ) -> None:
        """`confirmed` says whether the last `send` was carried out, or raises `PlanError`.

        `sense` says whether it holds something, or gives None for a tool with no sensor.
        """
        self._send, self._confirmed, self._sense, self._problem = send, confirmed, sense, problem
        self._settings = settings
        self.on: bool | None = None
        self._wanted, self._switched_at = False, 0

    def problem(self, now: int) -> str:
        """Say why it cannot be worked or measured, or return ""."""
        return self._problem(now)

    def stroke(self) -> float:
        """Return what it reads when it is off."""
        return NOMINAL_STROKE

    def width(self) -> float:
        """With no sensor, it is taken to hold something unless it was switched off."""
        sensed = self._sense()
        if sensed or (sensed is None and self.on is not False):
            return NOMINAL_STROKE / 2
        return 0.0 if self.on else NOMINAL_STROKE

    def command(self, width: float, grasp: bool, now: int) -> float:
        """Switch it on for a grasp, and else off."""
        self._wanted, self._switched_at = grasp, now
        self._send(grasp)
        return 0.0 if grasp else NOMINAL_STROKE

    def finished(self, now: int) -> bool:
        """Whether `gripper_switch_time` has passed since its driver confirmed."""
        if not self._confirmed():
            self._switched_at = now
            return False
        self.on = self._wanted
        return now - self._switched_at >= to_nanoseconds(self._settings.gripper_switch_time)

    def cancel(self) -> None:
        """A call of a service cannot be withdrawn."""
