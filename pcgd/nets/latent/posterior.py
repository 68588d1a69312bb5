"""Gibbs sweeps over a belief net's hidden units, which the data makes dependent, so that they go one by one.

A sweep visits each unit once. So all of its decision is known beforehand, but for the change in the visible layer's
log normaliser: a unit flips if that change is below its allowance. The kernels do this one part.
"""

from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec

import torch
from torch import Tensor

from pcgd.nets.latent.base import LatentModel
from pcgd.nets.latent.visible import Binary, Visible, draw

# From the hidden states, their activations and their allowances. It changes the states and may spoil the activations.
# Returns how much each example's log normaliser has grown.
type Flips = Callable[[Tensor, Tensor, Tensor], Tensor]


class Posterior:
    """A chain for each example, started from the prior."""

    def __init__(self, model: LatentModel, data: Tensor) -> None:
        self._model, self._sizes = model, model.visible.sizes(data)
        self._drive, self._offset = data @ model.weight.T, data @ model.visible_bias
        self._flips = fastest_flips(model.visible, model.weight.detach())
        self.hidden = draw(model.hidden_bias.expand(len(data), -1))
        self._log_normalisers = model.visible.log_normaliser(model.activations(self.hidden))

    @property
    def log_likelihoods(self) -> Tensor:
        """log p(v | h)"""
        return self._offset + (self._drive * self.hidden).sum(1) - self._sizes * self._log_normalisers

    def sweep(self, beta: float = 1) -> None:
        """Leaves p(h) p(v | h) ^ beta unchanged."""
        odds = (1 - 2 * self.hidden) * self._model.hidden_bias.add(self._drive, alpha=beta)
        allowances = (odds - torch.rand_like(odds).logit()) / (beta * self._sizes[:, None])
        self._log_normalisers += self._flips(self.hidden, self._model.activations(self.hidden), allowances)


def fastest_flips(visible: Visible, weight: Tensor) -> Flips:
    if isinstance(visible, Binary) and weight.dtype == torch.float32:
        if weight.is_cpu and _installed("numba"):
            from pcgd.nets.latent.flips_cpu import BinaryFlips

            return BinaryFlips(weight)
        if weight.is_cuda and _installed("triton") and torch.cuda.get_device_capability() >= (8, 0):
            from pcgd.nets.latent.flips_cuda import binary_flips

            return partial(binary_flips, weight)
    return partial(plain_flips, visible, weight)


def plain_flips(visible: Visible, weight: Tensor, hidden: Tensor, activations: Tensor, allowances: Tensor) -> Tensor:
    """The reference for the kernels."""
    first = present = visible.log_normaliser(activations)
    for state, signs, row, allowance in zip(hidden.T, 1 - 2 * hidden.T, weight, allowances.T, strict=True):
        proposed = visible.log_normaliser(torch.addr(activations, signs, row))
        flips = proposed - present < allowance
        present, change = torch.where(flips, proposed, present), signs * flips
        activations.addr_(change, row)
        state += change
    return present - first


@cache
def _installed(library: str) -> bool:
    return find_spec(library) is not None
