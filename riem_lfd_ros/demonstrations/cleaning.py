"""Turn a recording into segments: polylines with no jump, pause or repeat in them."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d, median_filter

from riem_lfd_ros.demonstrations.alignment import in_metres
from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.demonstrations.thinning import run_starts, thinned
from riem_lfd_ros.geometry.poses import Array, arc_lengths, continuous, pose_distance

JUMP_METRES = 0.04
JUMP_RATIO = 5.0  # times the steps around it
GAP_SECONDS = 0.5
GAP_RATIO = 10.0  # times the usual period
BRIDGE_METRES = 0.02  # a break shorter than this hides no motion
PAUSE_SECONDS = 0.5
PAUSE_METRES = 0.005
STILL_METRES = 0.001
SHORTEST_SEGMENT = 0.005
# A stalled tracker moves by less than this share of the steps around it, for at most these seconds.
STALLED_SHARE, LONGEST_STALL = 0.1, 0.5
CATCH_UP_RATIO = 2.0  # the most between its leap and what the tool would have travelled meanwhile
STALL_FLANK = 4  # samples on each side, which shape the bridge
PACE_STEP, PACE_SMOOTHING = 0.003, 0.004
# Slower than both this share of the median speed and this many m/s is hesitation, not pace.
SLOWEST_SHARE, SLOWEST_SPEED = 0.25, 0.01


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
        poses: (N, 7), at most 6 mm apart and nearer where the path bends.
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

    def index_of(self, sample: int) -> int:
        """Return which of its poses is nearest to a sample of the recording."""
        after = int(np.clip(np.searchsorted(self.samples, sample), 1, len(self.samples) - 1))
        apart = pose_distance(self.poses[after - 1 : after + 1], self.demonstration.poses[sample])
        return after - 1 + int(apart.argmin())


def bridged(demo: Demonstration) -> Array:
    """Return the poses, filled in wherever the tracker froze for a moment and then caught up."""
    poses = continuous(demo.poses)
    steps, frozen = pose_distance(poses[1:], poses[:-1]), np.zeros(len(poses), dtype=bool)
    # The usual step is a mean of several, since a tracker may also repeat single poses.
    sums = np.convolve(np.r_[steps, 0.0], np.ones(STALL_FLANK))
    before, after = sums[: len(steps)] / STALL_FLANK, sums[STALL_FLANK:] / STALL_FLANK
    leaps = (steps[1:] > 1.5 * after[1:]) & (steps[:-1] < STALLED_SHARE * after[1:])
    for leap in 1 + np.flatnonzero(leaps & (steps[1:] > STILL_METRES)):
        first = leap
        while first > 0 and steps[first - 1] < STALLED_SHARE * after[leap]:
            first -= 1
        seconds = 0.0 if demo.times is None else demo.times[leap] - demo.times[first]
        travelled = (leap + 1 - first) * (before[first - 1] + after[leap]) / 2
        catches_up = travelled / CATCH_UP_RATIO < steps[leap] < travelled * CATCH_UP_RATIO
        if first > 0 and seconds <= LONGEST_STALL and catches_up:
            frozen[first + 1 : leap + 1] = True
    for first, end in np.flatnonzero(np.diff(np.r_[frozen, False])).reshape(-1, 2) + 1:
        around = np.arange(max(first - STALL_FLANK, 0), min(end + STALL_FLANK, len(poses)))
        known = around[~frozen[around]]
        poses[first:end] = CubicSpline(known, poses[known])(np.arange(first, end))
    return continuous(poses) if frozen.any() else poses


def find_breaks(demo: Demonstration) -> list[Break]:
    """Return the jumps and gaps. One that spans `BRIDGE_METRES` or more is never learnt."""
    poses = bridged(demo)
    metres = pose_distance(poses[1:], poses[:-1])
    seconds = np.zeros(len(metres)) if demo.times is None else np.diff(demo.times)
    period = np.median(seconds[seconds > 0]) if seconds.any() else 0.0
    gaps = seconds > max(GAP_SECONDS, GAP_RATIO * period)

    moving = np.flatnonzero(metres > 1e-9)
    jumps = np.zeros(len(metres), dtype=bool)
    if len(moving):
        usual = median_filter(metres[moving], size=11, mode="mirror")
        # A stalled tracker may also send nothing, while the tool travels on.
        periods = seconds[moving] / period if period else 1.0
        ratio = np.maximum(JUMP_RATIO, CATCH_UP_RATIO * periods)
        jumps[moving] = metres[moving] > np.maximum(JUMP_METRES, ratio * usual)
    return [
        Break(int(k) + 1, "gap" if gaps[k] else "jump", float(metres[k]), float(seconds[k]))
        for k in np.flatnonzero(gaps | jumps)
    ]


def find_pauses(demo: Demonstration) -> list[Pause]:
    """Return the standstills of `PAUSE_SECONDS` or more; none where there are no times."""
    if demo.times is None:
        return []
    poses, times = continuous(demo.poses), demo.times
    starts = run_starts(in_metres(poses), PAUSE_METRES)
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


def _slowness(demo: Demonstration, samples: Array, arc: Array, idle: Array) -> Array:
    """Return seconds per metre at each of a segment's poses, from the stamps that are valid."""
    if demo.times is None:
        return np.zeros(len(samples))
    # Rows that share a stamp are spread up to the next one.
    fresh = np.flatnonzero(np.r_[True, np.diff(demo.times) > 0])
    clock = (demo.times - np.cumsum(idle))[fresh]
    at = np.linspace(0, arc[-1], int(arc[-1] / PACE_STEP) + 3)
    steps = np.diff(np.interp(np.interp(at, arc, samples), fresh, clock)) / at[1]
    if not (steps > 0).any():
        return np.zeros(len(samples))
    usual = np.median(steps[steps > 0])
    slowest = max(usual / SLOWEST_SHARE, 1 / SLOWEST_SPEED)
    steps = np.where(steps > 0.1 * usual, np.minimum(steps, slowest), usual)
    steps = gaussian_filter1d(steps, PACE_SMOOTHING / at[1], mode="nearest")
    return np.interp(arc, at[1:] - at[1] / 2, steps)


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

    parts, segments, recorded = _unbroken_parts(demo, breaks), [], bridged(demo)
    for part in parts:
        poses = continuous(recorded[part])
        if pose_distance(poses, poses[0]).max() < SHORTEST_SEGMENT:
            continue
        # q and −q must give the very same segment.
        poses[:, 3:] *= np.sign(poses[0, 3 + np.abs(poses[0, 3:]).argmax()])
        poses, samples = thinned(poses, part.astype(float))
        slowness = _slowness(demo, samples, arc_lengths(poses), idle)
        segments.append(Segment(poses, slowness, samples, demo, len(parts) == 1))
    return segments
