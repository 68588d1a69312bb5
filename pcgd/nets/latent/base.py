"""What the RBM and the belief net share."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from pcgd.errors import require, require_choice
from pcgd.nets.latent.visible import VISIBLE_LAYERS


def require_counts(**counts: int) -> None:
    for name, count in counts.items():
        require(type(count) is int and count > 0, f"net.{name}", count, "must be a whole number above 0")


def log_mean_exp(values: Tensor) -> Tensor:
    """Over the last axis."""
    return values.logsumexp(-1) - math.log(values.shape[-1])


class LatentModel(nn.Module, ABC):
    """Gives each example's log-likelihood in `eval()`, and in `train()` a number whose gradient estimates that of it.

    It computes in its weights' precision, also under autocast: the estimates are differences of large sums.
    """

    def __init__(self, in_features: int, hidden: int, visible: str, std: float) -> None:
        super().__init__()
        require_counts(in_features=in_features, hidden=hidden)
        require_choice("net.visible", visible, VISIBLE_LAYERS)
        self.visible = VISIBLE_LAYERS[visible]
        self.weight = nn.Parameter(std * torch.randn(hidden, in_features))
        self.visible_bias = nn.Parameter(torch.zeros(in_features))
        self.hidden_bias = nn.Parameter(torch.zeros(hidden))

    def forward(self, inputs: Tensor) -> Tensor:
        data = inputs.flatten(1).to(self.weight.dtype)
        with torch.autocast(data.device.type, enabled=False):
            if self.training:
                return self.objective(data)
            self.visible.require_valid(data)
            with torch.no_grad():
                return self.log_likelihood(data)

    def activations(self, hidden: Tensor) -> Tensor:
        """Of the visible layer."""
        return torch.addmm(self.visible_bias, hidden, self.weight)

    @abstractmethod
    def objective(self, data: Tensor) -> Tensor: ...

    @abstractmethod
    def log_likelihood(self, data: Tensor) -> Tensor: ...
