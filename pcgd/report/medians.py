"""A median over seeds, with an interval that assumes no distribution and lets any value be infinite."""

import math
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

CONFIDENCE = 90  # percent
FEWEST_SEEDS = 5  # with four, even the lowest and the highest miss the median one time in eight


class Median(NamedTuple):
    """Where seeds' values are only bounded, so is the median: it lies from `least` to `most`."""

    least: float
    most: float
    low: float  # of the interval; NaN with too few seeds
    high: float

    @classmethod
    def of(cls, lower: ArrayLike, upper: ArrayLike | None = None) -> Self:
        """The interval is a pair of order statistics, each from the bounds that make it wider."""
        lower, upper = np.sort(lower), np.sort(lower if upper is None else upper)
        rank = _rank(len(lower))
        ends = (float(lower[rank - 1]), float(upper[-rank])) if rank else (math.nan, math.nan)
        with np.errstate(invalid="ignore"):  # midway between two opposite infinities
            return cls(float(np.median(lower)), float(np.median(upper)), *ends)

    @property
    def has_interval(self) -> bool:
        return not math.isnan(self.low)

    def side(self, of: float) -> int:
        """1 if the whole interval is above `of`, -1 if it is below, and otherwise 0."""
        return (self.low > of) - (self.high < of)


def _rank(seeds: int) -> int:
    """The largest k for which the kth lowest value is rarely enough above the median: a tail of tosses of a coin."""
    ways = accumulate(range(seeds // 2), lambda last, k: last * (seeds - k) // (k + 1), initial=1)
    allowed = (100 - CONFIDENCE) * 2**seeds
    return sum(200 * tail <= allowed for tail in accumulate(ways))
