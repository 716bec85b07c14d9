"""Work out from its first lines how a text table is laid out."""

import csv
import re
from dataclasses import dataclass
from itertools import zip_longest

from riem_lfd_ros.demonstrations.columns import (
    Layout,
    Name,
    layout_by_position,
    layout_from_names,
    parse_name,
    pose_role,
    unit_named,
)
from riem_lfd_ros.demonstrations.options import ReadOptions, listed
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import POSE_COLUMNS

DELIMITERS = (";", "\t", ",", "|", " ")
MAX_COLUMNS = 5000
# What may stand before a header's first name, as in "# The columns are: t x y z".
HEADER_PREFIX = re.compile(r"^(#|%+\s|//)([^:,;|\t]*:\s)?")


class NotATableError(DemonstrationError):
    """A text file has neither pose columns nor rows of numbers."""


@dataclass(frozen=True)
class Head:
    """How to read a table.

    Attributes:
        layout: Which column holds what.
        delimiter: What separates the cells.
        lines: How many lines come before the data.
        width: The number of cells in a row.
        notes: What was assumed, for the user to check.
    """

    layout: Layout
    delimiter: str
    lines: int
    width: int
    notes: tuple[str, ...] = ()


def is_comment(line: str) -> bool:
    """Say whether a line is a comment. `#N/A` in a first cell is a spreadsheet's error instead."""
    text = line.lstrip("\"' \t")
    return text.startswith("#") and not text.startswith(("#N/A", "#DIV", "#VALUE", "#REF", "#NUM"))


def tidy(line: str, delimiter: str) -> str:
    """Return a line ready for `csv`, which knows nothing of columns aligned with blanks."""
    return " ".join(line.split()) if delimiter == " " else line.strip(" \r\n")


def to_number(cell: str) -> float:
    """Return a cell's number, written with a decimal point or comma, or raise ValueError."""
    return float(cell.replace(",", ".").replace("−", "-"))


def read_head(lines: list[str], options: ReadOptions) -> Head:
    """Return the layout of the table that begins with `lines`."""
    data = [line for line in lines if not is_comment(line)]
    delimiter = max(DELIMITERS, key=lambda d: sum(sum(_numbers(line, d)) for line in data[-20:]))
    rows = [[] if is_comment(line) else _numbers(line, delimiter) for line in lines]
    most = max(map(sum, rows), default=0)
    first = next((k for k, row in enumerate(rows) if sum(row) >= max(3, min(most, 7))), len(rows))

    # The header names the most parts of a pose; titles and notes may stand around it.
    headers = [(k, _names(line, delimiter)) for k, line in enumerate(lines[:first])]
    at, names = max(reversed(headers), key=lambda header: _roles(header[1]), default=(0, []))
    if _roles(names) >= (5 if lines and is_comment(lines[at]) else 3):
        return _named_head(lines, at, names, delimiter, options)
    if first == len(rows):
        raise NotATableError(
            "it is neither a bag nor a table of poses in UTF-8 text, "
            f"with the columns {','.join(POSE_COLUMNS)}"
        )
    for at, names in reversed(headers):
        texts = [name for name in names if name.words]
        if not is_comment(lines[at]) and len(texts) >= max(3, len(rows[first]) - 1):
            return _named_head(lines, at, names, delimiter, options)

    layout, columns = layout_by_position(rows[first], options)
    note = f"no header, so its columns are read as {columns}"
    if not options.quaternion_order:
        note += "; pass --quaternion-order wxyz if the scalar comes first"
    return Head(layout, delimiter, first, len(rows[first]), (note,))


def _named_head(
    lines: list[str], at: int, names: list[Name], delimiter: str, options: ReadOptions
) -> Head:
    below = _split(lines[at + 1], delimiter) if at + 1 < len(lines) else []
    if any(map(unit_named, below)) and not any(_numbers(lines[at + 1], delimiter)):
        pairs = zip_longest(names, below[: len(names)], fillvalue="")
        names = [parse_name(name.text, unit) for name, unit in pairs if isinstance(name, Name)]
        at += 1
    layout = layout_from_names(names, options)
    used = {*layout.pose, layout.gripper, layout.base, layout.tool}
    used.update(*layout.objects.values())
    unknown = [name.text for column, name in enumerate(names) if name.text and column not in used]
    notes = []
    if unknown and not layout.times:
        notes.append(f"read without times; if one of {listed(unknown, 5)} holds them, name it t")
    hands = [text for text in unknown if "gripper" in text.lower()]
    if hands and layout.gripper is None:
        notes.append(
            f"read without a gripper; if one of {listed(hands, 5)} holds its opening width, "
            "name it gripper"
        )
    return Head(layout, delimiter, at + 1, len(names), tuple(notes))


def _split(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([tidy(line, delimiter)], delimiter=delimiter, skipinitialspace=True))
    if len(cells) > MAX_COLUMNS:
        raise DemonstrationError(f"it has more than the limit of {MAX_COLUMNS} columns")
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _numbers(line: str, delimiter: str) -> list[bool]:
    """Return which cells of a line hold a number."""
    found = []
    for cell in _split(line, delimiter):
        try:
            to_number(cell)
            found.append(True)
        except ValueError:
            found.append(False)
    return found


def _names(line: str, delimiter: str) -> list[Name]:
    """Return a line's cells as names. A header in a comment may have a delimiter of its own."""
    text = HEADER_PREFIX.sub("", line.strip(" "))
    # Between blanks, a unit belongs to the name before it.
    joined = re.sub(r"(?<=\S)\s+(?=[\[(])", "", text)
    splits = [
        [parse_name(cell) for cell in _split(joined if d == " " else text, d)]
        for d in (delimiter, *DELIMITERS[:3], *[" "] * is_comment(line))
    ]
    names = max(splits, key=_roles)
    # As in "columns: t x y z ...".
    return names[1:] if names and names[0].text.endswith(":") else names


def _roles(names: list[Name]) -> int:
    return sum(pose_role(name.words) is not None for name in names)
