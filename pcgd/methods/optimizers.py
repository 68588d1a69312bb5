"""The user's optimizers, one for each run. They step outside any CUDA graph, which would freeze their Python values."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from pcgd.data.images import Split
from pcgd.engines.base import Engine
from pcgd.engines.modules import ModuleEngine
from pcgd.errors import UserError
from pcgd.interruptions import uninterrupted
from pcgd.methods.base import Stepper
from pcgd.methods.driver import Driver
from pcgd.methods.traits import Traits
from pcgd.optim.iterates import Result
from pcgd.randomness import Purpose, reseed
from pcgd.settings.methods import Method


class OptimizerStepper(Stepper):
    """The engine's rows mirror the drivers' parameters. Either all the optimizers differentiate, or none."""

    def __init__(
        self, methods: Sequence[Method], traits: Sequence[Traits], engine: Engine, source: Split, picks: Tensor
    ) -> None:
        self._engine, self._traits, self._source, self._picks = engine, traits, source, picks
        layout = engine.workload.layout
        self._views = [list(layout.views(row).values()) for row in engine.weights]
        self._drivers = []
        for method, row, seed in zip(methods, engine.weights, engine.seeds, strict=True):
            reseed(Purpose.WEIGHTS, seed, device=engine.workload.device)
            self._drivers.append(Driver(method, layout.views(row)))
        self._backward = None if traits[0].differentiates else engine.repeated(source, picks)
        self._offered = torch.zeros_like(engine.gradients)  # optimizers write to the gradients that they get
        self._offered_views = [list(layout.views(row).values()) for row in self._offered]
        self._alone: dict[int, tuple[Engine, Callable[[], None]]] = {}
        self._passes = [0] * len(methods)
        self._failed: set[int] = set()

    def step(self, done: int) -> Tensor:
        with self._engine.threads():
            if self._backward:
                self._backward()
                self._offered.copy_(self._engine.gradients)
            for run, driver in enumerate(self._drivers):
                if run not in self._failed:
                    self._step(run, driver, done)
        return self._engine.losses

    def jumped(self, run: int) -> None:
        self._drivers[run].jump(self._views[run], self._traits[run].iterates)

    @contextmanager
    def tested(self, run: int) -> Iterator[bool]:
        driver = self._drivers[run]
        if not driver.has_modes or run in self._failed:
            yield False
            return
        try:
            with uninterrupted(), driver.in_eval_mode():
                self._mirror(run)
            yield True
        finally:
            with uninterrupted():
                self._mirror(run)

    def extra_passes(self, run: int) -> int:
        return self._passes[run]

    def state(self, run: int) -> dict[str, Any]:
        return {"optimizer": self._drivers[run].state(), "extra_passes": self._passes[run]}

    def restore(self, run: int, state: dict[str, Any]) -> None:
        self._drivers[run].restore(state["optimizer"])
        self._passes[run] = state["extra_passes"]

    def _step(self, run: int, driver: Driver, done: int) -> None:
        engine = self._engine
        if self._backward:
            first: Result = engine.losses[run].clone(), self._offered_views[run]
        else:
            first = self._differentiable(run)
            engine.losses[run] = first[0].detach()
        start = engine.weights[run].clone() if driver.takes_closure else engine.weights[run]

        def again() -> Result:
            self._mirror(run)
            if not torch.equal(engine.weights[run], start):
                self._passes[run] += 1
                result = self._pass_alone(run) if self._backward else self._differentiable(run)
                # The pass has used the generators. Each stretch of the step between passes gets numbers of its own.
                reseed(Purpose.STEP, engine.seeds[run], done, engine.workload.device, self._passes[run])
                return result
            if self._backward:  # the pass that every step starts with
                self._offered[run].copy_(engine.gradients[run])
            return first

        reseed(Purpose.STEP, engine.seeds[run], done, engine.workload.device)
        try:
            driver.step(done, first, again)
        except UserError as error:
            # A matrix routine or a line search raises where plain arithmetic would pass infinities on.
            finite = all(tensor.isfinite().all() for tensor in (first[0], *first[1], *driver.tensors))
            if finite and "overflow" not in str(error).lower():
                raise
            self._failed.add(run)
            engine.weights[run].fill_(math.nan)
        else:
            self._mirror(run)

    def _pass_alone(self, run: int) -> Result:
        if run not in self._alone:
            alone = self._engine.alone(run)
            self._alone[run] = alone, alone.repeated(self._source, self._picks[run : run + 1])
        alone, backward = self._alone[run]
        alone.iteration = self._engine.iteration  # so the same dropout as the step's first pass
        backward()
        self._offered[run].copy_(alone.gradients[0])
        return alone.losses[0].clone(), self._offered_views[run]

    def _differentiable(self, run: int) -> Result:
        assert isinstance(self._engine, ModuleEngine)
        batch = Split(*(tensor[self._picks[run]] for tensor in self._source))

        def count() -> None:
            self._passes[run] += 1

        return self._engine.differentiable(run, self._drivers[run].parameters, batch, count)

    @torch.no_grad()
    def _mirror(self, run: int) -> None:
        torch._foreach_copy_(self._views[run], self._drivers[run].tensors)
