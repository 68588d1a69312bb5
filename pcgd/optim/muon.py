"""torch's Muon for a whole net. `torch.optim.Muon` itself takes only matrices."""

from typing import Any

import torch
import torch.optim._muon as _muon
from torch import Tensor
from torch.optim.adamw import adamw
from torch.optim.optimizer import ParamsT

from pcgd.errors import require, require_choice
from pcgd.optim.plain import PlainOptimizer, is_matrix, widened


class Muon(PlainOptimizer):
    """Matrices and kernels take the step of `torch.optim.Muon`, and vectors that of AdamW.

    By default a matrix's rate is scaled to match AdamW's step, so that one `lr` serves both, and nothing decays.
    `betas` and `eps` are AdamW's.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float,
        *,
        weight_decay: float = 0,
        momentum: float = 0.95,
        nesterov: bool = True,
        ns_steps: int = _muon.DEFAULT_NS_STEPS,
        adjust_lr_fn: str = "match_rms_adamw",
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
    ) -> None:
        own = {"momentum": momentum, "nesterov": nesterov, "ns_steps": ns_steps, "adjust_lr_fn": adjust_lr_fn}
        super().__init__(params, {"lr": lr, "weight_decay": weight_decay, "betas": betas, "eps": eps} | own)

    def _check(self, group: dict[str, Any]) -> None:
        betas = group["betas"]
        require(0 <= group["momentum"] < 1, "momentum", group["momentum"], "must be at least 0 and below 1")
        require(
            len(betas) == 2 and all(0 <= own < 1 for own in betas), "betas", betas, "must be two, from 0 to below 1"
        )
        require(group["eps"] > 0, "eps", group["eps"], "must be positive")
        require(group["ns_steps"] in range(1, 100), "ns_steps", group["ns_steps"], "must be 1 to 99")
        require_choice("adjust_lr_fn", group["adjust_lr_fn"], ("original", "match_rms_adamw"))

    def _step(self, group: dict[str, Any], gradients: dict[Tensor, Tensor]) -> None:
        for weights, gradient in gradients.items():
            if is_matrix(weights):
                moved = _muon_step(widened(weights).flatten(1), gradient.flatten(1), self.state[weights], group)
            else:
                moved = _adamw_step(widened(weights), gradient, self.state[weights], group)
            weights.copy_(moved.view(weights.shape))  # widening or flattening may have made a copy


def _muon_step(matrix: Tensor, gradient: Tensor, state: dict[str, Any], group: dict[str, Any]) -> Tensor:
    if not state:
        state["momentum_buffer"] = torch.zeros_like(gradient)
    _muon.muon(
        [matrix],
        [gradient],
        [state["momentum_buffer"]],
        **{key: group[key] for key in ("lr", "weight_decay", "momentum", "nesterov", "ns_steps", "adjust_lr_fn")},
        ns_coefficients=(_muon.DEFAULT_A, _muon.DEFAULT_B, _muon.DEFAULT_C),
        eps=_muon.EPS,
        has_complex=False,
    )
    return matrix


def _adamw_step(vector: Tensor, gradient: Tensor, state: dict[str, Any], group: dict[str, Any]) -> Tensor:
    if not state:
        state.update(step=0, exp_avg=torch.zeros_like(gradient), exp_avg_sq=torch.zeros_like(gradient))
    adamw(
        [vector],
        [gradient],
        [state["exp_avg"]],
        [state["exp_avg_sq"]],
        [],
        [torch.tensor(float(state["step"]), device="cpu")],
        **{key: group[key] for key in ("lr", "weight_decay", "eps")},
        beta1=group["betas"][0],
        beta2=group["betas"][1],
        foreach=False,
        amsgrad=False,
        maximize=False,
    )
    state["step"] += 1
    return vector
