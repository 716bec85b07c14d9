"""A flat view of the latent space. It needs no torch, so an edit can write its report quickly."""

from contextlib import suppress
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from riem_lfd_ros.errors import PlanError
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.learning.skill import Skill
from riem_lfd_ros.planning.kernels.geometry import QUATERNION_METRES
from riem_lfd_ros.planning.kernels.networks import decode, encode
from riem_lfd_ros.skill.arrays import FAR_DEVIATION

GRID = 80
MARGIN = 0.08  # metres around the demonstrations
SHEET_WIDTH = 0.01  # metres over which the sheet through the demonstrations is smoothed
GEODESICS = 6
SHEET_POINTS, LINE_POINTS = 600, 100
DIFFERENCE_STEP = 0.002  # in latent units; the decoder has single precision


class LatentMap:
    """The two widest directions of a skill's latent space, in metres."""

    def __init__(self, skill: Skill) -> None:
        self._networks, self._vae = skill.model.networks, skill.model.vae
        self.scale = self._networks.scale
        codes = self.codes(_at_most(SHEET_POINTS, skill.model.roadmap.poses))
        self.mean = codes.mean(0)
        self.axes = np.linalg.svd(codes - self.mean, full_matrices=False)[2]
        self.shown = (codes - self.mean) @ self.axes.T * self.scale

    def codes(self, poses: Array) -> Array:
        """Return the latent codes of poses."""
        return np.array([encode(self._networks, tuple(pose)) for pose in poses.tolist()])

    def project(self, codes: Array) -> Array:
        """Return the (N, 2) places of codes."""
        return (codes - self.mean) @ self.axes[:2].T * self.scale

    def magnification(self, codes: Array) -> Array:
        """Return log √det M at (N, latent) codes, for the metric of `learning/metric.py`."""
        count, size = codes.shape
        steps = DIFFERENCE_STEP * np.eye(size + 1, size, -1)
        poses = decode(self._networks, (codes[:, None] + steps).reshape(-1, size))
        poses[:, 3:] *= QUATERNION_METRES / np.linalg.norm(poses[:, 3:], axis=1, keepdims=True)
        poses = poses.reshape(count, size + 1, 7)
        of_mean = (poses[:, 1:] - poses[:, :1]) / DIFFERENCE_STEP

        # The deviation is p^−½, where the precision p is a sum of Gaussians.
        centres, variance = self._vae["centres"], float(self._vae["bandwidth"]) ** 2
        exponents = np.maximum(cdist(codes, centres, "sqeuclidean") / (-2 * variance), -30)
        terms = np.exp(exponents) * self._vae["precisions"]
        total = terms.sum(1, keepdims=True)
        slopes = (terms @ centres - total * codes) / variance
        of_deviation = -0.5 * slopes * (total + FAR_DEVIATION**-2) ** -1.5

        jacobians = np.concatenate([of_mean, of_deviation[..., None]], axis=2)
        return np.asarray(0.5 * np.linalg.slogdet(jacobians @ jacobians.swapaxes(1, 2))[1])

    def sheet(self) -> tuple[Array, Array, Array]:
        """Return a grid's x and y, and log √det M on the sheet through the demonstrations there."""
        low, high = self.shown[:, :2].min(0) - MARGIN, self.shown[:, :2].max(0) + MARGIN
        x, y = np.linspace(low, high, GRID).T
        rows = []
        for places in np.stack(np.meshgrid(x, y), axis=-1):
            squares = cdist(places, self.shown[:, :2], "sqeuclidean")
            exponents = (squares.min(1, keepdims=True) - squares) / (2 * SHEET_WIDTH**2)
            weights = np.exp(np.maximum(exponents, -30))
            hidden = weights @ self.shown[:, 2:] / weights.sum(1, keepdims=True)
            rows.append(
                self.magnification(np.c_[places, hidden] / self.scale @ self.axes + self.mean)
            )
        return x, y, np.array(rows) - len(self.axes) * np.log(self.scale)


def manifold_data(skill: Skill) -> dict[str, Any]:
    """Return the sheet, the demonstrations, and some plans between random poses of them."""
    view, geodesics = LatentMap(skill), []
    x, y, values = view.sheet()
    low = np.quantile(values[np.isfinite(values)], 0.05)

    def line(poses: Array) -> Any:
        return view.project(view.codes(_at_most(LINE_POINTS, poses))).T.round(4).tolist()

    skill = Skill(skill.model.as_shown())  # it was learnt in the reference scene
    for start, goal in np.random.default_rng(0).choice(skill.model.roadmap.poses, (GEODESICS, 2)):
        with suppress(PlanError):
            geodesics.append(line(skill.plan(start, goal).poses))
    return {
        "x": x.round(5).tolist(),
        "y": y.round(5).tolist(),
        "z": np.fmax(values, low).round(2).tolist(),
        "demonstrations": [line(poses) for poses in skill.demonstrations],
        "geodesics": geodesics,
    }


def _at_most(count: int, poses: Array) -> Array:
    return poses[np.unique(np.linspace(0, len(poses) - 1, count).round().astype(int))]
