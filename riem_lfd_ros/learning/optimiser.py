"""Minimise a loss with SOAP: Adam in the eigenbasis of each matrix's gradient covariances.

Networks this small spend their time in Python, not in arithmetic, so fewer and better steps win.
The method is from Vyas et al., "SOAP: Improving and Stabilizing Shampoo using Adam" (2024).
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

# Takes a stage's name and length, and returns its steps; a progress bar wraps them.
Track = Callable[[str, int], Iterable[int]]

MEAN_RATE, SQUARE_RATE = 0.1, 0.03  # of the moving averages
STEPS_PER_BASIS = 20
EARLY_BASES = (1, 3, 8)  # the first covariances change quickly
WARM_UP_SHARE = 0.05
RESUMED_RATE = 0.5  # of the usual rate, for weights that were trained before
# Only the VAE's deviations are vectors. At the full rate they widen to excuse an early fit, and the
# networks then never learn a bundle's thin axes.
VECTOR_RATE = 0.3
LOSS_POINTS, PROBE_POINTS = 60, 8
BATCHES_PER_DRAW = 50


class _Basis:
    """The eigenvectors of one matrix's gradient covariances, on its left and on its right."""

    def __init__(self, rows: int, columns: int) -> None:
        self.left, self.right = torch.eye(rows), torch.eye(columns)
        self.covariances = 1e-20 * torch.eye(rows), 1e-20 * torch.eye(columns)

    def observe(self, gradient: Tensor) -> None:
        self.covariances[0].addmm_(gradient, gradient.T, beta=1 - SQUARE_RATE)
        self.covariances[1].addmm_(gradient.T, gradient, beta=1 - SQUARE_RATE)

    def turn(self, mean: Tensor, square: Tensor) -> None:
        """Take the present eigenvectors, and carry Adam's averages over to them in place."""
        left, right = (torch.linalg.eigh(c.double()).eigenvectors.float() for c in self.covariances)
        rows, columns = left.T @ self.left, self.right.T @ right
        mean.copy_(rows @ mean @ columns)
        square.copy_(rows**2 @ square @ columns**2)
        self.left, self.right = left, right


class _Slot(NamedTuple):
    """A parameter, and its views of the optimiser's state."""

    parameter: Tensor
    basis: _Basis | None
    turned: Tensor
    mean: Tensor
    square: Tensor
    step: Tensor


class _Soap:
    """Adam's state lies in flat tensors, so that one call serves every parameter."""

    def __init__(self, parameters: Sequence[Tensor]) -> None:
        sizes = [parameter.numel() for parameter in parameters]
        self.flat = torch.zeros(4, sum(sizes))  # gradient, mean, square and step, in the bases
        self.steps = 0
        self.slots = [
            _Slot(
                parameter.detach(),
                _Basis(*parameter.shape) if parameter.ndim == 2 else None,
                *(row.view(parameter.shape) for row in part),
            )
            for parameter, part in zip(parameters, self.flat.split(sizes, 1), strict=True)
        ]

    def step(self, gradients: Sequence[Tensor], rate: float) -> bool:
        """Move the parameters, unless a gradient is not finite; return whether they moved."""
        if not torch.cat([gradient.ravel() for gradient in gradients]).sum().isfinite():
            return False
        self.steps += 1
        turns = self.steps in EARLY_BASES or self.steps % STEPS_PER_BASIS == 0
        for (_, basis, turned, mean, square, _), gradient in zip(
            self.slots, gradients, strict=True
        ):
            if basis is None:
                turned.copy_(gradient)
                continue
            basis.observe(gradient)
            if turns:
                basis.turn(mean, square)
            torch.mm(basis.left.T @ gradient, basis.right, out=turned)
        turned, mean, square, step = self.flat
        mean.lerp_(turned, max(MEAN_RATE, 1 / self.steps))
        square.lerp_(turned.square_(), max(SQUARE_RATE, 1 / self.steps))
        torch.div(mean, square.sqrt().add_(1e-12), out=step)
        for parameter, basis, _, _, _, step in self.slots:
            if basis is None:
                parameter.sub_(step, alpha=rate * VECTOR_RATE)
            else:
                parameter.addmm_(basis.left @ step, basis.right.T, alpha=-rate)
        return True


def fit(
    module: nn.Module,
    loss: Callable[[], Tensor],
    steps: Iterable[int],
    count: int,
    rate: float,
    probe: Callable[[], Tensor] | None = None,
) -> list[float]:
    """Minimise `loss` at a rate that rises briefly and falls to 0; return the loss's curve.

    Where batches differ by more than training gains, `probe` gives the curve from a fixed one.
    """
    parameters, losses = list(module.parameters()), list[float]()
    soap = _Soap(parameters)
    for step in steps:
        if probe and step % max(1, count // PROBE_POINTS) == 0:
            losses.append(torch.no_grad()(probe)().item())
        value = loss()
        gradients = torch.autograd.grad(value, parameters, materialize_grads=True)
        share = min((step + 1) / (WARM_UP_SHARE * count), 1 - step / count)
        with torch.inference_mode():
            if soap.step(gradients, rate * share) and not probe:
                losses.append(value.item())
    parts = torch.tensor(losses).chunk(LOSS_POINTS) if losses else ()
    return [float(f"{part.mean():.4g}") for part in parts]


def batches(draw: Callable[[int], Sequence[Tensor]], size: int) -> Iterator[tuple[Tensor, ...]]:
    """Yield endless batches of `size` rows. Many are drawn at once, since each call is dear."""
    while True:
        drawn = draw(size * BATCHES_PER_DRAW)
        yield from zip(*(rows.split(size) for rows in drawn), strict=True)
