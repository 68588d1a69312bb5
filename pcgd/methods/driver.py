"""Builds the user's optimizer, and works it as a training script would."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Any

import torch
from torch import Tensor, nn

from pcgd.errors import UserError
from pcgd.optim.iterates import Pass, Result, Slot, carried, drive, nested, takes_closure
from pcgd.optim.rule import move
from pcgd.settings.methods import Method, OwnOptimizer

_NAMES_SHOWN = 6


class Driver:
    """The parameters are its own copies, since optimizers replace and keep their `data` freely."""

    def __init__(self, method: Method, weights: Mapping[str, Tensor]) -> None:
        assert method.optimizer
        self._method, self.target = method, method.optimizer.target
        self.parameters = {name: nn.Parameter(tensor.clone()) for name, tensor in weights.items()}
        self.tensors: list[Tensor] = list(self.parameters.values())
        self.optimizer = self.target.build(_groups(method.optimizer, self.parameters))
        with self.target.blamed("use"):
            if not all(hasattr(self.optimizer, name) for name in ("step", "param_groups", "state_dict")):
                raise UserError(f"it gives a {type(self.optimizer).__name__}, and must give an optimizer")
            known = [*getattr(self.optimizer, "defaults", ())]
            for option in {option for group in method.optimizer.groups for option in group.options} - {*known}:
                for close in get_close_matches(option, known, n=1, cutoff=0.8):  # others may be for groups alone
                    raise UserError(f"its groups have no option {option} (did you mean {close}?)")
            self._rates = [group.get("lr") for group in self.optimizer.param_groups]
            self.has_modes = all(callable(getattr(self.optimizer, mode, None)) for mode in ("train", "eval"))
            if self.has_modes:
                self.optimizer.train()
        self.takes_closure = takes_closure(self.optimizer)

    def step(self, done: int, first: Result, again: Pass) -> None:
        """`first` is the pass at the present parameters. The closure calls `again`."""
        factor = self._method.factor(done)
        if factor != (self._method.factor(done - 1) if done else 1):  # else a rate that it adapts itself is left alone
            for group, rate in zip(self.optimizer.param_groups, self._rates, strict=False):
                if rate is not None:
                    group["lr"] = rate * factor
        with self.target.blamed():
            drive(self.optimizer, self.tensors, first, again if self.takes_closure else None)

    @contextmanager
    def in_eval_mode(self) -> Iterator[None]:
        """Afterwards the parameters are exactly as before, so testing does not change the training."""
        before = [tensor.detach().clone() for tensor in self.tensors]
        with self.target.blamed():
            self.optimizer.eval()
        yield
        with self.target.blamed():
            self.optimizer.train()
        self.assign(before)

    @torch.no_grad()
    def assign(self, weights: Sequence[Tensor]) -> None:
        torch._foreach_copy_(self.tensors, list(weights))

    @torch.no_grad()
    def jump(self, weights: Sequence[Tensor], iterates: Sequence[Slot]) -> None:
        """Move to `weights`, and take along the optimizer's own copies of them."""
        move(self.tensors, list(weights), carried(self.optimizer, self.tensors, iterates))

    def state(self) -> list[dict[str, Any]]:
        """Not its `state_dict`: many leave out a counter or a whole inner optimizer, or cast what they load."""
        indices = {id(tensor): index for index, tensor in enumerate(self.tensors)}
        return [
            {
                "attributes": {key: value for key, value in vars(own).items() if _is_plain(value, indices)},
                "by_parameter": {
                    key: by_index
                    for key, value in vars(own).items()
                    if key != "state" and (by_index := _by_index(value, indices))
                },
                "state": [dict(getattr(own, "state", {}).get(tensor, {})) for tensor in self.tensors],
                "shared": {k: v for k, v in getattr(own, "state", {}).items() if _is_plain([k, v], indices)},
                "groups": [{k: v for k, v in group.items() if _is_plain(v, indices)} for group in own.param_groups],
            }
            for own in nested(self.optimizer)
        ]

    def restore(self, state: list[dict[str, Any]]) -> None:
        for own, stored in zip(nested(self.optimizer), state, strict=True):
            vars(own).update(stored["attributes"])
            for key, by_index in stored.get("by_parameter", {}).items():  # release 0.2 stored none
                vars(own).setdefault(key, {}).update({self.tensors[i]: value for i, value in by_index.items()})
            getattr(own, "state", {}).update(stored["shared"])
            for tensor, values in zip(self.tensors, stored["state"], strict=True):
                if values:
                    own.state[tensor] = values
            for group, values in zip(own.param_groups, stored["groups"], strict=True):
                group.update(values)


def _is_plain(value: object, parameters: Mapping[int, int]) -> bool:
    if type(value) in (list, tuple, deque):
        return all(_is_plain(item, parameters) for item in value)  # type: ignore[attr-defined]
    if type(value) is dict:
        return all(_is_plain(item, parameters) for pair in value.items() for item in pair)
    return type(value) in (bool, int, float, str, type(None)) or (
        torch.is_tensor(value) and id(value) not in parameters
    )


def _by_index(value: object, parameters: Mapping[int, int]) -> dict[int, Any]:
    """Of a dict from parameters to plain values."""
    fits = isinstance(value, dict) and all(id(k) in parameters and _is_plain(v, parameters) for k, v in value.items())
    return {parameters[id(key)]: own for key, own in value.items()} if fits else {}  # type: ignore[attr-defined]


def _groups(optimizer: OwnOptimizer, parameters: Mapping[str, Tensor]) -> list[Any]:
    """A tensor belongs to the first group that it matches."""
    if not optimizer.groups:
        return list(parameters.values())
    rest, groups = dict(parameters), []
    for index, group in enumerate(optimizer.groups):
        names = [name for name in parameters if any(fnmatchcase(name, own) for own in group.names or ["*"])]
        if not names:
            known = ", ".join(list(parameters)[:_NAMES_SHOWN])
            raise UserError(f"{optimizer.target.key}.groups.{index}.names matches no parameter, such as {known}")
        chosen = [name for name in names if name in rest and (not group.rank or rest[name].ndim in group.rank)]
        groups.append({"params": [rest.pop(name) for name in chosen]} | group.options)
    return [group for group in [{"params": list(rest.values())}, *groups] if group["params"]]
