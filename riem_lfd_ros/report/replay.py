"""The log of a run, in the report's viewer."""

from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from riem_lfd_ros.errors import RiemLfdError
from riem_lfd_ros.execution.run_log import Event, read_log
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.report.page import VIEWER, save_page
from riem_lfd_ros.report.page_data import _frame, _moments, _motion, _speed, axes_of, rounded

MOST_POINTS, MOST_PLANS = 2000, 50
ROWS = [
    {"key": "speed", "title": "Speed, m/s", "least": 0.01, "from": 0},
    {"key": "height", "title": "Height, m", "least": 0.01, "from": 0},
    {"key": "gripper", "title": "Gripper, mm", "least": 10, "from": 0},
]


def save_replay(log: Path, path: Path) -> str:
    """Write the page of a run's log, and return how the run ended; or raise `RiemLfdError`."""
    events = read_log(log)
    try:
        data, result = replay_data(events), next(iter(_of_kind(events, "result")), None)
        began, skill = events[0]["time"], str(events[0]["skill"])
        told = [f"{e['time'] - began:7.2f} s  {e['text']}" for e in _of_kind(events, "status")]
        ending = str(result["text"]) if result else "the log ends before the run did"
        level = "note" if result is None else "pass" if result["succeeded"] else "fault"
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise RiemLfdError(f"{log} is damaged, or ends before its first plan: {error!r}") from error
    statuses = escape("\n".join(told))
    body = f"""<p id="verdict" class="{level}">{escape(ending)}</p>
{VIEWER}
<p>The skill is {escape(skill)}. The thick line is the tool as it was measured. The others are each
plan, from when it was made, and each object's detections as they came, wrong ones too.</p>
<h2>What the nodes said</h2>
<pre>{statuses}</pre>"""
    save_page(path, log.name, body, data)
    return ending


def replay_data(events: list[Event]) -> dict[str, Any]:
    """Return what `page.js` reads. The measured tool is the motion that the slider follows."""
    began, plans = events[0]["time"], _of_kind(events, "plan")
    curves = [
        _curve(f"plan {number}", np.add(plan["times"], plan["time"] - began), plan["poses"])
        for number, plan in list(enumerate(plans, 1))[-MOST_PLANS:]
    ]
    objects = {name: np.array(pose) for name, pose in events[0]["given"].items()}
    objects = {f"{name}, as given": pose for name, pose in objects.items()}
    detections = _of_kind(events, "detection")
    for name in sorted({detection["name"] for detection in detections}):
        own = _thinned([detection for detection in detections if detection["name"] == name])
        for number, (times, poses) in enumerate(_tracks(own), 1):
            label = name if number == 1 else f"{name} {number}"
            curves.append(_curve(label, times - began, poses))
            objects[label] = poses[-1]
    key_poses = {name: pose for plan in plans for name, pose in plan["key_poses"].items()}
    tool = _tool(_thinned(_of_kind(events, "tool")), began)
    return {
        "recordings": curves,
        "plan": tool,
        "keyPoses": [_frame(n, np.array(p)) | {"time": None} for n, p in key_poses.items()],
        "objects": [_frame(name, pose) for name, pose in objects.items()],
        "corridor": [],
        "findings": [],
        "rows": [row for row in ROWS if row["key"] in (tool or curves[0])],
        "axisLength": float(np.ptp(np.array(plans[0]["poses"])[:, :3], axis=0).max() / 8 + 0.005),
    }


def _of_kind(events: list[Event], kind: str) -> list[Event]:
    return [event for event in events if event["kind"] == kind]


def _thinned(events: list[Event]) -> list[Event]:
    return events[::-1][:: len(events) // MOST_POINTS + 1][::-1]


def _curve(name: str, times: Array, poses: Any) -> dict[str, Any]:
    return {"name": name, "moments": _moments(times), **_motion(times, np.array(poses, float))}


def _tracks(detections: list[Event]) -> list[tuple[Array, Array]]:
    """Return times and poses for each part of a kind, which a detector lists in any order."""
    tracks: list[list[list[float]]] = []
    for detection in detections:
        rows = [[detection["stamp"] or detection["time"], *pose] for pose in detection["poses"]]
        lasts = np.reshape([track[-1][1:4] for track in tracks], (-1, 3))
        pairs = linear_sum_assignment(cdist(lasts, np.array(rows)[:, 1:4]))
        for track, row in zip(*pairs, strict=True):
            tracks[track].append(rows[row])
        tracks += [[row] for k, row in enumerate(rows) if k not in pairs[1]]
    return [(table[:, 0], table[:, 1:]) for table in map(np.array, tracks)]


def _tool(samples: list[Event], began: float) -> dict[str, Any] | None:
    if not samples:
        return None
    times, poses = (np.array([sample[key] for sample in samples]) for key in ("time", "pose"))
    tool = _curve("measured tool", times - began, poses)
    tool |= {"axes": rounded(axes_of(poses), 3), "speed": rounded(_speed(times, poses), 3)}
    widths = [sample["width"] for sample in samples]
    if any(width is not None for width in widths):
        tool["gripper"] = [width and round(1000 * width, 1) for width in widths]
    return tool
