"""Stochastic spectral descent and its adaptive forms, as in Collins's report (2015)."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from pcgd.errors import require
from pcgd.optim.plain import PlainOptimizer, is_matrix
from pcgd.optim.sharp import Sharp


@dataclass(frozen=True)
class Descent:
    """The rule of all three: W -= lr * (G / P)# / P, where # leaves a vector as it is."""

    sharp: Sharp
    weight_decay: float
    eps: float | None = None  # SSD has none: its P is 1
    alpha: float | None = None  # without it the squares are summed

    def __post_init__(self) -> None:
        require(self.eps is None or self.eps > 0, "eps", self.eps, "must be positive")
        require(self.alpha is None or 0 <= self.alpha < 1, "alpha", self.alpha, "must be at least 0 and below 1")

    @property
    def first_squares(self) -> float:
        return 0 if self.alpha is None else 1

    def preconditioned(self, weights: Tensor, gradient: Tensor, squares: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """G / P and P, after adding G to `squares`. It is elementwise, so it serves a tensor or rows of runs."""
        if self.weight_decay:
            gradient = gradient.add(weights, alpha=self.weight_decay)
        if self.eps is None or squares is None:
            return gradient, None
        if self.alpha is not None:
            squares.mul_(self.alpha)
        scale = squares.addcmul_(gradient, gradient, value=1 - (self.alpha or 0)).sqrt().add_(self.eps).sqrt_()
        return gradient / scale, scale


class Spectral(PlainOptimizer):
    @staticmethod
    def descent(group: dict[str, Any]) -> Descent:
        sharp = Sharp(group["sharp"], group["sharp_rank"], group["sharp_floor"])
        return Descent(sharp, group["weight_decay"], group.get("eps"), group.get("alpha"))

    def _check(self, group: dict[str, Any]) -> None:
        self.descent(group)

    def _step(self, group: dict[str, Any], gradients: dict[Tensor, Tensor]) -> None:
        descent = self.descent(group)
        for weights, gradient in gradients.items():
            state = self.state[weights]
            if descent.eps and "squares" not in state:
                state["squares"] = torch.full_like(gradient, descent.first_squares)
            done = state.get("step", 0)
            direction, scale = descent.preconditioned(weights, gradient, state.get("squares"))
            if is_matrix(weights):
                direction = descent.sharp(direction.flatten(1), done, weights.dtype).reshape(weights.shape)
            weights.sub_((direction if scale is None else direction / scale) * group["lr"])
            state["step"] = done + 1


class SSD(Spectral):
    """W -= lr * G#. For G = U S V', G# is sum(S) * U V'. Vectors take SGD's step.

    `sharp` is the operator's form: "exact", "randomized" or "newton_schulz". `weight_decay` is added to the gradient.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float,
        *,
        weight_decay: float = 0,
        sharp: str = Sharp.form,
        sharp_rank: int = Sharp.rank,
        sharp_floor: float = Sharp.floor,
    ) -> None:
        super().__init__(params, _options(lr, weight_decay, sharp, sharp_rank, sharp_floor))


class AdaSpectral(Spectral):
    """A += G^2, P = sqrt(eps + sqrt(A)) and W -= lr * (G / P)# / P. Vectors take AdaGrad's step. See `SSD` too."""

    def __init__(
        self,
        params: ParamsT,
        lr: float,
        *,
        eps: float = 1e-3,
        weight_decay: float = 0,
        sharp: str = Sharp.form,
        sharp_rank: int = Sharp.rank,
        sharp_floor: float = Sharp.floor,
    ) -> None:
        super().__init__(params, _options(lr, weight_decay, sharp, sharp_rank, sharp_floor) | {"eps": float(eps)})


class RMSspectral(Spectral):
    """As `AdaSpectral`, with A = alpha * A + (1 - alpha) * G^2 from A = 1. Vectors take RMSprop's step."""

    def __init__(
        self,
        params: ParamsT,
        lr: float,
        *,
        alpha: float = 0.95,
        eps: float = 1e-3,
        weight_decay: float = 0,
        sharp: str = Sharp.form,
        sharp_rank: int = Sharp.rank,
        sharp_floor: float = Sharp.floor,
    ) -> None:
        own = {"alpha": float(alpha), "eps": float(eps)}
        super().__init__(params, _options(lr, weight_decay, sharp, sharp_rank, sharp_floor) | own)


def _options(lr: float, weight_decay: float, sharp: str, rank: int, floor: float) -> dict[str, Any]:
    return {"lr": lr, "weight_decay": weight_decay, "sharp": sharp, "sharp_rank": rank, "sharp_floor": floor}
