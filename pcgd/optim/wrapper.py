"""Predictor-Corrector Gradient Descent around any optimizer."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import Optimizer, StateDict

from pcgd.errors import require
from pcgd.optim.forecast import Forecast


class PCGD(Optimizer):
    """Step with `inner`, and every `predict_every` steps jump to where a fit of the weights' path points.

    The keywords are those of `Forecast`. Without `total_steps` the lookahead stays at its first value
    and no prediction is skipped. The inner optimizer's own state is left alone at a jump.
    """

    def __init__(
        self,
        inner: Optimizer,
        total_steps: int | None = None,
        *,
        lookahead: float | Sequence[float] = (5, 10),
        **forecast: Any,
    ) -> None:
        require(total_steps is None or total_steps > 0, "total_steps", total_steps, "must be positive")
        span = list(lookahead) if isinstance(lookahead, Sequence) else [lookahead, lookahead]
        self.inner = inner
        self.total_steps = total_steps
        self.forecast = Forecast(lookahead=span, **forecast)
        self.steps = 0
        self.sums: dict[Tensor, Tensor] = {}
        # Optimizer.__init__ would make groups of its own; this sets up the hooks alone.
        super().__setstate__({})

    # Read through to `inner`, which replaces these objects when it loads a state dict.
    @property
    def param_groups(self) -> list[dict[str, Any]]:  # type: ignore[override]
        return self.inner.param_groups

    @property
    def state(self) -> dict[Tensor, Any]:  # type: ignore[override]
        return self.inner.state

    @property
    def defaults(self) -> dict[str, Any]:  # type: ignore[override]
        return self.inner.defaults

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("inner", "total_steps", "forecast", "steps", "sums")}

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        self.inner.add_param_group(param_group)

    def zero_grad(self, set_to_none: bool = True) -> None:
        self.inner.zero_grad(set_to_none)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = self.inner.step() if closure is None else self.inner.step(closure)
        self.steps += 1
        if self.forecast.takes_snapshot(self.steps, self.total_steps):
            self._snapshot()
        return loss

    def state_dict(self) -> StateDict:
        sums = {index: self.sums[weights] for index, weights in enumerate(self._parameters()) if weights in self.sums}
        return self.inner.state_dict() | {"pcgd": {"format": 1, "steps": self.steps, "sums": sums}}

    def load_state_dict(self, state_dict: StateDict) -> None:
        own = state_dict.get("pcgd", {})
        require(own.get("format") == 1, "state dict format", own.get("format"), "PCGD.state_dict() writes 1")
        self.inner.load_state_dict({key: value for key, value in state_dict.items() if key != "pcgd"})
        parameters = self._parameters()
        self.steps = own["steps"]
        self.sums = {parameters[i]: total.to(parameters[i].device, copy=True) for i, total in own["sums"].items()}

    def _parameters(self) -> list[Tensor]:
        return [weights for group in self.param_groups for weights in group["params"]]

    @torch.no_grad()
    def _snapshot(self) -> None:
        # A sum is a prediction only if it holds a whole period, so weights join at a period's first snapshot.
        trainable = [weights for weights in self._parameters() if weights.requires_grad]
        if (self.steps - self.forecast.snapshot_every) % self.forecast.predict_every == 0:
            for weights in trainable:
                if weights not in self.sums:
                    # Some shares are negative, and 16 bits would lose the difference.
                    wide = torch.promote_types(weights.dtype, torch.float32)
                    self.sums[weights] = torch.zeros_like(weights, dtype=wide)
        self.sums = {weights: self.sums[weights] for weights in trainable if weights in self.sums}
        if self.sums:
            self.forecast.snapshot(list(self.sums), list(self.sums.values()), self.steps, self.total_steps)
