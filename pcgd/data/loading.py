"""Finds a dataset, decodes it once, and caches the result."""

__lazy_modules__ = ["pcgd.data.digits", "pcgd.data.download"]

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from pcgd.data.digits import CLASSES as DIGIT_CLASSES
from pcgd.data.digits import decode as decode_digits
from pcgd.data.download import download
from pcgd.data.folders import ClassFolders
from pcgd.data.images import Decoded, Images, Split
from pcgd.data.official import OFFICIAL, Official
from pcgd.data.sources import Source
from pcgd.errors import InvalidValue, require
from pcgd.settings.dataset import DataSource
from pcgd.settings.layers import Shape
from pcgd.store.files import replacing, typed_path

_CACHE_FORMAT = 1  # raise it when decoding changes; the cache is then rebuilt from the files


def load(settings: DataSource, cache: Path, say: Callable[[str], None]) -> Images:
    if settings.path is not None:
        source = _on_disk(settings.path, settings.source)
    elif settings.source == "digits":
        return _images(*decode_digits(), DIGIT_CLASSES, "scikit-learn's copy")
    else:
        official = OFFICIAL[settings.source]
        source = official([cache / "downloads" / name for name in official.forms[0]])

    cache.mkdir(parents=True, exist_ok=True)
    with suppress(FileNotFoundError, SafetensorError):
        return _read(_entry(source, cache))
    if settings.path is None and isinstance(source, Official):
        say(f"Downloading {settings.name} to {source.files[0].parent}")
        with FileLock(cache / f"{settings.source}.lock"):
            download(source)
    say(f"Decoding {settings.name} (once; the result is kept in {cache})")
    entry = _entry(source, cache)
    images = _images(*source.decode(), source.classes, source.origin())
    _write(images, entry)
    return images


def shape_before_download(settings: DataSource) -> tuple[Shape, int] | None:
    """The images' shape and classes, where `load` would have to download them to find out."""
    return (Official.shape, Official.classes) if settings.path is None and settings.source in OFFICIAL else None


def _on_disk(typed: str, kind: str) -> Source:
    path = typed_path(typed)
    require(path.exists(), "dataset.path", typed, "nothing is there")
    official = OFFICIAL.get(kind)
    if official and (found := official.find(path)):
        return found
    if (path / "train").is_dir():
        return ClassFolders(path)
    files = f"{' and '.join(official.forms[0])}, or " if official else ""
    raise InvalidValue("dataset.path", typed, f"expected a folder with {files}train/ and test/ class folders")


def _entry(source: Source, cache: Path) -> Path:
    digest = hashlib.sha256(f"{_CACHE_FORMAT} {type(source).__name__}".encode())
    for file in source.files:
        status = file.stat()
        digest.update(os.fsencode(f"{file}\0{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}\0"))
    return cache / f"{digest.hexdigest()[:32]}.safetensors"


def _images(train: Decoded, test: Decoded, classes: int, origin: str) -> Images:
    arrays = [np.ascontiguousarray(array) for array in (*train, *test)]
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(repr(array.shape).encode())
        digest.update(array.data)
    tensors = [torch.tensor(array) for array in arrays]
    mean = torch.from_numpy(train.pixels.mean(0, np.float64)).float().contiguous()
    return Images(Split(*tensors[:2]), Split(*tensors[2:]), mean, classes, origin, digest.hexdigest())


_NAMES = ("train_pixels", "train_labels", "test_pixels", "test_labels", "mean")


def _write(images: Images, entry: Path) -> None:
    tensors = dict(zip(_NAMES, (*images.train, *images.test, images.mean), strict=True))
    facts = {"classes": str(images.classes), "origin": images.origin, "fingerprint": images.fingerprint}
    with replacing(entry) as draft:
        save_file(tensors, draft, facts)


def _read(entry: Path) -> Images:
    with safe_open(entry, "pt") as file:
        facts, tensors = file.metadata(), [file.get_tensor(name) for name in _NAMES]
    train, test = Split(*tensors[:2]), Split(*tensors[2:4])
    return Images(train, test, tensors[4], int(facts["classes"]), facts["origin"], facts["fingerprint"])
