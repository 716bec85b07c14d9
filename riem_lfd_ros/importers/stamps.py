"""Turn the stamps that a recording holds into seconds from its start."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.demonstrations.timing import (
    REORDER_SECONDS,
    thinned,
    too_slow_for_seconds,
    usual_step,
)
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.importers.options import SECONDS, AmbiguousError, ReadOptions

EPOCH_SECONDS = (5e8, 5e9)  # 1985 to 2128
MOST_REORDERED = 0.1  # share of the samples


class Clock(NamedTuple):
    """A stamp for each sample, NaN where it has none, in `unit` if the recording states one."""

    stamps: Array
    unit: str = ""


def sample_times(
    clocks: Sequence[Clock], options: ReadOptions, place: Callable[[int], str]
) -> tuple[Array | None, str]:
    """Return each sample's seconds by the first clock that runs, or None and why none will do.

    The earliest is 0. A sample with no valid stamp shares its neighbour's. Times fall only where
    messages arrived slightly out of order. `place(index)` names a sample for a message.
    """
    why_not = "its stamps never advance, so it is read without times" if clocks else ""
    for clock in clocks:
        valid, unit = valid_stamps(clock.stamps), clock.unit or options.time_unit
        stamps = clock.stamps if valid.all() else clock.stamps[valid]
        if not (len(stamps) and stamps.max() > stamps.min()):
            continue
        if (
            not unit
            and _is_count(stamps)
            and (options.sample_rate or not too_slow_for_seconds(stamps))
        ):
            why_not = (
                "its stamps are whole numbers that seem to count the rows, so it is read without "
                "times; pass --sample-rate, or --time-unit if they are times"
            )
            continue
        times = _seconds(stamps, unit)
        times = times if valid.all() else fill_from_neighbours(times, valid)
        check_order(times, place)
        return times, ""
    return None, why_not


def _is_count(stamps: Array) -> bool:
    some = thinned(stamps)
    are_whole = (some == some.round()).all() and some.max() < EPOCH_SECONDS[0]
    return bool(are_whole and np.median(thinned(np.diff(stamps))) >= 1)


def valid_stamps(stamps: Array) -> np.ndarray:
    """Return which stamps are real: a node writes zeros until its clock is up."""
    valid = (stamps > -1e20) & (stamps < 1e20)
    zero = stamps == 0
    if not zero[1:].any() and (not zero[0] or stamps[1:2].sum() < 10_000 * usual_step(stamps[1:])):
        return valid  # the usual case, without the copies below
    others = np.flatnonzero(valid & ~zero)
    if len(others) < 2 or stamps[others].min() < 0:
        return valid
    first = stamps[others[0]]
    if first > (10 if zero.sum() > 1 else 10_000) * usual_step(stamps[others]):
        return valid & ~zero
    valid[others[0] :] &= ~zero[others[0] :]
    return valid


def fill_from_neighbours(values: Array, valid: np.ndarray) -> Array:
    """Spread the values of the `valid` samples over all: each takes the last one, or the first."""
    return values[np.maximum(np.cumsum(valid) - 1, 0)]


def check_order(times: Array, place: Callable[[int], str]) -> None:
    """Refuse times that fall by more than a late message explains."""
    if not (times[1:] < times[:-1]).any():
        return
    behind = np.maximum.accumulate(times) - times
    late = behind > max(REORDER_SECONDS, 3 * usual_step(times))
    if not late.any() and (np.diff(times) < 0).sum() > max(2, MOST_REORDERED * len(times)):
        late = behind > 0
    if late.any():
        index = int(late.argmax())
        raise DemonstrationError(
            f"time runs back by {behind[index]:.6g} s at {place(index)}; "
            "keep the oldest sample first, and one demonstration in a file, or else pass "
            "--columns episode=COLUMN"
        )


def _seconds(stamps: Array, unit: str) -> Array:
    middle = np.median(thinned(stamps))
    low, high = EPOCH_SECONDS
    epoch = next((name for name, scale in SECONDS.items() if low < middle * scale < high), "")
    seconds = (stamps - stamps.min()) * SECONDS[unit or epoch or "s"]
    if not unit and too_slow_for_seconds(seconds):
        step = usual_step(stamps)
        likely = "ms" if step < 500 else "us" if step < 5e5 else "ns"
        raise AmbiguousError(
            f"the stamps are {step:.6g} apart, so they are probably not in seconds; "
            f"pass --time-unit {likely} (or s, ms, us, ns), or --sample-rate if they count the rows"
        )
    # A float holds an epoch stamp to a quarter of a microsecond; the rest is rounding noise.
    return seconds.round(6) if epoch and unit in ("", epoch) else seconds
