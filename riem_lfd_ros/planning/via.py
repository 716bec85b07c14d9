"""Plans that pass exactly through poses on the way."""

from functools import reduce
from itertools import pairwise

import numpy as np

from riem_lfd_ros.geometry.poses import Array, pose_distance
from riem_lfd_ros.geometry.solids import Scene
from riem_lfd_ros.geometry.trajectory import Plan
from riem_lfd_ros.planning.chains import joint_source, then
from riem_lfd_ros.planning.geodesics import Geodesics, Leg
from riem_lfd_ros.planning.kernels.checks import contact, leaves_corridor, limit_use
from riem_lfd_ros.planning.kernels.corridor import allowance_at
from riem_lfd_ros.planning.kernels.geometry import IN_METRES, Pose, keep_sign, travelled
from riem_lfd_ros.planning.kernels.solids import TRACE_STEP
from riem_lfd_ros.planning.kernels.timing import shown_slowness, time_controls, waypoints
from riem_lfd_ros.skill.arrays import POSE, VELOCITY

TURNS_BACK = np.cos(np.radians(135))
HEADING_POINTS = 3
SAME_POSE = 1e-6
ROUNDING_SWEEPS = (12, 2, 0)  # how much to round the corners, in the order tried
BUMP_POINTS = 3.0
NEAREST_WAYPOINT = 0.02  # steps; nearer than this, a via pose takes the waypoint's place


def _heading(path: Array) -> Array:
    """Return the unit direction in which a path sets out."""
    step = (path[HEADING_POINTS] - path[0]) * IN_METRES
    return step / max(np.linalg.norm(step), 1e-12)


def _turns_back(arriving: Array, leaving: Array) -> bool:
    both = np.r_[arriving, leaving]
    keep_sign(both)
    back, onward = _heading(both[len(arriving) - 1 :: -1]), _heading(both[len(arriving) :])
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


def _without_stopping(geodesics: Geodesics, legs: list[Leg], sweeps: int) -> Array:
    """Return the table of legs run as one motion, with a waypoint on each pose between two."""
    shown, limits = geodesics.shown, geodesics.limits
    path = np.concatenate([legs[0].path, *(leg.path[1:] for leg in legs[1:])])
    keep_sign(path)
    joints = np.cumsum([len(leg.path) - 1 for leg in legs[:-1]])
    targets = path[joints]
    corner = np.exp(-0.5 * ((np.arange(len(path)) - joints[:, None]) / (2 * BUMP_POINTS)) ** 2)
    for _ in range(sweeps):
        path[1:-1] += corner.max(0)[1:-1, None] * np.diff(path, 2, axis=0) / 4
    _pin(path, joints.astype(float), targets, 1)
    keep_sign(path)

    controls, step, clock = time_controls(path, shown_slowness(path, shown, limits), limits)
    steps = clock[joints]
    steps = np.where(np.abs(steps - steps.round()) < NEAREST_WAYPOINT, steps.round(), steps)
    _pin(controls, steps + 1, targets, 3)
    plan = Plan.from_table(waypoints(controls, step, limits), "")
    times = np.interp(steps, np.arange(len(plan.times)), plan.times)
    table = plan.at(np.union1d(plan.times, times)).table()
    table[[0, -1]] = plan.table()[[0, -1]]
    return table


def keeps_promises(geodesics: Geodesics, table: Array, via: list[Pose], scene: Scene) -> bool:
    """Return whether a table passes the via poses in order, and keeps to corridor and limits."""
    shown, limits = geodesics.shown, geodesics.limits
    poses, rows = np.ascontiguousarray(table[:, POSE:VELOCITY]), [0]
    for pose in via:
        hits = np.flatnonzero(pose_distance(poses[rows[-1] :], np.array(pose)) < SAME_POSE / 10)
        if not len(hits):
            return False
        rows.append(rows[-1] + hits[0])
    rows.append(len(poses) - 1)
    arc = travelled(poses)
    anchors = np.array([allowance_at(shown, limits, tuple(poses[k].tolist())) for k in rows])
    allowance = np.column_stack([np.interp(arc, arc[rows], bound) for bound in anchors.T])
    return (
        limit_use(table, limits) <= 1
        and contact(table, scene.rows, limits.clearance + TRACE_STEP, 0.0)[1] < 0
        and leaves_corridor(table, shown, allowance) < 0
    )


def _run(geodesics: Geodesics, legs: list[Leg], scene: Scene) -> Array:
    """Return the table of legs that do not turn back. It stops only where no corner fits."""
    if len(legs) == 1:
        return legs[0].table
    via = [tuple(leg.path[-1].tolist()) for leg in legs[:-1]]
    for sweeps in ROUNDING_SWEEPS:
        table = _without_stopping(geodesics, legs, sweeps)
        if keeps_promises(geodesics, table, via, scene):
            return table
    half = len(legs) // 2
    return then(_run(geodesics, legs[:half], scene), _run(geodesics, legs[half:], scene))


def plan_through(geodesics: Geodesics, poses: list[Pose], scene: Scene) -> Plan:
    """Return a plan from the first pose, through the others in order, to the last."""
    for number, pose in enumerate(poses[1:-1], 1):
        geodesics.admit(pose, f"via pose {number}", scene)
    pairs = [pair for pair in pairwise(poses) if pose_distance(*np.array(pair)) > SAME_POSE / 100]
    legs = [
        geodesics.leg(start, goal, scene, [(geodesics.node_path(start, goal), "node")])
        for start, goal in pairs or [(poses[0], poses[-1])]
    ]
    runs = [legs[:1]]
    for before, leg in pairwise(legs):
        if _turns_back(before.path, leg.path):
            runs.append([])
        runs[-1].append(leg)
    table = reduce(then, (_run(geodesics, run, scene) for run in runs))
    return Plan.from_table(table, joint_source(leg.source for leg in legs))
