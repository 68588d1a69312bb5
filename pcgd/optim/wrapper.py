"""PCGD and its rivals, each around any optimizer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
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

_LOOKAHEAD = 1  # the paper's [5, 10] throws a net far off at the rates that people train with


class PCGD(Wrapper[Forecast]):
    """Step with `inner`, and every `predict_every` steps jump to where a fit of the weights' path points.

    The keywords are those of `Forecast`, with a shorter default lookahead; `guard` needs a `judge`. Without
    `total_steps` the lookahead and the period stay at their first values, and no prediction is skipped. A jump leaves
    the inner optimizer's momentum alone, and takes along any copy of the weights that it steps from.
    """

    def __init__(
        self,
        inner: Optimizer,
        total_steps: int | None = None,
        *,
        lookahead: float | Sequence[float] | None = None,
        judge: Judge | None = None,
        **forecast: Any,
    ) -> None:
        self.lookahead_was_given = lookahead is not None
        lookahead = _LOOKAHEAD if lookahead is None else lookahead
        span = list(lookahead) if isinstance(lookahead, Sequence) else [lookahead, lookahead]
        rule, self.judge = Forecast(lookahead=span, **forecast), judge
        require(bool(rule.guard) == (judge is not None), "guard", rule.guard, "guard and judge go together")
        super().__init__(inner, rule, total_steps)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "sums" in state:  # pickled by 0.2
            kept = {weights: {"forecast": total} for weights, total in state.pop("sums").items()}
            state |= {"rule": Forecast(**vars(state.pop("forecast"))), "kept": kept}
            state |= {"total": state.pop("total_steps"), "numbers": {}, "iterates": (), "judge": None}
            state["lookahead_was_given"] = True
        super().__setstate__(state)

    @property
    def extra_passes(self) -> int:
        """The forward passes that the guard has taken."""
        return self.rule.extra_passes(self.steps, self.total_steps)

    def _choose(self, weights: Tensors, landings: list[Landing]) -> Landing | None:
        if self.judge and self.rule.guard:
            return self.judge.choose(weights, landings, self.rule.guard, self.steps)
        return landings[0]

    def _settings_of_format_1(self) -> dict[str, Any]:
        """What release 0.2 made of the same call: its default lookahead was the paper's."""
        return asdict(self.rule) | ({} if self.lookahead_was_given else {"lookahead": Forecast().lookahead})

    def _stored_rule(self, settings: dict[str, Any]) -> Forecast:
        rule = super()._stored_rule(settings)
        require(not rule.guard or self.judge is not None, "state dict", rule.guard, "it has a guard: give a judge")
        return rule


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
        track = self._track(self.steps + 1, keep_frozen=True)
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

    def _expected(self, rule: Average, numbers: Mapping[str, float]) -> set[str]:
        return {*rule.buffers, *["training"] * bool(numbers.get("testing"))}

    def _complete(self) -> None:
        if not self.numbers.get("testing"):  # weights that joined now would have no training values
            super()._complete()

    def _inner_step(self, closure: Callable[[], Any] | None = None, **keywords: Any) -> Any:
        if self.numbers.get("testing"):
            raise RuntimeError("The parameters hold their average: call the optimizer's train() before step()")
        return super()._inner_step(closure, **keywords)
