"""What the networks add: the trained field, one whose weights are all zero, and no networks."""

from dataclasses import replace

import numpy as np

from benchmarks.common import print_table, timed
from riem_lfd_ros import PlanError
from riem_lfd_ros.demonstrations.alignment import misses
from riem_lfd_ros.geometry.poses import resample
from riem_lfd_ros.planning.clearance import NO_OBSTACLES
from riem_lfd_ros.planning.geodesics import Geodesics

PAIRS, POINTS = 300, 100
PARTS = [(0, 200), (0, 100), (50, 150), (100, 200)]  # of the left-out demonstration


def planners(model):
    """Return by name the calls that plan between two poses."""
    zero = {name: 0 * weights for name, weights in model.field.items()}
    trained, zeroed = Geodesics(model), Geodesics(replace(model, field=zero))
    return {
        "The trained field": lambda *ends: trained.plan(*ends, NO_OBSTACLES),
        "A field of zeros": lambda *ends: zeroed.plan(*ends, NO_OBSTACLES),
        "No networks": lambda *ends: trained.plan_by_leg(*ends, NO_OBSTACLES, tried=True),
    }


def figures(plan, pairs, left_out):
    """Return the median and p99 ms of a plan, the percentage repaired, and the imitation's mm."""
    plans, seconds = zip(*(timed(plan, *map(tuple, pair)) for pair in pairs), strict=True)
    errors = []
    for first, last in PARTS:
        shown = left_out[first:last]
        try:
            path = plan(*map(tuple, shown[[0, -1]].tolist())).poses
        except PlanError:  # beyond the reach, for every side alike
            continue
        errors.append(misses(resample(path, POINTS), resample(shown, POINTS))[1].mean())
    repaired = np.mean([made.source != "node" for made in plans])
    return [*1e3 * np.quantile(seconds, [0.5, 0.99]), 100 * repaired, 1e3 * np.mean(errors)]


def run(tasks):
    results = {}
    for task in tasks.robot:
        model, (left_out,) = tasks.skill(task)[0].model, tasks.split(task)[1]
        pairs = np.random.default_rng(0).choice(model.roadmap.poses, (PAIRS, 2)).tolist()
        for name, plan in planners(model).items():
            results.setdefault(name, []).append(figures(plan, pairs, left_out))
    rows = [[name, *(f"{x:.2f}" for x in np.mean(own, axis=0))] for name, own in results.items()]
    header = ["Planner", "Median, ms", "p99, ms", "From the roadmap, %", "Imitation, mm"]
    print_table("What the networks add", header, rows)
