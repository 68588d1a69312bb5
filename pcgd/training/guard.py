"""Judges the candidates of guarded predictions, for all of a group's runs at once."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import torch

from pcgd.data.examples import ExampleFeed
from pcgd.data.feed import Feed
from pcgd.engines.base import Engine
from pcgd.optim.rule import Landing, lowest
from pcgd.plan import Run


class Guard:
    """A candidate is judged on the batches that training takes next: those just taken would favour staying.

    The guarded runs have a second engine and a second feed for this, so training's are left as they were.
    """

    def __init__(self, runs: Sequence[Run], training: Engine) -> None:
        self._training = training
        self._batches = {row: own.guard for row, run in enumerate(runs) if (own := run.method.forecast) and own.guard}
        self._runs = [runs[row] for row in self._batches]
        self._places = {row: place for place, row in enumerate(self._batches)}

    def choose(self, step: int, landings: Mapping[int, list[Landing]]) -> dict[int, Landing | None]:
        """None stands for no jump."""
        engine, feed, backward = self._judge
        candidates = {row: [None, *own] for row, own in landings.items()}
        batches = max(self._batches[row] for row in candidates)
        losses = engine.losses.new_zeros(max(map(len, candidates.values())), batches, len(self._runs))
        for index, by_batch in enumerate(losses):
            for row, own in candidates.items():
                if index < len(own):
                    landing = own[index]
                    engine.weights[self._places[row]] = landing()[0] if landing else self._training.weights[row]
            for ahead, _ in enumerate(feed.steps(step, batches)):
                for row in candidates:
                    engine.load_buffers(self._places[row], self._training.buffers(row))
                engine.iteration = step + ahead  # every candidate meets the same dropout
                backward()
                by_batch[ahead] = engine.losses
        losses = losses.cpu()
        return {
            row: own[lowest(losses[: len(own), : self._batches[row], self._places[row]].tolist())]
            for row, own in candidates.items()
        }

    @cached_property
    def _judge(self) -> tuple[Engine, Feed | ExampleFeed, Callable[[], None]]:
        first = self._runs[0]
        weights = torch.stack([self._training.weights[row] for row in self._batches])
        engine = first.backend.start(first.workload, weights, [run.seed for run in self._runs])
        feed = first.workload.feed([run.sampling for run in self._runs])
        return engine, feed, engine.repeated(feed.source, feed.picks)
