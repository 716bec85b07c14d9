"""Read poses from text tables: CSV, TUM, `rostopic echo -p` and PlotJuggler exports."""

import csv
import math
import re
from array import array
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path

import numpy as np

from riem_lfd_ros.demonstrations.columns import TimeColumn
from riem_lfd_ros.demonstrations.options import MAX_SAMPLES, MAX_TABLE_BYTES, SECONDS, ReadOptions
from riem_lfd_ros.demonstrations.samples import Samples, log
from riem_lfd_ros.demonstrations.stamps import Clock
from riem_lfd_ros.demonstrations.table_head import Head, is_comment, read_head, tidy, to_number
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import Array

HEAD_LINES = 100
MAX_LINE_BYTES = 1_000_000
FRAME_COMMENT = re.compile(r"#\s*(base|tool)_frame\s*[:=]\s*(.*)", re.IGNORECASE)
NO_VALUE = re.compile(r"\W*$|#|n/?a|null|none", re.IGNORECASE)


def read_table(path: Path, options: ReadOptions) -> Samples:
    """Return the samples in a text file."""
    _check_size(path)
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        filled = ((number, line) for number, line in enumerate(file, 1) if not line.isspace())
        start = list(islice(filled, HEAD_LINES))
        try:
            head = read_head([line for _, line in start], options)
        except csv.Error as error:
            raise DemonstrationError(f"it is not a table of poses: {error}") from error
        samples = _Table(head).read(chain(start, filled))
    for note in head.notes:
        log.warning("%s: %s", path, note)
    return samples


