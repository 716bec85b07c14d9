"""The goal-conditioned neural ODE, and its training."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.linalg import vector_norm
from torchdiffeq import odeint

from riem_lfd_ros.learning.metric import curve_energy, flatten
from riem_lfd_ros.learning.optimiser import RESUMED_RATE, Track, batches, fit
from riem_lfd_ros.learning.perceptron import Perceptron
from riem_lfd_ros.learning.vae import PoseVae
from riem_lfd_ros.planning.kernels.networks import GREATEST_BEND
from riem_lfd_ros.settings import TrainingSettings
from riem_lfd_ros.skill.model import Weights

REGRESSION_BATCH, REGRESSION_RATE = 384, 0.01
ODE_BATCH, ODE_RATE = 96, 0.003
# How far off its path a regression sample may lie; the least length that an error is measured
# against; and the miss that costs 1. They are in latent units, since the solver's errors grow with
# the motion: fixed lengths would blur small letters, and let a long motion run off its path.
OFF_PATH, SHORT_PATH, UNIT_MISS = 0.02, 0.1, 0.02
FAR_OFF, FAR_SHARE = 0.25, 0.04
RETURN_RATE = 2  # off its path, the field heads back this much sooner than the goal requires
ENERGY_WEIGHT, GOAL_WEIGHT = 0.1, 0.1
BEND = torch.tensor(GREATEST_BEND)
ENERGY_BATCH = 48  # the metric costs more than the solve, so part of a batch stands for all
FEWEST_TRAINING_STEPS = 10
POINTS_PER_STEP = 4


class GeodesicField(nn.Module):
    """A geodesic's dz/dt = Log_z(g) / (1 − t), with Log_z(g) = (g − z) + ‖g − z‖ net(z, g)."""

    def __init__(self, latent: int, width: int) -> None:
        super().__init__()
        self.net = Perceptron(2 * latent, width, latent)

    def log_map(self, codes: Tensor, goals: Tensor) -> Tensor:
        """Return the velocity with which a geodesic leaves each code to reach its goal at 1."""
        return _log_map(self.net, codes, goals)

    def solve(self, starts: Tensor, goals: Tensor, steps: int) -> Tensor:
        """Return (N, steps + 1, latent) curves. The midpoint rule never evaluates t = 1."""
        net, times = self.net.function(), torch.linspace(0, 1, steps + 1)
        curves = odeint(
            lambda t, codes: _log_map(net, codes, goals) / (1 - t), starts, times, method="midpoint"
        )
        return curves.transpose(0, 1)


def _log_map(net: Callable[[Tensor], Tensor], codes: Tensor, goals: Tensor) -> Tensor:
    gap, bend = goals - codes, net(torch.cat([codes, goals], -1))
    bound = torch.hypot(vector_norm(bend, dim=-1, keepdim=True), BEND)
    return torch.addcmul(
        gap, vector_norm(gap, dim=-1, keepdim=True) / bound, bend, value=GREATEST_BEND
    )


def _soft_norm(vectors: Tensor, knee: float) -> Tensor:
    """Grow like the norm, so that where two routes are equally good one wins, not their mean."""
    return (vectors.square().sum(-1) + knee**2).sqrt() - knee


def imitation_misses(vae: PoseVae, curves: Tensor, targets: Tensor) -> Tensor:
    """Return the offsets of decoded curves from target poses, once both ends are met."""
    decoded = vae.decode(curves)
    sign = (decoded[..., 3:] * targets[..., 3:]).sum(-1, keepdim=True).sign()
    misses = flatten(decoded - torch.cat([targets[..., :3], sign * targets[..., 3:]], -1))
    share = torch.linspace(0, 1, curves.shape[1])[:, None]
    return misses - torch.lerp(misses[:, :1], misses[:, -1:], share)


