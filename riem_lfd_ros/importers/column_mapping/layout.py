"""Say which column of a table holds what."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import POSE_COLUMNS
from riem_lfd_ros.importers.column_mapping.clocks import (
    TimeColumn,
    beside,
    find_times,
    split_stamps,
    time_column,
)
from riem_lfd_ros.importers.column_mapping.forms import JOINTS, ROLES_OF, PoseColumns, settled
from riem_lfd_ros.importers.column_mapping.joints import Chain, find_joints
from riem_lfd_ros.importers.column_mapping.pose import PoseFinder
from riem_lfd_ros.importers.column_mapping.stated import run_from, stated_columns
from riem_lfd_ros.importers.column_mapping.wrench import WrenchColumns, find_wrench, left_out_wrench
from riem_lfd_ros.importers.formats.table import Table
from riem_lfd_ros.importers.names import (
    EPISODE_WORDS,
    Vector,
    Words,
    find_vectors,
    has_word,
    is_command_for,
    part_of,
)
from riem_lfd_ros.importers.options import OBJECT_ROLE, POSE_ROLES, AmbiguousError, ReadOptions
from riem_lfd_ros.text import listed

GRIPPER_NAMES = {("gripper",), ("gripper", "width"), ("gripper", "opening")}
GRIPPER_WORDS = r"gripper\d?|grip|grasp|fingers?|knuckle|jaw|width|opening"
BASE_NAMES = (("header", "frame", "id"), ("frame", "id"), ("base", "frame"))
TOOL_NAMES = (("child", "frame", "id"), ("tool", "frame"))
INDEX_WORDS = {(), ("index",), ("idx",), ("id",), ("number",), ("num",), ("no",)}
LONGEST_FINGER = 0.1  # metres from the middle
FINGERS_ALIKE = 0.01  # metres; a part that is held off centre moves the two apart


@dataclass(frozen=True)
class Layout:
    """Which column holds what.

    Attributes:
        pose: The tool's pose. With a `chain`, its `orientation` is the joints' columns.
        times: The best first.
        gripper: One column, those of two fingers, or none.
    """

    pose: PoseColumns
    chain: Chain | None
    times: list[TimeColumn]
    gripper: list[int]
    objects: dict[str, PoseColumns]
    wrench: WrenchColumns
    episode: int | None
    base: int | None
    tool: int | None

    @property
    def numbers(self) -> list[list[int]]:
        """The groups of columns that are read as numbers."""
        parts: list[PoseColumns | TimeColumn] = [self.pose, *self.times, *self.objects.values()]
        return [*(part.columns for part in parts), self.gripper, self.wrench.columns]


def find_layout(table: Table, options: ReadOptions) -> Layout:
    """Return a table's layout, adding what was assumed or left out to its notes.

    Raises:
        AmbiguousError: It says which option would settle the layout.
    """
    names = table.names
    stated = stated_columns(table, find_vectors(names), options.columns)
    objects = _find_objects(table, stated, options)
    taken = {column for pose in objects.values() for column in pose.columns}
    taken.update(stated.get("gripper", ()))
    taken.update(*(stated.get(role, [])[:1] for role in ("t", "episode")))
    taken.update(c for c, name in enumerate(names) if _object_role(name.text))
    wrench = find_wrench(table, stated, options)
    taken.update(wrench.columns, wrench.skipped)
    vectors = find_vectors(names, taken)
    pose, chain = _find_tool(table, vectors, stated, taken, options)

    times = [] if pose.time is None else [TimeColumn(pose.time)]
    times += [time for time in find_times(names, pose.owner) if time.column not in pose.columns]
    split = {time.column: time for time in split_stamps(table)}
    times += split.values()
    if "t" in stated:
        times = [split.get(column) or time_column(names, column) for column in stated["t"][:1]]
    named = (c for c, name in enumerate(names) if _is_episode(name.words) and not table.episode)
    episode = next(iter(stated.get("episode", named)), None)
    base, tool = (
        None if chain else beside(names, pose.owner, *ends) for ends in (BASE_NAMES, TOOL_NAMES)
    )
    layout = Layout(pose, chain, times, [], objects, wrench, episode, base, tool)

    used = {*taken, episode, base, tool}.union(*layout.numbers)
    unused = [column for column in range(len(names)) if column not in used]
    if "gripper" in stated:
        gripper = _stated_gripper(table, stated["gripper"], unused)
    else:
        gripper = _find_gripper(table, unused, pose.owner, options)
    if len(gripper) == 2:
        first, second = map(table.title, gripper)
        table.notes.append(f"read the gripper's width as that between {first} and {second}")
    layout = replace(layout, gripper=gripper)
    table.notes += filter(None, (part.note for part in (pose, *objects.values())))
    table.notes += _left_out(table, layout, [c for c in unused if c not in gripper], options)
    return layout


def _left_out(
    table: Table, layout: Layout, unused: list[int], options: ReadOptions
) -> Iterator[str]:
    """Yield a note on each time, gripper or wrench that may be there, and was not read."""
    names, pose = table.names, layout.pose
    if not layout.wrench.columns:
        yield from left_out_wrench(table, unused, options)
    runs = [*table.bare, *(vector.numbered for vector in find_vectors(names))]
    spare = [column for run in runs if pose.columns[0] in run for column in unused if column in run]
    if pose.form == "matrix":  # its last row
        unused, spare = [column for column in unused if column not in spare], []
    single = [
        table.title(column)
        for column in unused
        if not part_of(names[column].words)
        and (names[column].text, table.first(column)) not in (("index", "0"), ("-", ""))
    ]
    if single and not (layout.times or "t" in options.columns or options.sample_rate):
        yield (
            f"read without times; if one of {listed(single, 5)} holds them, name it t or pass "
            "--columns t=COLUMN, or else --sample-rate"
        )
    # Nothing names a column that shares the pose's array, and it is often the gripper's.
    after = [column for column in spare if column > max(pose.columns)]
    if 0 < len(after) <= 2 and not (layout.gripper or "gripper" in options.columns):
        yield (
            f"read without a gripper; if {table.title(after[0])} holds it, pass "
            f"--columns gripper={after[0] + 1}"
        )


def _find_tool(
    table: Table,
    vectors: list[Vector],
    stated: dict[str, list[int]],
    taken: set[int],
    options: ReadOptions,
) -> tuple[PoseColumns, Chain | None]:
    finder = PoseFinder(table, vectors, taken, options)
    if not options.urdf or stated.keys() & {*POSE_ROLES, "matrix"}:
        if "joints" in stated:
            raise AmbiguousError("joints need --urdf FILE and --tool-frame LINK, and no other pose")
        return finder.tool(stated), None
    chain = Chain(options)
    if joints := find_joints(table, vectors, stated, taken, chain):
        return PoseColumns(form=JOINTS, orientation=tuple(joints)), chain
    try:
        pose = finder.tool(stated)
    except AmbiguousError as error:
        raise AmbiguousError(
            f"it does not name the URDF's joints {listed(chain.joints)}; give the first of their "
            "columns with --columns joints=COLUMN"
        ) from error
    table.notes.append("read by its poses and not with --urdf, whose joints it does not name")
    return pose, None


def _object_role(text: str) -> tuple[str, str] | None:
    """Return the object and the role of a column such as `object.nut.x [mm]`."""
    text = text.lower() if text.isupper() else text  # otherwise a name keeps its case, as in TF
    found = OBJECT_ROLE.fullmatch(text) or OBJECT_ROLE.fullmatch(text.rpartition("[")[0].strip())
    return (found[1], found[2].lower()) if found else None


def _find_objects(
    table: Table, stated: dict[str, list[int]], options: ReadOptions
) -> dict[str, PoseColumns]:
    """Return the objects that columns are named for or given to, or only those of `--objects`."""
    roles: dict[str, dict[str, list[int]]] = defaultdict(dict)
    for column, name in enumerate(table.names):
        if found := _object_role(name.text):
            roles[found[0]][found[1]] = [column]
    for key, own in roles.items():
        forms = [POSE_COLUMNS[:3] + angles for angles in ROLES_OF.values()]
        missing = min(([role for role in form if role not in own] for form in forms), key=len)
        if missing and key in (options.objects.values() or [key]):
            missing = [role for role in POSE_COLUMNS if role not in own]
            raise DemonstrationError(f"the object {key!r} has no column for {listed(missing)}")
    for role, columns in stated.items():
        if found := _object_role(role):
            roles[found[0]][found[1]] = columns
    vectors = find_vectors(table.names)
    finder = PoseFinder(table, vectors, set(), options)
    objects = {}
    for key, source in (options.objects or {key: key for key in roles}).items():
        if source not in roles:
            objects[key] = finder.labelled(source)
            continue
        pose = finder.stated(roles[source])
        if pose.position and not pose.form:  # a quaternion follows the position
            run = run_from(table, vectors, max(pose.position) + 1, 4)
            pose = finder.stated(roles[source] | {"qx": run[:1]}) if run else pose
        if not (pose.position and pose.form):
            raise AmbiguousError(
                f"--columns must give the object {key!r} a position and an orientation"
            )
        objects[key] = settled(pose, table, options)
    return objects


def _is_episode(words: Words) -> bool:
    return has_word(words[:1], EPISODE_WORDS) and words[1:] in INDEX_WORDS


def _stated_gripper(table: Table, columns: list[int], unused: list[int]) -> list[int]:
    """Return the stated column, and the other finger's if that ends the same array."""
    if len(columns) > 2:
        raise AmbiguousError("--columns gripper= takes one column, or an array of two fingers")
    for run in (*table.bare, *(vector.numbered for vector in find_vectors(table.names))):
        if (
            [*columns, *run[-1:]] == run[-2:]
            and len(run) > 1
            and run[-1] in unused
            and _are_fingers(table, run[-2:])
        ):
            return run[-2:]
    return columns


