"""PCGD and its rivals, each around any optimizer."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.optim.optimizer import Optimizer

from pcgd.errors import require
from pcgd.optim.averages import Average, SlowWeights
from pcgd.optim.base import Wrapper
from pcgd.optim.forecast import Forecast
from pcgd.optim.judge import Judge
from pcgd.optim.rule import Landing, Tensors
from pcgd.optim.shards import local


class PCGD(Wrapper[Forecast]):
    """Step with `inner`, and every `predict_every` steps jump to where a fit of the weights' path points.

    The keywords are those of `Forecast`; `guard` needs a `judge`. Without `total_steps` the lookahead and the period
    stay at their first values, and no prediction is skipped. A jump leaves the inner optimizer's momentum alone, and
    takes along any copy of the weights that it steps from.
    """

    def __init__(
        self,
        inner: Optimizer,
        total_steps: int | None = None,
        *,
        lookahead: float | Sequence[float] = (5, 10),
        judge: Judge | None = None,
        **forecast: Any,
    ) -> None:
        span = list(lookahead) if isinstance(lookahead, Sequence) else [lookahead, lookahead]
        rule, self.judge = Forecast(lookahead=span, **forecast), judge
        require(bool(rule.guard) == (judge is not None), "guard", rule.guard, "guard and judge go together")
        super().__init__(inner, rule, total_steps)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "sums" in state:  # pickled by 0.2
            kept = {weights: {"forecast": total} for weights, total in state.pop("sums").items()}
            state |= {"rule": Forecast(**vars(state.pop("forecast"))), "kept": kept}
            state |= {"numbers": {}, "iterates": (), "judge": None}
        super().__setstate__(state)

    @property
    def extra_passes(self) -> int:
        """The forward passes that the guard has taken."""
        return self.rule.extra_passes(self.steps, self.total_steps)

    def _choose(self, weights: Tensors, landings: list[Landing]) -> Landing | None:
        return self.judge.choose(weights, landings, self.rule.guard, self.steps) if self.judge else landings[0]


class RNA(PCGD):
    """Regularized nonlinear acceleration: `PCGD` with `fit="rna"`. It keeps a copy of the weights for each snapshot."""

    def __init__(self, inner: Optimizer, total_steps: int | None = None, **keywords: Any) -> None:
        super().__init__(inner, total_steps, fit="rna", **keywords)


class Lookahead(Wrapper[SlowWeights]):
    """The keywords are those of `SlowWeights`."""

    def __init__(self, inner: Optimizer, **keywords: Any) -> None:
        super().__init__(inner, SlowWeights(**keywords))


class Averaged(Wrapper[Average]):
    """Trains exactly as `inner` does. From `eval()` to `train()` the parameters hold an average of their path.

    The keywords are those of `Average`.
    """

    def __init__(self, inner: Optimizer, **keywords: Any) -> None:
        super().__init__(inner, Average(**keywords))

    @torch.no_grad()
    def eval(self) -> None:
        super().eval()
        if self.numbers.get("testing") or not self.rule.has_begun(self.steps):
            return
        track = self._track(self.steps + 1)
        for weights, buffers in self.kept.items():
            buffers["training"] = weights.clone()
        self.numbers["testing"] = 1.0
        if track.weights:
            torch._foreach_copy_(track.weights, self.rule.tested(track.buffers))

    @torch.no_grad()
    def train(self) -> None:
        if self.numbers.pop("testing", 0):
            for weights, buffers in self.kept.items():
                local(weights).copy_(local(buffers.pop("training")))
        super().train()

    def _expected(self, numbers: Mapping[str, float]) -> set[str]:
        return {*self.rule.buffers, *["training"] * bool(numbers.get("testing"))}

    def _inner_step(self, closure: Callable[[], Any] | None = None, **keywords: Any) -> Any:
        if self.numbers.get("testing"):
            raise RuntimeError("The parameters hold their average: call the optimizer's train() before step()")
        return super()._inner_step(closure, **keywords)
