"""Picks each method's best trial. It sees curves of the validation split, and nothing else."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from pcgd.errors import require
from pcgd.report.comparison import Runs
from pcgd.report.intervals import work_to
from pcgd.tuning.spaces import Values

type Trials = Mapping[str, Sequence[Values]]  # by method
type Ranked = dict[str, list[Outcome]]  # by method, with the chosen trial first
type Validate = Callable[[Mapping[str, Values], range], dict[str, Runs]]  # trains named trials on these seeds
type Cost = Callable[[Runs], tuple[float, ...]]  # lower is better; later items break ties
_MISS = 2  # budgets, for a run that never reaches a level


@dataclass(frozen=True)
class Effort:
    """Every trial runs on one seed, a shortlist on more, and the chosen one on fresh seeds."""

    trials: int
    shortlist: int
    tuning_seeds: int
    final_seeds: int

    def __post_init__(self) -> None:
        for key, value in vars(self).items():
            require(0 < value <= 1000, key, value, "must be 1 to 1,000")

    @property
    def fresh_seeds(self) -> range:
        return range(self.tuning_seeds, self.tuning_seeds + self.final_seeds)


@dataclass(frozen=True)
class Outcome:
    values: Values
    runs: Runs
    cost: tuple[float, ...]


def mean_best(runs: Runs) -> float:
    return fmean(curve.best[-1] for curve in runs.values())


def by_best(runs: Runs) -> tuple[float, ...]:
    return (-mean_best(runs),)


def by_work_to(levels: Sequence[float], budget: int) -> Cost:
    """The mean share of the budget that reaches the levels. Unlike a median, it pays for every miss."""

    def cost(runs: Runs) -> tuple[float, ...]:
        shares = (min(work_to(curve, level) / budget, _MISS) for curve in runs.values() for level in levels)
        return fmean(shares), *by_best(runs)

    return cost


def rank_trials(trials: Trials, validate: Validate, cost: Cost, effort: Effort) -> Ranked:
    """One seed would pick the luckiest trial, so a shortlist runs on more."""
    first = _ranked(trials, validate, cost, 1)
    shortlists = {name: [outcome.values for outcome in own[: effort.shortlist]] for name, own in first.items()}
    second = _ranked(shortlists, validate, cost, effort.tuning_seeds)
    return {name: best + first[name][len(best) :] for name, best in second.items()}


def rank_shortened(trials: Trials, validate: Validate, cost: Cost, effort: Effort, shortest: float) -> Ranked:
    """For methods that may stop early. The trials run at the shortest length, where the most accurate is kept, and the
    shortlist is that one at lengths up to the whole.
    """
    lengths = [round(float(share), 3) for share in np.linspace(1, shortest, effort.shortlist)]
    short = {name: [values | {"scale": shortest} for values in own] for name, own in trials.items()}
    first = _ranked(short, validate, by_best, 1)
    shortlists = {name: [own[0].values | {"scale": length} for length in lengths] for name, own in first.items()}
    return {name: best + first[name] for name, best in _ranked(shortlists, validate, cost, effort.tuning_seeds).items()}


def _ranked(trials: Trials, validate: Validate, cost: Cost, seeds: int) -> Ranked:
    named = {name: {f"{name} {index}": values for index, values in enumerate(own)} for name, own in trials.items()}
    runs = validate({key: values for own in named.values() for key, values in own.items()}, range(seeds))
    outcomes = {name: [Outcome(v, runs[key], cost(runs[key])) for key, v in own.items()] for name, own in named.items()}
    return {name: sorted(own, key=lambda outcome: outcome.cost) for name, own in outcomes.items()}
