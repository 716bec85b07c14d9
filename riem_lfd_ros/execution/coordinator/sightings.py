"""Keep where each object was seen, and tell its motion from its noise."""

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.execution.protocol import NANOSECONDS
from riem_lfd_ros.geometry.poses import Array, angle_between, continuous

KEPT_SIGHTINGS, AVERAGED_SIGHTINGS = 40, 10
# Noise is measured between sightings this far apart, since detectors often smooth their output.
NOISE_LAG = 5
# Times the typical difference of two sightings, this is over four standard deviations.
NOISE_FACTOR = 4.5
# One sighting alone may be a misdetection.
CONFIRMATIONS = 2


class Shift(NamedTuple):
    """How far apart two poses may be."""

    metres: float
    degrees: float

    def parts(self, first: Array, second: Array) -> NDArray[np.bool_]:
        """Return whether poses (..., 7) are further apart than this."""
        metres, degrees = shift_between(first, second)
        return (metres > self.metres) | (degrees > self.degrees)


# Any more is motion. It also stands until enough has been seen to measure the noise.
GREATEST_NOISE = Shift(0.015, 12.0)


def shift_between(first: Array, second: Array) -> tuple[Array, Array]:
    """Return the metres and the degrees between poses (..., 7)."""
    metres = np.linalg.norm(first[..., :3] - second[..., :3], axis=-1)
    return metres, np.degrees(angle_between(first[..., 3:], second[..., 3:]))


class _Seen(NamedTuple):
    stamp: int
    pose: Array


class Sightings:
    """The latest sightings of each object. Those older than `max_age` seconds are stale."""

    def __init__(self, max_age: float) -> None:
        self._max_age = max_age
        self._seen: dict[str, deque[_Seen]] = {}
        self._problems: dict[str, str] = {}

    def add(self, name: str, pose: Array, stamp: int) -> None:
        """Take a pose seen at `stamp` nanoseconds. It replaces any that are no older."""
        seen = self._seen.setdefault(name, deque(maxlen=KEPT_SIGHTINGS))
        while seen and seen[-1].stamp >= stamp:
            seen.pop()
        seen.append(_Seen(stamp, pose))
        self._problems.pop(name, None)

    def note_problem(self, name: str, problem: str) -> None:
        """Remember why an object cannot be read, for the refusal."""
        self._problems[name] = problem

    def clear(self) -> None:
        """Forget everything, as when the base frame changes."""
        self._seen.clear()
        self._problems.clear()

    def pose(self, name: str, now: int, since: int = 0) -> Array | None:
        """Return where an object is, if it was seen lately and no earlier than `since`."""
        fresh = [seen.pose for seen in self._fresh(name, now) if seen.stamp >= since]
        return self._mean(name, fresh) if fresh else None

    def pose_between(self, name: str, begin: int, end: int) -> Array | None:
        """Return where an object was seen between two times, if it was."""
        poses = [seen.pose for seen in self._seen.get(name, ()) if begin <= seen.stamp <= end]
        return self._mean(name, poses) if poses else None

    def require(self, names: Iterable[str], now: int) -> None:
        """Raise `PlanError` for the first of these objects that is missing or stale."""
        for name in names:
            problem = self._problems.get(name, "")
            if not self._seen.get(name):
                reason = problem or f"object {name!r} has not been seen"
                raise PlanError(Code.OBJECT_MISSING, reason, object=name)
            if not self._fresh(name, now):
                age = (now - self._seen[name][-1].stamp) / NANOSECONDS
                problem = problem if 0 < age < 1e6 else "check use_sim_time"
                raise PlanError(
                    Code.OBJECT_STALE,
                    f"object {name!r} was last seen {age:.1f} s ago, and max_object_age is "
                    f"{self._max_age:g} s" + (problem and f"; {problem}"),
                    object=name,
                    age=age,
                )

    def has_left(self, name: str, pose: Array, least: Shift, now: int, since: int = 0) -> bool:
        """Whether an object is seen, since `since`, further from `pose` than `least` and noise."""
        seen = [one.pose for one in self._seen.get(name, ()) if one.stamp >= since]
        if len(seen) < CONFIRMATIONS or not self._fresh(name, now):
            return False
        last = np.array(seen[-AVERAGED_SIGHTINGS:])
        if not least.parts(last[-1], pose):
            return False
        # A small shift takes more sightings to tell from noise than a large one.
        noise = self._noise(name) or GREATEST_NOISE
        large = Shift(*np.maximum(noise, least)).parts(last[-CONFIRMATIONS:], pose).all()
        small = (
            len(last) == AVERAGED_SIGHTINGS and self.tolerance(name, least).parts(last, pose).all()
        )
        return bool(large or small)

    def tolerance(self, name: str, least: Shift) -> Shift:
        """Return what an average of an object's sightings stays within, or `least` if more."""
        return Shift(*np.maximum(np.divide(self._noise(name) or GREATEST_NOISE, 2), least))

    def _fresh(self, name: str, now: int) -> list[_Seen]:
        seen = self._seen.get(name, ())
        return [one for one in seen if abs(now - one.stamp) <= self._max_age * NANOSECONDS]

    def _noise(self, name: str) -> Shift | None:
        poses = np.array([seen.pose for seen in self._seen.get(name, ())])
        # A motion spoils `NOISE_LAG` of the differences, and they must stay the fewer.
        if len(poses) <= 3 * NOISE_LAG:
            return None
        # Each coordinate counts apart, since a camera's noise lies mostly along its depth.
        poses = continuous(poses)
        steps = np.median(np.abs(poses[NOISE_LAG:] - poses[:-NOISE_LAG]), axis=0)
        typical = np.array([np.linalg.norm(steps[:3]), np.degrees(2 * np.linalg.norm(steps[3:]))])
        return Shift(*np.minimum(NOISE_FACTOR * typical, GREATEST_NOISE))

    def _mean(self, name: str, poses: list[Array]) -> Array:
        """Average the last poses, as far back as they differ from the newest by noise alone."""
        newest_first = np.array(poses[::-1][:AVERAGED_SIGHTINGS])
        elsewhere = (self._noise(name) or Shift(0, 0)).parts(newest_first, newest_first[0])
        alike = newest_first[: np.argmax(np.append(elsewhere, True))]
        return continuous(continuous(alike).mean(0, keepdims=True))[0]
