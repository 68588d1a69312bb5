"""PCGD's rivals that average the path: Lookahead, and an average for testing alone."""

__lazy_modules__ = ["torch"]

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import torch

from pcgd.errors import require
from pcgd.optim.rule import Landing, Rule, Tensors, Track, next_multiple, require_count


@dataclass(frozen=True)
class SlowWeights(Rule):
    """Lookahead (Zhang, Lucas, Hinton and Ba, 2019). Every `sync_every` steps,

    slow += sync_share * (weights - slow), and the weights go back to slow.
    """

    sync_every: int = 5
    sync_share: float = 0.5

    buffers = iterates = ("slow",)

    def __post_init__(self) -> None:
        require_count("sync_every", self.sync_every, least=1)
        require(0 < self.sync_share <= 1, "sync_share", self.sync_share, "must be above 0 and at most 1")

    def next_turn(self, step: int, total: int | None) -> float:
        return next_multiple(step, self.sync_every)

    def record(self, track: Track, step: int, total: int | None) -> None:
        _approach(track.buffers["slow"], track.weights, self.sync_share)

    def last_move(self, step: int, total: int | None) -> int:
        return step - step % self.sync_every

    def landings(self, track: Track, step: int, total: int | None) -> list[Landing]:
        return [lambda: track.buffers["slow"]]


@dataclass(frozen=True)
class Average(Rule):
    """Every `average_every` steps, average += average_every / horizon * (weights - average).

    The horizon is `average_steps`, or `average_share` of the steps so far if that is less, so that the start is soon
    forgotten. With a share of 1 this is the plain mean until `average_steps`.

    An average lags behind the path. With b the same average of the average a, Brown's double smoothing tests
    a + average_lead * (a - b), and a lead of 1 removes the lag of a straight path.
    """

    average_steps: int = 500
    average_share: float = 0.1
    average_every: int = 5
    average_lead: float = 0

    moves, numbers = False, ("testing",)

    def __post_init__(self) -> None:
        require_count("average_steps", self.average_steps, least=1)
        require(0 < self.average_share <= 1, "average_share", self.average_share, "must be above 0 and at most 1")
        require_count("average_every", self.average_every, least=1)
        require(0 <= self.average_lead < math.inf, "average_lead", self.average_lead, "must not be negative")

    @property
    def buffers(self) -> tuple[str, ...]:
        return ("average", "smoother") if self.average_lead else ("average",)

    def next_turn(self, step: int, total: int | None) -> float:
        return next_multiple(step, self.average_every)

    def record(self, track: Track, step: int, total: int | None) -> None:
        horizon = min(self.average_steps, self.average_share * step)
        for source, buffers in pairwise([track.weights, *(track.buffers[name] for name in self.buffers)]):
            _approach(buffers, source, min(1, self.average_every / horizon))

    def tested(self, buffers: Mapping[str, Tensors]) -> Tensors:
        if not self.average_lead:
            return buffers["average"]
        return list(torch._foreach_lerp(buffers["average"], buffers["smoother"], -self.average_lead))

    def has_begun(self, step: int) -> bool:
        return step >= self.average_every


def _approach(buffers: Tensors, weights: Tensors, share: float) -> None:
    torch._foreach_lerp_(buffers, [own.to(buffer.dtype) for own, buffer in zip(weights, buffers, strict=True)], share)
