"""CIFAR-10 and CIFAR-100, as pickles or binary records, packed or unpacked."""

__lazy_modules__ = ["torchvision.datasets"]

import gzip
import io
import os
import pickle
import tarfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar

import numpy as np
import torchvision.datasets

from pcgd.data.official import Download, Official
from pcgd.data.sources import Piece, reading
from pcgd.errors import UserError


def _forms(stem: str, batches: list[str]) -> list[list[str]]:
    return [[f"{stem}-python.tar.gz"], [f"{stem}-binary.tar.gz"], batches, [f"{name}.bin" for name in batches]]


class Cifar10(Official):
    batches: ClassVar = [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]
    forms: ClassVar = _forms("cifar-10", batches)
    subfolders: ClassVar = ["cifar-10-batches-bin", "cifar-10-batches-py"]
    label_key: ClassVar = "labels"
    label_bytes: ClassVar = 1

    def downloads(self) -> list[Download]:
        return [Download(self._listed.url, self._listed.tgz_md5)]

    def checksums(self) -> set[str]:
        return super().checksums() | {md5 for _, md5 in self._listed.train_list + self._listed.test_list}

    def decode(self) -> Iterator[Piece]:
        pieces: dict[str, Piece] = {}
        for file in self.files:
            with reading(file, f"CIFAR-{self.classes}"):
                pieces |= {name.stem: self._piece(name, content) for name, content in self._contents(file)}
        for name in self.batches:
            if name not in pieces:
                raise UserError(f"{self.files[0]} does not hold {name}")
            yield pieces[name]

    @property
    def _listed(self) -> Any:
        return getattr(torchvision.datasets, f"CIFAR{self.classes}")

    def _contents(self, file: Path) -> Iterator[tuple[PurePosixPath, bytes]]:
        if file.suffix != ".gz":
            yield PurePosixPath(file.name), file.read_bytes()
            return
        with gzip.open(file) as stream, tarfile.open(fileobj=stream, mode="r:") as archive:
            for member in archive:
                name = PurePosixPath(member.name)
                if name.stem in self.batches and (content := archive.extractfile(member)):
                    yield name, content.read()
            stream.seek(0, io.SEEK_END)  # gzip checks its sum only at the end, which tarfile stops short of

    def _piece(self, name: PurePosixPath, content: bytes) -> Piece:
        if name.suffix == ".bin":
            records = np.frombuffer(content, np.uint8).reshape(-1, self.label_bytes + 3 * 32 * 32)
            planes, labels = records[:, self.label_bytes :], records[:, self.label_bytes - 1]
        else:
            batch = _ArrayUnpickler(io.BytesIO(content), encoding="bytes").load()
            batch = {os.fsdecode(key): value for key, value in batch.items()}
            planes, labels = batch["data"], np.asarray(batch[self.label_key])
        split = "test" if name.stem.startswith("test") else "train"
        return self._checked(split, planes.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), labels)


class Cifar100(Cifar10):
    classes = 100
    batches: ClassVar = ["train", "test"]
    forms: ClassVar = _forms("cifar-100", batches)
    subfolders: ClassVar = ["cifar-100-binary", "cifar-100-python"]
    label_key: ClassVar = "fine_labels"
    label_bytes: ClassVar = 2  # the coarse label, then the fine one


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
