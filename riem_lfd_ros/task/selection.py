"""Decide which parts of the recordings are learnt."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import count
from pathlib import PurePath

import numpy as np

from riem_lfd_ros.demonstrations.cleaning import (
    BRIDGE_METRES,
    SHORTEST_SEGMENT,
    Segment,
    clean,
    find_breaks,
)
from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.geometry.poses import UNIT_TOLERANCE, arc_lengths, pose_distance

MOST_DEMONSTRATIONS = 500
LONGEST_SEGMENT, LONGEST_TOTAL = 30.0, 250.0  # metres of pose distance
MOST_SEGMENTS = 1000
FURTHEST_POSITION = 1000.0


def _check(demo: object) -> None:
    """Refuse what no reader would give, since users also build demonstrations by hand."""
    if not isinstance(demo, Demonstration):
        raise DemonstrationError(f"train takes what load_demonstrations returns, got {demo!r:.60}")
    poses = demo.poses
    if not (
        isinstance(poses, np.ndarray) and poses.ndim == 2 and poses.shape[1] == 7 and len(poses)
    ):
        raise DemonstrationError(f"{demo.name}: the poses must be an (N, 7) array")
    is_unit = np.abs(np.linalg.norm(poses[:, 3:], axis=1) - 1) < UNIT_TOLERANCE
    if not (is_unit.all() and (np.abs(poses) < FURTHEST_POSITION).all()):
        raise DemonstrationError(
            f"{demo.name}: each pose needs a unit quaternion and a position within "
            f"{FURTHEST_POSITION:.0f} m"
        )
    for label, column in (("time", demo.times), ("gripper width", demo.gripper)):
        if column is not None and not (
            np.shape(column) == (len(poses),) and np.isfinite(column).all()
        ):
            raise DemonstrationError(f"{demo.name}: each pose needs one finite {label}")
    if demo.times is not None and (np.diff(demo.times) < 0).any():
        raise DemonstrationError(f"{demo.name}: the times must not fall")


def named_copies(demonstrations: Sequence[Demonstration]) -> Sequence[Demonstration]:
    """Return copies whose file names differ."""
    paths = [PurePath(demo.name) for demo in demonstrations]
    taken, seen, copies = {path.name for path in paths}, set(), []
    for demo, path in zip(demonstrations, paths, strict=True):
        copies.append(deepcopy(demo))
        if path.name in seen:
            names = (f"{path.stem}_{number}{path.suffix}" for number in count(2))
            taken.add(name := next(name for name in names if name not in taken))
            copies[-1] = replace(copies[-1], name=str(path.parent / name))
        seen.add(path.name)
    return copies


def _segments(demo: Demonstration) -> list[Segment]:
    segments = clean(demo)
    if not segments:
        raise DemonstrationError(
            f"{demo.name}: the tool never moves by {SHORTEST_SEGMENT * 1e3:.0f} mm without a jump"
        )
    length = sum(arc_lengths(segment.poses)[-1] for segment in segments)
    if length > LONGEST_SEGMENT:
        raise DemonstrationError(
            f"{demo.name}: the tool travels {length:.0f} m; the limit is {LONGEST_SEGMENT:.0f} m"
        )
    return segments


def _is_displaced(segment: Segment, sound: list[Segment], radius: float) -> bool:
    """Return whether a part beside a tracking jump lies where no unbroken recording goes."""
    jumps = (cut for cut in find_breaks(segment.demonstration) if cut.metres >= BRIDGE_METRES)
    if not sound or not any(cut.kind == "jump" for cut in jumps):
        return False
    probes = segment.poses[:: 1 + len(segment.poses) // 20, None]
    apart = np.min([pose_distance(probes, other.poses).min(1) for other in sound], axis=0)
    return bool(np.median(apart) > radius)


def check_demonstrations(demonstrations: Sequence[Demonstration]) -> None:
    """Raise `DemonstrationError` unless this is a list of sound recordings, and not too many."""
    if not (
        isinstance(demonstrations, Sequence) and 0 < len(demonstrations) <= MOST_DEMONSTRATIONS
    ):
        raise DemonstrationError(f"train takes a list of 1 to {MOST_DEMONSTRATIONS} demonstrations")
    for demo in demonstrations:
        _check(demo)


def select_segments(demonstrations: Sequence[Demonstration], radius: float) -> list[Segment]:
    """Return the segments to learn from, or raise `DemonstrationError`."""
    check_demonstrations(demonstrations)
    segments = [segment for demo in demonstrations for segment in _segments(demo)]
    total = sum(arc_lengths(segment.poses)[-1] for segment in segments)
    if total > LONGEST_TOTAL or len(segments) > MOST_SEGMENTS:
        raise DemonstrationError(
            f"the recordings hold {total:.0f} m of motion in {len(segments)} unbroken parts; the "
            f"limits are {LONGEST_TOTAL:.0f} m and {MOST_SEGMENTS} parts"
        )
    sound = [segment for segment in segments if segment.whole]
    return [
        segment
        for segment in segments
        if segment.whole or not _is_displaced(segment, sound, radius)
    ]
