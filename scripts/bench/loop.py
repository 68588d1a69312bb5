"""The training loop beside the stock recipes: the quick net at batch 100."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import torch
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from pcgd.engines.repeatable import repeatable
from pcgd.errors import require
from pcgd.plan import Run
from pcgd.settings.layers import Shape
from pcgd.training.group import Group, initial_state
from scripts import stock_pytorch as stock
from scripts.bench import product
from scripts.bench.turns import ON_GPU, Contender, speed_up, take_turns, timed

ROUNDS, STEPS = (5, 300) if ON_GPU else (7, 15)
_ONE, _ADAM = ["methods=[sgd]", "seeds=1"], ["methods=[adam]", "method.adam.lr=1e-5"]
_PRODUCTS = {"four methods": ["seeds=1"], "one run": _ONE, "Adam": [*_ADAM, "seeds=4"], "plain": ["engine=torch"]}
if ON_GPU:
    _PRODUCTS = {
        "four methods": ["seeds=5"],
        "one run": _ONE,
        "Adam": [*_ADAM, "seeds=20"],
        "plain": ["engine=torch", "precision=float32", "seeds=4"],
        "compiled": ["engine=compiled", "precision=float32", "seeds=4"],
    }


@cache
def _recipe(name: str) -> stock.Recipe:
    with stock.settings_of(name):
        return stock.RECIPES[name]()


def _stock_runs(name: str) -> int:
    return _recipe(name)[2]


def _stock_turn(name: str) -> tuple[float, float]:
    step, test, _ = _recipe(name)
    with stock.settings_of(name):
        return timed(lambda: [step() for _ in range(STEPS)]) / STEPS, timed(test)


def _peak_rate() -> float:
    """The most operations a second that torch gets from this device: a large product, or a CPU's best convolution."""
    if ON_GPU:
        matrix = torch.randn(8192, 8192, device="cuda", dtype=torch.float16)
        work = partial(torch.mm, matrix, matrix)
    else:
        images, kernels = (torch.randn(size) for size in ((100, 64, 16, 16), (64, 64, 5, 5)))
        work = partial(F.conv2d, images.to(memory_format=torch.channels_last), kernels)
    with FlopCounterMode(display=False) as counter:
        work()
    timed(work)
    return counter.get_total_flops() / min(timed(work) for _ in range(50))


def _operations() -> tuple[int, int]:
    """Of an iteration and of a test, with direct convolutions."""
    with FlopCounterMode(display=False) as counter:
        scores = stock.quick()(torch.zeros(stock.BATCH, 3, 32, 32, device=stock.DEVICE))
        forward = counter.get_total_flops()
        scores.sum().backward()
    return counter.get_total_flops(), forward * stock.IMAGES // stock.BATCH


def _prediction_seconds(runs: list[Run]) -> float:
    """What PCGD adds to an iteration of one run. Timed apart, since it is far below the noise of the whole."""
    runs = [run for run in runs if run.method.forecast]
    group, forecast = Group(runs, [initial_state(run) for run in runs], 0), runs[0].method.forecast
    assert forecast

    def period() -> None:
        for group.iteration in range(1, forecast.predict_every + 1):
            group.predict()

    return median(timed(period) for _ in range(9)) / forecast.predict_every / len(runs)


def main(overrides: list[str]) -> None:
    images = product.noise(Shape(3, 32, 32), 10, stock.IMAGES)
    # The baselines have a process of their own, out of reach of pcgd's settings for torch and the allocator.
    apart = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with apart, repeatable(), TemporaryDirectory() as out, ExitStack() as stack:
        plans = {what: product.plan(images, STEPS, Path(out), [*own, *overrides]) for what, own in _PRODUCTS.items()}
        for size in {runs[0].workload.batch_size for runs in plans.values()}:
            require(size == stock.BATCH, "batch_size", size, f"the stock recipes use {stock.BATCH}")
        products = [stack.enter_context(product.contender(what, runs)) for what, runs in plans.items()]

        def stock_turn(name: str) -> tuple[float, float]:
            return apart.submit(_stock_turn, name).result()

        baselines = [
            Contender(name, apart.submit(_stock_runs, name).result(), partial(stock_turn, name))
            for name in stock.RECIPES
        ]
        take_turns(baselines + products, ROUNDS)
        peak, operations = apart.submit(_peak_rate).result(), apart.submit(_operations).result()
        prediction = _prediction_seconds(plans["four methods"])

    print(f"{plans['one run'][0].backend.hardware}, torch {torch.__version__}")
    print(f"Per run: batch {stock.BATCH}, {stock.IMAGES:,} test images, medians of {ROUNDS} rounds")
    print(f"{'':<48}{'runs':>5}{'us an iteration':>17}{'ms a test':>11}   of {peak / 1e12:.3g} TFLOP/s")
    for each in baselines + products:
        train, test = median(each.training), median(each.testing)
        shares = ", ".join(
            f"{count / seconds / peak:.0%}" for count, seconds in zip(operations, (train, test), strict=True)
        )
        print(f"{each.name:<48}{each.runs:>5}{train * 1e6:>17,.0f}{test * 1e3:>11,.1f}   {shares}")
    for ours in products:
        print(f"\n{ours.name}: median speed-up (range over rounds)")
        for theirs in baselines:
            training, testing = speed_up(theirs.training, ours.training), speed_up(theirs.testing, ours.testing)
            print(f"  over {theirs.name:<18} training {training}, testing {testing}")
    print(f"\nPCGD's snapshots and jumps add {prediction / median(products[0].training):.2%} to an iteration")
