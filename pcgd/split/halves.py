"""One device's half of a group: an ordinary group, over half a net."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import torch
from torch import Tensor

from pcgd.data.images import Images, Split, Stream
from pcgd.engines.backend import Backend
from pcgd.engines.base import Engine, Workload
from pcgd.engines.modules import ModuleEngine
from pcgd.plan import Run
from pcgd.settings.tasks import Task
from pcgd.split.net import half


class _HalfBackend(Backend):
    def start(self, workload: Workload, weights: Tensor, seeds: Sequence[int]) -> Engine:
        engine = ModuleEngine(workload, weights, seeds)
        engine.habits = replace(engine.habits, replayable=False)  # the devices' exchanges stay out of CUDA graphs
        return engine


@dataclass(frozen=True)
class _HalfStream(Stream):
    """It reads its device's half of each batch, and leaves the other black."""

    whole: Stream
    rank: int

    def take(self, indices: Tensor) -> Split:
        pixels = torch.zeros(*indices.shape, *self.image_shape, dtype=torch.uint8)
        own = half(pixels, self.rank, indices.ndim - 1)
        own.copy_(self.whole.take(half(indices, self.rank, -1)).pixels.view(own.shape))
        return Split(pixels.view(-1, *self.image_shape), self.labels[indices.flatten()])


def halved(runs: Sequence[Run], workload: Workload, rank: int) -> list[Run]:
    """`workload` has that device's layout."""
    images: Images = workload.images
    if isinstance(train := images.train, Stream):
        images = replace(images, train=_HalfStream(train.labels, train.image_shape, train, rank))
    workload = replace(workload, data=images, task=Task())  # a half is never tested
    return [replace(run, workload=workload, backend=_HalfBackend(**asdict(run.backend))) for run in runs]
