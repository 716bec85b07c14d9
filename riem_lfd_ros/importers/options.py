"""What a user can state about recordings, and the limits on their size."""

import math
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral
from typing import Any

from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.text import as_text, frame_name, listed

MAX_SAMPLES = 5_000_000  # in one file or topic: 83 minutes at 1 kHz
MAX_COLUMNS = 5000
MAX_VALUES = 60_000_000  # rows times columns, where a file is not text
MAX_TABLE_BYTES = 2_000_000_000
MAX_RECORDINGS = 1000
MAX_URDF_BYTES = 5_000_000

METRES = {"m": 1.0, "cm": 1e-2, "mm": 1e-3}
SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
RADIANS = {"rad": 1.0, "deg": math.pi / 180}
ORIENTATIONS = ("quaternion", "rpy", "rotvec", "matrix")
# Euler angles as SciPy names them: capitals turn about the moving axes.
EULER_AXES = re.compile(r"(?!.*(.)\1)([xyz]{3}|[XYZ]{3})")
CHOICES: dict[str, Iterable[str]] = {
    "unit": METRES,
    "time_unit": SECONDS,
    "angle_unit": RADIANS,
    "gripper_unit": METRES,
    "quaternion_order": ("xyzw", "wxyz"),
    "wrench_frame": ("base", "tool"),
    "wrench_acts_on": ("tool", "environment"),
}
POSE_ROLES = ("x", "y", "z", "qx", "qy", "qz", "qw", "roll", "pitch", "yaw", "rx", "ry", "rz")
ROLES = ("t", *POSE_ROLES, "matrix", "joints", "gripper", "wrench", "episode")
OBJECT_ROLE = re.compile(rf"object\.(.+)\.({'|'.join(POSE_ROLES)}|matrix)", re.IGNORECASE)


class AmbiguousError(DemonstrationError):
    """A file can be read in several ways. The message gives the option that chooses one."""


def _option(metavar: str, summary: str, typed: Any = str) -> Any:
    """Declare an option. The command line is built from these, and parses a `typed` for each."""
    metadata = {"metavar": metavar, "help": summary, "typed": typed}
    return field(default="" if typed is str else None, metadata=metadata)


