"""Comparisons in time, of runs that were each timed alone."""

import math
from dataclasses import replace
from typing import Any

from pcgd.report.comparison import Comparison, Curve, Floats, Runs
from pcgd.store.views import Metric

_TICK = 1e-3  # seconds, in the saved curves


def seconds(curve: Curve) -> Floats:
    """A run's first steps load kernels and record graphs, so up to its first test it is charged its later pace."""
    measured, trained = curve.columns["seconds"], curve.iterations > 0
    if trained.sum() < 2:
        return measured
    (first, last), (begun, ended) = (own[trained][[0, -1]] for own in (curve.iterations, measured))
    return measured - trained * (begun - first * (ended - begun) / (last - first))


def pace(runs: Runs) -> float:
    """Seconds an iteration."""
    total = sum(float(seconds(curve)[-1]) for curve in runs.values())
    return max(total, _TICK) / max(sum(int(curve.iterations[-1]) for curve in runs.values()), 1)


def in_time(comparison: Comparison) -> Comparison:
    """Its work is time, in units of one iteration of the baseline. That stands where gradient evaluations would."""
    unit = pace(comparison.curves[comparison.baseline])

    def timed(curve: Curve) -> Curve:
        times: Any = seconds(curve) / unit
        return replace(curve, evaluations=times)

    curves = {method: {seed: timed(own) for seed, own in runs.items()} for method, runs in comparison.curves.items()}
    return Comparison(curves, comparison.metric, in_evaluations=True)


def percent_of_time(own: Curve, other: Curve, metric: Metric) -> float:
    """This run's time to the other's best, in percent of the other's. It is infinite if this one never gets there."""
    pair = in_time(Comparison({"other": {0: other}, "own": {0: own}}, metric, False))
    return float(pair.ratios("own", 0, other.best[-1])[1])


def as_speed_up(percent: float) -> float:
    return 100 / percent if percent else math.inf
