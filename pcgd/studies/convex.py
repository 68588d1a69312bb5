"""Runs scheme (3) on families of convex problems, and measures it against the bounds of the paper's section 4."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd
import torch
from sklearn.datasets import load_digits
from torch import Tensor
from torch.nn.functional import softplus

from pcgd.optim.delayed_nag import DelayedNAG

_NEWTON_STEPS = 15


@dataclass(frozen=True)
class Family:
    """Problems side by side, one a row. Each is 1-smooth, so that beta and the rate are 1, and least at zero."""

    name: str
    loss: Callable[[Tensor], Tensor]  # (problem, weight) to (problem,)
    start: Tensor
    convexity: Tensor  # the paper's m, or 0 where the loss is not strongly convex


def quadratics() -> Family:
    """Both sides of the theorem add up over a quadratic's axes, so none does worse than its worst axis."""
    small = torch.logspace(-6, -0.3, 600, dtype=torch.float64)
    curvature = torch.cat([small, torch.linspace(0.5, 0.9, 41, dtype=torch.float64)])
    ones = torch.ones_like(curvature)[:, None]
    return Family("Quadratics", lambda theta: curvature * theta[:, 0].square() / 2, ones, curvature)


def huber_losses() -> Family:
    """A slope that stays constant until near the minimum is the hardest case for many gradient methods."""
    width = torch.logspace(-6, -1.5, 400, dtype=torch.float64)

    def loss(theta: Tensor) -> Tensor:
        distance = theta[:, 0].abs()
        return torch.where(distance < width, distance.square() / 2, width * (distance - width / 2))

    return Family("Huber losses", loss, torch.ones_like(width)[:, None], torch.zeros_like(width))


def logistic_regressions() -> Family:
    """Odd against even on scikit-learn's digits, with several strengths of weight decay."""
    pixels, digits = (torch.from_numpy(array) for array in load_digits(return_X_y=True))
    signed = (pixels - pixels.mean(0)) * (2 * (digits % 2) - 1)[:, None]
    # The logistic function's slope is at most 1/4, so this makes the mean loss 1-smooth.
    signed *= 2 * len(signed) ** 0.5 / torch.linalg.matrix_norm(signed, 2)
    decay = torch.tensor([1e-4, 1e-3, 1e-2, 1e-1], dtype=torch.float64)

    def one(theta: Tensor, decay: Tensor) -> Tensor:
        return (1 - decay) * softplus(-signed @ theta, threshold=50).mean() + decay * theta.square().sum() / 2

    gradient = torch.func.grad(one)
    minimiser = signed.new_zeros(len(decay), signed.shape[1])
    for _ in range(_NEWTON_STEPS):
        hessians = torch.vmap(torch.func.jacrev(gradient))(minimiser, decay)
        minimiser -= torch.linalg.solve(hessians, torch.vmap(gradient)(minimiser, decay))
    return Family("Logistic regressions", lambda theta: torch.vmap(one)(minimiser + theta, decay), -minimiser, decay)


FAMILIES = (quadratics, huber_losses, logistic_regressions)


def iterates(family: Family, delay: int, steps: int) -> Tensor:
    """theta_0 to theta_steps."""
    weights = family.start.clone().requires_grad_()
    optimizer = DelayedNAG([weights], lr=1, delay=delay)
    path = [optimizer.iterate(weights)]
    for _ in range(steps):
        optimizer.zero_grad()
        family.loss(weights).sum().backward()
        optimizer.step()
        path.append(optimizer.iterate(weights))
    return torch.stack(path)


def worst_ratios(family: Family, delay: int, last: int) -> pd.DataFrame:
    """For each T up to `last`, the left side over each bound, on the problem where that is largest."""
    path, r = iterates(family, delay, last + 1), delay
    gaps = torch.stack([family.loss(theta) for theta in path[1:]]) - family.loss(0 * family.start)
    terms = (torch.arange(1, last + 2) // r).square()[:, None] * gaps  # for t = 0 to last
    windows = terms[1:].unfold(0, r + 1, 1)  # (T, problem, t), for T > r
    left, distances = windows.sum(2), path.square().sum(2)
    ratios = {
        "theorem": left / (2 * distances[r]),
        "corollary": left * family.convexity * r / distances[0],
        "times_r": left / (2 * r * distances[0]),
        "each_term": windows.amax(2) / (2 * distances[1 : r + 1].sum(0)),
        "each_term_corollary": windows.amax(2) * family.convexity / distances[0],
    }
    table = pd.DataFrame({name: ratio.amax(1).clamp_min(0).numpy() for name, ratio in ratios.items()})
    if not family.convexity.any():
        table[["corollary", "each_term_corollary"]] = float("nan")
    return pd.DataFrame({"problems": family.name, "r": r, "T": range(r + 1, last + 1)}).join(table)
