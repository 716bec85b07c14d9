"""The pullback metric M(z) = JᵀJ, where J is the Jacobian of the decoder's mean and deviation.

The deviation is small among the demonstrations and grows away from them, so leaving them is long.
Lengths are in metres of pose distance.
"""

import torch
from torch import Tensor
from torch.nn.functional import threshold

from riem_lfd_ros.learning.vae import PoseVae
from riem_lfd_ros.planning.kernels.geometry import QUATERNION_METRES
from riem_lfd_ros.skill.arrays import FAR_DEVIATION

# In corridor radii: the deviation on the data, the kernels' width, and their spacing.
NEAR_DEVIATION, BANDWIDTH, CENTRE_SPACING = 0.05, 0.3, 0.3
MOST_CENTRES = 1000
EDGE_POINTS = 5
CHUNK = 128  # rows whose kernels fit into the processor's cache


def _kernels(vae: PoseVae, codes: Tensor) -> Tensor:
    """Return exp(−‖z − cₖ‖² / 2ℓ²). One product of matrices gives all three terms of the square."""

    def terms(points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        points = points / vae.bandwidth
        square = -0.5 * points.square().sum(-1, keepdim=True)
        return points, square, torch.ones_like(square)

    centres, square, one = terms(vae.centres)
    exponent = torch.cat(terms(codes), -1) @ torch.cat([centres, one, square], -1).T
    return threshold(exponent, -30, -30).exp_()  # beyond this, denormal numbers are slow


@torch.no_grad()
def fit_uncertainty(vae: PoseVae, poses: Tensor, radius: float) -> None:
    """Cover the codes of `poses` with the centres of an RBF network of even precision."""
    codes = vae.encode(poses)
    chosen, gaps = [0], (codes - codes[0]).norm(dim=1)
    while len(chosen) < MOST_CENTRES and gaps.max() * vae.scale > CENTRE_SPACING * radius:
        chosen.append(int(gaps.argmax()))
        gaps = torch.minimum(gaps, (codes - codes[chosen[-1]]).norm(dim=1))
    vae.centres = codes[chosen]
    vae.bandwidth = torch.maximum(BANDWIDTH * radius / vae.scale, gaps.max())
    vae.precisions = 1 / ((NEAR_DEVIATION * radius) ** 2 * _kernels(vae, vae.centres).sum(1))


def deviation(vae: PoseVae, codes: Tensor) -> Tensor:
    """Return σ(z) = (Σₖ wₖ exp(−‖z − cₖ‖² / 2ℓ²) + σ_far⁻²)^−½, in metres."""
    return torch.rsqrt(_kernels(vae, codes) @ vae.precisions + FAR_DEVIATION**-2)


def flatten(poses: Tensor) -> Tensor:
    """Scale poses (..., 7) so that a short step's norm is its pose distance."""
    return torch.cat([poses[..., :3], QUATERNION_METRES * poses[..., 3:]], -1)


def immersion(vae: PoseVae, codes: Tensor) -> Tensor:
    """Return the (..., 8) map whose Jacobian gives the metric."""
    return torch.cat([flatten(vae.decode(codes)), deviation(vae, codes)[..., None]], -1)


def metric_tensor(vae: PoseVae, codes: Tensor) -> Tensor:
    """Return M at codes (N, latent), as (N, latent, latent)."""
    jacobian = torch.vmap(torch.func.jacrev(lambda code: immersion(vae, code)))(codes)
    return jacobian.mT @ jacobian


def magnification(vae: PoseVae, codes: Tensor) -> Tensor:
    """Return log √det M at codes (N, latent). It draws the manifold's edge."""
    return 0.5 * torch.linalg.slogdet(metric_tensor(vae, codes).double()).logabsdet


def curve_length(vae: PoseVae, curves: Tensor) -> Tensor:
    """Return ∫ √(żᵀ M ż) dt of curves (..., points, latent)."""
    return immersion(vae, curves).diff(dim=-2).norm(dim=-1).sum(-1)


@torch.inference_mode()
def edge_lengths(vae: PoseVae, poses: Tensor, pairs: Tensor) -> Tensor:
    """Return the length of the straight latent line between each of (E, 2) pairs of poses."""
    codes, share = vae.encode(poses), torch.linspace(0, 1, EDGE_POINTS)[1:-1, None]
    nodes, lengths = torch.empty(len(poses), 8), torch.empty(len(pairs))
    # Results go into place: small tensors kept between large ones stop memory being used again.
    for part, result in zip(codes.split(CHUNK), nodes.split(CHUNK), strict=True):
        result[:] = immersion(vae, part)
    for part, result in zip(pairs.split(CHUNK), lengths.split(CHUNK), strict=True):
        first, last = part[:, :1], part[:, 1:]
        between = immersion(vae, torch.lerp(codes[first], codes[last], share))
        result[:] = (
            torch.cat([nodes[first], between, nodes[last]], 1).diff(dim=1).norm(dim=2).sum(1)
        )
    return lengths


def curve_energy(vae: PoseVae, curves: Tensor) -> Tensor:
    """Return ½ ∫ żᵀ M ż dt of curves (..., points, latent), whose points span t = 0 to 1."""
    steps = immersion(vae, curves).diff(dim=-2)
    return 0.5 * steps.shape[-2] * steps.square().sum((-2, -1))
