"""Find the pose, time, gripper and frame columns of a table by their names."""

import os
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from riem_lfd_ros.demonstrations.objects import OBJECT_COLUMN
from riem_lfd_ros.demonstrations.options import METRES, SECONDS, ReadOptions, listed
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import POSE_COLUMNS

Words = tuple[str, ...]
Group = dict[str, list[int]]  # for each of POSE_COLUMNS, the columns that claim to be it

POSITION_WORDS = {"position", "pos", "translation", "trans", "location", "p", "t"}
QUATERNION_WORDS = {"orientation", "ori", "rotation", "rot", "quaternion", "quat", "q"}
TIME_WORDS = {"time", "times", "timestamp", "timestamps", "stamp", "elapsed"}
GRIPPER_NAMES = {("gripper",), ("gripper", "width"), ("gripper", "opening")}
BASE_NAMES = (("header", "frame", "id"), ("frame", "id"), ("base", "frame"))
TOOL_NAMES = (("child", "frame", "id"), ("tool", "frame"))
UNIT_SPELLINGS = {
    "m": "m met(er|re)s?",
    "cm": "cm centimet(er|re)s?",
    "mm": "mm millimet(er|re)s?",
    "s": "s secs? seconds?",
    "ms": "ms msecs? millis milliseconds?",
    "us": "us μs usecs? micros microseconds?",
    "ns": "ns nsecs? nanosecs? nanos nanoseconds?",
}


class TimeColumn(NamedTuple):
    """A column of stamps and, beside whole seconds, the column that holds the fraction."""

    column: int
    unit: str = ""
    fraction: int | None = None
    fraction_unit: str = "ns"


@dataclass(frozen=True)
class Layout:
    """Which column holds what. `pose` is in the order x y z qx qy qz qw."""

    pose: list[int]
    times: list[TimeColumn] = field(default_factory=list)
    gripper: int | None = None
    base: int | None = None
    tool: int | None = None
    unit: str = ""
    gripper_unit: str = ""
    sparse: bool = False  # rows of other topics leave the pose empty
    objects: dict[str, list[int]] = field(default_factory=dict)


class Name(NamedTuple):
    """A column's name as written, its lower-case words, and the unit that it states."""

    text: str
    words: Words
    unit: str


def parse_name(text: str, unit_below: str = "") -> Name:
    """Split a name such as `eePos_X [mm]` into the words (ee, pos, x) and the unit mm."""
    text = unicodedata.normalize("NFKC", text).strip().strip("'\"")
    bracket = re.fullmatch(r"(.+?)[\[(]([^\d\[(]*)[\])]", text[:500])
    stem, unit = bracket.groups() if bracket else (text, "")
    words = tuple(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z]*)", " ", stem).lower()))
    if not unit and len(words) > 1 and unit_named(words[-1]):
        words, unit = words[:-1], words[-1]
    unit = (unit or unit_below).strip(" []()")
    return Name(text, words, unit_named(unit) or unit)


def unit_named(text: str) -> str:
    """Return the short name of the unit of length or time that `text` spells, or nothing."""
    word = text.strip(" []()").lower()
    spelt = (
        u for u, forms in UNIT_SPELLINGS.items() if re.fullmatch(forms.replace(" ", "|"), word)
    )
    return next(spelt, "")


def pose_role(words: Words) -> tuple[Words, str] | None:
    """Return the words that say whose pose a column is part of, and which of POSE_COLUMNS."""
    if words and re.fullmatch("(q|quat|p|pos|t)[xyzw]|q[0-3]", words[-1]):
        words = (*words[:-1], words[-1][:-1], words[-1][-1])
    if len(words) > 1 and words[-1] in POSITION_WORDS | QUATERNION_WORDS:
        words = (*words[:-2], words[-1], words[-2])
    if not words or words[-1] not in tuple("xyzw0123"):
        return None
    *owner, axis = words
    if owner and owner[-1] in QUATERNION_WORDS:
        return tuple(owner[:-1]), f"q{axis}"
    if axis.isdigit():
        return None
    if owner and owner[-1] in POSITION_WORDS:
        owner.pop()
    return tuple(owner), axis


