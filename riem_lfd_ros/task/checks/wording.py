"""Name recordings and their moments, as the user and `riem-lfd edit` do."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.text import listed

MOST_NAMES = 6  # in one sentence


def name_of(demo: Demonstration) -> str:
    """Return the name that a recording goes by."""
    return Path(demo.name).name


def names_of(demos: Sequence[Demonstration], numbers: Iterable[int]) -> tuple[str, ...]:
    """Return the names of some recordings."""
    return tuple(name_of(demos[k]) for k in numbers)


def in_words(names: Iterable[str]) -> str:
    """Return names as a list for a sentence."""
    return listed(list(names), MOST_NAMES)


def clock(demo: Demonstration, sample: float) -> float:
    """Return a sample's place on the recording's own `clock`."""
    if demo.times is None:
        sample = round(sample)
    return float(np.interp(sample, np.arange(len(demo.poses)), demo.clock))


def moment(demo: Demonstration, sample: float) -> str:
    """Return a sample's `clock` for a sentence."""
    time = clock(demo, sample)
    return f"sample {time:.0f}" if demo.times is None else f"{time:.1f} s"


def position(demo: Demonstration, sample: float) -> tuple[float, ...]:
    """Return the tool's position at a sample."""
    return tuple(demo.poses[round(sample), :3].tolist())


def dropping(names: Iterable[str]) -> tuple[tuple[str, ...], ...]:
    """Return the options of `riem-lfd edit` that drop recordings."""
    return tuple(("--drop", name) for name in names)
