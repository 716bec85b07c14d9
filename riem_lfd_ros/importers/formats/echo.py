"""Read what `ros2 topic echo` or `rostopic echo` prints: a message between each two `---`."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.importers.formats.table import ArrayTable, Table, check_size, held
from riem_lfd_ros.importers.formats.text_head import is_number

FIELD = re.compile(r"( *)(- )?(\w+):(?: +(.*))?")


def is_echo(lines: list[str]) -> bool:
    """Say whether a file that begins with `lines` is made of printed messages."""
    texts = [line.rstrip() for line in lines]
    fields = [found for text in texts if (found := FIELD.fullmatch(text))]
    items = sum(text.lstrip().startswith("-") for text in texts)
    numbers = sum(is_number(field[4] or "") for field in fields)
    ends = "---" in texts or any(field[3] in ("header", "transforms") for field in fields)
    return ends and numbers >= 3 and len(fields) + items > 0.8 * len(texts)


def read_echo(lines: Iterable[str]) -> Table:
    """Return a row for each message, and a column for each field."""
    columns: dict[str, list[str]] = {}
    places: list[int] = []
    for number, message in _messages(lines):
        for name in message:
            if name not in columns:
                columns[name] = [""] * len(places)
        places.append(number)
        check_size(len(places), len(columns))
        for name, cells in columns.items():
            cells.append(message.get(name, ""))
    table = ArrayTable(len(places), {name: held(_typed(cells)) for name, cells in columns.items()})
    table.places, table.place_name = np.array(places), "line"
    return table


def _messages(lines: Iterable[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each message's first line, and its values by dotted name."""
    message: dict[str, str] = {}
    path: list[tuple[int, str]] = []
    start = items = 0
    for number, line in enumerate(chain(lines, ["---"]), 1):
        text = line.rstrip()
        values: list[str] = []
        if text == "---":
            if message:
                yield start, message
            message, path = {}, []
        elif field := FIELD.fullmatch(text):
            if field[2]:
                raise DemonstrationError(
                    f"line {number} begins a list of messages, which cannot be read from print; "
                    "record a bag, or print a pose topic with `ros2 topic echo --csv TOPIC`"
                )
            start, items = start if path else number, 0
            path = [*(step for step in path if step[0] < len(field[1])), (len(field[1]), field[3])]
            if (value := field[4] or "").startswith("["):
                values = value.strip("[]").split(",")
            elif value:
                message[".".join(name for _, name in path)] = value.strip("'\"")
        elif text.lstrip().startswith("- ") and path:
            values = [text.lstrip()[2:]]
        for value in values:
            message[f"{'.'.join(name for _, name in path)}[{items}]"] = value.strip(" '\"")
            items += 1
        check_size(columns=len(message) + len(path))


def _typed(cells: list[str]) -> np.ndarray:
    if 2 * sum(map(is_number, cells)) < sum(map(bool, cells)) or not any(cells):
        return np.array(cells, dtype=object)
    return np.array(
        [float(cell) if is_number(cell) and "," not in cell else np.nan for cell in cells]
    )
