"""Shows what a lookahead does around common optimizers: `python -m scripts.library_defaults [problem ...]`.

It prints a Markdown table. A cell has the held-out loss at the end and, in brackets, the worst just after a jump in the
second half, both as medians over seeds. Then come the seeds that end over 0.5 above the optimizer alone.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pydoc_data.topics import topics
from typing import NamedTuple

import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn
from torch.func import functional_call, stack_module_state, vmap
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import cross_entropy
from torch.optim import SGD, AdamW, Optimizer

from pcgd.nets.transformer import Transformer
from pcgd.optim import PCGD

STEPS, PERIOD, BATCH, CONTEXT = 3000, 150, 16, 16
RUIN = 0.5
LOOKAHEADS: list[list[float] | float] = [[5, 10], 2, 1]
INNER: dict[str, Callable[..., Optimizer]] = {
    "AdamW 0.001": partial(AdamW, lr=1e-3, fused=True),
    "AdamW 0.01": partial(AdamW, lr=1e-2, fused=True),
    "SGD 0.01": partial(SGD, lr=0.01, momentum=0.9, fused=True),
    "SGD 0.07": partial(SGD, lr=0.07, momentum=0.9, fused=True),
}


class Problem(NamedTuple):
    net: Callable[[], nn.Module]
    inputs: Tensor
    targets: Tensor
    seeds: int


def digits() -> Problem:
    def net() -> nn.Module:
        return nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10))

    inputs, targets = load_digits(return_X_y=True)
    return Problem(net, torch.tensor(inputs).float() / 8 - 1, torch.tensor(targets), seeds=10)


def text() -> Problem:
    """Python's own help topics."""
    characters = " ".join(" ".join(topics.values()).split()).encode()
    alphabet, tokens = torch.tensor(list(characters)).unique(return_inverse=True)
    windows = tokens.unfold(0, CONTEXT + 1, CONTEXT)
    net = partial(Transformer, len(alphabet), CONTEXT, width=32, depth=1, dropout=0)
    return Problem(net, windows[:, :-1], windows[:, 1:], seeds=1)


def curves(problem: Problem, wrap: Callable[[list[Tensor]], Optimizer], steps: int = STEPS) -> Iterator[Tensor]:
    """Each seed's loss on a held-out quarter, after each period. The seeds train as one stack."""
    torch.manual_seed(0)
    nets, order = [problem.net() for _ in range(problem.seeds)], torch.randperm(len(problem.inputs))
    held, trained = order[: len(order) // 4][:1000], order[len(order) // 4 :]
    weights, _ = stack_module_state(nets)
    optimizer = wrap(list(weights.values()))

    @vmap
    def loss(own: dict[str, Tensor], picks: Tensor) -> Tensor:
        with sdpa_kernel(SDPBackend.MATH):
            return cross_entropy(functional_call(nets[0], own, problem.inputs[picks]), problem.targets[picks])

    for step in range(1, steps + 1):
        optimizer.zero_grad()
        loss(weights, trained[torch.randint(len(trained), (problem.seeds, BATCH))]).sum().backward()
        optimizer.step()
        if step % PERIOD == 0:
            with torch.no_grad():
                tested = loss(weights, held.expand(problem.seeds, -1)).nan_to_num(torch.inf)
            yield tested


def row(problem: Problem, inner: Callable[..., Optimizer]) -> Iterator[str]:
    def around(lookahead: list[float] | float, weights: list[Tensor]) -> Optimizer:
        return PCGD(inner(weights), STEPS, lookahead=lookahead)

    wraps: list[Callable[..., Optimizer]] = [inner, *(partial(around, lookahead) for lookahead in LOOKAHEADS)]
    alone = None
    for wrap in wraps:
        losses = torch.stack(list(curves(problem, wrap)))
        alone = losses[-1].median() if alone is None else alone
        worst, ruined = losses[len(losses) // 2 :].amax(0), (losses[-1] > alone + RUIN).sum()
        yield f"{losses[-1].median():.2f} ({worst.median():.2f}) {ruined}/{problem.seeds}"


def main() -> None:
    problems = {"digits": digits, "text": text}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", choices=problems)
    torch.set_num_threads(1)
    names = parser.parse_args().problems or problems
    print("| problem | inner optimizer | alone |", " | ".join(map(str, LOOKAHEADS)), "|")
    print("|---|---|--:|" + "--:|" * len(LOOKAHEADS))
    for name in names:
        problem = problems[name]()
        for label, inner in INNER.items():
            print(f"| {name} | {label} |", " | ".join(row(problem, inner)), "|", flush=True)


if __name__ == "__main__":
    main()
