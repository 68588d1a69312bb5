"""Iterations to a level of accuracy, paired by seed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

type Floats = NDArray[np.float64]
_SLACK = 1e-6  # 74.31 - 0.5 is not 73.81 in binary


@dataclass(frozen=True)
class Curve:
    iterations: NDArray[np.int64]
    accuracy: Floats  # NaN once the run has diverged

    @property
    def best(self) -> Floats:
        return np.maximum.accumulate(np.nan_to_num(self.accuracy, nan=0.0))

    @property
    def diverged(self) -> bool:
        return bool(np.isnan(self.accuracy[-1]))

    def iterations_to(self, levels: ArrayLike) -> Floats:
        """The first test at or above each level; infinite where there is none."""
        return np.append(self.iterations, np.inf)[np.searchsorted(self.best, np.asarray(levels) - _SLACK)]


class Cell(NamedTuple):
    """Medians over seeds. A run that never reaches the level counts as infinitely slow."""

    iterations: float
    ratio: float  # percent of the baseline's iterations
    is_upper_bound: bool  # the median rests on seeds whose baseline never reached the level
    reached: int
    seeds: int


@dataclass(frozen=True)
class Comparison:
    curves: dict[str, dict[int, Curve]]  # by method, then seed

    @classmethod
    def of(cls, table: pd.DataFrame, order: Sequence[str] = ()) -> Self:
        curves: dict[Any, dict[Any, Curve]] = {method: {} for method in [*order, *table["method"].unique()]}
        for (method, seed), rows in table.sort_values("iteration").groupby(["method", "seed"]):
            curves[method][seed] = Curve(rows["iteration"].to_numpy(), rows["accuracy"].to_numpy())
        return cls({method: seeds for method, seeds in curves.items() if seeds})

    @property
    def baseline(self) -> str:
        return "sgd" if "sgd" in self.curves else next(iter(self.curves))

    def baseline_bests(self) -> dict[int, float]:
        return {seed: float(curve.best[-1]) for seed, curve in self.curves[self.baseline].items()}

    def paired_seeds(self, method: str) -> list[int]:
        return [seed for seed in self.curves[self.baseline] if seed in self.curves[method]]

    def ratios(self, method: str, seed: int, levels: ArrayLike) -> tuple[Floats, Floats]:
        """Lower and upper bounds in percent. They differ only where the method reached a level and the baseline not."""
        baseline = self.curves[self.baseline]
        own, theirs = self.curves[method][seed].iterations_to(levels), baseline[seed].iterations_to(levels)
        budget = max(curve.iterations[-1] for curve in baseline.values())

        def percent(of: Floats) -> Floats:
            with np.errstate(divide="ignore", invalid="ignore"):
                return np.where(np.isinf(own), np.inf, np.where(own == of, 100, 100 * own / of))

        return percent(theirs), percent(np.minimum(theirs, budget))

    def cell(self, method: str, levels: dict[int, float]) -> Cell:
        """`levels` holds each seed's own level."""
        seeds = self.paired_seeds(method)
        if not seeds:
            return Cell(np.nan, np.nan, False, 0, 0)
        iterations = np.array([self.curves[method][seed].iterations_to(levels[seed]) for seed in seeds])
        low, high = np.median([self.ratios(method, seed, levels[seed]) for seed in seeds], axis=0).tolist()
        return Cell(float(np.median(iterations)), high, low < high, int(np.isfinite(iterations).sum()), len(seeds))

    def best_by_seed(self, method: str) -> tuple[NDArray[np.int64], Floats]:
        """The tested iterations and each seed's best so far at them. A run that ended early keeps its best."""
        curves = self.curves[method].values()
        grid = np.unique(np.concatenate([curve.iterations for curve in curves]))
        return grid, np.array([np.append(0, c.best)[np.searchsorted(c.iterations, grid, "right")] for c in curves])
