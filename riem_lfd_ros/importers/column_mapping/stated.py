"""Find the columns that `--columns` names."""

from collections.abc import Mapping, Sequence

from riem_lfd_ros.importers.formats.table import Table
from riem_lfd_ros.importers.names import Vector, is_command_for, parse_name, part_of
from riem_lfd_ros.importers.options import AmbiguousError
from riem_lfd_ros.text import listed

MAY_BE_NONE = ("t", "z", "gripper", "wrench", "episode")


def stated_columns(
    table: Table, vectors: list[Vector], columns: Mapping[str, str]
) -> dict[str, list[int]]:
    """Return the column of each role: all of them for an array's name, and none for `none`."""
    stated = {
        role: _find(table, vectors, role, text)
        for role, text in columns.items()
        if not (role == "episode" and table.episode)
    }
    roles: dict[int, str] = {}
    for role, found in stated.items():
        if found and roles.setdefault(found[0], role) != role:
            raise AmbiguousError(
                f"--columns gives {table.title(found[0])} to {roles[found[0]]} and {role}"
            )
    return stated


def _find(table: Table, vectors: list[Vector], role: str, text: str) -> list[int]:
    if text.isdecimal():
        if not (len(text) < 9 and 1 <= int(text) <= len(table.names)):
            raise AmbiguousError(f"--columns {role}={text}: they run from 1 to {len(table.names)}")
        return [int(text) - 1]
    if text.lower() == "none" and role in MAY_BE_NONE:
        return []
    words, names = parse_name(text).words, list(enumerate(table.names))
    arrays = [vector for vector in vectors if vector.numbered]
    whole = [column for column, name in names if name.text.startswith(f"{text}[")]
    for found in (
        [[column] for column, name in names if name.text == text],
        [whole] if whole else [],
        [[column] for column, name in names if name.words == words],
        [vector.numbered for vector in arrays if vector.stem == words],
        # The end of a long name will do: eef_pos for obs/robot0_eef_pos.
        [[column] for column, name in names if name.words[-len(words) :] == words]
        + [vector.numbered for vector in arrays if vector.stem[-len(words) :] == words],
    ):
        fitting = [table.names[columns[0]].words for columns in found]
        found = [c for c in found if not is_command_for(table.names[c[0]].words, fitting)]
        if len(found) == 1 and words:
            return found[0]
        if found and words:
            raise AmbiguousError(
                f"--columns {role}={text} fits the columns {listed(c[0] + 1 for c in found)}; "
                "give the number"
            )
    raise AmbiguousError(f"--columns {role}={listed([text])}: it has no such column")


def run_from(table: Table, vectors: list[Vector], first: int, count: int) -> list[int]:
    """Return `count` columns from `first` on, or none. An array's go by number, and end with it."""
    for columns in (vector.numbered for vector in vectors):
        # Numbered columns that stand apart, as in x1, y1, x2, y2, are of several bodies.
        if first in columns and 1 < len(columns) == max(columns) - min(columns) + 1:
            run = columns[columns.index(first) :][:count]
            return run if len(run) == count else []
    return list(range(first, first + count)) if first + count <= len(table.names) else []


def stated_group(
    table: Table, vectors: list[Vector], stated: Mapping[str, list[int]], roles: Sequence[str]
) -> list[int]:
    """Return the columns of roles that go together, such as x, y and z; none if none is stated.

    One stated column brings the others: those named like it, or else those that follow it.
    """
    roles = [role for role in roles if stated.get(role) != []]
    given = {role: stated[role][0] for role in roles if role in stated}
    if len(given) in (0, len(roles)):
        return list(given.values())

    def part(role: str) -> str:
        found = part_of(parse_name(role).words)
        return str(found[1]) if found else role

    whole = [
        [vector.parts[part(role)][0] for role in roles]
        for vector in vectors
        if all(len(vector.parts.get(part(role), ())) == 1 for role in roles)
    ]
    for columns in whole:
        if all(columns[roles.index(role)] == column for role, column in given.items()):
            return columns
    if list(given) == [roles[0]]:
        run = run_from(table, vectors, given[roles[0]], len(roles))
        taken = {columns[0] for columns in stated.values() if columns}
        parts = [part_of(table.names[column].words) for column in run[1:]]
        # A name that says otherwise is believed: the column after x_filtered may be qx.
        agree = all(
            not found or isinstance(found[1], tuple) or found[1] == part(role)
            for found, role in zip(parts, roles[1:], strict=False)
        )
        if run and agree and not taken.intersection(run[1:]):
            return run
    plain = {name.words: column for column, name in enumerate(table.names)}
    found = [given.get(role, plain.get(parse_name(role).words)) for role in roles]
    if None in found:
        missing = [role for role, column in zip(roles, found, strict=True) if column is None]
        raise AmbiguousError(
            f"--columns gives {listed(given)}, but not {listed(missing)}"
            + "; z=none puts a motion in the plane z = 0" * ("z" in missing)
        )
    return [column for column in found if column is not None]
