"""Fit the VAE, with a latent space that keeps the demonstrations' distances."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from riem_lfd_ros.learning.graph import isomap, landmark_distances
from riem_lfd_ros.learning.metric import fit_uncertainty, flatten
from riem_lfd_ros.learning.optimiser import Track, fit
from riem_lfd_ros.learning.vae import PoseVae
from riem_lfd_ros.planning.kernels.geometry import QUATERNION_METRES
from riem_lfd_ros.settings import Settings
from riem_lfd_ros.skill.model import Roadmap

BATCH, BATCH_LANDMARKS = 192, 32
RATE = 0.01
WARM_UP_SHARE = 0.1
# In corridor radii: the noise that the encoder learns to ignore, and the error in a short distance
# that costs one nat.
INPUT_NOISE, DISTANCE_ERROR = 0.07, 0.15
RELATIVE_DISTANCE_ERROR = 0.15


def jittered(poses: Tensor, deviation: float | Tensor) -> Tensor:
    """Return poses with Gaussian noise of `deviation` metres of pose distance on each axis."""
    noise = torch.randn_like(poses) * deviation
    turned = normalize(poses[:, 3:] + noise[:, 3:] / QUATERNION_METRES, dim=1)
    return torch.cat([poses[:, :3] + noise[:, :3], turned], 1)


def blends(poses: Tensor, consensus: Tensor, nodes: Tensor) -> Tensor:
    """Return poses between some nodes and their consensus, which fill a bundle."""
    mixed = torch.lerp(poses[nodes], consensus[nodes], torch.rand(len(nodes), 1))
    return torch.cat([mixed[:, :3], normalize(mixed[:, 3:], dim=1)], 1)


def _signed_alike(roadmap: Roadmap) -> Tensor:
    """Return the poses with one quaternion sign across segments, where those come near."""
    signed = [roadmap.segments[0]]
    for segment in roadmap.segments[1:]:
        known = np.concatenate(signed)
        known, probes = known[:: 1 + len(known) // 2000], segment[:: 1 + len(segment) // 50]
        dots = probes[:, 3:] @ known[:, 3:].T
        apart = np.linalg.norm(probes[:, None, :3] - known[:, :3], axis=2) + 1 - np.abs(dots)
        sign = 1.0 if dots.flat[apart.argmin()] >= 0 else -1.0
        signed.append(segment * [1, 1, 1, sign, sign, sign, sign])
    return torch.tensor(np.concatenate(signed), dtype=torch.float32)


def learn_manifold(
    roadmap: Roadmap, settings: Settings, track: Track
) -> tuple[PoseVae, list[float]]:
    """Return the VAE and its loss curve.

    A plain VAE folds a long motion onto itself. So this one starts from the graph's Isomap, and
    beside the ELBO it pays for latent distances that differ from the graph's.
    """
    training, radius = settings.training, settings.planning.corridor_radius
    landmark_nodes, graph_distances = landmark_distances(roadmap.poses, roadmap.pairs)
    scale = float(graph_distances.max() / 4)
    radius = min(radius, scale)
    flat = isomap(landmark_nodes, graph_distances, training.latent_dimensions) / scale
    poses, consensus, flat_codes, distances = (
        torch.tensor(array, dtype=torch.float32)
        for array in (roadmap.poses, roadmap.consensus, flat, graph_distances)
    )
    signed, landmarks = _signed_alike(roadmap), torch.tensor(landmark_nodes)
    vae = PoseVae(training.latent_dimensions, training.width, poses[:, :3].mean(0), scale)
    vae.decoder.state_dict()["layers.3"][3:, -1] = signed[len(signed) // 2, 3:]

    def isomap_loss() -> Tensor:
        nodes = torch.randint(len(poses), (BATCH,))
        encoded = vae.encode(poses[nodes]) - flat_codes[nodes]
        decoded = flatten(vae.decode(flat_codes[nodes]) - signed[nodes]) / scale
        return encoded.square().sum(1).mean() + decoded.square().sum(1).mean()

    def loss() -> Tensor:
        nodes = torch.randint(len(poses), (BATCH,))
        marks = torch.randint(len(landmarks), (BATCH_LANDMARKS,))
        shown = nodes[: BATCH // 2]
        batch = torch.cat([poses[shown], blends(poses, consensus, nodes[BATCH // 2 :])])
        noisy = jittered(batch, 2 * INPUT_NOISE * radius * torch.rand(BATCH, 1) ** 2)
        codes = vae.encode(torch.cat([noisy, poses[landmarks[marks]]]))
        wanted = distances[marks[:, None], shown]
        found = scale * (codes[BATCH:, None] - codes[: len(shown)]).norm(dim=2)
        stress = (found - wanted) / (DISTANCE_ERROR * radius + RELATIVE_DISTANCE_ERROR * wanted)
        return stress.square().mean() - vae.elbo(batch, codes[:BATCH]).mean()

    count = training.vae_iterations
    warm_up = round(WARM_UP_SHARE * count)
    fit(vae, isomap_loss, range(warm_up), warm_up, RATE)
    losses = fit(vae, loss, track("Manifold", count), count, RATE)
    filled = blends(poses, consensus, torch.arange(len(poses)))
    fit_uncertainty(vae, torch.cat([poses, filled]), radius)
    return vae.requires_grad_(False), losses
