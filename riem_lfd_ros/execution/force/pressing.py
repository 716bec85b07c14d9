"""Feel for a surface along one direction, and hold a force on it."""

from collections import deque
from statistics import fmean

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.settings import PlanningSettings
from riem_lfd_ros.skill.forces import TOUCH

CREEP_SPEED, PRESS_SPEED = 0.008, 0.05  # m/s, before and after the touch
# The loop is an integrator behind a delay, which is stable while delay / RESPONSE < π / 2. That
# leaves a factor of four for a stiffness that changes along the way.
RESPONSE, LONGEST_DELAY = 0.5, 0.2  # seconds
STIFFEST = 100_000.0  # N/m that are assumed until the contact has been seen to give
REACHED = 0.8  # of the force, at which the motion goes on
LONGEST_SHORTFALL = 1.0  # seconds at the offset's bound with under half of the force
LIGHT_SECONDS = 0.1  # over which a mean of half a touch counts too


def nothing_to_rest_on(force: float, reach: float) -> PlanError:
    """Return the error for a surface that is not there."""
    message = f"the tool finds nothing to rest on within {reach * 1e3:.0f} mm of its plan"
    return PlanError(Code.CONTACT, message, force=float(force), limit=reach)


class Touchdown:
    """Tells a surface from noise. A part that slides in a light grip pushes gently and unevenly."""

    def __init__(self, free_force: float) -> None:
        self._free_force = free_force
        self._recent = deque[tuple[float, float]]()  # the time and the force's rise

    def is_felt(self, time: float, force: float) -> bool:
        """Take the newtons that push the tool back at a time, in seconds."""
        rise, since, recent = force - self._free_force, time - LIGHT_SECONDS, self._recent
        recent.append((time, rise))
        while len(recent) > 1 and recent[1][0] <= since:
            recent.popleft()
        is_light = recent[0][0] <= since and fmean(r for _, r in recent) >= TOUCH / 2
        return rise >= TOUCH or is_light


class Press:
    """The depth of a command below its plan. All lengths are metres towards the surface.

    Attributes:
        depth: Of the command.
        has_landed: Whether the force has been reached.
    """

    def __init__(self, depth: float, force: float, settings: PlanningSettings) -> None:
        """Begin at a depth, with the newtons that are felt there."""
        self.depth, self.has_landed = depth, False
        self._settings, self._touchdown = settings, Touchdown(force)
        self._compliance, self._shortfall, self._time = 1 / STIFFEST, 0.0, 0.0
        self._touch: tuple[float, float] | None = None  # the depth and the force then
        self._sent = deque[tuple[float, float]]()  # the time and the depth, since the touch

    def step(self, seconds: float, force: float, wanted: float, tool_depth: float) -> None:
        """Move on, or raise `PlanError` where the surface is out of reach.

        Args:
            seconds: Since the last step.
            force: The newtons that push the tool back.
            wanted: The newtons to hold; 0 to stop at the first touch.
            tool_depth: Of the measured tool.
        """
        reach, bound = self._settings.contact_reach, self._settings.max_press_offset
        seconds = min(seconds, LONGEST_DELAY / 2)  # so that rare readings cannot raise the gain
        self._time += seconds
        if self._touch is None and self._touchdown.is_felt(self._time, force):
            self._touch = self.depth, force
            self._sent.append((self._time, self.depth))
        if tool_depth > reach or (self._touch is None and self.depth >= bound):
            raise nothing_to_rest_on(force, reach)
        if self._touch is None:
            speed = CREEP_SPEED
        else:
            self.has_landed |= not wanted or force >= REACHED * wanted
            if not self.has_landed:
                self._measure_compliance(force, *self._touch)
            speed = self._compliance * (wanted - force) / RESPONSE if wanted else 0.0
        speed = min(max(speed, -PRESS_SPEED), PRESS_SPEED)
        self.depth = min(max(self.depth + speed * seconds, -reach), bound)

        falls_short = self.depth >= bound and (force < wanted / 2 or not self.has_landed)
        self._shortfall = self._shortfall + seconds if falls_short else 0.0
        if self._shortfall > LONGEST_SHORTFALL:
            message = (
                f"the tool presses with {force:.0f} N of the {wanted:.0f} N that were shown, at "
                f"max_press_offset, {bound * 1e3:.0f} mm; the arm is too soft"
            )
            raise PlanError(Code.CONTACT, message, force=force, limit=bound)

    def _measure_compliance(self, force: float, since: float, first: float) -> None:
        """Only a depth that has surely taken effect counts, so the gain errs on the low side."""
        self._sent.append((self._time, self.depth))
        while self._sent[1][0] <= self._time - LONGEST_DELAY:
            self._sent.popleft()
        given = self._sent[0][1] - since
        self._compliance = max(given / max(force - first, 1.0), 1 / STIFFEST)
