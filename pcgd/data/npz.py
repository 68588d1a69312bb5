"""Images and labels that `numpy.savez` wrote. Nothing in the file is unpickled."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from pcgd.data.pictures import MAX_FILE_PIXELS, require_within_limit
from pcgd.data.sources import SPLIT_NAMES, Piece, Source, reading, spans
from pcgd.errors import UserError

_IMAGES, _LABELS = r"x|images?|imgs?|data|inputs?", r"y|labels?|targets?"
_MAX_CHANNELS = 4
_ROUNDING = 1e-3
_DIMMEST = 16  # floats that end between 1 and this would not survive rounding to whole numbers


class Npz(Source):
    def __init__(self, file: Path, size: Sequence[int] | None) -> None:
        with reading(file, "an .npz file"), ZipFile(file) as archive:
            keys = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
        pairs = {split: _pair(file, keys, names) for split, names in SPLIT_NAMES.items()}
        self._images = {split: _Array(file, images) for split, (images, _) in pairs.items()}
        train, test = self._images.values()
        shape = train.image_shape()
        if test.image_shape() != shape:
            raise UserError(f"{test} has the shape {test.shape}, but {train.key} has {train.shape}")
        if shape[0] * shape[1] > MAX_FILE_PIXELS:
            raise UserError(f"{train} has images of more than {MAX_FILE_PIXELS:,} pixels")
        if size is None:
            require_within_limit(f"Each image of {train}", *shape[:2])
        labels = [_Array(file, key) for _, key in pairs.values()]
        self.classes, self._labels = _numbered(labels, [train, test])
        self.files, self.count = [file], train.shape[0] + test.shape[0]
        self.unused = [key for key in keys if all(key not in pair for pair in pairs.values())]

    def origin(self) -> str:
        key = self._images["test"].key
        return "NumPy arrays" if "test" in key.lower() else f"NumPy arrays, tested on {key}"

    def decode(self) -> Iterator[Piece]:
        train, test = self._images.values()
        if (white := _white(train)) != (other := _white(test)):
            raise UserError(f"{train} has values from 0 to {white}, but {test.key} from 0 to {other}")
        for (split, images), labels in zip(self._images.items(), self._labels, strict=True):
            for span, values in images.pieces():
                yield Piece(split, _bytes(images.channels_last(values), white), labels[span])


class _Array:
    """One array of the file. `numpy.load` reads an array whole; this reads it in pieces."""

    def __init__(self, file: Path, key: str) -> None:
        self.file, self.key = file, key
        with self._opened():
            if self.dtype.hasobject:
                raise UserError(f"{self} holds pickled objects, which could run code: save an array of one shape")
            if not self.shape or 0 in self.shape:
                raise UserError(f"{self} is empty: its shape is {self.shape}")

    def __str__(self) -> str:
        return f"{self.key} in {self.file}"

    def whole(self) -> NDArray[Any]:
        with self._opened() as stream:
            return np.frombuffer(stream.read(), self.dtype).reshape(self.shape, order="F" if self._by_column else "C")

    def pieces(self) -> Iterator[tuple[slice, NDArray[Any]]]:
        count, *rest = self.shape
        if self._by_column:  # each image is scattered over the whole array
            whole = self.whole()
            yield from ((span, whole[span]) for span in spans(count, rest))
            return
        with self._opened() as stream:
            for span in spans(count, rest):
                length = span.stop - span.start
                content = stream.read(length * math.prod(rest) * self.dtype.itemsize)
                yield span, np.frombuffer(content, self.dtype).reshape(length, *rest)

    def image_shape(self) -> tuple[int, ...]:
        return self.channels_last(np.empty((0, *self.shape[1:]), np.uint8)).shape[1:]

    def channels_last(self, images: NDArray[Any]) -> NDArray[Any]:
        match images.shape[1:]:
            case (area,) if math.isqrt(area) ** 2 == area:
                return images.reshape(len(images), math.isqrt(area), math.isqrt(area), 1)
            case (_, _):
                return images[..., None]
            case (_, _, channels) if channels <= _MAX_CHANNELS:
                return images
            case (channels, _, _) if channels <= _MAX_CHANNELS:
                return images.transpose(0, 2, 3, 1)
        layouts = f"(N, H, W), (N, H, W, C) or (N, C, H, W), with C at most {_MAX_CHANNELS}"
        raise UserError(f"{self} has the shape {self.shape}: expected {layouts}")

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        with (
            reading(self.file, f"an .npz file with {self.key}"),
            ZipFile(self.file) as archive,
            archive.open(f"{self.key}.npy") as stream,
        ):
            header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
            self.shape, self._by_column, self.dtype = header(stream)
            yield stream


def _pair(file: Path, keys: list[str], split_names: Sequence[str]) -> tuple[str, str]:
    """The keys of a split's images and labels, such as x_train, trainX or train_images."""
    for name in split_names:
        images, labels = (
            [key for key in keys if re.fullmatch(rf"{name}[-_ ]?({role})|({role})[-_ ]?{name}", key, re.IGNORECASE)]
            for role in (_IMAGES, _LABELS)
        )
        for rivals in images, labels:
            if len(rivals) > 1:
                raise UserError(f"{file} has {' and '.join(rivals)}: keep one of them")
        if images and labels:
            return images[0], labels[0]
    raise UserError(f"{file} needs x_train, y_train, x_test and y_test, and has {', '.join(keys) or 'no arrays'}")


