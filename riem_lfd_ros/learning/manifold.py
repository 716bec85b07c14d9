"""Fit the VAE, with a latent space that keeps the demonstrations' distances."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from riem_lfd_ros.geometry.poses import Array, pose_distance
from riem_lfd_ros.learning.metric import fit_uncertainty, flatten
from riem_lfd_ros.learning.optimiser import RESUMED_RATE, Track, batches, fit
from riem_lfd_ros.learning.vae import PoseVae
from riem_lfd_ros.planning.kernels.geometry import QUATERNION_METRES
from riem_lfd_ros.settings import Settings
from riem_lfd_ros.skill.arrays import Indices
from riem_lfd_ros.skill.model import Roadmap, Weights
from riem_lfd_ros.task.graph import isomap, landmark_distances

BATCH, BATCH_LANDMARKS = 192, 32
RATE = 0.01
WARM_UP_SHARE = 0.15  # of the iterations in a wide corridor; a tight one is slower to unroll
# As shares of `usual_room`: the noise that the encoder learns to ignore, and the error in a short
# distance that costs one nat.
INPUT_NOISE, DISTANCE_ERROR = 0.07, 0.15
RELATIVE_DISTANCE_ERROR = 0.05
LEAST_ROOM = 0.1  # corridor radii; about what the decoder can resolve
ABREAST = 1.5  # nodes of progress between two that lie side by side
EXTENT = 4  # the latent units that the longest way on the roadmap spans
# Old weights serve if they miss no pose by this many corridor radii, and the extent has changed by
# less than this share.
RESUMED_MISS, RESUMED_EXTENT = 2.0, 0.2


def usual_room(roadmap: Roadmap, radius: float) -> float:
    """Return the corridor's usual half-width, which is the scale of the errors that do no harm.

    Noise and tolerances that suit a wide bundle would blur two passes of a tight one into each
    other, and the field would then cut across.
    """
    return float(np.clip(np.median(roadmap.half_widths[:, 0, -1]), LEAST_ROOM * radius, radius))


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
    return _tensor(np.concatenate(signed))


def _neighbours(roadmap: Roadmap) -> Indices:
    """Return the edges that stay short in the latent space.

    Two passes that no plan may cross between must lie apart there, or a geodesic would cross.
    """
    is_abreast = np.abs(np.diff(roadmap.progress[roadmap.pairs])[:, 0]) <= ABREAST
    return roadmap.pairs[is_abreast | (roadmap.link_widths == 0)]


def _tensor(array: np.ndarray) -> Tensor:
    return torch.tensor(array, dtype=torch.float32)


def still_fits(weights: Weights, roadmap: Roadmap, radius: float) -> bool:
    """Return whether a VAE lies so near a changed roadmap that a short training will mend it."""
    vae, poses = PoseVae.from_weights(weights), roadmap.poses
    misses = pose_distance(vae.decode(vae.encode(_tensor(poses))).numpy(), poses)
    extent = landmark_distances(poses, _neighbours(roadmap))[1].max() / (EXTENT * float(vae.scale))
    return bool(misses.max() < RESUMED_MISS * radius and abs(extent - 1) < RESUMED_EXTENT)


def _from_isomap(
    roadmap: Roadmap, landmarks: Indices, distances: Array, settings: Settings
) -> PoseVae:
    scale, training = float(distances.max() / EXTENT), settings.training
    radius = min(settings.planning.corridor_radius, scale)
    codes = _tensor(isomap(landmarks, distances, training.latent_dimensions) / scale)
    poses = _signed_alike(roadmap)
    vae = PoseVae(training.latent_dimensions, training.width, poses[:, :3].mean(0), scale)
    vae.decoder.state_dict()["layers.3"][3:, -1] = poses[len(poses) // 2, 3:]

    def loss() -> Tensor:
        nodes = torch.randint(len(poses), (BATCH,))
        encoded = vae.encode(poses[nodes]) - codes[nodes]
        decoded = flatten(vae.decode(codes[nodes]) - poses[nodes]) / scale
        return encoded.square().sum(1).mean() + decoded.square().sum(1).mean()

    count = round(WARM_UP_SHARE * training.vae_iterations * radius / usual_room(roadmap, radius))
    fit(vae, loss, range(count), count, RATE)
    return vae


def learn_manifold(
    roadmap: Roadmap, settings: Settings, track: Track, initial: Weights | None = None
) -> tuple[PoseVae, list[float]]:
    """Return the VAE and its loss curve.

    A plain VAE folds a long motion onto itself. So this one starts from the graph's Isomap, unless
    there are `initial` weights, and beside the ELBO it pays for latent distances that differ from
    the graph's.
    """
    landmarks, graph_distances = landmark_distances(roadmap.poses, _neighbours(roadmap))
    if initial:
        vae = PoseVae.from_weights(initial).requires_grad_(True)
    else:
        vae = _from_isomap(roadmap, landmarks, graph_distances, settings)
    scale = float(vae.scale)
    radius = min(settings.planning.corridor_radius, scale)
    room = usual_room(roadmap, radius)
    poses, consensus, distances = map(_tensor, (roadmap.poses, roadmap.consensus, graph_distances))

    def draw(count: int) -> tuple[Tensor, ...]:
        nodes = torch.randint(len(poses), (count,))
        is_shown = torch.arange(count)[:, None] % BATCH < BATCH // 2
        batch = torch.where(is_shown, poses[nodes], blends(poses, consensus, nodes))
        noisy = jittered(batch, 2 * INPUT_NOISE * room * torch.rand(count, 1) ** 2)
        return nodes, batch, vae.features(noisy)

    samples, landmark_features = batches(draw, BATCH), vae.features(poses[landmarks])

    def loss() -> Tensor:
        nodes, batch, features = next(samples)
        marks, shown = torch.randint(len(landmarks), (BATCH_LANDMARKS,)), nodes[: BATCH // 2]
        codes = vae.encoder(torch.cat([features, landmark_features[marks]]))
        codes, landmark_codes = codes.split([BATCH, BATCH_LANDMARKS])
        wanted = distances[marks[:, None], shown]
        found = scale * torch.cdist(
            landmark_codes, codes[: len(shown)], compute_mode="donot_use_mm_for_euclid_dist"
        )
        stress = (found - wanted) / (DISTANCE_ERROR * room + RELATIVE_DISTANCE_ERROR * wanted)
        return stress.square().mean() - vae.elbo(batch, codes).mean()

    count, rate = settings.training.vae_iterations, RATE * (RESUMED_RATE if initial else 1)
    losses = fit(vae, loss, track("Manifold", count), count, rate)
    filled = blends(poses, consensus, torch.arange(len(poses)))
    fit_uncertainty(vae, torch.cat([poses, filled]), radius)
    return vae.requires_grad_(False), losses
