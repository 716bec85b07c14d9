"""Find the columns of times."""

from typing import NamedTuple

import numpy as np

from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.importers.formats.table import Table
from riem_lfd_ros.importers.names import Name, Words, find_vectors, unit_named
from riem_lfd_ros.importers.options import SECONDS
from riem_lfd_ros.importers.stamps import Clock
from riem_lfd_ros.text import listed

TIME_WORDS = {"time", "times", "timestamp", "timestamps", "stamp", "stamps", "elapsed"}


class TimeColumn(NamedTuple):
    """A column of stamps and, beside whole seconds, the column that holds the fraction."""

    column: int
    unit: str = ""
    fraction: int | None = None
    fraction_unit: str = "ns"

    @property
    def columns(self) -> list[int]:
        return [column for column in (self.column, self.fraction) if column is not None]

    def clock(self, table: Table) -> Clock:
        """Read the stamps."""
        stamps, *finer = table.numbers(self.columns).T
        for fraction in (SECONDS[self.fraction_unit] * column for column in finer):
            # Otherwise the finer column only repeats the time in another unit.
            if not ((np.floor(stamps) < stamps).any() or (fraction > 1).any()):
                stamps = stamps + fraction
        return Clock(stamps, self.unit)


def beside(names: list[Name], owner: Words, *endings: Words, unit: str | None = None) -> int | None:
    """Find the column with such an ending that belongs to the same message as `owner`'s pose."""
    for ending in endings:
        for column, name in enumerate(names):
            start, end = name.words[: -len(ending)], name.words[-len(ending) :]
            if end == ending and owner[: len(start)] == start and unit in (None, name.unit):
                return column
    return None


def find_times(names: list[Name], owner: Words) -> list[TimeColumn]:
    """Return the columns that their names make times of `owner`'s pose, the best first."""
    times = []
    stamp_names = (("header", "stamp"), ("stamp",))
    whole, part = (beside(names, owner, *stamp_names, unit=unit) for unit in ("s", "ns"))
    if whole is not None and part is not None:
        times.append(TimeColumn(whole, "s", part))
    elif (stamp := beside(names, owner, ("header", "stamp"))) is not None:
        times.append(time_column(names, stamp))
    plain = {name.words[0]: c for c, name in enumerate(names) if len(name.words) == 1}
    seconds = [column for word, column in plain.items() if unit_named(word) == "s" and word != "s"]
    if seconds:
        times.append(time_column(names, seconds[0]))
    clocks = [c for c, name in enumerate(names) if _is_time(name) and c not in (whole, part)]
    clocks.sort(key=lambda column: len(names[column].words))  # `time` before `cycle_time`
    if not times and not clocks:
        clocks = [column for column in (whole, part) if column is not None]
    return times + [time_column(names, column) for column in clocks]


def time_column(names: list[Name], column: int) -> TimeColumn:
    """Return a column of times with its unit, and with the finest fraction beside its seconds."""

    def split(name: Name) -> tuple[Words, str]:
        alone = unit_named(name.words[0]) if len(name.words) == 1 else ""
        return ((), alone) if alone else (name.words, name.unit)

    words, unit = split(names[column])
    if unit == "s":  # as in sec, nanosec or time_sec, time_nsec
        alike = {split(name)[1]: c for c, name in enumerate(names) if split(name)[0] == words}
        finer = (TimeColumn(column, "s", alike[u], u) for u in ("ns", "us", "ms") if u in alike)
        return next(finer, TimeColumn(column, "s"))
    if unit in ("min", "minutes", "h", "hours"):
        raise DemonstrationError(f"its times are in {unit}; use one of {listed(SECONDS)}")
    from_rostopic = names[0].text == "%time"
    return TimeColumn(column, unit if unit in SECONDS else "ns" if from_rostopic else "")


def split_stamps(table: Table) -> list[TimeColumn]:
    """Return each array of two columns that holds whole seconds and their fraction."""
    times = []
    for vector in find_vectors(table.names):
        if len(pair := vector.numbered) == 2 and TIME_WORDS.intersection(vector.stem[-1:]):
            values = table.numbers(pair)
            values = values[np.isfinite(values).all(axis=1)]
            if len(values) > 1 and (values == values.round()).all():
                # The fraction runs through its whole range, which shows its unit.
                units = [u for u in ("ms", "us", "ns") if values[:, 1].max() * SECONDS[u] < 1]
                if units and (np.diff(values[:, 0]) == 0).any():
                    times.append(TimeColumn(pair[0], "s", pair[1], units[0]))
    return times


def _is_time(name: Name) -> bool:
    short = len(name.words) <= 2 and "header" not in name.words
    return name.words == ("t",) or (short and bool(TIME_WORDS.intersection(name.words[-1:])))
