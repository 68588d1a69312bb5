"""A timed experiment's curves, against time in units of one iteration of its baseline."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from pcgd.errors import UserError
from pcgd.report.comparison import Cell, Comparison
from pcgd.store.curves import EVALUATIONS, read_curves
from pcgd.store.views import CURVES, Provenance, read_provenance


@dataclass(frozen=True)
class Timing:
    table: pd.DataFrame  # the curves, in order, with no warm-up in their seconds
    provenance: Provenance

    @classmethod
    def of(cls, folder: Path) -> Self:
        provenance = read_provenance(folder)
        table = read_curves(folder / CURVES, provenance, also=["seconds"])
        if "seconds" not in table or not (table["seconds"] >= 0).all():
            raise UserError(f"{folder / CURVES} must have its seconds in every row, since these runs were timed")
        runs = table.sort_values("iteration").groupby(["method", "seed"])
        return cls(pd.concat(_without_warm_up(run) for _, run in runs), provenance)

    @cached_property
    def in_iterations(self) -> Comparison:
        return replace(Comparison.of(self.table, self.provenance), in_evaluations=False)

    @cached_property
    def in_time(self) -> Comparison:
        """Time stands where its gradient evaluations would."""
        times = self.table.assign(**{EVALUATIONS: self.table["seconds"] / self.unit})
        return replace(Comparison.of(times, self.provenance), in_evaluations=True)

    @property
    def baseline(self) -> str:
        return self.in_iterations.baseline

    @property
    def unit(self) -> float:
        return self.pace(self.baseline)

    @cached_property
    def levels(self) -> dict[int, float]:
        """Each seed's best score under the baseline."""
        return {seed: float(curve.best[-1]) for seed, curve in self.in_iterations.curves[self.baseline].items()}

    def pace(self, method: str) -> float:
        """Seconds an iteration. Curves give seconds to a thousandth, so it is never less than that over all of them."""
        ends = self.table[self.table["method"] == method].groupby("seed").last()
        return max(float(ends["seconds"].sum()), 1e-3) / max(int(ends["iteration"].sum()), 1)

    def to_best(self, method: str) -> tuple[Cell, Cell]:
        """The iterations and the time to the baseline's best."""
        return self.in_iterations.cell(method, self.levels), self.in_time.cell(method, self.levels)

    def speedups(self, method: str) -> dict[int, float]:
        """By seed, the baseline's time to its best over the method's. It is 0 where the method never gets there."""
        seeds = self.in_time.paired_seeds(method)
        return {seed: speedup(float(self.in_time.ratios(method, seed, self.levels[seed])[1])) for seed in seeds}


def speedup(percent: float) -> float:
    return 100 / percent if percent else np.inf


def _without_warm_up(run: pd.DataFrame) -> pd.DataFrame:
    """A run's first steps load kernels and record graphs, so up to its first test it is charged its later pace."""
    trained = run[run["iteration"] > 0]
    if len(trained) < 2:
        return run
    (first, last), (begun, ended) = (trained[name].to_numpy()[[0, -1]] for name in ("iteration", "seconds"))
    excess = begun - first * (ended - begun) / (last - first)
    return run.assign(seconds=run["seconds"] - excess * (run["iteration"] > 0))
