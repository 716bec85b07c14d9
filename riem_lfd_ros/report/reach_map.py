"""Where each object of a skill may lie for an arm, by planning the task on a grid of places."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from riem_lfd_ros.errors import Code, PlanError
from riem_lfd_ros.geometry.poses import Array, multiply
from riem_lfd_ros.learning.skill import Skill
from riem_lfd_ros.report.saving import save_figure
from riem_lfd_ros.robot.tracking import ArmState, Kinematics

PLANS = 800  # in all, for a pick and place; a longer task gets fewer, since each takes longer
TURNS = np.array([[0, 0, 0, 1.0], [0, 0, 1.0, 0]])  # as shown, and by half about the vertical
FEWEST_PLACES, COLUMNS = 5, 4


class ReachMap(NamedTuple):
    """One object on a grid, with the others where the skill's reference scene has them.

    Attributes:
        shown: (2,) its own place in that scene.
        seconds: (len(ys), len(xs)) the longest plan of its `TURNS`; NaN where one is refused.
    """

    object: str
    shown: Array
    xs: Array
    ys: Array
    seconds: Array

    def __str__(self) -> str:
        times = self.seconds[np.isfinite(self.seconds)]
        text = f"{self.object}: {len(times)} of {self.seconds.size} places"
        return f"{text}, in {times.min():.1f} to {times.max():.1f} s" if len(times) else text


def map_reach(skill: Skill, arm: Kinematics) -> list[ReachMap]:
    """Return a map for each object, or raise `PlanError`."""
    if not skill.objects:
        raise PlanError(Code.INVALID_REQUEST, "the skill has no objects; use `plan --urdf`")
    scene = {name: skill.shown_objects[name] for name in skill.objects}
    state = ArmState.at_pose(arm, skill.stages[0].pose)
    plans = PLANS * min(4 / len(skill.stages), 1.0) / (len(scene) * len(TURNS))
    count, reach = max(math.isqrt(int(plans)), FEWEST_PLACES), skill.settings.planning.object_reach
    maps = []
    for name, pose in scene.items():
        xs, ys = pose[:2, None] + np.linspace(-reach, reach, count)
        seconds = [[_seconds(skill, state, scene, name, x, y) for x in xs] for y in ys]
        maps.append(ReachMap(name, pose[:2], xs, ys, np.array(seconds)))
    return maps


def _seconds(
    skill: Skill, state: ArmState, scene: Mapping[str, Array], name: str, x: float, y: float
) -> float:
    poses = (np.r_[x, y, scene[name][2], multiply(turn, scene[name][3:])] for turn in TURNS)
    try:
        return max(skill.plan(objects={**scene, name: pose}, arm=state).duration for pose in poses)
    except PlanError:
        return math.nan


def save_reach_maps(maps: Sequence[ReachMap], path: Path) -> None:
    """Draw the maps as seen from above. A place that is refused stays white."""
    columns = min(len(maps), COLUMNS)
    rows = math.ceil(len(maps) / columns)
    marks = [("base", np.zeros(2)), *((own.object, own.shown) for own in maps)]
    figure = Figure((5.2 * columns, 4.4 * rows), layout="constrained")
    for number, own in enumerate(maps, 1):
        axes = figure.add_subplot(rows, columns, number, aspect=1, xlabel="x, m", ylabel="y, m")
        axes.set_title(f"Where {own.object} may lie", parse_math=False)
        figure.colorbar(axes.pcolormesh(own.xs, own.ys, own.seconds), label="The plan, s")
        for label, (x, y) in marks:
            axes.plot(x, y, "o", color="black", markerfacecolor="white")
            axes.text(x + 0.03, y + 0.03, label, backgroundcolor="white", parse_math=False)
    save_figure(figure, path)
