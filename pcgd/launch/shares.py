"""Divides runs among processes. A process is sent settings, and plans its own runs from them."""

import heapq
import io
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console

from pcgd.engines.backend import choose
from pcgd.engines.repeatable import repeatable
from pcgd.errors import UserError
from pcgd.plan import Plan, Run, groups
from pcgd.planner import Planner
from pcgd.settings.schema import Experiment
from pcgd.training.memory import train_within_memory
from pcgd.training.progress import Progress


@dataclass(frozen=True)
class Share:
    experiments: list[Experiment]
    folders: list[Path]  # of the runs to train
    device: str

    def train(self, console: Console) -> None:
        with repeatable():
            planned = runs_by_folder(plan_here(self.experiments, silent_console()))
            if not all(folder in planned for folder in self.folders):
                raise UserError(
                    "it finds other runs than were planned: either its device needs another engine, so set engine and"
                    " precision, or the data or code has changed since"
                )
            # A job that was queued again has finished some already.
            runs = [planned[folder] for folder in self.folders if planned[folder].folder.finished() is None]
            train_here(runs, self.experiments, console)


def silent_console() -> Console:
    return Console(file=io.StringIO(), markup=False, quiet=True)


def plan_here(experiments: list[Experiment], console: Console) -> list[Plan]:
    planner = Planner(console)
    return [planner.plan(experiment, *choose(experiment)) for experiment in experiments]


def runs_by_folder(plans: Iterable[Plan]) -> dict[Path, Run]:
    """Points of a sweep can have runs in common."""
    return {run.folder.path: run for plan in plans for runs in plan.values() for run in runs}


def train_here(runs: list[Run], experiments: list[Experiment], console: Console) -> None:
    unscaled = all(experiment.options.scale == 1 for experiment in experiments)
    with Progress(console, runs, suggest_scale=unscaled) as progress:
        for group in groups(runs):
            train_within_memory(group, progress, experiments[0].launching.checkpoint_seconds)


def deal(runs: list[Run], count: int, experiments: list[Experiment], plans: list[Plan]) -> list[Share]:
    """At most `count` shares of about equal work, each with only the experiments that it needs."""
    origin = {folder: index for index, plan in enumerate(plans) for folder in runs_by_folder([plan])}
    shares = []
    for hand in _hands(groups(runs), min(count, len(runs))):
        folders = [run.folder.path for run in hand]
        needed = [experiments[index] for index in sorted({origin[folder] for folder in folders})]
        device = "cuda" if any(run.backend.device == "cuda" for run in hand) else hand[0].backend.device
        shares.append(Share(needed, folders, device))
    return shares


def _hands(whole: list[list[Run]], count: int) -> list[list[Run]]:
    """Large groups train fastest, so groups are cut only until the pieces go round evenly."""
    cuts = [1] * len(whole)
    while count and sum(cuts) % count and (divisible := [i for i, group in enumerate(whole) if cuts[i] < len(group)]):
        cuts[max(divisible, key=lambda i: _work(whole[i]) / cuts[i])] += 1
    pieces = [group[start::cut] for group, cut in zip(whole, cuts, strict=True) for start in range(cut)]
    hands: list[list[Run]] = [[] for _ in range(count)]
    loads = [(0, index) for index in range(count)]
    for piece in sorted(pieces, key=_work, reverse=True):
        load, index = loads[0]
        hands[index] += piece
        heapq.heapreplace(loads, (load + _work(piece), index))
    return hands


def _work(group: list[Run]) -> int:
    solver = group[0].method.solver
    return len(group) * solver.max_iter * solver.batch_size
