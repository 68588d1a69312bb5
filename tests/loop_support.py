"""One small problem, and the plain loop whose weights every framework's loop must give."""

import torch
from torch import nn
from torch.nn.functional import mse_loss

from pcgd.optim import PCGD, Averaged, Judge

STEPS, STOP, CLIP = 20, 6, 0.5  # it stops in the middle of a period, with a snapshot taken
KEYWORDS = {"predict_every": 4, "snapshot_every": 1, "lookahead": (1, 3)}
_generator = torch.Generator().manual_seed(0)
# A step's batch has two halves: micro-batches, or one for each process.
INPUTS, TARGETS = (torch.randn(STEPS, 2, 4, width, generator=_generator, dtype=torch.float64) for width in (3, 1))
HALVES = list(zip(INPUTS.flatten(0, 1), TARGETS.flatten(0, 1), strict=True))


def network():
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Linear(3, 5), nn.Tanh(), nn.Linear(5, 1)
    ).double()  # two processes cannot share 5 or 1 evenly


def loss_of(model, batch):
    return mse_loss(model(batch[0]), batch[1])


def adamw(model):
    return torch.optim.AdamW(model.parameters(), lr=0.02)


def guarded(model, batches):
    return PCGD(adamw(model), STEPS, guard=2, judge=Judge(model, batches, loss_of), **KEYWORDS)


OPTIMIZERS = {
    "line": lambda model, _: PCGD(adamw(model), STEPS, **KEYWORDS),
    "sgd": lambda model, _: PCGD(torch.optim.SGD(model.parameters(), lr=0.05), STEPS, **KEYWORDS),
    "adaptive": lambda model, _: PCGD(adamw(model), STEPS, adapt="net", **KEYWORDS),
    "rna": lambda model, _: PCGD(adamw(model), STEPS, fit="rna", **KEYWORDS),
    "guarded": guarded,
    "averaged": lambda model, _: Averaged(PCGD(adamw(model), STEPS, **KEYWORDS), average_every=1, average_share=0.5),
    "unwrapped": lambda model, _: adamw(model),
}


def scheduled(optimizer):
    return torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.95)


def flat(tensors):
    return torch.cat([tensor.detach().flatten() for tensor in tensors])


def in_a_plain_loop(name):
    model, whole = network(), list(zip(INPUTS.flatten(1, 2), TARGETS.flatten(1, 2), strict=True))
    optimizer = OPTIMIZERS[name](model, whole)
    scheduler = scheduled(optimizer)
    for batch in whole:
        optimizer.zero_grad()
        loss_of(model, batch).backward()
        nn.utils.clip_grad_norm_(model.parameters(), CLIP)
        optimizer.step()
        scheduler.step()
    getattr(optimizer, "eval", lambda: None)()
    return flat(model.parameters())


def assert_as_in_a_plain_loop(weights, name):
    torch.testing.assert_close(weights, in_a_plain_loop(name), rtol=0, atol=1e-8)
    assert (weights - in_a_plain_loop("unwrapped")).abs().max() > 1e-3
