"""What a user can state about recordings, and the limits on their size."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any

from riem_lfd_ros.errors import DemonstrationError

MAX_SAMPLES = 5_000_000  # in one recording: 83 minutes at 1 kHz
MAX_TABLE_BYTES = 2_000_000_000
MAX_RECORDINGS = 1000

METRES = {"m": 1.0, "cm": 1e-2, "mm": 1e-3}
SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
QUATERNION_ORDERS = ("xyzw", "wxyz")


def _option(metavar: str, summary: str, default: Any = "") -> Any:
    """Declare an option; the command line is built from these."""
    return field(default=default, metadata={"metavar": metavar, "help": summary})


@dataclass(frozen=True)
class ReadOptions:
    """The keyword options of `load_demonstrations`. An empty one is not stated."""

    topic: str = _option("NAME", "Topic to read, where there are several.")
    base_frame: str = _option(
        "FRAME", "Frame that the poses are in: picks it from TF, or names it where a file does not."
    )
    tool_frame: str = _option("FRAME", "Frame of the tool, likewise.")
    unit: str = _option("m|cm|mm", "Unit of positions.  [default: m]")
    time_unit: str = _option(
        "s|ms|us|ns", "Unit of stamps that are not epoch stamps.  [default: s]"
    )
    quaternion_order: str = _option(
        "xyzw|wxyz", "Order of the quaternion in a table with no header.  [default: xyzw]"
    )

    def __post_init__(self) -> None:
        for entry in fields(self):
            object.__setattr__(self, entry.name, as_text(getattr(self, entry.name), entry.name))
        valid: dict[str, Any] = {
            "unit": METRES,
            "time_unit": SECONDS,
            "quaternion_order": QUATERNION_ORDERS,
        }
        for name, choices in valid.items():
            if (value := getattr(self, name)) and value not in choices:
                raise DemonstrationError(f"{name} must be one of {listed(choices)}, got {value!r}")
        for name in ("base_frame", "tool_frame"):
            object.__setattr__(self, name, frame_name(getattr(self, name)))


def as_text(value: object, name: str) -> str:
    """Return a caller's text argument; None is empty."""
    if not isinstance(value, str | None):
        raise DemonstrationError(f"{name} must be text, got {type(value).__name__}")
    return value or ""


def frame_name(text: str) -> str:
    """Return a frame's name as tf2 knows it: ROS 1 often wrote a slash in front."""
    name = text.strip().lstrip("/")
    if not name.isprintable():
        raise DemonstrationError(f"the frame name {name[:60]!r} holds a control character")
    return name


def listed(names: Iterable[object], most: int = 30) -> str:
    """Return names for a message, on one line and cut short where there are very many."""
    shown = [str(name)[:120] for name in names]
    shown = [name if name.isprintable() else repr(name) for name in shown]
    rest = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest
