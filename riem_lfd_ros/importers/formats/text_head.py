"""Work out from its first lines how a text table is laid out."""

import csv
import re
from dataclasses import dataclass, field
from itertools import accumulate

from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import POSE_COLUMNS
from riem_lfd_ros.importers.formats.table import check_size
from riem_lfd_ros.importers.names import Name, find_vectors, parse_name, part_of, unit_named

DELIMITERS = (";", "\t", ",", "|", " ")
# What may stand before a header's first name, as in "# The columns are: t x y z".
HEADER_PREFIX = re.compile(r"^(#|%+\s|//)([^:,;|\t]*:\s)?")
# A list of numbers as Python, NumPy, URScript or RAPID prints it.
LIST_CELL = re.compile(r"\s*(p|array|tensor)?(\[.*\]|\(.*[,\[].*\))\s*", re.DOTALL)
LIST_TRIMMINGS = re.compile(r"^\s*p|dtype=[\w.]+|np\.\w+|array|tensor|[\[\](),;]")
_FLAT = r"[-+.\deE,;\s]"
UNQUOTED_LIST = re.compile(rf"(?<![^\s,;|])(p?\[({_FLAT}|\[{_FLAT}*\])+\]|\({_FLAT}+\))")
CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
ECHO_COLUMNS = ("sec", "nanosec", "frame_id", *POSE_COLUMNS)


class NotATableError(DemonstrationError):
    """A text file has neither pose columns nor rows of numbers."""


@dataclass(frozen=True)
class Head:
    """How to read a table.

    Attributes:
        names: Each column's name. A cell that holds a list is several columns.
        sizes: For each cell of a row, the length of its list, or 0 if it holds none.
        delimiter: What separates the cells.
        lines: How many of the given lines come before the data.
        first: The first row's value for each column.
        bare: The columns that have no name.
        stacked: Whether rows above the header add to its names.
        notes: What was assumed, for the user to check.
    """

    names: list[Name]
    sizes: list[int]
    delimiter: str
    lines: int
    first: list[str]
    bare: list[int]
    stacked: bool = False
    notes: list[str] = field(default_factory=list)


def is_comment(line: str) -> bool:
    """Say whether a line is a comment. `#N/A` in a first cell is a spreadsheet's error instead."""
    text = line.lstrip("\"' \t")
    return text.startswith("#") and not text.startswith(("#N/A", "#DIV", "#VALUE", "#REF", "#NUM"))


def tidy(line: str, delimiter: str) -> str:
    """Return a line ready for `csv`, which knows nothing of brackets or of aligning with blanks."""
    if ("[" in line or "(" in line) and '"' not in line:
        line = UNQUOTED_LIST.sub(r'"\g<0>"', line)
    return " ".join(line.split()) if delimiter == " " else line.strip(" \r\n")


def to_number(cell: str) -> float:
    """Return a cell's number, written with a decimal point or comma, or raise ValueError."""
    return float(cell.replace(",", ".").replace("−", "-"))


def is_number(cell: str) -> bool:
    """Say whether `to_number` reads a cell."""
    try:
        to_number(cell)
    except ValueError:
        return False
    return True


def list_in(cell: str) -> list[str]:
    """Return the numbers of a cell that holds a list of them; nothing for any other cell."""
    values = LIST_TRIMMINGS.sub(" ", cell).split() if LIST_CELL.fullmatch(cell) else []
    return values if all(map(is_number, values)) else []


def read_head(lines: list[str]) -> Head:
    """Return the layout of the table that begins with `lines`."""
    texts = ["" if CONTROL.search(line) else line for line in lines]
    # Among binary data a few lines look like text by chance.
    lines = texts if 2 * texts.count("") < len(texts) else []
    data = [line for line in lines if not is_comment(line)]
    delimiter = max(DELIMITERS, key=lambda d: sum(_count(_split(line, d)) for line in data[-20:]))
    rows = [[] if is_comment(line) else _split(line, delimiter) for line in lines]
    counts = list(map(_count, rows))
    enough = max(3, min(max(counts, default=0), 7))

    def heads_more(k: int) -> bool:  # as a row of ID numbers does, above the names
        below = (row for row, n in zip(rows[k + 1 : k + 4], counts[k + 1 :], strict=False) if not n)
        return not any(n >= enough for n in counts[k + 1 : k + 2]) and any(
            _parts(list(map(parse_name, row))) >= 3 for row in below
        )

    full = (k for k, count in enumerate(counts) if count >= enough and not heads_more(k))
    first = next(full, len(rows))
    width = len(rows[first]) if first < len(rows) else 0

    # The header names the most parts of a pose; titles and notes may stand around it.
    headers = [(k, _names(line, delimiter)) for k, line in enumerate(lines[:first])]
    at, names = max(reversed(headers), key=lambda header: _parts(header[1]), default=(0, []))
    if _parts(names) >= (5 if names and is_comment(lines[at]) and len(names) != width else 3):
        return _named_head(rows, at, names, delimiter, first)
    if not width:
        raise NotATableError(
            "it is neither a bag nor a table of poses in UTF-8 text, "
            f"with the columns {','.join(POSE_COLUMNS)}"
        )
    for at, names in reversed(headers):
        if rows[at] and sum(bool(name.words) for name in names) >= max(min(3, width), width - 1):
            return _named_head(rows, at, names, delimiter, first)
    return _bare_head(rows, first, delimiter)


