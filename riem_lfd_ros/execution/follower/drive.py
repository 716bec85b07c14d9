"""Send a motion to a controller as time passes, and brake along it.

A joint controller finishes what it was sent, so each command is a short window that ends in a
brake. A Cartesian controller holds its last target, so it gets one pose at a time.
"""

from dataclasses import replace

import numpy as np

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.follower.controller import (
    FULL_SPEED,
    Controller,
    ControllerState,
    Window,
    active_state,
    lag_of,
    locate,
    scaling_refusal,
)
from riem_lfd_ros.execution.follower.playback import NEVER, Playback, to_nanoseconds
from riem_lfd_ros.execution.follower.scaling import JITTER
from riem_lfd_ros.execution.protocol import NANOSECONDS
from riem_lfd_ros.robot.motion import Motion
from riem_lfd_ros.robot.settings import FollowerSettings

# Every window has its points on one grid, so that those which overlap agree exactly.
GRID = 10_000_000
WINDOW_PERIOD = 40_000_000
# After a longer gap in a pose stream, the next target would be a jump.
LONGEST_STREAM_GAP = 50_000_000
# A joint controller that reports no reference may hold one a little beside a motion's start. It
# gets this long before the first point to blend across.
RUN_UP = 100_000_000
# A reference slower than this, in rad/s, can be told to hold without a step.
CREEP = 1e-4
# A controller this far behind its window is scaled, whatever it reports.
LONGEST_LAG = 500_000