def _check_size(path: Path) -> None:
    """Refuse a file past a limit before any of it is parsed."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise DemonstrationError(f"it is larger than the limit of {MAX_TABLE_BYTES / 1e9:g} GB")
    feeds = returns = 0
    with path.open("rb") as file:
        while block := file.read(MAX_LINE_BYTES):
            if len(block) == MAX_LINE_BYTES and b"\n" not in block and b"\r" not in block:
                raise DemonstrationError("it has a line longer than the limit of 1 MB")
            feeds, returns = feeds + block.count(b"\n"), returns + block.count(b"\r")
            if max(feeds, returns) > MAX_SAMPLES + HEAD_LINES:
                raise DemonstrationError(f"it has more than the limit of {MAX_SAMPLES:,} lines")


def _clock(time: TimeColumn, by_column: dict[int, Array]) -> Clock:
    stamps = by_column[time.column]
    if time.fraction is not None:
        fraction = SECONDS[time.fraction_unit] * by_column[time.fraction]
        # Otherwise the finer column only repeats the time in another unit.
        if not ((np.floor(stamps) < stamps).any() or (fraction > 1).any()):
            stamps = stamps + fraction
    return Clock(stamps, time.unit)


class _Table:
    """One pass over a table's lines."""

    def __init__(self, head: Head) -> None:
        self.head, layout = head, head.layout
        self.stamp_columns = [
            column
            for time in layout.times
            for column in (time.column, time.fraction)
            if column is not None
        ]
        self.columns = layout.pose + self.stamp_columns
        self.columns += chain(*layout.objects.values())
        if layout.gripper is not None:
            self.columns.append(layout.gripper)
        self.line = 0
        self.comment_frames: dict[str, str] = {}

    def read(self, lines: Iterable[tuple[int, str]]) -> Samples:
        layout, width = self.head.layout, self.head.width
        values, places, frame_numbers = array("d"), array("q"), array("q")
        frames: dict[tuple[str, str], int] = {}
        pick = itemgetter(*self.columns)
        for row in self._rows(lines):
            if len(row) > width and any(cell.strip() for cell in row[width:]):
                raise DemonstrationError(
                    f"line {self.line} has {len(row)} cells where {width} are expected; "
                    "with decimal commas, separate the cells by semicolons"
                )
            row += [""] * (width - len(row))
            try:
                values.fromlist(list(map(float, pick(row))))
            except ValueError:
                cells = [cell.strip() for cell in pick(row)]
                if not any(cells[:7] if layout.sparse else cells):
                    continue
                values.fromlist(self._unusual_numbers(cells))
            places.append(self.line)
            pair = (
                "" if layout.base is None else row[layout.base],
                "" if layout.tool is None else row[layout.tool],
            )
            frame_numbers.append(frames.setdefault(pair, len(frames)))

        table = np.frombuffer(values).reshape(-1, len(self.columns))
        by_column = dict(zip(self.columns, table.T, strict=True))
        base, tool = (self.comment_frames.get(role, "") for role in ("base", "tool"))
        # Cameras and trackers call their sample counter frame_id.
        counts = len(frames) == len(places) and all(own.strip().isdigit() for own, _ in frames)
        return Samples(
            table[:, :7],
            np.array(places),
            [_clock(time, by_column) for time in layout.times],
            [(base if counts else own or base, own_tool or tool) for own, own_tool in frames],
            np.array(frame_numbers),
            None if layout.gripper is None else by_column[layout.gripper],
            layout.unit,
            layout.gripper_unit,
            objects={
                name: np.column_stack([by_column[column] for column in columns])
                for name, columns in layout.objects.items()
            },
        )

    def _rows(self, lines: Iterable[tuple[int, str]]) -> Iterator[list[str]]:
        delimiter = self.head.delimiter
        try:
            yield from csv.reader(
                self._data(lines), delimiter=delimiter, skipinitialspace=True, strict=True
            )
        except csv.Error as error:
            raise DemonstrationError(
                f"a quotation mark at or above line {self.line} is out of place: {error}"
            ) from error

    def _data(self, lines: Iterable[tuple[int, str]]) -> Iterator[str]:
        for count, (self.line, text) in enumerate(lines):
            if "#" in text and is_comment(text):
                self._note_frame(text)
            elif count >= self.head.lines:
                if self.head.delimiter != "," and "." not in text:
                    text = text.replace(",", ".")  # far quicker than cell by cell
                yield tidy(text, self.head.delimiter)

    def _note_frame(self, comment: str) -> None:
        if found := FRAME_COMMENT.search(comment):
            # A spreadsheet pads the line with empty cells, and may quote them.
            role, frame = found[1].lower(), found[2].strip("\"',;|\t ")
            if self.comment_frames.setdefault(role, frame) != frame:
                raise DemonstrationError(
                    f"it names two {role} frames, {self.comment_frames[role]!r} and {frame!r}"
                )

    def _unusual_numbers(self, cells: list[str]) -> list[float]:
        """Read a row with decimal commas, dates or missing values."""
        numbers = []
        marks: set[str] = set()
        for column, cell in zip(self.columns, cells, strict=True):
            try:
                numbers.append(to_number(cell))
                marks.update(mark for mark in ",." if mark in cell)
            except ValueError:
                numbers.append(self._other_value(column, cell))
        if len(marks) > 1:
            raise DemonstrationError(
                f"line {self.line} has numbers with both commas and points; "
                "use one decimal mark and no thousands separator"
            )

        def is_word(index: int) -> bool:
            return math.isnan(numbers[index]) and not NO_VALUE.match(cells[index])

        if self.stamp_columns and is_word(7):
            numbers[0] = math.nan  # "Total" or "Mean" in the time column: not a sample
        has_gripper = self.head.layout.gripper is not None
        if has_gripper and is_word(-1) and cells[-1].isalpha() and not math.isnan(numbers[0]):
            raise DemonstrationError(
                f"line {self.line}: the gripper reads {cells[-1][:40]!r}; give its opening width "
                "in metres, or rename its column to leave it out"
            )
        return numbers

    def _other_value(self, column: int, cell: str) -> float:
        if cell.startswith("#") or cell.endswith(("e", "e-", "e+")) or not re.search(r"\d", cell):
            return math.nan  # a spreadsheet's error, a line cut short, or a word such as n/a
        wanted = "a number"
        if column in self.stamp_columns:
            try:
                moment = datetime.fromisoformat(cell)
                return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
            except ValueError:
                wanted = "a number or an ISO 8601 date and time"
        raise DemonstrationError(
            f"line {self.line}, column {column + 1}: {cell[:40]!r} is not {wanted}"
        )
