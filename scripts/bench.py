"""Times pcgd's training and testing beside stock PyTorch. Usage: python -m scripts.bench [key=value ...]

The overrides apply to pcgd's side. Contenders take turns within each round, so that a busy machine slows them alike.
"""

import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import torch

from pcgd.data.images import Images, Split
from pcgd.engines.agreement import disagreement
from pcgd.engines.backend import choose
from pcgd.engines.base import Workload
from pcgd.engines.repeatable import repeatable
from pcgd.errors import UserError, one_line_exits, require
from pcgd.nets.layout import Layout
from pcgd.plan import Run
from pcgd.settings.experiments import read_experiments
from pcgd.training.group import Group, initial_state
from scripts import stock_pytorch as stock

ON_GPU = stock.DEVICE == "cuda"
ROUNDS, STEPS = (5, 300) if ON_GPU else (5, 15)


@dataclass
class Contender:
    name: str
    runs: int
    train: Callable[[], object]  # STEPS iterations
    test: Callable[[], object]
    context: Callable[[], AbstractContextManager[None]] = nullcontext
    train_seconds: list[float] = field(default_factory=list)
    test_seconds: list[float] = field(default_factory=list)

    def take_turn(self) -> None:
        with self.context():
            self.train_seconds.append(_timed(self.train) / STEPS / self.runs)
            self.test_seconds.append(_timed(self.test) / self.runs)


def _timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    if ON_GPU:
        torch.cuda.synchronize()
    return time.perf_counter() - began


def baseline(name: str) -> Contender:
    step, test, runs = stock.RECIPES[name]()
    return Contender(name, runs, lambda: [step() for _ in range(STEPS)], test)


def product(seeds: int, overrides: list[str]) -> Contender:
    (experiment,) = read_experiments(["experiment=svhn", f"device={stock.DEVICE}", *overrides])
    for method in experiment.methods.values():
        size = method.solver.batch_size
        require(size == stock.BATCH, "batch_size", size, f"the stock recipes use {stock.BATCH}")
    backend, _ = choose(experiment.options, experiment.net)
    pixels = torch.randint(256, (stock.IMAGES, 32, 32, 3), dtype=torch.uint8)
    split = Split(pixels, torch.randint(10, (stock.IMAGES,)))
    images = Images(split, split, pixels.float().mean(0), 10, "noise", "noise").to(torch.device(backend.device))
    workload = Workload(Layout(experiment.net, images.shape, 10), images, stock.BATCH, backend.dtype)
    runs = [
        Run(name, method, seed, False, workload, backend, Path())
        for name, method in experiment.methods.items()
        for seed in range(seeds)
    ]
    with repeatable():
        if backend.engine == "fused" and (objection := disagreement(backend, workload)):
            raise UserError(objection)
        group = Group(runs, [initial_state(run) for run in runs], 0)
    name = f"pcgd, {backend.engine} engine, {backend.precision}"
    return Contender(name, len(runs), lambda: group.advance(STEPS), group.engine.accuracies, repeatable)


def report(baselines: list[Contender], products: list[Contender]) -> None:
    def against(theirs: list[float], ours: list[float]) -> str:
        ratios = sorted(a / b for a, b in zip(theirs, ours, strict=True))
        return f"{median(ratios):.2f}x ({ratios[0]:.2f} to {ratios[-1]:.2f})"

    print(f"{'':<32}{'runs':>5}{'us an iteration':>18}{'ms a test':>12}")
    for each in baselines + products:
        train, test = median(each.train_seconds) * 1e6, median(each.test_seconds) * 1e3
        print(f"{each.name:<32}{each.runs:>5}{train:>18,.0f}{test:>12,.1f}")
    for ours in products:
        print(f"\n{ours.name}, {ours.runs} at once: median speed-up (range over rounds)")
        for theirs in baselines:
            training = against(theirs.train_seconds, ours.train_seconds)
            testing = against(theirs.test_seconds, ours.test_seconds)
            print(f"  over {theirs.name:<18} training {training}, testing {testing}")


def main(overrides: list[str]) -> None:
    products = [product(5 if ON_GPU else 1, overrides), product(1, ["methods=[sgd]", *overrides])]
    baselines = [baseline(name) for name in stock.RECIPES]
    for round_ in range(ROUNDS + 1):
        for contender in baselines + products:
            contender.take_turn()
            if round_ == 0:  # the warm-up
                contender.train_seconds, contender.test_seconds = [], []
    print(f"Per run: batch {stock.BATCH}, {stock.IMAGES:,} test images, torch {torch.__version__}, {ROUNDS} rounds")
    report(baselines, products)


if __name__ == "__main__":
    with one_line_exits("bench"):
        main(sys.argv[1:])
