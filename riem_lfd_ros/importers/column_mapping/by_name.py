"""Find the poses that the names of columns make certain, and choose among them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from riem_lfd_ros.demonstrations.timing import thinned
from riem_lfd_ros.importers.column_mapping.forms import (
    ANGLES,
    UNORDERED,
    PoseColumns,
    rotation_in,
    transform_in,
)
from riem_lfd_ros.importers.formats.table import Table
from riem_lfd_ros.importers.names import (
    COMMANDED,
    MEASURED,
    NO_PLACE,
    Vector,
    Words,
    has_word,
    is_command_for,
    parse_name,
    shared_text,
)
from riem_lfd_ros.importers.options import AmbiguousError
from riem_lfd_ros.text import listed

PREFERENCE = ("quaternion", "matrix", "rotvec", "rpy", UNORDERED, ANGLES, "")
WHOLE_POSE = "poses?|cartesian|tcp|eef?"
JOINT_WORDS = "joints?|qpos|gripper|finger"


def named_parts(table: Table, vectors: list[Vector]) -> Iterator[PoseColumns]:
    """Yield each position, orientation and whole pose among `vectors`."""
    for vector in vectors:
        if not has_word(vector.stem, NO_PLACE):
            yield from _by_axes(vector)
            if vector.numbered and not has_word(vector.stem, JOINT_WORDS):
                yield from _by_numbers(table, vector)


def _by_axes(vector: Vector) -> Iterator[PoseColumns]:
    def columns(*parts: str) -> tuple[int, ...]:
        if not all(part in vector.parts for part in parts):
            return ()
        return tuple(column for part in parts for column in vector.parts[part])

    kind, owner, xyz = vector.kind, vector.owner, columns("x", "y", "z")
    if angles := columns("roll", "pitch", "yaw"):
        yield PoseColumns(owner, (), "rpy", angles)
    if xyz and kind in ("", "position"):
        yield PoseColumns(owner, xyz)
    elif xyz and "w" in vector.parts:
        yield PoseColumns(owner, (), "quaternion", columns("x", "y", "z", "w"))
    elif xyz and kind != "quaternion":
        yield PoseColumns(owner, (), ANGLES if kind == "rotation" else kind, xyz)


def _by_numbers(table: Table, vector: Vector) -> Iterator[PoseColumns]:
    columns, kind = tuple(vector.numbered), vector.kind
    size = len(columns)
    if size in (12, 16) and (matrix := transform_in(table, vector.numbered)):
        yield replace(matrix, owner=vector.stem)
    elif size in (6, 7) and _is_whole_pose(vector):
        yield PoseColumns(vector.stem, columns[:3], ANGLES if size == 6 else UNORDERED, columns[3:])
    elif size == 3 and kind == "position":
        yield PoseColumns(vector.owner, columns)
    elif size == 3 and kind in ("rotation", "rpy", "rotvec"):
        yield PoseColumns(vector.owner, (), ANGLES if kind == "rotation" else kind, columns)
    elif size == 4 and kind in ("quaternion", "rotation"):
        yield PoseColumns(vector.owner, (), UNORDERED, columns)
    elif size == 9 and kind == "rotation":
        yield replace(rotation_in(table, vector.numbered), owner=vector.owner)


def _is_whole_pose(vector: Vector) -> bool:
    """Say whether a name is a pose's, as `ee_states` is; `tcp_offset` and `O_dP_EE_d` are not."""
    ends_so = has_word(vector.stem[-1:], f"{WHOLE_POSE}|pos|positions?|states?|{MEASURED.pattern}")
    is_named = has_word(vector.stem, WHOLE_POSE if ends_so else "poses?")
    return is_named and vector.kind in ("", "position")


def paired(positions: list[PoseColumns], turns: list[PoseColumns]) -> list[PoseColumns]:
    """Join each orientation to its owner's position; of several forms, keep the plainest."""
    poses: dict[tuple[Words, tuple[int, ...]], PoseColumns] = {}
    turn_owners = {turn.owner for turn in turns}
    unpaired = [part for part in positions if part.owner not in turn_owners]
    for turn in sorted(turns, key=lambda turn: PREFERENCE.index(turn.form)):
        alike = [turn] if turn in positions else [p for p in positions if p.owner == turn.owner]
        # As ee_x beside qx, or p_RS_R_x beside q_RS_x.
        related = (part for part in unpaired if all(map(str.__eq__, part.owner, turn.owner)))
        for part in alike or related:
            owner = max(part.owner, turn.owner, key=len)
            pose = replace(turn, owner=owner, position=part.position)
            poses.setdefault((owner, part.position), pose)
    return sorted(poses.values(), key=lambda pose: pose.columns)


def label_of(table: Table, pose: PoseColumns) -> str:
    """Return what `--topic` calls a pose."""
    return shared_text(table.names, pose.columns) or "/".join(pose.owner) or "x"


def labelled(table: Table, poses: list[PoseColumns], label: str) -> list[PoseColumns]:
    """Return the poses that `label` names: whole, as their topic, or by the end of their name."""
    words = parse_name(label).words
    for found in (
        [p for p in poses if p.owner == words or label_of(table, p) == label],
        # After a topic's name come the words that lead into its message.
        [
            p
            for p in poses
            if p.owner[: len(words)] == words and {*p.owner[len(words) :]} <= {"pose", "transform"}
        ],
        [p for p in poses if p.owner[-len(words) :] == words],
    ):
        if found:
            return _measured(found)
    return []


def chosen(table: Table, poses: list[PoseColumns], topic: str) -> PoseColumns:
    """Return the pose that `topic` names, or else the only one that is measured and moves."""
    labels = [label_of(table, pose) for pose in poses]
    are_topics = labels[0].startswith("/")
    if topic and (len(poses) > 1 or are_topics):
        left = labelled(table, poses, topic)
    elif are_topics or len(poses) == 1:
        left = poses
    else:
        left = _measured(poses)
        if len(left) > 1:
            table.fetch(*(pose.columns for pose in left))
            left = [pose for pose in left if _moves(table, pose)] or left
            if all(_repeats(table, left[0], pose) for pose in left[1:]):
                left = [min(left, key=lambda pose: PREFERENCE.index(pose.form))]
        if len(left) == 1:
            read = label_of(table, left[0])
            table.notes.append(f"read {read}; --topic chooses from {listed(labels, 10)}")
    if len(left) != 1:
        problem = "it holds several poses" if left else f"it has no pose {topic!r}"
        raise AmbiguousError(
            f"{problem}; choose with --topic from {listed(labels)}, or with --columns"
        )
    if len(poses) == 1 and not topic and has_word(left[0].owner, COMMANDED):
        table.notes.append(f"read {labels[0]}, which may be what was commanded and not done")
    return left[0]


def _measured(poses: list[PoseColumns]) -> list[PoseColumns]:
    owners = [pose.owner for pose in poses]
    return [pose for pose in poses if not is_command_for(pose.owner, owners)]


def _repeats(table: Table, one: PoseColumns, other: PoseColumns) -> bool:
    """Say whether two poses are one that is kept twice, as in `ee_pos` and `ee_states`."""
    return all(map(str.__eq__, one.owner, other.owner)) and np.array_equal(
        table.numbers(one.position), table.numbers(other.position), equal_nan=True
    )


def _moves(table: Table, pose: PoseColumns) -> bool:
    values = thinned(table.numbers(pose.columns))
    values = values[np.isfinite(values).all(axis=1)]
    return bool((values != values[:1]).any())
