"""The errors that a user can cause. Each message names the cause."""

from enum import StrEnum, auto
from typing import Any


class RiemLfdError(Exception):
    """Base of every error that this package raises on purpose."""


class DemonstrationError(RiemLfdError):
    """A recording cannot be read, written or learnt from."""


class SettingsError(RiemLfdError):
    """A setting is unknown or out of range."""


class SkillError(RiemLfdError):
    """A skill folder cannot be loaded or saved, or an edit cannot be made."""


class Code(StrEnum):
    """Why a request was refused, or a motion ended early. `docs/refusals.md` gives each cure."""

    INVALID_REQUEST = auto()
    FRAME = auto()
    OUT_OF_REACH = auto()
    BELOW_FLOOR = auto()
    NO_PATH = auto()
    BLOCKED = auto()
    LIMITS = auto()
    PROGRESS_UNKNOWN = auto()
    COMPLETE = auto()
    OBJECT_MISSING = auto()
    OBJECT_STALE = auto()
    OBJECT_UNKNOWN = auto()
    OBJECT_TOO_FAR = auto()
    OBJECT_TILTED = auto()
    OBJECT_MOVED = auto()
    OBJECT_LOST = auto()
    MISPLACED = auto()
    HOLDING = auto()
    GRIPPER = auto()
    BUSY = auto()
    LATE = auto()
    NOT_AT_START = auto()
    KINEMATICS = auto()
    NO_STATE = auto()
    CONTROLLER = auto()
    TRACKING = auto()
    CONTACT = auto()
    STOPPED = auto()
    CONNECTION_LOST = auto()
    INTERNAL_ERROR = auto()


class PlanError(RiemLfdError):
    """A request is refused, because it is malformed or no plan keeps every promise.

    Attributes:
        code: The kind of refusal, which compares equal to its lower-case name.
        details: Its numbers, in SI units, and the names of what it concerns.
    """

    def __init__(self, code: Code, message: str, /, **details: Any) -> None:
        super().__init__(code, message)  # both, so that it survives a copy or a process pool
        self.code, self.details = code, details

    def __str__(self) -> str:
        return str(self.args[1])
