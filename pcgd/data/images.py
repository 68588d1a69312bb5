"""Labelled images in memory."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pcgd.settings.layers import Shape


class Decoded(NamedTuple):
    """One split, as a reader returns it: (image, row, column, channel) bytes, and labels from 0."""

    pixels: NDArray[np.uint8]
    labels: NDArray[np.int64]


class Split(NamedTuple):
    pixels: Tensor
    labels: Tensor


@dataclass(frozen=True)
class Images:
    train: Split
    test: Split
    mean: Tensor  # of the training images
    classes: int
    origin: str
    fingerprint: str

    @property
    def shape(self) -> Shape:
        height, width, channels = self.mean.shape
        return Shape(channels, height, width)

    def to(self, device: torch.device) -> Self:
        train, test = (Split(*(tensor.to(device) for tensor in split)) for split in (self.train, self.test))
        return replace(self, train=train, test=test, mean=self.mean.to(device))
