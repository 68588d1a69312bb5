"""MNIST and Fashion-MNIST, in IDX files."""

__lazy_modules__ = ["torchvision.datasets"]

import gzip
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

import numpy as np
import torchvision.datasets
from numpy.typing import NDArray

from pcgd.data.official import Download, Official
from pcgd.data.sources import Piece, reading
from pcgd.settings.layers import Shape

_NAMES = [f"{split}-{part}-ubyte" for split in ("train", "t10k") for part in ("images-idx3", "labels-idx1")]


class Mnist(Official):
    shape = Shape(1, 28, 28)
    # The last are the names inside the archives, which some tools restore.
    forms: ClassVar = [[f"{name}.gz" for name in _NAMES], _NAMES, [name.replace("-idx", ".idx") for name in _NAMES]]
    subfolders: ClassVar = ["raw", "MNIST/raw"]
    download_folder: ClassVar = "downloads/mnist"
    in_torchvision: ClassVar = "MNIST"

    def downloads(self) -> list[Download]:
        listed = getattr(torchvision.datasets, self.in_torchvision)
        return [Download(listed.mirrors[0] + name, dict(listed.resources)[name]) for name in self.forms[0]]

    def decode(self) -> Iterator[Piece]:
        for split, images, labels in zip(("train", "test"), self.files[::2], self.files[1::2], strict=True):
            with reading(labels, f"the labels of {images.name}"):
                yield self._checked(split, _array(images, axes=3)[..., None], _array(labels, axes=1))


class FashionMnist(Mnist):
    subfolders: ClassVar = ["raw", "FashionMNIST/raw"]
    download_folder: ClassVar = "downloads/fashion_mnist"  # its files have MNIST's names
    in_torchvision: ClassVar = "FashionMNIST"


def _array(file: Path, axes: int) -> NDArray[np.uint8]:
    with reading(file, "an IDX file"):
        content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        if content[:4] != bytes([0, 0, 8, axes]):  # 8 stands for unsigned bytes
            raise ValueError(f"it begins with {content[:4]!r}")
        shape = np.frombuffer(content, ">u4", count=axes, offset=4).tolist()
        return np.frombuffer(content, np.uint8, offset=4 + 4 * axes).reshape(shape)
