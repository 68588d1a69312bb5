"""The spectral methods, for many runs in each call."""

from collections.abc import Sequence
from functools import partial
from itertools import batched, groupby
from typing import NamedTuple

import torch
from torch import Tensor

from pcgd.data.images import Split
from pcgd.engines.base import Engine
from pcgd.engines.graphs import replayed
from pcgd.engines.repeatable import across_cores
from pcgd.engines.streams import Lanes
from pcgd.methods.base import Stepper
from pcgd.methods.rates import Rates
from pcgd.optim.plain import is_matrix
from pcgd.optim.spectral import Descent, Spectral
from pcgd.settings.methods import Method

_TARGETS = {f"pcgd.optim.{name}" for name in ("SSD", "AdaSpectral", "RMSspectral")}
_MOST_RUNS, _MOST_WEIGHTS = 20, 2**22  # in a stack on a GPU
_LANES = 8


def is_stacked(method: Method) -> bool:
    """With parameter groups, or a rate of its own under `arguments`, it steps as any user's optimizer does."""
    if not (own := method.optimizer):
        return False
    return own.target.path in _TARGETS and not own.groups and own.target.arguments.get("lr") == method.solver.lr


def stack_height(weights: int, device: torch.device, timed: bool) -> int:
    """A timed run is always alone, and must not be charged for empty rows."""
    return max(1, min(_MOST_RUNS, _MOST_WEIGHTS // weights)) if device.type == "cuda" and not timed else 1


class _Stack(NamedTuple):
    """Neighbouring runs with one rule. `directions` has the same number of rows however few they are, since a
    library picks its kernel, and so its rounding, by that number.
    """

    descent: Descent
    runs: slice
    directions: Tensor


class SpectralStepper(Stepper):
    """The group's `history` holds the squared gradients."""

    def __init__(
        self, methods: Sequence[Method], engine: Engine, source: Split, picks: Tensor, history: Tensor, timed: bool
    ) -> None:
        layout, device = engine.workload.layout, engine.workload.device
        self._engine, self._squares, self._rates, self._done = engine, history, Rates(methods, device), 0
        height = stack_height(layout.size, device, timed)
        self._stacks = [
            _Stack(descent, slice(runs[0], runs[-1] + 1), history.new_zeros(height, layout.size))
            for descent, alike in groupby(range(len(methods)), list(map(_descent, methods)).__getitem__)
            for runs in batched(alike, height)
        ]
        self._matrices = [
            (stack.descent, tensors.flatten(2))
            for stack in self._stacks
            for tensors in layout.views(stack.directions).values()
            if is_matrix(tensors[0])
        ]
        replayable = not any(own.descent.sharp.waits_for_device for own in self._stacks)
        self._lanes = Lanes(device, _LANES * replayable)
        self._backward = engine.repeated(source, picks)
        self._update = replayed(self._move, device) if replayable else self._move

    def prepare(self, done: int, steps: int) -> None:
        self._rates.prepare(done, steps)
        for stack in () if done else self._stacks:
            self._squares[stack.runs] = stack.descent.first_squares

    def step(self, done: int) -> Tensor:
        self._done = done
        self._rates.advance()
        self._backward()
        self._update()
        return self._engine.losses

    def _move(self) -> None:
        weights, gradients, moves = self._engine.weights, self._engine.gradients, []
        for descent, runs, directions in self._stacks:
            direction, scale = descent.preconditioned(weights[runs], gradients[runs], self._squares[runs])
            moves.append((runs, directions[: len(direction)].copy_(direction), scale))
        if weights.is_cpu:
            list(across_cores(self._sharpen, self._matrices))
        else:
            for task in self._matrices:
                self._lanes.aside(partial(self._sharpen, task))
            self._lanes.join()
        for runs, direction, scale in moves:
            weights[runs].addcmul_(
                direction if scale is None else direction.div_(scale), self._rates.now[runs], value=-1
            )

    def _sharpen(self, task: tuple[Descent, Tensor]) -> None:
        descent, matrices = task
        matrices.copy_(descent.sharp(matrices, self._done, self._engine.workload.dtype))


def _descent(method: Method) -> Descent:
    assert method.optimizer
    return Spectral.descent(method.optimizer.target.build([torch.zeros(1)]).defaults)
