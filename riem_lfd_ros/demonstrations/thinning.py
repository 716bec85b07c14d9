"""Choose the few poses that keep a recording's shape, without its noise and its standing still."""

import numpy as np

from riem_lfd_ros.compiled import kernel
from riem_lfd_ros.demonstrations.alignment import in_metres
from riem_lfd_ros.geometry.poses import Array, arc_lengths, continuous, interpolate, pose_distance

SPACING = 0.006  # the most between two poses
FEWEST_STEPS = 24
SHAPE_ERROR = 0.0001  # metres between the recording and the polyline through its poses
CANDIDATE_SPACING = 0.0005
NOISE_WINDOW = 9
# Metres: the least radius of the runs of samples that are averaged, and that of a scribble.
RUN_RADIUS, SCRIBBLE_RADIUS, MOST_RADIUS = 0.00015, 0.0015, 0.005
SCRIBBLE_LENGTH = 4.0  # radii; a corner or the tip of a press is shorter


@kernel
def run_starts(points: Array, radius: float) -> np.ndarray:
    """Split points into runs that stay within `radius` of their own mean; end with their count."""
    starts = np.zeros(len(points) + 1, dtype=np.int64)
    mean, runs = points[0].copy(), 1
    for i in range(1, len(points)):
        square = 0.0
        for k in range(7):
            square += (points[i, k] - mean[k]) ** 2
        if square > radius**2:
            starts[runs] = i
            runs += 1
        for k in range(7):
            mean[k] += (points[i, k] - mean[k]) / (i - starts[runs - 1] + 1)
    starts[runs] = len(points)
    return starts[: runs + 1]


def _noise(poses: Array) -> float:
    """Return the usual size of the noise across the path; uneven stamps add some along it."""
    points = in_metres(poses)
    rough, heading = np.diff(points, 3, axis=0), points[3:] - points[:-3]
    heading /= np.linalg.norm(heading, axis=1, keepdims=True) + 1e-12
    across = rough - heading * (rough * heading).sum(1, keepdims=True)
    return float(np.median(np.linalg.norm(across, axis=1)) / np.sqrt(20))


def _denoised(poses: Array) -> tuple[Array, float]:
    """Return poses smoothed by no more than their noise could explain, and that noise."""
    from scipy.signal import (
        savgol_filter,  # it takes half a second to load, and few commands need it
    )

    if len(poses) < 2 * NOISE_WINDOW:
        return poses, 0.0
    noise, change = _noise(poses), savgol_filter(poses, NOISE_WINDOW, 3, axis=0) - poses
    size = np.linalg.norm(in_metres(change), axis=1, keepdims=True) + 1e-12
    change[[0, -1]] = 0
    return continuous(poses + change * np.minimum(1, 2 * noise / size)), noise


def _averaged(poses: Array, samples: Array, noise: float) -> tuple[Array, Array]:
    """Average runs of nearby samples, so that noise and standing still add no length."""
    most = min(MOST_RADIUS, pose_distance(poses, poses[0]).max() / 20)

    def means(starts: np.ndarray) -> Array:
        return np.add.reduceat(np.c_[poses, samples], starts[:-1]) / np.diff(starts)[:, None]

    starts = run_starts(in_metres(poses), min(max(RUN_RADIUS, 1.5 * noise), most))
    fine, radius = continuous(means(starts)[:, :7]), min(max(SCRIBBLE_RADIUS, 4 * noise), most)
    runs, arc = run_starts(in_metres(fine), radius), arc_lengths(fine)
    is_scribble = arc[runs[1:] - 1] - arc[runs[:-1]] > SCRIBBLE_LENGTH * radius
    kept = np.r_[~np.repeat(is_scribble, np.diff(runs)), True]
    kept[runs] = True
    rows = means(starts[kept])
    poses = continuous(np.r_[poses[:1], rows[:, :7], poses[-1:]])
    return poses, np.r_[samples[0], rows[:, 7], samples[-1]]


@kernel
def _strays(points: Array, first: int, last: int, error: float) -> bool:
    """Return whether a point between two lies further than `error` from their chord."""
    for i in range(first + 1, last):
        along = square = span = 0.0
        for k in range(7):
            offset, chord = points[i, k] - points[first, k], points[last, k] - points[first, k]
            along, square, span = along + offset * chord, square + offset**2, span + chord**2
        share = min(max(along / max(span, 1e-24), 0.0), 1.0)
        if square - 2 * share * along + share**2 * span > error**2:
            return True
    return False


@kernel
def _longest_chords(points: Array, arc: Array, spacing: float, error: float) -> np.ndarray:
    """Return which points to keep: each is as far from the last as both bounds allow."""
    kept, first = np.zeros(len(points), np.bool_), 0
    for last in range(2, len(points)):
        if arc[last] - arc[first] > spacing or _strays(points, first, last, error):
            first = last - 1
            kept[first] = True
    kept[0] = kept[-1] = True
    return kept


def thinned(poses: Array, samples: Array) -> tuple[Array, Array]:
    """Return poses at most `SPACING` apart, and nearer where the path bends.

    Args:
        poses: (N, 7) with one quaternion sign.
        samples: (N,) their sample numbers, which are interpolated for the result.
    """
    fresh = np.r_[True, np.diff(poses, axis=0).any(1)]
    held = np.diff(np.r_[np.flatnonzero(fresh), len(poses)])
    poses, noise = _denoised(poses[fresh])
    poses, samples = _averaged(poses, samples[fresh] + (held - 1) / 2, noise)
    arc = arc_lengths(poses)
    spacing = min(SPACING, arc[-1] / FEWEST_STEPS)
    at = np.union1d(arc, np.arange(0, arc[-1], min(CANDIDATE_SPACING, spacing / 4)))
    at = at[np.r_[np.diff(at) > 1e-6, True]]
    dense = interpolate(at, arc, poses)
    kept = _longest_chords(in_metres(dense), at, spacing, max(SHAPE_ERROR, noise / 2))
    return dense[kept], np.interp(at[kept], arc, samples)
