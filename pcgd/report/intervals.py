"""A method's work to a level over a reference's, paired by seed, with an interval that counts every run."""

import math
from collections.abc import Mapping
from statistics import median
from typing import NamedTuple

import numpy as np
from scipy.stats import quantile_test

from pcgd.report.comparison import Curve, Runs

CONFIDENCE = 0.9


class Ratio(NamedTuple):
    """The median over seeds, in which a run that never reaches the level is infinitely slow.

    Where the reference never does, a seed's ratio is only bounded, and so the median lies from `least` to `most`.
    The interval takes the less favourable bound at each end. With too few seeds it is 0 to infinity.
    """

    least: float
    most: float
    low: float
    high: float
    reached: int
    seeds: int

    def __str__(self) -> str:
        if math.isinf(self.low):
            return "never"
        if self.least == self.most:
            middle = _shown(self.most)
        else:
            middle = "undecided" if math.isinf(self.most) else f"at most {self.most:.2f}"
        return f"{middle} ({_shown(self.low)} to {_shown(self.high)})"


def work_to(curve: Curve, level: float) -> float:
    """The gradient evaluations at the first test whose score is at or above `level`; infinite where there is none."""
    reached = (curve.best >= level) | np.isclose(curve.best, level, rtol=1e-7, atol=0)  # 74.31 - 0.5 is not 73.81
    return float(curve.evaluations[reached][0]) if reached.any() and math.isfinite(level) else math.inf


def paired_ratio(own: Runs, reference: Runs, levels: Mapping[int, float]) -> Ratio:
    """`levels` holds each seed's own level. The interval is a pair of order statistics, so it assumes no shape."""
    lower, upper = zip(*(_bounds(own[seed], reference[seed], level) for seed, level in levels.items()), strict=True)
    low = quantile_test(lower).confidence_interval(CONFIDENCE).low
    high = quantile_test(upper).confidence_interval(CONFIDENCE).high
    reached = sum(math.isfinite(work_to(own[seed], level)) for seed, level in levels.items())
    ends = 0.0 if math.isnan(low) else float(low), math.inf if math.isnan(high) else float(high)
    return Ratio(median(lower), median(upper), *ends, reached, len(levels))


def _bounds(own: Curve, reference: Curve, level: float) -> tuple[float, float]:
    ours, theirs = work_to(own, level), work_to(reference, level)
    if math.isinf(theirs):
        return 0.0, _over(ours, float(reference.evaluations[-1]))
    return (_over(ours, theirs),) * 2


def _over(ours: float, theirs: float) -> float:
    """Both may be zero, at a level that the initial weights reach."""
    return 1.0 if ours == theirs else ours / theirs if theirs else math.inf


def _shown(ratio: float) -> str:
    return "never" if math.isinf(ratio) else f"{ratio:.2f}"
