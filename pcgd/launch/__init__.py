"""Carries experiments from their settings to their saved curves and reports."""

__lazy_modules__ = ["pcgd.collect"]

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from rich.console import Console

from pcgd.collect import publish
from pcgd.data.loading import shape_before_download
from pcgd.engines.backend import choose
from pcgd.engines.repeatable import repeatable
from pcgd.launch.jobs import Cluster
from pcgd.launch.shares import deal, runs_by_folder, train_here
from pcgd.launch.submissions import wait_for_earlier_jobs
from pcgd.launch.workers import train_in_workers, worker_count
from pcgd.nets.layout import Layout
from pcgd.plan import Plan
from pcgd.planner import Planner, out_folder
from pcgd.settings.layers import Net
from pcgd.settings.schema import Experiment
from pcgd.store.claim import claim, tidy


def launch(experiments: list[Experiment], console: Console) -> None:
    with trained(experiments, console, Planner(console)) as plans:
        publish(experiments, plans, console)


@contextmanager
def trained(experiments: list[Experiment], console: Console, planner: Planner) -> Iterator[list[Plan]]:
    """Train the runs that are not stored yet, packing all the points of a sweep together. It holds their folders."""
    launching = experiments[0].launching
    outs = sorted({out_folder(experiment).resolve() for experiment in experiments})
    cluster = None if launching.launcher == "here" else Cluster(experiments, outs, console)
    choices = [] if cluster else [choose(experiment) for experiment in experiments]
    for experiment in experiments:
        if isinstance(experiment.net, Net) and (known := shape_before_download(experiment.dataset)):
            Layout(experiment.net, *known)  # raises if the net does not fit
    with ExitStack() as stack:
        for out in outs:
            stack.enter_context(claim(out))
            wait_for_earlier_jobs(out, console)
            tidy(out)
        stack.enter_context(repeatable())
        if cluster:
            plans = cluster.plans()
        else:
            plans = [planner.plan(experiment, *choice) for experiment, choice in zip(experiments, choices, strict=True)]
        distinct = runs_by_folder(plans)
        pending = [run for run in distinct.values() if run.folder.finished() is None]
        console.print(f"Runs: {len(pending)} to train, {len(distinct) - len(pending)} already finished")
        if cluster:
            cluster.train(deal(pending, launching.slurm.jobs, experiments, plans))
        elif (workers := worker_count(launching.workers, pending)) > 1:
            train_in_workers(deal(pending, workers, experiments, plans), console)
        else:
            train_here(pending, experiments, console)
        yield plans
