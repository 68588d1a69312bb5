"""The prediction of Nesky and Stout (2018), and the variants that their paper leaves for later."""

__lazy_modules__ = ["torch"]

import math
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Any

import torch

from pcgd.errors import require, require_choice
from pcgd.optim.fits import Curve, Exponential, Fit, Limit, Polynomial
from pcgd.optim.rule import Landing, Rule, Tensors, Track, next_multiple, require_count

PAPERS_KEYS = ("predict_every", "snapshot_every", "degree", "lookahead", "growth", "skip_last")
_NO_SHARE = 1e-14  # what rounding leaves of 0
_FEWEST_SNAPSHOTS = {"polynomial": 1, "exponential": 3, "rna": 2}


@dataclass(frozen=True)
class Forecast(Rule):
    """When to take snapshots, what to fit to them, and how far past them to go. The defaults are the paper's."""

    predict_every: int = 150
    snapshot_every: int = 15
    degree: int = 1
    lookahead: list[float] = field(default_factory=lambda: [5.0, 10.0])
    growth: float = 4
    skip_last: int = 2
    fit: str = "polynomial"
    ridge: float = 1e-5
    stretch: float = 1
    adapt: str = "none"
    adapt_rate: float = 0.2
    adapt_limit: float = 4
    guard: int = 0
    guard_scales: list[float] = field(default_factory=lambda: [0.5, 1.0, 2.0])

    numbers = ("gain",)

    def __post_init__(self) -> None:
        for key, least in {"predict_every": 1, "snapshot_every": 1, "degree": 0, "skip_last": 0, "guard": 0}.items():
            require_count(key, getattr(self, key), least)
        for key in ("growth", "ridge", "stretch", "adapt_rate"):
            require(0 < getattr(self, key) < math.inf, key, getattr(self, key), "must be positive")
        multiple = f"must be a multiple of snapshot_every, {self.snapshot_every}"
        require(self.predict_every % self.snapshot_every == 0, "predict_every", self.predict_every, multiple)
        require_choice("fit", self.fit, _FEWEST_SNAPSHOTS)
        fewest = _FEWEST_SNAPSHOTS[self.fit]
        require(self.snapshots >= fewest, "fit", self.fit, f"predict_every / snapshot_every must be at least {fewest}")
        enough = f"must be at least 0 and below predict_every / snapshot_every, {self.snapshots}"
        require(self.degree < self.snapshots, "degree", self.degree, enough)
        pair = len(self.lookahead) == 2 and all(1 - self.snapshots <= own < math.inf for own in self.lookahead)
        require(pair, "lookahead", self.lookahead, f"must be [first, last], neither below {1 - self.snapshots}")
        require_choice("adapt", self.adapt, ("none", "net", "weight"))
        require(self.adapt == "none" or self._has_length, "adapt", self.adapt, "this fit has no length to adapt")
        require(1 <= self.adapt_limit < math.inf, "adapt_limit", self.adapt_limit, "must be at least 1")
        positive = all(0 < scale < math.inf for scale in self.guard_scales)
        require(positive, "guard_scales", self.guard_scales, "must be positive")

    @property
    def snapshots(self) -> int:
        return self.predict_every // self.snapshot_every

    @property
    def idle_keys(self) -> list[str]:
        """The settings of variants that are off."""
        used = {"ridge": self.fit == "rna", "guard_scales": bool(self.guard)}
        used |= dict.fromkeys(["adapt_rate", "adapt_limit"], self.adapt != "none")
        return [key for key in used if not used[key]]

    @property
    def candidates(self) -> int:
        """What a guard compares: no jump, and then each landing."""
        return 2 + len(self._scales)

    def predictions(self, total: int) -> int:
        return len(self._ends(total))

    def extra_passes(self, step: int, total: int | None) -> int:
        """The guard's, so far."""
        return self.guard * self.candidates * bisect_right(self._ends(total), step)

    def length(self, step: int, total: int | None) -> float:
        """The paper's l for the prediction after update `step`, where the snapshots are at 1, 2, ..."""
        first, last = self.lookahead
        progress = math.pow(step / total, self.growth) if total else 0.0
        return self.snapshots + first + (last - first) * progress

    @cached_property
    def buffers(self) -> tuple[str, ...]:
        return (*self._sums, *{"none": (), "net": ("trend",), "weight": ("trend", "gain")}[self.adapt])

    def at_rest(self, step: int, total: int | None) -> dict[str, float]:
        period = self._period(step, total)
        earlier = (
            [self._shares(x, period[-1], total) for x in range(1, bisect_left(period, step) + 1)] if period else []
        )
        return {name: sum(shares.get(name, 0.0) for shares in earlier) for name in self.buffers}

    def next_turn(self, step: int, total: int | None) -> float:
        period = self._period(step + 1, total)
        start = period.start - period.step
        return start + next_multiple(step - start, period.step) if period else math.inf

    def record(self, track: Track, step: int, total: int | None) -> None:
        period = self._period(step, total)
        for name, share in self._shares(period.index(step) + 1, period[-1], total).items():
            if abs(share) > _NO_SHARE:
                torch._foreach_add_(track.buffers[name], track.weights, alpha=share)

    def last_move(self, step: int, total: int | None) -> int:
        ends = self._ends(total)
        return ends[made - 1] if (made := bisect_right(ends, step)) else 0

    def landings(self, track: Track, step: int, total: int | None) -> list[Landing]:
        """One, or for a guard the snapshots' average and then each length."""
        if self._is_one_sum:
            return [lambda: track.buffers["forecast"]]
        means, *features = (track.buffers[name] for name in self._sums)
        curve, middle = self._fit.curve(lambda: track.products(features)), (self.snapshots + 1) / 2
        gains = self._adapted(track, curve, features)

        def landing(scale: float) -> Tensors:
            reach = scale * (self.length(step, total) - middle)
            return [
                _mixed(mean.clone(), own, curve(middle + reach * math.e**gain))
                for gain, mean, *own in zip(gains, means, *features, strict=True)
            ]

        lengths: list[Landing] = [partial(landing, scale) for scale in self._scales]
        return [lambda: means, *lengths] if self.guard else lengths

    def landed(self, track: Track) -> None:
        torch._foreach_zero_([tensor for name in self._sums for tensor in track.buffers[name]])

    def _adapted(self, track: Track, curve: Curve, features: list[Tensors]) -> Sequence[Any]:
        """The logarithm of each tensor's gain. A trend that goes on was followed too little, and one that turns back
        too far, so the gain follows the cosine between this period's trend and the last one's.
        """
        if self.adapt == "none":
            return [0.0] * len(track.weights)
        rises = [last - first for first, last in zip(curve(1), curve(self.snapshots), strict=True)]
        trends = [_mixed(torch.zeros_like(own[0]), own, rises) for own in zip(*features, strict=True)]
        earlier, limit = track.buffers["trend"], math.log(self.adapt_limit)
        gains: Sequence[Any]
        if self.adapt == "weight":
            gains = track.buffers["gain"]
            for gain, new, old in zip(gains, trends, earlier, strict=True):
                gain.add_(new.sign() * old.sign(), alpha=self.adapt_rate).clamp_(-limit, limit)
        else:
            products = track.products([trends, earlier])
            cosine = (products[0, 1] / products.diag().prod().sqrt()).nan_to_num(0, 0, 0).item()
            track.numbers["gain"] = min(max(track.numbers.get("gain", 0) + self.adapt_rate * cosine, -limit), limit)
            gains = [track.numbers["gain"]] * len(trends)
        torch._foreach_copy_(earlier, trends)
        return gains

    def _shares(self, x: int, end: int, total: int | None) -> dict[str, float]:
        """What snapshot x, of the period that ends with update `end`, adds to each sum."""
        if self._is_one_sum:
            assert isinstance(self._fit, Polynomial)
            return {"forecast": self._fit.share_of_value(x, self.length(end, total))}
        return dict(zip(self._sums, [1 / self.snapshots, *self._fit.shares(x)], strict=True))

    @property
    def _is_one_sum(self) -> bool:
        """A polynomial's value is linear in the snapshots, so one sum holds it if the length is known beforehand."""
        return self.fit == "polynomial" and self.adapt == "none" and not self.guard

    @property
    def _sums(self) -> list[str]:
        return ["forecast"] if self._is_one_sum else ["mean", *(f"feature{i + 1}" for i in range(self._fit.size))]

    @property
    def _has_length(self) -> bool:
        return self.fit != "rna" and self._fit.size > 0

    @property
    def _scales(self) -> list[float]:
        if not self.guard:
            return [1]
        return self.guard_scales if self._has_length else [1] * (self.fit == "rna")

    @cached_property
    def _fit(self) -> Fit:
        if self.fit == "polynomial":
            return Polynomial(self.snapshots, self.degree)
        return Exponential(self.snapshots) if self.fit == "exponential" else Limit(self.snapshots, self.ridge)

    def _period(self, step: int, total: int | None) -> range:
        """The updates after which the period that holds `step` takes its snapshots. None, past the last one."""
        ends = self._ends(total)
        if (index := bisect_left(ends, step)) == len(ends):
            return range(0)
        start = ends[index - 1] if index else 0
        spacing = (ends[index] - start) // self.snapshots
        return range(start + spacing, ends[index] + 1, spacing)

    def _ends(self, total: int | None) -> Sequence[int]:
        """The updates after which it predicts."""
        if total is None:
            return range(self.predict_every, sys.maxsize, self.predict_every)
        return _timetable(self.snapshots, self.snapshot_every, self.stretch, self.skip_last, total)


@cache
def _timetable(snapshots: int, spacing: int, stretch: float, skip_last: int, total: int) -> Sequence[int]:
    ends: Sequence[int] = range(snapshots * spacing, total + 1, snapshots * spacing)
    if stretch != 1:
        ends, end = (stretched := list[int]()), 0
        while (end := end + snapshots * max(1, round(spacing * (1 + (stretch - 1) * end / total)))) <= total:
            stretched.append(end)
    return ends[: max(0, len(ends) - skip_last)]


def _mixed(start: "torch.Tensor", features: "Sequence[torch.Tensor]", multiples: Sequence[Any]) -> "torch.Tensor":
    for feature, multiple in zip(features, multiples, strict=True):
        start += feature * multiple
    return start
