"""Path length under the metric, against the best geodesic found."""

import numpy as np
import torch

from benchmarks.common import evenly, print_table, refined, tensor
from riem_lfd_ros.geometry.poses import resample
from riem_lfd_ros.learning.metric import curve_length
from riem_lfd_ros.learning.vae import PoseVae

PAIRS, POINTS = 60, 41


def length_ratios(skill):
    """Refine the plan and two roadmap paths on their energy; the shortest of all is the best."""
    vae, routes = PoseVae.from_weights(skill.model.vae), skill._geodesics.routes
    poses, random, curves = skill.model.roadmap.poses, np.random.default_rng(0), []
    for _ in range(PAIRS):
        start, goal = map(tuple, random.choice(poses, 2, replace=False).tolist())
        nodes = routes.nodes(start, goal)
        paths = [skill.plan(start, goal).poses, routes.shortest(nodes, start, goal, 0.3)]
        paths.append(np.vstack([start, poses[nodes], goal]))
        codes = (vae.encode(tensor(resample(path, 200))).numpy() for path in paths)
        curves += [evenly(curve, POINTS) for curve in codes]
    curves = tensor(curves)
    lengths = [
        curve_length(vae, found).reshape(PAIRS, -1) for found in (curves, refined(vae, curves))
    ]
    return (lengths[0][:, 0] / torch.cat(lengths, 1).min(1).values).numpy()


def run(tasks):
    rows = []
    for task in (tasks.letters, *(t for t in tasks.robot if t.name in ("pouring", "scoop"))):
        skills = tasks.skill(task)[0], tasks.skill(task, imitation_weight=0.0)[0]
        figures = (np.quantile(length_ratios(skill), [0.5, 0.95]) for skill in skills)
        rows.append([task.name, *(f"{median:.3f} / {high:.3f}" for median, high in figures)])
    print_table(
        "Length over the best, median / p95", ["Task", "Default", "Imitation weight 0"], rows
    )
