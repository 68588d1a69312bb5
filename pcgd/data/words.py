"""A folder of text files as a Dataset of word counts."""

import unicodedata
from pathlib import Path

import torch
from sklearn.feature_extraction.text import CountVectorizer
from torch import Tensor
from torch.utils.data import Dataset

from pcgd.errors import UserError, require, require_choice
from pcgd.store.files import typed_path

_TEST_EVERY = 10
_SUFFIXES = ("", ".txt", ".text", ".md", ".rst")
_WORD_PARTS = "LM"  # letters and their marks: `\w` would cut a Hindi word at each vowel


class WordCounts(Dataset[tuple[Tensor, int]]):
    """Each file is a document: the counts of the `vocabulary` commonest words of the training files, as one image row.

    The splits are the folders `train` and `test`. Without those, every tenth file is for testing.
    """

    def __init__(self, path: str, split: str, vocabulary: int = 2000, encoding: str = "utf-8") -> None:
        require_choice("split", split, ("train", "test"))
        require(type(vocabulary) is int and vocabulary > 1, "vocabulary", vocabulary, "must be a whole number above 1")
        files = _splits(path)
        counter = CountVectorizer(analyzer=lambda file: _words(_read(file, encoding)), max_features=vocabulary)
        try:
            training = counter.fit_transform(files["train"])
        except ValueError:
            raise UserError(f"the training files in {path} have no words") from None
        counts = training if split == "train" else counter.transform(files["test"])
        self._counts, self.words = counts[counts.getnnz(1) > 0], counter.get_feature_names_out().tolist()
        if not len(self):
            raise UserError(f"the test files in {path} have none of the training files' words")

    def __len__(self) -> int:
        return int(self._counts.shape[0])

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return torch.from_numpy(self._counts[index].toarray()[None]).float(), 0


def _splits(path: str) -> dict[str, list[Path]]:
    folder = typed_path(path)
    require(folder.is_dir(), "dataset.path", path, "must be a folder of text files")
    if all((folder / name).is_dir() for name in ("train", "test")):
        splits = {name: _documents(folder / name) for name in ("train", "test")}
    else:
        train = _documents(folder)
        splits = {"train": train, "test": train[::_TEST_EVERY]}
        del train[::_TEST_EVERY]
    rule = f"needs text files for training and for testing: {', '.join(_SUFFIXES[1:])}, or with no suffix"
    require(all(splits.values()), "dataset.path", path, rule)
    return splits


def _documents(folder: Path) -> list[Path]:
    places = sorted(file.relative_to(folder).parts for file in folder.rglob("*") if file.suffix.lower() in _SUFFIXES)
    shown = (folder.joinpath(*parts) for parts in places if not any(part.startswith(".") for part in parts))
    return list(filter(Path.is_file, shown))


def _read(file: Path, encoding: str) -> str:
    try:
        return file.read_text(encoding)
    except UnicodeError as error:
        raise UserError(f"{file} is not {encoding} text ({error}): set dataset.train.encoding") from None


def _words(text: str) -> list[str]:
    text = unicodedata.normalize("NFKC", text).casefold()
    gaps = {ord(sign): " " for sign in set(text) if unicodedata.category(sign)[0] not in _WORD_PARTS}
    return text.translate(gaps).split()
