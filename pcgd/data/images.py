"""Labelled images, in memory, mapped from disk or streamed."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor

from pcgd.data.order import evenly_spaced
from pcgd.settings.layers import Shape

_SHARE_OF_DEVICE = 0.5  # of its free memory; training needs the rest


class Split(NamedTuple):
    """(image, row, column, channel) bytes, and labels from 0. Pixels mapped from the cache cannot be written to."""

    pixels: Tensor
    labels: Tensor

    def to(self, device: torch.device) -> Self:
        return type(self)(self.pixels.to(device), self.labels.to(device))

    @property
    def image_shape(self) -> tuple[int, ...]:
        return tuple(self.pixels.shape[1:])

    def take(self, indices: Tensor) -> Self:
        return type(self)(*(tensor.index_select(0, indices.flatten().to(tensor.device)) for tensor in self))

    def pieces(self, size: int) -> Iterator[Self]:
        return map(type(self), self.pixels.split(size), self.labels.split(size))


@dataclass(frozen=True)
class Stream(ABC):
    """A split whose pixels are made when they are asked for."""

    labels: Tensor
    image_shape: tuple[int, ...]

    @abstractmethod
    def take(self, indices: Tensor) -> Split:
        """The images in the order of `indices.flatten()`. Its last axis is a batch."""

    def pieces(self, size: int) -> Iterator[Split]:
        return map(self.take, torch.arange(len(self.labels)).split(size))


@dataclass(frozen=True)
class Images:
    """A net's input is `pixels - mean`, times `scale` if there is one.

    Where `mean` is smaller than the images, the net sees a window of its size.
    """

    train: Split | Stream
    test: Split | Stream
    mean: Tensor  # of the training images, as (row, column, channel); it is on the device that trains
    classes: int
    origin: str
    fingerprint: str
    validation: Split | Stream | None = None
    scale: Tensor | None = None  # for each channel
    colour_noise: Tensor | None = None  # on the host: it turns Gaussians into a training image's shift of colour
    ten_crop: bool = False
    reload: Callable[[], "Images"] | None = None  # for another process, to which it is cheap to send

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

    @property
    def margins(self) -> tuple[int, int]:
        """The rows and the columns that a window leaves out."""
        height, width, _ = self.train.image_shape
        return height - self.shape.height, width - self.shape.width

    def centred(self, images: Split) -> Split:
        """Through the window at their centre, on the device that trains."""
        down, across = self.margins
        return Split(self._window(images.pixels, down // 2, across // 2), images.labels).to(self.device)

    def batches(self, split: str, size: int, limit: int | None = None) -> Iterator[Split]:
        return map(self.centred, self._pieces(split, size, limit))

    def outputs(
        self, split: str, size: int, logits: Callable[[Tensor], Tensor], limit: int | None = None
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Batches of (run, image, class) outputs with their labels. Ten crops give their mean probability's log."""
        size = max(1, size * self.mean.numel() // math.prod(self.train.image_shape))  # whole images are read
        if not self.ten_crop:
            yield from ((logits(pixels), labels) for pixels, labels in self.batches(split, size, limit))
            return
        down, across = self.margins
        places = (0, 0), (0, across), (down, 0), (down, across), (down // 2, across // 2)
        for piece in self._pieces(split, size, limit):
            pixels, labels = piece.to(self.device)
            crops = (self._window(pixels, *place) for place in places)
            each = torch.stack([logits(view).log_softmax(2) for crop in crops for view in (crop, crop.flip(2))])
            yield each.logsumexp(0) - math.log(len(each)), labels

    def _pieces(self, split: str, size: int, limit: int | None) -> Iterator[Split]:
        own: Split | Stream = getattr(self, split)
        if limit is None:
            return own.pieces(size)
        return map(own.take, torch.tensor(evenly_spaced(len(own.labels), limit)).split(size))

    def _window(self, pixels: Tensor, top: int, left: int) -> Tensor:
        return pixels[:, top : top + self.shape.height, left : left + self.shape.width].contiguous()

    def to(self, device: torch.device) -> Self:
        """A split that is too large for the device stays where it is."""
        room = _SHARE_OF_DEVICE * _free_bytes(device)

        def placed(split: Split | Stream) -> Split | Stream:
            nonlocal room
            if isinstance(split, Stream) or (size := split.pixels.nbytes + split.labels.nbytes) > room:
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
