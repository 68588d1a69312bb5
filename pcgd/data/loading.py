"""Finds a dataset, and has it decoded once."""

__lazy_modules__ = ["pcgd.data.digits", "pcgd.data.download"]

import hashlib
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pcgd.data.cache import Entry
from pcgd.data.cifar import Cifar10, Cifar100
from pcgd.data.digits import Digits
from pcgd.data.download import download
from pcgd.data.folders import ClassFolders
from pcgd.data.images import Images, Split
from pcgd.data.mnist import FashionMnist, Mnist
from pcgd.data.npz import Npz
from pcgd.data.official import Official
from pcgd.data.sources import Source
from pcgd.data.svhn import Svhn, SvhnWithExtra
from pcgd.data.validation import WithValidation
from pcgd.errors import InvalidValue, require
from pcgd.settings.dataset import DataSource
from pcgd.settings.layers import Shape
from pcgd.store.files import typed_path

OFFICIAL: dict[str, type[Official]] = {
    "svhn": Svhn,
    "svhn_extra": SvhnWithExtra,
    "cifar10": Cifar10,
    "cifar100": Cifar100,
    "mnist": Mnist,
    "fashion_mnist": FashionMnist,
}


def load(settings: DataSource, cache: Path, say: Callable[[str], None]) -> Images:
    if settings.path is not None:
        return _cached(_on_disk(settings.path, settings), settings, cache, say)
    if settings.source == "digits":  # too few to be worth a place in the cache
        with TemporaryDirectory() as folder:
            return _in_memory(_cached(Digits(), settings, Path(folder), lambda _: None))
    kind = OFFICIAL[settings.source]
    source = kind([cache / kind.download_folder / name for name in kind.forms[0]])
    if not (all(map(Path.exists, source.files)) and _entry(source, settings, cache).is_whole()):
        say(f"Downloading {settings.name} to {source.files[0].parent} (if it is slow, point dataset.path at a copy)")
        download(source)
    return _cached(source, settings, cache, say)


def shape_before_download(settings: DataSource) -> tuple[Shape, int] | None:
    """The images' shape and classes, where `load` would have to download them to find out."""
    if settings.path is not None or settings.source not in OFFICIAL:
        return None
    kind = OFFICIAL[settings.source]
    return Shape(kind.shape.channels, *(settings.height_and_width or kind.shape[1:])), kind.classes


def _on_disk(typed: str, settings: DataSource) -> Source:
    path = typed_path(typed).absolute()
    require(path.exists(), "dataset.path", typed, "nothing is there")
    if path.is_file() and (path.suffix.lower() == ".npz" or settings.source == "npz"):
        return Npz(path, settings.height_and_width)
    official = OFFICIAL.get(settings.source)
    if found := (official and official.find(path)) or ClassFolders.find(path, settings.height_and_width):
        return found
    files = f"{' and '.join(official.forms[0])}, or " if official else ""
    expected = f"expected an .npz file, or a folder with {files}train/ and test/ class folders"
    raise InvalidValue("dataset.path", typed, expected)


def _cached(source: Source, settings: DataSource, cache: Path, say: Callable[[str], None]) -> Images:
    if unused := source.unused:
        say(f"Not part of the data: {unused[0]}" + (f" and {len(unused) - 1:,} more" if unused[1:] else ""))
    entry = _entry(source, settings, cache)
    if not entry.is_whole():
        say(f"Decoding {settings.name} (once; the result is kept in {cache})")
        entry.write(source, settings.height_and_width, say)
    if settings.validation:
        whole, entry = entry, Entry(cache, entry.folder.name, settings.validation)
        if not entry.is_whole():
            entry.write(WithValidation(whole.read(), settings.validation), None, say)
    return entry.read(settings.normalise)


def _entry(source: Source, settings: DataSource, cache: Path) -> Entry:
    digest = hashlib.sha256()
    for file in source.files:
        status = os.stat(file)  # noqa: PTH116
        digest.update(os.fsencode(f"{file}\0{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}\0"))
    return Entry(cache, type(source).__name__, digest.hexdigest(), settings.height_and_width)


def _in_memory(images: Images) -> Images:
    def copied(split: Split) -> Split:
        return split._replace(pixels=split.pixels.clone())

    validation = images.validation and copied(images.validation)
    return replace(images, train=copied(images.train), test=copied(images.test), validation=validation)
