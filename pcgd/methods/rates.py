"""Each run's rate, in a tensor that a CUDA graph can read."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from pcgd.settings.methods import Method


class Rates:
    def __init__(self, methods: Sequence[Method], device: torch.device) -> None:
        self.now = torch.zeros(len(methods), 1, device=device)
        self._methods = methods
        self._coming: Iterator[Tensor] = iter(())

    def prepare(self, done: int, steps: int) -> None:
        distinct = {id(method): method for method in self._methods}  # a method's seeds share its rates
        rates = {key: torch.tensor([own.rate(done + step) for step in range(steps)]) for key, own in distinct.items()}
        by_step = torch.stack([rates[id(method)].float() for method in self._methods], dim=1)
        self._coming = iter(by_step[..., None].to(self.now.device))

    def advance(self) -> None:
        self.now.copy_(next(self._coming))
