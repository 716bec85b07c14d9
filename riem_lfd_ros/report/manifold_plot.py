"""Draw the latent space, and the losses that shaped it."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch
from matplotlib.figure import Figure, SubFigure

from riem_lfd_ros.errors import PlanError
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.learning.metric import magnification
from riem_lfd_ros.learning.vae import PoseVae
from riem_lfd_ros.planning.skill import Skill

GRID = 110
MARGIN = 0.08  # metres around the demonstrations
GEODESICS = 6
LOSS_TITLES = {"manifold": "Manifold (ELBO)", "field": "Field regression", "ode": "Neural ODE"}


class LatentMap:
    """A flat view of a latent space: its two widest directions, in metres."""

    def __init__(self, skill: Skill) -> None:
        self.vae = PoseVae.from_weights(skill.model.vae)
        self.scale = float(self.vae.scale)
        codes = self.codes(skill.model.roadmap.poses)
        self.mean = codes.mean(0)
        self.axes = np.linalg.svd(codes - self.mean, full_matrices=False)[2]
        self.shown = ((codes - self.mean) @ self.axes.T * self.scale)[:: 1 + len(codes) // 1500]

    def codes(self, poses: Array) -> Array:
        """Return the latent codes of poses."""
        return self.vae.encode(torch.tensor(poses, dtype=torch.float32)).numpy().astype(float)

    def project(self, codes: Array) -> Array:
        """Return the (N, 2) places of codes."""
        return (codes - self.mean) @ self.axes[:2].T * self.scale

    def magnification(self) -> tuple[Array, Array, Array]:
        """Return a grid's x and y, and log √det M on the sheet through the demonstrations there."""
        low, high = self.shown[:, :2].min(0) - MARGIN, self.shown[:, :2].max(0) + MARGIN
        x, y = np.meshgrid(*np.linspace(low, high, GRID).T)
        rows = []
        for places in np.stack([x, y], axis=-1):
            squares = ((places[:, None] - self.shown[:, :2]) ** 2).sum(-1)
            weights = np.exp((squares.min(1, keepdims=True) - squares) / (2 * 0.01**2))
            hidden = weights @ self.shown[:, 2:] / weights.sum(1, keepdims=True)
            codes = np.c_[places, hidden] / self.scale @ self.axes + self.mean
            rows.append(magnification(self.vae, torch.tensor(codes, dtype=torch.float32)).numpy())
        return x, y, np.array(rows) - len(self.axes) * np.log(self.scale)


def draw_manifold(figure: Figure | SubFigure, skill: Skill, view: LatentMap) -> None:
    """Draw the magnification factor with the demonstrations on it."""
    axes = figure.add_subplot()
    x, y, values = view.magnification()
    low, high = np.quantile(values[np.isfinite(values)], [0.05, 1])
    shading = axes.pcolormesh(x, y, values, vmin=low, vmax=high, cmap="Greys", shading="gouraud")
    figure.colorbar(shading, label="log √det M", shrink=0.8)
    for number, poses in enumerate(skill.demonstrations):
        label = None if number else "demonstrations"
        axes.plot(*view.project(view.codes(poses)).T, color="tab:blue", lw=0.8, label=label)
    axes.set(xlabel="first latent direction, m", ylabel="second, m", aspect="equal")


def manifold_figure(skill: Skill) -> Figure:
    """Return the latent space with some plans between random demonstrated poses."""
    figure, view = Figure(figsize=(11, 5), layout="compressed"), LatentMap(skill)
    draw_manifold(figure, skill, view)
    axes, label = figure.axes[0], "geodesics"
    skill = Skill(replace(skill.model, anchors=()))  # it was learnt in the reference scene
    for start, goal in np.random.default_rng(0).choice(skill.model.roadmap.poses, (GEODESICS, 2)):
        with suppress(PlanError):
            places = view.project(view.codes(skill.plan(start, goal).poses))
            axes.plot(*places.T, "o-", color="tab:orange", markevery=[0, -1], ms=5, label=label)
            label = "_"
    axes.legend(ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
    return figure


def losses_figure(losses: dict[str, list[float]]) -> Figure:
    """Return the loss of each stage of training."""
    figure = Figure(figsize=(11, 2.6), layout="constrained")
    for axes, (stage, title) in zip(figure.subplots(1, 3), LOSS_TITLES.items(), strict=True):
        axes.plot(np.linspace(0, 100, len(losses[stage])), losses[stage])
        axes.set(title=title, xlabel="% of the stage")
    return figure
