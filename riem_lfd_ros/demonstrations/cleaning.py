"""Turn a recording into segments: evenly spaced poses with no jump, pause or repeat in them."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter

from riem_lfd_ros.compiled import kernel
from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.geometry.poses import (
    METRES_PER_RADIAN,
    Array,
    arc_lengths,
    continuous,
    interpolate,
    pose_distance,
)

JUMP_METRES = 0.04
JUMP_RATIO = 5.0  # times the steps around it
GAP_SECONDS = 0.5
GAP_RATIO = 10.0  # times the usual period
BRIDGE_METRES = 0.02  # a break shorter than this hides no motion
PAUSE_SECONDS = 0.5
PAUSE_METRES = 0.005
STILL_METRES = 0.001
SHORTEST_SEGMENT = 0.005
SPACING = 0.006
FEWEST_STEPS = 24
SLOWEST_SHARE = 0.25  # of a segment's median speed: slower than this is hesitation, not pace


class Break(NamedTuple):
    """The step into sample `index`, which is a tracking jump or a gap in time."""

    index: int  # type: ignore[assignment]
    kind: Literal["jump", "gap"]
    metres: float
    seconds: float


class Pause(NamedTuple):
    """A standstill of `seconds` from sample `index` up to, but without, sample `end`."""

    index: int  # type: ignore[assignment]
    seconds: float
    end: int


@dataclass(frozen=True, eq=False)
class Segment:
    """An unbroken part of a recording.

    Attributes:
        poses: (N, 7), evenly spaced in pose distance.
        slowness: (N,) seconds per metre of pose distance, with pauses left out; 0 with no times.
        samples: (N,) where each pose lies in the recording, as a fractional sample number.
        demonstration: The recording.
        whole: Whether it is all of the recording.
    """

    poses: Array
    slowness: Array
    samples: Array
    demonstration: Demonstration
    whole: bool


def find_breaks(demo: Demonstration) -> list[Break]:
    """Return the jumps and gaps. One that spans `BRIDGE_METRES` or more is never learnt."""
    metres = pose_distance(demo.poses[1:], demo.poses[:-1])
    seconds = np.zeros(len(metres)) if demo.times is None else np.diff(demo.times)
    period = np.median(seconds[seconds > 0]) if seconds.any() else 0.0
    gaps = seconds > max(GAP_SECONDS, GAP_RATIO * period)

    moving = np.flatnonzero(metres > 1e-9)
    jumps = np.zeros(len(metres), dtype=bool)
    if len(moving):
        usual = median_filter(metres[moving], size=11, mode="mirror")
        jumps[moving] = metres[moving] > np.maximum(JUMP_METRES, JUMP_RATIO * usual)
    return [
        Break(int(k) + 1, "gap" if gaps[k] else "jump", float(metres[k]), float(seconds[k]))
        for k in np.flatnonzero(gaps | jumps)
    ]


@kernel
def _run_starts(poses: Array, radius: float) -> np.ndarray:
    """Split poses into runs that stay within `radius` of their own mean; end with their count."""
    starts = np.zeros(len(poses) + 1, dtype=np.int64)
    mean, runs = poses[0].copy(), 1
    for i in range(1, len(poses)):
        square = 0.0
        for k in range(7):
            square += ((poses[i, k] - mean[k]) * (1.0 if k < 3 else 2 * METRES_PER_RADIAN)) ** 2
        if square > radius**2:
            starts[runs] = i
            runs += 1
        for k in range(7):
            mean[k] += (poses[i, k] - mean[k]) / (i - starts[runs - 1] + 1)
    starts[runs] = len(poses)
    return starts[: runs + 1]


def find_pauses(demo: Demonstration) -> list[Pause]:
    """Return the standstills of `PAUSE_SECONDS` or more; none where there are no times."""
    if demo.times is None:
        return []
    poses, times = continuous(demo.poses), demo.times
    starts = _run_starts(poses, PAUSE_METRES)
    seconds = times[starts[1:] - 1] - times[starts[:-1]]
    pauses = []
    for run in np.flatnonzero(seconds >= PAUSE_SECONDS):
        inside = poses[starts[run] : starts[run + 1]]
        off = pose_distance(inside, np.median(inside, axis=0))
        # Slow, steady motion also fills a run, but its two halves lie apart.
        middle = np.array_split(inside, 4)[1:3] if len(inside) >= 4 else [inside, inside]
        drift = pose_distance(middle[0].mean(0), middle[1].mean(0))
        still = starts[run] + np.flatnonzero(off <= max(STILL_METRES, 2 * np.median(off)))
        length = float(times[still[-1]] - times[still[0]])
        if length >= PAUSE_SECONDS and drift < 1.5 * STILL_METRES:
            pauses.append(Pause(int(still[0]), length, int(still[-1]) + 1))
    return pauses


def _unbroken_parts(demo: Demonstration, breaks: list[Break]) -> list[np.ndarray]:
    """Return runs of sample numbers, without what lies between a jump and the jump back."""
    cuts = [cut for cut in breaks if cut.metres >= BRIDGE_METRES]
    kept = np.ones(len(demo.poses), dtype=bool)
    for out, back in pairwise(cuts):
        if out.kind == back.kind == "jump" and kept[out.index - 1]:
            offsets = [demo.poses[c.index, :3] - demo.poses[c.index - 1, :3] for c in (out, back)]
            if np.linalg.norm(sum(offsets)) < 0.5 * out.metres:
                kept[out.index : back.index] = False
    samples = np.flatnonzero(kept)
    steps = pose_distance(demo.poses[samples[1:]], demo.poses[samples[:-1]])
    broken = np.isin(samples[1:], [cut.index for cut in cuts]) & (steps >= BRIDGE_METRES)
    return np.split(samples, np.flatnonzero(broken) + 1)


def _slowness(demo: Demonstration, samples: Array, spacing: float, idle: Array) -> Array:
    """Return seconds per metre at each of a segment's poses, from the stamps that are valid."""
    if demo.times is None:
        return np.zeros(len(samples))
    # Rows that share a stamp are spread up to the next one.
    fresh = np.flatnonzero(np.r_[True, np.diff(demo.times) > 0])
    clock = (demo.times - np.cumsum(idle))[fresh]
    steps = np.diff(np.interp(samples, fresh, clock)) / spacing
    if not (steps > 0).any():
        return np.zeros(len(samples))
    usual = np.median(steps[steps > 0])
    steps = np.where(steps > 0.1 * usual, np.minimum(steps, usual / SLOWEST_SHARE), usual)
    steps = gaussian_filter1d(steps, 1.5, mode="nearest")
    return np.r_[steps[0], (steps[1:] + steps[:-1]) / 2, steps[-1]]


