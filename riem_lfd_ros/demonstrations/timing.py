"""How closely a recording's samples follow one another."""

import numpy as np

from riem_lfd_ros.geometry.poses import Array

REORDER_SECONDS = 0.1  # a message may arrive this late, or three periods
SLOWEST_PERIOD, LONGEST_SLOW_RECORDING = 0.2, 600.0  # milliseconds at up to 5 kHz look like this
JUDGED_ROWS = 20_000


def thinned(values: Array) -> Array:
    """Return rows from all over `values`: enough to judge them by, and quick to sort."""
    return values[:: 1 + len(values) // JUDGED_ROWS]


def usual_step(stamps: Array) -> float:
    """Return the median step between stamps that differ; 0 if none do."""
    steps = np.abs(thinned(stamps[1:]) - thinned(stamps[:-1]))
    if not steps.any():  # they may differ only between those
        steps = np.abs(np.diff(stamps))
    return float(np.median(thinned(steps[steps > 0]))) if steps.any() else 0.0


def too_slow_for_seconds(stamps: Array) -> bool:
    """Say whether stamps, read as seconds, are too sparse and long to be a demonstration's."""
    return usual_step(stamps) >= SLOWEST_PERIOD and float(np.ptp(stamps)) > LONGEST_SLOW_RECORDING