def path_points(settings: TrainingSettings) -> int:
    """Return how many points a teacher's path needs: training solves many steps in half as many."""
    steps = min(settings.ode_steps, max(FEWEST_TRAINING_STEPS, settings.ode_steps // 2))
    return POINTS_PER_STEP * steps + 1


def learn_field(
    vae: PoseVae,
    paths: Tensor,
    settings: TrainingSettings,
    track: Track,
    initial: Weights | None = None,
) -> tuple[GeodesicField, list[float], list[float]]:
    """Return the field and both loss curves, from (N, `path_points`, 7) evenly spaced paths.

    Regression on the paths' tangents is cheap and gets close, but does not see how errors add up
    along a curve, nor what the decoder makes of them. Training through the solver does: it
    minimises imitation error, energy, and the miss of the goal.
    """
    field, scale = GeodesicField(settings.latent_dimensions, settings.width), float(vae.scale)
    if initial:
        field.load_state_dict({name: torch.tensor(array) for name, array in initial.items()})
    codes = torch.cat([vae.encode(part) for part in paths.split(500)])
    paths, codes = torch.cat([paths, paths.flip(1)]), torch.cat([codes, codes.flip(1)])
    tangents, last = torch.gradient(codes, dim=1)[0], codes.shape[1] - 1
    lengths = flatten(paths).diff(dim=1).norm(dim=2).sum(1) + SHORT_PATH * scale

    def draw(count: int) -> tuple[Tensor, ...]:
        path = torch.randint(len(codes), (count,))
        here = (last * torch.rand(count) ** 1.5).long()
        # A part of a geodesic is a geodesic, so any later point serves as a goal.
        ahead = torch.minimum(((last - here) * 3 * torch.rand(count)).long() + 1, last - here)
        # Moving either end moves the path with it. A few move far, so that the field is sane there.
        spread = torch.where(torch.rand(2, count, 1) < FAR_SHARE, FAR_OFF, OFF_PATH)
        off = torch.randn(2, count, codes.shape[2]) * spread
        wanted = ahead[:, None] * tangents[path, here] + off[1] - RETURN_RATE * off[0]
        size = wanted.norm(dim=1, keepdim=True) + SHORT_PATH
        return codes[path, here] + off[0], codes[path, here + ahead] + off[1], wanted, size

    samples = batches(draw, REGRESSION_BATCH)

    def regression_loss() -> Tensor:
        here, goals, wanted, size = next(samples)
        return _soft_norm((field.log_map(here, goals) - wanted) / size, 0.05).mean()

    def ode_loss(path: Tensor) -> Tensor:
        curves = field.solve(codes[path, 0], codes[path, -1], last // POINTS_PER_STEP)
        misses = imitation_misses(vae, curves, paths[path, ::POINTS_PER_STEP]) / (UNIT_MISS * scale)
        imitation = (1 + _soft_norm(misses, 1.0).mean(1)).log().mean()
        energies = 2 * curve_energy(vae, curves[:ENERGY_BATCH]) / lengths[path[:ENERGY_BATCH]] ** 2
        energy = (energies + 0.1).log().mean()
        # Over the last stretch too, so that the final step is no jump.
        arrival = curves[:, -2:] - codes[path, -POINTS_PER_STEP - 1 :: POINTS_PER_STEP]
        goal = (1 + _soft_norm(arrival / UNIT_MISS, 1.0).mean(1)).log().mean()
        weight = settings.imitation_weight
        return weight * imitation + (1 - weight + ENERGY_WEIGHT) * energy + GOAL_WEIGHT * goal

    count, rate = settings.regression_iterations, REGRESSION_RATE * (RESUMED_RATE if initial else 1)
    regression = fit(field, regression_loss, track("Geodesic field", count), count, rate)
    count, probed = settings.ode_iterations, torch.randint(len(codes), (ODE_BATCH,))
    through_solver = fit(
        field,
        lambda: ode_loss(torch.randint(len(codes), (ODE_BATCH,))),
        track("Neural ODE", count),
        count,
        ODE_RATE,
        probe=lambda: ode_loss(probed),
    )
    return field.requires_grad_(False), regression, through_solver
