"""What a running plan and a jog share: watching the arm, and ending at rest."""

from contextlib import suppress

from riem_lfd_ros.errors import PlanError
from riem_lfd_ros.execution.follower.back_off import BackOff
from riem_lfd_ros.execution.follower.cell import Cell, Gap, Measured, Stillness
from riem_lfd_ros.execution.follower.drive import Drive
from riem_lfd_ros.execution.follower.playback import to_nanoseconds
from riem_lfd_ros.execution.follower.solver import Start
from riem_lfd_ros.execution.status import State, Status

AT_REST = Gap(0.0002, 0.1)
# An arm that chatters against something is not pressed for longer than this.
LONGEST_PRESS = 500_000_000


class Activity:
    """Something that moves the arm.

    Attributes:
        error: Why it is braking for good, or None.
        over: Whether nothing more will be sent.
    """

    plan_id = 0

    def __init__(self, cell: Cell, drive: Drive) -> None:
        self.drive = drive
        self.error: PlanError | None = None
        self.over = False
        self._cell = cell
        self._doubted = False
        settings = cell.settings
        allowed = Gap(settings.success_tolerance, settings.success_degrees)
        self._back_off, self._backing_off = BackOff(cell.solver, allowed), False
        self._rest: Stillness | None = None

    def stop(self, now: int, error: PlanError) -> None:
        """Brake along the motion. The first reason stands."""
        self.error = self.error or error
        if self._backing_off:
            self._back_off.cancel()
        self.drive.brake(now)

    def tick(self, now: int) -> None:
        """Check the arm, move on, and send what is due."""
        self.drive.observe(now)
        try:
            if fault := self.drive.hindered or self.drive.lost:
                raise fault
            measured = None if self.error else self._measure(now)
            if measured is not None and now <= self.drive.confirmed_until:
                self._cell.check_tracking(self.drive.command(measured.stamp), measured)
                self._advance(now, measured)
        except PlanError as error:
            self.stop(now, error)
        if not self.over:
            self.drive.tick(now)
        if self.error is not None:
            self._come_to_rest(now, self.error)

    def target(self, moment: int) -> Start:
        """Return the commanded place at a moment, as a state at rest."""
        state = Start.on(self.drive.motion, self.drive.time(moment))
        return Start.at_rest(state.tool.pose, state.joints and state.joints.position)

    def abandon(self, error: PlanError, at_rest: bool = False) -> None:
        """End without sending more. `at_rest` says that the arm was measured so."""
        self.over, reason = True, str(error)
        if self._back_off.blocked:
            reason += "; the target was drawn back to the blocked arm"
        if not at_rest:
            reason += "; the arm was NOT measured at rest"
        ended = PlanError(error.code, reason, **error.details | {"at_rest": at_rest})
        self._cell.report(Status.from_error(State.STOPPED, ended, self.plan_id))

    def _advance(self, now: int, measured: Measured) -> None:
        raise NotImplementedError

    def _come_to_rest(self, now: int, error: PlanError) -> None:
        """Once the target rests, wait for the arm to, and relieve it if it is blocked."""
        drive, measured = self.drive, None
        with suppress(PlanError):
            measured = self._cell.fresh_state(now)
        if not drive.at_rest(now) and not (
            self._backing_off and drive.time(now) >= drive.motion.end
        ):
            if self._backing_off and measured is None:
                self.stop(now, error)
            elif measured and self._back_off.arm_moves(self.target(measured.stamp), measured):
                drive.brake(now)
            return
        if measured is None:
            self.abandon(error)
            return
        rest = self._rest = self._rest or Stillness(AT_REST, measured, now)
        still, waited = rest.holds(measured), now - rest.since
        if (still or waited > LONGEST_PRESS) and self._begin_back_off(now, measured):
            self._rest = None
        elif still or waited > to_nanoseconds(self._cell.settings.settle_timeout):
            self.abandon(error, still)

    def _begin_back_off(self, now: int, measured: Measured) -> bool:
        if self.drive.hindered or self.drive.lost:
            return False
        with suppress(PlanError):  # the target stays, and the first reason stands
            if (move := self._back_off.next_move(self.target(now), measured)) is not None:
                self.drive = Drive(move, self._cell.controller, self._cell.settings, now)
                self._backing_off = True
                return True
        return False

    def _measure(self, now: int) -> Measured | None:
        """A fault must show twice: after an overrun, a fresh state may still be on its way."""
        try:
            measured = self._cell.fresh_state(now)
        except PlanError:
            if self._doubted:
                raise
            self._doubted = True
            return None
        self._doubted = False
        return measured
