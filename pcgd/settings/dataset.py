"""The settings of a dataset."""

from dataclasses import dataclass
from typing import Any

from pcgd.errors import require, require_choice

MAX_SIDE = 4096  # pixels, of an image as a net sees it
_BY_NAME = ("svhn", "svhn_extra", "cifar10", "cifar100", "mnist", "fashion_mnist", "digits")
_OWN = ("folders", "npz")


@dataclass(frozen=True)
class DataSource:
    name: str
    source: str
    path: str | None = None
    note: str | None = None
    reshuffle: bool = False
    size: Any = None  # a side, or [height, width]: OmegaConf has no such union
    validation: float | None = None
    normalise: bool = False
    crop: int = 0
    flip: bool = False

    def __post_init__(self) -> None:
        require_choice("source", self.source, _BY_NAME + _OWN)
        needed = self.source in _OWN
        require(self.path != "" and (self.path is not None or not needed), "path", self.path, "must name the data")
        if (sides := self.height_and_width) is not None:
            fits = len(sides) == 2 and all(type(side) is int and 0 < side <= MAX_SIDE for side in sides)
            require(fits, "size", self.size, f"must be a side or [height,width], from 1 to {MAX_SIDE} pixels")
        held = self.validation or 0
        rule = "must be a share below 1 or a whole number of images"
        require(0 <= held < 1 or (held > 0 and held.is_integer()), "validation", self.validation, rule)
        require(self.crop >= 0, "crop", self.crop, "must not be negative")

    @property
    def height_and_width(self) -> tuple[int, ...] | None:
        if self.size is None:
            return None
        return tuple(self.size) if isinstance(self.size, list) else (self.size, self.size)

    @property
    def contents(self) -> tuple[object, ...]:
        """Settings that agree in this load the same images."""
        return self.source, self.path, self.height_and_width, self.validation or None, self.normalise
