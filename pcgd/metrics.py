"""Metrics that configs name. Each takes a batch's outputs and targets, and gives a value for each example."""

from torch import Tensor


def accuracy(outputs: Tensor, targets: Tensor) -> Tensor:
    """In percent. The classes are on axis 1, as for `cross_entropy`."""
    return 100 * (outputs.argmax(1) == targets)
