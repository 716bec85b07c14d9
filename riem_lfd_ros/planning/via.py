"""Plans that pass exactly through poses on the way."""

from functools import reduce
from itertools import pairwise

import numpy as np

from riem_lfd_ros.geometry.poses import Array, pose_distance
from riem_lfd_ros.geometry.trajectory import Plan
from riem_lfd_ros.planning.chains import then
from riem_lfd_ros.planning.clearance import Clearance
from riem_lfd_ros.planning.geodesics import Leg
from riem_lfd_ros.planning.kernels.checks import contact, leaves_corridor, limit_use
from riem_lfd_ros.planning.kernels.drawing import finished
from riem_lfd_ros.planning.kernels.geometry import (
    FEWEST_POINTS,
    IN_METRES,
    PATH_SPACING,
    keep_sign,
    travelled,
)
from riem_lfd_ros.planning.kernels.solids import TRACE_STEP
from riem_lfd_ros.planning.kernels.timing import time_controls, timed, waypoints
from riem_lfd_ros.skill.arrays import POSE, VELOCITY, Limits

TURNS_BACK = np.cos(np.radians(135))
HEADING_POINTS = 3
SAME_POSE = 1e-6
ROUNDING_SWEEPS = (12, 2, 0)  # how much to round the corners, in the order tried
BUMP_POINTS = 3.0
FINEST_SPACING = 0.0002
NEAREST_WAYPOINT = 0.02  # steps; nearer than this, a via pose takes the waypoint's place


def heading(path: Array) -> Array:
    """Return the unit direction in which a path sets out."""
    step = (path[HEADING_POINTS, :7] - path[0, :7]) * IN_METRES
    return step / max(np.linalg.norm(step), 1e-12)


def _turns_back(arriving: Array, leaving: Array) -> bool:
    both = np.r_[arriving[-HEADING_POINTS - 1 :], leaving[: HEADING_POINTS + 1]]
    keep_sign(both)
    back, onward = heading(both[HEADING_POINTS::-1]), heading(both[HEADING_POINTS + 1 :])
    return bool(-back @ onward < TURNS_BACK)


def _pin(controls: Array, at: Array, targets: Array, fixed: int) -> None:
    """Add smooth bumps to a cubic B-spline, in place, so that it passes through the targets.

    `at` counts in control points, and `fixed` of them stay as they are at each end.
    """
    index = np.arange(len(controls))
    away = np.abs(index - at[:, None])
    basis = (np.maximum(2 - away, 0) ** 3 - 4 * np.maximum(1 - away, 0) ** 3) / 6
    free = np.clip((np.minimum(index, index[::-1]) - fixed + 1) / BUMP_POINTS, 0, 1)
    bumps = (np.exp(-0.5 * (away / BUMP_POINTS) ** 2) * free).T
    controls += bumps @ np.linalg.lstsq(basis @ bumps, targets - basis @ controls, rcond=None)[0]


def without_stopping(legs: list[Leg], limits: Limits, sweeps: int, speed: float = 0.0) -> Array:
    """Return the unchecked table of legs run as one motion, from a speed along the first.

    It has a waypoint on each pose between two legs.
    """
    if len(legs) == 1:
        return timed(legs[0].path, limits, speed)
    joined = np.concatenate([legs[0].path, *(leg.path[1:] for leg in legs[1:])])
    keep_sign(joined)
    ends = np.cumsum([len(leg.path) - 1 for leg in legs[:-1]])
    arc, targets = travelled(joined), joined[ends, :7]
    shortest = np.diff(arc[np.r_[0, ends, -1]]).min()
    path = finished(joined, float(np.clip(shortest / FEWEST_POINTS, FINEST_SPACING, PATH_SPACING)))
    joints = arc[ends] / arc[-1] * (len(path) - 1)
    corner = np.exp(-0.5 * ((np.arange(len(path)) - joints[:, None]) / (2 * BUMP_POINTS)) ** 2)
    for _ in range(sweeps):
        path[1:-1] += corner.max(0)[1:-1, None] * np.diff(path, 2, axis=0) / 4
    _pin(path[:, :7], joints, targets, 1)
    keep_sign(path)

    controls, step, clock = time_controls(path, limits, speed)
    steps = np.interp(joints, np.arange(len(path)), clock)
    steps = np.where(np.abs(steps - steps.round()) < NEAREST_WAYPOINT, steps.round(), steps)
    _pin(controls, steps + 1, targets, 3)
    plan = Plan.from_table(waypoints(controls, step, limits), "")
    times = np.interp(steps, np.arange(len(plan.times)), plan.times)
    table = plan.at(np.union1d(plan.times, times)).table()
    table[[0, -1]] = plan.table()[[0, -1]]
    return table


def arrivals(table: Array, legs: list[Leg]) -> list[int]:
    """Return the row at which a table ends each leg, in order; too few where it misses one."""
    poses, rows = table[:, POSE:VELOCITY], [0]
    for leg in legs[:-1]:
        hits = np.flatnonzero(pose_distance(poses[rows[-1] :], leg.path[-1, :7]) < SAME_POSE / 10)
        if not len(hits):
            return rows[1:]
        rows.append(rows[-1] + int(hits[0]))
    return [*rows[1:], len(table) - 1]


def keeps_limits(table: Array, limits: Limits, clearance: Clearance) -> bool:
    """Return whether a table keeps to the limits and clears the obstacles."""
    return (
        limit_use(table, limits) <= 1 and contact(table, clearance.solids, TRACE_STEP, 0.0)[1] < 0
    )


def keeps_promises(table: Array, legs: list[Leg], limits: Limits, clearance: Clearance) -> bool:
    """Return whether a table does the legs in order, each in its corridor, within the limits."""
    if not keeps_limits(table, limits, clearance):
        return False
    rows = arrivals(table, legs)
    return len(rows) == len(legs) and all(
        leaves_corridor(table[first : last + 1], leg.corridor) < 0
        for leg, (first, last) in zip(legs, pairwise([0, *rows]), strict=True)
    )


def runs_of(legs: list[Leg]) -> list[list[Leg]]:
    """Split legs where they turn back, since the tool must stop there."""
    runs = [legs[:1]]
    for before, leg in pairwise(legs):
        if leg.way_in is not None or _turns_back(before.path, leg.path):
            runs.append([])
        runs[-1].append(leg)
    return runs


def _run(legs: list[Leg], limits: Limits, clearance: Clearance) -> Array:
    """Return the table of legs that do not turn back. It stops only where no corner fits."""
    if len(legs) == 1:
        return legs[0].table
    for sweeps in ROUNDING_SWEEPS:
        table = without_stopping(legs, limits, sweeps)
        if keeps_promises(table, legs, limits, clearance):
            return table
    half = len(legs) // 2
    return then(_run(legs[:half], limits, clearance), _run(legs[half:], limits, clearance))


def joined(legs: list[Leg], limits: Limits, clearance: Clearance) -> Array:
    """Return the checked table of legs in a row, from rest to rest."""
    tables = (t for run in runs_of(legs) for t in (run[0].way_in, _run(run, limits, clearance)))
    return reduce(then, (table for table in tables if table is not None))