def _numbered(arrays: list[_Array], images: list[_Array]) -> tuple[int, list[NDArray[np.int64]]]:
    """The number of classes, and the training and test labels from 0."""
    train, test = (_labels(array, own) for array, own in zip(arrays, images, strict=True))
    known = np.unique(train)
    if len(known) < 2:
        raise UserError(f"{arrays[0]} needs at least two classes, and has only {known[0]}")
    if known.dtype.kind != "U":
        expected = np.arange(len(known)) + (known[0] == 1)
        if len(strays := np.setdiff1d(known, expected)):
            gap = np.setdiff1d(expected, known)[0]
            raise UserError(f"{arrays[0]} has the label {strays[0]} but no {gap}: number the classes from 0 or 1")
    numbers = {label: number for number, label in enumerate(known.tolist())}
    try:
        return len(known), [np.array([numbers[label] for label in own.tolist()], np.int64) for own in (train, test)]
    except KeyError as error:
        raise UserError(f"{arrays[1]} has the label {error}, which {arrays[0].key} lacks") from None


def _labels(array: _Array, images: _Array) -> NDArray[Any]:
    count = images.shape[0]
    if array.dtype.kind in "buifSU":
        if array.shape in {(count,), (count, 1), (1, count)}:
            labels = array.whole().ravel()
            return np.strings.decode(labels, errors="replace") if labels.dtype.kind == "S" else labels
        if array.shape[:-1] == (count,):
            rows = array.whole()
            if np.isin(rows, (0, 1)).all() and (rows.sum(1) == 1).all():
                return rows.argmax(1)
    expected = f"a label or a one-hot row for each of the {count:,} images of {images.key}"
    raise UserError(f"{array} is {array.dtype} of shape {array.shape}: expected {expected}")


def _white(images: _Array) -> int:
    """The value that stands for full brightness."""
    kind = images.dtype.kind
    if kind not in "buif":
        raise UserError(f"{images} holds {images.dtype}, not pixels")
    if images.dtype == np.uint8:
        return 255
    ends = np.array([(values.min(), values.max()) for _, values in images.pieces()], float)
    low, high = ends.min(), ends.max()
    if low >= -_ROUNDING:
        if kind in "bf" and high <= 1 + _ROUNDING:
            return 1
        if high <= 255 + _ROUNDING and (kind != "f" or high >= _DIMMEST):
            return 255
        if kind == "u" and images.dtype.itemsize == 2:
            return 65535
    advice = "save them from 0 to 255 or from 0.0 to 1.0; dataset.normalise=true standardises them"
    raise UserError(f"{images} has values from {low:g} to {high:g}: {advice}")


def _bytes(values: NDArray[Any], white: int) -> NDArray[np.uint8]:
    if white == 65535:
        values = values >> 8  # as for a 16-bit image file
    elif white == 1 or values.dtype.kind == "f":
        values = np.rint(values.astype(np.float32) * (255 / white))
    return values.astype(np.uint8, copy=False)
