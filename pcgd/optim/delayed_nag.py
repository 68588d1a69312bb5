"""Scheme (3) of Nesky and Stout (2018): Nesterov's method with a momentum that is `delay` steps old."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import Optimizer, ParamsT

from pcgd.errors import require


class DelayedNAG(Optimizer):
    """With r = `delay`, and z_t = theta_t up to t = r:

        lambda_t = (1 + sqrt(1 + 4 lambda_{t-r}^2)) / 2,    lambda_0 ... lambda_{r-1} = 0
        theta_{t+1} = z_t - lr * gradient(z_t)
        aim_t = theta_t + lambda_t (theta_{t+1} - theta_t)
        z_t = theta_t + (aim_{t-r} - theta_t) / lambda_t

    The parameters hold z, where gradients are taken, and `iterate` gives theta. It keeps r + 1 copies of the weights.
    A delay of 1 is Nesterov's method for convex losses. Its momentum tends to 1, which suits exact gradients only.
    """

    def __init__(self, params: ParamsT, lr: float, delay: int = 1) -> None:
        require(lr >= 0, "learning rate", lr, "must not be negative")
        require(isinstance(delay, int) and delay > 0, "delay", delay, "must be a positive whole number")
        super().__init__(params, {"lr": lr, "delay": delay})

    def iterate(self, weights: Tensor) -> Tensor:
        """A copy of this parameter's theta."""
        return self.state.get(weights, {}).get("theta", weights).detach().clone()

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None if closure is None else torch.enable_grad()(closure)()
        for group in self.param_groups:
            for weights in group["params"]:
                if weights.grad is not None:
                    self._step(weights, weights.grad.to_dense(), group["lr"], group["delay"])
        return loss

    def _step(self, weights: Tensor, gradient: Tensor, lr: float, delay: int) -> None:
        state, earlier, theta = self.state[weights], self.iterate(weights), weights - lr * gradient
        done, own = int(state.get("step", 0)), state.get("lambda", 0.0)
        state[f"aim{done % delay}"] = earlier.lerp(theta, own)
        done += 1
        own = own if done % delay else (1 + math.sqrt(1 + 4 * own**2)) / 2
        state.update({"step": done, "lambda": own, "theta": theta})
        weights.copy_(theta.lerp(state[f"aim{done % delay}"], 1 / own) if done > delay else theta)
