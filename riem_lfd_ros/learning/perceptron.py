"""The network that the VAE and the neural ODE share."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, silu

from riem_lfd_ros.skill.arrays import HIDDEN_LAYERS


class Perceptron(nn.Module):
    """Three hidden layers of one width, with the smooth SiLU activation.

    A layer is one `(outputs, inputs + 1)` matrix, whose last column is the bias.
    """

    def __init__(self, inputs: int, width: int, outputs: int) -> None:
        super().__init__()
        sizes = pairwise([inputs, *[width] * HIDDEN_LAYERS, outputs])
        layers = [torch.randn(after, before + 1) * (2 / before) ** 0.5 for before, after in sizes]
        # Spread the first layer's bends over the data, and start with outputs near zero.
        layers[0][:, -1].uniform_(-1.5, 1.5)
        layers[-1] *= 0.05
        self.layers = nn.ParameterList(layers)

    def forward(self, x: Tensor) -> Tensor:
        return self.function()(x)

    def function(self) -> Callable[[Tensor], Tensor]:
        """Return the network with its biases split off once, for a solver's many calls."""
        split = [layer.split(layer.shape[1] - 1, 1) for layer in self.parameters()]
        first, *rest = [(weight, bias.squeeze(1)) for weight, bias in split]

        def network(x: Tensor) -> Tensor:
            x = linear(x, *first)
            for layer in rest:
                x = linear(silu(x), *layer)
            return x

        return network