def _find_gripper(table: Table, unused: list[int], owner: Words, options: ReadOptions) -> list[int]:
    names = table.names
    hands = [column for column in unused if has_word(names[column].words, GRIPPER_WORDS)]
    others = [names[column].words for column in hands]
    hands = [column for column in hands if not is_command_for(names[column].words, others)]
    own = {(*owner[:size], *name) for size in range(1, len(owner) + 1) for name in GRIPPER_NAMES}
    for found in (
        [column for column in hands if names[column].words in own],
        [column for column in hands if names[column].words in GRIPPER_NAMES],
        [column for column in hands if names[column].words[-2:] in GRIPPER_NAMES],
    ):
        if len(found) == 1:
            return found
    if len(hands) == 1 and (options.gripper_range or options.gripper_unit):
        return hands
    for vector in find_vectors(names, set(range(len(names))).difference(hands)):
        is_position = vector.stem[-1:] in [("qpos",), ("states",)] or vector.kind == "position"
        if is_position and _are_fingers(table, vector.numbered):
            return vector.numbered
    if hands and (options.gripper_range or options.gripper_unit):
        raise AmbiguousError(
            f"{listed(map(table.title, hands), 5)} could each be the gripper; "
            "choose with --columns gripper=COLUMN"
        )
    if hands:
        table.notes.append(
            f"read without a gripper; if one of {listed(map(table.title, hands), 5)} holds its "
            "opening width, name it gripper or pass --columns gripper=COLUMN"
        )
    elif options.gripper_range and unused:
        raise AmbiguousError(
            "--gripper-range needs the gripper's column: pass --columns gripper=COLUMN"
        )
    return []


def _are_fingers(table: Table, columns: list[int]) -> bool:
    """Say whether columns are two fingers that slide apart alike, as simulators keep them."""
    if len(columns) != 2:
        return False
    sizes = np.abs(table.numbers(columns))
    sizes = sizes[np.isfinite(sizes).all(axis=1)]
    return bool(
        len(sizes)
        and sizes.max() < LONGEST_FINGER
        and np.median(np.ptp(sizes, axis=1)) < FINGERS_ALIKE
    )
