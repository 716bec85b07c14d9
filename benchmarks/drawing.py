"""How much of a plan is the networks': how far their path is drawn to the mean."""

import numpy as np

from benchmarks.common import print_table
from riem_lfd_ros.demonstrations.alignment import misses
from riem_lfd_ros.geometry.poses import resample
from riem_lfd_ros.planning.geodesics import Geodesics
from riem_lfd_ros.skill.corridor import cross_sections

PAIRS, POINTS = 200, 400


def drawn_by(decoded, plan):
    """Return the mean and the greatest pose distance between a decoded path and its plan."""
    apart = misses(resample(decoded, POINTS), resample(plan.poses, POINTS))[1]
    return apart.mean(), apart.max()


def row(skill):
    geodesics, poses = Geodesics(skill.model), skill.model.roadmap.poses

    def drawing(plans):
        found = [
            drawn_by(geodesics.decoded(*map(tuple, plan.poses[[0, -1]].tolist())), plan)
            for plan in plans
            if plan.source == "node"
        ]
        return "{:.1f} / {:.1f}".format(*1e3 * np.median(found, axis=0)) if found else ""

    plans = skill.plan_batch(*np.random.default_rng(0).choice(poses, (2, PAIRS)))
    widths = np.median(cross_sections(skill.model)[0].half_widths, axis=0)
    return [
        "{:.0f} / {:.0f}".format(*1e3 * widths),
        drawing(plans),
        f"{np.mean([plan.source != 'node' for plan in plans]):.1%}",
    ]


def run(tasks):
    header = ["Task", "Half-widths, mm", "Geodesics drawn, mm", "Repaired"]
    rows = [[task.name, *row(tasks.skill(task)[0])] for task in (tasks.letters, *tasks.robot)]
    print_table("Drawing to the mean", header, rows)
