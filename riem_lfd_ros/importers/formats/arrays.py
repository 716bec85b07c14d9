"""Make tables of a tree of named arrays, as NumPy, MATLAB and HDF5 files hold them."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.importers.formats.table import (
    WIDEST_ARRAY,
    WIDEST_POSE,
    ArrayTable,
    Field,
    Table,
    check_size,
)
from riem_lfd_ros.importers.names import COMMANDED, EPISODE_WORDS, has_word, parse_name
from riem_lfd_ros.importers.options import MAX_RECORDINGS, AmbiguousError, ReadOptions
from riem_lfd_ros.text import listed

MAX_ARRAYS = 100_000
EPISODE = re.compile(rf"({EPISODE_WORDS})?[_ -]?\d+", re.IGNORECASE)
EPISODE_PREFIX = re.compile(rf"((?:{EPISODE_WORDS})[_ -]?\d+)[_. -](.+)", re.IGNORECASE)
POSE_WORDS = "poses?|pos|positions?|xyz?|x|traj|trajectory"
Path = tuple[str, ...]


class Stored(NamedTuple):
    """An array that is still in its file."""

    shape: tuple[int, ...]
    dtype: np.dtype
    load: Callable[[], np.ndarray]

    @property
    def sizes(self) -> list[int]:
        """Its shape without the axes of one, which MATLAB adds."""
        return [size for size in self.shape if size != 1]

    @property
    def rows(self) -> int:
        """How many samples it has, taken by itself; 0 if it is no series of them."""
        first, last = (self.sizes or [0])[0], (self.sizes or [0])[-1]
        rows = last if first <= WIDEST_POSE < last else first
        return rows if _field(self, rows) else 0

    @property
    def is_wide(self) -> bool:
        """Whether it has several values for each sample, as poses do and labels do not."""
        return len(self.sizes) > 1 and self.rows > 0


Arrays = dict[Path, Stored]


def tables_of(
    arrays: Arrays, options: ReadOptions, bare: bool, from_matlab: bool = False
) -> Iterator[Table]:
    """Yield a table for each episode among `arrays`, or one for all.

    With `bare`, an array's columns are read by their order, as in a table with no header.
    """
    plain = dict(_unstacked(dict(_fields_of(arrays)), from_matlab))
    group = options.columns.get("episode", "")
    labels = _spare_labels(plain) if from_matlab and not group else set()
    episodes, shared = _episodes({p: s for p, s in plain.items() if p not in labels}, group)
    if len(episodes) > MAX_RECORDINGS:
        raise DemonstrationError(f"it has more than the limit of {MAX_RECORDINGS} episodes")
    count_arrays(len(shared) * len(episodes))
    lengths = [_length(episode, options) for episode in episodes.values()]
    check_size(rows=sum(lengths))
    for (name, own), rows in zip(episodes.items(), lengths, strict=True):
        table = _table(own, shared, rows)
        table.episode = name
        if labels:
            cells = listed(sorted({"/".join(_cell(path)[0]) for path in labels}), 5)
            table.notes.append(f"left out those cells of {cells} that go with no poses")
        table.bare = [run for run in table.runs if bare and len(run) >= 3]
        if not (options.topic or options.columns.keys() & {"episode", "x", "matrix", "joints"}):
            _ask_about_twins(table, own)
        yield table


def count_arrays(count: int) -> None:
    """Refuse a file with more arrays than the limit."""
    if count > MAX_ARRAYS:
        raise DemonstrationError(f"it has more than the limit of {MAX_ARRAYS:,} arrays")


def _table(own: Arrays, shared: Arrays, rows: int) -> ArrayTable:
    """Return an episode's table. Of the `shared` arrays it takes single columns, never a pose."""
    fields, left_out, series = {}, [], []
    for path, stored in (shared | own).items():
        if (field := _field(stored, rows)) and (path in own or field.width == 1):
            fields["/".join(path)] = field
            continue
        shape = " × ".join(map(str, stored.shape)) or "one value"
        left_out.append(f"{'/'.join(path)} ({shape}{', pickled' * stored.dtype.hasobject})".strip())
        is_series = stored.rows > WIDEST_POSE and stored.dtype.kind not in "SU"
        words = _words(path)
        if has_word(words, "objects?|episodes?|gripper") or (
            is_series and not has_word(words, COMMANDED)
        ):
            series.append(left_out[-1])
    if not fields:
        raise DemonstrationError(
            f"it has no array of numbers with a row for each sample, only {listed(left_out)}"
            + "; pickles are never loaded, so save plain arrays" * ("pickled" in str(left_out))
            if left_out
            else "it holds no arrays"
        )
    table = ArrayTable(rows, fields)
    table.left_out = left_out
    if series:
        table.notes.append(f"left out {listed(series, 5)}, whose rows are not those of the poses")
    return table


