"""Images in `train/<class>/` and `test/<class>/`."""

import unicodedata
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from pcgd.data.images import Decoded
from pcgd.data.sources import Source
from pcgd.errors import UserError

_NOT_PICTURES = {".h5", ".hdf", ".pdf", ".ps", ".eps", ".mpg", ".mpeg"}  # Pillow lists these too


class ClassFolders(Source):
    """Classes are numbered in the order of their names."""

    def __init__(self, root: Path) -> None:
        train, test = _classes(root / "train"), _classes(root / "test")
        if len(train) < 2:
            raise UserError(f"{root / 'train'} needs a folder of images for each of at least two classes")
        for name, files in test.items():
            if name not in train:
                raise UserError(f"{root / 'test' / name} holds {len(files)} images of a class that train/ lacks")
        self.classes = len(train)
        self._splits = [
            [(file, label) for label, name in enumerate(train) for file in split.get(name, [])]
            for split in (train, test)
        ]
        self.files = [file for split in self._splits for file, _ in split]

    def origin(self) -> str:
        return "class folders"

    def decode(self) -> tuple[Decoded, Decoded]:
        first = _read(self.files[0])
        pixels = np.empty((len(self.files), *first.shape[:2], 3), np.uint8)
        for index, file in enumerate(self.files):
            picture = _read(file)
            if picture.shape[:2] != first.shape[:2]:
                raise UserError(f"{file} is {_size(picture)}, but {self.files[0]} is {_size(first)}: sizes must match")
            pixels[index] = picture
        if all((picture == picture[..., :1]).all() for picture in pixels):
            pixels = np.ascontiguousarray(pixels[..., :1])
        labels = np.array([label for split in self._splits for _, label in split], np.int64)
        count = len(self._splits[0])
        return Decoded(pixels[:count], labels[:count]), Decoded(pixels[count:], labels[count:])


def _classes(split: Path) -> dict[str, list[Path]]:
    if not split.is_dir():
        raise UserError(f"{split} is missing: class folders go in both train/ and test/")
    suffixes = Image.registered_extensions().keys() - _NOT_PICTURES
    classes = {}
    for folder in filter(Path.is_dir, _entries(split)):
        classes[_name(folder)] = _pictures(folder, suffixes)
        if not classes[_name(folder)]:
            raise UserError(f"{folder} holds no images")
    if not classes:
        raise UserError(f"{split} holds no class folders")
    return classes


def _pictures(folder: Path, suffixes: set[str]) -> list[Path]:
    found = []
    for entry in _entries(folder):
        if entry.suffix.lower() in suffixes:
            found.append(entry)
        elif entry.is_dir():
            found += _pictures(entry, suffixes)
    return found


def _entries(folder: Path) -> list[Path]:
    return sorted((entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX"))), key=_name)


def _name(path: Path) -> str:
    """macOS spells accents in file names differently from other systems."""
    return unicodedata.normalize("NFC", path.name)


def _read(file: Path) -> NDArray[np.uint8]:
    """The picture as a viewer shows it: upright, in 8 bits, on white."""
    try:
        with Image.open(file) as picture:
            ImageOps.exif_transpose(picture, in_place=True)
            if picture.mode == "F":
                raise ValueError("floating-point pixels have no fixed range")
            if picture.mode.startswith("I"):  # Pillow would clip these to 255
                return (np.asarray(picture).clip(0, 65535) >> 8).astype(np.uint8)[..., None]
            if picture.has_transparency_data:
                white = Image.new("RGBA", picture.size, "white")
                return np.asarray(Image.alpha_composite(white, picture.convert("RGBA")))[..., :3]
            return np.asarray(picture.convert("RGB"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UserError(f"{file} is not a readable image: {error}") from None


def _size(picture: NDArray[np.uint8]) -> str:
    return f"{picture.shape[1]}x{picture.shape[0]}"
