"""Curves through a period's snapshots, which are at x = 1 ... n.

A curve's value is the snapshots' mean plus a multiple of each of a few features. A feature is a weighted sum of the
snapshots, so it is added up as they come, and the multiples are found when the period ends.
"""

__lazy_modules__ = ["torch"]

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

import torch

type Curve = Callable[[Any], list[Any]]  # from x, a number or a tensor of them, to each feature's multiple
type Products = Callable[[], torch.Tensor]  # of each pair of features
_LEAST_DECAY, _MOST_DECAY = 0.999, 0.01


@dataclass(frozen=True)
class Fit(ABC):
    snapshots: int

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of features."""

    @abstractmethod
    def shares(self, x: int) -> list[float]:
        """What snapshot x adds to each feature."""

    @abstractmethod
    def curve(self, products: Products) -> Curve: ...

    @property
    def _places(self) -> range:
        return range(1, self.snapshots + 1)


@dataclass(frozen=True)
class Polynomial(Fit):
    """The features are the least-squares coefficients, but for the constant."""

    degree: int

    @property
    def size(self) -> int:
        return self.degree

    def shares(self, x: int) -> list[float]:
        return self._coefficients[x - 1][1:]

    def curve(self, products: Products) -> Curve:
        means = {power: fmean(self._centred(x) ** power for x in self._places) for power in range(1, self.degree + 1)}
        return lambda x: [self._centred(x) ** power - mean for power, mean in means.items()]

    def share_of_value(self, x: int, length: float) -> float:
        """What snapshot x adds to the value at `length`: its entry of [1, l, ..., l^degree] @ pinv(J)."""
        return sum(c * self._centred(length) ** power for power, c in enumerate(self._coefficients[x - 1]))

    def _centred(self, x: Any) -> Any:
        """Map the snapshots into [-1, 1], which keeps fits of high degree well conditioned."""
        return (2 * x - self.snapshots - 1) / self.snapshots

    @cached_property
    def _coefficients(self) -> list[list[float]]:
        powers = [[self._centred(x) ** power for power in range(self.degree + 1)] for x in self._places]
        return torch.linalg.pinv(torch.tensor(powers, dtype=torch.float64, device="cpu")).T.tolist()


@dataclass(frozen=True)
class Exponential(Fit):
    """a + b * r^x, with a and b for each weight and one r for the net.

    The features are the two differences between the means of three evenly spaced windows of snapshots. On such a
    curve the second is r^spacing times the first, so least squares on the pair gives r.
    """

    size = 2

    def shares(self, x: int) -> list[float]:
        first, second, third = (0 < x - window * self._spacing <= self._width for window in range(3))
        return [(second - first) / self._width, (third - second) / self._width]

    def curve(self, products: Products) -> Curve:
        square, product = products()[0].tolist()
        decay = min(max(product / square, _MOST_DECAY), _LEAST_DECAY) if square > 0 else _MOST_DECAY
        rate = math.pow(decay, 1 / self._spacing)
        mean = fmean(rate**x for x in self._places)
        unit = fmean(rate**x for x in self._places[: self._width]) * (decay - 1) * (1 + decay**2)
        return lambda x: [(rate**x - mean) * (share / unit) for share in (1, decay)]

    @property
    def _spacing(self) -> int:
        return self.snapshots // 3

    @property
    def _width(self) -> int:
        return self.snapshots - 2 * self._spacing


@dataclass(frozen=True)
class Limit(Fit):
    """Regularized nonlinear acceleration (Scieur, d'Aspremont and Bach, 2016): the path's limit, whatever x is.

    The features are the differences R of the snapshots. With M = R'R / |R'R|, solve (M + ridge * I) z = 1; the limit
    is the mix z / sum(z) of the snapshots at which those differences end.
    """

    ridge: float

    @property
    def size(self) -> int:
        return self.snapshots - 1

    def shares(self, x: int) -> list[float]:
        return [(x == start + 1) - (x == start) for start in self._places[:-1]]

    def curve(self, products: Products) -> Curve:
        matrix = products()
        ones = matrix.new_ones(self.size)
        solution = ones
        if matrix.isfinite().all() and matrix.any():
            solution = torch.linalg.solve(matrix / torch.linalg.matrix_norm(matrix, 2) + self.ridge * ones.diag(), ones)
        mix = (solution / solution.sum()).tolist()
        multiples = [sum(mix[index:]) - (self.size - index) / self.snapshots for index in range(self.size)]
        return lambda _: multiples
