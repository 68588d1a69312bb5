"""The prediction of Nesky and Stout (2018), kept in one running sum.

The fit is linear in the snapshots and its length is known when a period starts, so the predicted
weights are sum_x share_x * snapshot_x, with shares [1, l, ..., l^degree] @ pinv(J).
"""

__lazy_modules__ = ["torch"]

import math
from dataclasses import dataclass, field
from functools import cache

import torch

from pcgd.errors import require


@dataclass(frozen=True)
class Forecast:
    """When to take snapshots, and how far past them to predict. The defaults are the paper's for CIFAR-10."""

    predict_every: int = 150
    snapshot_every: int = 15
    degree: int = 1
    lookahead: list[float] = field(default_factory=lambda: [5.0, 10.0])
    growth: float = 4
    skip_last: int = 2

    def __post_init__(self) -> None:
        require(self.predict_every > 0, "predict_every", self.predict_every, "must be positive")
        require(self.snapshot_every > 0, "snapshot_every", self.snapshot_every, "must be positive")
        multiple = f"must be a multiple of snapshot_every, {self.snapshot_every}"
        require(self.predict_every % self.snapshot_every == 0, "predict_every", self.predict_every, multiple)
        enough = f"must be at least 0 and below predict_every / snapshot_every, {self.snapshots}"
        require(0 <= self.degree < self.snapshots, "degree", self.degree, enough)
        pair = len(self.lookahead) == 2 and all(0 <= length < math.inf for length in self.lookahead)
        require(pair, "lookahead", self.lookahead, "must be [first, last], neither negative")
        require(self.growth > 0, "growth", self.growth, "must be positive")
        require(self.skip_last >= 0, "skip_last", self.skip_last, "must not be negative")

    @property
    def snapshots(self) -> int:
        return self.predict_every // self.snapshot_every

    def predictions(self, total_steps: int) -> int:
        return max(0, total_steps // self.predict_every - self.skip_last)

    def length(self, step: int, total_steps: int | None) -> float:
        """The paper's l for the prediction after update `step`, where the snapshots are at 1, 2, ..."""
        first, last = self.lookahead
        progress = math.pow(step / total_steps, self.growth) if total_steps else 0.0
        return self.snapshots + first + (last - first) * progress

    def takes_snapshot(self, step: int, total_steps: int | None) -> bool:
        predicting = total_steps is None or step <= self.predictions(total_steps) * self.predict_every
        return predicting and step % self.snapshot_every == 0

    def snapshot(
        self, weights: "list[torch.Tensor]", sums: "list[torch.Tensor]", step: int, total_steps: int | None
    ) -> None:
        """Add the weights after update `step` to the sums; at a period's end, jump to the sums and clear them."""
        remaining = -step % self.predict_every
        index = (step - 1) % self.predict_every // self.snapshot_every
        position = _centred(self.length(step + remaining, total_steps), self.snapshots)
        coefficients = _fit(self.snapshots, self.degree)[index]
        torch._foreach_add_(sums, weights, alpha=sum(c * position**power for power, c in enumerate(coefficients)))
        if not remaining:
            torch._foreach_copy_(weights, sums)
            torch._foreach_zero_(sums)


def _centred(x: float, snapshots: int) -> float:
    """Map the snapshots into [-1, 1], which keeps fits of high degree well conditioned."""
    return (2 * x - snapshots - 1) / snapshots


@cache
def _fit(snapshots: int, degree: int) -> list[list[float]]:
    """What each snapshot adds to each coefficient of the least-squares polynomial."""
    powers = [[_centred(x + 1, snapshots) ** power for power in range(degree + 1)] for x in range(snapshots)]
    inverse: torch.Tensor = torch.linalg.pinv(torch.tensor(powers, dtype=torch.float64, device="cpu"))
    return inverse.T.tolist()
