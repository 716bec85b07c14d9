"""Find recordings that are broken, wander, skip a part of the motion or are like no other."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from riem_lfd_ros.demonstrations.alignment import warp
from riem_lfd_ros.demonstrations.cleaning import BRIDGE_METRES, Segment, find_breaks
from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.demonstrations.findings import Finding, Level, quantity
from riem_lfd_ros.geometry.poses import Array, arc_lengths, interpolate, pose_distance, resample
from riem_lfd_ros.skill.arrays import Indices
from riem_lfd_ros.task.checks.wording import clock, dropping, moment, name_of, position
from riem_lfd_ros.task.cuts import Cut

STEP = 0.008  # metres between the poses that are compared
MOST_POSES = 400
COMPARED_RECORDINGS = 7
# A stretch is surplus as far as it is over this many times as long as its match in another
# recording, and longer than the straight line.
LONGER = 2.0
MOST_SURPLUS = 0.06  # metres; recordings guided by hand or teleoperated have up to 0.04
AT_AN_END = 0.05  # metres along the path
LIKENESS_POSES = 60
UNLIKE, UNLIKE_RATIO = 0.05, 2.5  # metres, and times what is usual among the others


class Surplus(NamedTuple):
    """Metres of needless path from pose `first` to `last`, matched to pose `other` of another."""

    metres: float
    first: int
    last: int
    other: int


class _Path:
    """An unbroken recording at even steps."""

    def __init__(self, segment: Segment) -> None:
        arc = arc_lengths(segment.poses)
        self.arc = np.linspace(0, arc[-1], min(MOST_POSES, 2 + int(arc[-1] / STEP)))
        self.poses = interpolate(self.arc, arc, segment.poses)
        self.samples = np.interp(self.arc, arc, segment.samples)
        self.demo = segment.demonstration

    def surplus(self, other: "_Path", own: Indices, theirs: Indices) -> Surplus:
        """Return the stretch with the most surplus, given the warped pairs."""
        gain = self.arc[own] - LONGER * other.arc[theirs]
        last = int(np.argmax(gain - np.minimum.accumulate(gain)))
        first = int(np.argmin(gain[: last + 1]))
        chord = pose_distance(self.poses[own[first]], self.poses[own[last]])
        metres = max(0.0, float(gain[last] - gain[first] - chord))
        return Surplus(metres, int(own[first]), int(own[last]), int(theirs[last]))

    def ends_of(self, stretch: Surplus) -> tuple[bool, bool]:
        """Tell whether a stretch touches the start, and whether the end."""
        to_go = self.arc[-1] - self.arc[stretch.last]
        return bool(self.arc[stretch.first] <= AT_AN_END), bool(to_go <= AT_AN_END)


def check_breaks(demos: Sequence[Demonstration], segments: list[Segment]) -> Iterator[Finding]:
    """Yield a fault for each recording that never moves, or is not learnt whole."""
    whole = {segment.demonstration for segment in segments if segment.whole}
    for demo in (demo for demo in demos if demo not in whole):
        name, cuts = name_of(demo), find_breaks(demo)
        mend = dropping([name] if whole else [])
        cut = max(cuts, key=lambda cut: cut.metres, default=None)
        if cut is None or cut.metres < BRIDGE_METRES:
            message = f"Redo {name}: the tool never moves."
            yield Finding("Motion", Level.FAULT, message, recordings=(name,), mend=mend)
            continue
        yield Finding(
            "Jump or gap",
            Level.FAULT,
            f"Redo {name}: a {'tracking jump' if cut.kind == 'jump' else 'gap'} at "
            f"{moment(demo, cut.index)} hides {quantity(cut.metres)} of its motion.",
            cut.metres,
            BRIDGE_METRES,
            recordings=(name,),
            position=position(demo, cut.index - 1),
            span=(clock(demo, cut.index - 1), clock(demo, cut.index)),
            mend=mend,
        )


def check_likeness(segments: list[Segment]) -> Iterator[Finding]:
    """Yield a fault for each unbroken recording that is like no other.

    Two that share another route agree with each other. Fewer than three cannot be judged.
    """
    if len(segments) < 3:
        return
    paths = np.stack([resample(segment.poses, LIKENESS_POSES) for segment in segments])
    apart = np.stack([pose_distance(paths, path).mean(axis=1) for path in paths])
    np.fill_diagonal(apart, np.inf)
    nearest = apart.min(axis=1)
    usual = np.array([np.median(np.delete(nearest, k)) for k in range(len(paths))])
    thresholds, check = np.maximum(UNLIKE, UNLIKE_RATIO * usual), "Distance from the most similar"
    for k in np.flatnonzero(nearest > thresholds):
        name = name_of(segments[k].demonstration)
        furthest = pose_distance(paths[k], paths[apart[k].argmin()]).argmax()
        yield Finding(
            check,
            Level.FAULT,
            f"{name} disagrees with the rest: on average it is {quantity(nearest[k])} from the "
            "most similar recording. Drop it, or add another like it.",
            nearest[k],
            thresholds[k],
            recordings=(name,),
            position=tuple(paths[k, furthest, :3]),
            mend=dropping([name]),
        )
    if (nearest <= thresholds).all():
        yield Finding(check, Level.PASS, "", nearest.max(), thresholds[nearest.argmax()])


def check_surplus(segments: dict[int, Segment], cuts: Sequence[Cut]) -> list[Finding]:
    """Return a fault for each unbroken recording, given by number, that wanders or skips a part."""
    paths = {k: _Path(segment) for k, segment in segments.items()}
    compared = np.random.default_rng(0).permutation(list(paths))[:COMPARED_RECORDINGS].tolist()
    faults, passed = [], []
    for k, path in paths.items():
        others = [paths[j] for j in compared if j != k]
        if not others:
            continue
        pairs = [(other, warp(path.poses, other.poses).T) for other in others]
        added = sorted(path.surplus(other, own, theirs) for other, (own, theirs) in pairs)
        skipped = sorted(
            stretch._replace(metres=stretch.metres * (not any(other.ends_of(stretch))))
            for other, (own, theirs) in pairs
            for stretch in [other.surplus(path, theirs, own)]
        )
        # More than half of the others must differ. Half will do at an end, where nobody skips.
        majority, half = (len(others) - 1) // 2, len(others) // 2
        stretch = added[half if any(path.ends_of(added[half])) else majority]
        if stretch.metres > MOST_SURPLUS:
            worked = [cut.samples[k] for cut in cuts[1:-1] if k in cut.samples]
            faults.append(_wanders(path, stretch, others, worked))
        elif len(others) > 1 and skipped[majority].metres > MOST_SURPLUS:
            faults.append(_skips(path, skipped[majority]))
        else:
            passed.append(stretch.metres)
    if passed and not faults:
        return [Finding("Surplus motion", Level.PASS, "", max(passed), MOST_SURPLUS)]
    return faults


def _wanders(path: _Path, stretch: Surplus, others: list[_Path], worked: list[int]) -> Finding:
    demo, name = path.demo, name_of(path.demo)
    first, last = path.samples[[stretch.first, stretch.last]]
    leading, trailing = path.ends_of(stretch)
    kept = None
    if leading and not trailing:
        last = path.samples[_cut(path, stretch.last, [other.poses[0] for other in others], -1)]
        first, kept = 0, (last, len(demo.poses) - 1)
    elif trailing and not leading:
        first = path.samples[_cut(path, stretch.first, [other.poses[-1] for other in others], 1)]
        last, kept = len(demo.poses) - 1, (0, first)
    mend, advice = dropping([name]), "Drop it, unless it shows another way on purpose."
    if kept is not None and all(kept[0] < sample < kept[1] for sample in worked):
        digits = 1 if demo.times is None else 100
        times = (f"{math.ceil(digits * clock(demo, sample)) / digits:.10g}" for sample in kept)
        mend, advice = (("--trim", name, *times),), "Trim that off."
    return Finding(
        "Surplus motion",
        Level.FAULT,
        f"From {moment(demo, first)} to {moment(demo, last)}, {name} wanders for "
        f"{quantity(stretch.metres)} where the other recordings do not. {advice}",
        stretch.metres,
        MOST_SURPLUS,
        recordings=(name,),
        position=position(demo, (first + last) / 2),
        span=(clock(demo, first), clock(demo, last)),
        mend=mend,
    )


def _cut(path: _Path, edge: int, ends: list[Array], outwards: int) -> int:
    """Return a pose by a stretch's inner edge that is near the others' ends, and keeps little."""
    along = outwards * (path.arc - path.arc[edge])
    apart = np.median([pose_distance(path.poses, end) for end in ends], axis=0)
    # Going outwards pays only while the path heads straight for those ends.
    return int(np.argmin(np.where(along >= -AT_AN_END, apart + along / LONGER, np.inf)))


def _skips(path: _Path, stretch: Surplus) -> Finding:
    demo, name, sample = path.demo, name_of(path.demo), path.samples[stretch.other]
    return Finding(
        "Skipped motion",
        Level.FAULT,
        f"At {moment(demo, sample)}, {name} skips {quantity(stretch.metres)} of motion that most "
        "recordings have. Drop it, unless it shows another way on purpose.",
        stretch.metres,
        MOST_SURPLUS,
        recordings=(name,),
        position=position(demo, sample),
        span=(clock(demo, sample),) * 2,
        mend=dropping([name]),
    )
