"""One recording, as it was read."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from riem_lfd_ros.demonstrations.gripper import WIDEST_GRIPPER
from riem_lfd_ros.demonstrations.objects import checked_objects
from riem_lfd_ros.demonstrations.timing import too_slow_for_seconds
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.text import as_text, frame_name


@dataclass(frozen=True, eq=False)
class Demonstration:
    """A recorded motion of the tool. Lists and arrays of any numeric type become float64.

    Attributes:
        poses: (N, 7) finite `x y z qx qy qz qw`, in metres, with unit quaternions.
        times: (N,) seconds from the first valid stamp, never falling, or None with no stamps.
            Equal stamps are kept; a row with no valid stamp shares its neighbour's.
        gripper: (N,) finite opening widths in metres, or None.
        base_frame: The frame that the poses are in; empty where the recording does not say.
        tool_frame: The frame whose pose was recorded; empty likewise.
        name: Where it came from, for messages.
        dropped_lines: The lines, or message numbers, that held no valid pose.
        times_are_seconds: Believe times that look like milliseconds or nanoseconds.
        objects: Each object's (N, 7) poses in the base frame, by name; NaN where it was unseen.
            One pose may be given instead: the object lay there at the first row.
        wrenches: (N, 6) `fx fy fz tx ty tz` in N and N·m, or None: what acts on the tool, in the
            base frame's axes and about the tool point. A row with no reading is NaN throughout.
            The sensor need not be zeroed. With no reading at all, it becomes None.
        trimmed_off: The seconds, or with no times the samples, that a trim took off its start.
        start_joints: The robot's joint positions as it began, by name, where they are known.
    """

    poses: Array
    times: Array | None = None
    gripper: Array | None = None
    base_frame: str = ""
    tool_frame: str = ""
    name: str = "demonstration"
    dropped_lines: tuple[int, ...] = ()
    times_are_seconds: bool = False
    objects: dict[str, Array] = field(default_factory=dict)
    wrenches: Array | None = None
    trimmed_off: float = 0.0
    start_joints: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for role in ("base_frame", "tool_frame"):
            vars(self)[role] = frame_name(as_text(getattr(self, role), role))
        for column in ("poses", "times", "gripper"):
            if (values := getattr(self, column)) is not None:
                vars(self)[column] = self._floats(values, column)
        vars(self)["start_joints"] = self._checked_joints()
        self._check_units()
        rows = len(self.poses) if np.ndim(self.poses) else 0
        if self.wrenches is not None:
            vars(self)["wrenches"] = self._checked_wrenches(rows)
        try:
            vars(self)["objects"] = checked_objects(self.objects, rows)
        except DemonstrationError as error:
            raise DemonstrationError(f"{self.name}: {error}") from error

    @property
    def clock(self) -> Array:
        """(N,) seconds from its file's first sample, or with no times sample numbers from 1."""
        if self.times is None:
            return self.trimmed_off + np.arange(1.0, len(self.poses) + 1)
        return np.asarray(self.trimmed_off + self.times - self.times[0])

    def _floats(self, values: object, column: str) -> Array:
        try:
            return np.asarray(values, dtype=float)
        except (TypeError, ValueError) as error:
            raise DemonstrationError(
                f"{self.name}: its {column} must be an array of numbers"
            ) from error

    def _checked_joints(self) -> dict[str, float]:
        with suppress(AttributeError, TypeError, ValueError):
            joints = {str(name): float(value) for name, value in self.start_joints.items()}
            if all(map(math.isfinite, joints.values())):
                return joints
        raise DemonstrationError(
            f"{self.name}: its start_joints need a finite number for each name"
        )

    def _checked_wrenches(self, rows: int) -> Array | None:
        wrenches = self._floats(self.wrenches, "wrenches")
        if wrenches.shape != (rows, 6):
            raise DemonstrationError(
                f"{self.name}: its wrenches need {rows} rows of fx fy fz tx ty tz, one for each "
                f"pose, with NaN where there was no reading; got the shape {wrenches.shape}"
            )
        measured = np.isfinite(wrenches).all(axis=1, keepdims=True)
        return np.where(measured, wrenches, np.nan) if measured.any() else None

    def _check_units(self) -> None:
        """Refuse another unit, which would train without complaint into a wrong skill."""
        if self.times is not None and not self.times_are_seconds:
            times = self.times[np.isfinite(self.times)]
            if too_slow_for_seconds(times):
                raise DemonstrationError(
                    f"{self.name}: its times span {np.ptp(times):.6g}, so they are probably not "
                    "in seconds; convert them, or pass times_are_seconds=True"
                )
        if self.gripper is not None and (self.gripper > WIDEST_GRIPPER).any():
            raise DemonstrationError(
                f"{self.name}: its gripper opens to {np.nanmax(self.gripper):g}; give the width "
                f"in metres, up to {WIDEST_GRIPPER}"
            )


def common_frames(demonstrations: Sequence[Demonstration]) -> tuple[str, str]:
    """Return the base and tool frames that the recordings share; empty where none names one."""
    shared = []
    for role in ("base", "tool"):
        named = {getattr(demo, f"{role}_frame"): demo.name for demo in reversed(demonstrations)}
        named.pop("", None)
        if len(named) > 1:
            both = " and ".join(f"{frame!r} ({name})" for frame, name in sorted(named.items()))
            raise DemonstrationError(f"the recordings have different {role} frames: {both}")
        shared.append(next(iter(named), ""))
    return shared[0], shared[1]
