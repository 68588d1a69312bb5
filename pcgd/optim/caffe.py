"""Caffe's SGD and Nesterov solvers."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, addcmul
from torch.optim.optimizer import Optimizer, ParamsT

from pcgd.errors import require


class Momentum(NamedTuple):
    """A momentum rule: the history keeps `retained` of itself, and the move mixes it with the latest step."""

    retained: float
    history_share: float
    step_share: float

    @classmethod
    def of(cls, momentum: float, nesterov: bool) -> "Momentum":
        # Caffe's Nesterov move, (1 + mu) * h_new - mu * h_old, equals mu * h_new + step.
        return cls(momentum, momentum, 1.0) if nesterov else cls(momentum, 1.0, 0.0)


def caffe_rule(
    weights: Tensor,
    gradient: Tensor,
    history: Tensor,
    lr: Tensor,
    decay: Tensor,
    retained: Tensor,
    history_share: Tensor,
    step_share: Tensor,
) -> tuple[Tensor, Tensor]:
    """The next weights and history. The last three arguments are the fields of `Momentum`.

    The hyperparameters broadcast, so one call serves a single tensor or a stack of differing runs. The fused engine
    compiles this very function with Triton, so it may use only operators and `addcmul`.
    """
    step = addcmul(gradient, weights, decay) * lr
    history = addcmul(step, history, retained)
    return addcmul(addcmul(weights, history, -history_share), step, -step_share), history


def caffe_step(weights: Tensor, gradient: Tensor, history: Tensor, lr: Tensor, decay: Tensor, momentum: Tensor) -> None:
    """Apply `caffe_rule` in place. `momentum` stacks the fields of `Momentum`."""
    torch._foreach_copy_([weights, history], caffe_rule(weights, gradient, history, lr, decay, *momentum))


class CaffeSGD(Optimizer):
    """SGD with momentum as Caffe does it.

        h = momentum * h + lr * (gradient + weight_decay * w)
        w -= h                                             (plain)
        w -= (1 + momentum) * h - momentum * h_previous    (Nesterov)

    The rate sits inside h, so this parts from `torch.optim.SGD` whenever the rate changes.
    """

    def __init__(
        self, params: ParamsT, lr: float, momentum: float = 0, weight_decay: float = 0, nesterov: bool = False
    ) -> None:
        require(lr >= 0, "learning rate", lr, "must not be negative")
        require(0 <= momentum < 1, "momentum", momentum, "must be at least 0 and below 1")
        require(weight_decay >= 0, "weight_decay", weight_decay, "must not be negative")
        super().__init__(params, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay, "nesterov": nesterov})

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None if closure is None else torch.enable_grad()(closure)()
        for group in self.param_groups:
            values = [group["lr"], group["weight_decay"], *Momentum.of(group["momentum"], group["nesterov"])]
            for weights in group["params"]:
                if weights.grad is None:
                    continue
                state = self.state[weights]
                if "history" not in state:
                    state["history"] = torch.zeros_like(weights)
                wide = torch.promote_types(weights.dtype, torch.float32)
                hyper = torch.tensor(values, dtype=wide).to(weights.device, non_blocking=weights.is_cuda)
                caffe_step(weights, weights.grad.to_dense(), state["history"], hyper[0], hyper[1], hyper[2:])
        return loss
