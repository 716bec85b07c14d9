"""Read text tables: CSV and its kin, with lists in cells or without."""

import csv
import math
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import TextIO
from urllib.parse import parse_qsl

import numpy as np

from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.importers.formats.echo import is_echo, read_echo
from riem_lfd_ros.importers.formats.table import WIDEST_POSE, ArrayTable, Table, held
from riem_lfd_ros.importers.formats.text_head import (
    Head,
    is_comment,
    list_in,
    read_head,
    tidy,
    to_number,
)
from riem_lfd_ros.importers.options import MAX_SAMPLES, MAX_TABLE_BYTES

HEAD_LINES = 100
MAX_LINE_BYTES = 1_000_000
BLOCK_CHARACTERS = 250_000
MOST_WRAPPED_LINES = 20  # of one row: NumPy wraps a long array, and so does pandas in a cell
FRAME_COMMENT = re.compile(r"#\s*(base|tool|wrench)_frame\s*[:=]\s*(.*)", re.IGNORECASE)
JOINTS_COMMENT = re.compile(r"#\s*start_joints:(.*)")
PADDING = "\"',;|\t "  # a spreadsheet pads a comment with empty cells, and may quote them
CLOCK_TIME = re.compile(r"(?:(\d+) days? )?(\d+):(\d\d):(\d\d(?:[.,]\d+)?)")
NUMBER_BEFORE_BREAK = re.compile(r"\[[-+.\deE,\s\[\]]*$")


def read_text(path: Path) -> Table:
    """Return the table in a text file."""
    line_count = _count_lines(path)
    with _open(path) as file:
        filled = (row for row in _unwrapped(enumerate(file, 1)) if not row[1].isspace())
        start = list(islice(filled, HEAD_LINES))
        lines = [line for _, line in start]
        if is_echo(lines):
            file.seek(0)
            return read_echo(file)
    try:
        head = read_head(lines)
    except csv.Error as error:
        raise DemonstrationError(f"it is not a table of poses: {error}") from error
    data = (number for number, line in start[head.lines :] if not is_comment(line))
    table = TextTable(path, head, next(data, start[-1][0] + 1) - 1, line_count)
    if len(lines) > WIDEST_POSE or len(head.bare) < max(len(head.names), WIDEST_POSE + 1):
        return table
    # A few long lines are a matrix with a pose in each column.
    turned = ArrayTable(len(head.bare), {"": held(table.numbers(head.bare).T)})
    turned.bare, turned.frames, turned.place_name = turned.runs, table.frames, "column"
    return turned