def layout_from_names(names: list[Name], options: ReadOptions) -> Layout:
    """Return the layout of a table with a header, or say what is missing or ambiguous."""
    owner, pose = _choose_pose(names, options)
    units = {names[column].unit for column in pose[:3]} - {""}
    if len(units) > 1 or not units <= set(METRES):
        raise DemonstrationError(
            f"its positions are in {listed(sorted(units))}; use one of {listed(METRES)}"
        )

    def beside_pose(*endings: Words, unit: str | None = None) -> int | None:
        """Find the column with such an ending that belongs to the same message as the pose."""
        for ending in endings:
            for column, name in enumerate(names):
                start, end = name.words[: -len(ending)], name.words[-len(ending) :]
                if end == ending and owner[: len(start)] == start and unit in (None, name.unit):
                    return column
        return None

    from_rostopic = names[0].text == "%time"
    times = []
    stamp_names = (("header", "stamp"), ("stamp",))
    whole, part = beside_pose(*stamp_names, unit="s"), beside_pose(*stamp_names, unit="ns")
    if whole is not None and part is not None:
        times.append(TimeColumn(whole, "s", part))
    elif (stamp := beside_pose(("header", "stamp"))) is not None:
        times.append(_time_column(stamp, names, from_rostopic))
    plain = {name.words[0]: c for c, name in enumerate(names) if len(name.words) == 1}
    second_names = [c for word, c in plain.items() if unit_named(word) == "s" and word != "s"]
    if second_names:
        units_named = {unit_named(word): c for word, c in plain.items()}
        times.append(_seconds_column(second_names[0], units_named))
    clocks = [c for c, name in enumerate(names) if _is_time(name) and c not in (whole, part)]
    clocks.sort(key=lambda column: len(names[column].words))  # `time` before `cycle_time`
    if not times and not clocks:
        clocks = [column for column in (whole, part) if column is not None]
    times += [_time_column(column, names, from_rostopic) for column in clocks]

    gripper = next((c for c, name in enumerate(names) if name.words in GRIPPER_NAMES), None)
    gripper_unit = "" if gripper is None else names[gripper].unit
    if gripper_unit not in ("", *METRES):
        raise DemonstrationError(f"its gripper width is in {gripper_unit!r}; use {listed(METRES)}")
    return Layout(
        pose,
        times,
        gripper,
        base=beside_pose(*BASE_NAMES),
        tool=beside_pose(*TOOL_NAMES),
        unit=next(iter(units), ""),
        gripper_unit=gripper_unit,
        sparse=names[0].text == "__time",
        objects=_objects(names),
    )


def _objects(names: list[Name]) -> dict[str, list[int]]:
    found: dict[str, dict[str, int]] = defaultdict(dict)
    for column, name in enumerate(names):
        if match := OBJECT_COLUMN.fullmatch(name.text):
            found[match[1]][match[2].lower()] = column
    for owner, columns in found.items():
        if missing := [role for role in POSE_COLUMNS if role not in columns]:
            raise DemonstrationError(f"the object {owner!r} has no column for {listed(missing)}")
    return {owner: [columns[role] for role in POSE_COLUMNS] for owner, columns in found.items()}


def layout_by_position(row_is_number: list[bool], options: ReadOptions) -> tuple[Layout, str]:
    """Return the layout of a table with no header, and its columns in words."""
    width = len(row_is_number)
    scalar_first = options.quaternion_order == "wxyz"
    pose = [width - 7 + k for k in ((0, 1, 2, 4, 5, 6, 3) if scalar_first else range(7))]
    names = "x,y,z,qw,qx,qy,qz" if scalar_first else "x,y,z,qx,qy,qz,qw"
    if width == 7:
        return Layout(pose), names
    if width == 8:
        return Layout(pose, [TimeColumn(0)]), f"t,{names}"
    if width == 10 and not row_is_number[2]:  # `ros2 topic echo --csv` of a PoseStamped
        return Layout(pose, [TimeColumn(0, "s", 1)], base=2), f"sec,nanosec,frame_id,{names}"
    raise DemonstrationError(
        f"it has {width} columns and no header; add a line that names them, "
        f"with {','.join(POSE_COLUMNS)} among them"
    )


def _is_time(name: Name) -> bool:
    short = len(name.words) <= 2 and "header" not in name.words
    return name.words == ("t",) or (short and name.words[-1:] in [(word,) for word in TIME_WORDS])


def _seconds_column(column: int, others: dict[str, int]) -> TimeColumn:
    """Pair seconds with the finest of `others`, which are columns by their unit."""
    finer = (TimeColumn(column, "s", others[u], u) for u in ("ns", "us", "ms") if u in others)
    return next(finer, TimeColumn(column, "s"))


