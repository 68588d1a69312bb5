"""Carries experiments from their settings to their saved curves and reports."""

__lazy_modules__ = ["pcgd.report.folder", "pcgd.collect"]

from contextlib import ExitStack

from rich.console import Console

from pcgd.collect import save_views, view_folder
from pcgd.data.loading import shape_before_download
from pcgd.engines.backend import choose
from pcgd.engines.repeatable import repeatable
from pcgd.nets.layout import Layout
from pcgd.plan import Run, groups
from pcgd.planner import Planner, out_folder
from pcgd.report.folder import report
from pcgd.settings.schema import Experiment
from pcgd.store.claim import claim
from pcgd.training.memory import train_within_memory
from pcgd.training.progress import Progress


def launch(experiments: list[Experiment], console: Console) -> None:
    """Train the runs that are not stored yet, packing all the points of a sweep together, then report each point."""
    choices = [choose(experiment.options, experiment.net) for experiment in experiments]
    for experiment in experiments:
        if known := shape_before_download(experiment.dataset):
            Layout(experiment.net, *known)  # raises if the net does not fit
    with ExitStack() as stack:
        for out in {out_folder(experiment).resolve() for experiment in experiments}:
            stack.enter_context(claim(out))
        stack.enter_context(repeatable())
        planner = Planner(console)
        plans = [planner.plan(experiment, *choice) for experiment, choice in zip(experiments, choices, strict=True)]
        distinct = {run.folder.path: run for plan in plans for runs in plan.values() for run in runs}
        pending = [run for run in distinct.values() if run.folder.finished() is None]
        console.print(f"Runs: {len(pending)} to train, {len(distinct) - len(pending)} already finished")
        _train(pending, console, unscaled=all(experiment.options.scale == 1 for experiment in experiments))
        folders = [view_folder(out_folder(experiment), experiment) for experiment in experiments]
        for folder, experiment, plan in zip(folders, experiments, plans, strict=True):
            save_views(folder, experiment, plan)
        for folder in folders:
            report(folder, console)


def _train(runs: list[Run], console: Console, unscaled: bool) -> None:
    with Progress(console, runs, suggest_scale=unscaled) as progress:
        for group in groups(runs):
            train_within_memory(group, progress)
