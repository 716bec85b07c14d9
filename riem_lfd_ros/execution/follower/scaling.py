"""Measure a controller's speed scaling, since what it reports cannot be trusted.

A UR's own scaled controller reports 1 whatever it does, and before ros2_controllers 4.39 every
controller reports 0. From 4.34 on, each state tells how much of its trajectory has been played.
"""

from collections import deque
from statistics import median

# The controller reads its two clocks up to this many nanoseconds apart.
JITTER = 20_000
CYCLES = 5


class ScalingMeter:
    """Takes the states of `joint_trajectory_controller` in order. Times are in nanoseconds.

    Attributes:
        lag: How far the running trajectory has fallen behind the clock.
    """

    def __init__(self) -> None:
        self.lag = 0
        self._stamp = self._start = 0
        self._reported: float | None = None
        self._rates = deque([1.0] * CYCLES, maxlen=CYCLES)

    @property
    def factor(self) -> float:
        """1 is full speed, and 0 a pause."""
        if self._reported is not None and self._reported != 1:
            return self._reported
        return max(median(self._rates), 0.0)

    def hear(self, stamp: int, elapsed: int, played: int, reported: float) -> None:
        """Take a state. Of its trajectory, `played` has been played and `elapsed` should have."""
        start, lag = stamp - elapsed, elapsed - played
        if start == self._start and stamp > self._stamp:
            lost = lag - self.lag
            self._rates.append(1.0 if abs(lost) <= JITTER else 1 - lost / (stamp - self._stamp))
        self._stamp, self._start, self.lag = stamp, start, lag
        if reported != 0 or self._reported is not None:  # one that only ever says 0 does not know
            self._reported = reported
