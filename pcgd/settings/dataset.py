"""The settings of a dataset."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from pcgd.errors import require, require_choice
from pcgd.settings.targets import Target
from pcgd.settings.typed import keys, require_known, section, typed

MAX_SIDE = 4096  # pixels, of an image as a net sees it
_BY_NAME = ("svhn", "svhn_extra", "cifar10", "cifar100", "mnist", "fashion_mnist", "digits", "silhouettes")
_OWN = ("folders", "npz")
_DATASETS = "torch"


class Resizing(NamedTuple):
    sides: tuple[int, ...]  # height and width
    keep_aspect: bool = False


def _sides(size: Any) -> tuple[int, ...] | None:
    if size is None:
        return None
    return tuple(size) if isinstance(size, list) else (size, size)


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
    keep_aspect: bool = False
    stream: bool = False
    window: Any = None  # like `size`
    colour_noise: float = 0
    ten_crop: bool = False
    binarize: bool = False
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
        for key in (
            "size",
            "normalise",
            "crop",
            "flip",
            "keep_aspect",
            "stream",
            "window",
            "colour_noise",
            "ten_crop",
            "binarize",
        ):
            require(not values.get(key), f"dataset.{key}", values.get(key), "a torch Dataset does that itself")
        return replace(settings, targets=targets)

    def __post_init__(self) -> None:
        require_choice("source", self.source, (*_BY_NAME, *_OWN, _DATASETS))
        needed = self.source in _OWN
        require(self.path != "" and (self.path is not None or not needed), "path", self.path, "must name the data")
        for key, size in ("size", self.size), ("window", self.window):
            if (sides := _sides(size)) is not None:
                fits = len(sides) == 2 and all(type(side) is int and 0 < side <= MAX_SIDE for side in sides)
                require(fits, key, size, f"must be a side or [height,width], from 1 to {MAX_SIDE} pixels")
        require(bool(self.size) or not self.keep_aspect, "keep_aspect", True, "has no effect without dataset.size")
        require(bool(self.window) or not self.ten_crop, "ten_crop", True, "needs dataset.window, the size of the crops")
        require(bool(self.path) or not self.stream, "stream", True, "needs class folders in dataset.path")
        require(self.colour_noise >= 0, "colour_noise", self.colour_noise, "must not be negative")
        for key in ("normalise", "stream", "colour_noise"):
            require(not (self.binarize and getattr(self, key)), key, getattr(self, key), "must be off with binarize")
        held = self.validation or 0
        rule = "must be a share below 1 or a whole number of images"
        require(0 <= held < 1 or (held > 0 and held.is_integer()), "validation", self.validation, rule)
        require(self.crop >= 0, "crop", self.crop, "must not be negative")

    @property
    def height_and_width(self) -> tuple[int, ...] | None:
        return _sides(self.size)

    @property
    def resizing(self) -> Resizing | None:
        return Resizing(sides, self.keep_aspect) if (sides := _sides(self.size)) else None

    @property
    def window_sides(self) -> tuple[int, ...] | None:
        return _sides(self.window)

    @property
    def contents(self) -> tuple[object, ...]:
        """Settings that agree in this load the same images."""
        return (
            self.source,
            self.path,
            self.resizing,
            self.stream,
            self.window_sides,
            self.colour_noise,
            self.ten_crop,
            self.binarize,
            self.validation or None,
            self.normalise,
            repr(self.targets),
        )