def _time_column(column: int, names: list[Name], from_rostopic: bool) -> TimeColumn:
    name = names[column]
    if name.unit == "s":  # as in time_sec, time_nsec
        alike = {other.unit: c for c, other in enumerate(names) if other.words == name.words}
        return _seconds_column(column, alike)
    if name.unit in SECONDS:
        return TimeColumn(column, name.unit)
    if name.unit in ("min", "minutes", "h", "hours"):
        raise DemonstrationError(f"its times are in {name.unit}; use one of {listed(SECONDS)}")
    return TimeColumn(column, "ns" if from_rostopic else "")


def _choose_pose(names: list[Name], options: ReadOptions) -> tuple[Words, list[int]]:
    groups: dict[Words, Group] = defaultdict(lambda: defaultdict(list))
    for column, name in enumerate(names):
        if not OBJECT_COLUMN.fullmatch(name.text) and (found := pose_role(name.words)):
            groups[found[0]][found[1]].append(column)
    for group in groups.values():
        _settle_quaternion(group, names, options)

    def having(roles: Words) -> list[Words]:
        return [owner for owner, group in groups.items() if all(group[role] for role in roles)]

    positions, quaternions = having(POSE_COLUMNS[:3]), having(POSE_COLUMNS[3:])
    if len(positions) == len(quaternions) == 1 and () in positions + quaternions:  # ee_x with qx
        groups[positions[0]].update({r: groups[quaternions[0]][r] for r in POSE_COLUMNS[3:]})
    owners = having(POSE_COLUMNS)
    if not owners:
        raise DemonstrationError(
            f"a pose needs the columns {listed(POSE_COLUMNS)} (or position.x to orientation.w); "
            f"it has {listed(name.text for name in names if name.text)}"
        )

    def label(owner: Words) -> str:
        texts = [names[groups[owner][role][0]].text for role in POSE_COLUMNS]
        return os.path.commonprefix(texts).rstrip("/._ ") or "/".join(owner) or "x"  # noqa: RUF071

    labels = {owner: label(owner) for owner in owners}
    if options.topic and (len(owners) > 1 or labels[owners[0]].startswith("/")):
        topic = parse_name(options.topic).words
        exact = [o for o in owners if topic in (o, o[:-1], o[:-2], parse_name(labels[o]).words)]
        owners = [topic] if topic in owners else [o for o in exact if _is_field(o[len(topic) :])]
    if len(owners) != 1:
        problem = "it holds several poses" if owners else f"it has no pose {options.topic!r}"
        raise DemonstrationError(f"{problem}; choose with --topic from {listed(labels.values())}")
    for role in POSE_COLUMNS:
        if len(clash := groups[owners[0]][role]) > 1:
            raise DemonstrationError(
                f"the columns {listed(f'{c + 1} ({names[c].text})' for c in clash)} could each be "
                f"{role}; name the pose's columns {','.join(POSE_COLUMNS)}"
            )
    return owners[0], [groups[owners[0]][role][0] for role in POSE_COLUMNS]


def _is_field(words: Words) -> bool:
    """Say whether the words after a topic's name only lead into its message."""
    return set(words) <= {"pose", "transform"}


def _settle_quaternion(group: Group, names: list[Name], options: ReadOptions) -> None:
    """Give `group` its qx to qw where the header calls them q0 to q3, or x, y, z, w."""
    if group["qw"]:
        return
    if all(group[f"q{k}"] for k in range(4)) and group["x"]:
        if not options.quaternion_order:
            raise DemonstrationError(
                "the columns q0 to q3 do not say which is the scalar; "
                "pass --quaternion-order wxyz or xyzw"
            )
        group.update({f"q{a}": group[f"q{k}"] for k, a in enumerate(options.quaternion_order)})
    elif len(group["w"]) == 1 and all(len(group[axis]) == 2 for axis in "xyz"):
        upper = names[group["w"][0]].text.isupper()
        for axis in "xyz":
            alike = [column for column in group[axis] if names[column].text.isupper() == upper]
            group[f"q{axis}"] = alike or group[axis]
            if len(alike) == 1:
                group[axis] = [column for column in group[axis] if column not in alike]
        group["qw"] = group["w"]
    elif group["qx"]:
        group["qw"] = group["w"]
