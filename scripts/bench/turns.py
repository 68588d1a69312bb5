"""Contenders take turns within each round, so that a busy machine slows them alike."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import median

import torch

ON_GPU = torch.cuda.is_available()


@dataclass
class Contender:
    name: str
    runs: int
    turn: Callable[[], tuple[float, float]]  # the seconds of an iteration and of a test, for all its runs
    training: list[float] = field(default_factory=list)  # seconds a run, in each round
    testing: list[float] = field(default_factory=list)


def take_turns(contenders: Sequence[Contender], rounds: int) -> None:
    for contender in contenders:  # to warm up
        contender.turn()
    for _ in range(rounds):
        for contender in contenders:
            training, testing = contender.turn()
            contender.training.append(training / contender.runs)
            contender.testing.append(testing / contender.runs)


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    if ON_GPU:
        torch.cuda.synchronize()
    return time.perf_counter() - began


def speed_up(theirs: Sequence[float], ours: Sequence[float]) -> str:
    """The median of the rounds' ratios, and their range."""
    ratios = sorted(a / b for a, b in zip(theirs, ours, strict=True))
    return f"{median(ratios):.2f}x ({ratios[0]:.2f} to {ratios[-1]:.2f})"
