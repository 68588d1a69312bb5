"""pcgd as a contender: its own training loop on random images, paused after each test."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue
from threading import Thread

import torch

from pcgd.data.images import Images, Split
from pcgd.engines.backend import choose
from pcgd.launch.shares import silent_console
from pcgd.plan import Run
from pcgd.planner import Planner
from pcgd.settings.experiments import read_experiments
from pcgd.settings.layers import Shape
from pcgd.settings.schema import Experiment
from pcgd.training.loop import train
from pcgd.training.progress import Progress
from scripts.bench.turns import Contender

_TURNS_AT_MOST = 1000


def noise(shape: Shape, classes: int, count: int) -> Images:
    generator = torch.Generator().manual_seed(1)
    size = (count, shape.height, shape.width, shape.channels)
    pixels = torch.randint(256, size, generator=generator, dtype=torch.uint8)
    split = Split(pixels, torch.randint(classes, (count,), generator=generator))
    return Images(split, split, pixels.float().mean(0), classes, "noise", "noise")


class _NoisePlanner(Planner):
    def __init__(self, images: Images) -> None:
        super().__init__(silent_console())
        self._images = images

    def _load(self, experiment: Experiment, device: str) -> Images:
        return self._images.to(torch.device(device))


def plan(images: Images, steps: int, out: Path, overrides: Sequence[str]) -> list[Run]:
    # The rate is too low to fit the noise, so no run diverges.
    schedule = f"solver.test_interval={steps}", f"solver.max_iter={steps * _TURNS_AT_MOST}", "solver.lr=1e-5"
    (experiment,) = read_experiments(["experiment=svhn", *schedule, f"out={out}", *overrides])
    return [run for runs in _NoisePlanner(images).plan(experiment, *choose(experiment)).values() for run in runs]


@contextmanager
def contender(what: str, runs: list[Run]) -> Iterator[Contender]:
    progress, backend = _Pausing(runs), runs[0].backend
    (thread := Thread(target=progress.work, daemon=True)).start()
    progress.wait()  # for the test at iteration 0
    yield Contender(f"pcgd, {what}, {backend.engine} engine, {backend.precision}", len(runs), progress.turn)
    progress.go.put(False)
    thread.join()


class _Enough(Exception):
    pass


class _Pausing(Progress):
    def __init__(self, runs: list[Run]) -> None:
        super().__init__(silent_console(), runs)
        self._runs, self._test_seconds = runs, 0.0
        self.go, self._paused = SimpleQueue[bool](), SimpleQueue[BaseException | None]()

    def work(self) -> None:
        try:
            train(self._runs, self)
            raise RuntimeError("the runs ended early")
        except _Enough:
            pass
        except BaseException as error:
            self._paused.put(error)

    def wait(self) -> None:
        if error := self._paused.get():
            raise error

    def turn(self) -> tuple[float, float]:
        """All of the loop's time that is not the test counts as training."""
        began = time.perf_counter()
        self.go.put(True)
        self.wait()
        steps = self._runs[0].method.solver.test_interval
        return (time.perf_counter() - began - self._test_seconds) / steps, self._test_seconds

    def tested(self, runs: int, seconds: float) -> None:
        super().tested(runs, seconds)
        self._test_seconds = seconds

    def log_test(self, iteration: int, results: Sequence[tuple[Run, float | None, float]]) -> None:
        super().log_test(iteration, results)
        if any(value is None for _, value, _ in results):
            raise RuntimeError("a run diverged, so the group is no longer the one that was to be timed")
        self._paused.put(None)
        if not self.go.get():
            raise _Enough
