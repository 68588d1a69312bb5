"""A paper's claims as data, and the copy of them that stays with an experiment's curves."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pcgd.errors import require, require_choice
from pcgd.store.files import from_json, to_json, write_text

FORMAT = 1
PAPER = "claims.json"
ABSOLUTE = ("final", "best", "iterations")  # these measures need the paper's own data
RELATIVE = ("ratio", "lead", "rise", "parting", "margin", "speed_up")


@dataclass(frozen=True)
class Claim:
    claim: str
    measure: str
    method: str
    paper: float
    tolerance: float
    side: str = "about"  # or at_most, at_least: doing better than the paper is no failure
    against: list[str] = field(default_factory=list)
    at: float | None = None  # a level for `iterations`, and the last iteration for `parting` and `margin`

    def __post_init__(self) -> None:
        require_choice("measure", self.measure, (*ABSOLUTE, *RELATIVE))
        require_choice("side", self.side, ("about", "at_most", "at_least"))
        require(self.tolerance > 0, "tolerance", self.tolerance, "must be positive")
        if self.measure in RELATIVE:
            fits = len(self.against) == 1 or (self.measure == "margin" and bool(self.against))
            require(fits, "against", self.against, "must name the method to compare with")


@dataclass(frozen=True)
class Paper:
    source: str
    recipe: str  # the experiment that the claims are about
    claims: list[Claim]
    departures: list[str] = field(default_factory=list)  # how these runs differ from that experiment


def write_paper(folder: Path, paper: Paper | None) -> None:
    if paper:
        write_text(folder / PAPER, to_json(paper, FORMAT, indent=2))
    else:
        (folder / PAPER).unlink(missing_ok=True)


def read_paper(folder: Path) -> Paper | None:
    def paper(claims: list[dict[str, Any]], **rest: Any) -> Paper:
        return Paper(claims=[Claim(**own) for own in claims], **rest)

    path = folder / PAPER
    return from_json(paper, path.read_bytes(), FORMAT, path) if path.exists() else None
