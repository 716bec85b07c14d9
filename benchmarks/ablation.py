"""What training through torchdiffeq adds, on one manifold and one set of teacher's paths."""

import time
from dataclasses import replace

import numpy as np
import torch

from benchmarks.common import print_table
from riem_lfd_ros import Skill
from riem_lfd_ros.learning.field import POINTS_PER_STEP, imitation_misses, learn_field, path_points
from riem_lfd_ros.learning.metric import curve_energy
from riem_lfd_ros.learning.teacher import teacher_paths
from riem_lfd_ros.learning.vae import PoseVae
from riem_lfd_ros.planning.routes import RoadmapPlanner

HELD_OUT = 400
FIELDS = {
    "Regression alone": {"ode_iterations": 0},
    "Regression, twice as long": {"ode_iterations": 0, "regression_iterations": 800},
    "Regression, then through the solver": {},
}


def quietly(_, count):
    return range(count)


def figures(model):
    """Return a row for each of `FIELDS`, on paths that none was trained on."""
    vae, training = PoseVae.from_weights(model.vae), model.settings.training
    limits = model.roadmap.limits(model.settings.planning)
    routes = RoadmapPlanner(model.roadmap, limits, training.imitation_weight)
    torch.manual_seed(1)
    paths = teacher_paths(routes, training.teacher_paths + HELD_OUT, path_points(training), quietly)
    paths, targets = paths[:-HELD_OUT], paths[-HELD_OUT:, ::POINTS_PER_STEP]
    ends, rows = vae.encode(targets[:, [0, -1]]).unbind(1), []
    pairs = np.random.default_rng(0).choice(model.roadmap.poses, (2, 1000))
    for changes in FIELDS.values():
        torch.manual_seed(2)
        began = time.process_time()
        field = learn_field(vae, paths, training.changed(changes), quietly)[0]
        seconds = time.process_time() - began
        curves = field.solve(*ends, training.ode_steps)
        even = curves[:, :: training.ode_steps // (targets.shape[1] - 1)]
        misses = 1e3 * imitation_misses(vae, even, targets).norm(dim=2)
        weights = {name: values.numpy() for name, values in field.state_dict().items()}
        plans = Skill(replace(model, field=weights)).plan_batch(*pairs)
        repaired = 100 * np.mean([getattr(plan, "source", "") != "node" for plan in plans])
        energy = curve_energy(vae, curves).log().mean().exp()
        rows.append([seconds, misses.mean(), misses.amax(1).quantile(0.95), energy, repaired])
    rows = np.array(rows, dtype=float)
    rows[:, 3] /= rows[0, 3]
    return rows


def run(tasks):
    torch.set_num_threads(1)
    means = np.mean([figures(tasks.skill(task)[0].model) for task in tasks.robot], axis=0)
    header = ["Field", "Time, s", "Mean miss, mm", "Worst miss, p95, mm", "Energy", "Repaired, %"]
    rows = [[name, *(f"{x:.2f}" for x in row)] for name, row in zip(FIELDS, means, strict=True)]
    print_table("Training through the solver", header, rows)
