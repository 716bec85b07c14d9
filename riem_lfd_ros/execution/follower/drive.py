"""Send a motion to a controller as time passes, and brake along it.

A joint controller finishes what it was sent, so each command is a short window that ends in a
brake. A Cartesian controller holds its last target, so it gets one pose at a time.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from riem_lfd_ros.execution.protocol import NANOSECONDS
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.robot.motion import Motion
from riem_lfd_ros.robot.settings import FollowerSettings

# Every window has its points on one grid, so that those which overlap agree exactly.
GRID = 10_000_000
WINDOW_PERIOD = 40_000_000
# After a longer gap in a pose stream, the next target would be a jump.
LONGEST_STREAM_GAP = 50_000_000
# A joint controller's own target may lie a little beside a motion's start. It gets this long
# before the first point to blend across.
RUN_UP = 100_000_000
NEVER = 2**62


def to_nanoseconds(seconds: float) -> int:
    """Return a duration as a whole number."""
    return round(seconds * NANOSECONDS)


def on_grid(moment: int) -> int:
    """Return the first grid time from `moment` on."""
    return -(-moment // GRID) * GRID


class Controller(Protocol):
    """Where commands go."""

    def problem(self) -> str:
        """Say why a command would not arrive, or return ""."""

    def send(self, stamp: int, points: Motion, deadline: int) -> bool:
        """Send points timed from `stamp`; once it is past `deadline`, only return False."""


@dataclass(frozen=True)
class Playback:
    """The map from the clock, in nanoseconds, to a motion's time.

    Attributes:
        start, offset: At the moment `start`, the motion's time is `offset`.
        blend: The seconds that easing in or braking takes.
        eases_in: Whether the rate rises from 0, as it must where the motion itself is not at rest.
        gate: The motion's time stands still here, where the motion is at rest.
        onset: The moment at which the brake begins.
    """

    start: int
    offset: float
    blend: float
    eases_in: bool = False
    gate: float = np.inf
    onset: int = NEVER

    @property
    def rest(self) -> int:
        """The moment at which the brake ends."""
        return self.onset + to_nanoseconds(self.blend)

    def time(self, moment: int) -> float:
        """Return the motion's time at one moment."""
        return float(self.map(np.array([moment]))[0][0])

    def map(self, moments: np.ndarray) -> tuple[Array, Array, Array]:
        """Return the motion's time and its first two derivatives. The rate is never above 1."""
        braked, rate, change = self._fading((moments - self.onset) / NANOSECONDS)
        time = (np.minimum(moments, self.onset) - self.start) / NANOSECONDS + braked
        if self.eases_in:
            lost, missing, missing_change = self._fading(time)
            change = (1 - missing) * change - missing_change * rate**2
            time, rate = time - lost, (1 - missing) * rate
        running = (time >= 0) & (self.offset + time < self.gate)
        time = np.clip(self.offset + time, self.offset, self.gate)
        return time, rate * running, change * running

    def _fading(self, seconds: Array) -> tuple[Array, Array, Array]:
        """Return the integral, value and slope of 1 − 3u² + 2u³, where u = seconds / blend."""
        u = np.clip(seconds / self.blend, 0.0, 1.0)
        return (
            self.blend * (u - u**3 + u**4 / 2),
            1 - 3 * u**2 + 2 * u**3,
            6 * u * (u - 1) / self.blend,
        )


