"""Turn the stamps that a recording holds into seconds from its start."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.demonstrations.options import SECONDS
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import Array

EPOCH_SECONDS = (5e8, 5e9)  # 1985 to 2128
REORDER_SECONDS = 0.1  # a message may arrive this late, or three periods
MOST_REORDERED = 0.1  # share of the samples
SLOWEST_PERIOD, LONGEST_SLOW_RECORDING = 0.2, 600.0  # milliseconds at up to 5 kHz look like this


class Clock(NamedTuple):
    """A stamp for each sample, NaN where it has none, in `unit` if the recording states one."""

    stamps: Array
    unit: str = ""


def sample_times(clocks: Sequence[Clock], unit: str, place: Callable[[int], str]) -> Array | None:
    """Return each sample's seconds by the first clock that runs, or None if none does.

    The earliest is 0. A sample with no valid stamp shares its neighbour's. Times fall only where
    messages arrived slightly out of order. `place(index)` names a sample for a message.
    """
    for clock in clocks:
        valid = valid_stamps(clock.stamps)
        stamps = clock.stamps[valid]
        if len(stamps) and stamps.max() > stamps.min():
            times = fill_from_neighbours(_seconds(stamps, clock.unit or unit), valid)
            check_order(times, place)
            return times
    return None


def valid_stamps(stamps: Array) -> np.ndarray:
    """Return which stamps are real: a node writes zeros until its clock is up."""
    valid = np.abs(stamps) < 1e20
    zero = stamps == 0
    others = np.flatnonzero(valid & ~zero)
    if len(others) < 2 or stamps[others].min() < 0:
        return valid
    first = stamps[others[0]]
    if first > (10 if zero.sum() > 1 else 10_000) * usual_step(stamps[others]):
        return valid & ~zero
    valid[others[0] :] &= ~zero[others[0] :]
    return valid


def usual_step(stamps: Array) -> float:
    """Return the median step between stamps that differ; 0 if none do."""
    steps = np.abs(np.diff(stamps))
    return float(np.median(steps[steps > 0])) if steps.any() else 0.0


def fill_from_neighbours(values: Array, valid: np.ndarray) -> Array:
    """Spread the values of the `valid` samples over all: each takes the last one, or the first."""
    return values[np.maximum(np.cumsum(valid) - 1, 0)]


def check_order(times: Array, place: Callable[[int], str]) -> None:
    """Refuse times that fall by more than a late message explains."""
    behind = np.maximum.accumulate(times) - times
    late = behind > max(REORDER_SECONDS, 3 * usual_step(times))
    if not late.any() and (np.diff(times) < 0).sum() > max(2, MOST_REORDERED * len(times)):
        late = behind > 0
    if late.any():
        index = int(late.argmax())
        raise DemonstrationError(
            f"time runs back by {behind[index]:.6g} s at {place(index)}; "
            "keep one demonstration in a file, oldest sample first"
        )


def too_slow_for_seconds(stamps: Array) -> bool:
    """Say whether stamps, read as seconds, are too sparse and long to be a demonstration's."""
    return usual_step(stamps) >= SLOWEST_PERIOD and float(np.ptp(stamps)) > LONGEST_SLOW_RECORDING


def _seconds(stamps: Array, unit: str) -> Array:
    middle = np.median(stamps)
    low, high = EPOCH_SECONDS
    epoch = next((name for name, scale in SECONDS.items() if low < middle * scale < high), "")
    seconds = (stamps - stamps.min()) * SECONDS[unit or epoch or "s"]
    if not unit and too_slow_for_seconds(seconds):
        step = usual_step(stamps)
        likely = "ms" if step < 500 else "us" if step < 5e5 else "ns"
        raise DemonstrationError(
            f"the stamps are {step:.6g} apart, so they are probably not in seconds; "
            f"pass --time-unit {likely} (or s, ms, us, ns)"
        )
    # A float holds an epoch stamp to a quarter of a microsecond; the rest is rounding noise.
    return seconds.round(6) if epoch and unit in ("", epoch) else seconds
