"""Metrics that configs name. Each takes a batch's outputs and targets, and gives a value for each example."""

from torch import Tensor
from torch.nn import functional as F

from pcgd.errors import require


def accuracy(outputs: Tensor, targets: Tensor) -> Tensor:
    """In percent. The classes are on axis 1, as for `cross_entropy`."""
    return 100 * (outputs.argmax(1) == targets)


def top_error(outputs: Tensor, targets: Tensor, k: int = 1) -> Tensor:
    """In percent: the label is not among the `k` best scores. Ties go to the earlier class, as in `accuracy`."""
    require(type(k) is int and k > 0, "k", k, "must be a positive whole number")
    best = outputs.argsort(dim=1, descending=True, stable=True)[:, :k]
    return 100 * (best != targets.unsqueeze(1)).all(1)


def log_likelihood(outputs: Tensor, targets: Tensor) -> Tensor:
    """Of the right class, in nats."""
    return -F.cross_entropy(outputs, targets, reduction="none")


def output(outputs: Tensor, targets: Tensor) -> Tensor:
    """For a net that scores each example itself."""
    return outputs


def negated_output(outputs: Tensor, targets: Tensor) -> Tensor:
    return -outputs
