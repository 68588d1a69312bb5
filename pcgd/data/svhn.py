"""SVHN's cropped digits, in MATLAB files."""

__lazy_modules__ = ["scipy.io", "torchvision.datasets"]

from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

import numpy as np
from scipy.io import loadmat
from torchvision.datasets import SVHN

from pcgd.data.official import Download, Official
from pcgd.data.sources import Piece, reading


class Svhn(Official):
    forms: ClassVar = [["train_32x32.mat", "test_32x32.mat"]]

    def downloads(self) -> list[Download]:
        listed = {name: Download(url, md5) for url, name, md5 in SVHN.split_list.values()}
        return [listed[name] for name in self.forms[0]]

    def decode(self) -> Iterator[Piece]:
        return map(self._piece, self.files)

    def _piece(self, file: Path) -> Piece:
        with reading(file, "an SVHN .mat file"):
            content = loadmat(file)
            labels = np.where(content["y"] == 10, 0, content["y"]).ravel()  # 10 is the digit 0
            split = "test" if file.name.startswith("test") else "train"
            return self._checked(split, content["X"].transpose(3, 0, 1, 2), labels)


class SvhnWithExtra(Svhn):
    forms: ClassVar = [["train_32x32.mat", "extra_32x32.mat", "test_32x32.mat"]]
