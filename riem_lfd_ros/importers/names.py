"""Read column names: their words, their units, and which of them are the parts of one vector."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

Words = tuple[str, ...]
Part = str | tuple[int, ...]  # an axis or an angle, or the indices of a numbered column

UNIT_SPELLINGS = {
    "m": "m|met(er|re)s?",
    "cm": "cm|centimet(er|re)s?",
    "mm": "mm|millimet(er|re)s?",
    "s": "s|secs?|seconds?",
    "ms": "ms|msecs?|millis|milliseconds?",
    "us": "us|μs|usecs?|micros|microseconds?",
    "ns": "ns|nsecs?|nanosecs?|nanos|nanoseconds?",
    "rad": "rad|radians?",
    "deg": "deg|degrees?|°",
}
UNIT = re.compile("|".join(f"(?P<{unit}>{forms})" for unit, forms in UNIT_SPELLINGS.items()))
KIND_WORDS = {
    "position": "position positions pos translation trans location xyz p t",
    "quaternion": "quaternion quaternions quat quats q",
    "rotation": "orientation orientations ori rotation rotations rot r euler angles theta "
    "matrix mat",
    "rpy": "rpy",
    "rotvec": "rotvec axisangle",
}
KINDS = {word: kind for kind, words in KIND_WORDS.items() for word in words.split()}
AXES = ("x", "y", "z", "w", "roll", "pitch", "yaw")
# Words of what is no place: a rate, a load, a step or an uncertainty.
NO_PLACE = re.compile(
    "vel|velocity|velocities|speed|twist|linear|angular|acc|accel|acceleration|rate|"
    "force|forces|torque|torques|d?tau|wrench|effort|delta|error|covariance|"
    "[vf][xyz]"
)
COMMANDED = re.compile("target|desired|des|d|c|cmd|commanded|command|setpoint|actions?|next")
EPISODE_WORDS = "episode|ep|demo|demonstration|trial|take|run|rollout|trajectory|traj"
MEASURED = re.compile("actual|measured|current|obs|observations?|robot|state")


class Name(NamedTuple):
    """A column's name as written, its lower-case words, and the unit that it states."""

    text: str
    words: Words
    unit: str


class Vector(NamedTuple):
    """Columns whose names differ only in a last axis or number.

    Attributes:
        stem: The words that they share.
        parts: For each axis or number, the columns that claim it.
    """

    stem: Words
    parts: dict[Part, list[int]]

    @property
    def numbered(self) -> list[int]:
        """The numbered columns, in the order of their numbers."""
        numbers = sorted(part for part in self.parts if isinstance(part, tuple))
        return [column for number in numbers for column in self.parts[number]]

    @property
    def kind(self) -> str:
        """The key of `KIND_WORDS` that the stem ends or begins with, if any."""
        ends = self.stem[-1:] + self.stem[:1]
        # In p_RS_R the last letter names a frame.
        return next((KINDS[w] for w in sorted(ends, key="r".__eq__) if w in KINDS), "")

    @property
    def owner(self) -> Words:
        """The words that say whose vector it is."""
        words = self.stem
        while words and words[-1] in KINDS:
            words = words[:-1]
        return words[1:] if words and KINDS.get(words[0]) == self.kind else words


def parse_name(text: str, unit_below: str = "") -> Name:
    """Split a name such as `eePos_X [mm]` into the words (ee, pos, x) and the unit mm."""
    text = unicodedata.normalize("NFKC", text[:500]).strip().strip("'\"")
    bracket = re.fullmatch(r"(.+?)[\[(](?![\d, ]+[\])])([^\[(]*)[\])]", text)
    stem, unit = bracket.groups() if bracket else (text, "")
    stem = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", stem).lower()
    words = tuple(re.findall(r"[^\W_]+", re.sub(r"axis[\W_]angle", "axisangle", stem)))
    if not unit and len(words) > 1 and unit_named(words[-1]):
        words, unit = words[:-1], words[-1]
    unit = (unit or unit_below).strip(" []()")
    return Name(text, words, unit_named(unit) or unit)


def unit_named(text: str) -> str:
    """Return the short name of the unit of length, time or angle that `text` spells, or nothing."""
    found = UNIT.fullmatch(text.strip(" []()").lower())
    return (found and found.lastgroup) or ""


def part_of(words: Words) -> tuple[Words, Part] | None:
    """Return the stem and the part of a name such as `pos_x`, `x_pos`, `qw` or `O_T_EE12`."""
    if len(words) > 1 and words[-1] in KINDS and words[-2] in AXES:
        words = (*words[:-2], words[-1], words[-2])
    if words and (joined := re.fullmatch(r"(q|quat|p|pos|t|r|rot)([xyzw])|(\D+)(\d+)", words[-1])):
        words = (*words[:-1], *filter(None, joined.groups()))
    if words and words[-1] in AXES:
        return words[:-1], words[-1]
    stem = words
    while stem and stem[-1].isdecimal():
        stem = stem[:-1]
    return (stem, tuple(map(int, words[len(stem) :]))) if stem and stem != words else None


def find_vectors(names: Sequence[Name], left_out: Iterable[int] = ()) -> list[Vector]:
    """Return the vectors among the columns that are not `left_out`."""
    stems: dict[Words, dict[Part, list[int]]] = defaultdict(dict)
    for column in sorted(set(range(len(names))).difference(left_out)):
        if found := part_of(names[column].words):
            stems[found[0]].setdefault(found[1], []).append(column)
    for stem, parts in list(stems.items()):
        if parts.keys() == {(0,), "x", "y", "z"} and Vector(stem, parts).kind == "quaternion":
            parts["w"] = parts.pop((0,))  # q0 beside qx, qy and qz
        if len(parts.get("w", ())) != 1 or Vector(stem, parts).kind:
            continue
        # A plain w belongs to the qx, qy, qz beside it, or to the x, y, z of its own letter case.
        upper = names[parts["w"][0]].text.isupper()
        for axis in "xyz":
            alike = [c for c in parts.get(axis, ()) if names[c].text.isupper() == upper]
            if len(parts.get(axis, ())) == 2 and len(alike) == 1:
                parts[axis].remove(alike[0])
                stems[(*stem, "q")][axis] = alike
        stems.get((*stem, "q"), {}).setdefault("w", parts["w"])
    return [Vector(stem, parts) for stem, parts in stems.items()]


def shared_text(names: Sequence[Name], columns: Iterable[int]) -> str:
    """Return the beginning that the names of `columns` share."""
    return os.path.commonprefix([names[c].text for c in columns]).rstrip("/._ [")  # noqa: RUF071


def has_word(words: Words, pattern: re.Pattern[str] | str) -> bool:
    """Say whether one of `words` matches `pattern` whole."""
    return any(re.fullmatch(pattern, word) for word in words)


def is_command_for(words: Words, others: Iterable[Words]) -> bool:
    """Say whether a name such as `target_q` stands beside its measurement, such as `actual_q`."""

    def subject(name: Words) -> Words:
        return tuple(w for w in name if not (COMMANDED.fullmatch(w) or MEASURED.fullmatch(w)))

    measured = (subject(other) for other in others if not has_word(other, COMMANDED))
    return has_word(words, COMMANDED) and subject(words) in measured
