"""Caltech-101 Silhouettes, in its MATLAB file."""

__lazy_modules__ = ["scipy.io"]

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from scipy.io import loadmat

from pcgd.data.official import Download, Official
from pcgd.data.sources import Piece, reading
from pcgd.settings.layers import Shape

_FILE = "caltech101_silhouettes_28_split1.mat"


class Silhouettes(Official):
    """The file's validation images are left out."""

    shape, classes = Shape(1, 28, 28), 101
    forms: ClassVar = [[_FILE]]
    published = Download(f"https://people.cs.umass.edu/~marlin/data/{_FILE}", "4483e9c14b188fd09937f9ea6f9ea777")

    def downloads(self) -> list[Download]:
        return [self.published]

    def decode(self) -> Iterator[Piece]:
        with reading(self.files[0], "Caltech-101 Silhouettes"):
            arrays = loadmat(self.files[0])
            for split in "train", "test":
                if not np.isin(bits := arrays[f"{split}_data"], (0, 1)).all():
                    raise ValueError("its pixels are not all 0 or 1")
                by_column = 255 * bits.astype(np.uint8).reshape(len(bits), 28, 28, 1)
                yield self._checked(split, by_column.swapaxes(1, 2), arrays[f"{split}_labels"].ravel().astype(int) - 1)
