"""The kernels equal the torch and torchdiffeq forms that were trained."""

import numpy as np
import torch
from hypothesis import given
from support.motions import near_example
from support.skills import example_skill

from riem_lfd_ros.geometry.poses import pose_distance
from riem_lfd_ros.learning.field import GeodesicField
from riem_lfd_ros.learning.metric import magnification
from riem_lfd_ros.learning.vae import PoseVae
from riem_lfd_ros.planning.kernels.corridor import nearest
from riem_lfd_ros.planning.kernels.networks import decode, encode, integrate
from riem_lfd_ros.report.latent_map import LatentMap

MODEL = example_skill().model
NETS, VAE = MODEL.networks, PoseVae.from_weights(MODEL.vae)
FIELD = GeodesicField(NETS.latent, NETS.width).requires_grad_(False)
FIELD.load_state_dict({name: torch.tensor(array) for name, array in MODEL.field.items()})


def tensor(array):
    return torch.tensor(array, dtype=torch.float32)


@given(near_example(0.07))
def test_the_reports_magnification(pose):
    codes = encode(NETS, tuple(pose))[None]
    found = LatentMap(example_skill()).magnification(codes)
    np.testing.assert_allclose(found, magnification(VAE, tensor(codes)), atol=0.05)


@given(near_example(0.07))
def test_encoder_and_decoder(pose):
    code = encode(NETS, tuple(pose))
    np.testing.assert_allclose(code, VAE.encode(tensor(pose)), atol=1e-4)
    np.testing.assert_allclose(decode(NETS, code[None])[0], VAE.decode(tensor(code)), atol=1e-5)


@given(near_example(0.03), near_example(0.03))
def test_neural_ode(start, goal):
    first, last = encode(NETS, tuple(start)), encode(NETS, tuple(goal))
    solved = FIELD.solve(tensor(first[None]), tensor(last[None]), NETS.steps)[0]
    np.testing.assert_allclose(integrate(NETS, first, last), solved, atol=1e-3)


@given(near_example(0.07))
def test_nearest_demonstrated_pose(pose):
    distance = nearest(example_skill()._geodesics.corridor, tuple(pose))[1]
    np.testing.assert_allclose(distance, pose_distance(MODEL.roadmap.poses, pose).min(), atol=2e-4)
