"""An experiment's settings and data become its runs."""

import json
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from rich.console import Console

from pcgd.data.blind import blinded
from pcgd.data.examples import Examples
from pcgd.data.images import Images
from pcgd.data.loading import load
from pcgd.engines.agreement import disagreement
from pcgd.engines.backend import Backend
from pcgd.engines.base import Workload
from pcgd.errors import InvalidValue, UserError
from pcgd.methods.traits import Traits, find_traits
from pcgd.nets.layout import Layout
from pcgd.plan import Run
from pcgd.settings.launching import FUSED_SEEDS
from pcgd.settings.layers import OwnNet
from pcgd.settings.methods import Method
from pcgd.settings.schema import MAX_SEEDS, Experiment
from pcgd.settings.targets import Target
from pcgd.settings.tasks import Task
from pcgd.store.files import typed_path
from pcgd.store.runs import run_hash

_SPLITS = {"train": "training", "validation": "validation", "test": "test"}


def out_folder(experiment: Experiment) -> Path:
    return typed_path(experiment.options.out)


class Planner:
    """Loads each dataset, and checks each net, optimizer and engine, once for all the points of a sweep."""

    def __init__(self, console: Console) -> None:
        self._say = console.print
        self._known: dict[str, Any] = {}

    def _read_code(self, experiment: Experiment) -> dict[str, dict[str, str]]:
        """Each method's fingerprints. This imports the user's code, so a mistake there shows before a download."""
        net, task = experiment.net, experiment.task
        measures = [task.loss, *(metric.target for metric in task.metrics if metric.target)]
        shared = {"net": self._code(net.target)} if isinstance(net, OwnNet) else {}
        if task != Task():
            shared["task"] = run_hash({"each": list(map(self._code, measures))})
        return {
            name: shared | ({"optimizer": self._code(method.optimizer.target)} if method.optimizer else {})
            for name, method in experiment.methods.items()
        }

    def plan(self, experiment: Experiment, backend: Backend, reason: str) -> dict[str, list[Run]]:
        """Each method's runs, by seed."""
        options, point = experiment.options, " ".join(experiment.swept)
        if point:
            self._say(f"\nSweep point {point}")
        code, whole = self._read_code(experiment), self._load(experiment, backend.device)
        data = blinded(whole) if experiment.tuning and experiment.task.metrics[0].split == "test" else whole
        facts = experiment.net, data.shape, data.classes
        layout = self._once(("layout", facts), lambda: Layout(*facts))
        if isinstance(experiment.net, OwnNet):
            loaded = self._once(("loaded", facts), layout.loaded_tensors)
            code = {name: own | {"net": f"{own['net']} {loaded}"} for name, own in code.items()}
        traits = {name: self._traits(method, layout) for name, method in experiment.methods.items()}

        def workload(name: str) -> Workload:
            size = experiment.methods[name].solver.batch_size
            return Workload(layout, data, size, backend.dtype, experiment.task, traits[name].differentiates)

        for name in experiment.methods:
            if objection := self._objection(name, traits[name], backend, workload(name)):
                if options.engine not in ("auto", "torch"):
                    raise InvalidValue("engine", options.engine, objection)
                if options.precision and _unfit_precision(traits[name], options.precision):
                    raise InvalidValue("precision", options.precision, objection)
                backend, reason = backend.plain(options.precision), objection
        seeds = options.seeds or (FUSED_SEEDS if backend.engine == "fused" else 1)

        *others, last = (f"{whole.sizes[split]:,} {word}" for split, word in _SPLITS.items() if split in whole.sizes)
        noun = "images" if isinstance(data, Images) else "examples"
        self._say(f"Data: {experiment.dataset.name}, {data.origin}, {', '.join(others)} and {last} {noun}")
        self._say(f"Engine: {backend.engine} in {backend.precision} on {backend.hardware} ({reason})")
        shortened = f", scale: {options.scale:g} of the schedule" if options.scale != 1 else ""
        self._say(f"Net: {experiment.net.name}, seeds: {seeds}{shortened}")
        plan = {}
        for name, method in experiment.methods.items():
            order = f" reshuffle={experiment.reshuffled[name]}".lower() if name in experiment.reshuffled else ""
            if not experiment.tuning:
                self._say(f"  {name}: {_describe(method)}{order}")
            if not traits[name].restorable:
                self._say(f"  {name} keeps state that cannot be saved, so an interrupted run of it starts again")
            logged = experiment.labels[name] if experiment.tuning else f"{name} {point}".strip()
            first = Run(
                logged, method, 0, experiment.dataset_of(name), workload(name), backend,
                out_folder(experiment), traits[name], code[name], options.save_weights, options.timed,
            )  # fmt: skip
            plan[name] = [replace(first, seed=MAX_SEEDS * experiment.tuning + seed) for seed in range(seeds)]
        return plan

    def _once[T](self, key: object, compute: Callable[[], T]) -> T:
        if (text := repr(key)) not in self._known:
            self._known[text] = compute()
        return self._known[text]

    def _code(self, target: Target) -> str:
        return self._once(("code", target), target.fingerprint)

    def _traits(self, method: Method, layout: Layout) -> Traits:
        if method.optimizer is None:
            return Traits()
        for name in filter(method.optimizer.target.accepts, method.optimizer.claimed):
            own = method.optimizer.target.key
            raise UserError(
                f"{own}.{name} is pcgd's key, but the optimizer has one too: give its own as {own}.arguments.{name}"
            )
        key = "traits", method.optimizer, method.jumps, layout.shapes
        return self._once(key, lambda: find_traits(method, layout.shapes))

    def _load(self, experiment: Experiment, device: str) -> Images | Examples:
        def loaded() -> Images | Examples:
            if experiment.dataset.targets:
                return Examples(experiment.dataset, torch.device(device))
            return load(experiment.dataset, typed_path(experiment.options.cache), self._say).to(torch.device(device))

        return self._once(("data", experiment.dataset.contents, device), loaded)

    def _objection(self, name: str, traits: Traits, backend: Backend, workload: Workload) -> str | None:
        """Why the method cannot train on this backend, if so."""
        if traits.differentiates and backend.engine != "torch":
            return f"{name} differentiates its gradients, which needs the plain engine"
        if _unfit_precision(traits, backend.precision):
            return f"{name} cannot work with the loss scale and the repeated steps of float16"
        if backend.engine in ("torch", "split"):  # both run torch's own layers
            return None

        def check() -> str | None:
            self._say(f"Checking the {backend.engine} engine against the plain one (a first start compiles it)")
            return disagreement(backend, workload)

        return self._once(
            ("check", backend, workload.data.fingerprint, workload.layout.net, workload.batch_size), check
        )


def _unfit_precision(traits: Traits, precision: str) -> bool:
    return precision == "float16" and (traits.differentiates or not traits.restorable)


def _describe(method: Method) -> str:
    values = asdict(method.solver) | {"nesterov": method.nesterov}
    if optimizer := method.optimizer:
        shared = {key: values[key] for key in ("batch_size", "max_iter", "test_interval")}
        groups = [{"names": own.names, "rank": own.rank} | own.options for own in optimizer.groups]
        values = optimizer.target.arguments | ({"groups": groups} if groups else {}) | shared
    values |= asdict(method.schedule)
    for settings in method.rule_settings().values():
        values |= settings or {}
    if method.forecast:
        values["predictions"] = method.predictions
    typed = {key: json.dumps(value, separators=(",", ":"), ensure_ascii=False) for key, value in values.items()}
    words = [f"{key}={text}".replace('"', "") for key, text in typed.items()]
    return " ".join([optimizer.target.path, *words] if optimizer else words)
