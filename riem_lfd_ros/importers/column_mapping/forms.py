"""The columns of a pose, and the forms that its orientation may have."""

from dataclasses import dataclass, replace

from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.importers.column_mapping.orientations import transform_orders
from riem_lfd_ros.importers.formats.table import Table
from riem_lfd_ros.importers.formats.text_head import is_number
from riem_lfd_ros.importers.names import Words, part_of
from riem_lfd_ros.importers.options import AmbiguousError, ReadOptions

# Beside the forms that `to_quaternions` takes: two that an option must settle, and two with no
# columns of an orientation.
UNORDERED, ANGLES, FIXED, JOINTS = "four numbers", "three numbers", "fixed", "joints"
ROLES_OF = {
    "quaternion": ("qx", "qy", "qz", "qw"),
    "rpy": ("roll", "pitch", "yaw"),
    "rotvec": ("rx", "ry", "rz"),
}
ANGLE_FORMS = (
    "--orientation rotvec for a rotation vector, rpy for roll, pitch and yaw about fixed axes, "
    "or Euler axes such as ZYX for KUKA's A, B, C"
)


@dataclass(frozen=True)
class PoseColumns:
    """The columns of a position, of an orientation in its `form`, or of both.

    Attributes:
        owner: The words that say whose pose it is.
        orientation: A quaternion's with the scalar last, a matrix's by rows, or those of joints.
        time: The column of times that comes with bare columns.
        note: What was assumed, for the user to check.
    """

    owner: Words = ()
    position: tuple[int, ...] = ()
    form: str = ""
    orientation: tuple[int, ...] = ()
    time: int | None = None
    note: str = ""

    @property
    def columns(self) -> list[int]:
        return [*self.position, *self.orientation]

    def as_option(self) -> str:
        """Return the `--columns` that gives this pose."""
        form = {ANGLES: "rotvec", UNORDERED: "quaternion"}.get(self.form, self.form)
        pairs = zip(("x", "y", "z", *ROLES_OF.get(form, ["matrix"])), self.columns, strict=False)
        return "--columns " + ",".join(f"{role}={column + 1}" for role, column in pairs)


def settled(pose: PoseColumns, table: Table, options: ReadOptions) -> PoseColumns:
    """Return a pose whose form is known, by the options where its names leave it open."""
    form, order, columns = options.orientation, options.quaternion_order, pose.orientation
    titles = " to ".join(map(table.title, (*columns[:1], *columns[-1:])))
    is_angles = form not in ("", "quaternion", "matrix")
    if pose.form == UNORDERED:
        if not order:
            raise AmbiguousError(
                f"{titles} do not say which is the scalar; pass --quaternion-order wxyz or xyzw"
            )
        scalar_last = tuple(columns[order.index(axis)] for axis in "xyzw")
        return replace(pose, form="quaternion", orientation=scalar_last)
    if pose.form == ANGLES and not is_angles:
        raise AmbiguousError(f"{titles} could be a rotation vector or angles; pass {ANGLE_FORMS}")
    if pose.form not in (ANGLES, "rpy", "rotvec") or not is_angles or form == pose.form:
        return pose
    parts = [found and found[1] for found in (part_of(table.names[c].words) for c in columns)]
    names_axes = pose.form == "rpy" or (pose.form, parts) == (ANGLES, ["x", "y", "z"])
    if names_axes and set(form.lower()) == set("xyz"):
        # Each angle is about the axis that it names, wherever its column stands.
        columns = tuple(columns["xyz".index(axis)] for axis in form.lower())
    elif pose.form != ANGLES:
        raise DemonstrationError(f"{titles} are {pose.form}, but --orientation says {form}")
    return replace(pose, form=form, orientation=columns)


def rotation_in(table: Table, columns: list[int]) -> PoseColumns:
    """Return the orientation in a 3 × 3 matrix, whose numbers cannot show its order."""
    note = f"the rotation matrix from {table.title(columns[0])} on is read row by row"
    return PoseColumns((), (), "matrix", tuple(columns), note=note)


def transform_in(table: Table, columns: list[int]) -> PoseColumns | None:
    """Return the pose in a 3 × 4 or 4 × 4 matrix, if just one order gives rigid transforms."""
    firsts = [table.first(column).strip() for column in columns]
    if 2 * sum(bool(cell) and not is_number(cell) for cell in firsts) > len(columns):
        return None  # text, such as the names of joints
    if len(orders := list(transform_orders(table.numbers(columns)))) != 1:
        return None
    ((order, position, rotation),) = orders
    # A rotation by rows with the position after it looks just the same.
    note = f"the 3 × 4 matrix from {table.title(columns[0])} on is read column by column"
    return PoseColumns(
        position=tuple(columns[k] for k in position),
        form="matrix",
        orientation=tuple(columns[k] for k in rotation),
        note=note if (len(columns), order) == (12, "columns") else "",
    )
