"""Trains a group from one test to the next."""

import math
from dataclasses import dataclass, replace
from time import perf_counter

import torch

from pcgd.training.group import Group
from pcgd.training.progress import Progress

_SECONDS_BETWEEN_UPDATES = 0.5
_MAX_STEPS_AT_ONCE = 1000


@dataclass(frozen=True)
class Outcome:
    accuracy: float | None
    train_loss: float | None  # the mean since the last test
    seconds: float
    failed_at: int | None  # the number of updates after which something was first seen not to be finite
    redone_in_float32: bool = False


def train_and_test(group: Group, stop: int, progress: Progress) -> list[Outcome]:
    """Where float16 gives a value that is not finite, that run alone repeats the stretch in float32.

    So an overflow neither skips a step nor passes for divergence.
    """
    if group.runs[0].backend.precision != "float16":
        return _attempt(group, stop, progress)
    start, before = group.iteration, group.state.clone()
    outcomes = _attempt(group, stop, progress)
    for row, (run, outcome) in enumerate(zip(group.runs, outcomes, strict=True)):
        if outcome.failed_at is not None:
            alone = Group([run.in_float32()], [before[:, row]], start)
            (again,) = _attempt(alone, stop, None)
            group.state[:, row] = alone.state[:, 0]
            outcomes[row] = replace(again, seconds=outcome.seconds + again.seconds, redone_in_float32=True)
    return outcomes


def _attempt(group: Group, stop: int, progress: Progress | None) -> list[Outcome]:
    start, runs, seconds = group.iteration, len(group.runs), 0.0
    losses = [torch.empty(0, runs)]
    while group.iteration < stop:
        affordable = progress.steps_within(_SECONDS_BETWEEN_UPDATES, runs) if progress else _MAX_STEPS_AT_ONCE
        steps = min(stop - group.iteration, affordable, _MAX_STEPS_AT_ONCE)
        began = perf_counter()
        losses.append(group.advance(steps))
        took = perf_counter() - began
        seconds += took
        if progress:
            progress.trained(runs * steps, took)
    began = perf_counter()
    accuracies = group.engine.accuracies()
    finite = group.state.isfinite().all(2).all(0).tolist()
    if progress:
        progress.tested(runs, perf_counter() - began)

    outcomes = []
    for own, accuracy, intact in zip(torch.cat(losses).T.tolist(), accuracies, finite, strict=True):
        failed_at = next((start + step for step, loss in enumerate(own) if not math.isfinite(loss)), None)
        if failed_at is None and intact and math.isfinite(accuracy):
            outcomes.append(Outcome(accuracy, math.fsum(own) / len(own) if own else None, seconds / runs, None))
        else:
            outcomes.append(Outcome(None, None, seconds / runs, stop if failed_at is None else failed_at))
    return outcomes
