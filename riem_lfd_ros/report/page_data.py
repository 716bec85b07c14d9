"""What the report's plots show, as plain lists for JSON."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.demonstrations.findings import Finding, Level
from riem_lfd_ros.demonstrations.wrenches import contact_forces
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.trajectory import Plan
from riem_lfd_ros.learning.skill import Skill
from riem_lfd_ros.skill.corridor import corridor_rings, narrowest_at
from riem_lfd_ros.skill.summary import shown_recordings
from riem_lfd_ros.task.checks.wording import clock, moment
from riem_lfd_ros.task.reference import into_reference_scene

PLAN_POINTS = 800
POINTS_IN_ONE, POINTS_IN_ALL = 800, 40_000  # of the recordings, which bounds the page's size
UNTIMED_SECONDS = 10.0


def page_data(skill: Skill, plan: Plan | None, findings: Sequence[Finding]) -> dict[str, Any]:
    """Return what `page.js` reads. Lengths are in metres unless a row's title says otherwise."""
    demos = carried = shown_recordings(skill.model)
    if skill.objects:
        learnt = {d.name: d for d in into_reference_scene(demos, skill.settings).demonstrations}
        carried = [learnt.get(demo.name, demo) for demo in demos]
    count = min(POINTS_IN_ONE, POINTS_IN_ALL // len(demos))
    seconds = UNTIMED_SECONDS if plan is None else plan.duration
    by_name = {Path(demo.name).name: demo for demo in demos}
    times = {stop.name: stop.time for stop in plan.stops} if plan else {}
    limit = skill.settings.planning.max_speed
    # A row spans at least its `least`, so that noise and rounding do not fill it.
    rows: list[dict[str, Any]] = [
        {"key": "speed", "title": "Speed, m/s", "least": 0.01, "from": 0, "limit": limit},
        {"key": "height", "title": "Height, m", "least": 0.01},
        {"key": "tilt", "title": "Tilt from straight down, °", "least": 10, "from": 0},
        {"key": "gripper", "title": "Gripper, mm", "least": 10, "from": 0},
        {"key": "force", "title": "Contact force, N", "least": 10, "from": 0},
        {"key": "room", "title": "Corridor's least half-width, mm", "least": 1, "from": 0},
    ]
    recordings = [
        _recording(demo, there.poses, count, seconds)
        for demo, there in zip(demos, carried, strict=True)
    ]
    planned = None if plan is None else _plan(skill, plan)
    motions = [*recordings, planned or {}]
    rings = corridor_rings(skill.model)
    return {
        "recordings": recordings,
        "plan": planned,
        "keyPoses": [
            _frame(key.name, key.pose) | {"time": times.get(key.name)} for key in skill.key_poses
        ],
        "objects": [_frame(name, pose) for name, pose in skill.shown_objects.items()],
        "corridor": [point for ring in rings for point in (*rounded(ring), None)],
        "findings": [_finding(k, finding, by_name, seconds) for k, finding in enumerate(findings)],
        "rows": [row for row in rows if any(row["key"] in motion for motion in motions)],
        "axisLength": float(np.ptp(skill.model.roadmap.poses[:, :3], axis=0).max() / 8 + 0.005),
    }


def rounded(values: Array, digits: int = 4) -> list[Any]:
    return list(np.round(values, digits).tolist())


def axes_of(poses: Array) -> Array:
    """Return the tool's x, y and z axes, as rows."""
    return np.asarray(Rotation.from_quat(poses[..., 3:].copy()).inv().as_matrix())


def _frame(name: str, pose: Array) -> dict[str, Any]:
    return {"name": name, "position": rounded(pose[:3]), "axes": rounded(axes_of(pose), 3)}


def _motion(times: Array, poses: Array) -> dict[str, Any]:
    tilt = np.degrees(np.arccos(np.clip(-axes_of(poses)[:, 2, 2], -1, 1)))
    return {
        "times": rounded(times, 3),
        "positions": rounded(poses[:, :3]),
        "height": rounded(poses[:, 2]),
        "tilt": rounded(tilt, 1),
    }


def _stretched(demo: Demonstration, sample: Any, seconds: float) -> Any:
    """Return where samples of a recording with no times lie on the time axis."""
    return seconds * sample / max(1, len(demo.poses) - 1)


def _recording(demo: Demonstration, carried: Array, count: int, seconds: float) -> dict[str, Any]:
    """Return a recording's curves, with the poses that it has in the reference scene."""
    samples = np.unique(np.linspace(0, len(demo.poses) - 1, count).round().astype(int))
    poses = carried[samples]
    if demo.times is None:
        times, curves = _stretched(demo, samples, seconds), {}
    else:
        times = demo.times[samples] - demo.times[0]
        curves = {"speed": rounded(_speed(times, demo.poses[samples]), 3)}
    if demo.gripper is not None:
        curves["gripper"] = rounded(1000 * demo.gripper[samples], 1)
    if demo.wrenches is not None:
        curves["force"] = _peak_forces(demo.poses, demo.wrenches, samples)
    moments = [moment(demo, k) for k in samples] if demo.times is None else _moments(times)
    return {"name": Path(demo.name).name, "moments": moments, **_motion(times, poses), **curves}


def _peak_forces(poses: Array, wrenches: Array, samples: np.ndarray) -> list[float | None]:
    """Return the greatest newtons from each sample to the next; None where there is no reading."""
    peaks = np.fmax.reduceat(np.linalg.norm(contact_forces(poses, wrenches), axis=1), samples)
    return [None if np.isnan(peak) else peak for peak in rounded(peaks, 1)]


def _moments(times: Array) -> list[str]:
    return [f"{time:.2f} s" for time in times]


def _speed(times: Array, poses: Array) -> Array:
    """Return m/s, smoothed so that equal stamps and a tracker's noise do not drown it."""
    if len(times) < 2:
        return np.zeros(len(times))
    steps = np.gradient(
        gaussian_filter1d(np.c_[times, poses[:, :3]], 1.5, 0, mode="nearest"), axis=0
    )
    metres = np.linalg.norm(steps[:, 1:], axis=1)
    return np.asarray(np.divide(metres, steps[:, 0], out=0 * metres, where=steps[:, 0] > 1e-9))


def _plan(skill: Skill, plan: Plan) -> dict[str, Any]:
    stops = [stop.time for stop in plan.stops]
    dense = plan.at(np.unique(np.r_[np.linspace(0, plan.duration, PLAN_POINTS), stops]))
    curves = {
        "moments": _moments(dense.times),
        "axes": rounded(axes_of(dense.poses), 3),
        "speed": rounded(np.linalg.norm(dense.velocities[:, :3], axis=1)),
        "room": rounded(1000 * narrowest_at(skill.model, dense.poses), 1),
    }
    if worked := [stop for stop in plan.stops if stop.gripper is not None]:
        done = np.searchsorted([stop.time for stop in worked], dense.times, "right")
        widths = [None, *(round(1000 * (stop.gripper or 0.0), 1) for stop in worked)]
        curves["gripper"] = [widths[k] for k in done]
    return _motion(dense.times, dense.poses) | curves


def finding_name(number: int, finding: Finding) -> str:
    """Return what the list and the 3D view both call a finding, such as "Fault 1"."""
    return f"{finding.level.capitalize()} {number + 1}"


def _finding(
    number: int, finding: Finding, demos: dict[str, Demonstration], seconds: float
) -> dict[str, Any]:
    span, demo = finding.span, demos.get(next(iter(finding.recordings), ""))
    if span and demo and demo.times is None:
        span = tuple(_stretched(demo, end - clock(demo, 0), seconds) for end in span)
    return {
        "name": finding_name(number, finding),
        "fails": finding.level is Level.FAULT,
        "recordings": finding.recordings,
        "position": finding.position,
        "span": span,
    }
