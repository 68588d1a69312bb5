"""What a claim's number is, in the metric's own units."""

import math

import numpy as np

from pcgd.report.comparison import Comparison, Curve, Floats
from pcgd.report.medians import Median
from pcgd.report.timing import as_speed_up, percent_of_time
from pcgd.store.paper import Claim


def measure(claim: Claim, comparison: Comparison, seeds: list[int]) -> Median:
    median = Median.of(*zip(*(_bounds(claim, comparison, seed) for seed in seeds), strict=True))
    if claim.measure != "speed_up":
        return median
    # As in every table, a speed-up is the inverse of the median time.
    return Median(*map(as_speed_up, (median.most, median.least, median.high, median.low)))


def _bounds(claim: Claim, comparison: Comparison, seed: int) -> tuple[float, float]:
    own, *others = (comparison.curves[method][seed] for method in [claim.method, *claim.against])
    sign, counted = comparison.metric.sign, comparison.in_each_unit()[-1]  # papers count iterations
    match claim.measure:
        case "final":
            value = sign * own.final
        case "best":
            value = sign * own.best[-1]
        case "iterations":
            value = float(counted.work_to(own, own.best[-1] if claim.at is None else sign * claim.at))
        case "ratio":
            pair = Comparison({"against": {seed: others[0]}, "own": {seed: own}}, comparison.metric, False)
            lower, upper = pair.ratios("own", seed, comparison.curves[comparison.baseline][seed].best[-1])
            return float(lower), float(upper)
        case "speed_up":
            value = percent_of_time(own, others[0], comparison.metric)
        case "lead":
            value = np.fmax.reduce(_leads(own, others[0], None)[1])  # neither may have a score at first
        case "rise":
            with np.errstate(divide="ignore", invalid="ignore"):
                value = _steepest(own) / _steepest(others[0])
        case "parting":
            iterations, leads = _leads(own, others[0], claim.at)
            value = iterations[leads <= 0].max(initial=0) if leads[-1] > 0 else math.inf
        case _:
            value = min(_leads(own, other, claim.at)[1][-1] for other in others)
    return (-math.inf, math.inf) if math.isnan(value) else (float(value), float(value))


def _leads(own: Curve, other: Curve, until: float | None) -> tuple[Floats, Floats]:
    """At each test of either run, by how much the first's best so far is ahead. One that ended early keeps its best."""
    grid = np.union1d(own.iterations, other.iterations)
    grid = grid[grid <= max(math.inf if until is None else until, grid[0])]
    with np.errstate(invalid="ignore"):
        return grid.astype(float), own.best_at(grid) - other.best_at(grid)


def _steepest(curve: Curve) -> np.float64:
    scored = np.isfinite(curve.best)
    return (np.diff(curve.best[scored]) / np.diff(curve.iterations[scored])).max(initial=0)
