"""A variational autoencoder on R³ × S³, for which q and −q are one pose."""

import math
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from riem_lfd_ros.learning.perceptron import Perceptron
from riem_lfd_ros.skill.arrays import POSE_FEATURES
from riem_lfd_ros.skill.model import Weights

ROWS, COLUMNS = torch.triu_indices(4, 4)


def antipodal_log_density(quaternions: Tensor, means: Tensor, concentration: Tensor) -> Tensor:
    """Return the log density of ½ vMF(μ, κ) + ½ vMF(−μ, κ) on S³.

    That is κ cosh(κ q·μ) / (4π² I₁(κ)), written so that a large κ loses no precision.
    """
    dot = (quaternions * means).sum(-1, keepdim=True)
    shortfall = 0.5 * (quaternions - torch.where(dot < 0, -means, means)).square().sum(-1)
    mirror = softplus(-2 * concentration * dot[..., 0].abs())
    normaliser = concentration / (8 * math.pi**2 * torch.special.i1e(concentration))
    return normaliser.log() - concentration * shortfall + mirror


class PoseVae(nn.Module):
    """Latent codes are in units of `scale` metres, as are positions inside the networks.

    `centres` and `precisions` belong to the decoder's uncertainty, which `metric` fits and uses.
    """

    centre: Tensor
    scale: Tensor
    centres: Tensor
    precisions: Tensor
    bandwidth: Tensor

    def __init__(self, latent: int, width: int, centre: Tensor, scale: float) -> None:
        super().__init__()
        self.encoder = Perceptron(POSE_FEATURES, width, latent)
        self.decoder = Perceptron(latent, width, 7)
        self.log_code_deviation = nn.Parameter(torch.full((latent,), -5.0))
        self.log_prior_deviation = nn.Parameter(torch.linspace(0, -2, latent))
        self.log_position_deviation = nn.Parameter(torch.tensor(math.log(0.03 * scale)))
        self.log_concentration = nn.Parameter(torch.tensor(2 * math.log(0.2 / (0.01 * scale))))
        self.register_buffer("centre", centre)
        self.register_buffer("scale", torch.tensor(scale))
        self.register_buffer("centres", torch.zeros(0, latent))
        self.register_buffer("precisions", torch.zeros(0))
        self.register_buffer("bandwidth", torch.tensor(1.0))

    @classmethod
    def from_weights(cls, weights: Weights) -> Self:
        """Return the trained VAE of a skill."""
        tensors = {name: torch.tensor(array) for name, array in weights.items()}
        width, inputs = tensors["decoder.layers.0"].shape
        with torch.random.fork_rng(devices=[]):
            vae = cls(inputs - 1, width, tensors["centre"], float(tensors["scale"]))
        vae.centres, vae.precisions = tensors["centres"], tensors["precisions"]
        vae.load_state_dict(tensors)
        return vae.requires_grad_(False)

    def encode(self, poses: Tensor) -> Tensor:
        """Return the mean codes of poses (..., 7)."""
        return self.encoder(self.features(poses))

    def features(self, poses: Tensor) -> Tensor:
        """Return what the encoder reads of poses (..., 7): the position, and the products qᵢqⱼ."""
        products = poses[..., 3 + ROWS] * poses[..., 3 + COLUMNS]
        return torch.cat([(poses[..., :3] - self.centre) / self.scale, products], -1)

    def decode(self, codes: Tensor) -> Tensor:
        """Return the mean poses of codes (..., latent)."""
        positions, quaternions = self.decoder(codes).split([3, 4], -1)
        return torch.cat([positions * self.scale + self.centre, normalize(quaternions, dim=-1)], -1)

    def elbo(self, poses: Tensor, codes: Tensor) -> Tensor:
        """Return a one-sample estimate of each pose's evidence lower bound, given its mean code."""
        deviation = self.log_code_deviation.exp()
        decoded = self.decode(codes + deviation * torch.randn_like(codes))
        misses = (decoded[:, :3] - poses[:, :3]) / self.log_position_deviation.exp()
        position = -0.5 * misses.square().sum(1) - 3 * self.log_position_deviation
        turn = antipodal_log_density(poses[:, 3:], decoded[:, 3:], self.log_concentration.exp())
        # The prior's spread is learnt: a unit one would price a bundle's thin axes out of use.
        surprise = (codes.square() + deviation.square()) * (-2 * self.log_prior_deviation).exp()
        divergence = (surprise - 1) / 2 + self.log_prior_deviation - self.log_code_deviation
        return position - 1.5 * math.log(2 * math.pi) + turn - divergence.sum(1)
