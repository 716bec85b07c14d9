"""Follow a chain of TF links through a recording."""

from array import array
from collections import defaultdict
from functools import reduce
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from riem_lfd_ros.demonstrations.timing import usual_step
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import Array, continuous, interpolate, pose_distance
from riem_lfd_ros.geometry.transforms import compose, invert, message_pose, message_seconds
from riem_lfd_ros.importers.options import MAX_SAMPLES, ReadOptions
from riem_lfd_ros.importers.samples import Samples, refuse_mostly_invalid, valid_poses
from riem_lfd_ros.importers.stamps import Clock, check_order, valid_stamps
from riem_lfd_ros.text import frame_name, listed

MAX_TRANSFORMS = 10 * MAX_SAMPLES
SILENT_SECONDS, SILENT_PERIODS = 0.5, 10
STATIC_TOLERANCE = 1e-6  # pose distance


class Link(NamedTuple):
    """The valid poses of a frame in its parent; a fixed link has one pose."""

    stamps: Array
    poses: Array
    received: Array
    messages: Array
    invalid_messages: Array


class TfTree:
    """The transforms of a bag, by child frame."""

    def __init__(self) -> None:
        self._rows: dict[str, array[float]] = defaultdict(lambda: array("d"))
        self._parents: dict[str, set[str]] = defaultdict(set)
        self._moving: set[str] = set()
        self._links: dict[str, Link] = {}
        self._count = 0

    def add(self, message: Any, number: int, received: float, static: bool) -> None:
        """Take in a `TFMessage`."""
        self._count += len(message.transforms)
        if self._count > MAX_TRANSFORMS:
            raise DemonstrationError(f"it has more than the limit of {MAX_TRANSFORMS:,} transforms")
        for link in message.transforms:
            child = frame_name(link.child_frame_id)
            self._parents[child].add(frame_name(link.header.frame_id))
            self._rows[child].extend((number, received, message_seconds(link), *message_pose(link)))
            if not static:
                self._moving.add(child)

    def frames(self) -> list[str]:
        """Return every frame's name."""
        return sorted({*self._parents, *(p for ps in self._parents.values() for p in ps)})

    def samples(self, options: ReadOptions, objects: set[str]) -> tuple[Samples, Array]:
        """Return the tool's poses in the base at each stamp of a link, and when they arrived.

        The frames of `objects` are not taken for the tool.
        """
        self._check_known(options.base_frame, options.tool_frame)
        tool = options.tool_frame or self._only_tool(objects)
        base = options.base_frame or self._ancestry(tool)[-1]
        links = {frame: self._link(frame) for frame in chain(*self._between(base, tool))}
        moving = [link for link in links.values() if len(link.stamps) > 1]
        if not moving:
            raise DemonstrationError(f"TF holds no motion of {tool!r} in {base!r}")
        stamps = _shared_stamps(moving)
        poses = self._chained(base, tool, stamps)
        busiest = max(moving, key=lambda link: len(link.stamps))
        places = np.interp(stamps, busiest.stamps, busiest.messages)
        received = np.interp(stamps, busiest.stamps, busiest.received)
        # Each message with an invalid link becomes an invalid sample, to be counted.
        invalid = np.unique(np.concatenate([link.invalid_messages for link in links.values()]))
        missing = np.full(len(invalid), np.nan)
        samples = Samples(
            np.r_[poses, np.full((len(invalid), 7), np.nan)],
            np.r_[places, invalid].astype(int),
            [Clock(np.r_[stamps, missing], "s")],
            [(base, tool)],
        )
        return samples, np.r_[received, missing]

    def sightings(self, base: str, frame: str) -> Array | None:
        """Return the stamps of the first link from `frame` towards `base` that is not static."""
        up, down = self._between(base, frame)
        return next((self._link(f).stamps for f in down + up[::-1] if f in self._moving), None)

    def poses_at(self, base: str, frame: str, stamps: Array) -> Array:
        """Return (N, 7) poses of `frame` in `base`, with NaN where a link is silent."""
        poses = self._chained(base, frame, stamps)
        for link in map(self._link, self._moving.intersection(chain(*self._between(base, frame)))):
            # A link that never changes holds, however seldom it is sent.
            if pose_distance(link.poses, link.poses[0]).max() > STATIC_TOLERANCE:
                poses[~_is_heard(link, stamps)] = np.nan
        return poses

    def _chained(self, base: str, frame: str, stamps: Array) -> Array:
        def poses_of(child: str) -> Array:
            return interpolate(stamps, self._link(child).stamps, self._link(child).poses)

        up, down = self._between(base, frame)
        steps = [*map(invert, map(poses_of, up)), *map(poses_of, down[::-1])]
        return reduce(compose, steps) if steps else np.tile(np.eye(7)[-1], (len(stamps), 1))

    def _between(self, base: str, frame: str) -> tuple[list[str], list[str]]:
        """Return the frames from `base` and from `frame` up to the ancestor that they share."""
        self._check_known(base, frame)
        up, down = self._ancestry(base), self._ancestry(frame)
        if up[-1] != down[-1]:
            raise DemonstrationError(
                f"TF does not join {base!r} and {frame!r}: "
                f"their roots are {up[-1]!r} and {down[-1]!r}{self._static_advice()}"
            )
        return [f for f in up if f not in down], [f for f in down if f not in up]

    def _check_known(self, *frames: str) -> None:
        for frame in filter(None, frames):
            if frame not in self.frames():
                known = listed(self.frames(), 100) or "none"
                raise DemonstrationError(
                    f"TF has no frame {frame!r}; it has {known}{self._static_advice()}"
                )

    def _static_advice(self) -> str:
        if self._parents.keys() - self._moving:
            return ""
        return ". The bag has no /tf_static, which holds the fixed frames: record that topic too"

    def _only_tool(self, objects: set[str]) -> str:
        own = {child: names for child, names in self._parents.items() if child not in objects}
        leaves = sorted(set(own).difference(*own.values()))
        tools = [leaf for leaf in leaves if self._moving.intersection(self._ancestry(leaf))]
        if len(tools) != 1:
            raise DemonstrationError(
                f"choose with --base-frame and --tool-frame from {listed(self.frames(), 100)}"
            )
        return tools[0]

    def _ancestry(self, frame: str) -> list[str]:
        """Return a frame, its parent, and so on up to the root."""
        frames = [frame]
        while parents := self._parents.get(frames[-1]):
            if len(parents) > 1:
                raise DemonstrationError(
                    f"TF gives {frames[-1]!r} several parents: {listed(sorted(parents))}"
                )
            (parent,) = parents
            if parent in frames:
                raise DemonstrationError(f"TF has a loop through {listed(frames)}")
            frames.append(parent)
        return frames

    def _link(self, frame: str) -> Link:
        if frame not in self._links:
            self._links[frame] = self._read_link(frame)
        return self._links[frame]

    def _read_link(self, frame: str) -> Link:
        rows = np.frombuffer(self._rows[frame]).reshape(-1, 10)
        refuse_mostly_invalid(rows[:, 3:], rows[:, 0].astype(int), "message")
        valid = valid_poses(rows[:, 3:])
        invalid, rows = rows[~valid, 0], rows[valid]
        rows[:, 3:] = continuous(rows[:, 3:])
        if frame not in self._moving:
            if pose_distance(rows[:, 3:], rows[0, 3:]).max() > STATIC_TOLERANCE:
                raise DemonstrationError(f"the static transform of {frame!r} changes in it")
            rows = rows[:1]
        if np.ptp(rows[:, 2]) == 0 and (
            len(rows) > 1 or not rows[0, 2]
        ):  # its publisher set no stamps
            rows[:, 2] = rows[:, 1]
        rows = rows[valid_stamps(rows[:, 2])]
        check_order(rows[:, 2], lambda index: f"message {rows[index, 0]:.0f}")
        rows = rows[np.unique(rows[:, 2], return_index=True)[1]]
        return Link(rows[:, 2], rows[:, 3:], rows[:, 1], rows[:, 0], invalid)


def _is_heard(link: Link, stamps: Array) -> np.ndarray:
    """Return which `stamps` are the link's own, or lie between two with no silence."""
    after = np.searchsorted(link.stamps, stamps)
    silence = np.diff(np.r_[-np.inf, link.stamps, np.inf])[after]
    longest = max(SILENT_SECONDS, SILENT_PERIODS * usual_step(link.stamps))
    return (np.r_[link.stamps, np.inf][after] == stamps) | (silence <= longest)


def _shared_stamps(links: list[Link]) -> Array:
    """Return the links' stamps at which all are known: no motion is made up across a silence."""
    stamps = np.unique(np.concatenate([link.stamps for link in links]))
    for link in links:
        stamps = stamps[_is_heard(link, stamps)]
    if len(stamps) < 2:
        raise DemonstrationError(
            "the links of its TF chain share no span of time; their clocks may differ"
        )
    return stamps
