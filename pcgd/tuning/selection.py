"""Picks each method's best trial. It sees curves of the validation split, and nothing else."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np

from pcgd.errors import require
from pcgd.report.comparison import Curve, Runs
from pcgd.tuning.spaces import Values

type Trials = Mapping[str, Sequence[Values]]  # by method
type Ranked = dict[str, list[Outcome]]  # by method, with the chosen trial first
type Validate = Callable[[Mapping[str, Values], int], dict[str, Runs]]  # trains named trials on this many seeds
type Judge = Callable[[Runs], Cost]
_MISS = 2  # budgets, for a run that never reaches a level


@dataclass(frozen=True)
class Effort:
    """Every trial runs on one seed, a shortlist on `tuning_seeds`, and the chosen one on `seeds` fresh ones."""

    trials: int
    shortlist: int
    tuning_seeds: int
    seeds: int

    def __post_init__(self) -> None:
        for key, value in vars(self).items():
            require(0 < value <= 1000, key, value, "must be 1 to 1,000")


class Cost(NamedTuple):
    """Lower is better, and later items break ties."""

    diverged: int
    work: float  # 0 where it does not count
    shortfall: float


@dataclass(frozen=True)
class Outcome:
    values: Values
    runs: Runs
    cost: Cost


def mean_best(runs: Runs) -> float:
    return fmean(curve.best[-1] for curve in runs.values())


def by_best(runs: Runs) -> Cost:
    return Cost(sum(curve.diverged for curve in runs.values()), 0, -mean_best(runs))


def by_work_to(levels: Sequence[float], budget: int) -> Judge:
    """The mean share of the budget that reaches the levels. Unlike a median, it pays for every miss."""

    def share(curve: Curve, level: float) -> float:
        return float((curve.evaluations[curve.best >= level] / budget).min(initial=_MISS))

    return lambda runs: by_best(runs)._replace(work=fmean(share(c, level) for c in runs.values() for level in levels))


def rank_trials(trials: Trials, validate: Validate, effort: Effort) -> Ranked:
    """By their best score. One seed would pick the luckiest trial, so a shortlist runs on more."""
    first = _ranked(trials, validate, by_best, 1)
    shortlists = {name: [outcome.values for outcome in own[: effort.shortlist]] for name, own in first.items()}
    second = _ranked(shortlists, validate, by_best, effort.tuning_seeds)
    return {name: best + first[name][len(best) :] for name, best in second.items()}


def rank_shortened(trials: Trials, validate: Validate, effort: Effort, judge: Judge, shortest: float) -> Ranked:
    """For methods that may stop early. The trials run at the shortest length, where the best score wins, and the
    shortlist is that trial at lengths up to the whole.
    """
    lengths = [round(float(share), 3) for share in np.linspace(1, shortest, effort.shortlist)]
    short = {name: [values | {"scale": shortest} for values in own] for name, own in trials.items()}
    first = _ranked(short, validate, by_best, 1)
    shortlists = {name: [own[0].values | {"scale": length} for length in lengths] for name, own in first.items()}
    second = _ranked(shortlists, validate, judge, effort.tuning_seeds)
    return {name: best + first[name] for name, best in second.items()}


def _ranked(trials: Trials, validate: Validate, judge: Judge, seeds: int) -> Ranked:
    named = {name: {f"{name} {index}": values for index, values in enumerate(own)} for name, own in trials.items()}
    runs = validate({key: values for own in named.values() for key, values in own.items()}, seeds)
    return {
        name: sorted((Outcome(v, runs[key], judge(runs[key])) for key, v in own.items()), key=lambda each: each.cost)
        for name, own in named.items()
    }
