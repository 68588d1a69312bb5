"""Carries experiments from their settings to their saved curves and reports."""

__lazy_modules__ = ["pcgd.collect"]

from contextlib import ExitStack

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
from pcgd.planner import Planner, out_folder
from pcgd.settings.layers import Net
from pcgd.settings.schema import Experiment
from pcgd.store.claim import claim, tidy


def launch(experiments: list[Experiment], console: Console) -> None:
    """Train the runs that are not stored yet, packing all the points of a sweep together, then report each point."""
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
            planner = Planner(console)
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
        publish(experiments, plans, console)
