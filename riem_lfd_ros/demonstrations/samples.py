"""Check the samples that a reader found, and make a demonstration of them."""

import logging
from dataclasses import dataclass, field

import numpy as np

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.demonstrations.gripper import WIDEST_GRIPPER
from riem_lfd_ros.demonstrations.options import METRES, ReadOptions, frame_name, listed
from riem_lfd_ros.demonstrations.stamps import Clock, fill_from_neighbours, sample_times
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import UNIT_TOLERANCE, Array

log = logging.getLogger("riem_lfd_ros")

LARGEST_COORDINATE = 1e7
FARTHEST_METRES, WIDEST_METRES = 10.0, 5.0  # beyond these, a table is probably not in metres
FARTHEST_ROS_METRES = 100.0  # ROS messages are in metres by convention, so more is believed
NEAREST_METRES = 0.005
UNIT_NAMES = {"cm": "centimetres", "mm": "millimetres"}


@dataclass(frozen=True, eq=False)
class Samples:
    """A recording as its file holds it.

    Attributes:
        poses: (N, 7), unchecked, with NaN for what is missing.
        places: (N,) each sample's line or message number.
        clocks: The sets of stamps, the best first.
        frames: The (base, tool) pairs that occur; a name is empty where the file has none.
        frame_numbers: (N,) each sample's pair, if there are several.
        gripper: (N,) widths, with NaN for what is missing.
        unit: The unit of the positions, if the file states it.
        gripper_unit: Likewise; otherwise it is that of the positions.
        from_bag: Whether the samples are messages, not lines.
        objects: Each object's (N, 7) poses, in the unit of the positions.
    """

    poses: Array
    places: np.ndarray
    clocks: list[Clock]
    frames: list[tuple[str, str]]
    frame_numbers: np.ndarray | None = None
    gripper: Array | None = None
    unit: str = ""
    gripper_unit: str = ""
    from_bag: bool = False
    objects: dict[str, Array] = field(default_factory=dict)

    @property
    def place_name(self) -> str:
        return "message" if self.from_bag else "line"


def valid_poses(poses: Array) -> np.ndarray:
    """Return which of (N, 7) poses are finite and have a quaternion of about unit length."""
    with np.errstate(over="ignore", invalid="ignore"):
        norms = np.linalg.norm(poses[:, 3:], axis=1)
    in_range = (np.abs(poses[:, :3]) < LARGEST_COORDINATE).all(axis=1)
    return in_range & (np.abs(norms - 1) <= UNIT_TOLERANCE)


def refuse_mostly_invalid(poses: Array, places: np.ndarray, place_name: str) -> None:
    """Raise, with the first bad pose, if more than half are bad."""
    bad = np.flatnonzero(~valid_poses(poses))
    if 2 * len(bad) <= len(poses):
        return
    pose = poses[bad[0]]
    fault = "a value that is missing or out of range"
    if (np.abs(pose) < LARGEST_COORDINATE).all():
        values = ", ".join(f"{value:g}" for value in pose[3:])
        fault = f"the quaternion {values}, whose length is {np.linalg.norm(pose[3:]):.3g}, not 1"
    raise DemonstrationError(
        f"{len(bad)} of {len(poses)} {place_name}s hold no valid pose: "
        f"{place_name} {places[bad[0]]} has {fault}"
    )


def to_demonstration(samples: Samples, name: str, options: ReadOptions) -> Demonstration:
    """Drop invalid samples, settle frames, units and times, and log what was dropped."""
    (base, tool), rows = _choose_frames(samples, options)
    refuse_mostly_invalid(samples.poses[rows], samples.places[rows], samples.place_name)
    valid = valid_poses(samples.poses[rows])
    dropped, rows = samples.places[rows[~valid]].tolist(), rows[valid]
    if len(rows) < 2:
        raise DemonstrationError(f"a motion needs at least two poses, and it has {len(rows)}")

    times = sample_times(
        [Clock(clock.stamps[rows], clock.unit) for clock in samples.clocks],
        options.time_unit,
        lambda index: f"{samples.place_name} {samples.places[rows[index]]}",
    )
    if times is not None:
        order = np.argsort(times, kind="stable")
        rows, times = rows[order], times[order]
    elif samples.clocks:
        log.warning("%s: its stamps never advance, so it is read without times", name)

    poses = samples.poses[rows]
    scale = _metres_per_unit(poses[:, :3], samples, options.unit)
    poses[:, :3] *= scale
    poses[:, 3:] /= np.linalg.norm(poses[:, 3:], axis=1, keepdims=True)
    gripper = _gripper_widths(samples, rows, METRES.get(samples.gripper_unit, scale))
    if dropped:
        log.warning(
            "%s: dropped %d with no valid pose, at %s %s",
            *(name, len(dropped), samples.place_name, listed(dropped, 10)),
        )
    to_metres = np.repeat([scale, 1.0], [3, 4])
    objects = {key: _sightings(seen, rows) * to_metres for key, seen in samples.objects.items()}
    return Demonstration(poses, times, gripper, base, tool, name, tuple(dropped), True, objects)


