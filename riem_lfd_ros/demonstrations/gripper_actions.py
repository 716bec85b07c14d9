"""Find where one recording closes and opens the gripper."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter, minimum_filter1d

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.geometry.poses import Array

LEAST_TRAVEL = 0.002  # metres; also `NOISE_SIGMAS` times the width's noise
NOISE_SIGMAS = 8.0
SETTLED = 0.001  # metres within which the fingers stand still
SETTLED_SECONDS = 0.4
SETTLED_SHARE = 0.025  # of the samples, where there are no times
FULLY_CLOSED = 0.0015  # metres; nothing lies between such fingers, so the width is a command
SMALL_SHARE = 0.3  # of a recording's range: a load can push the fingers this far


class Grip(NamedTuple):
    """The closing fingers came to rest at `sample`, `width` metres apart."""

    sample: int
    width: float


class GripperAction(NamedTuple):
    """A change of the gripper's width.

    Attributes:
        sample: Where the fingers finished closing, or began to open.
        closes: Whether they close.
        width: Metres afterwards. A closing to 0.0 is a command, on something of unknown width.
        width_before: Metres before.
        grips: Each rest of a closing, widest first. There are several where the fingers were
            narrowed on the way to the object, or closed further because it slipped out.
        begin: Where the fingers began to move.
    """

    sample: int
    closes: bool
    width: float
    width_before: float
    grips: tuple[Grip, ...] = ()
    begin: int = 0


def find_gripper_actions(demo: Demonstration) -> list[GripperAction]:
    """Return a recording's closings and openings, which alternate; none with no gripper."""
    if demo.gripper is None or len(demo.gripper) < 3:
        return []
    fingers = _Fingers(demo.gripper, demo.times)
    extremes = fingers.extremes()
    bounds = [*fingers.halves(extremes), len(fingers.widths)]
    actions: list[GripperAction] = []
    for k, (first, last) in enumerate(pairwise(extremes)):
        before = actions[-1].width if actions else fingers.first_width(first, last, bounds[0])
        closes = fingers.widths[last] < fingers.widths[first]
        find = fingers.closing if closes else fingers.opening
        actions.append(find(first, last, bounds[k], bounds[k + 1])._replace(width_before=before))
    return actions


