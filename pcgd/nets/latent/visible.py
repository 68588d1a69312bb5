"""The kinds of visible layer. Each gives log p(v | activations) = v . activations - size * log_normaliser."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor
from torch.nn import functional as F

from pcgd.errors import UserError


def draw(logits: Tensor) -> Tensor:
    """Zeros and ones. On a CPU, `torch.bernoulli` takes three times as long."""
    return torch.rand_like(logits).lt_(logits.sigmoid())


class Visible(ABC):
    """Data and activations are (example, unit)."""

    @abstractmethod
    def sizes(self, data: Tensor) -> Tensor:
        """How many times each example was drawn from the layer."""

    @abstractmethod
    def log_normaliser(self, activations: Tensor) -> Tensor: ...

    @abstractmethod
    def sample(self, activations: Tensor, sizes: Tensor) -> Tensor: ...

    @abstractmethod
    def fitted(self, data: Tensor) -> Tensor:
        """The activations that give the data's smoothed frequencies."""

    @abstractmethod
    def require_valid(self, data: Tensor) -> None: ...

    def log_probability(self, data: Tensor, activations: Tensor) -> Tensor:
        return (data * activations).sum(1) - self.sizes(data) * self.log_normaliser(activations)


class Binary(Visible):
    def sizes(self, data: Tensor) -> Tensor:
        return data.new_ones(len(data))

    def log_normaliser(self, activations: Tensor) -> Tensor:
        return F.softplus(activations).sum(-1)

    def sample(self, activations: Tensor, sizes: Tensor) -> Tensor:
        return draw(activations)

    def fitted(self, data: Tensor) -> Tensor:
        return ((data.sum(0) + 1) / (len(data) + 2)).logit()

    def require_valid(self, data: Tensor) -> None:
        if not ((data == 0) | (data == 1)).all():
            raise UserError("it needs zeros and ones: set dataset.binarize=true, or net.visible=softmax for counts")


class ReplicatedSoftmax(Visible):
    """Counts of words, each drawn from the same softmax. The probability is that of the words in their order."""

    def sizes(self, data: Tensor) -> Tensor:
        return data.sum(1)

    def log_normaliser(self, activations: Tensor) -> Tensor:
        return activations.logsumexp(-1)

    def sample(self, activations: Tensor, sizes: Tensor) -> Tensor:
        # `torch.multinomial` would raise on the NaNs of a run that has diverged.
        longest, edges = int(sizes.max()), activations.softmax(1).cumsum(1)
        words = torch.searchsorted(edges[:, :-1].contiguous(), torch.rand(len(edges), longest, device=edges.device))
        wanted = torch.arange(longest, device=edges.device) < sizes[:, None]
        return torch.zeros_like(edges).scatter_add_(1, words, wanted.to(edges.dtype))

    def fitted(self, data: Tensor) -> Tensor:
        return (data.sum(0) + 1).log()

    def require_valid(self, data: Tensor) -> None:
        if not ((data >= 0) & (data % 1 == 0)).all():
            raise UserError("with net.visible=softmax it needs counts, as dataset=words gives")


VISIBLE_LAYERS: dict[str, Visible] = {"binary": Binary(), "softmax": ReplicatedSoftmax()}
