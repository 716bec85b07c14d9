"""Draw a plan among its skill's demonstrations."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure, SubFigure
from scipy.spatial.transform import Rotation

from riem_lfd_ros.geometry.poses import resample
from riem_lfd_ros.geometry.trajectory import Trajectory
from riem_lfd_ros.learning.skill import Skill
from riem_lfd_ros.report.saving import save_figure
from riem_lfd_ros.skill.corridor import corridor_rings

SHOWN_COLOUR, PLAN_COLOUR, LIMIT_COLOUR = "0.7", "#1b1b6f", "#c0392b"
CORRIDOR_COLOUR = "#aab6d3"
AXIS_COLOURS = ("tab:red", "tab:green", "tab:blue")
FRAMES = 12
CURVE_POINTS = 1000


def draw_motion(figure: Figure | SubFigure, skill: Skill, trajectory: Trajectory) -> None:
    """Draw the demonstrations, their corridor and a trajectory with the tool's axes, in 3D."""
    axes = figure.add_subplot(projection="3d")
    for number, poses in enumerate(skill.demonstrations):
        axes.plot(*poses[:, :3].T, color=SHOWN_COLOUR, lw=1, label=None if number else "shown")
    for number, ring in enumerate(corridor_rings(skill.model)):
        axes.plot(*ring.T, color=CORRIDOR_COLOUR, lw=0.6, label=None if number else "corridor")
    axes.plot(*trajectory.positions.T, color=PLAN_COLOUR, lw=2.5, label="plan")
    everything = np.concatenate([*skill.demonstrations, trajectory.poses])[:, :3]
    low, high = everything.min(0), everything.max(0)
    size = max((high - low).max(), 0.1)
    frames = resample(trajectory.poses, FRAMES)
    directions = Rotation.from_quat(frames[:, 3:]).as_matrix() * size / 14
    for k, colour in enumerate(AXIS_COLOURS):
        axes.quiver(*frames[:, :3].T, *directions[:, :, k].T, color=colour, arrow_length_ratio=0)
    for row, marker, label in ((0, "o", "start"), (-1, "*", "goal")):
        axes.plot(*trajectory.positions[[row]].T, marker, color="tab:orange", ms=9, label=label)
    low, high = low - size / 10, high + size / 10
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), zlim=(low[2], high[2]))
    axes.set(xlabel="x, m", ylabel="y, m", zlabel="z, m")
    axes.set_box_aspect(high - low, zoom=0.9)
    axes.locator_params(nbins=4)
    axes.view_init(elev=50, azim=-25)
    axes.legend(loc="upper left")


def draw_speeds(figure: Figure | SubFigure, skill: Skill, trajectory: Trajectory) -> None:
    """Draw speeds and accelerations against their limits."""
    dense = trajectory.at(np.linspace(trajectory.times[0], trajectory.times[-1], CURVE_POINTS))
    limits = skill.settings.planning
    curves = [
        (dense.velocities[:, :3], limits.max_speed, "m/s"),
        (dense.accelerations[:, :3], limits.max_acceleration, "m/s²"),
        (dense.velocities[:, 3:], limits.max_angular_speed, "rad/s"),
        (dense.accelerations[:, 3:], limits.max_angular_acceleration, "rad/s²"),
    ]
    rows = figure.subplots(len(curves), sharex=True)
    for axes, (vectors, limit, unit) in zip(rows, curves, strict=True):
        axes.plot(dense.times, np.linalg.norm(vectors, axis=1), color=PLAN_COLOUR, label="plan")
        axes.axhline(limit, color=LIMIT_COLOUR, ls="--", lw=1, label="limit")
        axes.set(ylabel=unit, ylim=(0, 1.12 * limit))
    rows[0].legend(ncols=2, loc="lower right", bbox_to_anchor=(1, 1), frameon=False)
    rows[-1].set_xlabel("time, s")


def plan_figure(skill: Skill, trajectory: Trajectory) -> Figure:
    """Return the motion beside its speeds."""
    figure = Figure(figsize=(11, 5), layout="constrained")
    grid = figure.add_gridspec(1, 2, width_ratios=[1.2, 1])
    left, right = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    draw_motion(left, skill, trajectory)
    draw_speeds(right, skill, trajectory)
    return figure


def save_plan_plot(skill: Skill, trajectory: Trajectory, path: str | Path) -> None:
    """Write the figure; the file's suffix gives the format."""
    save_figure(plan_figure(skill, trajectory), Path(path))
