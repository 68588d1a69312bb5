"""A composed config becomes an `Experiment`."""

from dataclasses import asdict, fields, replace
from typing import Any

from omegaconf import OmegaConf

from pcgd.errors import UserError
from pcgd.optim.forecast import Forecast
from pcgd.settings import library
from pcgd.settings.dataset import DataSource
from pcgd.settings.launching import LAUNCHING_KEYS, Launching, require_launchable
from pcgd.settings.layers import Net
from pcgd.settings.overrides import Assignment, sweep_points
from pcgd.settings.schedules import SCHEDULES, Schedule, shorten
from pcgd.settings.schema import Experiment, Method, MethodKind, Options, Reference, Solver
from pcgd.settings.typed import require_known, section, tagged, typed

_SECTIONS = ("net", "dataset", "schedule", "solver", "pcgd", "method", "reference", *LAUNCHING_KEYS)


def read_experiments(arguments: list[str], multirun: bool = False) -> list[Experiment]:
    """One checked experiment per point of the sweep that `arguments` describe."""
    points, experiments = sweep_points(arguments, multirun), []
    for point in points:
        experiments.append(experiment := _experiment(point))
        require_launchable(len(points), len(experiment.methods), experiment.options.seeds)
        if experiment.launching != experiments[0].launching:
            raise UserError(f"{', '.join(LAUNCHING_KEYS)} must be the same at every point of a sweep")
    return experiments


def _experiment(point: list[Assignment]) -> Experiment:
    config = library.load("config", {assignment.key: assignment.value for assignment in point})
    require_known(config, [*_SECTIONS, *_keys(Options)], "")
    options = typed(Options, {key: value for key, value in config.items() if key not in _SECTIONS})
    solver = typed(Solver, config["solver"], "solver")
    forecast = _forecast(config["pcgd"], "pcgd")
    schedule = tagged(SCHEDULES, "policy", config["schedule"], "schedule").scaled(options.scale)
    dataset = typed(DataSource, config["dataset"], "dataset")
    reference = None if config["reference"] is None else typed(Reference, config["reference"], "reference")
    for assignment in point:
        head, name, *_ = [*assignment.key.split("."), ""]
        if head == "method" and name not in options.methods:
            raise UserError(f"{assignment.key} has no effect: methods is [{','.join(options.methods)}]")

    own_values = section("method", config["method"])
    config["method"] = {
        name: section(f"method.{name}", library.load_choice("method", name, "methods"))
        | section(f"method.{name}", own_values.get(name, {}))
        for name in dict.fromkeys([*options.methods, *own_values])
    }
    methods, labels = {}, {}
    for name in options.methods:
        labels[name], methods[name] = _method(name, config["method"][name], solver, forecast, schedule, options.scale)
    return Experiment(
        options=options,
        net=Net.parse(config["net"]),
        dataset=dataset,
        methods=methods,
        labels=labels,
        reference=reference if reference and reference.dataset == dataset.name else None,
        config_yaml=OmegaConf.to_yaml(config),
        launching=Launching.parse(config),
        overrides=[assignment.typed for assignment in point],
        swept=[assignment.typed for assignment in point if assignment.swept],
    )


def _method(
    name: str, own: dict[str, Any], solver: Solver, forecast: Forecast, schedule: Schedule, scale: float
) -> tuple[str, Method]:
    key = f"method.{name}"

    def part(cls: type) -> dict[str, Any]:
        return {field: own[field] for field in _keys(cls) if field in own}

    require_known(own, [*_keys(MethodKind), *_keys(Solver), *_keys(Forecast)], f"{key}.")
    kind = typed(MethodKind, {"label": name} | part(MethodKind), key)
    if part(Forecast) and not kind.predict:
        raise UserError(f"{key}.{next(iter(part(Forecast)))} has no effect: {name} makes no predictions")
    solver = typed(Solver, asdict(solver) | part(Solver), key)
    return kind.label, Method(
        solver=replace(solver, max_iter=shorten(solver.max_iter, scale)),
        schedule=schedule,
        nesterov=kind.nesterov,
        forecast=_forecast(asdict(forecast) | part(Forecast), key) if kind.predict else None,
    )


def _forecast(values: object, key: str) -> Forecast:
    settings = section(key, values)
    if isinstance(settings.get("lookahead"), int | float):
        settings["lookahead"] = [settings["lookahead"]] * 2
    return typed(Forecast, settings, key)


def _keys(cls: type) -> list[str]:
    return [field.name for field in fields(cls)]
