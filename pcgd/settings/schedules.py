"""Learning-rate schedules, with Caffe's names and formulas."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

from pcgd.errors import require


def shorten(iterations: int, scale: float) -> int:
    return max(1, round(iterations * scale)) if iterations else 0


@dataclass(frozen=True)
class Schedule(ABC):
    policy: str

    @abstractmethod
    def factor(self, done: int, max_iter: int) -> float:
        """What multiplies the rate in the update that follows `done` updates."""

    def scaled(self, scale: float) -> Self:
        """The same shape over `scale` times as many iterations."""
        return self


@dataclass(frozen=True)
class Fixed(Schedule):
    def factor(self, done: int, max_iter: int) -> float:
        return 1.0


@dataclass(frozen=True)
class Decay(Schedule):
    gamma: float

    def __post_init__(self) -> None:
        require(0 <= self.gamma <= 1, "gamma", self.gamma, "must be between 0 and 1")


@dataclass(frozen=True)
class Step(Decay):
    stepsize: int

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.stepsize > 0, "stepsize", self.stepsize, "must be positive")

    def factor(self, done: int, max_iter: int) -> float:
        return self.gamma ** (done // self.stepsize)

    def scaled(self, scale: float) -> Self:
        return replace(self, stepsize=shorten(self.stepsize, scale))


@dataclass(frozen=True)
class MultiStep(Decay):
    stepvalue: list[int]

    def __post_init__(self) -> None:
        super().__post_init__()
        require(all(drop >= 0 for drop in self.stepvalue), "stepvalue", self.stepvalue, "must not be negative")

    def factor(self, done: int, max_iter: int) -> float:
        return self.gamma ** sum(done >= drop for drop in self.stepvalue)

    def scaled(self, scale: float) -> Self:
        return replace(self, stepvalue=[shorten(drop, scale) for drop in self.stepvalue])


@dataclass(frozen=True)
class Exp(Decay):
    def factor(self, done: int, max_iter: int) -> float:
        return self.gamma**done

    def scaled(self, scale: float) -> Self:
        return replace(self, gamma=self.gamma ** (1 / scale))


@dataclass(frozen=True)
class Power(Schedule):
    power: float

    def __post_init__(self) -> None:
        require(self.power >= 0, "power", self.power, "must not be negative")


@dataclass(frozen=True)
class Inv(Power):
    gamma: float

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.gamma >= 0, "gamma", self.gamma, "must not be negative")

    def factor(self, done: int, max_iter: int) -> float:
        return math.pow(1 + self.gamma * done, -self.power)

    def scaled(self, scale: float) -> Self:
        return replace(self, gamma=self.gamma / scale)


@dataclass(frozen=True)
class Poly(Power):
    def factor(self, done: int, max_iter: int) -> float:
        return math.pow(1 - done / max_iter, self.power)


@dataclass(frozen=True)
class Cosine(Schedule):
    def factor(self, done: int, max_iter: int) -> float:
        return (1 + math.cos(math.pi * done / max_iter)) / 2


@dataclass(frozen=True)
class WarmupCosine(Cosine):
    warmup: float  # a share of the run

    def __post_init__(self) -> None:
        require(0 <= self.warmup < 1, "warmup", self.warmup, "must be a share of the run, at least 0 and below 1")

    def factor(self, done: int, max_iter: int) -> float:
        rise = int(self.warmup * max_iter)
        return (done + 1) / (rise + 1) if done < rise else super().factor(done - rise, max_iter - rise)


SCHEDULES: dict[str, type[Schedule]] = {
    cls.__name__.lower(): cls for cls in (Fixed, Step, MultiStep, Exp, Inv, Poly, Cosine)
} | {"warmup_cosine": WarmupCosine}
