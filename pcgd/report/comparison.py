"""The work to reach a level of a metric, paired by seed.

All of it is in scores: a metric's values times its sign, so that higher is better.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from pcgd.report.medians import Median
from pcgd.store.curves import EVALUATIONS, read_curves
from pcgd.store.views import CURVES, Metric, Provenance, read_provenance

type Floats = NDArray[np.float64]
_PERCENT_SLACK = 1e-6  # 74.31 - 0.5 is not 73.81 in binary


@dataclass(frozen=True)
class Curve:
    iterations: NDArray[np.int64]
    evaluations: NDArray[np.int64]
    scores: Floats  # NaN where there is none
    diverged_at: int | None
    columns: dict[str, Floats] = field(default_factory=dict)  # the other metrics, in their own units, and timed seconds

    @cached_property
    def best(self) -> Floats:
        """So far; minus infinity before the first score."""
        return np.maximum.accumulate(np.where(np.isnan(self.scores), -np.inf, self.scores))

    @property
    def diverged(self) -> bool:
        return self.diverged_at is not None

    @property
    def final(self) -> float:
        """Minus infinity where there is none, so that a run that diverged counts as the worst."""
        return -np.inf if np.isnan(self.scores[-1]) else float(self.scores[-1])

    def best_at(self, iterations: ArrayLike) -> Floats:
        return np.append(-np.inf, self.best)[np.searchsorted(self.iterations, iterations, "right")]

    def best_by(self, share: float) -> float:
        """The best within a share of the run, or its first score if that came later."""
        within = np.searchsorted(self.iterations, share * self.iterations[-1], "right") - 1
        return float(self.best[max(int(within), int(np.isfinite(self.best).argmax()))])


type Runs = dict[int, Curve]  # by seed


def evaluations_per_iteration(runs: Runs) -> float:
    iterations = sum(int(curve.iterations[-1]) for curve in runs.values())
    return sum(int(curve.evaluations[-1]) for curve in runs.values()) / iterations if iterations else 1


class Cell(NamedTuple):
    """Medians over seeds. A run that never reaches the level counts as infinitely slow."""

    work: float
    ratio: float  # percent of the baseline's work
    is_upper_bound: bool  # the median rests on seeds whose baseline never reached the level
    reached: int
    seeds: int
    low: float = np.nan  # the ratio's interval
    high: float = np.nan
    verdict: str = ""  # "faster" or "slower", where the seeds show it


@dataclass(frozen=True)
class Comparison:
    curves: dict[str, Runs]  # by method
    metric: Metric
    in_evaluations: bool  # work is counted in gradient evaluations, since they are not the iterations

    @classmethod
    def of(cls, table: pd.DataFrame, provenance: Provenance) -> Self:
        metric = provenance.primary
        curves: dict[Any, dict[Any, Curve]] = {name: {} for name in [*provenance.methods, *table["method"].unique()]}
        exact = {(name, run["seed"]): run["diverged_at"] for name in curves for run in provenance.runs(name)}
        others = [name for name in _columns(provenance) if name != metric.name and name in table]
        for (method, seed), rows in table.sort_values("iteration").groupby(["method", "seed"]):
            iterations, scores = rows["iteration"].to_numpy(), metric.sign * rows[metric.name].to_numpy()
            # A metric may be undefined in a sound run, so a missing value means divergence only without provenance.
            diverged_at = exact.get((method, seed), int(iterations[-1])) if np.isnan(scores[-1]) else None
            columns = {name: rows[name].to_numpy() for name in others}
            curves[method][seed] = Curve(iterations, rows[EVALUATIONS].to_numpy(), scores, diverged_at, columns)
        extra = bool((table[EVALUATIONS] > table["iteration"]).any())
        return cls({method: runs for method, runs in curves.items() if runs}, metric, extra)

    @property
    def baseline(self) -> str:
        return "sgd" if "sgd" in self.curves else next(iter(self.curves))

    @property
    def unit(self) -> str:
        return "gradient evaluations" if self.in_evaluations else "iterations"

    def in_each_unit(self) -> list[Self]:
        """The fair one first."""
        return [self, replace(self, in_evaluations=False)] if self.in_evaluations else [self]

    def paired_seeds(self, method: str) -> list[int]:
        return [seed for seed in self.curves[self.baseline] if seed in self.curves[method]]

    def ratios(self, method: str, seed: int, levels: ArrayLike) -> tuple[Floats, Floats]:
        """Lower and upper bounds in percent. They differ only where the baseline did not reach a level."""
        own, theirs = (self.work_to(self.curves[name][seed], levels) for name in (method, self.baseline))

        def percent(of: Floats) -> Floats:
            with np.errstate(divide="ignore", invalid="ignore"):
                return np.where(np.isinf(own), np.inf, np.where(own == of, 100, 100 * own / of))

        return np.where(np.isinf(theirs), 0, percent(theirs)), percent(np.minimum(theirs, self._budget))

    def cell(self, method: str, level: Callable[[Curve], float]) -> Cell:
        """`level` gives each seed's level from its run of the baseline."""
        seeds = self.paired_seeds(method)
        if not seeds:
            return Cell(np.nan, np.nan, False, 0, 0)
        pairs = [(self.curves[method][seed], self.curves[self.baseline][seed]) for seed in seeds]
        work = np.array([self.work_to(own, level(theirs)) for own, theirs in pairs])
        bounds = [self.ratios(method, seed, level(theirs)) for seed, (_, theirs) in zip(seeds, pairs, strict=True)]
        ratio = Median.of(*np.transpose(bounds))
        # A level that the baseline sets favours it: a copy of it would be called slower. So a verdict also needs
        # the races to a level that both runs set alike.
        races = [[self.work_to(run, max(map(level, pair))) for run in pair] for pair in pairs]
        fair = Median.of([int(own > theirs) - int(own < theirs) for own, theirs in races])
        verdict = {-2: "faster", 2: "slower"}.get(ratio.side(100) + fair.side(0), "")
        is_upper_bound, reached = ratio.least < ratio.most < np.inf, int(np.isfinite(work).sum())
        return Cell(float(np.median(work)), ratio.most, is_upper_bound, reached, len(seeds), *ratio[2:], verdict)

    def final_gain(self, method: str) -> Median | None:
        """The final score less the baseline's. Where both runs diverged, it could be anything."""
        gains = np.array(
            [self.curves[method][s].final - self.curves[self.baseline][s].final for s in self.paired_seeds(method)]
        )
        return Median.of(*(np.where(np.isnan(gains), end, gains) for end in (-np.inf, np.inf))) if len(gains) else None

    def best_by_seed(self, method: str) -> tuple[Floats, Floats]:
        """The work at each test, and each seed's best so far there. A run that ended early keeps its best."""
        curves = self.curves[method].values()
        grid = np.unique(np.concatenate([curve.iterations for curve in curves]))
        best = np.array([curve.best_at(grid) for curve in curves])
        if not self.in_evaluations:
            return grid.astype(float), best
        longest = [curve for curve in curves if curve.iterations[-1] == grid[-1]]
        return np.median([np.interp(grid, c.iterations, c.evaluations) for c in longest], axis=0), best

    def _work(self, curve: Curve) -> NDArray[np.int64]:
        return curve.evaluations if self.in_evaluations else curve.iterations

    def work_to(self, curve: Curve, levels: ArrayLike) -> Floats:
        """At the first test at or above each level; infinite where there is none, or no level."""
        needed = np.asarray(levels, float) - _PERCENT_SLACK * self.metric.in_percent
        needed = np.where(np.isfinite(needed), needed, np.inf)
        return np.append(self._work(curve), np.inf)[np.searchsorted(curve.best, needed)]

    @cached_property
    def _budget(self) -> int:
        return max(self._work(curve)[-1] for curve in self.curves[self.baseline].values())


def read_folder(folder: Path) -> tuple[Comparison, Provenance]:
    provenance = read_provenance(folder)
    return Comparison.of(read_curves(folder / CURVES, provenance, _columns(provenance)), provenance), provenance


def _columns(provenance: Provenance) -> list[str]:
    return [*provenance.metrics, *["seconds"] * provenance.timed]
