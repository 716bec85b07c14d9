"""Make tables of a tree of named arrays, as NumPy, MATLAB and HDF5 files hold them."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.demonstrations.containers.table import (
    WIDEST_ARRAY,
    WIDEST_POSE,
    ArrayTable,
    Field,
    Table,
    check_size,
)
from riem_lfd_ros.demonstrations.names import has_word, parse_name
from riem_lfd_ros.demonstrations.options import MAX_RECORDINGS, ReadOptions, listed
from riem_lfd_ros.errors import DemonstrationError

EPISODE = re.compile(
    r"(demo|demonstration|episode|ep|traj|trajectory|trial|take|run|rollout)?[_ -]?\d+", re.I
)
POSE_WORDS = "poses?|pos|positions?|xyz?|x|traj|trajectory"
Path = tuple[str, ...]


class Stored(NamedTuple):
    """An array that is still in its file."""

    shape: tuple[int, ...]
    dtype: np.dtype
    load: Callable[[], np.ndarray]


def tables_of(arrays: dict[Path, Stored], options: ReadOptions, bare: bool) -> Iterator[Table]:
    """Yield a table for each episode among `arrays`, or one for all.

    With `bare`, an array's columns are read by their order, as in a table with no header.
    """
    episodes = _episodes(dict(_plain(arrays)), options.columns.get("episode", ""))
    if len(episodes) > MAX_RECORDINGS:
        raise DemonstrationError(f"it has more than the limit of {MAX_RECORDINGS} episodes")
    lengths = [_length(episode, options) for episode in episodes.values()]
    check_size(rows=sum(lengths))
    for (name, episode), rows in zip(episodes.items(), lengths, strict=True):
        fields, left_out = {}, []
        for path, stored in episode.items():
            if field := _field(stored, rows):
                fields["/".join(path)] = field
            else:
                pickled = ", pickled" * stored.dtype.hasobject
                left_out.append(f"{'/'.join(path)} ({_shape(stored)}{pickled})".strip())
        if not fields:
            raise DemonstrationError(
                f"it has no array of numbers with a row for each sample, only {listed(left_out)}"
                + "; pickles are never loaded, so save plain arrays" * ("pickled" in str(left_out))
                if left_out
                else "it holds no arrays"
            )
        table = ArrayTable(rows, fields)
        table.episode, table.left_out = name, left_out
        table.bare = [run for run in table.runs if bare and len(run) >= 3]
        yield table


def _plain(arrays: dict[Path, Stored]) -> Iterator[tuple[Path, Stored]]:
    """Take apart arrays of records into their fields, and a stack of recordings into episodes."""
    stacks = [s.shape for s in arrays.values() if len(s.shape) == 3 and s.shape[2] <= WIDEST_POSE]
    lead = {shape[:2] for shape in stacks if shape[1] > WIDEST_POSE}
    stacked = len(lead) == 1 and all(
        s.shape[:2] in lead or len(s.shape) < 2 for s in arrays.values()
    )
    for path, stored in arrays.items():
        if (stacked and stored.shape[:2] in lead) or stored.dtype.names:
            is_stack = not stored.dtype.names
            size = math.prod(stored.shape[:2] if is_stack else stored.shape)
            check_size(size, math.prod(stored.shape) * stored.dtype.itemsize // max(8 * size, 1))
            whole = cache(stored.load)
            for key in stored.dtype.names or range(min(stored.shape[0], MAX_RECORDINGS + 1)):
                load = partial(lambda whole, key: whole()[key], whole, key)
                if isinstance(key, int):
                    yield (str(key), *path), Stored(stored.shape[1:], stored.dtype, load)
                else:
                    kind = stored.dtype[key]
                    yield (*path, key), Stored(stored.shape + kind.shape, kind.base, load)
        else:
            yield path, stored


def _episodes(arrays: dict[Path, Stored], group: str) -> dict[str, dict[Path, Stored]]:
    """Sort arrays by the first group that is named like an episode, or that lies in `group`."""
    parent = tuple(filter(None, group.split("/")))
    found: dict[Path, dict[Path, Stored]] = defaultdict(dict)
    for path, stored in arrays.items():
        depths = [k for k, name in enumerate(path) if EPISODE.fullmatch(name)]
        if group and path[: len(parent)] == parent and len(path) > len(parent):
            depths = [len(parent)]
        if depths and group != "none":
            found[path[: depths[0] + 1]][path[depths[0] + 1 :]] = stored
    if not found:
        return {"": arrays}

    def natural(path: Path) -> list[str]:
        return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), name) for name in path]

    keep = 1 if len({path[-1] for path in found}) == len(found) else 0
    return {"_".join(path[-keep:]): found[path] for path in sorted(found, key=natural)}


def _length(arrays: dict[Path, Stored], options: ReadOptions) -> int:
    """Return the number of samples: that of the array which holds the pose, or else of most."""
    votes: Counter[int] = Counter()
    asked = [parse_name(options.columns.get(role, "")).words for role in ("x", "matrix", "joints")]
    for path, stored in arrays.items():
        shape = [size for size in stored.shape if size != 1]
        if shape:
            in_columns = shape[-1] > max(WIDEST_POSE, shape[0]) and shape[0] <= WIDEST_POSE
            rows = shape[-1] if in_columns else shape[0]
            words = parse_name("/".join(path)).words
            if _field(stored, rows):
                is_asked = any(name[: len(words)] == words for name in asked if name)
                votes[rows] += rows * 10 ** (16 * is_asked + 8 * has_word(words, POSE_WORDS))
    return max(votes, key=votes.__getitem__, default=0)


def _field(stored: Stored, rows: int) -> Field | None:
    """Return an array as columns, if its first or last axis counts `rows` samples."""
    shape = [size for size in stored.shape if size != 1]
    is_short_text = stored.dtype.kind in "SU" and stored.dtype.itemsize <= 256 and len(shape) == 1
    if not (shape and rows and (stored.dtype.kind in "biufMm" or is_short_text)):
        return None
    width = math.prod(shape) // rows
    if rows not in (shape[0], shape[-1]) or not 0 < width <= WIDEST_ARRAY:
        return None
    axis = 0 if shape[0] == rows else -1
    return Field(width, lambda: np.moveaxis(np.squeeze(stored.load()), axis, 0).copy())


def _shape(stored: Stored) -> str:
    return " × ".join(map(str, stored.shape)) or "one value"
