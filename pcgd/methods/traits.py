"""Finds out what an optimizer needs, by training it for a few steps on a small bowl."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from pcgd.errors import UserError
from pcgd.methods.driver import Driver
from pcgd.methods.packing import pack, unpack
from pcgd.optim.iterates import HIGHEST_RATE, Slot, Trial, find_iterates, shrunk
from pcgd.optim.plain import is_plain
from pcgd.randomness import Purpose, reseed
from pcgd.settings.methods import Method
from pcgd.settings.schedules import Schedule


@dataclass(frozen=True)
class Traits:
    differentiates: bool = False  # it takes gradients of the gradients, so it needs autograd
    restorable: bool = True  # it carries on exactly from a checkpoint
    iterates: tuple[Slot, ...] = ()  # its own copies of the weights, which a jump must take along


@dataclass(frozen=True)
class _Steady(Schedule):
    share: float

    def factor(self, done: int, max_iter: int) -> float:
        return self.share


def find_traits(method: Method, shapes: Mapping[str, tuple[int, ...]]) -> Traits:
    """Raises if the optimizer cannot be built or stepped, or if it would undo the method's predictions."""
    if method.optimizer and is_plain(method.optimizer.target.resolve()):
        Driver(method, {name: torch.empty(shape, device="meta") for name, shape in shapes.items()})  # checks it
        return Traits()
    with suppress(UserError):  # small tensors are quicker, but an option such as a rank may not fit them
        return _find(method, shrunk(shapes))
    return _find(method, shapes)


def _find(method: Method, shapes: Mapping[str, tuple[int, ...]]) -> Traits:
    steady = replace(method, schedule=_Steady("steady", min(1, HIGHEST_RATE / method.solver.lr)))
    unbroken = _Trial(steady, shapes)
    unbroken.advance()
    copy = _resumed(unbroken, _Trial(steady, shapes))
    unbroken.advance()
    restorable = copy is not None and all(map(torch.equal, copy, unbroken.weights()))
    traits = Traits(unbroken.differentiated, restorable)
    if not method.jumps:
        return traits
    if (iterates := find_iterates(partial(_Trial, steady, shapes))) is None:
        with unbroken.driver.target.blamed("predict with"):
            raise UserError("it undoes a jump of the weights, and its own copy of them cannot be moved along")
    return replace(traits, iterates=iterates)


def _resumed(original: "_Trial", fresh: "_Trial") -> list[Tensor] | None:
    """The weights that `fresh` ends with after a checkpoint of `original`."""
    try:
        fresh.driver.assign(original.weights())
        fresh.driver.restore(unpack(pack({"optimizer": original.driver.state()}))["optimizer"])
        fresh.done = original.done
        fresh.advance()
    except Exception:  # its state holds objects that only running their code would rebuild
        return None
    return fresh.weights()


class _Trial(Trial):
    def __init__(self, method: Method, shapes: Mapping[str, tuple[int, ...]], moved: bool = False) -> None:
        self._method, self._names = method, list(shapes)
        super().__init__(shapes.values(), moved)

    def _build(self, start: list[Tensor]) -> tuple[Any, list[Tensor]]:
        reseed(Purpose.WEIGHTS, 0)
        self.driver = Driver(self._method, dict(zip(self._names, start, strict=True)))
        return self.driver.optimizer, self.driver.tensors

    def _step(self) -> None:
        reseed(Purpose.STEP, 0, self.done)
        self.driver.step(self.done, self._pass(), self._pass)
