"""What a contest saves, and reads back to draw its page."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

from pcgd.report.comparison import Cell, Comparison, read_folder
from pcgd.report.levels import NEAR_BEST, Level, levels
from pcgd.store.files import from_json, to_json, write_text
from pcgd.store.views import Provenance
from pcgd.tuning.records import TRIALS, read_trials

FORMAT = 1
CONTEST = "contest.json"
VIEWS = ("compare.html", "speedups.*", "tuning.*", "sensitivity.*")


@dataclass(frozen=True)
class Contest:
    command: str
    effort: dict[str, int]
    experiments: dict[str, str]  # each one's folder and name


@dataclass(frozen=True)
class Result:
    name: str
    comparison: Comparison
    provenance: Provenance
    trials: dict[str, pd.DataFrame]  # by method

    @classmethod
    def read(cls, folder: Path, name: str) -> Self:
        comparison, provenance = read_folder(folder)
        return cls(name, comparison, provenance, {own: read_trials(folder / TRIALS, own) for own in comparison.curves})

    @property
    def level(self) -> Level:
        return levels(self.comparison.metric, self.provenance.label(self.comparison.baseline))[NEAR_BEST]

    def cell(self, method: str) -> Cell:
        return self.comparison.cell(method, self.level.of)


def write_contest(out: Path, contest: Contest) -> None:
    write_text(out / CONTEST, to_json(contest, FORMAT, indent=2))


def read_contest(out: Path) -> Contest:
    return from_json(Contest, (out / CONTEST).read_bytes(), FORMAT, out / CONTEST)