def _ask_about_twins(table: Table, arrays: Arrays) -> None:
    """Refuse to read just one of several arrays that may each be a recording."""
    kinds: dict[tuple[object, ...], Path] = {}
    for path, stored in arrays.items():
        width = math.prod(stored.shape) // stored.rows if stored.rows > WIDEST_POSE else 0
        if width < 3 or has_word(_words(path), COMMANDED):
            continue
        is_pose = has_word(_words(path[-1:]), POSE_WORDS)
        # Twins differ in the name of one group or, if each could be a whole pose, in their own.
        for k in range(len(path) if width >= 6 else len(path) - 1):
            twin = kinds.setdefault((path[:k], path[k + 1 :], width, is_pose), path)
            if arrays[twin].rows != stored.rows and (is_pose or table.bare):
                raise AmbiguousError(
                    f"{listed(['/'.join(twin)])} and {listed(['/'.join(path)])} differ in length. "
                    "If each is a recording, pass --columns episode=GROUP with the group that "
                    "holds them, which is / at the top; or choose one with --columns x=ARRAY. "
                    + table.describe()
                )


def _fields_of(arrays: Arrays) -> Iterator[tuple[Path, Stored]]:
    """Take apart each array of records, and each name such as `demo_0_pos`."""
    for path, stored in arrays.items():
        if path and (prefixed := EPISODE_PREFIX.fullmatch(path[-1])):
            path = (*path[:-1], *prefixed.groups())
        if not stored.dtype.names:
            yield path, stored
            continue
        whole = _loaded_once(stored)
        for key in stored.dtype.names:
            kind, load = stored.dtype[key], partial(lambda whole, key: whole()[key], whole, key)
            yield (*path, key), Stored(stored.shape + kind.shape, kind.base, load)


def _unstacked(arrays: Arrays, from_matlab: bool) -> Iterator[tuple[Path, Stored]]:
    """Take apart stacks of recordings, which NumPy piles on the first axis, MATLAB on the last."""
    shapes = [stored.shape for stored in arrays.values() if len(stored.sizes) > 1]
    # SciPy writes NumPy's stacks into MATLAB's files, where whole poses then show the order.
    axes = (-1, 0) if from_matlab and not any(s[-1] in (7, 8) for s in shapes) else (0,)
    axis = next((a for a in axes if _are_stacks([s[:: -1 if a else 1] for s in shapes])), None)
    for path, stored in arrays.items():
        if axis is None or len(stored.sizes) < 2:
            yield path, stored
            continue
        whole, shape = _loaded_once(stored), stored.shape[:-1] if axis else stored.shape[1:]
        for k in range(min(stored.shape[axis], MAX_RECORDINGS + 1)):
            load = partial(lambda whole, k: whole().take(k, axis), whole, k)
            yield (str(k + from_matlab), *path), Stored(shape, stored.dtype, load)


def _cell(path: Path) -> tuple[Path, Path]:
    """Split a path into the name of a cell array and the numbers of a member, if it has any."""
    start = next((k for k, name in enumerate(path) if name.isdecimal()), len(path))
    return path[:start], tuple(takewhile(str.isdecimal, path[start:]))


def _spare_labels(arrays: Arrays) -> set[Path]:
    """Return the members of cells whose number no member of a cell of poses has."""
    cells = {path: _cell(path) for path in arrays if _cell(path)[1]}
    of_poses = {name for path, (name, _) in cells.items() if arrays[path].is_wide}
    episodes = {numbers for name, numbers in cells.values() if name in of_poses}
    return {path for path, (_, numbers) in cells.items() if episodes and numbers not in episodes}


