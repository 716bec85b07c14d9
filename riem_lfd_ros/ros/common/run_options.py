"""What the action's goal has fields for, as `plan_geodesic` takes it: in the start's `frame_id`."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from numbers import Integral, Real
from typing import Any, Self

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.ros.messages import AFTER_FRAME

OPTIONS_FRAME = "options:"
MAX_OPTIONS_LENGTH = 100_000


@dataclass(frozen=True)
class RunOptions:
    """The arguments of `Client.run` that have these names."""

    after: str = ""
    retries: int = 0
    objects: Mapping[str, list[float]] = field(default_factory=dict)
    speed: float = 1.0

    @classmethod
    def checked(
        cls, after: Any = "", retries: Any = 0, objects: Any = None, speed: Any = 1.0
    ) -> Self:
        """Return options from a user's values, or raise `PlanError` with the one that is wrong."""
        objects = {} if objects is None else objects
        for name, value, fits, wanted in (
            ("after", after, isinstance(after, str), "a key pose's name"),
            ("retries", retries, isinstance(retries, Integral) and int(retries) >= 0, "0 or more"),
            ("objects", objects, isinstance(objects, Mapping), "poses by name"),
            ("speed", speed, isinstance(speed, Real), "a number"),
        ):
            if not fits:
                message = f"{name} must be {wanted}, got {value!r:.100}"
                raise PlanError(Code.INVALID_REQUEST, message)
        poses = {str(name): _pose(name, pose) for name, pose in objects.items()}
        return cls(after, int(retries), poses, float(speed))

    @classmethod
    def from_frame(cls, frame: str) -> Self | None:
        """Return the options in a `frame_id`, or None for a real frame; or raise `PlanError`."""
        if frame.startswith(AFTER_FRAME):
            return cls(after=frame.removeprefix(AFTER_FRAME))
        if not frame.startswith(OPTIONS_FRAME):
            return None
        try:
            return cls.checked(**json.loads(frame[len(OPTIONS_FRAME) : MAX_OPTIONS_LENGTH]))
        except (TypeError, ValueError, OverflowError, RecursionError) as error:
            message = f"options are a JSON object of after, retries, objects and speed: {error}"
            raise PlanError(Code.INVALID_REQUEST, message) from error

    def to_frame(self) -> str:
        """Return them as a `frame_id`, which is empty for the defaults."""
        return "" if self == RunOptions() else OPTIONS_FRAME + json.dumps(asdict(self))


def _pose(name: str, given: Any) -> list[float]:
    try:
        x, y, z, qx, qy, qz, qw = map(float, given)
    except (TypeError, ValueError) as error:
        message = f"object {name!r:.100} needs x y z qx qy qz qw, got {given!r:.100}"
        raise PlanError(Code.INVALID_REQUEST, message, object=name) from error
    return [x, y, z, qx, qy, qz, qw]
