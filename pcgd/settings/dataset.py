"""The settings of a dataset."""

from dataclasses import dataclass, replace
from typing import Any, Self

from pcgd.errors import require, require_choice
from pcgd.settings.targets import Target
from pcgd.settings.typed import keys, require_known, section, typed

MAX_SIDE = 4096  # pixels, of an image as a net sees it
_BY_NAME = ("svhn", "svhn_extra", "cifar10", "cifar100", "mnist", "fashion_mnist", "digits")
_OWN = ("folders", "npz")
_DATASETS = "torch"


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
    targets: Any = None  # each split's Target, where the source is the user's torch Datasets

    @classmethod
    def parse(cls, values: object) -> Self:
        values = section("dataset", values)
        require_known(values, [*(set(keys(cls)) - {"targets"}), "train", "test"], "dataset.")
        if not ("train" in values or "test" in values or values.get("source") == _DATASETS):
            return typed(cls, values, "dataset")
        splits = ["train", "test", *["validation"] * isinstance(values.get("validation"), dict)]
        targets = {split: Target.parse(values.pop(split, None), f"dataset.{split}") for split in splits}
        settings = typed(cls, {"name": "Data", "source": _DATASETS} | values, "dataset")
        require(
            settings.source == _DATASETS, "dataset.source", settings.source, f"must be {_DATASETS} with train and test"
        )
        for key in ("size", "normalise", "crop", "flip"):
            require(not values.get(key), f"dataset.{key}", values.get(key), "a torch Dataset does that itself")
        return replace(settings, targets=targets)

    def __post_init__(self) -> None:
        require_choice("source", self.source, (*_BY_NAME, *_OWN, _DATASETS))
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
        return (
            self.source,
            self.path,
            self.height_and_width,
            self.validation or None,
            self.normalise,
            repr(self.targets),
        )
