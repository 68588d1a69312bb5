"""Timed experiments side by side, and the words that go with them."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from pcgd.report.caption import capital, caption
from pcgd.report.comparison import Cell, Comparison, read_folder
from pcgd.report.timing import in_time, pace
from pcgd.store.paper import Paper, read_paper
from pcgd.store.views import Provenance


@dataclass(frozen=True)
class Panel:
    comparison: Comparison
    provenance: Provenance
    paper: Paper | None

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls(*read_folder(folder), read_paper(folder))

    @property
    def title(self) -> str:
        return capital(f"{self.provenance.net_title} on {self.provenance.data.get('name')}")

    @property
    def baseline(self) -> str:
        """Its label."""
        return self.provenance.label(self.comparison.baseline)

    @cached_property
    def in_units(self) -> tuple[Comparison, Comparison]:
        """In time, and in iterations."""
        return in_time(self.comparison), self.comparison.in_each_unit()[-1]

    def cost(self, method: str) -> float:
        """Of an iteration, in the baseline's."""
        return pace(self.comparison.curves[method]) / pace(self.comparison.curves[self.comparison.baseline])

    def to_best(self, method: str) -> list[Cell]:
        """To the baseline's best, in each of `in_units`."""
        return [own.cell(method, lambda curve: curve.best[-1]) for own in self.in_units]

    def claimed(self, method: str) -> float | None:
        """The paper's speed-up over the baseline."""
        wanted = "speed_up", method, [self.comparison.baseline]
        claims = self.paper.claims if self.paper else []
        return next((own.paper for own in claims if (own.measure, own.method, own.against) == wanted), None)


type Panels = dict[str, Panel]  # by title


def baseline_label(panels: Panels) -> str:
    labels = {panel.baseline for panel in panels.values()}
    return labels.pop() if len(labels) == 1 else "the baseline"


def panels_caption(panels: Panels) -> str:
    """What they all have in common is said once."""
    each = [re.split(r"(?<=\.) ", caption(panel.comparison, panel.provenance)) for panel in panels.values()]
    common = [text for text in each[0] if all(text in own for own in each)]
    apart = [text for own in each for text in own if text not in common]
    return " ".join([*apart, *["In all:"] * bool(apart and common), *common])
