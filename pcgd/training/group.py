"""Runs that advance in step, over stacked weights."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import torch
from torch import Tensor

from pcgd.methods.base import Stepper
from pcgd.methods.caffe import CaffeStepper
from pcgd.methods.optimizers import OptimizerStepper
from pcgd.methods.packing import pack, unpack
from pcgd.optim.forecast import Forecast
from pcgd.plan import Run

PARTS = ("weights", "history", "forecast")


class State(NamedTuple):
    """With the iteration, all that a run needs to carry on."""

    rows: Tensor  # (part, weight)
    extras: bytes = b""  # a module's buffers and an optimizer's state


def initial_state(run: Run) -> State:
    rows = torch.zeros(len(PARTS), run.workload.layout.size)
    rows[0] = run.workload.layout.initial(run.seed)
    return State(rows)


class Group:
    def __init__(self, runs: Sequence[Run], states: Sequence[State], iteration: int) -> None:
        first = runs[0]
        self.runs, self.iteration, self._max_iter = runs, iteration, first.method.solver.max_iter
        self.state = torch.stack(
            [state.rows.to(first.workload.device) for state in states], dim=1
        )  # (part, run, weight)
        weights, history, sums = self.state
        self.engine = first.backend.start(first.workload, weights, [run.seed for run in runs])
        self._feed = first.workload.feed([run.sampling for run in runs])
        methods, batch = [run.method for run in runs], (self._feed.source, self._feed.picks)
        self._stepper: Stepper
        if first.method.optimizer:
            self._stepper = OptimizerStepper(methods, [run.traits for run in runs], self.engine, *batch)
        else:
            self._stepper = CaffeStepper(methods, self.engine, *batch, history, fused=first.backend.engine == "fused")
        for row, state in enumerate(states):
            extras = unpack(state.extras)
            self.engine.load_buffers(row, extras.get("buffers", {}))
            if "method" in extras:
                self._stepper.restore(row, extras["method"])

        self._forecasts: dict[str, tuple[Forecast, list[int], list[Tensor], list[Tensor]]] = {}
        for row, run in enumerate(runs):
            if forecast := run.method.forecast:
                _, rows, own_weights, own_sums = self._forecasts.setdefault(repr(forecast), (forecast, [], [], []))
                rows.append(row)
                own_weights.append(weights[row])
                own_sums.append(sums[row])

    def advance(self, steps: int) -> Tensor:
        """Take `steps` updates, waiting for the device only at the end. Returns the (step, run) losses."""
        losses = torch.empty(steps, len(self.runs), device=self.state.device)
        self._stepper.prepare(self.iteration, steps)
        for _, step_losses in zip(self._feed.steps(self.iteration, steps), losses, strict=True):
            self.engine.iteration = self.iteration
            step_losses.copy_(self._stepper.step(self.iteration))
            self.iteration += 1
            self.predict()
        return losses.cpu()

    def predict(self) -> None:
        """All that PCGD adds to the update that has just been taken."""
        for forecast, rows, weights, sums in self._forecasts.values():
            if forecast.takes_snapshot(self.iteration, self._max_iter):
                forecast.snapshot(weights, sums, self.iteration, self._max_iter)
                if self.iteration % forecast.predict_every == 0:
                    for row in rows:
                        self._stepper.jumped(row)

    @contextmanager
    def tested(self) -> Iterator[None]:
        """Meanwhile the engine holds each run as it is to be tested. Nothing of that outlasts the block."""
        self.engine.iteration = self.iteration
        with ExitStack() as stack:
            for row, run in enumerate(self.runs if self.iteration else ()):
                moved_at = self.iteration if stack.enter_context(self._stepper.tested(row)) else 0
                if forecast := run.method.forecast:
                    jumps = min(self.iteration // forecast.predict_every, forecast.predictions(self._max_iter))
                    moved_at = max(moved_at, jumps * forecast.predict_every)
                if moved_at:
                    stack.enter_context(self.engine.settled(row, run.sampling, self.iteration - moved_at))
            yield

    def evaluations(self, row: int) -> int:
        return self.iteration + self._stepper.extra_passes(row)

    def state_of(self, row: int) -> State:
        """Its rows are views, which the next update changes."""
        extras = {"buffers": self.engine.buffers(row), "method": self._stepper.state(row)}
        return State(self.state[:, row], pack({name: part for name, part in extras.items() if part}))
