"""Names as callers give them, and as messages show them."""

from collections.abc import Iterable

from riem_lfd_ros.errors import DemonstrationError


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
