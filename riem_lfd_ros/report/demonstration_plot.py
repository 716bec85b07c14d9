"""Plot recordings as they were read."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from riem_lfd_ros.demonstrations.cleaning import find_breaks
from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.geometry.poses import angle_between
from riem_lfd_ros.report.saving import save_figure

MOST_POINTS = 2000
MOST_LABELS = 20


def plot_demonstrations(
    demos: Sequence[Demonstration], path: Path, faulty: Collection[int] = ()
) -> None:
    """Save the paths in 3D and each coordinate over time. A cross marks a jump or gap."""
    rows = ["x, m", "y, m", "z, m", "turn, degrees"]
    if any(demo.gripper is not None for demo in demos):
        rows.append("gripper, m")
    timed = all(demo.times is not None for demo in demos)
    figure = Figure(figsize=(13, 7), layout="constrained")
    grid = figure.add_gridspec(len(rows), 2)
    space = figure.add_subplot(grid[:, 0], projection="3d")
    panels = [figure.add_subplot(grid[row, 1], ylabel=label) for row, label in enumerate(rows)]

    for number, demo in enumerate(demos):
        breaks = np.array([cut.index for cut in find_breaks(demo)[:MOST_POINTS]], dtype=int)
        spread = np.linspace(0, len(demo.poses) - 1, MOST_POINTS).astype(int)
        shown = np.unique(np.r_[spread, breaks - 1, breaks])
        poses, marked = demo.poses[shown], np.isin(shown, breaks)
        along = demo.times[shown] if timed and demo.times is not None else shown
        curves = [*poses[:, :3].T, np.degrees(angle_between(poses[:, 3:], demos[0].poses[0, 3:]))]
        if demo.gripper is not None:
            curves.append(demo.gripper[shown])
        odd = number in faulty
        style: dict[str, Any] = {
            "color": f"C{number % 10}",
            "linestyle": "--" if odd else "-",
            "linewidth": 1.2,
        }
        name = Path(demo.name).name.encode(errors="replace").decode()  # it may not be UTF-8
        # Matplotlib reads $...$ as mathematics, and hides a label that starts with _.
        label = " " + name.replace("$", r"\$") + " (fails a check)" * odd
        space.plot(*curves[:3], label=label if odd or number < MOST_LABELS else None, **style)
        space.plot(*poses[:1, :3].T, "o", color=style["color"])
        space.plot(*poses[marked, :3].T, "kx")
        for panel, curve in zip(panels, curves, strict=False):
            panel.plot(along, curve, **style)
            panel.plot(along[marked], curve[marked], "kx")

    space.set(xlabel="x, m", ylabel="y, m", zlabel="z, m", title="● start   × jump or gap")
    space.set_aspect("equal", adjustable="datalim")
    space.legend(fontsize="small", loc="upper left")
    panels[-1].set_xlabel("seconds" if timed else "sample")
    save_figure(figure, path)
