"""The plain engine under `torch.compile`."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn

from pcgd.data.images import Split
from pcgd.engines.plain import PlainEngine
from pcgd.engines.repeatable import deterministic_algorithms

_SHAPES_IN_A_SWEEP = 1000


class CompiledEngine(PlainEngine):
    """Inductor gives a pool's backward atomic sums, unless deterministic algorithms are on."""

    def backward(self, source: Split, picks: Tensor) -> None:
        with deterministic_algorithms():
            super().backward(source, picks)

    def _loss(self, module: nn.Module, pixels: Tensor, labels: Tensor) -> Tensor:
        return _compiled(PlainEngine._loss)(self, module, pixels, labels)

    @torch.no_grad()
    def _predict(self, module: nn.Module, pixels: Tensor) -> Tensor:
        return _compiled(PlainEngine._forward)(self, module, pixels)


@cache
def _compiled[**P](function: Callable[P, Tensor]) -> Callable[P, Tensor]:
    """A run must repeat: no kernel is chosen by timing where that changes a sum, and nothing falls back to eager."""
    import torch._dynamo.config as dynamo  # takes seconds

    dynamo.recompile_limit = dynamo.accumulated_recompile_limit = _SHAPES_IN_A_SWEEP
    return torch.compile(function, fullgraph=True, dynamic=False, options={"deterministic": True})
