"""Tables I and II and Figure 2 of the paper, with every side on one two-dimensional manifold."""

import numpy as np
import torch
from matplotlib.figure import Figure

from benchmarks.common import evenly, print_table, refined, tensor, timed
from benchmarks.paper_form import FreeField, GridGraph
from benchmarks.promises import Judge
from riem_lfd_ros import Plan
from riem_lfd_ros.learning.metric import curve_energy
from riem_lfd_ros.learning.vae import PoseVae
from riem_lfd_ros.planning.kernels.networks import integrate
from riem_lfd_ros.report.latent_map import LatentMap

LEFT_OUT = (1, 4)
POINTS, COMPARED = 33, 100
NOISES = (0.02, 0.04, 0.2, 0.4)
HEADER = ["Side", "Goal error", "After blending", "Energy", "Stray, mm", "Time, s"]


def scenarios(vae, tests, count):
    """Return the start and goal codes, (2, count, 2), of each scenario."""
    random, codes = np.random.default_rng(0), vae.encode(tensor(tests))
    ends = codes[random.integers(len(codes), size=count)][:, [0, -1]].transpose(0, 1)
    pool = codes.reshape(-1, 2)
    first = random.integers(len(pool), size=count)
    anywhere = pool[np.stack([first, (first + random.integers(1, len(pool), count)) % len(pool)])]
    noisy = {f"Noise {n}": anywhere + tensor(random.normal(0, n, anywhere.shape)) for n in NOISES}
    return {"Ends of a test demonstration": ends, "Any test points": anywhere, **noisy}


def blended(curves, ends):
    """Return curves with both end misses faded in, as our planner does with poses."""
    share = torch.linspace(0, 1, curves.shape[1])[:, None]
    return curves + torch.lerp(
        ends[0, :, None] - curves[:, :1], ends[1, :, None] - curves[:, -1:], share
    )


class Comparison:
    def __init__(self, tasks):
        self.skill, _ = tasks.skill(tasks.letters, LEFT_OUT, latent_dimensions=2)
        self.view, self.judge = LatentMap(self.skill), Judge(self.skill)
        self.vae = PoseVae.from_weights(self.skill.model.vae)
        self.tests = tasks.split(tasks.letters, LEFT_OUT)[1]
        codes = self.view.codes(self.skill.model.roadmap.poses)
        self.sides = {
            "Ours, the ODE alone": self.ours,
            "The paper's form": FreeField(self.vae, self.skill.demonstrations).solve,
            "Graph 40 × 40": GridGraph(self.vae, codes, 40).solve,
            "Graph 100 × 100": GridGraph(self.vae, codes, 100).solve,
        }

    def ours(self, starts, goals):
        pairs = zip(starts.double().numpy(), goals.double().numpy(), strict=True)
        return tensor([integrate(self.skill.model.networks, *pair) for pair in pairs])

    def worst_strays(self, paths):
        return f"{1e3 * np.median([self.judge.stray(path).max() for path in paths]):.0f}"

    def rows(self, ends, trials):
        """Return a row for each side. Energy and stray are of the first `COMPARED` paths."""
        runs = {
            name: [timed(solve, *ends) for _ in range(trials)] for name, solve in self.sides.items()
        }
        met = {name: blended(run[0][0], ends) for name, run in runs.items()}
        even = {
            name: tensor([evenly(curve, POINTS) for curve in curves[:COMPARED].numpy()])
            for name, curves in met.items()
        }
        found = [*even.values(), *refined(self.vae, torch.cat(list(even.values()))).split(COMPARED)]
        best = torch.stack([curve_energy(self.vae, curves) for curves in found]).min(0).values
        rows = [
            [
                name,
                f"{(run[0][0][:, -1] - ends[1]).norm(dim=1).mean():.4f}",
                f"{(met[name][:, -1] - ends[1]).norm(dim=1).mean():.0e}",
                f"{(curve_energy(self.vae, even[name]) / best).median():.2f}×",
                self.worst_strays(self.vae.decode(even[name]).double().numpy()),
                f"{np.mean([seconds for _, seconds in run]):.2f}",
            ]
            for name, run in runs.items()
        ]
        return [self.whole_plans(ends, trials), *rows]

    def whole_plans(self, ends, trials):
        starts, goals = self.vae.decode(ends).double().numpy()
        seconds = np.mean([timed(self.skill.plan_batch, starts, goals)[1] for _ in range(trials)])
        pairs = zip(self.skill.plan_batch(starts, goals), goals, strict=True)
        made = [(plan, goal) for plan, goal in pairs if isinstance(plan, Plan)]
        repaired = np.mean([plan.source != "node" for plan, _ in made])
        miss = np.mean([np.linalg.norm(plan.positions[-1] - goal[:3]) for plan, goal in made])
        name = (
            f"Ours, whole plans ({repaired:.1%} repaired, {1 - len(made) / len(goals):.1%} refused)"
        )
        stray = self.worst_strays(plan.poses for plan, _ in made[:COMPARED])
        return [name, "", f"{miss:.0e}", "", stray, f"{seconds:.2f}"]

    def draw_manifold(self, panel):
        axes, view = panel.add_subplot(), self.view
        x, y, values = view.sheet()
        low = np.quantile(values[np.isfinite(values)], 0.05)
        shading = axes.pcolormesh(x, y, values, vmin=low, cmap="Greys", shading="gouraud")
        panel.colorbar(shading, label="log √det M", shrink=0.8)
        for number, poses in enumerate(self.skill.demonstrations):
            label = None if number else "demonstrations"
            axes.plot(*view.project(view.codes(poses)).T, color="tab:blue", lw=0.8, label=label)
        axes.set(xlabel="first latent direction, m", ylabel="second, m", aspect="equal")
        return axes

    def figure(self, path):
        figure = Figure(figsize=(12, 7.5), layout="constrained")
        panels = figure.subfigures(3, 2).ravel()
        for panel, (name, ends) in zip(
            panels, scenarios(self.vae, self.tests, 5).items(), strict=True
        ):
            axes = self.draw_manifold(panel)
            for side, colour in zip(self.sides, ("tab:orange", "tab:green"), strict=False):
                for k, curve in enumerate(self.sides[side](*ends).numpy()):
                    axes.plot(*self.view.project(curve).T, color=colour, label=None if k else side)
            for codes, marker, label in zip(ends.numpy(), "ox", ("start", "goal"), strict=True):
                axes.plot(*self.view.project(codes).T, marker, color="tab:red", ms=5, label=label)
            axes.set_title(name)
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5)
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=80)


def run(tasks):
    torch.set_num_threads(1)
    comparison = Comparison(tasks)
    print(f"\nOne latent unit is {comparison.view.scale * 1e3:.0f} mm.")
    rows = [
        [name if k == 0 else "", *row]
        for name, ends in scenarios(comparison.vae, comparison.tests, 7000).items()
        for k, row in enumerate(comparison.rows(ends, 1))
    ]
    print_table("Table I, 7000 paths", ["Scenario", *HEADER], rows)
    ends = scenarios(comparison.vae, comparison.tests, 3500)["Any test points"]
    print_table("Table II, 3500 paths, mean of 15 trials", HEADER, comparison.rows(ends, 15))
    comparison.figure(tasks.out / "figure_2.png")
