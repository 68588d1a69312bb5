"""Decoded images on disk: written a piece at a time, and mapped into memory."""

import hashlib
import json
import math
import os
import shutil
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from pcgd.data.images import Images, Split
from pcgd.data.pictures import resized
from pcgd.data.sources import PIECE_BYTES, Piece, Source, spans
from pcgd.errors import UserError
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

    def write(self, source: Source, size: Sequence[int] | None, say: Callable[[str], None]) -> None:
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
                _fill(draft, source, size)
                draft.rename(self.folder)
            except OSError as error:
                raise UserError(f"Cannot write images to {draft.parent}: {error}") from None
            finally:
                shutil.rmtree(draft, ignore_errors=True)

    def _split(self, name: str, count: int, shape: list[int]) -> Split:
        # Read-only, since Linux refuses a private, writable map that is larger than memory.
        pixels = np.memmap(self.folder / f"{name}.pixels", np.uint8, "r").reshape(count, *shape)
        labels = np.fromfile(self.folder / f"{name}.labels", np.int64).reshape(count)
        with warnings.catch_warnings(action="ignore"):  # torch has no read-only tensors, and says so
            return Split(torch.from_numpy(pixels), torch.from_numpy(labels))


def _fill(folder: Path, source: Source, size: Sequence[int] | None) -> None:
    counts, grey = dict.fromkeys(_SPLITS, 0), source.may_be_grey
    for split, pixels, labels in _pieces(source, size):
        if not any(counts.values()):
            shape = list(pixels.shape[1:])
            if (needed := source.count * math.prod(shape)) > (free := shutil.disk_usage(folder).free):
                raise OSError(f"they need {needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free")
        _append(folder / f"{split}.pixels", pixels)
        _append(folder / f"{split}.labels", labels)
        counts[split] += len(labels)
        grey = grey and bool((pixels == pixels[..., :1]).all())
    counts = {split: count for split, count in counts.items() if count}
    if grey:
        for split, count in counts.items():
            for pixels in _stored(folder / f"{split}.pixels", count, shape):
                _append(folder / "grey", pixels[..., 0])
            (folder / "grey").replace(folder / f"{split}.pixels")
        shape[2] = 1

    mean, channel_means, channel_deviations = _statistics(folder / "train.pixels", counts["train"], shape)
    _append(folder / "mean", mean.astype(np.float32))
    for file in folder.iterdir():
        with file.open("rb+") as stream:
            os.fsync(stream.fileno())
    fingerprint = _fingerprint(folder, counts, shape)
    facts = _Facts(counts, shape, source.classes, source.origin(), fingerprint, channel_means, channel_deviations)
    write_text(folder / "facts.json", to_json(facts, _FORMAT))


def _pieces(source: Source, size: Sequence[int] | None) -> Iterator[Piece]:
    for split, pixels, labels in source.decode():
        wanted = tuple(size or pixels.shape[1:3])
        for span in spans(len(labels), (*wanted, pixels.shape[3])):
            yield Piece(
                split, pixels[span] if pixels.shape[1:3] == wanted else resized(pixels[span], wanted), labels[span]
            )


def _append(file: Path, array: NDArray[Any]) -> None:
    with file.open("ab") as stream:  # not through a map, where a full disk is a crash and not an error
        stream.write(array.tobytes())


def _stored(file: Path, count: int, shape: list[int]) -> Iterator[NDArray[np.uint8]]:
    with file.open("rb") as stream:
        for span in spans(count, shape):
            yield np.fromfile(stream, np.uint8, (span.stop - span.start) * math.prod(shape)).reshape(-1, *shape)


def _statistics(file: Path, count: int, shape: list[int]) -> tuple[NDArray[np.float64], list[float], list[float]]:
    """The mean image, and each channel's mean and deviation. The sums are exact, so the pieces' size cannot matter."""
    sums, squares = np.zeros((2, *shape), np.int64)
    for pixels in _stored(file, count, shape):
        sums += pixels.sum(0, np.int64)
        squares += np.square(pixels, dtype=np.uint16).sum(0, np.int64)
    means, mean_squares = (total.sum((0, 1)) / (count * shape[0] * shape[1]) for total in (sums, squares))
    return sums / count, means.tolist(), np.sqrt((mean_squares - means**2).clip(0)).tolist()


def _fingerprint(folder: Path, counts: dict[str, int], shape: list[int]) -> str:
    digest = hashlib.sha256()
    for split, count in counts.items():
        for part, own_shape in ("pixels", (count, *shape)), ("labels", (count,)):
            digest.update(repr(own_shape).encode())
            with (folder / f"{split}.{part}").open("rb") as stream:
                while block := stream.read(PIECE_BYTES):
                    digest.update(block)
    return digest.hexdigest()
