"""Takes a validation split off the training set."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray

from pcgd.data.images import Images
from pcgd.data.sources import Piece, Source, spans
from pcgd.errors import require


class WithValidation(Source):
    def __init__(self, images: Images, amount: float) -> None:
        self._images, self._held = images, held_out(images.train.labels.numpy(), amount)
        self.classes, self.count = images.classes, len(images.train.labels) + len(images.test.labels)

    def origin(self) -> str:
        return self._images.origin

    def decode(self) -> Iterator[Piece]:
        train, test = self._images.train, self._images.test
        for span in spans(len(train.labels), train.image_shape):
            pixels, labels = (tensor.numpy() for tensor in train.take(torch.arange(span.start, span.stop)))
            for split, own in ("train", ~self._held[span]), ("validation", self._held[span]):
                yield Piece(split, pixels[own], labels[own])
        for piece in test.pieces(len(test.labels)):
            yield Piece("test", piece.pixels.numpy(), piece.labels.numpy())


def held_out(labels: NDArray[np.int64], amount: float) -> NDArray[np.bool]:
    """Each class gives its share, and keeps at least one image. The labels and the amount alone decide."""
    sizes = np.bincount(labels)
    count, spare = round(amount * len(labels) if amount < 1 else amount), len(labels) - len(sizes.nonzero()[0])
    rule = f"that is {count:,} of {len(labels):,} training images, and it must be 1 to {spare:,}"
    require(0 < count <= spare, "dataset.validation", amount, rule)
    lots = np.random.PCG64(0).random_raw(len(labels))  # unlike a Generator's methods, the same in every NumPy
    by_class = np.lexsort((lots, labels))
    size = sizes[labels[by_class]]
    rank = np.arange(len(labels)) - (sizes.cumsum() - sizes)[labels[by_class]]
    turn = np.where(rank == size - 1, np.inf, (rank + 0.5) / size)
    held = np.zeros(len(labels), bool)
    held[by_class[np.lexsort((lots[by_class], turn))[:count]]] = True
    return held
