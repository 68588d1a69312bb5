"""The settings of a dataset."""

from dataclasses import dataclass

from pcgd.errors import require, require_choice


@dataclass(frozen=True)
class DataSource:
    name: str
    source: str
    path: str | None = None
    note: str | None = None
    reshuffle: bool = False

    def __post_init__(self) -> None:
        require_choice("source", self.source, ("svhn", "cifar10", "digits", "folders"))
        needed = self.source == "folders"
        require(self.path != "" and (self.path is not None or not needed), "path", self.path, "must name the data")