class _Fingers:
    """The recorded widths, with what tells motion from noise in them."""

    def __init__(self, widths: Array, times: Array | None) -> None:
        self.widths = median_filter(widths, size=3, mode="nearest")
        # White noise of σ has second differences with a median size of 1.65 σ.
        self.noise = float(np.median(np.abs(np.diff(widths, 2)))) / 1.65
        self.least = max(LEAST_TRAVEL, NOISE_SIGMAS * self.noise)
        seconds = 0.0 if times is None else float(np.ptp(times))
        share = SETTLED_SECONDS / seconds if seconds else SETTLED_SHARE
        self.window = max(3, round(min(share, 0.2) * len(widths)))
        self.sway = maximum_filter1d(self.widths, self.window, mode="nearest")
        self.sway -= minimum_filter1d(self.widths, self.window, mode="nearest")

    def travel(self, first: int, last: int) -> float:
        return float(abs(self.widths[last] - self.widths[first]))

    def tolerance(self, first: int, last: int) -> float:
        return max(min(SETTLED, self.travel(first, last) / 8), 4 * self.noise)

    def extremes(self) -> list[int]:
        """Return the samples at which the fingers are furthest open or closed, in turn."""
        extremes = zigzag(self.widths, self.least)
        small = SMALL_SHARE * np.ptp(self.widths)
        while True:
            bounds = [0, *self.halves(extremes), len(self.widths)]
            # Commanded fingers rest before and after a move. Pushed ones do not.
            rests = [
                np.mean(np.abs(self.widths[first:end] - self.widths[extreme]) <= self.least / 2)
                > 0.6
                and end - first >= self.window
                for extreme, (first, end) in zip(extremes, pairwise(bounds), strict=True)
            ]
            pushes = [
                (travel, k)
                for k, pair in enumerate(pairwise(extremes))
                if (travel := self.travel(*pair)) < small and not (rests[k] and rests[k + 1])
            ]
            if not pushes:
                return extremes
            k = min(pushes)[1]
            if k == 0:
                del extremes[0]
            elif k == len(extremes) - 2:
                del extremes[-1]
            else:
                del extremes[k : k + 2]

    def halves(self, extremes: list[int]) -> list[int]:
        """Return the sample at which each move between two extremes is half done."""
        halves = []
        for first, last in pairwise(extremes):
            part = self.widths[first : last + 1]
            halves.append(first + int(np.argmax((part - part[0]) / (part[-1] - part[0]) >= 0.5)))
        return halves

    def rests(self, first: int, end: int, tolerance: float) -> list[tuple[int, float]]:
        """Return the first sample and the width of each standstill between two samples."""
        still = np.r_[False, self.sway[first:end] <= tolerance, False]
        runs = first + np.flatnonzero(np.diff(still)).reshape(-1, 2)
        return [(int(a), float(np.median(self.widths[a:b]))) for a, b in runs]

    def first_width(self, first: int, last: int, half: int) -> float:
        rests = self.rests(first, half, self.tolerance(first, last))
        return rests[0][1] if rests else float(self.widths[first])

    def closing(self, first: int, last: int, half: int, end: int) -> GripperAction:
        tolerance, grips = self.tolerance(first, last), list[Grip]()
        is_open = self.widths[first : half + 1] >= self.widths[first] - self.least
        begin = first + int(np.flatnonzero(is_open)[-1])
        step = max(self.least, self.travel(first, last) / 8)
        narrower = self.widths[first] - SMALL_SHARE * self.travel(first, last)
        for sample, width in self.rests(first, end, tolerance):
            if width < narrower:
                grips.append(self._grip(first, sample, width, tolerance))
                first, narrower = sample, width - step
        if not grips or grips[-1].sample < half:
            grips.append(self._grip(first, last, float(self.widths[last]), tolerance))
        sample, width = grips[-1]
        return GripperAction(sample, True, width, 0.0, tuple(grips), min(begin, sample))

    def _grip(self, first: int, last: int, width: float, tolerance: float) -> Grip:
        sample = first + int(np.argmax(self.widths[first : last + 1] < width + tolerance))
        return Grip(sample, width if width > FULLY_CLOSED else 0.0)

    def opening(self, first: int, last: int, half: int, end: int) -> GripperAction:
        tolerance, widths = self.tolerance(first, last), self.widths
        part, sway = widths[first : half + 1], self.sway[first : half + 1]
        quick = sway >= max(min(self.least, sway[-1] / 4), 4 * self.noise)
        crept = np.ptp(np.cumsum(np.where(quick, 0.0, np.diff(part, prepend=part[0]))))
        pushed = max(crept, (np.maximum.accumulate(part) - part).max()) > 2 * tolerance
        # Fingers that a load pushes about let go in their last rise; steady ones in their first.
        rise = int(np.flatnonzero(~quick).max(initial=0)) if pushed and quick[-1] else 0
        closed = part[rise:].min() if rise else np.median(part[: np.argmax(quick) + 1])
        sample = first + int(np.flatnonzero(part < closed + tolerance)[-1])
        rests = [width for _, width in self.rests(half, end, tolerance)]
        return GripperAction(
            sample, False, max(rests, default=float(widths[last])), 0.0, (), sample
        )


def zigzag(values: Array, least: float) -> list[int]:
    """Return the alternating minima and maxima that differ by `least` or more."""
    changes = np.flatnonzero(np.r_[True, np.diff(values) != 0])
    extremes, direction = [0], 0.0
    for sample, value in zip(changes.tolist(), values[changes].tolist(), strict=True):
        travel = value - values[extremes[-1]]
        if travel * direction > 0:
            extremes[-1] = sample
        elif abs(travel) >= least:
            extremes.append(sample)
            direction = np.sign(travel)
    return extremes