def _thinned(poses: Array, samples: np.ndarray) -> tuple[Array, Array]:
    """Average runs of nearby samples, so that noise and standing still add no length."""
    extent = pose_distance(poses, poses[0]).max()
    second = np.linalg.norm(np.diff(poses[:, :3], 2, axis=0), axis=1)
    noise = np.median(second) if len(second) else 0.0
    starts = _run_starts(poses, min(max(1.5 * STILL_METRES, noise), PAUSE_METRES, extent / 20))
    counts = np.diff(starts)[:, None]
    means = np.add.reduceat(np.c_[poses, samples], starts[:-1]) / counts
    return continuous(np.r_[poses[:1], means[:, :7], poses[-1:]]), np.r_[
        samples[0], means[:, 7], samples[-1]
    ]


def clean(demo: Demonstration) -> list[Segment]:
    """Return the segments of a recording; none if it never moves."""
    breaks = find_breaks(demo)
    idle = np.zeros(len(demo.poses))
    if demo.times is not None:
        steps = np.r_[0.0, np.diff(demo.times)]
        for gap in breaks:
            idle[gap.index] = gap.seconds
        for pause in find_pauses(demo):
            idle[pause.index + 1 : pause.end] = steps[pause.index + 1 : pause.end]

    parts, segments = _unbroken_parts(demo, breaks), []
    for part in parts:
        poses = continuous(demo.poses[part])
        if pose_distance(poses, poses[0]).max() < SHORTEST_SEGMENT:
            continue
        # q and −q must give the very same segment.
        poses[:, 3:] *= np.sign(poses[0, 3 + np.abs(poses[0, 3:]).argmax()])
        poses, samples = _thinned(poses, part)
        arc = arc_lengths(poses)
        at = np.linspace(0, arc[-1], max(FEWEST_STEPS, round(arc[-1] / SPACING)) + 1)
        samples = np.interp(at, arc, samples)
        slowness = _slowness(demo, samples, at[1], idle)
        segments.append(
            Segment(interpolate(at, arc, poses), slowness, samples, demo, len(parts) == 1)
        )
    return segments