def on_grid(moment: int) -> int:
    """Return the first grid time from `moment` on."""
    return -(-moment // GRID) * GRID


class Drive:
    """One motion of the arm, from rest to rest. Every `now` and moment is in nanoseconds.

    Attributes:
        stop_by: The arm brakes so as to rest before this time of the motion.
        cut_short: Whether the brake for `stop_by` has begun.
        interrupted: Whether the arm comes to rest unasked, and waits for `resume`.
        stalled_at: If this process ran late, the moment at which the arm therefore rests.
        hindered: Why the robot cannot keep pace, as under speed scaling. The last window then runs
            out, since any other would step the target, and a hold replaces it once it stands still.
        lost: Why the controller does not follow. Nothing is sent from then on.
    """

    playback: Playback
    _sent: Playback  # what the controller does if nothing more arrives
    _sent_at: int
    _resting: bool

    def __init__(
        self,
        motion: Motion,
        controller: Controller,
        settings: FollowerSettings,
        now: int,
        gate: float = np.inf,
        since: float = 0.0,
    ) -> None:
        """Begin to send `motion` from its rest at `since`.

        Raises:
            PlanError: The controller is inactive or scaled.
        """
        self.motion = motion
        self.stop_by, self.stalled_at = np.inf, NEVER
        self.interrupted = self.cut_short = False
        self.hindered: PlanError | None = None
        self.lost: PlanError | None = None
        self._controller, self._settings = controller, settings
        self._streams = motion.joints is None
        self._state = active_state(controller, now, settings.state_timeout)
        self._observed_at, self._checked_from = now, 0
        self._doubted = self._running_out = False
        if refusal := scaling_refusal(self._state):
            raise refusal
        self._blends = not self._streams and self._state is None
        self._begin(now, since, gate, ease=0.0, delay=RUN_UP * self._blends)

    @property
    def braking(self) -> bool:
        """Whether a brake is settled on."""
        return self.playback.onset != NEVER

    def at_rest(self, now: int) -> bool:
        """Whether a brake is over, and the controller has no motion left to play."""
        return now >= self.playback.rest and not self._running_out

    def time(self, moment: int) -> float:
        """Return the motion's time at a moment."""
        return self.playback.time(moment)

    def command(self, moment: int) -> Motion:
        """Return what is commanded at a moment, as a motion of one point."""
        return self.playback.points(self.motion, np.array([moment]), moment)

    def earliest_change(self, now: int) -> int:
        """Return the first moment that a command sent now can still change."""
        return on_grid(now + self.latency + GRID)

    @property
    def latency(self) -> int:
        """How long a command takes to act."""
        return to_nanoseconds(self._settings.latency)

    @property
    def confirmed_until(self) -> int:
        """The moment up to which the controller's last report shows that it follows."""
        if self._state is None:
            return NEVER
        recent = max(self.latency, 2 * GRID)
        return self._state.stamp + self._state.period + recent

    def runs_freely_at(self, moment: int) -> bool:
        """Whether the motion passes at its full rate then, before any gate, brake or its end."""
        time, rate, _ = self.playback.map(np.array([moment]))
        clear_until = min(self.motion.end, self.stop_by - self._settings.brake_time / 2)
        return not self.braking and rate[0] == 1 and time[0] < clear_until

    def observe(self, now: int) -> None:
        """Take on what the controller did meanwhile: scaling, or a brake for want of commands."""
        if now != self._observed_at and self.lost is None:
            self._observed_at = now
            try:
                self._synchronise(now)
            except PlanError as error:
                self.lost, self._running_out = error, False
                self.playback = self.playback.halted(self.time(now), now)
        if self._streams:
            if now - self._sent_at > LONGEST_STREAM_GAP and not self.at_rest(self._sent_at):
                self._interrupt(self.playback.halted(self.time(self._sent_at), self._sent_at))
        elif not self.braking and now + self.latency > self._sent.onset:
            self._interrupt(self._sent)

    def tick(self, now: int) -> None:
        """Send what is due."""
        self.observe(now)
        due = now >= self._sent_at + WINDOW_PERIOD - GRID
        if not self.braking and self._must_brake_by(now + self.latency + 2 * WINDOW_PERIOD):
            self.cut_short = True
            self.brake(now)
        elif self._streams or (due and not self.braking):
            self._send(now, self.motion, self.playback)

    def brake(self, now: int, seconds: float | None = None) -> None:
        """Brake along the motion as soon as the controller can, by default in `brake_time`."""
        self.observe(now)
        if self.braking:
            return
        if self._streams:
            self.playback = self._braked(self.playback, now, seconds)
            self._send(now, self.motion, self.playback)
            return
        ours, sent = self._braked(self.playback, self.earliest_change(now), seconds), self._sent
        if ours.onset < sent.onset and ours.time(ours.rest) <= sent.time(sent.rest):
            self._send(now, self.motion, ours)
        self.playback = self._sent

    def resume(self, now: int) -> None:
        """Go on, gently, from the rest after an interruption."""
        self._begin(now, self.time(now), self.playback.gate, self._settings.brake_time)

    def open_gate(self, now: int, next_gate: float) -> None:
        """Go on from the gate at which the arm waits."""
        self._begin(now, self.playback.gate, next_gate, ease=0.0)

    def switch(self, now: int, moment: int, motion: Motion, gate: float = np.inf) -> bool:
        """Take a motion that equals this one up to `moment`, unless it is too late for that."""
        self.observe(now)
        if self.braking or now + self.latency > moment:
            return False
        playback, stop_by, self.stop_by = replace(self.playback, gate=gate), self.stop_by, np.inf
        if not self._send(now, motion, playback, moment):
            self.stop_by = stop_by
            return False
        self.motion, self.playback = motion, playback
        return True

    def _begin(self, now: int, offset: float, gate: float, ease: float, delay: int = 0) -> None:
        self.interrupted = False
        start, braking = self.earliest_change(now) + delay, self._settings.brake_time
        self.playback = Playback(start, offset, ease, gate, NEVER, braking)
        # Until a window is out, the arm rests as if it had braked here.
        self._sent, self._sent_at, self._resting = self.playback.halted(offset, start), now, True
        self._send(now, self.motion, self.playback, start + self.latency)

    def _interrupt(self, playback: Playback) -> None:
        if not self.braking:
            self.interrupted, self.stalled_at = True, min(self.stalled_at, playback.rest)
        self.playback = playback

    def _braked(self, playback: Playback, onset: int, seconds: float | None = None) -> Playback:
        return replace(playback, onset=onset, braking=seconds or self._settings.brake_time)

    def _must_brake_by(self, moment: int) -> bool:
        if self.stop_by == np.inf:
            return False
        braked = self._braked(self.playback, moment)
        return braked.time(braked.rest) > self.stop_by

    def _synchronise(self, now: int) -> None:
        last = self._state
        if halt := self._controller.halt():
            if last is None:
                raise PlanError(Code.CONTROLLER, halt)
            self._hinder(now, PlanError(Code.CONTROLLER, halt))
        self._state = state = active_state(self._controller, now, self._settings.state_timeout)
        if state is None or last is None or state.stamp <= max(last.stamp, self._checked_from):
            return
        joints, sent = self.motion.joints, self._sent
        assert joints is not None
        # The last window may still be on its way, while the one before it plays.
        since = self._sent_at - 2 * WINDOW_PERIOD
        if self.hindered is None:
            reached = locate(state, joints, sent, since)
            self._check_pace(now, state, lag_of(state, joints, sent, reached))
        if self._running_out:
            commanded = locate(state._replace(position=state.command), joints, sent, since)
            self.playback = sent.halted(sent.time(commanded), now)
            self._hold_once_still(now, state, last)

    def _check_pace(self, now: int, state: ControllerState, lag: int) -> None:
        """A doubt holds back the next window. Only a second sign ends the motion."""
        refusal = scaling_refusal(state)
        if refusal is None and lag > LONGEST_LAG:
            reason = f"the controller is {lag / 1e6:.1f} ms behind, so its speed scaling is below 1"
            refusal = PlanError(Code.CONTROLLER, f"{reason}; {FULL_SPEED}", lag=lag / NANOSECONDS)
        if refusal and self._doubted:
            self._hinder(now, refusal)
        self._doubted = refusal is not None or lag > JITTER

    def _hinder(self, now: int, error: PlanError) -> None:
        if self.hindered is None:
            self.hindered, self._running_out = error, True
            self.playback = self.playback.halted(self.time(now), now)

    def _hold_once_still(self, now: int, state: ControllerState, last: ControllerState) -> None:
        """Replace the window, the rest of which would else be played when a pause ends."""
        seconds = (state.stamp - last.stamp) / NANOSECONDS
        still = np.abs(state.position - last.position).max() < CREEP * seconds
        if self._checked_from:  # the hold is sent, and this state shows it
            self._running_out = False
        elif still and self._send(now, self.motion, self.playback):
            self._checked_from = now + self.latency + GRID

    def _send(self, now: int, motion: Motion, playback: Playback, change: int = NEVER) -> bool:
        may_step = (self._doubted or self.hindered is not None) and playback.rest > now
        if self.lost is not None or may_step:
            return False
        if self._streams:
            repeated, self._sent_at = now == self._sent_at, now
            self.stalled_at = self.stalled_at if self.interrupted else NEVER
            points = playback.points(motion, np.array([now]), now)
            return repeated or self._controller.send(Window(now, points))
        if playback.onset == NEVER:
            onset = (now + to_nanoseconds(self._settings.horizon)) // GRID * GRID
            while onset > self.earliest_change(now) and self._must_brake_by(onset):
                onset -= GRID
            playback = self._braked(playback, onset)
        # The window must arrive before the controller is past the place where it differs.
        deadline = min(change, playback.onset, NEVER if self._resting else self._sent.onset)
        deadline = NEVER if playback.rest <= now else deadline
        if not self._controller.send(self._window(now, motion, playback, deadline)):
            return False
        self._sent, self._sent_at, self._resting, self.stalled_at = playback, now, False, NEVER
        return True

    def _window(self, now: int, motion: Motion, playback: Playback, deadline: int) -> Window:
        """Return the points from now to the brake's end.

        They begin in the past, so the controller never interpolates from a state of its choice.
        """
        stamp = now // GRID * GRID
        if self._state is not None:
            # A controller that fell silent may be active again, and hold, when this arrives.
            deadline, stamp = min(deadline, self.confirmed_until), stamp - GRID
        first = max(stamp, playback.start) if self._blends and not playback.offset else stamp
        moments = np.arange(first, max(playback.rest, first + RUN_UP) + GRID, GRID)
        return Window(stamp, playback.points(motion, moments, stamp), deadline)
