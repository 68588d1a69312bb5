"""What the optimizers of the second report share."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import Optimizer, StateDict

from pcgd.errors import require


class PlainOptimizer(Optimizer):
    """It steps from the weights and their gradients alone. Its state is float32 or wider, and stays so in a load."""

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        super().add_param_group(param_group)
        group = self.param_groups.pop()  # one that is refused does not stay
        require(group["lr"] >= 0, "learning rate", group["lr"], "must not be negative")
        require(group["weight_decay"] >= 0, "weight_decay", group["weight_decay"], "must not be negative")
        for weights in group["params"]:
            require(not weights.is_complex(), "parameter", weights.dtype, "must be real")
        self._check(group)
        self.param_groups.append(group)

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None if closure is None else torch.enable_grad()(closure)()
        for group in self.param_groups:
            gradients = {own: widened(own.grad.to_dense()) for own in group["params"] if own.grad is not None}
            self._step(group, gradients)
        return loss

    def load_state_dict(self, state_dict: StateDict) -> None:
        """torch would cast the state to its parameter's type, so it goes past torch, inside the user's hooks."""
        saved: StateDict = {}

        def take_out(_: Optimizer, whole: StateDict) -> StateDict:
            saved.update(whole)
            return whole | {"state": {}}

        def put_in(_: Optimizer) -> None:
            for stored, group in zip(saved["param_groups"], self.param_groups, strict=True):
                for key, weights in zip(stored["params"], group["params"], strict=True):
                    for name, value in saved["state"].get(key, {}).items():
                        self.state[weights][name] = (
                            value.to(weights.device, copy=True) if torch.is_tensor(value) else value
                        )

        with self.register_load_state_dict_pre_hook(take_out), self.register_load_state_dict_post_hook(put_in, True):
            super().load_state_dict(state_dict)

    def _check(self, group: dict[str, Any]) -> None:
        raise NotImplementedError

    def _step(self, group: dict[str, Any], gradients: dict[Tensor, Tensor]) -> None:
        """`gradients` may be the parameters' own, and must stay as they are."""
        raise NotImplementedError


def widened(tensor: Tensor) -> Tensor:
    return tensor.to(wide_type(tensor))


def wide_type(tensor: Tensor) -> torch.dtype:
    return torch.promote_types(tensor.dtype, torch.float32)


def is_matrix(weights: Tensor) -> bool:
    """A kernel is the matrix of its output channels by the rest."""
    return weights.ndim > 1 and weights.numel() > 0


def is_plain(kind: object) -> bool:
    """Such a class needs no trial to show its habits. A user's subclass may have others."""
    return isinstance(kind, type) and issubclass(kind, PlainOptimizer) and kind.__module__.startswith("pcgd.")
