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
from pcgd.methods.rules import Rules
from pcgd.methods.spectral import SpectralStepper, is_stacked
from pcgd.plan import Run
from pcgd.training.guard import Guard

_STACKED = ("weights", "history", "forecast")  # every run has these


class State(NamedTuple):
    """With the iteration, all that a run needs to carry on."""

    rows: dict[str, Tensor]  # one for each of its `parts`
    extras: bytes = b""  # a module's buffers, an optimizer's state and the rules' numbers


def parts(run: Run) -> list[str]:
    return list(dict.fromkeys([*_STACKED, *run.method.buffers]))


def initial_state(run: Run) -> State:
    weights = run.workload.layout.initial(run.seed)
    rows = {part: torch.zeros_like(weights) for part in parts(run)} | {"weights": weights}
    for rule in filter(None, run.method.rules):
        rows |= {name: weights * share for name, share in rule.at_rest(0, run.method.solver.max_iter).items() if share}
    return State(rows)


class Group:
    def __init__(self, runs: Sequence[Run], states: Sequence[State], iteration: int) -> None:
        first = runs[0]
        self.runs, self.iteration, self._max_iter = runs, iteration, first.method.solver.max_iter
        device = first.workload.device
        self.state = torch.empty(len(_STACKED), len(runs), first.workload.layout.size, device=device)
        self._rows = [
            {
                part: self.state[_STACKED.index(part), row].copy_(own)
                if part in _STACKED
                else own.to(device, copy=True)
                for part, own in state.rows.items()
            }
            for row, state in enumerate(states)
        ]
        weights, history, _ = self.state
        self.engine = first.backend.start(first.workload, weights, [run.seed for run in runs])
        self._feed = first.workload.feed([run.sampling for run in runs])
        methods, batch = [run.method for run in runs], (self._feed.source, self._feed.picks)
        self._stepper: Stepper
        if is_stacked(first.method):
            self._stepper = SpectralStepper(methods, self.engine, *batch, history, first.timed)
        elif first.method.optimizer:
            self._stepper = OptimizerStepper(methods, [run.traits for run in runs], self.engine, *batch)
        else:
            self._stepper = CaffeStepper(methods, self.engine, *batch, history, fused=first.backend.engine == "fused")
        self._numbers: list[dict[str, float]] = []
        for row, state in enumerate(states):
            extras = unpack(state.extras)
            self.engine.load_buffers(row, extras.get("buffers", {}))
            if "method" in extras:
                self._stepper.restore(row, extras["method"])
            self._numbers.append(extras.get("rules", {}))
        guard = Guard(runs, self.engine)
        self._rules = Rules(methods, self._rows, self._numbers, self._stepper.jumped, guard.choose)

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
        """All that PCGD and its rivals add to the update that has just been taken."""
        self._rules.follow(self.iteration)

    @contextmanager
    def tested(self) -> Iterator[None]:
        """Meanwhile the engine holds each run as it is to be tested. Nothing of that outlasts the block."""
        self.engine.iteration = self.iteration
        with ExitStack() as stack:
            for row, run in enumerate(self.runs if self.iteration else ()):
                moved = stack.enter_context(self._stepper.tested(row))
                moved_at = stack.enter_context(self._rules.tested(row, self.iteration))
                if moved or moved_at:
                    since = 0 if moved else self.iteration - moved_at
                    stack.enter_context(self.engine.settled(row, run.sampling, since))
            yield

    def evaluations(self, row: int) -> int:
        forecast = self.runs[row].method.forecast
        guarding = forecast.extra_passes(self.iteration, self._max_iter) if forecast else 0
        return self.iteration + self._stepper.extra_passes(row) + guarding

    def state_of(self, row: int) -> State:
        """Its rows are views, which the next update changes."""
        extras = {"buffers": self.engine.buffers(row), "method": self._stepper.state(row), "rules": self._numbers[row]}
        return State(self._rows[row], pack({name: part for name, part in extras.items() if part}))
