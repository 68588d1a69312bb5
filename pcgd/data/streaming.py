"""Class folders that are read as they are needed, with no decoded copy."""

import math
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import joblib
import numpy as np
import torch
from torch import Tensor

from pcgd.data import pictures
from pcgd.data.cache import Entry, describe
from pcgd.data.folders import ClassFolders
from pcgd.data.images import Split, Stream
from pcgd.data.sources import Source
from pcgd.data.validation import held_out
from pcgd.settings.dataset import Resizing

_BYTES_AT_ONCE = 2**24


@dataclass(frozen=True)
class Files(Stream):
    names: list[str]
    size: Resizing | None
    first: str  # the file whose shape all must have

    def take(self, indices: Tensor) -> Split:
        indices = indices.flatten()
        height, width, channels = self.image_shape
        read = partial(pictures.read_all, size=self.size, first=self.first, shape=(height, width, 3))
        # Threads that set the warning filters would leave each other's in place.
        with warnings.catch_warnings(action="ignore"):
            found = list(_threads().map(read, ([self.names[index]] for index in indices.tolist())))
        pixels = np.concatenate([np.empty((0, height, width, 3), np.uint8), *found])
        return Split(torch.from_numpy(pixels)[..., :channels].contiguous(), self.labels[indices])


class StreamedEntry(Entry):
    """It keeps the mean and the facts alone, which are those of a decoded copy."""

    def __init__(self, whole: Entry, source: ClassFolders, validation: float | None) -> None:
        super().__init__(whole.folder.parent, whole.folder.name, "streamed", validation or None)
        self._source, self._labelled = source, dict(source.labelled)
        if validation:
            train = self._labelled["train"]
            held = held_out(np.array([label for _, label in train]), validation)
            for split, own in ("train", ~held), ("validation", held):
                self._labelled[split] = [train[index] for index in own.nonzero()[0]]

    def _split(self, name: str, count: int, shape: list[int]) -> Files:
        names, labels = zip(*self._labelled[name], strict=True)
        return Files(torch.tensor(labels), tuple(shape), list(names), self._source.size, self._source.files[0])

    def _fill(self, folder: Path, source: Source, size: Resizing | None) -> None:
        shape = list(pictures.read(self._source.files[0], size).shape)
        at_once = max(1, _BYTES_AT_ONCE // math.prod(shape))

        def splits() -> dict[str, Files]:
            return {name: self._split(name, len(own), shape) for name, own in self._labelled.items()}

        # This stops at the first colour.
        if all(pictures.is_grey(piece.pixels.numpy()) for own in splits().values() for piece in own.pieces(at_once)):
            shape[2] = 1
        final = splits()
        labels = {name: split.labels.numpy() for name, split in final.items()}
        describe(
            folder, source, shape, labels, lambda name: (own.pixels.numpy() for own in final[name].pieces(at_once))
        )


@cache
def _threads() -> ThreadPoolExecutor:
    """Pillow decodes and resizes without the interpreter's lock, and a thread outlives Ctrl-C in mid-step."""
    return ThreadPoolExecutor(joblib.cpu_count())
