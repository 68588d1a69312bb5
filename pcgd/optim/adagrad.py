"""AdaGrad with the whole matrix. `torch.optim.Adagrad` keeps its diagonal."""

from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from pcgd.errors import require
from pcgd.optim.plain import PlainOptimizer

_BYTES_AN_ENTRY = 5 * 8  # in float64: the matrix, a clean copy, its eigenvectors, and twice that as workspace


class FullAdaGrad(PlainOptimizer):
    """With g all the gradients of a group: A += g g', and the weights move by -lr * (eps I + sqrt(A))^-1 g.

    For n weights a step takes 40 n^2 bytes and a time in n^3. A group that needs over `max_gigabytes` is refused.
    """

    def __init__(
        self, params: ParamsT, lr: float, *, eps: float = 1e-8, weight_decay: float = 0, max_gigabytes: float = 4
    ) -> None:
        super().__init__(params, {"lr": lr, "eps": eps, "weight_decay": weight_decay, "max_gigabytes": max_gigabytes})

    def _check(self, group: dict[str, Any]) -> None:
        require(group["eps"] > 0, "eps", group["eps"], "must be positive")
        size, limit = sum(weights.numel() for weights in group["params"]), group["max_gigabytes"]
        needed = _BYTES_AN_ENTRY * size**2 / 1e9
        rule = f"its matrix needs {needed:,.1f} GB, over max_gigabytes={limit}: take a smaller net or plain AdaGrad"
        require(needed <= limit, "number of weights", size, rule)

    def _step(self, group: dict[str, Any], gradients: dict[Tensor, Tensor]) -> None:
        if not gradients:
            return
        parameters, decay = group["params"], group["weight_decay"]
        parts = [
            gradients[own].add(own, alpha=decay) if own in gradients else torch.zeros_like(own) for own in parameters
        ]
        gradient, state = torch.cat([part.flatten().double() for part in parts]), self.state[parameters[0]]
        if "products" not in state:
            state["products"] = gradient.new_zeros(len(gradient), len(gradient))
        # A gradient that is not finite still reaches the weights, below.
        squares, axes = torch.linalg.eigh(state["products"].addr_(gradient, gradient).nan_to_num(0, 0, 0))
        direction = axes @ (gradient @ axes / (group["eps"] + squares.clamp(min=0).sqrt()))
        for weights, own in zip(parameters, direction.split([part.numel() for part in parts]), strict=True):
            if weights in gradients:
                weights.sub_(own.view(weights.shape) * group["lr"])
