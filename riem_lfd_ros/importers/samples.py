"""Check the samples that a reader found, and make a demonstration of them."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.demonstrations.timing import thinned
from riem_lfd_ros.demonstrations.wrenches import in_base_axes
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import UNIT_TOLERANCE, Array
from riem_lfd_ros.importers.options import METRES, AmbiguousError, ReadOptions
from riem_lfd_ros.importers.stamps import Clock, fill_from_neighbours, sample_times
from riem_lfd_ros.importers.widths import GripperColumn, to_widths
from riem_lfd_ros.text import frame_name, listed

log = logging.getLogger("riem_lfd_ros")

LARGEST_COORDINATE = 1e7
FARTHEST_METRES, WIDEST_METRES = 10.0, 5.0  # beyond these, a table is probably not in metres
FARTHEST_ROS_METRES = 100.0  # ROS messages are in metres by convention, so more is believed
NEAREST_METRES = 0.005
UNIT_NAMES = {"cm": "centimetres", "mm": "millimetres"}


class Wrenches(NamedTuple):
    """(N, 6) wrenches on the tool, about the tool point, in the axes of `base` or of `tool`."""

    values: Array
    frame: str


@dataclass(frozen=True, eq=False)
class Samples:
    """A recording as its file holds it.

    Attributes:
        poses: (N, 7), unchecked, with NaN for what is missing.
        places: (N,) each sample's line, row or message number.
        clocks: The sets of stamps, the best first.
        frames: The (base, tool) pairs that occur; a name is empty where the file has none.
        frame_numbers: (N,) each sample's pair, if there are several.
        objects: Each object's (N, 7) poses, in the unit of the positions.
        unit: The unit of the positions, if the file states it.
        place_name: What `places` count: `line`, `row` or `message`.
        episode: Its name, where the file holds several recordings.
        question: What the user must settle about its angles, if anything.
        only_episode: The name that the file gives to its one episode.
        task: LeRobot's `task_index` at its first row.
        start_joints: The joint positions that the file gives for its start, by name.
    """

    poses: Array
    places: np.ndarray
    clocks: list[Clock]
    frames: list[tuple[str, str]]
    frame_numbers: np.ndarray | None = None
    gripper: GripperColumn | None = None
    objects: dict[str, Array] = field(default_factory=dict)
    unit: str = ""
    place_name: str = "message"
    episode: str = ""
    question: str = ""
    wrenches: Wrenches | None = None
    only_episode: str = ""
    task: str = ""
    start_joints: dict[str, float] = field(default_factory=dict)

    def only(self, rows: np.ndarray, episode: str) -> Self:
        """Return the samples at `rows`, as the recording called `episode`."""
        return replace(
            self,
            poses=self.poses[rows],
            places=self.places[rows],
            clocks=[Clock(clock.stamps[rows], clock.unit) for clock in self.clocks],
            frame_numbers=None if self.frame_numbers is None else self.frame_numbers[rows],
            gripper=self.gripper and self.gripper._replace(values=self.gripper.values[rows]),
            objects={name: poses[rows] for name, poses in self.objects.items()},
            episode=episode,
            wrenches=self.wrenches and self.wrenches._replace(values=self.wrenches.values[rows]),
        )

    def carried_to(self, rows: np.ndarray) -> Self:
        """Return the samples at `rows`, with what the rows between say of gripper and objects."""
        gripper = self.gripper
        if gripper and (known := np.isfinite(gripper.values)).any():
            gripper = gripper._replace(values=fill_from_neighbours(gripper.values[known], known))
        objects = {name: _passed_on(poses, np.sort(rows)) for name, poses in self.objects.items()}
        return replace(self, gripper=gripper, objects=objects).only(rows, self.episode)


def _passed_on(poses: Array, kept: np.ndarray) -> Array:
    """Pass each sighting of an object to the next of the `kept` rows, if that has none."""
    seen = valid_poses(poses)
    orphans = np.setdiff1d(np.flatnonzero(seen), kept)
    if not len(kept):
        return poses
    heirs = kept[np.minimum(np.searchsorted(kept, orphans), len(kept) - 1)]
    poses = poses.copy()
    poses[heirs[~seen[heirs]]] = poses[orphans[~seen[heirs]]]
    return poses


def valid_poses(poses: Array) -> np.ndarray:
    """Return which of (N, 7) poses are finite and have a quaternion of about unit length."""
    distances, lengths = (
        np.einsum("ij,ij->i", part, part) for part in (poses[:, :3], poses[:, 3:])
    )
    shortest, longest = (1 - UNIT_TOLERANCE) ** 2, (1 + UNIT_TOLERANCE) ** 2
    return (distances < LARGEST_COORDINATE**2) & (shortest <= lengths) & (lengths <= longest)


def refuse_mostly_invalid(poses: Array, places: np.ndarray, place_name: str) -> None:
    """Raise, with the first bad pose, if more than half are bad."""
    bad = np.flatnonzero(~valid_poses(poses))
    if 2 * len(bad) <= len(poses):
        return
    pose = poses[bad[0]]
    fault = "a value that is missing or out of range, or a matrix that is no rotation"
    if (np.abs(pose) < LARGEST_COORDINATE).all():
        values = ", ".join(f"{value:g}" for value in pose[3:])
        fault = f"the quaternion {values}, whose length is {np.linalg.norm(pose[3:]):.3g}, not 1"
    raise DemonstrationError(
        f"{len(bad)} of {len(poses)} {place_name}s hold no valid pose: "
        f"{place_name} {places[bad[0]]} has {fault}"
    )


def to_demonstration(
    samples: Samples, name: str, options: ReadOptions, note: Callable[[str], None]
) -> Demonstration:
    """Drop invalid samples, and settle frames, units and times.

    The demonstration takes over `samples.poses`, and `note` gets each warning.
    """
    valid = valid_poses(samples.poses)
    (base, tool), framed = _choose_frames(samples, valid, options)
    dropped = samples.places[framed & ~valid].tolist()
    if dropped:
        refuse_mostly_invalid(samples.poses[framed], samples.places[framed], samples.place_name)
    kept = valid[framed]
    if kept.sum() < len(valid):
        samples = samples.carried_to(np.flatnonzero(framed & valid))
    if len(samples.poses) < 2:
        raise DemonstrationError(
            f"a motion needs at least two poses, and it has {len(samples.poses)}"
        )

    # One refusal asks for every unit, so that one more try is enough.
    scale, question = _metres_per_unit(samples, options.unit)
    questions, times, gripper = [question, samples.question], None, None
    try:
        times = _times(samples, kept, options, note)
    except AmbiguousError as error:
        questions.append(str(error))
    if times is not None and (times[1:] < times[:-1]).any():
        order = np.argsort(times, kind="stable")
        samples, times = samples.only(order, samples.episode), times[order]
    try:
        gripper = samples.gripper and to_widths(samples.gripper, scale, options)
    except AmbiguousError as error:
        questions.append(str(error))
    if any(questions):
        raise AmbiguousError(". Also, ".join(filter(None, questions)))

    to_metres = np.repeat([scale, 1.0], [3, 4])
    poses, turns = samples.poses, samples.poses[:, 3:]
    if scale != 1:
        poses *= to_metres
    lengths = np.einsum("ij,ij->i", turns, turns)
    turns /= np.sqrt(lengths, out=lengths)[:, None]
    objects = {key: seen * to_metres for key, seen in samples.objects.items()}
    wrenches = samples.wrenches.values if samples.wrenches else None
    if samples.wrenches and samples.wrenches.frame == "tool":
        wrenches = in_base_axes(poses, samples.wrenches.values)
    if wrenches is not None and np.isnan(wrenches.sum(axis=1)).all():
        note("read without its wrench, because no row has all six of its values")
    if dropped:
        at = f"{samples.place_name} {listed(dropped, 10)}"
        note(f"dropped {len(dropped)} with no valid pose, at {at}")
    try:
        return Demonstration(
            poses,
            times,
            gripper,
            base,
            tool,
            name,
            tuple(dropped),
            times_are_seconds=True,
            objects=objects,
            wrenches=wrenches,
            start_joints=samples.start_joints,
        )
    except DemonstrationError as error:  # the caller names the file
        raise DemonstrationError(str(error).removeprefix(f"{name}: ")) from error


def _times(
    samples: Samples, kept: np.ndarray, options: ReadOptions, note: Callable[[str], None]
) -> Array | None:
    """Return the samples' seconds: by their stamps, or else by which rows were `kept`."""

    def place(index: int) -> str:
        return f"{samples.place_name} {samples.places[index]}"

    times, why_not = sample_times(samples.clocks, options, place)
    if times is None and options.sample_rate:
        return (np.flatnonzero(kept) - kept.argmax()) / options.sample_rate
    if why_not:
        note(why_not)
    return times


