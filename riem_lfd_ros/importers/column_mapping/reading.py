"""Read a table's columns by their roles, as the samples of each recording in it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from riem_lfd_ros.demonstrations.wrenches import WRENCH_SIGNS
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import UNIT_TOLERANCE, Array
from riem_lfd_ros.importers.column_mapping.forms import FIXED, JOINTS, PoseColumns
from riem_lfd_ros.importers.column_mapping.layout import Layout, find_layout
from riem_lfd_ros.importers.column_mapping.orientations import to_quaternions, to_radians
from riem_lfd_ros.importers.column_mapping.wrench import wrench_frame
from riem_lfd_ros.importers.formats.table import Table
from riem_lfd_ros.importers.options import (
    MAX_RECORDINGS,
    METRES,
    RADIANS,
    AmbiguousError,
    ReadOptions,
)
from riem_lfd_ros.importers.samples import Samples, Wrenches, valid_poses
from riem_lfd_ros.importers.stamps import fill_from_neighbours
from riem_lfd_ros.importers.widths import GripperColumn
from riem_lfd_ros.text import listed

NO_VALUE = re.compile(r"\W*$|#|n/?a|null|none", re.IGNORECASE)
GRIPPER_STATES = {"open": 1.0, "opened": 1.0, "close": 0.0, "closed": 0.0}
FLAGS = {"true": 1.0, "false": 0.0}
MOST_BODIES, LEAST_BODY_DISTANCE = 8, 0.02  # of a table whose rows take turns; metres


def read_samples(table: Table, options: ReadOptions) -> Iterator[Samples]:
    """Yield the samples of each episode of a table, or of the whole."""
    layout = find_layout(table, options)
    table.fetch(*layout.numbers)
    poses, unit, question = _poses(table, layout, layout.pose, options)
    clocks = [time.clock(table) for time in layout.times]
    if clocks and (totals := _words(table, layout.times[0].column, clocks[0].stamps)):
        poses = poses.copy()
        poses[list(totals)] = np.nan  # "Total" or "Mean" in the time column: not a sample
    objects, questions = {}, [question]
    for name, columns in layout.objects.items():
        seen, own_unit, question = _poses(table, layout, columns, options)
        scale = METRES[own_unit] / METRES[unit or options.unit or "m"] if own_unit else 1.0
        objects[name] = seen * np.repeat([scale, 1.0], [3, 4])
        questions.append(question)
    frames, frame_numbers = _frames(table, layout)
    samples = Samples(
        poses,
        table.places,
        clocks,
        frames,
        frame_numbers,
        _gripper(table, layout.gripper, poses),
        objects,
        unit,
        table.place_name,
        table.episode,
        next(filter(None, questions), ""),
        _wrenches(table, layout, options),
        start_joints=table.start_joints,
    )
    labels = None if layout.episode is None else table.labels(layout.episode)
    if not (labels or table.sparse):
        if frame_numbers is None or len(frames) == 1:
            _refuse_turns(poses[:, :3])
        yield samples
        return
    rows = np.arange(len(poses))
    if table.sparse:
        rows = np.flatnonzero(np.isfinite(table.numbers(layout.pose.columns)).any(axis=1))
    episodes = _episodes(labels, rows, valid_poses(poses)) if labels else {}
    tasks = [
        table.labels(c) for c, name in enumerate(table.names) if name.words == ("task", "index")
    ]
    for episode, own in (episodes or {"": rows}).items():
        if len(episodes) < 2:
            found = replace(samples.carried_to(rows), only_episode=episode)
        else:
            found = samples.only(own, episode)
        yield replace(found, task=tasks[0][own[0]]) if tasks and len(own) else found


def _refuse_turns(positions: Array) -> None:
    """Refuse the rows of several bodies in turn: each is far nearer to a later row."""
    some = positions[: 50 * MOST_BODIES]
    some = some[np.isfinite(some).all(axis=1) & some.any(axis=1)]
    lags = range(1, min(MOST_BODIES, len(some) // 5) + 1)
    with np.errstate(over="ignore"):
        steps = [np.percentile(np.abs(some[k:] - some[:-k]).max(axis=1), 40) for k in lags]
    if steps and steps[0] > max(LEAST_BODY_DISTANCE, 5 * min(steps)):
        bodies = 1 + np.argmax(np.less(steps, steps[0] / 5))
        raise AmbiguousError(
            f"its rows seem to take turns between {bodies} bodies. Name the column that tells them "
            "apart: with --columns episode=COLUMN, `convert` writes a file for each"
        )


def _poses(
    table: Table, layout: Layout, pose: PoseColumns, options: ReadOptions
) -> tuple[Array, str, str]:
    """Return (N, 7) poses, the unit that their positions state, and what to ask about angles."""
    unit, question = _unit(table, pose.position, METRES, "positions"), ""
    if pose.form == "quaternion" and len(pose.position) == 3:
        return table.numbers(pose.columns), unit, ""
    positions = table.numbers(pose.position or pose.orientation)
    if len(pose.position) == 2:
        positions = np.pad(positions, ((0, 0), (0, 1)))
    if pose.form == FIXED:
        turn = np.array(options.fixed_orientation)
        if abs(np.linalg.norm(turn) - 1) > UNIT_TOLERANCE:
            raise DemonstrationError("--fixed-orientation takes a quaternion X Y Z W of length 1")
        return np.c_[positions, np.tile(turn, (len(positions), 1))], unit, ""
    values = table.numbers(pose.orientation)
    if pose.form == JOINTS and layout.chain:
        turning = [c for c in pose.orientation if table.names[c].unit not in METRES]
        poses, question = layout.chain.poses(
            values, _unit(table, turning, RADIANS, "joints"), options
        )
        return poses, "m", question
    if pose.form not in ("matrix", "quaternion"):
        in_metres = (unit or options.unit) in ("", "m")
        angle_unit = _unit(table, pose.orientation, RADIANS, "angles")
        values, question = to_radians(values, angle_unit, in_metres, options)
    poses = np.c_[positions, to_quaternions(pose.form, values)]
    # Zero angles are an orientation, but at a position of zeros they are a tracker's blank.
    blank = ~(positions.any(axis=1) | values.any(axis=1))
    if blank.any() and not _nears_origin(positions):
        poses[blank] = np.nan
    return poses, unit, question


def _nears_origin(positions: Array) -> bool:
    """Say whether a motion comes as near to its origin as it moves in a few steps."""
    away = positions[np.isfinite(positions).all(axis=1) & positions.any(axis=1)]
    if len(away) < 2:
        return True
    step = np.percentile(np.linalg.norm(np.diff(away, axis=0), axis=1), 90)
    return bool(np.linalg.norm(away, axis=1).min() <= 3 * step)


def _unit(table: Table, columns: Sequence[int], known: dict[str, float], what: str) -> str:
    units = {table.names[column].unit for column in columns} - {"", "-"}
    if len(units) > 1 or not units <= set(known):
        raise DemonstrationError(
            f"its {what} are in {listed(sorted(units))}; use one of {listed(known)}"
        )
    return next(iter(units), "")


def _words(table: Table, column: int, values: Array) -> dict[int, str]:
    """Return the cells of a column, by row, that hold a word in place of a number."""
    missing = np.flatnonzero(np.isnan(values)).tolist()
    cells = table.labels(column) if missing else []
    return {row: cells[row] for row in missing if not NO_VALUE.match(cells[row])}


def _gripper(table: Table, columns: list[int], poses: Array) -> GripperColumn | None:
    if not columns:
        return None
    name, values = table.names[columns[0]], table.numbers(columns)
    values = np.abs(values).sum(axis=1) if len(columns) == 2 else values[:, 0].copy()
    in_words = False
    for row, word in _words(table, columns[0], values).items():
        in_words |= word.lower() in GRIPPER_STATES
        values[row] = (GRIPPER_STATES | FLAGS).get(word.lower(), np.nan)
        if np.isnan(values[row]) and word.isalpha() and np.isfinite(poses[row]).all():
            raise AmbiguousError(
                f"{table.place_name} {table.places[row]}: the gripper reads {word[:40]!r}, which "
                "is neither a number nor open or closed; --columns gripper=none leaves it out"
            )
    is_width = name.words[-1:] in [("width",), ("opening",)]
    title = table.title(columns[0])
    return GripperColumn(values, title, name.unit, is_width, (1.0, 0.0) if in_words else None)


def _wrenches(table: Table, layout: Layout, options: ReadOptions) -> Wrenches | None:
    if not layout.wrench.columns:
        return None
    values = table.numbers(layout.wrench.columns) * WRENCH_SIGNS[options.wrench_acts_on or "tool"]
    known = np.isfinite(values.sum(axis=1))
    if table.sparse and known.any():  # the sensor's rows may lie between those of the poses
        values = fill_from_neighbours(values[known], known)
    return Wrenches(values, wrench_frame(table, layout.wrench, options))


def _frames(table: Table, layout: Layout) -> tuple[list[tuple[str, str]], np.ndarray | None]:
    """Return the (base, tool) pairs that occur and, if there are columns of them, each row's."""
    if layout.chain:
        return [(layout.chain.base_frame, layout.chain.tool_frame)], None
    base, tool = (table.frames.get(role, "") for role in ("base", "tool"))
    if layout.base is None and layout.tool is None:
        return [(base, tool)], None
    bases, tools = (
        [""] * len(table.places) if column is None else table.labels(column)
        for column in (layout.base, layout.tool)
    )
    # Cameras and trackers call their sample counter frame_id.
    if all(map(_is_whole, bases)) and len(set(bases)) > min(2, len(bases) - 1):
        bases = [""] * len(bases)
    pairs: dict[tuple[str, str], int] = {}
    numbers = [pairs.setdefault(pair, len(pairs)) for pair in zip(bases, tools, strict=True)]
    return [(own or base, own_tool or tool) for own, own_tool in pairs], np.array(numbers, int)


def _is_whole(label: str) -> bool:
    return label.removesuffix(".0").isdigit()


def _episodes(labels: list[str], rows: np.ndarray, valid: np.ndarray) -> dict[str, np.ndarray]:
    """Return the rows of each label. A row with none belongs to the episode above it."""
    counts = Counter(labels)
    numbers: dict[str, int] = {}
    own, current = np.zeros(len(labels), int), 0
    for row, label in enumerate(labels):
        # One row with no pose, such as a total, is no episode.
        if label not in ("", "nan") and (counts[label] > 1 or valid[row]):
            current = numbers.setdefault(label, len(numbers))
        own[row] = current
    if len(numbers) > MAX_RECORDINGS:
        raise AmbiguousError(
            f"it has more than the limit of {MAX_RECORDINGS} episodes; if that column tells none "
            "apart, pass --columns episode=none"
        )
    names = (re.sub(r"^(\d+)[.,]0*$", r"\1", listed([label])) for label in numbers)
    return {name.replace("/", "_"): rows[own[rows] == k] for k, name in enumerate(names)}
