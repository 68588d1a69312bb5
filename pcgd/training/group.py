"""Runs that advance in step, over stacked weights."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from pcgd.data.order import BatchOrder
from pcgd.engines.base import Engine
from pcgd.engines.graphs import replayed
from pcgd.optim.caffe import Momentum, caffe_step
from pcgd.optim.forecast import Forecast
from pcgd.plan import Run

PARTS = ("weights", "history", "forecast")


def initial_state(run: Run) -> Tensor:
    """A (part, weight) tensor: with the iteration, it is all that a run needs to carry on."""
    state = torch.zeros(len(PARTS), run.workload.layout.size)
    state[0] = run.workload.layout.initial(run.seed)
    return state


class Group:
    def __init__(self, runs: Sequence[Run], states: Sequence[Tensor], iteration: int) -> None:
        workload, self._solver = runs[0].workload, runs[0].method.solver
        device, layout = workload.device, workload.layout
        self.runs, self.iteration = runs, iteration
        self.state = torch.stack([state.to(device) for state in states], dim=1)  # (part, run, weight)
        weights, history, sums = self.state
        self.engine = runs[0].backend.start(workload, weights)

        images = len(workload.images.train.labels)
        self._orders = [BatchOrder(images, workload.batch_size, run.seed, run.reshuffle) for run in runs]
        self._picks = torch.zeros(len(runs), workload.batch_size, dtype=torch.int64, device=device)
        self._rates = torch.zeros(len(runs), 1, device=device)
        multipliers = torch.stack([layout.multipliers(key) for key in ("lr_mult", "decay_mult")]).to(device)
        settings = torch.tensor(
            [[m.solver.weight_decay, *Momentum.of(m.solver.momentum, m.nesterov)] for m in (r.method for r in runs)],
            dtype=torch.float32,
        ).to(device)
        update = _update
        if runs[0].backend.engine == "fused":
            from pcgd.training.fused_update import fused_update as update  # imports Triton, which most systems lack
        arguments = weights, self.engine.gradients, history, self._rates, multipliers, settings
        step = partial(_step, self.engine, self._picks, partial(update, *arguments))
        self._step = replayed(step, device)

        self._forecasts: dict[str, tuple[Forecast, list[Tensor], list[Tensor]]] = {}
        for row, run in enumerate(runs):
            if forecast := run.method.forecast:
                _, own_weights, own_sums = self._forecasts.setdefault(repr(forecast), (forecast, [], []))
                own_weights.append(weights[row])
                own_sums.append(sums[row])

    def advance(self, steps: int) -> Tensor:
        """Take `steps` updates, waiting for the device only at the end. Returns the (step, run) losses."""
        device = self.state.device
        picks = np.stack([order.batches(self.iteration, steps) for order in self._orders], axis=1)
        rates = [[[run.method.rate(self.iteration + step)] for run in self.runs] for step in range(steps)]
        losses = torch.empty(steps, len(self.runs), device=device)
        inputs = torch.from_numpy(picks).to(device), torch.tensor(rates, dtype=torch.float32).to(device)
        for step_picks, step_rates, step_losses in zip(*inputs, losses, strict=True):
            self._picks.copy_(step_picks)
            self._rates.copy_(step_rates)
            self._step()
            step_losses.copy_(self.engine.losses)
            self.iteration += 1
            for forecast, weights, sums in self._forecasts.values():
                if forecast.takes_snapshot(self.iteration, self._solver.max_iter):
                    forecast.snapshot(weights, sums, self.iteration, self._solver.max_iter)
        return losses.cpu()


def _step(engine: Engine, picks: Tensor, update: Callable[[], None]) -> None:
    engine.backward(engine.workload.images.train, picks)
    update()


def _update(
    weights: Tensor, gradients: Tensor, history: Tensor, rates: Tensor, multipliers: Tensor, settings: Tensor
) -> None:
    """`multipliers` holds a row of `lr_mult` and one of `decay_mult`, and `settings` each run's decay and momentum."""
    own = settings.T[..., None]
    caffe_step(weights, gradients, history, rates * multipliers[0], own[0] * multipliers[1], own[1:])
