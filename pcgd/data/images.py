"""Labelled images, in memory or mapped from disk."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor

from pcgd.settings.layers import Shape

_SHARE_OF_DEVICE = 0.5  # of its free memory; training needs the rest


class Split(NamedTuple):
    """(image, row, column, channel) bytes, and labels from 0. Pixels mapped from the cache cannot be written to."""

    pixels: Tensor
    labels: Tensor

    def to(self, device: torch.device) -> Self:
        return type(self)(self.pixels.to(device), self.labels.to(device))


@dataclass(frozen=True)
class Images:
    """A net's input is `pixels - mean`, times `scale` if there is one."""

    train: Split
    test: Split
    mean: Tensor  # of the training images, as (row, column, channel); it is on the device that trains
    classes: int
    origin: str
    fingerprint: str
    validation: Split | None = None
    scale: Tensor | None = None  # for each channel

    @property
    def shape(self) -> Shape:
        height, width, channels = self.mean.shape
        return Shape(channels, height, width)

    @property
    def device(self) -> torch.device:
        return self.mean.device

    @property
    def sizes(self) -> dict[str, int]:
        splits = {"train": self.train, "test": self.test, "validation": self.validation}
        return {name: len(split.labels) for name, split in splits.items() if split}

    def prepare(self, pixels: Tensor) -> Tensor:
        """A net's (image, channel, row, column) input, which is channels-last in memory."""
        centred = pixels - self.mean
        return (centred if self.scale is None else centred * self.scale).permute(0, 3, 1, 2)

    def batches(self, split: str, size: int) -> Iterator[Split]:
        pieces = (tensor.split(size) for tensor in getattr(self, split))
        return (Split(*piece).to(self.device) for piece in zip(*pieces, strict=True))

    def to(self, device: torch.device) -> Self:
        """A split that is too large for the device stays where it is."""
        room = _SHARE_OF_DEVICE * _free_bytes(device)

        def placed(split: Split) -> Split:
            nonlocal room
            if (size := split.pixels.nbytes + split.labels.nbytes) > room:
                return split
            room -= size
            return split.to(device)

        return replace(
            self,
            train=placed(self.train),
            test=placed(self.test),
            validation=self.validation and placed(self.validation),
            mean=self.mean.to(device),
            scale=None if self.scale is None else self.scale.to(device),
        )


def _free_bytes(device: torch.device) -> float:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.driver_allocated_memory()
    return math.inf
