"""Finds a dataset, and has it decoded once."""

__lazy_modules__ = ["pcgd.data.digits", "pcgd.data.download"]

import hashlib
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from pcgd.data.binary import binarized
from pcgd.data.cache import Entry
from pcgd.data.cifar import Cifar10, Cifar100
from pcgd.data.digits import Digits
from pcgd.data.download import download
from pcgd.data.folders import ClassFolders
from pcgd.data.framing import framed
from pcgd.data.images import Images, Split, Stream
from pcgd.data.mnist import FashionMnist, Mnist
from pcgd.data.npz import Npz
from pcgd.data.official import Official
from pcgd.data.silhouettes import Silhouettes
from pcgd.data.sources import Source
from pcgd.data.streaming import StreamedEntry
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
    "silhouettes": Silhouettes,
}


def load(settings: DataSource, cache: Path, say: Callable[[str], None]) -> Images:
    images = framed(_whole(settings, cache, say), settings)
    images = replace(images, reload=partial(load, settings, cache, _say_nothing))
    return binarized(images) if settings.binarize else images


def _say_nothing(line: str) -> None:
    pass


def _whole(settings: DataSource, cache: Path, say: Callable[[str], None]) -> Images:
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
    return Shape(
        kind.shape.channels, *(settings.window_sides or settings.height_and_width or kind.shape[1:])
    ), kind.classes


def _on_disk(typed: str, settings: DataSource) -> Source:
    path = typed_path(typed).absolute()
    require(path.exists(), "dataset.path", typed, "nothing is there")
    if path.is_file() and (path.suffix.lower() == ".npz" or settings.source == "npz"):
        return Npz(path, settings.height_and_width)
    official = OFFICIAL.get(settings.source)
    if found := (official and official.find(path)) or ClassFolders.find(path, settings.resizing):
        return found
    files = f"{' and '.join(official.forms[0])}, or " if official else ""
    expected = f"expected an .npz file, or a folder with {files}train/ and test/ class folders"
    raise InvalidValue("dataset.path", typed, expected)


def _cached(source: Source, settings: DataSource, cache: Path, say: Callable[[str], None]) -> Images:
    if unused := source.unused:
        say(f"Not part of the data: {unused[0]}" + (f" and {len(unused) - 1:,} more" if unused[1:] else ""))
    entry, news = _entry(source, settings, cache), f"Decoding {settings.name} (once; the result is kept in {cache})"
    if settings.stream:
        if not isinstance(source, ClassFolders):
            raise InvalidValue("dataset.stream", True, "only class folders can be streamed")
        entry = StreamedEntry(entry, source, settings.validation)
        news = f"Checking every image of {settings.name} (once; their mean is kept in {cache})"
    if not entry.is_whole():
        say(news)
        entry.write(source, settings.resizing, say)
    if settings.validation and not settings.stream:
        whole, entry = entry, Entry(cache, entry.folder.name, settings.validation)
        if not entry.is_whole():
            entry.write(WithValidation(whole.read(), settings.validation), None, say)
    return entry.read(settings.normalise)


def _entry(source: Source, settings: DataSource, cache: Path) -> Entry:
    digest = hashlib.sha256()
    for file in source.files:
        status = os.stat(file)  # noqa: PTH116
        digest.update(os.fsencode(f"{file}\0{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}\0"))
    return Entry(
        cache,
        type(source).__name__,
        digest.hexdigest(),
        settings.height_and_width,
        *["keep_aspect"] * settings.keep_aspect,
    )


def _in_memory(images: Images) -> Images:
    def copied(split: Split | Stream) -> Split:
        return split.take(torch.arange(len(split.labels)))

    validation = images.validation and copied(images.validation)
    return replace(images, train=copied(images.train), test=copied(images.test), validation=validation)
