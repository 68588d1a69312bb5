"""Carries experiments from their settings to their saved curves and reports."""

__lazy_modules__ = ["pcgd.report.folder", "pcgd.collect"]

from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path

import torch
from rich.console import Console

from pcgd.collect import save_views, view_folder
from pcgd.data.images import Images
from pcgd.data.loading import load, shape_before_download
from pcgd.engines.agreement import disagreement
from pcgd.engines.backend import Backend, choose
from pcgd.engines.base import Workload
from pcgd.engines.repeatable import repeatable
from pcgd.errors import InvalidValue, UserError
from pcgd.nets.layout import Layout
from pcgd.plan import Run, groups
from pcgd.report.folder import report
from pcgd.settings.schema import Experiment, Method
from pcgd.store.claim import claim
from pcgd.store.files import typed_path
from pcgd.training.loop import train
from pcgd.training.progress import Progress

_DEFAULT_SEEDS = {"fused": 10, "torch": 1}


def launch(experiments: list[Experiment], console: Console) -> None:
    """Train the runs that are not stored yet, packing all the points of a sweep together, then report each point."""
    choices = [choose(experiment.options, experiment.net) for experiment in experiments]
    for experiment in experiments:
        if known := shape_before_download(experiment.dataset):
            Layout(experiment.net, *known)  # raises if the net does not fit
    with ExitStack() as stack:
        for out in {_out(experiment).resolve() for experiment in experiments}:
            stack.enter_context(claim(out))
        stack.enter_context(repeatable())
        planner = _Planner(console)
        plans = [planner.plan(experiment, *choice) for experiment, choice in zip(experiments, choices, strict=True)]
        distinct = {run.folder.path: run for plan in plans for runs in plan.values() for run in runs}
        pending = [run for run in distinct.values() if run.folder.finished() is None]
        console.print(f"Runs: {len(pending)} to train, {len(distinct) - len(pending)} already finished")
        _train(pending, console, unscaled=all(experiment.options.scale == 1 for experiment in experiments))
        folders = [view_folder(_out(experiment), experiment) for experiment in experiments]
        for folder, experiment, plan in zip(folders, experiments, plans, strict=True):
            save_views(folder, experiment, plan)
        for folder in folders:
            report(folder, console)


def _train(runs: list[Run], console: Console, unscaled: bool) -> None:
    with Progress(console, runs, suggest_scale=unscaled) as progress:
        for group in groups(runs):
            try:
                train(group, progress)
            except torch.OutOfMemoryError:
                raise UserError(
                    f"The device has too little memory for {len(group)} runs at once: lower solver.batch_size, or "
                    "raise seeds in steps, since finished runs are kept"
                ) from None


def _out(experiment: Experiment) -> Path:
    return typed_path(experiment.options.out)


class _Planner:
    """Loads each dataset, and checks each fused workload, once for all the points of a sweep."""

    def __init__(self, console: Console) -> None:
        self._say = console.print
        self._images: dict[tuple[object, ...], Images] = {}
        self._objections: dict[tuple[object, ...], str | None] = {}

    def plan(self, experiment: Experiment, backend: Backend, reason: str) -> dict[str, list[Run]]:
        """Each method's runs, by seed."""
        options, point = experiment.options, " ".join(experiment.swept)
        if point:
            self._say(f"\nSweep point {point}")
        images = self._load(experiment, backend.device)
        layout = Layout(experiment.net, images.shape, images.classes)

        def workload(method: Method) -> Workload:
            return Workload(layout, images, method.solver.batch_size, backend.dtype)

        for method in experiment.methods.values():
            if backend.engine == "fused" and (objection := self._objection(backend, workload(method))):
                if options.engine == "fused":
                    raise InvalidValue("engine", "fused", objection)
                backend, reason = backend.plain(options.precision), objection
        seeds = options.seeds or _DEFAULT_SEEDS[backend.engine]

        counts = f"{len(images.train.labels):,} training and {len(images.test.labels):,} test images"
        self._say(f"Data: {experiment.dataset.name}, {images.origin}, {counts}")
        self._say(f"Engine: {backend.engine} in {backend.precision} on {backend.hardware} ({reason})")
        shortened = f", scale: {options.scale:g} of the schedule" if options.scale != 1 else ""
        self._say(f"Net: {experiment.net.name}, seeds: {seeds}{shortened}")
        plan = {}
        for name, method in experiment.methods.items():
            self._say(f"  {name}: {_describe(method)}")
            label = f"{name} {point}".strip()
            first = Run(label, method, 0, experiment.dataset.reshuffle, workload(method), backend, _out(experiment))
            plan[name] = [replace(first, seed=seed) for seed in range(seeds)]
        return plan

    def _load(self, experiment: Experiment, device: str) -> Images:
        key = (experiment.dataset.source, experiment.dataset.path, device)
        if key not in self._images:
            images = load(experiment.dataset, typed_path(experiment.options.cache), self._say)
            self._images[key] = images.to(torch.device(device))
        return self._images[key]

    def _objection(self, backend: Backend, workload: Workload) -> str | None:
        key = (backend, workload.images.fingerprint, repr(workload.layout.net), workload.batch_size)
        if key not in self._objections:
            self._say("Compiling the fused kernels and checking them against the plain engine")
            self._objections[key] = disagreement(backend, workload)
        return self._objections[key]


def _describe(method: Method) -> str:
    values = asdict(method.solver) | {"nesterov": method.nesterov} | asdict(method.schedule)
    if method.forecast:
        values |= asdict(method.forecast) | {"predictions": method.predictions}
    return " ".join(f"{key}={str(value).replace(' ', '').lower()}" for key, value in values.items())
