"""What every kind of data on disk provides."""

from abc import ABC, abstractmethod
from pathlib import Path

from pcgd.data.images import Decoded


class Source(ABC):
    files: list[Path]  # all that `decode` reads; a change in any of them outdates the cache
    classes: int

    @abstractmethod
    def decode(self) -> tuple[Decoded, Decoded]:
        """The training and test splits."""

    @abstractmethod
    def origin(self) -> str:
        """A few words for captions."""
