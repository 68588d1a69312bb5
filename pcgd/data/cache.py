"""Decoded images on disk: written a piece at a time, and mapped into memory."""

import hashlib
import json
import math
import os
import shutil
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from pcgd.data.images import Images, Split, Stream
from pcgd.data.pictures import is_grey, resized
from pcgd.data.sources import Piece, Source, spans
from pcgd.errors import UserError
from pcgd.settings.dataset import Resizing
from pcgd.store.files import from_json, to_json, write_text

_FORMAT = 2  # raise it when decoding changes; the cache is then rebuilt from the files
_SPLITS = ("train", "test", "validation")  # in the fingerprint's order


@dataclass(frozen=True)
class _Facts:
    counts: dict[str, int]
    shape: list[int]
    classes: int
    origin: str
    fingerprint: str
    channel_means: list[float]
    channel_deviations: list[float]


class Entry:
    """A folder with `facts.json`, and raw arrays: `mean`, and each split's pixels and labels."""

    def __init__(self, cache: Path, *key: object) -> None:
        self.folder = cache / hashlib.sha256(json.dumps([_FORMAT, *key]).encode()).hexdigest()[:32]

    def is_whole(self) -> bool:
        try:
            self.read()
        except (FileNotFoundError, ValueError, UserError):
            return False
        return True

    def read(self, normalise: bool = False) -> Images:
        file = self.folder / "facts.json"
        facts = from_json(_Facts, file.read_bytes(), _FORMAT, file)
        splits = {name: self._split(name, count, facts.shape) for name, count in facts.counts.items()}
        mean = torch.from_numpy(np.fromfile(self.folder / "mean", np.float32).reshape(facts.shape))
        fingerprint, scale = facts.fingerprint, None
        if normalise:
            mean = torch.tensor(facts.channel_means).expand(facts.shape).contiguous()
            scale = torch.tensor([1 / (deviation or 1) for deviation in facts.channel_deviations])
            fingerprint = hashlib.sha256(f"{fingerprint} normalised".encode()).hexdigest()
        train, test, validation = splits["train"], splits["test"], splits.get("validation")
        return Images(train, test, mean, facts.classes, facts.origin, fingerprint, validation, scale)

    def write(self, source: Source, size: Resizing | None, say: Callable[[str], None]) -> None:
        """One command at a time writes an entry, and it appears whole or not at all."""
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        lock, draft = FileLock(self.folder.with_suffix(".lock")), self.folder.with_suffix(".draft")
        try:
            held = lock.acquire(blocking=False)
        except Timeout:
            say("Waiting for another command that is preparing the same images")
            held = lock.acquire()
        with held:
            if self.is_whole():
                return
            for leftover in self.folder, draft:
                shutil.rmtree(leftover, ignore_errors=True)
            try:
                draft.mkdir()
                self._fill(draft, source, size)
                draft.rename(self.folder)
            except OSError as error:
                raise UserError(f"Cannot write images to {draft.parent}: {error}") from None
            finally:
                shutil.rmtree(draft, ignore_errors=True)

    def _split(self, name: str, count: int, shape: list[int]) -> Split | Stream:
        # Read-only, since Linux refuses a private, writable map that is larger than memory.
        pixels = np.memmap(self.folder / f"{name}.pixels", np.uint8, "r").reshape(count, *shape)
        labels = np.fromfile(self.folder / f"{name}.labels", np.int64).reshape(count)
        with warnings.catch_warnings(action="ignore"):  # torch has no read-only tensors, and says so
            return Split(torch.from_numpy(pixels), torch.from_numpy(labels))

    def _fill(self, folder: Path, source: Source, size: Resizing | None) -> None:
        counts, shape = _store(folder, source, size)
        labels = {split: np.fromfile(folder / f"{split}.labels", np.int64) for split in counts}
        describe(folder, source, shape, labels, lambda split: _stored(folder / f"{split}.pixels", counts[split], shape))


def describe(
    folder: Path,
    source: Source,
    shape: list[int],
    labels: dict[str, NDArray[np.int64]],
    pixels: Callable[[str], Iterable[NDArray[np.uint8]]],
) -> None:
    """Write the mean and the facts, from one pass over each split. The sums are exact, so pieces may be of any size."""
    counts = {split: len(labels[split]) for split in _SPLITS if split in labels}
    digest, (sums, squares) = hashlib.sha256(), np.zeros((2, *shape), np.int64)
    for split, count in counts.items():
        digest.update(repr((count, *shape)).encode())
        for piece in pixels(split):
            digest.update(np.ascontiguousarray(piece))
            if split == "train":
                sums += piece.sum(0, np.int64)
                squares += np.square(piece, dtype=np.uint16).sum(0, np.int64)
        digest.update(repr((count,)).encode() + labels[split].tobytes())
    means, mean_squares = (total.sum((0, 1)) / (counts["train"] * shape[0] * shape[1]) for total in (sums, squares))
    deviations = np.sqrt((mean_squares - means**2).clip(0))
    _append(folder / "mean", (sums / counts["train"]).astype(np.float32))
    for file in folder.iterdir():
        with file.open("rb+") as stream:
            os.fsync(stream.fileno())
    facts = _Facts(
        counts, shape, source.classes, source.origin(), digest.hexdigest(), means.tolist(), deviations.tolist()
    )
    write_text(folder / "facts.json", to_json(facts, _FORMAT))


def _store(folder: Path, source: Source, size: Resizing | None) -> tuple[dict[str, int], list[int]]:
    """Returns each split's number of images, and their shape."""
    counts, grey = dict.fromkeys(_SPLITS, 0), source.may_be_grey
    for split, pixels, labels in _pieces(source, size):
        if not any(counts.values()):
            shape = list(pixels.shape[1:])
            if (needed := source.count * math.prod(shape)) > (free := shutil.disk_usage(folder).free):
                advice = "; class folders need none with dataset.stream=true"
                raise OSError(f"they need {needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free{advice}")
        _append(folder / f"{split}.pixels", pixels)
        _append(folder / f"{split}.labels", labels)
        counts[split] += len(labels)
        grey = grey and is_grey(pixels)
    counts = {split: count for split, count in counts.items() if count}
    if grey:
        for split, count in counts.items():
            for pixels in _stored(folder / f"{split}.pixels", count, shape):
                _append(folder / "grey", pixels[..., 0])
            (folder / "grey").replace(folder / f"{split}.pixels")
        shape[2] = 1
    return counts, shape


def _pieces(source: Source, size: Resizing | None) -> Iterator[Piece]:
    for split, pixels, labels in source.decode():
        wanted = size or Resizing(pixels.shape[1:3])
        for span in spans(len(labels), (*wanted.sides, pixels.shape[3])):
            fits = pixels.shape[1:3] == wanted.sides
            yield Piece(split, pixels[span] if fits else resized(pixels[span], wanted), labels[span])


def _append(file: Path, array: NDArray[Any]) -> None:
    with file.open("ab") as stream:  # not through a map, where a full disk is a crash and not an error
        stream.write(array.tobytes())


def _stored(file: Path, count: int, shape: list[int]) -> Iterator[NDArray[np.uint8]]:
    with file.open("rb") as stream:
        for span in spans(count, shape):
            yield np.fromfile(stream, np.uint8, (span.stop - span.start) * math.prod(shape)).reshape(-1, *shape)
