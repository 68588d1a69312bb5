"""A task's loss and metrics, applied to a net's outputs."""

import inspect
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

import torch
from torch import Tensor, nn

from pcgd.data.examples import IGNORED
from pcgd.errors import require
from pcgd.settings.targets import Target
from pcgd.settings.tasks import Task

type Measure = Callable[[Tensor, Tensor], Tensor]


def _measure(target: Target, device: torch.device, **extra: str) -> Measure:
    """A function gets its arguments at each call, and a class once."""
    function = target.build() if inspect.isclass(target.resolve()) else target.bound(**extra)
    if isinstance(function, nn.Module):
        function.to(device)

    def measure(outputs: Tensor, targets: Tensor) -> Tensor:
        with target.blamed():
            return torch.as_tensor(function(outputs, targets))

    return measure


class Scorer:
    def __init__(self, task: Task, device: torch.device) -> None:
        # On CUDA, the mean that `cross_entropy` itself takes over a sequence does not repeat.
        self._loss = _measure(task.loss, device, **({} if task.has_own_loss else {"reduction": "none"}))
        self._metrics = {
            metric.name: _measure(metric.target, device) if metric.target else self._each_loss
            for metric in task.metrics
        }

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        values = self._loss(outputs, targets)
        return values.sum() / (targets != IGNORED).sum() if _by_label(values, targets) else values.mean()

    @torch.no_grad()
    def score(
        self, batches: Iterable[tuple[Tensor, Tensor]], names: Collection[str] = ()
    ) -> list[dict[str, float] | None]:
        """Each run's metrics, all or those in `names`, from batches of (run, example, ...) outputs and their targets.

        A metric that gives a value for each example is averaged. One that gives a single number need not be a mean,
        so it is called once more, on the whole split.
        """
        metrics = {name: self._metrics[name] for name in names or self._metrics}
        sums, counts = defaultdict[str, Tensor](lambda: torch.zeros(())), defaultdict[str, int](int)
        finite, whole, kept = torch.tensor(True), dict[str, Measure](), []
        for outputs, targets in batches:
            finite = finite & (outputs < math.inf).flatten(1).all(1)  # minus infinity is how a net masks a class
            for name, metric in metrics.items():
                if name not in whole:
                    values = torch.stack([metric(own, targets) for own in outputs])
                    if values.ndim == 1:
                        whole[name] = metric
                        continue
                    rule = "must give one number, or values for each example"
                    require(
                        len(values[0]) == len(targets), f"result of task.metrics.{name}", list(values[0].shape), rule
                    )
                    values = values[:, targets != IGNORED] if _by_label(values[0], targets) else values.flatten(1)
                    sums[name] = sums[name] + _sums(values)
                    counts[name] += values.shape[1]
            if whole:
                kept.append((outputs, targets))
        means = {name: (total / counts[name]).tolist() for name, total in sums.items()}
        for name, metric in whole.items():
            outputs, targets = torch.cat([pair[0] for pair in kept], 1), torch.cat([pair[1] for pair in kept])
            means[name] = [metric(own, targets).item() for own in outputs]
        return [
            {name: means[name][run] for name in metrics} if intact else None
            for run, intact in enumerate(finite.tolist())
        ]

    def _each_loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        values = self._loss(outputs, targets)
        return values if values.ndim else values.expand(len(outputs))


def _by_label(values: Tensor, targets: Tensor) -> bool:
    return values.shape == targets.shape and targets.dtype == torch.int64


def _sums(values: Tensor) -> Tensor:
    """Whole numbers add up exactly in any order. Others are added on the CPU, where a row's order is its own."""
    return values.cpu().double().sum(1) if values.is_floating_point() else values.sum(1).cpu().double()
