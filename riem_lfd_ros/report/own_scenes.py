"""The skill planned in each recording's own scene, as `scenes.js` draws it."""

from pathlib import Path
from typing import Any

import numpy as np

from riem_lfd_ros.demonstrations.alignment import partners
from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.errors import PlanError
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.geometry.trajectory import Plan
from riem_lfd_ros.learning.skill import Skill
from riem_lfd_ros.report.page_data import axes_of, rounded
from riem_lfd_ros.task.tracks import Track, detected

POINTS = 200


def own_scenes(skill: Skill) -> list[dict[str, Any]]:
    """Return a scene for each recording, or for an even choice of many; none without objects."""
    demos = [
        demo
        for demo in skill.model.recordings
        if skill.objects and all(len(detected(demo, name)) for name in skill.objects)
    ]
    return [_scene(skill, demos[k]) for k in partners(len(demos))] if demos else []


def _scene(skill: Skill, demo: Demonstration) -> dict[str, Any]:
    samples = np.linspace(0, len(demo.poses) - 1, POINTS).astype(int)
    scene = {"name": Path(demo.name).name, "shown": rounded(demo.poses[samples, :3])}
    objects = {name: Track(demo, name).lying(0) for name in skill.objects}
    try:
        plan = skill.plan(demo.poses[0], objects=objects)
    except PlanError as refusal:
        return scene | {"refusal": str(refusal), "times": [0], "bodies": []}
    times = np.unique([*np.linspace(0, plan.duration, POINTS), *(s.time for s in plan.stops)])
    tools = plan.at(times).poses
    bodies = [("tool", tools), *_object_paths(skill, plan, times, tools).items()]
    return scene | {
        "times": rounded(times, 2),
        "bodies": [
            {"name": name, "positions": rounded(poses[:, :3]), "axes": rounded(axes_of(poses), 3)}
            for name, poses in bodies
        ],
    }


def _object_paths(skill: Skill, plan: Plan, times: Array, tools: Array) -> dict[str, Array]:
    """Return each object's (N, 7) poses as the plan expects them. A pushed one goes evenly."""
    ends = [0.0, *(stop.time for stop in plan.stops if stop.name != skill.stages[0].name)]
    paths = {name: np.empty((len(times), 7)) for name in skill.objects}
    for row, place in enumerate(np.interp(times, ends, np.arange(len(ends)))):
        done, share = int(place), place % 1
        before, after = (
            plan.scene.placement.world_after(k) for k in (done, min(done + 1, len(ends) - 1))
        )
        for name, pose in before.objects_at(tools[row]).items():
            paths[name][row] = pose
            if name != before.attached:
                paths[name][row, :3] += share * (after.objects[name] - pose)[:3]
    return paths