def _open(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", errors="replace")


def _count_lines(path: Path) -> int:
    """Return a bound on a file's lines, and refuse it past a limit before any of it is parsed."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise DemonstrationError(f"it is larger than the limit of {MAX_TABLE_BYTES / 1e9:g} GB")
    feeds = returns = 0
    with path.open("rb") as file:
        while block := file.read(MAX_LINE_BYTES):
            if len(block) == MAX_LINE_BYTES and b"\n" not in block and b"\r" not in block:
                raise DemonstrationError("it has a line longer than the limit of 1 MB")
            feeds, returns = feeds + _count(block, "\n"), returns + _count(block, "\r")
            if max(feeds, returns) > MAX_SAMPLES + HEAD_LINES:
                raise DemonstrationError(f"it has more than the limit of {MAX_SAMPLES:,} lines")
    return feeds + returns + 1


def _is_cut_in_a_list(text: str) -> bool:
    return text.count("[") > text.count("]") and bool(NUMBER_BEFORE_BREAK.search(text[-2000:]))


def _unwrapped(lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Join the lines over which a list of numbers runs."""
    for number, line in lines:
        for _ in range(MOST_WRAPPED_LINES if "[" in line else 0):
            if _is_cut_in_a_list(line):
                line = f"{line.rstrip()} {next(lines, (0, ''))[1]}"
        yield number, line


class TextTable(Table):
    """A text table. NumPy parses each plain block of lines; `csv` takes those that it cannot."""

    place_name = "line"

    def __init__(self, path: Path, head: Head, head_lines: int, most_rows: int) -> None:
        super().__init__(head.names)
        self._path, self._head, self._head_lines = path, head, head_lines
        self._most_rows = most_rows
        self._read: dict[tuple[int, ...], Array] = {}
        self._line = 0
        self.bare = [head.bare] if head.bare else []
        self.notes, self.stacked_header = head.notes, head.stacked
        self.sparse = head.names[0].text == "__time"  # PlotJuggler

    def first(self, column: int) -> str:
        return self._head.first[column]

    def fetch(self, *groups: Sequence[int]) -> None:
        known = {column for group in self._read for column in group}
        wanted = {
            tuple(group): np.empty((self._most_rows, len(group)))
            for group in groups
            if set(group) - known
        }
        if not (columns := [column for group in wanted for column in group]):
            return
        places, rows = np.empty(self._most_rows, np.int32), 0
        for start, text in self._blocks():
            values = self._plain(text, columns, float)
            # A row of nothing is no row, which only `_rows` can tell.
            if values is None or np.isnan(values[np.isnan(values[:, 0])]).all(axis=1).any():
                values, lines = self._any_numbers(start, text, columns)
            else:
                lines = np.arange(start, start + len(values))
            end = rows + len(values)
            if end > (len(self.places) if known else self._most_rows):
                raise DemonstrationError("it grew while it was read; stop its recording first")
            for group, table in wanted.items():
                table[rows:end], values = values[:, : len(group)], values[:, len(group) :]
            places[rows:end], rows = lines, end
        self._read |= {group: table[:rows] for group, table in wanted.items()}
        self.places = places[:rows]

    def numbers(self, columns: Sequence[int]) -> Array:
        self.fetch(columns)
        if tuple(columns) in self._read:
            return self._read[tuple(columns)]  # a copy would cost a fifth of the parsing
        found = {c: table[:, k] for group, table in self._read.items() for k, c in enumerate(group)}
        return np.column_stack([found[column] for column in columns])

    def labels(self, column: int) -> list[str]:
        found: list[str] = []
        for start, text in self._blocks():
            cells = self._plain(text, [column], object)
            if cells is not None and all(plain := [cell.strip() for cell in cells[:, 0]]):
                found += plain
            else:
                found += [row[column].strip() for row in self._rows(start, text)]
        return found

    def _blocks(self) -> Iterator[tuple[int, str]]:
        """Yield the data in blocks of whole rows, each with the number of its first line."""
        with _open(self._path) as file:
            for line in filter(is_comment, islice(file, self._head_lines)):
                self._note_frame(line)
                self._note_joints(line)
            start = self._head_lines + 1
            while text := file.read(BLOCK_CHARACTERS) + file.readline():
                for _ in range(MOST_WRAPPED_LINES if '"' in text or "[" in text else 0):
                    if text.count('"') % 2 == 0 and not _is_cut_in_a_list(text):
                        break
                    text += file.readline()
                yield start, text.removesuffix("\n")
                start += _count(text, "\n")

    def _plain(self, text: str, columns: list[int], kind: type) -> np.ndarray | None:
        """Return `columns` of a block whose every line is a row of plain cells, or else None."""
        delimiter, width = self._head.delimiter, len(self.names)
        if '"' in text or "#" in text or any(self._head.sizes) or not text.strip():
            return None
        if kind is float and delimiter != "," and "." not in text:
            text = text.replace(",", ".")
        # Told to pick columns, NumPy no longer checks how many a row has.
        picked = columns if delimiter != " " and len(set(columns)) < width else None

        def parse(text: str) -> np.ndarray | None:
            lines = text.split("\n")
            if picked and _count(text, delimiter) != len(lines) * (width - 1):
                return None
            between = None if delimiter == " " else delimiter
            try:
                cells: np.ndarray = np.loadtxt(lines, kind, None, between, usecols=picked, ndmin=2)
            except ValueError:
                return None
            return cells if cells.shape == (len(lines), len(picked or self.names)) else None

        if (cells := parse(text)) is None and kind is float and delimiter != " ":
            empty, filled = 2 * delimiter, f"{delimiter}nan{delimiter}"
            text = f"{text}\n".replace(empty, filled).replace(empty, filled)
            cells = parse(text.replace(f"{delimiter}\n", f"{delimiter}nan\n")[:-1])
        return cells if cells is None or picked else cells[:, columns]

    def _any_numbers(self, start: int, text: str, columns: list[int]) -> tuple[Array, np.ndarray]:
        values, lines = array("d"), array("q")
        for row in self._rows(start, text):
            try:
                values.fromlist([float(row[column] or "nan") for column in columns])
            except ValueError:
                values.fromlist(self._unusual_numbers(row, columns))
            lines.append(self._line)
        return np.array(values).reshape(-1, len(columns)), np.array(lines)

    def _rows(self, start: int, text: str) -> Iterator[list[str]]:
        """Yield a cell for each column, of each row that holds anything."""
        width, lines = len(self._head.sizes), self._data(enumerate(text.split("\n"), start))
        has_lists = any(self._head.sizes)
        try:
            for row in csv.reader(
                lines, delimiter=self._head.delimiter, skipinitialspace=True, strict=True
            ):
                if "".join(row[width:]).strip():
                    raise DemonstrationError(
                        f"line {self._line} has {len(row)} cells where {width} are expected; "
                        "with decimal commas, separate the cells by semicolons"
                    )
                if "".join(row).strip():
                    row += [""] * (width - len(row))
                    yield list(self._spread(row)) if has_lists else row
        except csv.Error as error:
            raise DemonstrationError(
                f"a quotation mark at or above line {self._line} is out of place: {error}"
            ) from error

    def _data(self, lines: Iterator[tuple[int, str]]) -> Iterator[str]:
        for self._line, text in _unwrapped(lines):
            if "#" in text and is_comment(text):
                self._note_frame(text)
            else:
                yield tidy(text, self._head.delimiter)

    def _spread(self, row: Iterable[str]) -> Iterator[str]:
        for cell, size in zip(row, self._head.sizes, strict=False):
            values = list_in(cell) if size else [cell]
            if size and len(values) != size and re.search(r"\d", cell):
                raise DemonstrationError(
                    f"line {self._line}: {cell[:40]!r} is not a list of {size} numbers"
                )
            yield from values or [""] * size

    def _note_frame(self, comment: str) -> None:
        if found := FRAME_COMMENT.search(comment):
            role, frame = found[1].lower(), found[2].strip(PADDING)
            if self.frames.setdefault(role, frame) != frame:
                raise DemonstrationError(
                    f"it names two {role} frames, {self.frames[role]!r} and {frame!r}"
                )

    def _note_joints(self, comment: str) -> None:
        if found := JOINTS_COMMENT.search(comment):
            try:
                pairs = parse_qsl(
                    found[1].strip(PADDING), keep_blank_values=True, strict_parsing=True
                )
                self.start_joints = {name: to_number(position) for name, position in pairs}
            except ValueError as error:
                raise DemonstrationError(
                    "its comment start_joints must read NAME=NUMBER&NAME=NUMBER and so on"
                ) from error

    def _unusual_numbers(self, row: list[str], columns: list[int]) -> list[float]:
        """Read a row with decimal commas, dates or words."""
        numbers = []
        marks: set[str] = set()
        for column in columns:
            cell = row[column].strip()
            try:
                numbers.append(to_number(cell))
                marks.update(mark for mark in ",." if mark in cell)
            except ValueError:
                numbers.append(self._other_value(column, cell))
        if len(marks) > 1:
            raise DemonstrationError(
                f"line {self._line} has numbers with both commas and points; "
                "use one decimal mark and no thousands separator"
            )
        return numbers

    def _other_value(self, column: int, cell: str) -> float:
        if cell.startswith("#") or cell.endswith(("e", "e-", "e+")) or not re.search(r"\d", cell):
            return math.nan  # a spreadsheet's error, a line cut short, or a word such as n/a
        if clock := CLOCK_TIME.fullmatch(cell):
            days, hours, minutes, seconds = map(to_number, clock.groups("0"))
            return 60 * (60 * (24 * days + hours) + minutes) + seconds
        try:
            moment = datetime.fromisoformat(cell)
        except ValueError:
            cell = " ".join(cell.split())
            shown = repr(cell[:40]) if cell.isprintable() else "it"
            raise DemonstrationError(
                f"line {self._line}, column {column + 1}: {shown} is not a number, "
                "nor an ISO 8601 date and time"
            ) from None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _count(text: str | bytes, character: str) -> int:
    """Return what `str.count` does for an ASCII character, several times sooner."""
    codes = np.frombuffer(text.encode() if isinstance(text, str) else text, np.uint8)
    return int(np.count_nonzero(codes == ord(character)))
