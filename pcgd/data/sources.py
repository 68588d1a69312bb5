"""What every kind of data provides."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcgd.errors import UserError, first_line

PIECE_BYTES = 2**22
# What people call their splits, in order of preference. Where nothing is called test, as in ImageNet, val stands in.
SPLIT_NAMES = {"train": ("train", "training"), "test": ("test", "testing", "val", "valid", "validation")}


class Piece(NamedTuple):
    """The next images of a split: (image, row, column, channel) bytes, and labels from 0."""

    split: str
    pixels: NDArray[np.uint8]
    labels: NDArray[np.int64]


class Source(ABC):
    files: Sequence[Path | str] = ()  # all that `decode` reads; a change in any of them outdates the cache
    classes: int
    count = 0  # of all the images, where it is known before they are decoded
    unused: Sequence[str] = ()  # what lies among the data and is left out, for the user to hear of
    may_be_grey = False  # whether one channel is to be kept if all three always agree

    @abstractmethod
    def decode(self) -> Iterator[Piece]:
        """The `train` and `test` splits."""

    @abstractmethod
    def origin(self) -> str:
        """A few words for captions."""


def spans(count: int, shape: Sequence[int]) -> Iterator[slice]:
    """Cut `count` images of this shape into pieces of a bounded size."""
    step = max(1, PIECE_BYTES // math.prod(shape))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


@contextmanager
def reading(file: Path | str, expected: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # damaged bytes can make a parser raise nearly anything
        raise UserError(f"{file} cannot be read as {expected}: {type(error).__name__}: {first_line(error)}") from None