def _choose_frames(
    samples: Samples, valid: np.ndarray, options: ReadOptions
) -> tuple[tuple[str, str], np.ndarray]:
    """Return the one pair of frames that fits the options, and which samples are in it."""
    numbers = samples.frame_numbers
    pairs = [(frame_name(base), frame_name(tool)) for base, tool in samples.frames] or [("", "")]
    # A broken line may name any frame, or none.
    used = [] if numbers is None else np.unique(numbers[valid]).tolist()
    present = sorted({pairs[number] for number in used or [0]})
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
    return chosen.pop(), np.ones_like(valid) if numbers is None else ~np.isin(numbers, left_out)


def _describe(pair: tuple[str, str]) -> str:
    base, tool = pair
    return f"{repr(tool) if tool else 'poses'} in {repr(base) if base else 'an unnamed frame'}"


def _metres_per_unit(samples: Samples, asked: str) -> tuple[float, str]:
    """Return the positions' scale, or the likely one and what to ask."""
    if asked and samples.unit not in ("", asked):
        raise DemonstrationError(f"its header says {samples.unit}, but --unit says {asked}")
    # Percentiles, so that a tracker's glitch is not taken for another unit.
    positions = thinned(samples.poses[:, :3])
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
        return METRES[asked or samples.unit], ""
    too_large = distance > FARTHEST_METRES or extent > WIDEST_METRES
    if distance > FARTHEST_ROS_METRES if samples.place_name == "message" else too_large:
        # An arm's motions have a size of about 0.6 m: 60 cm, or 600 mm.
        size = np.sqrt(distance * max(extent, distance / 4))
        likely, other = ("mm", "cm") if size > np.sqrt(60 * 600) else ("cm", "mm")
        return METRES[likely], (
            f"its positions lie {distance:.4g} from the origin and span {extent:.4g}, so they are "
            f"probably in {UNIT_NAMES[likely]}; pass --unit {likely} (or {other}, or m)"
        )
    return 1.0, ""