class Drive:
    """One motion of the arm, from rest to rest.

    Attributes:
        stop_by: The arm brakes so as to rest before this time of the motion.
        overran: Whether this process ran late, so that the controller began a closing brake.
        cut_short: Whether the brake for `stop_by` has begun.
    """

    playback: Playback
    _sent_at: int
    _sent_onset: int
    _resting: bool

    def __init__(
        self,
        motion: Motion,
        controller: Controller,
        settings: FollowerSettings,
        now: int,
        gate: float = np.inf,
    ) -> None:
        self.motion = motion
        self.stop_by = np.inf
        self.overran = self.cut_short = False
        self._controller, self._settings = controller, settings
        self._latency = to_nanoseconds(settings.latency)
        self._streams = motion.joints is None
        self._begin(now, 0.0, gate, eases_in=False, delay=0 if self._streams else RUN_UP)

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
        return _points(self.motion, self.playback, np.array([moment]), moment)

    def earliest_change(self, now: int) -> int:
        """Return the first moment that a command sent now can still change."""
        return on_grid(now + self._latency + GRID)

    def runs_freely_at(self, moment: int) -> bool:
        """Whether the motion passes at its own rate then, before any gate, brake or its end."""
        time, rate, _ = self.playback.map(np.array([moment]))
        clear_until = min(self.motion.end, self.stop_by - self.playback.blend / 2)
        return not self.braking and rate[0] == 1 and time[0] < clear_until

    def tick(self, now: int) -> None:
        """Send what is due."""
        self.notice_overrun(now)
        if not self.braking and self._must_brake_by(now + self._latency + 2 * WINDOW_PERIOD):
            self.cut_short = True
            self.brake(now)
        elif self._streams or (not self.braking and now >= self._sent_at + WINDOW_PERIOD - GRID):
            self._send(now, self.motion, self.playback)

    def brake(self, now: int) -> None:
        """Brake along the motion as soon as the controller can."""
        self.notice_overrun(now)
        if not self.braking:
            onset = min(self.earliest_change(now), self._sent_onset)
            playback = replace(self.playback, onset=now if self._streams else onset)
            if not self._send(now, self.motion, playback):
                playback = replace(self.playback, onset=self._sent_onset)
            self.playback = playback

    def resume(self, now: int) -> None:
        """Go on, gently, from the rest that an overrun caused."""
        self.overran = False
        self._begin(now, self.time(now), self.playback.gate, eases_in=True)

    def open_gate(self, now: int, next_gate: float) -> None:
        """Go on from the gate at which the arm waits."""
        self.overran = False
        self._begin(now, self.playback.gate, next_gate, eases_in=False)

    def switch(self, now: int, moment: int, motion: Motion, gate: float = np.inf) -> bool:
        """Take a motion that equals this one up to `moment`, unless it is too late for that."""
        self.notice_overrun(now)
        if self.braking or now + self._latency > moment:
            return False
        playback, stop_by, self.stop_by = replace(self.playback, gate=gate), self.stop_by, np.inf
        if not self._send(now, motion, playback, moment):
            self.stop_by = stop_by
            return False
        self.motion, self.playback = motion, playback
        return True

    def _begin(self, now: int, offset: float, gate: float, eases_in: bool, delay: int = 0) -> None:
        start = self.earliest_change(now) + delay
        self.playback = Playback(start, offset, self._settings.brake_time, eases_in, gate)
        # Until a window is out, the arm rests as if it had braked here.
        self._sent_at, self._sent_onset = now, start - to_nanoseconds(self.playback.blend)
        self._resting = True
        self._send(now, self.motion, self.playback, start + self._latency)

    def _must_brake_by(self, moment: int) -> bool:
        braked = replace(self.playback, onset=moment)
        return self.stop_by < np.inf and braked.time(braked.rest) > self.stop_by

    def notice_overrun(self, now: int) -> None:
        """If this process has run late, take on what the controller did meanwhile."""
        if self._streams:
            if now - self._sent_at > LONGEST_STREAM_GAP and not self.at_rest(self._sent_at):
                self.overran = self.overran or not self.braking
                frozen = self._sent_at - to_nanoseconds(self.playback.blend)
                time = self.time(self._sent_at)
                self.playback = replace(self.playback, start=now, offset=time, onset=frozen)
        elif not self.braking and now + self._latency > self._sent_onset:
            self.overran = True
            self.playback = replace(self.playback, onset=self._sent_onset)

    def _send(self, now: int, motion: Motion, playback: Playback, change: int = NEVER) -> bool:
        if self._streams:
            repeated, self._sent_at = now == self._sent_at, now
            points = _points(motion, playback, np.array([now]), now)
            return repeated or self._controller.send(now, points, NEVER)
        if playback.onset == NEVER:
            onset = (now + to_nanoseconds(self._settings.horizon)) // GRID * GRID
            while onset > self.earliest_change(now) and self._must_brake_by(onset):
                onset -= GRID
            playback = replace(playback, onset=onset)
        stamp = now // GRID * GRID
        first = max(stamp, playback.start)
        moments = np.arange(first, max(on_grid(playback.rest), first + GRID) + 1, GRID)
        # The window must arrive before the controller is past the place where it differs.
        deadline = min(change, playback.onset, NEVER if self._resting else self._sent_onset)
        if not self._controller.send(stamp, _points(motion, playback, moments, stamp), deadline):
            return False
        self._sent_at, self._sent_onset, self._resting = now, playback.onset, False
        return True


def _points(motion: Motion, playback: Playback, moments: np.ndarray, stamp: int) -> Motion:
    times, rate, change = playback.map(moments)
    return motion.at(times).warped((moments - stamp) / NANOSECONDS, rate, change)
