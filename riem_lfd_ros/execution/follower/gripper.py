"""Work a gripper at a key pose, and judge a grasp by the fingers' width."""

from collections.abc import Callable
from typing import Protocol

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.follower.drive import to_nanoseconds
from riem_lfd_ros.robot.settings import FollowerSettings

STILL_METRES, STILL_SECONDS = 0.0003, 0.25
# Fingers that have not moved yet may only be waiting for the command.
REACTION_SECONDS = 1.0
# Fingers this close hold nothing.
SHUT = 0.001


def narrowest(width: float, tolerance: float) -> float:
    """Return the least width that still holds an object, which may be thinner than `tolerance`."""
    return max(width - tolerance, SHUT) if width > 2 * SHUT else width - tolerance


class Gripper(Protocol):
    """A gripper. Widths are in metres and times in nanoseconds."""

    def problem(self, now: int) -> str:
        """Say why it cannot be worked, or return ""."""

    def command(self, width: float, grasp: bool, now: int) -> None:
        """Move to `width`, or close on an object of about that width."""

    def finished(self, now: int) -> bool:
        """Whether the command has succeeded. Raises `PlanError` where it has failed."""

    def width(self) -> float | None:
        """Return the last measured width."""


class PositionGripper:
    """Force-limited fingers that take a target width, and report where they are."""

    def __init__(
        self,
        send: Callable[[float], None],
        sense: Callable[[], tuple[int, float] | None],
        problem: Callable[[int], str],
        settings: FollowerSettings,
    ) -> None:
        """`send` takes a width; `sense` gives the last measured stamp and width."""
        self._send, self._sense, self._problem, self._settings = send, sense, problem, settings
        self._wanted, self._target, self._grasp = 0.0, 0.0, False
        self._last_width, self._still_by = 0.0, 0

    def problem(self, now: int) -> str:
        """Say why it cannot be worked, or return ""."""
        return self._problem(now)

    def width(self) -> float | None:
        """Return the last measured width."""
        measured = self._sense()
        return None if measured is None else measured[1]

    def command(self, width: float, grasp: bool, now: int) -> None:
        """A grasp aims inside the object, so that the fingers press on it."""
        self._wanted, self._grasp = width, grasp
        self._target = max(0.0, width - self._settings.gripper_squeeze * grasp)
        self._last_width = self.width() or 0.0
        self._still_by = now + to_nanoseconds(REACTION_SECONDS)
        self._send(self._target)

    def finished(self, now: int) -> bool:
        """Judge the width once the fingers stand still."""
        stamp, width = self._sense() or (0, self._last_width)
        if abs(width - self._last_width) > STILL_METRES:
            self._last_width, self._still_by = width, stamp + to_nanoseconds(STILL_SECONDS)
        if not self._grasp and abs(width - self._target) < STILL_METRES:
            return True
        if stamp < self._still_by:
            return False
        closed_on_nothing = self._grasp and self._wanted > 2 * SHUT and width < self._target + SHUT
        if closed_on_nothing or abs(width - self._wanted) > self._settings.grasp_tolerance:
            raise PlanError(
                Code.GRIPPER,
                f"the fingers stopped at {1000 * width:.1f} mm, "
                f"where {1000 * self._wanted:.1f} mm was shown",
            )
        return True
