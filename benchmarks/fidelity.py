"""How finely the whole skill does synthetic fine work."""

import numpy as np
from scipy.spatial import KDTree

from benchmarks import fine_tasks
from benchmarks.common import print_table
from riem_lfd_ros import train
from riem_lfd_ros.demonstrations.alignment import in_metres
from riem_lfd_ros.geometry.poses import resample

RECORDINGS, POINTS, AGREED = 5, 20_000, 0.0005
TASKS = {
    "A peg into a hole": fine_tasks.inserting,
    "A door's arc": fine_tasks.opening,
    "A 6 mm press": fine_tasks.pressing,
    "12 mm letters": fine_tasks.writing,
    "Four laps of 30 mm": fine_tasks.stirring,
    "A cap turned 400°": fine_tasks.unscrewing,
}


def apart(poses, path):
    """Return the pose distance of each pose from a path."""
    return KDTree(in_metres(resample(path, POINTS))).query(in_metres(poses))[0]


def run(_):
    rows = []
    for name, task in TASKS.items():
        demos = [task(number) for number in range(RECORDINGS)]
        skill, shown = train(demos, progress=False), demos[0].poses
        plan = skill.plan()
        agreed = np.max([apart(shown, demo.poses) for demo in demos], axis=0) < AGREED
        rows.append(
            [
                name,
                f"{1e3 * apart(shown[agreed], plan.sample(1000).poses).max():.1f}",
                f"{plan.duration / np.mean([demo.times[-1] for demo in demos]):.2f}",
            ]
        )
    print_table("Fidelity", ["Task", "Worst miss, mm", "Duration"], rows)
