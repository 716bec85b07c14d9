"""The likelihood, the metric, the field and the graph, against closed forms."""

import math

import numpy as np
import pytest
import torch
from support.skills import example_skill
from torch.distributions import Normal, kl_divergence

from riem_lfd_ros.demonstrations.alignment import matches
from riem_lfd_ros.learning import metric
from riem_lfd_ros.learning.field import GeodesicField
from riem_lfd_ros.learning.optimiser import fit
from riem_lfd_ros.learning.vae import PoseVae, antipodal_log_density
from riem_lfd_ros.skill.model import are_links
from riem_lfd_ros.task import graph

MODEL = example_skill().model
VAE = PoseVae.from_weights(MODEL.vae)
POSES = torch.tensor(MODEL.roadmap.poses, dtype=torch.float32)


class Sphere:
    """Decodes (latitude, longitude) onto a sphere of radius 2, with no uncertainty to speak of."""

    centres, precisions, bandwidth = torch.zeros(0, 2), torch.zeros(0), 1.0

    def decode(self, codes):
        latitude, longitude = codes[..., 0], codes[..., 1]
        ring = latitude.cos()
        point = [2 * ring * longitude.cos(), 2 * ring * longitude.sin(), 2 * latitude.sin()]
        return torch.stack([*point, 0 * ring, 0 * ring, 0 * ring, 0 * ring + 1], -1)


@pytest.mark.parametrize("concentration", [0.5, 20.0, 5000.0])
def test_the_antipodal_density_integrates_to_one_and_ignores_sign(concentration):
    angle = torch.linspace(0, math.pi, 20_001, dtype=torch.float64)
    points = torch.stack([angle.sin(), 0 * angle, 0 * angle, angle.cos()], 1)
    mean, kappa = points[0], torch.tensor(concentration, dtype=torch.float64)
    density = antipodal_log_density(points, mean, kappa)
    assert torch.trapezoid(density.exp() * 4 * math.pi * angle.sin() ** 2, angle) == pytest.approx(
        1
    )
    assert torch.allclose(density, antipodal_log_density(-points, mean, kappa))


def test_the_elbo_is_the_log_likelihood_less_the_divergence():
    poses, codes = POSES[:9], VAE.encode(POSES[:9])
    torch.manual_seed(0)
    found = VAE.elbo(poses, codes)
    torch.manual_seed(0)
    posterior = Normal(codes, VAE.log_code_deviation.exp())
    decoded = VAE.decode(codes + posterior.scale * torch.randn_like(codes))
    position = Normal(decoded[:, :3], VAE.log_position_deviation.exp()).log_prob(poses[:, :3])
    turn = antipodal_log_density(poses[:, 3:], decoded[:, 3:], VAE.log_concentration.exp())
    divergence = kl_divergence(posterior, Normal(0, VAE.log_prior_deviation.exp()))
    assert torch.allclose(found, position.sum(1) + turn - divergence.sum(1), atol=1e-3)


def test_the_encoder_gives_q_and_minus_q_one_code():
    assert torch.equal(
        VAE.encode(POSES), VAE.encode(POSES * torch.tensor([1, 1, 1, -1, -1, -1, -1]))
    )


def test_the_metric_of_a_sphere():
    codes = torch.tensor([[0.3, 1.0], [-1.0, 2.0]])
    ring = codes[:, 0].cos()
    expected = torch.diag_embed(4 * torch.stack([ring**0, ring**2], 1))
    assert torch.allclose(metric.metric_tensor(Sphere(), codes), expected, atol=1e-5)
    assert torch.allclose(
        metric.magnification(Sphere(), codes).float(), (4 * ring).log(), atol=1e-5
    )


def test_length_and_energy_along_a_sphere_s_equator():
    arc = torch.stack([torch.zeros(200), torch.linspace(0, 1.5, 200)], 1)
    assert metric.curve_length(Sphere(), arc) == pytest.approx(3, rel=1e-4)
    assert metric.curve_energy(Sphere(), arc) == pytest.approx(3**2 / 2, rel=1e-4)


def test_uncertainty_makes_the_way_through_the_post_longer_than_the_way_round():
    around = VAE.encode(torch.tensor(MODEL.roadmap.segments[0], dtype=torch.float32))
    through = torch.lerp(around[0], around[-1], torch.linspace(0, 1, 200)[:, None])
    assert metric.deviation(VAE, around).max() < 0.01 < 0.2 < metric.deviation(VAE, through).max()
    assert metric.curve_length(VAE, through) > 1.3 * metric.curve_length(VAE, around)


def test_a_field_with_no_correction_runs_straight_onto_its_goal():
    field = GeodesicField(3, 16).requires_grad_(False)
    field.net.layers[-1].zero_()
    start, goal = torch.tensor([[1.0, 2, 3]]), torch.tensor([[-1.0, 0, 5]])
    line = torch.lerp(start, goal, torch.linspace(0, 1, 9)[:, None])
    assert torch.allclose(field.solve(start, goal, 8)[0], line, atol=1e-5)


def test_isomap_unrolls_an_arc():
    angles = np.linspace(0, 4, 150)
    poses = np.c_[0.2 * np.cos(angles), 0.2 * np.sin(angles), np.zeros((150, 4)), np.ones(150)]
    pairs = graph.edges(poses, np.array([0, 150]), 0.04, 0.26)
    is_link = are_links(pairs, np.array([0, 150]))
    flat = graph.isomap(*graph.landmark_distances(poses, pairs), 2)
    assert (len(pairs), is_link.any()) == (149, False)
    np.testing.assert_allclose(np.abs(flat[:, 0] - flat[0, 0]), 0.2 * angles, atol=1e-3)


def test_warping_undoes_a_change_of_pace():
    path, picks = MODEL.roadmap.segments[0][:101], np.arange(11) ** 2
    assert np.abs(matches(path, path[picks])[picks] - np.arange(11)).max() == 0


def test_the_optimiser_solves_an_ill_conditioned_least_squares_problem():
    torch.manual_seed(0)
    inputs = torch.randn(200, 6) * torch.logspace(0, -2, 6) @ torch.linalg.qr(torch.randn(6, 6)).Q
    truth, layer = torch.randn(3, 6), torch.nn.Linear(6, 3)
    fit(layer, lambda: (layer(inputs) - inputs @ truth.T).square().mean(), range(400), 400, 0.1)
    assert torch.allclose(layer.weight, truth, atol=0.01)
