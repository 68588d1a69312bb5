"""An experiment's settings and data become its runs."""

from dataclasses import asdict, replace
from pathlib import Path

import torch
from rich.console import Console

from pcgd.data.images import Images
from pcgd.data.loading import load
from pcgd.engines.agreement import disagreement
from pcgd.engines.backend import Backend
from pcgd.engines.base import Workload
from pcgd.errors import InvalidValue
from pcgd.nets.layout import Layout
from pcgd.plan import Run
from pcgd.settings.schema import Experiment, Method
from pcgd.store.files import typed_path

_FUSED_SEEDS = 10


def out_folder(experiment: Experiment) -> Path:
    return typed_path(experiment.options.out)


class Planner:
    """Loads each dataset, and checks each engine on each workload, once for all the points of a sweep."""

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
            if backend.engine != "torch" and (objection := self._objection(backend, workload(method))):
                if options.engine != "auto":
                    raise InvalidValue("engine", options.engine, objection)
                backend, reason = backend.plain(options.precision), objection
        seeds = options.seeds or (_FUSED_SEEDS if backend.engine == "fused" else 1)

        counts = f"{len(images.train.labels):,} training and {len(images.test.labels):,} test images"
        self._say(f"Data: {experiment.dataset.name}, {images.origin}, {counts}")
        self._say(f"Engine: {backend.engine} in {backend.precision} on {backend.hardware} ({reason})")
        shortened = f", scale: {options.scale:g} of the schedule" if options.scale != 1 else ""
        self._say(f"Net: {experiment.net.name}, seeds: {seeds}{shortened}")
        plan = {}
        for name, method in experiment.methods.items():
            self._say(f"  {name}: {_describe(method)}")
            label, out = f"{name} {point}".strip(), out_folder(experiment)
            first = Run(label, method, 0, experiment.dataset.reshuffle, workload(method), backend, out)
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
            if backend.device == "cuda":
                self._say(f"Compiling the {backend.engine} engine's kernels and checking them against the plain engine")
            self._objections[key] = disagreement(backend, workload)
        return self._objections[key]


def _describe(method: Method) -> str:
    values = asdict(method.solver) | {"nesterov": method.nesterov} | asdict(method.schedule)
    if method.forecast:
        values |= asdict(method.forecast) | {"predictions": method.predictions}
    return " ".join(f"{key}={str(value).replace(' ', '').lower()}" for key, value in values.items())
