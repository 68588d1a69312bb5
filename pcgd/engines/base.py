"""The interface of an engine. It knows nets, not optimizers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Self

import torch
from torch import Tensor

from pcgd.data.examples import ExampleFeed, Examples
from pcgd.data.feed import Feed, Sampling
from pcgd.data.images import Images, Split
from pcgd.engines.graphs import replayed
from pcgd.engines.scoring import Scorer
from pcgd.nets.layout import Layout
from pcgd.settings.tasks import Task

# Raise an engine's number when the same settings would give other numbers, so that old runs are not reused.
ARITHMETIC = {"torch": 1, "compiled": 1, "fourier": 1, "fused": 2, "split": 1}
SMALLEST_TEST_PASS = 128  # an engine may hold this many test images a run, however small the batch
_TEST_BYTES_AT_ONCE = 30_000 * 3 * 32 * 32


@dataclass(frozen=True)
class Workload:
    """What the runs of a group share."""

    layout: Layout
    data: Images | Examples
    batch_size: int
    dtype: torch.dtype
    task: Task = field(default_factory=Task)
    second_order: bool = False  # the optimizers differentiate the gradients

    @property
    def device(self) -> torch.device:
        return self.data.device

    @property
    def images(self) -> Images:
        assert isinstance(self.data, Images)
        return self.data

    def feed(self, samplings: Sequence[Sampling]) -> Feed | ExampleFeed:
        if isinstance(self.data, Examples):
            return ExampleFeed(self.data, self.batch_size, samplings)
        return Feed(self.data, self.batch_size, samplings)


class Engine(ABC):
    """Reads `weights`, a float32 row per run, afresh at each call. No run's numbers depend on another row."""

    def __init__(self, workload: Workload, weights: Tensor, seeds: Sequence[int]) -> None:
        self.workload, self.weights, self.seeds = workload, weights, seeds
        self.gradients = torch.zeros_like(weights)
        self.losses = weights.new_zeros(len(weights))
        self.iteration = 0  # with a run's seed, it decides the random numbers of a pass
        self._scorer = Scorer(workload.task, workload.device)

    @abstractmethod
    def backward(self, source: Split, picks: Tensor) -> None:
        """Fill `gradients` and `losses` from the examples of `source` that `picks` (run, batch) indexes.

        An overflow shows as a non-finite gradient.
        """

    @abstractmethod
    def logits(self, pixels: Tensor) -> Tensor:
        """Every run's float32 outputs for the same examples, as (run, example, ...)."""

    def repeated(self, source: Split, picks: Tensor, then: Callable[[], None] = lambda: None) -> Callable[[], None]:
        """`backward` and `then`, in the fastest form for tensors that keep their addresses."""

        def work() -> None:
            self.backward(source, picks)
            then()

        return replayed(work, self.workload.device)

    def alone(self, run: int) -> Self:
        """An engine for further passes of one run, on the same weights. They change none of the run's buffers."""
        return type(self)(self.workload, self.weights[run : run + 1], self.seeds[run : run + 1])

    def threads(self) -> AbstractContextManager[None]:
        """The threads that work on one run's whole tensors may use, without changing what its numbers depend on."""
        return nullcontext()

    def buffers(self, run: int) -> dict[str, Tensor]:
        """What a run keeps beside its weights."""
        return {}

    def load_buffers(self, run: int, buffers: Mapping[str, Tensor]) -> None:
        assert not buffers

    def state_dict(self, run: int) -> dict[str, Tensor]:
        return self.workload.layout.views(self.weights[run])

    @contextmanager
    def settled(self, run: int, sampling: Sampling, steps_since_move: int) -> Iterator[None]:
        """For a test of weights that ordinary steps did not bring here: the run's buffers suit them meanwhile."""
        yield

    def scores(self) -> list[dict[str, float] | None]:
        """Each run's metrics by column, or None where its outputs have overflowed."""
        data, scores = self.workload.data, list[dict[str, float] | None]({} for _ in self.weights)
        for (split, limit), columns in self.workload.task.measurements("validation" in data.sizes).items():
            found = self._scorer.score(data.outputs(split, self._tested_at_once(), self.logits, limit), columns)
            scores = [
                None if own is None or more is None else own | {columns[name]: value for name, value in more.items()}
                for own, more in zip(scores, found, strict=True)
            ]
        return scores

    def _tested_at_once(self) -> int:
        return max(1, _TEST_BYTES_AT_ONCE // self.workload.images.mean.numel())
