"""What a running plan and a jog share: watching the arm, and ending in a brake."""

from contextlib import suppress

from riem_lfd_ros.errors import PlanError
from riem_lfd_ros.execution.follower.drive import Drive
from riem_lfd_ros.execution.follower.relief import Relief
from riem_lfd_ros.execution.follower.rig import Measured, Rig
from riem_lfd_ros.execution.status import State, Status


class Activity:
    """Something that moves the arm.

    Attributes:
        stop_reason: Why it is braking for good, or "".
        over: Whether the arm is at rest and nothing more will be sent.
    """

    plan_id = 0

    def __init__(self, rig: Rig, drive: Drive) -> None:
        self.drive = drive
        self.stop_reason = ""
        self.over = False
        self._rig = rig
        self._doubted = False
        self._relief = Relief(rig.settings)
        self._relieving = False

    def stop(self, now: int, reason: str) -> None:
        """Brake along the route. The first reason stands."""
        self.stop_reason = self.stop_reason or reason
        self.drive.brake(now)

    def tick(self, now: int) -> None:
        """Check the arm, move on, and send what is due."""
        self.drive.notice_hold_up(now)
        try:
            if self._relieving:
                self._end_relief_if_due(now)
            elif not self.stop_reason and (measured := self._measure(now)) is not None:
                command = self.drive.command(measured.stamp)
                time = self.drive.time(measured.stamp)
                self._relief.watch(measured.pose, command.tool.poses[0], time)
                self._rig.check_tracking(command, measured)
                self._advance(now, measured)
        except PlanError as error:
            self.stop(now, str(error))
        if not self.over:
            self.drive.tick(now)
        if self.stop_reason and self.drive.at_rest(now) and not self._begin_relief(now):
            self.abandon(self.stop_reason)

    def abandon(self, reason: str) -> None:
        """End without sending more."""
        self.over = True
        self._rig.report(Status(State.STOPPED, reason, self.plan_id))

    def _advance(self, now: int, measured: Measured) -> None:
        raise NotImplementedError

    def _begin_relief(self, now: int) -> bool:
        """Once a brake is over, draw the target back if the arm is held back; say whether."""
        if not self._relieving:
            with suppress(PlanError):  # with no fresh state, nothing may move
                pose = self._rig.measure(now).pose
                back = self._relief.way_back(self.drive.route, self.drive.time(now), pose)
                if back is not None:
                    self.drive = Drive(back, self._rig.controller, self._rig.settings, now)
                    self.stop_reason += "; the target was drawn back to the held arm"
                    self._relieving = True
                    return True
        return False

    def _end_relief_if_due(self, now: int) -> None:
        measured, drive = self._measure(now), self.drive
        held = measured is None or self._relief.still_held(
            drive.route, drive.time(measured.stamp), measured.pose
        )
        if not held or drive.time(now) >= drive.route.end:
            drive.brake(now)

    def _measure(self, now: int) -> Measured | None:
        """A fault must show twice: after a hold-up, a fresh state may still be in the queue."""
        try:
            measured = self._rig.measure(now)
        except PlanError:
            if self._doubted:
                raise
            self._doubted = True
            return None
        self._doubted = False
        return measured