@dataclass(frozen=True)
class ReadOptions:
    """The keyword options of `load_demonstrations`, checked. An empty one is not stated."""

    topic: str = _option("NAME", "Topic or pose to read, where there are several.")
    base_frame: str = _option(
        "FRAME", "Frame that the poses are in: picks it from TF, or names it where a file does not."
    )
    tool_frame: str = _option("FRAME", "Frame of the tool, likewise.")
    columns: Mapping[str, str] = _option(
        "ROLE=COLUMN,...",
        f"Columns by name or by number from 1. Roles: {' '.join(ROLES)} object.NAME.x and so on.",
        list[str],
    )
    episodes: tuple[str, ...] | None = _option(
        "NAME|FIRST-LAST,...", "Episodes to read, by name or number.  [default: all]", list[str]
    )
    unit: str = _option("m|cm|mm", "Unit of positions.  [default: m]")
    time_unit: str = _option(
        "s|ms|us|ns", "Unit of stamps that are not epoch stamps.  [default: s]"
    )
    sample_rate: float | None = _option("HZ", "Rows a second, where there are no times.", float)
    orientation: str = _option(
        "|".join(ORIENTATIONS), "Its form, where no header tells; or Euler axes such as ZYX."
    )
    quaternion_order: str = _option(
        "xyzw|wxyz", "Order of a quaternion whose columns have no names, or only numbers."
    )
    angle_unit: str = _option("rad|deg", "Unit of angles and joints.  [default: rad]")
    fixed_orientation: tuple[float, ...] | None = _option(
        "X Y Z W", "The quaternion of a recording of positions.", tuple[float, float, float, float]
    )
    gripper_unit: str = _option("m|cm|mm", "Unit of the gripper's width.  [default: m]")
    gripper_range: tuple[float, ...] | None = _option(
        "OPEN CLOSED", "Values of an open and a closed gripper, if not widths.", tuple[float, float]
    )
    wrench_frame: str = _option("base|tool", "The frame in whose axes the wrench is given.")
    wrench_acts_on: str = _option("tool|environment", "What the wrench acts on, which is its sign.")
    objects: Mapping[str, str] = _option(
        "NAME[=SOURCE],...", "Objects to read: TF frames, topics, or a table's poses.", list[str]
    )
    urdf: str = _option("FILE", "The robot, for a recording of joints.")

    def __post_init__(self) -> None:
        stated = vars(self)
        if isinstance(stated["urdf"], os.PathLike):
            stated["urdf"] = os.fspath(stated["urdf"])
        for name in (entry.name for entry in fields(self) if entry.type is str):
            stated[name] = as_text(stated[name], name)
        for name, choices in CHOICES.items():
            if (value := stated[name]) and value not in choices:
                raise DemonstrationError(f"{name} must be one of {listed(choices)}, got {value!r}")
        if self.orientation not in ("", *ORIENTATIONS) and not EULER_AXES.fullmatch(
            self.orientation
        ):
            raise DemonstrationError(
                f"orientation must be one of {listed(ORIENTATIONS)}, or Euler axes such as ZYX, "
                f"got {self.orientation!r}"
            )
        for name in ("base_frame", "tool_frame"):
            stated[name] = frame_name(stated[name])
        stated["columns"] = _roles(self.columns)
        stated["episodes"] = _entries(self.episodes)
        stated["objects"] = {k: v or k for k, v in _pairs(self.objects, "objects").items()}
        self._check_numbers()

    def _check_numbers(self) -> None:
        stated = vars(self)
        if self.sample_rate is not None:
            (stated["sample_rate"],) = _numbers([self.sample_rate], 1, "sample_rate")
            if stated["sample_rate"] <= 0:
                raise DemonstrationError(f"sample_rate must be above 0, got {self.sample_rate}")
        if self.fixed_orientation is not None:
            stated["fixed_orientation"] = _numbers(self.fixed_orientation, 4, "fixed_orientation")
        if self.gripper_range is not None:
            stated["gripper_range"] = _numbers(self.gripper_range, 2, "gripper_range")
            if len(set(self.gripper_range)) == 1:
                raise DemonstrationError("gripper_range needs two values that differ")
            if self.gripper_unit:
                raise DemonstrationError("give gripper_range or gripper_unit, not both")


def _numbers(given: Any, count: int, name: str) -> tuple[float, ...]:
    try:
        numbers = () if isinstance(given, str) else tuple(map(float, given))
    except (TypeError, ValueError):
        numbers = ()
    if len(numbers) != count or not all(map(math.isfinite, numbers)):
        wanted = "a finite number" if count == 1 else f"{count} finite numbers"
        raise DemonstrationError(f"{name} must be {wanted}, got {str(given)[:80]}")
    return numbers


def _pairs(given: object, name: str) -> dict[str, str]:
    """Return a dict's pairs, or those of texts such as `a=b,c=d`. None is the word `none`."""
    pairs: list[tuple[object, object]]
    if isinstance(given, Mapping):
        pairs = [(key, "none" if value is None else value) for key, value in given.items()]
    else:
        texts = given if isinstance(given, list | tuple | set) else [given]
        entries = [entry for text in texts for entry in as_text(text, name).split(",")]
        pairs = [entry.partition("=")[::2] for entry in entries if entry.strip()]
    found: dict[str, str] = {}
    for key, value in pairs:
        if not isinstance(value, str | Integral):
            raise DemonstrationError(f"{name}: {key} needs a name or a whole number, got {value!r}")
        if (text := as_text(key, name).strip()) in found:
            raise DemonstrationError(f"{name} gives {text} twice")
        found[text] = str(value).strip()
    return found


def _entries(given: object) -> tuple[str, ...] | None:
    """Return the names and ranges of `0-4,7`, of a number, or of a list or a range of either."""
    if given is None:
        return None
    items = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    entries = tuple(filter(None, (e.strip() for item in items for e in str(item).split(","))))
    if not entries:
        raise DemonstrationError("episodes names none; leave it out to read them all")
    return entries


def _roles(given: object) -> dict[str, str]:
    columns = _pairs(given, "columns")
    for role, column in columns.items():
        if not column or not (role in ROLES or OBJECT_ROLE.fullmatch(role)):
            raise DemonstrationError(
                f"columns takes ROLE=COLUMN, got {role[:60]!r}; the roles are {listed(ROLES)}, "
                "and object.NAME.x and so on"
            )
    return columns
