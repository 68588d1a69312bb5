"""Tells the user what has been measured so far, and how long the rest will take."""

from collections import defaultdict, deque
from collections.abc import Sequence
from statistics import fmean
from time import monotonic
from typing import Self

from rich import progress as bars
from rich.console import Console

from pcgd.plan import Run

_SECONDS_TO_TRUST_THE_PACE = 1.5
_SECONDS_WORTH_SCALING = 1800
_SECONDS_BETWEEN_PLAIN_LINES = 30


class _Pace:
    """Seconds per unit of work, over the latest few pieces."""

    def __init__(self) -> None:
        self._recent: deque[tuple[int, float]] = deque(maxlen=40)
        self.seconds = 0.0

    def add(self, units: int, seconds: float) -> None:
        self._recent.append((units, seconds))
        self.seconds += seconds

    @property
    def per_unit(self) -> float:
        # The first piece pays for compiling and warming up.
        units, seconds = zip(*(list(self._recent)[1:] or self._recent or [(1, 0.0)]), strict=True)
        return float(sum(seconds) / sum(units))


class Progress:
    """A live bar on a terminal, and plain lines elsewhere."""

    def __init__(self, console: Console, runs: Sequence[Run], suggest_scale: bool = False) -> None:
        self._console, self._suggest_scale = console, suggest_scale
        self._left: dict[int, tuple[int, int]] = {}
        self._steps_left = self._tests_left = 0
        for run in runs:
            stored = run.folder.checkpoint()
            self.expect(run, *((stored.iteration, len(stored.record.curve)) if stored else (0, 0)))
        self._whole = self._steps_left, self._tests_left
        self._step_pace, self._test_pace = _Pace(), _Pace()
        self._last_line = monotonic()
        self._announced = False
        self._bar = bars.Progress(
            bars.BarColumn(),
            bars.TaskProgressColumn(),
            bars.TextColumn("{task.description}"),
            console=console,
            transient=True,
            refresh_per_second=2,
            disable=not console.is_terminal,
        )
        self._task = self._bar.add_task("measuring the pace", total=1)

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_terminal:
            self._bar.stop()

    def say(self, line: str) -> None:
        self._console.print(line)
        self._last_line = monotonic()

    def expect(self, run: Run, steps_done: int, tests_done: int, ended: bool = False) -> None:
        solver = run.method.solver
        all_tests = 1 + -(-solver.max_iter // solver.test_interval)
        steps, tests = (0, 0) if ended else (solver.max_iter - steps_done, all_tests - tests_done)
        steps_before, tests_before = self._left.get(id(run), (0, 0))
        self._left[id(run)] = steps, tests
        self._steps_left += steps - steps_before
        self._tests_left += tests - tests_before

    def trained(self, run_steps: int, seconds: float) -> None:
        self._step_pace.add(run_steps, seconds)
        if self._step_pace.seconds < _SECONDS_TO_TRUST_THE_PACE:
            return
        left = self._seconds_left()
        done = max(0, 1 - left / self._seconds_for(*self._whole))
        if not self._announced and self._test_pace.seconds:
            self._announced = True
            long = self._suggest_scale and left > _SECONDS_WORTH_SCALING
            advice = " For a shorter schedule, stop with Ctrl-C and add scale=0.05." if long else ""
            self.say(f"This should take about {duration(left)}.{advice}")
        self._bar.update(self._task, completed=done, description=f"{duration(left)} left")
        if not self._console.is_terminal and monotonic() - self._last_line > _SECONDS_BETWEEN_PLAIN_LINES:
            self.say(f"{done:.0%} done, {duration(left)} left")

    def tested(self, runs: int, seconds: float) -> None:
        self._test_pace.add(runs, seconds)

    def log_test(self, iteration: int, results: Sequence[tuple[Run, float | None, float]]) -> None:
        """One line: each method's first metric and its best, averaged over the seeds that have not diverged."""
        by_name = defaultdict(list)
        for run, value, best in results:
            if value is not None:
                by_name[run.name].append((value, best))
        first = results[0][0]
        total, metric = f"{first.method.solver.max_iter:,}", first.workload.task.metrics[0].name
        cells, digits = [f"{iteration:>{len(total)},}/{total}"], ".2f"
        if metric != "accuracy":
            cells, digits = [f"{cells[0]} {metric}:"], "#.4g"
        for name, seeds in by_name.items():
            value, best = map(fmean, zip(*seeds, strict=True))
            cells.append(f"{name} {value:{digits}} (best {best:{digits}})")
        if self._announced and not self._console.is_terminal:
            cells.append(f"{duration(self._seconds_left())} left")
        self.say("  ".join(cells))

    def _seconds_for(self, steps: int, tests: int) -> float:
        return steps * self._step_pace.per_unit + tests * self._test_pace.per_unit

    def _seconds_left(self) -> float:
        return self._seconds_for(self._steps_left, self._tests_left)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} hours"
