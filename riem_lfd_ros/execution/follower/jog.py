"""Move the tool at the velocity that a keyboard or joystick asks for."""

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.follower.activity import Activity
from riem_lfd_ros.execution.follower.back_off import BackOff
from riem_lfd_ros.execution.follower.cell import Cell, Gap, Measured
from riem_lfd_ros.execution.follower.drive import WINDOW_PERIOD, Drive
from riem_lfd_ros.execution.follower.playback import to_nanoseconds
from riem_lfd_ros.execution.follower.solver import JOG_BLEND, Start
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.robot.motion import Motion
from riem_lfd_ros.robot.settings import FollowerSettings

# Of the tool's speed limits, since a blend overshoots a little.
LIMIT_SHARE = 0.8


class ReleasedError(PlanError):
    """The jog ends because its user let go."""


def clamped(twist: Array, settings: FollowerSettings) -> Array:
    """Return a twist in the same directions, within the jog speeds."""
    parts = twist.reshape(2, 3)
    speeds = np.maximum(np.linalg.norm(parts, axis=1), 1e-12)
    ceilings = LIMIT_SHARE * np.array([settings.max_tool_speed, settings.max_tool_angular_speed])
    allowed = np.minimum([settings.jog_speed, settings.jog_angular_speed], ceilings)
    scales = np.minimum(1.0, allowed / speeds)
    return (parts * scales[:, None]).ravel()


class Jog(Activity):
    """A jog. It keeps replacing the next half second of its motion, each time fully checked."""

    def __init__(self, cell: Cell, start: Start, twist: Array, now: int) -> None:
        """Raises `PlanError` where the arm cannot move that way."""
        motion = _leg(cell, start, twist)
        super().__init__(cell, Drive(motion, cell.controller, cell.settings, now))
        self._twist, self._heard_at, self._steered_at = twist, now, now
        # Whoever jogs may mean to press on something, though not hard.
        settings = cell.settings
        allowed = Gap(settings.tracking_tolerance / 2, settings.tracking_degrees / 2)
        self._back_off = BackOff(cell.solver, allowed)

    def steer(self, twist: Array, now: int) -> None:
        """Take a new velocity."""
        self._twist, self._heard_at = twist, now

    def abandon(self, error: PlanError, at_rest: bool = False) -> None:
        """End without sending more. Letting go is no news."""
        if isinstance(error, ReleasedError):
            self.over = True
        else:
            super().abandon(PlanError(error.code, f"jog: {error}", **error.details), at_rest)

    def _advance(self, now: int, measured: Measured) -> None:
        drive, settings = self.drive, self._cell.settings
        silent = now - self._heard_at > to_nanoseconds(settings.jog_timeout)
        if silent or not self._twist.any() or drive.interrupted:
            raise ReleasedError(Code.STOPPED, "the jog was released")
        if now - self._steered_at >= WINDOW_PERIOD:
            self._steered_at = now
            moment = drive.earliest_change(now)
            cut = drive.time(moment)
            leg = _leg(self._cell, Start.on(drive.motion, cut), self._twist)
            motion = drive.motion.spliced(cut, leg, since=cut - settings.state_timeout - 1.0)
            if not drive.switch(now, moment, motion):
                raise ReleasedError(Code.STOPPED, "the jog was released")


def _leg(cell: Cell, start: Start, twist: Array) -> Motion:
    """Return a motion that outlasts any window sent before the next leg replaces it."""
    settings = cell.settings
    cruise = max(0.1, settings.horizon + settings.brake_time / 2 + 0.25 - JOG_BLEND)
    return cell.solver.jog(start, twist, cruise, cell.obstacles())
