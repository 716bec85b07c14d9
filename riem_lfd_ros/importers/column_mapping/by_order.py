"""Find the pose in columns that have no names, where their order and values leave no doubt."""

from contextlib import suppress
from dataclasses import replace
from itertools import accumulate

import numpy as np

from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.importers.column_mapping.forms import ANGLES, ROLES_OF, PoseColumns, transform_in
from riem_lfd_ros.importers.column_mapping.orientations import ROUNDING, quaternion_misfits
from riem_lfd_ros.importers.formats.table import Table
from riem_lfd_ros.importers.options import AmbiguousError, ReadOptions

MOST_SEARCHED_COLUMNS = 64


def by_order(table: Table, run: list[int], options: ReadOptions) -> PoseColumns:
    """Return what bare columns hold: a time, if any, then a position, then an orientation."""
    size = len(run)
    if size in (3, 6):
        return PoseColumns((), tuple(run[:3]), ANGLES * (size == 6), tuple(run[3:]))
    if (
        size in (7, 8)
        and options.orientation in ("", "quaternion")
        and ends_in_quaternion(table, run)
    ):
        order = options.quaternion_order or "xyzw"
        roles = ["t"] * (size == 8) + ["x", "y", "z"] + [f"q{axis}" for axis in order]
        note = f"no header, so its columns are read as {','.join(roles)}"
        if not options.quaternion_order:
            note += "; pass --quaternion-order wxyz if the scalar comes first (the default is xyzw)"
        turn = tuple(run[-4:][order.index(axis)] for axis in "xyzw")
        time = run[0] if size == 8 else None
        return PoseColumns((), tuple(run[-7:-4]), "quaternion", turn, time, note)
    if size in (12, 13, 16, 17) and (matrix := transform_in(table, run[size % 4 :])):
        return replace(matrix, time=run[0] if size % 4 else None)

    groups = [["t"]] * _is_even(table, run[0]) + [
        ["x", "y", "z"],
        list(ROLES_OF["rpy" if options.orientation in ("", "rpy") else "rotvec"]),
        ["gripper"],
    ]
    roles = max((roles for roles in accumulate(groups) if len(roles) <= size), key=len)
    example = ",".join(f"{role}={column + 1}" for role, column in zip(roles, run, strict=False))
    example += " (rx, ry and rz for a rotation vector)" * ("roll" in roles)
    doubt = "they do not end in a quaternion" if size in (7, 8) else "their order tells nothing"
    raise AmbiguousError(
        f"it has {size} columns and no header, and {doubt}. Give their roles"
        f"{quaternion_hint(table, run) or f', as in --columns {example}'}; "
        "or pass --urdf FILE if they are joints"
    )


def ends_in_quaternion(table: Table, run: list[int]) -> bool:
    """Say whether the last four columns are of unit length, and more so than any other four."""
    *rivals, misfit = quaternion_misfits(table.numbers(run))
    # The four from the third on would leave no room for a position, so they win no tie.
    return misfit < np.inf and all(
        rival > misfit or (start, rival) == (2, misfit) for start, rival in enumerate(rivals)
    )


def quaternion_hint(table: Table, columns: list[int]) -> str:
    """Suggest the four of `columns` that look most like a quaternion beside a position."""
    if not 7 <= len(columns) <= MOST_SEARCHED_COLUMNS:
        return ""
    with suppress(DemonstrationError):
        misfits = quaternion_misfits(table.numbers(columns))
        start = min(range(len(misfits)), key=lambda k: (misfits[k], k < 3))
        turn = columns[start : start + 4]
        position = columns[start - 3 : start] if start >= 3 else columns[start + 4 : start + 7]
        if misfits[start] < ROUNDING / 2 and len(position) == 3:
            option = PoseColumns((), tuple(position), "quaternion", tuple(turn)).as_option()
            if start > 3 and _is_even(table, columns[start - 4]):
                option += f",t={columns[start - 4] + 1}"
            return (
                f" (columns {turn[0] + 1} to {turn[3] + 1} are of unit length: with the scalar "
                f"last, {option} may do)"
            )
    return ""


def _is_even(table: Table, column: int) -> bool:
    """Say whether a column rises as evenly as times do: enough for a suggestion, and no more."""
    steps = np.diff(table.numbers([column])[:, 0])
    return bool(len(steps) and 0 < np.median(steps) < 2 * steps.min())
