"""What the planning benchmarks share: data, trained skills, clocks and tables."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torchdiffeq import odeint

from riem_lfd_ros import Settings, Skill, load_demonstrations, train
from riem_lfd_ros.geometry.poses import resample
from riem_lfd_ros.learning.metric import curve_energy

LEFT_OUT = (4,)


@dataclass
class Tasks:
    """The recordings, and skills trained on all but some of each task's."""

    data: Path
    keep: Path
    out: Path

    @property
    def letters(self):
        return self.data / "letters" / "j_c"

    @property
    def robot(self):
        return sorted(path for path in (self.data / "robotasks").iterdir() if path.is_dir())

    def split(self, task, left_out=LEFT_OUT):
        """Return the demonstrations to train on, and those left out as 200 even poses each."""
        demos = load_demonstrations([task])
        kept = [demo for k, demo in enumerate(demos) if k not in left_out]
        return kept, [resample(demos[k].poses, 200) for k in left_out]

    def skill(self, task, left_out=LEFT_OUT, **training):
        """Return a warm skill, and the seconds that its training took."""
        folder = self.keep / "-".join(map(str, [task.name, *left_out, *training.values()]))
        if not folder.exists():
            settings, demos = (
                Settings.from_mapping({"training": training}),
                self.split(task, left_out)[0],
            )
            skill, seconds = timed(train, demos, 0, settings, False)
            skill.save(folder)
            (folder / "seconds.txt").write_text(str(seconds))
        skill = Skill.load(folder)
        skill.warm_up()
        return skill, float((folder / "seconds.txt").read_text())


def timed(work, *arguments, **keywords):
    """Return the result of a call, and its seconds."""
    began = time.perf_counter()
    result = work(*arguments, **keywords)
    return result, time.perf_counter() - began


def print_table(title, header, rows):
    print(f"\n{title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def tensor(array):
    return torch.tensor(np.asarray(array), dtype=torch.float32)


def bare_solve():
    """Return a call that does 16 RK4 steps of a 3 × 64 network in torchdiffeq, on one thread."""
    torch.set_num_threads(1)
    layers = [module for n in (4, 64, 64) for module in (torch.nn.Linear(n, 64), torch.nn.SiLU())]
    net = torch.nn.Sequential(*layers, torch.nn.Linear(64, 2))
    start, goal, times = torch.zeros(1, 2), torch.ones(1, 2), torch.linspace(0, 1, 17)

    @torch.inference_mode()
    def solve():
        return odeint(lambda _, z: net(torch.cat([z, goal], 1)), start, times, method="rk4")

    return solve


def evenly(curve, count):
    """Return `count` evenly spaced points on a polyline of latent codes."""
    arc = np.r_[0, np.cumsum(np.linalg.norm(np.diff(curve, axis=0), axis=1))]
    at = np.linspace(0, arc[-1], count)
    return np.stack([np.interp(at, arc, column) for column in curve.T], axis=1)


def refined(vae, curves, iterations=150):
    """Return curves (N, points, latent) after descent on their energy, with the ends fixed."""
    count = curves.shape[1]
    waves = torch.arange(1, 17)
    # Long waves move most, so the descent needs few steps whatever the number of points.
    basis = torch.sin(torch.pi * torch.linspace(0, 1, count)[:, None] * waves) / waves
    weights = torch.zeros(len(curves), len(waves), curves.shape[2], requires_grad=True)
    optimiser = torch.optim.Adam([weights])
    size = (curves.diff(dim=1).norm(dim=2).sum(1) / 200)[:, None, None]
    for step in range(iterations):
        optimiser.param_groups[0]["lr"] = 1 - step / iterations
        optimiser.zero_grad()
        (curve_energy(vae, curves + size * (basis @ weights)) + 1e-9).log().sum().backward()
        optimiser.step()
    return curves + size * (basis @ weights.detach())