def _sightings(poses: Array, rows: np.ndarray) -> Array:
    """Return an object's poses at `rows`. One seen on a dropped row passes to the next row."""
    kept = np.sort(rows)
    orphans = np.setdiff1d(np.flatnonzero(valid_poses(poses)), kept)
    heirs = kept[np.minimum(np.searchsorted(kept, orphans), len(kept) - 1)]
    free = ~valid_poses(poses[heirs])
    poses = poses.copy()
    poses[heirs[free]] = poses[orphans[free]]
    return poses[rows]


def _choose_frames(samples: Samples, options: ReadOptions) -> tuple[tuple[str, str], np.ndarray]:
    """Return the one pair of frames that fits the options, and the samples that are in it."""
    numbers = samples.frame_numbers
    if numbers is None:
        numbers = np.zeros(len(samples.poses), dtype=int)
    pairs = [(frame_name(base), frame_name(tool)) for base, tool in samples.frames] or [("", "")]
    # A broken line may name any frame, or none.
    used = np.unique(numbers[valid_poses(samples.poses)]).tolist() or [0]
    present = sorted({pairs[number] for number in used})
    wanted = (options.base_frame, options.tool_frame)
    fitting = {
        pair: (pair[0] or wanted[0], pair[1] or wanted[1])
        for pair in present
        if all(not own or asked in ("", own) for own, asked in zip(pair, wanted, strict=True))
    }
    chosen = set(fitting.values())
    if not chosen:
        raise DemonstrationError(
            f"it holds {listed(map(_describe, present))}, not {_describe(wanted)}"
        )
    if len(chosen) > 1:
        raise DemonstrationError(
            f"it mixes {listed(map(_describe, fitting))}; choose with --base-frame and --tool-frame"
        )
    others = set(present) - set(fitting)
    left_out = [number for number, pair in enumerate(pairs) if pair in others]
    return chosen.pop(), np.flatnonzero(~np.isin(numbers, left_out))


def _describe(pair: tuple[str, str]) -> str:
    base, tool = pair
    return f"{repr(tool) if tool else 'poses'} in {repr(base) if base else 'an unnamed frame'}"


def _metres_per_unit(positions: Array, samples: Samples, asked: str) -> float:
    if asked and samples.unit not in ("", asked):
        raise DemonstrationError(f"its header says {samples.unit}, but --unit says {asked}")
    # Percentiles, so that a tracker's glitch is not taken for another unit.
    distance = np.percentile(np.linalg.norm(positions, axis=1), 90)
    extent = np.linalg.norm(np.diff(np.percentile(positions, [5, 95], axis=0), axis=0))
    if (
        asked not in ("", "m")
        and not samples.unit
        and 0 < distance * METRES[asked] < NEAREST_METRES
    ):
        raise DemonstrationError(
            f"with --unit {asked} it stays within {1000 * distance * METRES[asked]:.2g} mm of its "
            "origin, so it is probably in metres already"
        )
    if asked or samples.unit:
        return METRES[asked or samples.unit]
    too_large = distance > FARTHEST_METRES or extent > WIDEST_METRES
    if distance > FARTHEST_ROS_METRES if samples.from_bag else too_large:
        # An arm's motions have a size of about 0.6 m: 60 cm, or 600 mm.
        size = np.sqrt(distance * max(extent, distance / 4))
        likely, other = ("mm", "cm") if size > np.sqrt(60 * 600) else ("cm", "mm")
        raise DemonstrationError(
            f"its positions lie {distance:.4g} from the origin and span {extent:.4g}, so they are "
            f"probably in {UNIT_NAMES[likely]}; pass --unit {likely} (or {other}, or m)"
        )
    return 1.0


def _gripper_widths(samples: Samples, rows: np.ndarray, scale: float) -> Array | None:
    if samples.gripper is None or not np.isfinite(samples.gripper[rows]).any():
        return None
    widths = samples.gripper[rows] * scale
    known = np.isfinite(widths)
    # A closed gripper may read a hair below zero.
    wrong = known & ((widths < -0.005) | (widths > WIDEST_GRIPPER))
    if wrong.any():
        raise DemonstrationError(
            f"the gripper width at {samples.place_name} {samples.places[rows[wrong.argmax()]]} "
            f"reads as {widths[wrong.argmax()]:g} m, outside 0 to {WIDEST_GRIPPER} m; name its "
            "column 'gripper [mm]' for millimetres, or rename it if it is not a width"
        )
    return fill_from_neighbours(np.maximum(widths[known], 0.0), known)
