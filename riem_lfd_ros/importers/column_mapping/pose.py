"""Find the columns of a pose: as stated, else by name, else by their order."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import POSE_COLUMNS
from riem_lfd_ros.importers.column_mapping import by_name
from riem_lfd_ros.importers.column_mapping.by_order import by_order, quaternion_hint
from riem_lfd_ros.importers.column_mapping.clocks import TIME_WORDS
from riem_lfd_ros.importers.column_mapping.forms import (
    ANGLE_FORMS,
    ANGLES,
    FIXED,
    ROLES_OF,
    UNORDERED,
    PoseColumns,
    rotation_in,
    settled,
    transform_in,
)
from riem_lfd_ros.importers.column_mapping.stated import run_from, stated_group
from riem_lfd_ros.importers.formats.table import Table
from riem_lfd_ros.importers.names import NO_PLACE, Vector, has_word
from riem_lfd_ros.importers.options import AmbiguousError, ReadOptions
from riem_lfd_ros.text import listed


class PoseFinder:
    """The poses of one table.

    Args:
        vectors: The table's vectors, without the columns that have another role.
        taken: Those columns.
    """

    def __init__(
        self, table: Table, vectors: list[Vector], taken: set[int], options: ReadOptions
    ) -> None:
        self.table, self.vectors, self.taken, self.options = table, vectors, taken, options

    @cached_property
    def _parts(self) -> list[PoseColumns]:
        return list(by_name.named_parts(self.table, self.vectors))

    def tool(self, stated: Mapping[str, list[int]]) -> PoseColumns:
        """Return the tool's pose, or raise `AmbiguousError` with the option that would find it."""
        table, own = self.table, self.stated(stated)
        positions = [own] if own.position else [part for part in self._parts if part.position]
        turns = [own] if own.form else [part for part in self._parts if part.form]
        if len(positions) == len(turns) == 1 and own.columns:
            found = [replace(turns[0], position=positions[0].position)]
        else:
            found = by_name.paired(positions, turns)
        pose = by_name.chosen(table, found, self.options.topic) if found else None
        if not own.columns and (run := self._bare_run(pose)):
            pose = by_order(table, run, self.options)
        elif pose is None and positions:
            pose = by_name.chosen(table, positions, self.options.topic)
        if pose is None:
            raise AmbiguousError(
                f"a pose needs the columns {listed(POSE_COLUMNS)}, and none are named so"
                f"{self._hint()}. Give them with --columns ROLE=COLUMN,... (roll, pitch, yaw, or "
                "rx, ry, rz, or matrix will do for the orientation, and z=none for a motion in a "
                "plane), or pass --urdf FILE if they are joints"
            )
        self._refuse_clash(pose, own)
        if table.stacked_header and not own.columns:
            raise AmbiguousError(
                "its header has several rows, so give the columns by number: probably "
                f"{pose.as_option()}{f' with {ANGLE_FORMS}' * (pose.form == ANGLES)}"
            )
        if not pose.form or (pose.form == ANGLES and self._is_fixed()):
            pose = self._completed(pose)
        return settled(pose, table, self.options)

    def labelled(self, label: str) -> PoseColumns:
        """Return the pose that `label` names, as `--topic` would."""
        parts = self._parts
        poses = by_name.paired([p for p in parts if p.position], [p for p in parts if p.form])
        if len(found := by_name.labelled(self.table, poses, label)) != 1:
            labels = listed(by_name.label_of(self.table, pose) for pose in poses) or "none"
            raise AmbiguousError(f"it has no pose {label!r} for --objects; it has {labels}")
        return settled(found[0], self.table, self.options)

    def stated(self, stated: Mapping[str, list[int]]) -> PoseColumns:
        """Return as much of a pose as the stated roles give."""

        def group(roles: tuple[str, ...], given: Mapping[str, list[int]]) -> tuple[int, ...]:
            return tuple(stated_group(self.table, self.vectors, given, roles))

        pose = PoseColumns(position=group(POSE_COLUMNS[:3], stated))
        if stated.get("z") == [] and not pose.position:
            raise AmbiguousError("z=none needs the first of two columns, as in x=1,z=none")
        forms = [form for form, roles in ROLES_OF.items() if stated.keys() & roles]
        if len(forms) + ("matrix" in stated) > 1:
            raise DemonstrationError("--columns gives the orientation in more than one form")
        given = [role for role in ROLES_OF["quaternion"] if role in stated]
        if given == ["qw"] or (given == ["qx"] and self.options.quaternion_order == "wxyz"):
            w, *xyz = group(("qw", "qx", "qy", "qz"), {"qw": stated[given[0]]})
            pose = replace(pose, form="quaternion", orientation=(*xyz, w))
        elif forms:
            # Controllers call Euler angles rx, ry and rz too.
            form = ANGLES if forms == ["rotvec"] and self.options.orientation else forms[0]
            pose = replace(pose, form=form, orientation=group(ROLES_OF[forms[0]], stated))
        elif "matrix" in stated:
            matrix = self._matrix_from(stated["matrix"][0])
            pose = replace(matrix, position=pose.position or matrix.position)
        if not pose.columns:
            return pose
        owners = (part.owner for part in self._parts if pose.columns[0] in part.columns)
        return replace(pose, owner=next(owners, ()))

    def _matrix_from(self, first: int) -> PoseColumns:
        *wholes, rotation = (run_from(self.table, self.vectors, first, n) for n in (16, 12, 9))
        for run in filter(None, wholes):
            if pose := transform_in(self.table, run):
                return pose
        if not rotation:
            title = self.table.title(first)
            raise AmbiguousError(f"a matrix needs 9, 12 or 16 columns from {title} on")
        return rotation_in(self.table, rotation)

    def _bare_run(self, named: PoseColumns | None) -> list[int]:
        """Return the one run of bare columns that may hold the pose, or none."""
        runs = [[column for column in run if column not in self.taken] for run in self.table.bare]
        runs = [run for run in runs if len(run) >= 3]
        if named:
            runs = [r for r in runs if set(named.columns) <= set(r) and named.form != "matrix"]
        elif len(runs) > 1:
            runs = [r for r in runs if has_word(self.table.names[r[0]].words, by_name.WHOLE_POSE)]
        return runs[0] if len(runs) == 1 else []

    def _refuse_clash(self, pose: PoseColumns, stated: PoseColumns) -> None:
        for vector in self.vectors:
            for part, clash in vector.parts.items():
                if len(clash) > 1 and clash[0] in set(pose.columns).difference(stated.columns):
                    titles = (f"{c + 1} ({self.table.title(c)})" for c in clash)
                    raise AmbiguousError(
                        f"the columns {listed(titles)} could each be {part}; give them by number, "
                        f"with --columns {','.join(f'{role}=N' for role in POSE_COLUMNS)}"
                    )

    def _is_fixed(self) -> bool:
        return bool(self.options.fixed_orientation) and not self.options.orientation

    def _completed(self, pose: PoseColumns) -> PoseColumns:
        """Give a position the orientation that the options state, or ask for one."""
        if form := self.options.orientation:
            size = {"quaternion": 4, "matrix": 9}.get(form, 3)
            run = run_from(self.table, self.vectors, max(pose.position) + 1, size)
            others = f"{NO_PLACE.pattern}|t|{'|'.join(TIME_WORDS)}"
            if run and not any(
                c in self.taken or has_word(self.table.names[c].words, others) for c in run
            ):
                turn = PoseColumns((), (), UNORDERED if size == 4 else form, tuple(run))
                turn = rotation_in(self.table, run) if form == "matrix" else turn
                return replace(turn, owner=pose.owner, position=pose.position)
        if self.options.fixed_orientation:
            return replace(pose, form=FIXED, orientation=())
        raise AmbiguousError(
            f"it has a position but no orientation{self._hint()}. Pass --fixed-orientation X Y Z W "
            f"for one that holds throughout; or, if three angles follow the position, {ANGLE_FORMS}"
            "; or give its columns with --columns"
        )

    def _hint(self) -> str:
        return quaternion_hint(self.table, list(range(len(self.table.names))))
