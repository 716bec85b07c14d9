"""What a running plan and a jog share: watching the arm, and ending in a brake."""

from contextlib import suppress

from riem_lfd_ros.errors import PlanError
from riem_lfd_ros.execution.follower.back_off import BackOff
from riem_lfd_ros.execution.follower.cell import Cell, Measured
from riem_lfd_ros.execution.follower.drive import Drive
from riem_lfd_ros.execution.status import State, Status


class Activity:
    """Something that moves the arm.

    Attributes:
        stop_reason: Why it is braking for good, or "".
        over: Whether the arm is at rest and nothing more will be sent.
    """

    plan_id = 0

    def __init__(self, cell: Cell, drive: Drive) -> None:
        self.drive = drive
        self.stop_reason = ""
        self.over = False
        self._cell = cell
        self._doubted = False
        self._back_off = BackOff(cell.settings)
        self._backing_off = False

    def stop(self, now: int, reason: str) -> None:
        """Brake along the motion. The first reason stands."""
        self.stop_reason = self.stop_reason or reason
        self.drive.brake(now)

    def tick(self, now: int) -> None:
        """Check the arm, move on, and send what is due."""
        self.drive.notice_overrun(now)
        try:
            if self._backing_off:
                self._end_back_off_if_due(now)
            elif not self.stop_reason and (measured := self._measure(now)) is not None:
                command = self.drive.command(measured.stamp)
                time = self.drive.time(measured.stamp)
                self._back_off.watch(measured.pose, command.tool.poses[0], time)
                self._cell.check_tracking(command, measured)
                self._advance(now, measured)
        except PlanError as error:
            self.stop(now, str(error))
        if not self.over:
            self.drive.tick(now)
        if self.stop_reason and self.drive.at_rest(now) and not self._begin_back_off(now):
            self.abandon(self.stop_reason)

    def abandon(self, reason: str) -> None:
        """End without sending more."""
        self.over = True
        self._cell.report(Status(State.STOPPED, reason, self.plan_id))

    def _advance(self, now: int, measured: Measured) -> None:
        raise NotImplementedError

    def _begin_back_off(self, now: int) -> bool:
        """Once a brake is over, draw the target back if the arm is blocked; say whether."""
        if not self._backing_off:
            with suppress(PlanError):  # with no fresh state, nothing may move
                pose = self._cell.measure(now).pose
                back = self._back_off.way_back(self.drive.motion, self.drive.time(now), pose)
                if back is not None:
                    self.drive = Drive(back, self._cell.controller, self._cell.settings, now)
                    self.stop_reason += "; the target was drawn back to the blocked arm"
                    self._backing_off = True
                    return True
        return False

    def _end_back_off_if_due(self, now: int) -> None:
        measured, drive = self._measure(now), self.drive
        blocked = measured is None or self._back_off.still_blocked(
            drive.motion, drive.time(measured.stamp), measured.pose
        )
        if not blocked or drive.time(now) >= drive.motion.end:
            drive.brake(now)

    def _measure(self, now: int) -> Measured | None:
        """A fault must show twice: after an overrun, a fresh state may still be in the queue."""
        try:
            measured = self._cell.measure(now)
        except PlanError:
            if self._doubted:
                raise
            self._doubted = True
            return None
        self._doubted = False
        return measured