def _bare_head(rows: list[list[str]], first: int, delimiter: str) -> Head:
    cells = [cell.strip() for cell in rows[first]]
    numbers = [cell for cell in cells if is_number(cell)]
    if len(numbers) >= 3 and numbers == list(map(str, range(len(numbers)))):
        # So pandas names the columns of an array, after an index that has no name.
        names = [parse_name("" if cell in numbers else cell or "index") for cell in cells]
        return _head(names, rows[first + 1 :], delimiter, first + 1)
    if (
        len(cells) == len(ECHO_COLUMNS)
        and len(numbers) == len(cells) - 1
        and not _count(cells[2:3])
    ):
        note = f"no header, so its columns are read as {','.join(ECHO_COLUMNS)}"
        return _head(list(map(parse_name, ECHO_COLUMNS)), rows[first:], delimiter, first, [note])
    return _head([parse_name("")] * len(cells), rows[first:], delimiter, first)


def _named_head(
    rows: list[list[str]], at: int, names: list[Name], delimiter: str, first: int
) -> Head:
    names = [
        name if name.text else parse_name("index" if k == 0 else "-")
        for k, name in enumerate(names)
    ]
    above = _rows_above(rows[:at], len(names))
    below = rows[at + 1] if at + 1 < len(rows) else []
    units = below if any(map(unit_named, below)) and not _count(below) else []
    for k, name in enumerate(names):
        labels = [row[k] for row in above if row[k] and part_of(name.words)]
        names[k] = parse_name(" ".join([*labels, name.text]), "".join(units[k : k + 1]))
    start = at + 1 + bool(units)
    return _head(names, rows[max(first, start) :], delimiter, start, stacked=bool(above))


def _rows_above(rows: list[list[str]], width: int) -> list[list[str]]:
    """Return the rows that label groups of columns, as motion capture writes them."""
    above: list[list[str]] = []
    for row in reversed(rows):
        if not 2 < len(row) <= width or row[0].strip():
            break
        cells = [cell.strip() for cell in row] + [""] * (width - len(row))
        # A label holds until the next one.
        above.insert(0, list(accumulate(cells, _unless_empty)))
    return above


def _unless_empty(last: str, cell: str) -> str:
    return cell or last


def _head(
    names: list[Name],
    data: list[list[str]],
    delimiter: str,
    lines: int,
    notes: list[str] | None = None,
    stacked: bool = False,
) -> Head:
    columns: list[Name] = []
    sizes, first = [], []
    for index, name in enumerate(names):
        cell = next((row[index] for row in data if "".join(row[index : index + 1]).strip()), "")
        values = list_in(cell)
        sizes.append(len(values))
        first += values or [cell]
        check_size(columns=len(first))
        numbered = [
            Name(f"{name.text}[{k}]", (*name.words, str(k)), name.unit) if name.text else name
            for k in range(len(values))
        ]
        columns += numbered if len(values) > 1 else [name]
    bare = [column for column, name in enumerate(columns) if not name.text]
    return Head(columns, sizes, delimiter, lines, first, bare, stacked, notes or [])


def _split(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([tidy(line, delimiter)], delimiter=delimiter, skipinitialspace=True))
    check_size(columns=len(cells))
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _count(cells: list[str]) -> int:
    """Return how many numbers there are in `cells`."""
    return sum(is_number(cell) or len(list_in(cell)) for cell in cells)


def _names(line: str, delimiter: str) -> list[Name]:
    """Return a line's cells as names. A header in a comment may have a delimiter of its own."""
    text = HEADER_PREFIX.sub("", line.strip(" "))
    # Between blanks, a unit belongs to the name before it.
    joined = re.sub(r"(?<=\S)\s+(?=[\[(])", "", text)
    splits = [
        [parse_name(cell) for cell in _split(joined if d == " " else text, d)]
        for d in (delimiter, *DELIMITERS[:3], *[" "] * is_comment(line))
    ]
    names = max(splits, key=_parts)
    # As in "columns: t x y z ...".
    return names[1:] if names and names[0].text.endswith(":") else names


def _parts(names: list[Name]) -> int:
    """Return how many of `names` are an axis, or one of three or more numbered alike."""
    return sum(
        len(columns)
        for vector in find_vectors(names)
        for part, columns in vector.parts.items()
        if isinstance(part, str) or len(vector.parts) >= 3
    )
