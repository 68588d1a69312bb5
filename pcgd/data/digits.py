"""The handwritten digits that come with scikit-learn."""

from collections.abc import Iterator

import numpy as np
from sklearn.datasets import load_digits

from pcgd.data.sources import Piece, Source

_TEST_EVERY = 3


class Digits(Source):
    classes = 10

    def origin(self) -> str:
        return "scikit-learn's copy"

    def decode(self) -> Iterator[Piece]:
        """Doubled to 16x16 and stretched to 0-255, the range that Caffe's initial weights are made for."""
        digits = load_digits()
        pixels = np.round(digits.images * (255 / 16)).astype(np.uint8).repeat(2, 1).repeat(2, 2)[..., None]
        labels = digits.target.astype(np.int64)
        held_out = np.arange(len(labels)) % _TEST_EVERY == 0
        yield Piece("train", pixels[~held_out], labels[~held_out])
        yield Piece("test", pixels[held_out], labels[held_out])
