"""The interface of an engine. It knows nets, not optimizers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor

from pcgd.data.images import Images, Split
from pcgd.nets.layout import Layout

# Raise an engine's number when the same settings would give other numbers, so that old runs are not reused.
ARITHMETIC = {"torch": 1, "compiled": 1, "fourier": 1, "fused": 2}
SMALLEST_TEST_PASS = 128  # an engine may hold this many test images a run, however small the batch
_TEST_IMAGES_AT_ONCE = 30_000


@dataclass(frozen=True)
class Workload:
    """What the runs of a group share. The images are on the device that trains."""

    layout: Layout
    images: Images
    batch_size: int
    dtype: torch.dtype

    @property
    def device(self) -> torch.device:
        return self.images.mean.device


class Engine(ABC):
    """Reads `weights`, a float32 row per run, afresh at each call. No run's numbers depend on another row."""

    def __init__(self, workload: Workload, weights: Tensor) -> None:
        self.workload, self.weights = workload, weights
        self.gradients = torch.zeros_like(weights)
        self.losses = weights.new_zeros(len(weights))

    @abstractmethod
    def backward(self, source: Split, picks: Tensor) -> None:
        """Fill `gradients` and `losses` from the images of `source` that `picks` (run, batch) indexes.

        It never waits for the device, so a CUDA graph can hold it. An overflow shows as a non-finite gradient.
        """

    @abstractmethod
    def logits(self, pixels: Tensor) -> Tensor:
        """Every run's float32 scores for the same images, as (run, image, class)."""

    def accuracies(self) -> list[float]:
        """Each run's test accuracy in percent, or NaN where a score is not finite."""
        test = self.workload.images.test
        hits = torch.zeros(len(self.weights), dtype=torch.int64, device=self.weights.device)
        finite = torch.ones_like(hits, dtype=torch.bool)
        for pixels, labels in zip(*(tensor.split(_TEST_IMAGES_AT_ONCE) for tensor in test), strict=True):
            scores = self.logits(pixels)
            hits += (scores.argmax(2) == labels).sum(1)
            finite &= scores.isfinite().flatten(1).all(1)
        return (100 * hits.cpu().double() / len(test.labels)).where(finite.cpu(), torch.nan).tolist()
