"""The user's own torch Datasets, whose items are (input, target) pairs."""

import hashlib
from collections.abc import Callable, Iterator, Sequence, Sized
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import IterableDataset, default_collate

from pcgd.data.feed import Sampling
from pcgd.data.images import Split
from pcgd.data.order import BatchOrder, evenly_spaced
from pcgd.data.validation import held_out
from pcgd.errors import UserError, require
from pcgd.randomness import Purpose, reseed
from pcgd.settings.dataset import DataSource
from pcgd.settings.layers import Shape
from pcgd.settings.targets import Target

IGNORED = -100  # the label that torch's losses take for padding
_HASHED_AT_ONCE = 64


@dataclass(frozen=True)
class _Part:
    target: Target
    dataset: Any
    indices: Sequence[int]

    @classmethod
    def of(cls, target: Target, split: str) -> Self:
        reseed(Purpose.DATA, 0)
        dataset = target.build()
        indexed = isinstance(dataset, Sized) and not isinstance(dataset, IterableDataset) and len(dataset) > 0
        require(
            indexed, f"dataset.{split}._target_", target.path, "must give a Dataset with indices and a length above 0"
        )
        return cls(target, dataset, range(len(dataset)))

    def batch(self, positions: Sequence[int]) -> Split:
        with self.target.blamed("read"):
            batch = default_collate([self.dataset[self.indices[position]] for position in positions])
            if not (isinstance(batch, list | tuple) and len(batch) == 2 and all(map(torch.is_tensor, batch))):
                raise UserError("each item must be an (input, target) pair of tensors, arrays or numbers")
        inputs, targets = (part.float() if part.dtype == torch.float64 else part for part in batch)  # NumPy's default
        return Split(inputs, targets if targets.is_floating_point() or targets.dtype == torch.bool else targets.long())


class Examples:
    """The counterpart of `Images`. Items are fetched anew for each batch, so a Dataset may augment them at random."""

    origin = "a torch Dataset"

    def __init__(self, settings: DataSource, device: torch.device) -> None:
        self.device = device
        digest = hashlib.sha256("".join(target.fingerprint() for target in settings.targets.values()).encode())
        self._parts = {split: _Part.of(target, split) for split, target in settings.targets.items()}
        train = self._parts["train"]
        if settings.validation:
            held = held_out(np.zeros(len(train.indices), np.int64), settings.validation)
            for split, own in ("train", ~held), ("validation", held):
                self._parts[split] = _Part(train.target, train.dataset, own.nonzero()[0].tolist())
        self.sizes = {split: len(part.indices) for split, part in self._parts.items()}
        self.classes = len(train.dataset.classes) if isinstance(getattr(train.dataset, "classes", 0), Sized) else None
        sample = train.batch([0])
        self.shape = Shape(*sample.pixels.shape[1:]) if sample.pixels.ndim == 4 else None
        self.extreme_labels: dict[str, tuple[int, int]] = {}
        for split, part in self._parts.items():  # only reading every item shows that the data has changed
            for batch in self._batches(split, _HASHED_AT_ONCE):
                if [(t.shape[1:], t.dtype) for t in batch] != [(t.shape[1:], t.dtype) for t in sample]:
                    raise UserError(
                        f"dataset.{split}: the items of {part.target.path} must all have one shape and type"
                    )
                if batch.labels.dtype == torch.int64 and len(labels := batch.labels[batch.labels != IGNORED]):
                    seen = [*self.extreme_labels.get(split, ()), *map(int, labels.aminmax())]
                    self.extreme_labels[split] = min(seen), max(seen)
                for tensor in batch:
                    digest.update(repr((split, tensor.shape, tensor.dtype)).encode())
                    digest.update(tensor.contiguous().view(-1).view(torch.uint8).numpy())
        self.fingerprint = digest.hexdigest()

    def prepare(self, inputs: Tensor) -> Tensor:
        return inputs

    def batches(self, split: str, size: int, limit: int | None = None) -> Iterator[Split]:
        return (batch.to(self.device) for batch in self._batches(split, size, limit))

    def outputs(
        self, split: str, size: int, logits: Callable[[Tensor], Tensor], limit: int | None = None
    ) -> Iterator[tuple[Tensor, Tensor]]:
        return ((logits(inputs), targets) for inputs, targets in self.batches(split, size, limit))

    def training_batch(self, positions: Sequence[int]) -> Split:
        return self._parts["train"].batch(positions)

    def _batches(self, split: str, size: int, limit: int | None = None) -> Iterator[Split]:
        positions = evenly_spaced(self.sizes[split], limit)
        for start in range(0, len(positions), size):
            reseed(Purpose.DATA, 0, start)
            yield self._parts[split].batch(positions[start : start + size])


class ExampleFeed:
    """The counterpart of `Feed`."""

    def __init__(self, examples: Examples, batch_size: int, samplings: Sequence[Sampling]) -> None:
        self._examples, distinct = examples, list(dict.fromkeys(samplings))
        self._orders = [BatchOrder(examples.sizes["train"], batch_size, own.seed, own.reshuffle) for own in distinct]
        slots = torch.arange(len(distinct) * batch_size, device=examples.device).view(len(distinct), batch_size)
        self.picks = slots[[distinct.index(own) for own in samplings]]
        sample = examples.training_batch([0]).to(examples.device)
        self.source = Split(*(tensor.new_zeros(slots.numel(), *tensor.shape[1:]) for tensor in sample))

    def steps(self, done: int, count: int) -> Iterator[None]:
        for iteration in range(done, done + count):
            for index, order in enumerate(self._orders):
                reseed(Purpose.DATA, order.seed, iteration)
                batch = self._examples.training_batch(order.batches(iteration, 1)[0].tolist())
                for staged, tensor in zip(self.source, batch, strict=True):
                    staged[index * order.batch_size : (index + 1) * order.batch_size].copy_(tensor)
            yield
