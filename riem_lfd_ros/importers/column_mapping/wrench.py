"""Find the six columns of a wrench, and settle which frame it is in."""

import re
from typing import NamedTuple

from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.importers.column_mapping.by_name import named_parts
from riem_lfd_ros.importers.column_mapping.stated import run_from
from riem_lfd_ros.importers.formats.table import Table
from riem_lfd_ros.importers.names import find_vectors, has_word
from riem_lfd_ros.importers.options import AmbiguousError, ReadOptions
from riem_lfd_ros.text import listed

WRENCH_WORDS = "forces?|wrench(es)?|f[xyz]"


class WrenchColumns(NamedTuple):
    """A force's three columns and a torque's, if there are any.

    Attributes:
        likely_frame: `base` or `tool`, where their names suggest one.
        skipped: The columns of a wrench that is not read. They are no position either.
    """

    columns: list[int]
    likely_frame: str = ""
    skipped: tuple[int, ...] = ()


def find_wrench(table: Table, stated: dict[str, list[int]], options: ReadOptions) -> WrenchColumns:
    """Return the stated columns, or else those named like `fx fy fz tx ty tz`."""
    wrench, asked = _named(table, stated, options), stated.get("wrench")
    if asked and asked[:1] != wrench.columns[:1]:
        wrench = WrenchColumns(run_from(table, find_vectors(table.names), asked[0], 6))
        if not wrench.columns:
            raise AmbiguousError("--columns wrench= takes the first of six columns, fx to tz")
    units = {table.names[column].unit for column in wrench.columns}
    foreign = listed(sorted(unit for unit in units if _letters(unit) not in ("", "n", "nm")))
    if foreign and asked != []:
        table.notes.append(
            f"read without its wrench, which is in {foreign}; convert it to N and Nm"
        )
    return WrenchColumns([], "", tuple(wrench.columns)) if foreign or asked == [] else wrench


def wrench_frame(table: Table, wrench: WrenchColumns, options: ReadOptions) -> str:
    """Return `base` or `tool`: as the file or the options state it, or as the names suggest."""
    own, asked = table.frames.get("wrench", "").lower(), options.wrench_frame
    if own not in ("", "base", "tool"):
        raise DemonstrationError(f"its wrench_frame must be base or tool, not {own[:60]!r}")
    if own and asked and own != asked:
        raise DemonstrationError(f"its wrench_frame is {own}, but --wrench-frame says {asked}")
    if own or asked:
        return own or asked
    columns = f"{table.title(wrench.columns[0])} to {table.title(wrench.columns[-1])}"
    if not wrench.likely_frame:
        raise AmbiguousError(f"say whose axes {columns} are in, with --wrench-frame base or tool")
    other = "tool" if wrench.likely_frame == "base" else "base"
    table.notes.append(
        f"read {columns} as the wrench on the {options.wrench_acts_on or 'tool'}, in the "
        f"{wrench.likely_frame} frame's axes; pass --wrench-frame {other} if it is in the {other}'s"
    )
    return wrench.likely_frame


def left_out_wrench(table: Table, unused: list[int], options: ReadOptions) -> list[str]:
    """Return a note on a wrench that may be there, and was not read."""
    forces = [column for column in unused if has_word(table.names[column].words, WRENCH_WORDS)]
    if len(forces) < 3 or "wrench" in options.columns:
        return []
    return [
        f"read without a wrench; if {table.title(forces[0])} begins a force in N and a torque in "
        f"Nm, pass --columns wrench={forces[0] + 1} with --wrench-frame base or tool"
    ]


def _named(table: Table, stated: dict[str, list[int]], options: ReadOptions) -> WrenchColumns:
    spelt = ["".join(name.words) for name in table.names]
    taken = {c for role, columns in stated.items() if role != "wrench" for c in columns}

    def vector(stem: str, unit: str) -> list[int]:
        found = [
            [c for c, name in enumerate(spelt) if re.fullmatch(f"({stem}){axis}({unit})?", name)]
            for axis in "xyz"
        ]
        is_whole = all(len(columns) == 1 and columns[0] not in taken for columns in found)
        return [columns[0] for columns in found] if is_whole else []

    if not (force := vector("f|force", "n")):
        return WrenchColumns([])
    # A sensor's own log names its moments so, and its axes turn with the tool.
    if torque := vector("m|moment|torque", "nm"):
        return WrenchColumns(force + torque, "tool")
    torque = vector("t", "nm")
    # Without another position, tx ty tz are a translation.
    others = named_parts(table, find_vectors(table.names, torque))
    has_stated_pose = options.urdf or stated.keys() & {"x", "matrix"}
    if torque and (has_stated_pose or any(part.position for part in others)):
        return WrenchColumns(force + torque, "base")
    return WrenchColumns([])


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())
