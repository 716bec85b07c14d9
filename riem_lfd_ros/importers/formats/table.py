"""What every format gives: named columns of equal length, read when they are wanted."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.importers.names import Name, parse_name, part_of
from riem_lfd_ros.importers.options import MAX_COLUMNS, MAX_SAMPLES, MAX_VALUES, AmbiguousError
from riem_lfd_ros.text import listed

WIDEST_ARRAY = 64  # values in a row; an array with more is an image or a point cloud
WIDEST_POSE = 17  # a time and a 4 × 4 matrix; a longer axis counts samples
SHOWN_RUNS = 60


class Table(ABC):
    """Named columns, numbered from 0 here and from 1 for the user.

    Attributes:
        names: Each column's name; its text is empty where the file gives none.
        places: Each row's line, row or message number. Text has them once it was read.
        place_name: Which of those they are.
        bare: The runs of columns that only their order tells apart.
        episode: Its name, where the file holds several tables.
        frames: The `base`, `tool` and `wrench` frames that the file names outside its columns.
        start_joints: The joint positions that it gives there, by name.
        sparse: Whether rows of other topics leave the pose empty.
        stacked_header: Whether the names were pieced together from several rows.
        left_out: The arrays that are no columns: images, pickles, or those of another length.
        notes: What was assumed, for the user to check.
    """

    places: np.ndarray
    place_name = "row"
    episode = ""
    sparse = stacked_header = False

    def __init__(self, names: list[Name]) -> None:
        check_size(columns=len(names))
        self.names = names
        self.bare: list[list[int]] = []
        self.frames: dict[str, str] = {}
        self.start_joints: dict[str, float] = {}
        self.left_out: list[str] = []
        self.notes: list[str] = []

    @abstractmethod
    def numbers(self, columns: Sequence[int]) -> Array:
        """Return (rows, columns) numbers, with NaN for a cell that is empty or a word.

        The same columns may give the same array again.
        """

    @abstractmethod
    def labels(self, column: int) -> list[str]:
        """Return a column's cells as text."""

    @abstractmethod
    def first(self, column: int) -> str:
        """Return a column's first cell as text."""

    def fetch(self, *groups: Sequence[int]) -> None:
        """Read ahead, where one pass for all groups of columns is cheaper than one for each."""
        return

    def title(self, column: int) -> str:
        """Return a column's name for a message, or its number if it has none."""
        return listed([self.names[column].text or f"column {column + 1}"])

    @contextmanager
    def asking(self) -> Iterator[None]:
        """Add the columns to each refusal that asks for an option."""
        try:
            yield
        except AmbiguousError as error:
            raise AmbiguousError(f"{error}. {self.describe()}") from error

    def describe(self) -> str:
        """Return each column's number, name and first value, a numbered run as one."""

        def run(column: int) -> object:
            found = part_of(self.names[column].words)
            return found[0] if found and isinstance(found[1], tuple) else column

        runs = [list(columns) for _, columns in groupby(range(len(self.names)), run)]
        shown = []
        for columns in runs[:SHOWN_RUNS]:
            start, end = columns[0], columns[-1]
            head = f"{start + 1} {self.names[start].text[-60:]}".strip()
            if end > start:
                head = f"{start + 1}-{end + 1} {self.names[start].text[-60:]}..."
            values = [_short(self.first(column)) for column in columns[:WIDEST_POSE]]
            shown.append(f"{head} = {' '.join(values)}" + " ..." * (len(columns) > len(values)))
        if len(runs) > len(shown):
            shown.append(f"and more, to {len(self.names)}")
        text = f"Its columns and first values: {', '.join(shown)}"
        if self.left_out:
            text += f". Left out: {listed(self.left_out, 10)}"
        return "".join(c if c.isprintable() and c != "\ufffd" else "?" for c in text)


class Field(NamedTuple):
    """`width` columns that are stored together; `load` returns them with a row for each sample."""

    width: int
    load: Callable[[], np.ndarray]


class ArrayTable(Table):
    """A table of arrays. Those with several columns are named `name[0]`, `name[1]` and so on."""

    def __init__(self, rows: int, fields: Mapping[str, Field]) -> None:
        check_size(rows, sum(field.width for field in fields.values()))
        names: list[Name] = []
        self._cells: list[tuple[Callable[[], np.ndarray], int, int]] = []
        self.runs: list[list[int]] = []
        for name, (width, load) in fields.items():
            self.runs.append(list(range(len(names), len(names) + width)))
            names += [
                parse_name(f"{name}[{k}]" if width > 1 and name else name) for k in range(width)
            ]
            cached = cache(load)
            self._cells += [(cached, width, k) for k in range(width)]
        super().__init__(names)
        self.places = np.arange(1, rows + 1)

    def _column(self, column: int) -> np.ndarray:
        load, width, index = self._cells[column]
        with unreadable_as("file"):
            return load().reshape(len(self.places), width)[:, index]

    def numbers(self, columns: Sequence[int]) -> Array:
        found = np.full((len(self.places), len(columns)), np.nan)
        for index, column in enumerate(columns):
            values = self._column(column)
            if values.dtype.kind in "Mm":
                values = (values - values.dtype.type(0, "s")) / np.timedelta64(1, "s")
            if values.dtype.kind in "biuf":
                found[:, index] = values
        return found

    def labels(self, column: int) -> list[str]:
        return list(map(_text, self._column(column).tolist()))

    def first(self, column: int) -> str:
        return "".join(map(_text, self._column(column)[:1].tolist()))


def held(values: np.ndarray) -> Field:
    """Return the field of an array that is in memory, with a row for each sample."""
    return Field(int(np.prod(values.shape[1:])), lambda: values)


def check_size(rows: int = 0, columns: int = 0, values: int = 0) -> None:
    """Refuse a table past a limit, by the shape that its file states."""
    for count, limit, what in (
        (rows, MAX_SAMPLES, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (values or rows * columns, MAX_VALUES, "values"),
    ):
        if count > limit:
            most = f"{limit:,}" if limit > 9999 else limit
            raise DemonstrationError(
                f"it has {count:,} {what}, more than the limit of {most} {what}"
            )


@contextmanager
def unreadable_as(kind: str, advice: str = "") -> Iterator[None]:
    """Name a damaged file as such: each library and decompressor has errors of its own."""
    try:
        yield
    except (DemonstrationError, PermissionError):
        raise
    except Exception as error:
        # A library may quote the bytes that it could not read.
        reason = " ".join(str(error).split())[:200]
        if not (reason and reason.isprintable()) or "\\x" in reason:
            reason = type(error).__name__
        raise DemonstrationError(f"the {kind} cannot be read ({reason}){advice}") from error


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None else str(value)


def _short(cell: str) -> str:
    try:
        return f"{float(cell):.6g}"
    except ValueError:
        return cell.strip()[:20] or "empty"
