"""Caffe's solver, for every run of a group in one call."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from pcgd.data.images import Split
from pcgd.engines.base import Engine
from pcgd.methods.base import Stepper
from pcgd.methods.rates import Rates
from pcgd.optim.caffe import Momentum, caffe_step
from pcgd.settings.methods import Method

_CPU_PIECE = 2**18  # weights of a run, so that a large net's intermediate results stay in cache


class CaffeStepper(Stepper):
    def __init__(
        self, methods: Sequence[Method], engine: Engine, source: Split, picks: Tensor, history: Tensor, fused: bool
    ) -> None:
        layout, device = engine.workload.layout, engine.workload.device
        self._rates, self._losses = Rates(methods, device), engine.losses
        multipliers = torch.stack([layout.multipliers(key) for key in ("lr_mult", "decay_mult")]).to(device)
        values = [[own.solver.weight_decay, *Momentum.of(own.solver.momentum, own.nesterov)] for own in methods]
        settings = torch.tensor(values, dtype=torch.float32).to(device)
        update = _update
        if fused:
            from pcgd.methods.fused_update import fused_update as update  # imports Triton, which most systems lack
        tensors = engine.weights, engine.gradients, history, self._rates.now, multipliers, settings
        self._step = engine.repeated(source, picks, partial(update, *tensors))

    def prepare(self, done: int, steps: int) -> None:
        self._rates.prepare(done, steps)

    def step(self, done: int) -> Tensor:
        self._rates.advance()
        self._step()
        return self._losses


def _update(
    weights: Tensor, gradients: Tensor, history: Tensor, rates: Tensor, multipliers: Tensor, settings: Tensor
) -> None:
    """`multipliers` holds a row of `lr_mult` and one of `decay_mult`, and `settings` each run's decay and momentum."""
    own = settings.T[..., None]
    piece = _CPU_PIECE if weights.is_cpu else weights.shape[1]
    for start in range(0, weights.shape[1], piece):
        *rows, mults = (tensor[:, start : start + piece] for tensor in (weights, gradients, history, multipliers))
        caffe_step(rows[0], rows[1], rows[2], rates * mults[0], own[0] * mults[1], own[1:])
