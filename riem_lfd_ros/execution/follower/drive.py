"""Send a motion to a controller as time passes, and brake along it.

A joint controller finishes what it was sent, so each command is a short window that ends in a
brake. A Cartesian controller holds its last target, so it gets one pose at a time.
"""

from dataclasses import replace

import numpy as np

from riem_lfd_ros.errors import PlanError
from riem_lfd_ros.execution.follower.controller import (
    PAUSED,
    Controller,
    ControllerState,
    Window,
    active_state,
    locate,
    scaling_refusal,
)
from riem_lfd_ros.execution.follower.playback import NEVER, Playback, to_nanoseconds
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
# A factor that changes by more than this share between two ticks is not steady.
STEADY = 0.05
REMEMBERED_MOMENTS = 200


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
        paused: Whether the controller's speed scaling keeps the arm at rest.
        slowed: Why the controller's speed scaling ends the motion. The last window runs out.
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
    ) -> None:
        """Begin to send `motion`, or raise `PlanError` where the controller is inactive."""
        self.motion = motion
        self.stop_by, self.stalled_at = np.inf, NEVER
        self.interrupted = self.paused = self.cut_short = False
        self.slowed: PlanError | None = None
        self.lost: PlanError | None = None
        self._controller, self._settings = controller, settings
        self._streams = motion.joints is None
        self._state = active_state(controller, now, settings.state_timeout)
        self._observed_at, self._checked_from = now, 0
        self._remembered: dict[int, int] = {}
        self._heed_scaling()
        self._blends = not self._streams and self._state is None
        self._begin(now, 0.0, gate, ease=0.0, delay=RUN_UP * self._blends)

    @property
    def braking(self) -> bool:
        """Whether a brake is settled on."""
        return self.playback.onset != NEVER

    def at_rest(self, now: int) -> bool:
        """Whether a brake is over."""
        return now >= self.playback.rest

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
        return to_nanoseconds(self._settings.latency) + self._scaling_delay

    @property
    def confirmed_until(self) -> int:
        """The moment up to which the controller's last report shows that it follows."""
        if self._state is None:
            return NEVER
        recent = max(to_nanoseconds(self._settings.latency), 2 * GRID)
        return self._state.stamp + self._state.period + recent

    def remember(self, moment: int) -> None:
        """Keep track of what is due at a moment, which speed scaling may move."""
        self._remembered.setdefault(moment, moment)
        if len(self._remembered) > REMEMBERED_MOMENTS:
            del self._remembered[next(iter(self._remembered))]

    def recall(self, moment: int) -> int:
        """Return the moment at which a remembered one's point of the motion is now due."""
        return self._remembered.get(moment, moment)

    def runs_freely_at(self, moment: int) -> bool:
        """Whether the motion passes at its full rate then, before any gate, brake or its end."""
        time, rate, _ = self.playback.map(np.array([moment]))
        speed = self.playback.speed
        clear_until = min(self.motion.end, self.stop_by - speed * self._settings.brake_time / 2)
        return not self.braking and rate[0] == speed and time[0] < clear_until

    def observe(self, now: int) -> None:
        """Take on what the controller did meanwhile: scaling, or a brake for want of commands."""
        if now != self._observed_at and self.lost is None:
            self._observed_at = now
            try:
                self._synchronise(now)
            except PlanError as error:
                self.lost = error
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

    def brake(self, now: int) -> None:
        """Brake along the motion as soon as the controller can."""
        self.observe(now)
        if self.braking:
            return
        if self._streams:
            self.playback = self._braked(self.playback, now)
            self._send(now, self.motion, self.playback)
            return
        ours, sent = self._braked(self.playback, self.earliest_change(now)), self._sent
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

    @property
    def _speed(self) -> float:
        return 1.0 if self._state is None else max(self._state.factor, PAUSED)

    @property
    def _scaling_delay(self) -> int:
        """A scaled window waits for its cycle, and the controller reads an unscaled cycle ahead."""
        if self._state is None or self._speed == 1:
            return 0
        return GRID + round(self._state.period / self._speed)

    def _begin(self, now: int, offset: float, gate: float, ease: float, delay: int = 0) -> None:
        self.interrupted = False
        start, braking = self.earliest_change(now) + delay, self._settings.brake_time
        self.playback = Playback(start, offset, ease, gate, NEVER, braking, self._speed)
        # Until a window is out, the arm rests as if it had braked here.
        self._sent, self._sent_at, self._resting = self.playback.halted(offset, start), now, True
        self._send(now, self.motion, self.playback, start + self.latency)

    def _interrupt(self, playback: Playback) -> None:
        if not self.braking:
            self.interrupted, self.stalled_at = True, min(self.stalled_at, playback.rest)
        self.playback = playback

    def _braked(self, playback: Playback, onset: int) -> Playback:
        return replace(playback, onset=onset, braking=self._settings.brake_time)

    def _must_brake_by(self, moment: int) -> bool:
        if self.stop_by == np.inf:
            return False
        braked = self._braked(self.playback, moment)
        return braked.time(braked.rest) > self.stop_by

    def _synchronise(self, now: int) -> None:
        last = self._state
        self._state = state = active_state(self._controller, now, self._settings.state_timeout)
        if state is None or last is None or state.stamp <= max(last.stamp, self._checked_from):
            return
        assert self.motion.joints is not None
        unscaled = state.factor == self._sent.speed == 1
        slack = GRID if unscaled else self.latency
        timing = locate(state, last.stamp, self.motion.joints, self._sent, slack)
        if not unscaled:
            self.playback, self._sent = self.playback.retimed(timing), self._sent.retimed(timing)
            self._remembered = {key: timing.of(due) for key, due in self._remembered.items()}
        self._heed_scaling()
        if abs(timing.stretch - 1) > STEADY:
            self._sent_at = 0  # the window's closing brake has moved, so the next one is due
        if state.factor >= PAUSED:
            self.paused &= timing.stretch < 1 - STEADY  # a robot ramps up after a pause
        elif not self.paused:
            self._pause(now, state)

    def _heed_scaling(self) -> None:
        if self._state is not None and self.slowed is None:
            self.slowed = scaling_refusal(self._state, self._settings.min_speed_scaling)

    def _pause(self, now: int, state: ControllerState) -> None:
        """Replace the window, which would else run on after the pause whatever became of us."""
        commanded = self.time(state.stamp + round(state.period / self.playback.speed))
        if self._send(now, self.motion, replace(self.playback, speed=1.0).halted(commanded, now)):
            self._sent = self.playback = replace(self._sent, speed=PAUSED)
            self.paused = self.interrupted = True
            self._checked_from = now + to_nanoseconds(self._settings.latency) + GRID

    def _send(self, now: int, motion: Motion, playback: Playback, change: int = NEVER) -> bool:
        if self.lost is not None or (self.slowed is not None and playback.rest > now):
            return False
        if self._streams:
            repeated, self._sent_at = now == self._sent_at, now
            self.stalled_at = self.stalled_at if self.interrupted else NEVER
            points = playback.points(motion, np.array([now]), now)
            return repeated or self._controller.send(Window(now, points))
        if playback.onset == NEVER:
            horizon = to_nanoseconds(self._settings.horizon) + max(self._scaling_delay - GRID, 0)
            onset = (now + horizon) // GRID * GRID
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
        return Window(stamp, playback.points(motion, moments, stamp), deadline, playback.speed)
