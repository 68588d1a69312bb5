"""SVHN and CIFAR-10 in their publishers' formats."""

__lazy_modules__ = ["scipy.io", "torchvision.datasets", "torchvision.datasets.utils"]

import io
import os
import pickle
import tarfile
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.io import loadmat
from torchvision.datasets import CIFAR10, SVHN
from torchvision.datasets.utils import calculate_md5

from pcgd.data.images import Decoded
from pcgd.data.sources import Source
from pcgd.errors import UserError
from pcgd.settings.layers import Shape


class Download(NamedTuple):
    url: str
    md5: str


class Official(Source):
    shape, classes = Shape(3, 32, 32), 10
    # Each set of files that holds the whole dataset; the first is what a download brings.
    forms: ClassVar[list[list[str]]]

    def __init__(self, files: list[Path]) -> None:
        self.files = files

    @classmethod
    def find(cls, path: Path) -> Self | None:
        """The dataset at `path`, which names one of its files, their folder or the folder above."""
        folders = [path.parent] if path.is_file() else [path, *sorted(path.glob("cifar-10-batches-*"))]
        for folder in folders:
            for names in cls.forms:
                files = [folder / name for name in names]
                if all(map(Path.is_file, files)) and (path.is_dir() or path in files):
                    return cls(files)
        return None

    @staticmethod
    @abstractmethod
    def downloads() -> list[Download]:
        """Where the files of the first form come from."""

    def checksums(self) -> set[str]:
        return {download.md5 for download in self.downloads()}

    def origin(self) -> str:
        genuine = {calculate_md5(file) for file in self.files} <= self.checksums()
        return "official files" if genuine else "files in the official format, unverified"


class Svhn(Official):
    forms: ClassVar = [["train_32x32.mat", "test_32x32.mat"]]

    @staticmethod
    def downloads() -> list[Download]:
        return [Download(url, md5) for url, _, md5 in (SVHN.split_list["train"], SVHN.split_list["test"])]

    def decode(self) -> tuple[Decoded, Decoded]:
        train, test = map(self._split, self.files)
        return train, test

    @staticmethod
    def _split(file: Path) -> Decoded:
        with _reading(file, "an SVHN .mat file"):
            content = loadmat(file)
            labels = content["y"].ravel()
            return _checked(content["X"].transpose(3, 0, 1, 2), np.where(labels == 10, 0, labels))  # 10 is the digit 0


_BATCHES = [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]


class Cifar10(Official):
    forms: ClassVar = [
        ["cifar-10-python.tar.gz"],
        ["cifar-10-binary.tar.gz"],
        _BATCHES,
        [f"{name}.bin" for name in _BATCHES],
    ]

    @staticmethod
    def downloads() -> list[Download]:
        return [Download(CIFAR10.url, CIFAR10.tgz_md5)]

    def checksums(self) -> set[str]:
        return super().checksums() | {md5 for _, md5 in CIFAR10.train_list + CIFAR10.test_list}

    def decode(self) -> tuple[Decoded, Decoded]:
        batches: dict[str, Decoded] = {}
        for file in self.files:
            with _reading(file, "CIFAR-10"):
                batches |= {name.stem: self._batch(name, content) for name, content in self._contents(file)}
        for name in _BATCHES:
            if name not in batches:
                raise UserError(f"{self.files[0]} does not hold {name}")
        *train, test = (batches[name] for name in _BATCHES)
        return Decoded(*map(np.concatenate, zip(*train, strict=True))), test

    @staticmethod
    def _contents(file: Path) -> Iterator[tuple[PurePosixPath, bytes]]:
        if file.suffix != ".gz":
            yield PurePosixPath(file.name), file.read_bytes()
            return
        with tarfile.open(file, "r:gz") as archive:
            for member in archive:
                name = PurePosixPath(member.name)
                if name.stem in _BATCHES and (content := archive.extractfile(member)):
                    yield name, content.read()

    @staticmethod
    def _batch(name: PurePosixPath, content: bytes) -> Decoded:
        if name.suffix == ".bin":
            records = np.frombuffer(content, np.uint8).reshape(-1, 1 + 3 * 32 * 32)
            planes, labels = records[:, 1:], records[:, 0]
        else:
            batch = _ArrayUnpickler(io.BytesIO(content), encoding="bytes").load()
            batch = {os.fsdecode(key): value for key, value in batch.items()}
            planes, labels = batch["data"], np.asarray(batch["labels"])
        return _checked(planes.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), labels)


class _ArrayUnpickler(pickle.Unpickler):
    """Builds NumPy arrays and nothing else, so a file cannot run code."""

    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core.", "numpy._core.")
        if f"{module}.{name}" not in {
            "numpy.ndarray",
            "numpy.dtype",
            "numpy._core.multiarray._reconstruct",
            "numpy._core.multiarray.scalar",
            "numpy._core.numeric._frombuffer",
            "_codecs.encode",
        }:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
        return super().find_class(module, name)


def _checked(pixels: Any, labels: Any) -> Decoded:
    if pixels.dtype != np.uint8 or pixels.shape != (len(labels), 32, 32, 3) or not len(labels):
        raise ValueError(f"it has {pixels.dtype} pixels of shape {pixels.shape} for {len(labels)} labels")
    if len(strays := np.setdiff1d(labels, range(Official.classes))):
        raise ValueError(f"it has the label {strays[0]}")
    return Decoded(pixels, labels.astype(np.int64))


@contextmanager
def _reading(file: Path, expected: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # damaged bytes can make these parsers raise nearly anything
        raise UserError(f"{file} cannot be read as {expected}: {type(error).__name__}: {error}") from None


OFFICIAL: dict[str, type[Official]] = {"svhn": Svhn, "cifar10": Cifar10}