def _are_stacks(shapes: list[tuple[int, ...]]) -> bool:
    """Say whether arrays agree in a first axis of recordings, and in a long one of samples."""
    for count, *rest in shapes:
        rows = max(rest)
        are_matrices = rest[1:] == [rows] and {count, rest[0]} <= {3, 4}
        if 1 < math.prod(rest) // max(rows, 1) <= WIDEST_POSE < rows and not are_matrices:
            return all(shape[0] == count and rows in shape[1:] for shape in shapes)
    return False


def _loaded_once(stored: Stored) -> Callable[[], np.ndarray]:
    """Return the loader of an array that can only be read whole, and is refused if too large."""

    def load() -> np.ndarray:
        check_size(values=math.prod(stored.shape) * math.ceil(stored.dtype.itemsize / 8))
        return stored.load()

    return cache(load)


def _episodes(arrays: Arrays, group: str) -> tuple[dict[str, Arrays], Arrays]:
    """Return each episode's arrays, and those outside any, such as times that all share.

    An episode is a member of `group`, or else the first group that is named like one.
    """
    parent = tuple(filter(None, group.split("/")))
    found: dict[Path, Arrays] = defaultdict(dict)
    shared: Arrays = {}
    for path, stored in arrays.items():
        like = [bool(EPISODE.fullmatch(name)) and group != "none" for name in path]
        if group and path[: len(parent)] == parent != path:
            found[path[: len(parent) + 1]][path[len(parent) + 1 :]] = stored
        elif not any(like):
            shared[path] = stored
        elif (start := like.index(True)) == len(path) - 1:
            found[path[-1:]][path[:-1]] = stored  # the cells pos{1} and quat{1} go together
        else:
            end = [*like, False].index(False, start)
            found[path[:end]][path[end:]] = stored

    def hold_poses(*groups: Arrays) -> bool:
        return any(has_word(_words(path), POSE_WORDS) for own in groups for path in own)

    # Cameras and joints are numbered too.
    named = group or any(not key[-1].isdecimal() for key in found)
    if not found or (not named and hold_poses(shared) and not hold_poses(*found.values())):
        return {"": arrays}, {}

    def natural(path: Path) -> list[str]:
        return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), name) for name in path]

    keep = 1 if len({path[-1] for path in found}) == len(found) else 0
    return {"_".join(path[-keep:]): found[path] for path in sorted(found, key=natural)}, shared


def _length(arrays: Arrays, options: ReadOptions) -> int:
    """Return the number of samples: that of the array which holds the pose, or else of most."""
    votes: Counter[int] = Counter()
    names = [options.topic, *(options.columns.get(role, "") for role in ("x", "matrix", "joints"))]
    asked = [" ".join(parse_name(name).words) for name in names if name]
    for path, stored in arrays.items():
        words = _words(path)
        own = " ".join(words)
        is_asked = any(f" {name} " in f" {own} " or name.startswith(f"{own} ") for name in asked)
        rank = 4 * is_asked + 2 * has_word(words, POSE_WORDS) + stored.is_wide
        votes[stored.rows] += stored.rows * 10 ** (8 * rank)
    return max(votes, key=votes.__getitem__, default=0)


def _words(path: Path) -> tuple[str, ...]:
    return parse_name("/".join(path)).words


def _field(stored: Stored, rows: int) -> Field | None:
    """Return an array as columns, if its first or last axis counts `rows` samples."""
    shape = stored.sizes
    is_short_text = stored.dtype.kind in "SU" and stored.dtype.itemsize <= 256 and len(shape) == 1
    if not (shape and rows and (stored.dtype.kind in "biufMm" or is_short_text)):
        return None
    width = math.prod(shape) // rows
    if rows not in (shape[0], shape[-1]) or not 0 < width <= WIDEST_ARRAY:
        return None
    axis = 0 if shape[0] == rows else -1
    return Field(width, lambda: np.moveaxis(np.squeeze(stored.load()), axis, 0).copy())
