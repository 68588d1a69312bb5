"""Finds the iterates of an optimizer that is already built, by trying a small twin of it."""

import warnings
from collections import OrderedDict
from copy import deepcopy
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer

from pcgd.optim.iterates import HIGHEST_RATE, Slot, Trial, drive, find_iterates, nested, shrunk, slots, takes_closure
from pcgd.optim.judge import own_random_numbers
from pcgd.optim.plain import is_plain
from pcgd.optim.rule import Tensors


def iterates_of(optimizer: Optimizer, parameters: Tensors) -> tuple[Slot, ...]:
    if type(optimizer).__module__.startswith("torch.") or is_plain(type(optimizer)) or not parameters:
        return ()  # these step from the weights alone
    name = type(optimizer).__name__
    try:
        with own_random_numbers(parameters):
            iterates = find_iterates(partial(_Twin, optimizer, parameters))
    except Exception as error:  # any optimizer may be wrapped, and not every one can be copied
        warnings.warn(f"If {name} keeps a copy of the weights, a jump will not move it ({error!r})", stacklevel=4)
        return ()
    if iterates is None:
        warnings.warn(f"{name} undoes a jump: its copy of the weights cannot be moved along", stacklevel=4)
    return iterates or ()


class _Twin(Trial):
    def __init__(self, original: Optimizer, parameters: Tensors, moved: bool) -> None:
        self._original, self._parameters = original, parameters
        super().__init__(shrunk(dict(enumerate(own.shape for own in parameters))).values(), moved, parameters[0].device)

    @torch.no_grad()
    def _build(self, start: Tensors) -> tuple[Any, Tensors]:
        tensors: Tensors = [nn.Parameter(own.clone()) for own in start]
        twins: dict[int, Any] = {id(own): tensor for own, tensor in zip(self._parameters, tensors, strict=True)}
        for pairs in slots(self._original, self._parameters).values():  # made when it was built
            for index, value in pairs:
                near = (value - self._parameters[index]).norm() <= value.norm()
                twins.setdefault(id(value), start[index] * bool(near))
        # `deepcopy` of an optimizer drops its attributes. A twin must not free what the original holds.
        for own in nested(self._original):
            twins[id(own)] = object.__new__(type(type(own).__name__, (type(own),), {"__del__": lambda _: None}))
        for own in nested(self._original):
            for key, value in vars(own).items():
                if key != "step":  # a scheduler's, which steps the original
                    vars(twins[id(own)])[key] = OrderedDict() if key.endswith("_hooks") else deepcopy(value, twins)
        optimizer = twins[id(self._original)]
        for group in optimizer.param_groups:
            if isinstance(group.get("lr"), int | float):
                group["lr"] = min(group["lr"], HIGHEST_RATE) or HIGHEST_RATE  # a warm-up may begin at 0
        if callable(getattr(optimizer, "train", None)):
            optimizer.train()
        return optimizer, tensors

    def _step(self) -> None:
        torch.default_generator.manual_seed(self.done)
        drive(self.optimizer, self.tensors, self._pass(), self._pass if takes_closure(self.optimizer) else None)
