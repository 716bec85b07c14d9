"""Make poses of joint positions, by the forward kinematics of a URDF."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from riem_lfd_ros.demonstrations.timing import thinned
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.files import expand_home
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.importers.column_mapping.by_order import ends_in_quaternion
from riem_lfd_ros.importers.column_mapping.orientations import to_radians
from riem_lfd_ros.importers.column_mapping.stated import run_from
from riem_lfd_ros.importers.formats.table import Table
from riem_lfd_ros.importers.names import (
    NO_PLACE,
    Vector,
    has_word,
    is_command_for,
    parse_name,
    shared_text,
)
from riem_lfd_ros.importers.options import MAX_URDF_BYTES, AmbiguousError, ReadOptions
from riem_lfd_ros.text import listed

PAST_LIMITS = 0.3  # radians or metres; a recording further out is of other columns or another arm
JOINT_STEM = "q|qpos|j|a|axis|joints?"
JOINT_STATES = "cos|sin|currents?|temperatures?|mode|control|contact|collision"  # no positions


class Chain:
    """The joints of `options.urdf` that lie between the base and the tool.

    Attributes:
        joints: Their names, from the root outwards.
        base_frame: The link that poses are in: `options.base_frame`, or the root.
        tool_frame: The link whose pose is wanted: `options.tool_frame`, or the only leaf.
    """

    def __init__(self, options: ReadOptions) -> None:
        try:
            import pinocchio as pin
        except ImportError as error:
            raise DemonstrationError(
                "--urdf needs Pinocchio, of the extra `robot`: pip install 'riem_lfd_ros[robot]'"
            ) from error
        try:
            self._model = model = pin.buildModelFromXML(_read_urdf(options.urdf))
        except (ValueError, RuntimeError) as error:
            raise DemonstrationError(f"--urdf {options.urdf} is not a valid URDF") from error
        links = {f.name: k for k, f in enumerate(model.frames) if f.type == pin.BODY}
        parents = {frame.parentFrame for frame in model.frames}
        leaves = [name for name, k in links.items() if k not in parents]
        self.base_frame = options.base_frame or next(iter(links))
        self.tool_frame = options.tool_frame or (leaves[0] if len(leaves) == 1 else "")
        for role, name in (("base", self.base_frame), ("tool", self.tool_frame)):
            if name not in links:
                problem = f"the URDF has no link {name!r}" if name else "the URDF has several ends"
                raise DemonstrationError(
                    f"{problem}; choose --{role}-frame from {listed(links, 100)}"
                )
        self._frames = links[self.base_frame], links[self.tool_frame]
        above = [set(model.supports[model.frames[k].parentJoint]) for k in self._frames]
        self._ids = sorted(above[0] ^ above[1])
        self.joints = [model.names[k] for k in self._ids]
        if not self.joints or any(model.joints[k].nv != 1 for k in self._ids):
            raise DemonstrationError(
                "turning or sliding joints must lead from "
                f"{self.base_frame!r} to {self.tool_frame!r}"
            )

    def poses(self, values: Array, unit: str, options: ReadOptions) -> tuple[Array, str]:
        """Return (N, 7) poses at (N, joints) positions, and what to ask if their unit is in doubt.

        Joints that slide are in metres, and those that turn in `unit`, if the file states it.
        """
        import pinocchio as pin

        model, data = self._model, self._model.createData()
        joints = [model.joints[k] for k in self._ids]
        turning = [not joint.shortname().startswith("JointModelP") for joint in joints]
        values, question = values.copy(), ""
        if any(turning):
            values[:, turning], question = to_radians(values[:, turning], unit, True, options)
        valid = np.flatnonzero(np.isfinite(values).all(axis=1))
        postures = np.tile(pin.neutral(model), (len(valid), 1))
        for name, joint, column in zip(self.joints, joints, values[valid].T, strict=True):
            at = joint.idx_q
            if joint.nq == 2:  # an endless joint is held as a cosine and a sine
                postures[:, at], postures[:, at + 1] = np.cos(column), np.sin(column)
                continue
            postures[:, at] = column
            low, high = model.lowerPositionLimit[at], model.upperPositionLimit[at]
            usual = np.median(thinned(column)) if len(column) else low
            if low < high and not question and not low - PAST_LIMITS <= usual <= high + PAST_LIMITS:
                raise AmbiguousError(
                    f"{name} is at {usual:.3g}, outside the URDF's {low:.3g} to {high:.3g}; "
                    "check --urdf, --angle-unit and --columns joints=COLUMN"
                )
        poses = np.full((len(values), 7), np.nan)
        for row, posture in zip(valid, postures, strict=True):
            pin.forwardKinematics(model, data, posture)
            base, tool = (pin.updateFramePlacement(model, data, k) for k in self._frames)
            poses[row] = pin.SE3ToXYZQUAT(base.actInv(tool))
        return poses, question


def _read_urdf(name: str) -> str:
    try:
        with expand_home(Path(name)).open("rb") as file:
            text = file.read(MAX_URDF_BYTES + 1).decode("utf-8-sig", errors="replace")
    except OSError as error:
        raise DemonstrationError(f"--urdf {name}: {error.strerror}") from error
    if len(text) > MAX_URDF_BYTES:
        raise DemonstrationError(f"--urdf {name} is over the limit of {MAX_URDF_BYTES:,} bytes")
    if "<xacro:" in re.sub(r"<!--(?:(?!-->).){0,9999}-->", "", text, flags=re.DOTALL):
        raise DemonstrationError(f"--urdf {name} is a xacro file; run xacro on it first")
    return text


def find_joints(
    table: Table,
    vectors: list[Vector],
    stated: Mapping[str, list[int]],
    taken: set[int],
    chain: Chain,
) -> list[int]:
    """Return the column of each joint of `chain`; none if the table does not tell."""
    count = len(chain.joints)
    by_name = _by_name(table, vectors, chain.joints)
    if "joints" in stated:
        first = stated["joints"][0]
        run = run_from(table, vectors, first, count)
        # Messages list their joints in any order.
        if by_name and (first in by_name or set(by_name) & set(stated["joints"])):
            return by_name
        if not run or taken.intersection(run[1:]):
            raise AmbiguousError(
                f"the URDF's {count} joints need as many columns from {table.title(first)} on"
            )
        return run
    if by_name:
        return by_name
    numbered = [
        vector
        for vector in vectors
        if len(vector.numbered) == count
        and has_word(vector.stem, JOINT_STEM)
        and not has_word(vector.stem, f"{NO_PLACE.pattern}|{JOINT_STATES}")
    ]
    stems = [vector.stem for vector in numbered]
    runs = [vector.numbered for vector in numbered if not is_command_for(vector.stem, stems)]
    bare = ([column for column in run if column not in taken] for run in table.bare)
    runs = runs or [
        run
        for run in bare
        if len(run) == count and not (count in (7, 8) and ends_in_quaternion(table, run))
    ]
    if len(runs) != 1:
        return []
    what = shared_text(table.names, runs[0]) or "its columns"
    table.notes.append(f"read {what} in order as {listed(chain.joints)}")
    return runs[0]


def _by_name(table: Table, vectors: list[Vector], joints: list[str]) -> list[int]:
    """Find joints by the names of columns, or by the `name` list that a JointState carries."""
    lists = {vector.stem: vector.numbered for vector in vectors}
    for stem, columns in lists.items():
        if stem[-1:] == ("name",) and (positions := lists.get((*stem[:-1], "position"))):
            known = {table.first(n).strip(): p for n, p in zip(columns, positions, strict=False)}
            if known.keys() >= set(joints):
                return [known[joint] for joint in joints]
    found = []
    for joint in joints:
        words = f" {' '.join(parse_name(joint).words)} "
        fitting = [c for c, name in enumerate(table.names) if name.text == joint] or [
            column
            for column, name in enumerate(table.names)
            if words in f" {' '.join(name.words)} " and not has_word(name.words, NO_PLACE)
        ]
        names = [table.names[column].words for column in fitting]
        found.append([c for c in fitting if not is_command_for(table.names[c].words, names)])
    return [columns[0] for columns in found] if all(len(c) == 1 for c in found) else []
