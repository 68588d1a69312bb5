"""Images in `train/<class>/` and `test/<class>/`."""

import math
import os
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import batched
from pathlib import Path
from typing import Self

import joblib
import numpy as np

from pcgd.data import pictures, workers
from pcgd.data.sources import PIECE_BYTES, SPLIT_NAMES, Piece, Source
from pcgd.errors import UserError
from pcgd.settings.dataset import Resizing

_LITTER = (".", "__macosx", "thumbs.db", "desktop.ini")
_FILES_PER_TASK = 256
_TASKS_PER_WORKER = 8  # at once, which bounds the memory that results take while they wait for the disk


class ClassFolders(Source):
    """Classes are numbered in the order of their names."""

    may_be_grey = True

    def __init__(self, train: Path, test: Path, size: Resizing | None) -> None:
        self._test, self.size = test, size
        self.unused: list[str] = []
        splits = {"train": self._classes(train), "test": self._classes(test)}
        if len(splits["train"]) < 2:
            raise UserError(f"{train} needs a folder of images for each of at least two classes")
        for name, files in splits["test"].items():
            if name not in splits["train"]:
                raise UserError(f"{test / name} holds {len(files)} images of a class that {train.name}/ lacks")
        self.labelled = {
            split: [(file, label) for label, name in enumerate(splits["train"]) for file in classes.get(name, [])]
            for split, classes in splits.items()
        }
        self.files: list[str] = [file for labelled in self.labelled.values() for file, _ in labelled]
        self.classes, self.count = len(splits["train"]), len(self.files)

    @classmethod
    def find(cls, path: Path, size: Resizing | None) -> Self | None:
        """The splits in `path`, or in its only folder, as unpacking an archive leaves them."""
        folders = _folders(path)
        if len(folders) == 1 and not _called(SPLIT_NAMES["train"], folders):
            folders = _folders(folders[0])
        train, test = (_called(names, folders) for names in SPLIT_NAMES.values())
        if train is None:
            return None
        if test is None:
            raise UserError(f"{train.with_name('test')} is missing: class folders go in both train/ and test/")
        found = cls(train, test, size)
        found.unused[:0] = [str(folder) for folder in folders if folder not in (train, test)]
        return found

    def origin(self) -> str:
        stands_in = not self._test.name.lower().startswith("test")
        return f"class folders, tested on {self._test.name}/" if stands_in else "class folders"

    def decode(self) -> Iterator[Piece]:
        first = self.files[0]
        shape = pictures.read(first, self.size).shape
        length = max(1, min(_FILES_PER_TASK, PIECE_BYTES // math.prod(shape)))
        read = joblib.delayed(pictures.read_all)
        with workers.pool(math.ceil(self.count / length)) as pool:
            for split, labelled in self.labelled.items():
                for tasks in batched(batched(labelled, length), pool.n_jobs * _TASKS_PER_WORKER):
                    results = pool(read([file for file, _ in task], self.size, first, shape) for task in tasks)
                    for task, pixels in zip(tasks, results, strict=True):
                        yield Piece(split, pixels, np.array([label for _, label in task], np.int64))

    def _classes(self, split: Path) -> dict[str, list[str]]:
        classes: dict[str, list[str]] = {}
        for entry in map(split.joinpath, _names(split)):
            if not entry.is_dir():
                self.unused.append(str(entry))
            elif files := self._pictures(entry, above={split.resolve()}):
                classes.setdefault(_composed(entry.name), []).extend(files)
            else:
                raise UserError(f"{entry} holds no images")
        if not classes:
            raise UserError(f"{split} holds no class folders")
        return classes

    def _pictures(self, folder: Path, above: set[Path]) -> list[str]:
        """As text: a Path for each of a million files costs every command seconds."""
        if folder.resolve() in above:
            raise UserError(f"{folder} is a link to a folder that holds it")
        found = []
        for name in _names(folder):
            if name.lower().endswith(pictures.suffixes()):
                found.append(f"{folder}{os.sep}{name}")
            elif (entry := folder / name).is_dir():
                found += self._pictures(entry, above | {folder.resolve()})
            else:
                self.unused.append(str(entry))
        return found


def _called(names: Sequence[str], folders: list[Path]) -> Path | None:
    lower_case_first = sorted(folders, reverse=True)
    return next((folder for name in names for folder in lower_case_first if folder.name.lower() == name), None)


def _folders(path: Path) -> list[Path]:
    return list(filter(Path.is_dir, map(path.joinpath, _names(path)))) if path.is_dir() else []


def _names(folder: Path) -> list[str]:
    names = os.listdir(folder)  # noqa: PTH208
    return sorted((name for name in names if not name.lower().startswith(_LITTER)), key=_composed)


def _composed(name: str) -> str:
    """macOS spells accents in file names differently from other systems."""
    return unicodedata.normalize("NFC", name)
