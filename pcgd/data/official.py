"""What the datasets that go by name share: their publishers' files, found on disk or downloaded."""

__lazy_modules__ = ["torchvision.datasets.utils"]

from abc import abstractmethod
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from torchvision.datasets.utils import calculate_md5

from pcgd.data.sources import Piece, Source
from pcgd.settings.layers import Shape
from pcgd.store.views import OFFICIAL


class Download(NamedTuple):
    url: str
    md5: str


class Official(Source):
    shape, classes = Shape(3, 32, 32), 10
    # Each set of files that holds the whole dataset; the first is what a download brings.
    forms: ClassVar[list[list[str]]]
    subfolders: ClassVar[list[str]] = []  # where unpacking, or torchvision, puts the files
    download_folder: ClassVar = "downloads"

    def __init__(self, files: list[Path]) -> None:
        self.files: list[Path] = files

    @classmethod
    def find(cls, path: Path) -> Self | None:
        """The dataset at `path`, which names one of its files, their folder or the folder above."""
        folders = [path.parent] if path.is_file() else [path, *(path / name for name in cls.subfolders)]
        for folder in folders:
            for names in cls.forms:
                files = [folder / name for name in names]
                if all(map(Path.is_file, files)) and (path.is_dir() or path in files):
                    return cls(files)
        return None

    @abstractmethod
    def downloads(self) -> list[Download]:
        """Where the files of the first form come from."""

    def checksums(self) -> set[str]:
        return {download.md5 for download in self.downloads()}

    def origin(self) -> str:
        genuine = {calculate_md5(file) for file in self.files} <= self.checksums()
        return OFFICIAL if genuine else "files in the official format, unverified"

    def _checked(self, split: str, pixels: Any, labels: Any) -> Piece:
        channels, height, width = self.shape
        if pixels.dtype != np.uint8 or pixels.shape != (labels.size, height, width, channels) or not len(labels):
            raise ValueError(f"it has {pixels.dtype} pixels of shape {pixels.shape} for {labels.size} labels")
        if len(strays := np.setdiff1d(labels, range(self.classes))):
            raise ValueError(f"it has the label {strays[0]}")
        return Piece(split, pixels, labels.astype(np.int64))
