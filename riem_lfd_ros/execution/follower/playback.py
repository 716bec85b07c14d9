"""The map from the clock to a motion's time: easing in, running, and braking along the path."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from riem_lfd_ros.execution.protocol import NANOSECONDS
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.robot.motion import Motion

NEVER = 2**62


def to_nanoseconds(seconds: float) -> int:
    """Return a duration as a whole number."""
    return round(seconds * NANOSECONDS)


@dataclass(frozen=True)
class Playback:
    """Moments are the clock's, in nanoseconds; durations are in the clock's seconds.

    Attributes:
        start, offset: At the moment `start`, the motion's time is `offset`.
        ease: How long the rate takes to rise from 0; needed where the motion is not at rest.
        gate: The motion's time stands still here, where the motion is at rest.
        onset, braking: The moment at which the brake begins, and its duration.
    """

    start: int
    offset: float
    ease: float = 0.0
    gate: float = np.inf
    onset: int = NEVER
    braking: float = 1.0

    @property
    def rest(self) -> int:
        """The moment at which the brake ends."""
        return self.onset + to_nanoseconds(self.braking)

    def time(self, moment: int) -> float:
        """Return the motion's time at one moment."""
        return float(self.map(np.array([moment]))[0][0])

    def map(self, moments: np.ndarray) -> tuple[Array, Array, Array]:
        """Return the motion's time and its first two derivatives at (M,) moments."""
        braked, rate, change = _fading((moments - self.onset) / NANOSECONDS, self.braking)
        time = (np.minimum(moments, self.onset) - self.start) / NANOSECONDS + braked
        if self.ease:
            lost, missing, missing_change = _fading(time, self.ease)
            change = (1 - missing) * change - missing_change * rate**2
            time, rate = time - lost, (1 - missing) * rate
        time = self.offset + time
        runs = (time >= self.offset) & (time < self.gate)
        return np.clip(time, self.offset, self.gate), rate * runs, change * runs

    def points(self, motion: Motion, moments: np.ndarray, stamp: int) -> Motion:
        """Return what is commanded at (M,) moments, timed from `stamp`."""
        times, rate, change = self.map(moments)
        return motion.at(times).warped((moments - stamp) / NANOSECONDS, rate, change)

    def halted(self, time: float, moment: int) -> Self:
        """Return the playback that has rested at the motion's `time` since `moment`."""
        onset = moment - to_nanoseconds(self.braking)
        return replace(self, start=moment, offset=time, onset=onset)


def _fading(seconds: Array, duration: float) -> tuple[Array, Array, Array]:
    """Return the integral, value and slope of 1 − 3u² + 2u³, where u = seconds / duration."""
    u = np.clip(seconds / duration, 0.0, 1.0)
    return duration * (u - u**3 + u**4 / 2), 1 - 3 * u**2 + 2 * u**3, 6 * u * (u - 1) / duration
