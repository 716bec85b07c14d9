"""Our plans beside a DMP, a ProMP and StochMan's geodesics, on a left-out demonstration."""

from collections import defaultdict

import numpy as np
import torch
from movement_primitives.dmp import CartesianDMP
from movement_primitives.promp import ProMP
from stochman.manifold import EmbeddedManifold

from benchmarks.common import print_table, tensor, timed
from benchmarks.promises import Judge
from riem_lfd_ros.demonstrations.alignment import facing, warp
from riem_lfd_ros.geometry.poses import angle_between, continuous, pose_distance, resample
from riem_lfd_ros.learning.metric import immersion
from riem_lfd_ros.learning.vae import PoseVae

# Index pairs into 200 evenly spaced poses.
SPANS = {
    "Whole": [(0, 199)],
    "Parts": [(0, 100), (100, 199), (50, 150), (20, 180)],
    "Reversed": [(199, 0), (150, 30)],
}
PHASES = np.linspace(0, 1, 101)
W_FIRST, W_LAST = [0, 1, 2, 6, 3, 4, 5], [0, 1, 2, 4, 5, 6, 3]


def cartesian_dmp(paths):
    """A DMP learns one path, so it gets the mean; a request sets its start and goal."""
    mean = continuous(paths.mean(0))
    dmp = CartesianDMP(dt=PHASES[1], n_weights_per_dim=20, smooth_scaling=True)
    dmp.imitate(PHASES, mean[:, W_FIRST].copy())

    def plan(start, goal):
        start, goal = facing(start, mean[0]), facing(goal, mean[-1])
        dmp.configure(start_y=start[W_FIRST], goal_y=goal[W_FIRST])
        return dmp.open_loop()[1][:, W_LAST]

    return plan


def promp(paths, variance):
    """It is conditioned at the phases where its mean is nearest to each end, and cut there."""
    model = ProMP(n_dims=7, n_weights_per_dim=10)
    model.imitate(np.tile(PHASES, (len(paths), 1)), paths)
    covariance = variance * np.diag([1, 1, 1, 25, 25, 25, 25])
    mean = continuous(model.mean_trajectory(PHASES))

    def plan(start, goal):
        conditioned, at = model, [int(pose_distance(mean, end).argmin()) for end in (start, goal)]
        for end, k in zip((start, goal), at, strict=True):
            conditioned = conditioned.condition_position(
                facing(end, mean[k]), covariance, t=PHASES[k]
            )
        return conditioned.mean_trajectory(PHASES)[np.linspace(*at, 101).round().astype(int)]

    return plan


def stochman(skill):
    """Its spline solver, with its defaults, on our VAE and metric."""
    vae = PoseVae.from_weights(skill.model.vae)

    class Ours(EmbeddedManifold):
        def embed(self, points, jacobian=False):
            return immersion(vae, points)

    def plan(start, goal):
        curve, _ = Ours().connecting_geodesic(*vae.encode(tensor([[start], [goal]])))
        with torch.no_grad():
            return vae.decode(curve(tensor(PHASES))).reshape(-1, 7).double().numpy()

    return plan


def errors(path, truth, judge):
    """Return imitation in mm and degrees, the worst stray and the goal error in mm."""
    a, b = resample(path, 100), resample(truth, 100)
    own, theirs = warp(a, b).T
    return [
        1e3 * np.linalg.norm(a[own, :3] - b[theirs, :3], axis=1).mean(),
        np.degrees(angle_between(a[own, 3:], b[theirs, 3:]).mean()),
        1e3 * judge.stray(a).max(),
        1e3 * pose_distance(a[-1], b[-1]),
    ]


def run(tasks):
    torch.set_num_threads(1)
    results, training = defaultdict(list), defaultdict(list)
    for task in tasks.robot:
        (demos, (truth,)), (skill, seconds) = tasks.split(task), tasks.skill(task)
        paths = np.array([resample(demo.poses, len(PHASES)) for demo in demos])
        paths, judge = facing(paths, paths[0]), Judge(skill)
        sides = {
            "Ours": (lambda start, goal, skill=skill: skill.plan(start, goal).poses, seconds),
            "Cartesian DMP": timed(cartesian_dmp, paths),
            "ProMP, exact ends": timed(promp, paths, 0.0),
            "ProMP, ends to 3 mm": timed(promp, paths, 1e-5),
            "StochMan, our metric": (stochman(skill), seconds),
        }
        for name, (plan, seconds) in sides.items():
            training[name].append(seconds)
            for kind, spans in SPANS.items():
                for i, j in spans:
                    path, seconds = timed(plan, truth[i], truth[j])
                    shown = truth[np.linspace(i, j, abs(j - i) + 1).astype(int)]
                    results[kind, name].append([*errors(path, shown, judge), 1e3 * seconds])
    rows = []
    for kind in SPANS:
        for name in training:
            table = np.array(results[kind, name])
            mean, worst = table.mean(0), table.max(0)
            figures = [f"{mean[0]:.1f} mm, {mean[1]:.1f}°", f"{mean[2]:.0f} / {worst[2]:.0f}"]
            figures += [f"{mean[3]:.2f}", f"{np.median(table[:, 4]):.2f}"]
            rows.append([kind, name, *figures, f"{np.median(training[name]):.3g}"])
    header = ["Request", "Side", "Imitation", "Stray, mean / worst, mm", "Goal error, mm"]
    print_table("Peers", [*header, "Plan, ms", "Training, s"], rows)
