"""A composed config becomes an `Experiment`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from omegaconf import OmegaConf

from pcgd.errors import UserError, require_choice
from pcgd.settings import library
from pcgd.settings.claims import read_claims
from pcgd.settings.dataset import DataSource
from pcgd.settings.launching import LAUNCHING_KEYS, Launching, require_launchable
from pcgd.settings.layers import parse_net
from pcgd.settings.methods import Method, Solver, parse_forecast, parse_method
from pcgd.settings.overrides import Assignment, sweep_points
from pcgd.settings.schedules import SCHEDULES, Schedule
from pcgd.settings.schema import Experiment, Options, Reference
from pcgd.settings.tasks import Task
from pcgd.settings.trials import at_rates
from pcgd.settings.typed import keys, require_known, section, tagged, typed
from pcgd.store.paper import Paper

_SECTIONS = ("net", "task", "dataset", "schedule", "solver", "pcgd", "method", "reference", *LAUNCHING_KEYS)


@dataclass(frozen=True)
class _Order:
    reshuffle: bool


def read_experiments(arguments: list[str], multirun: bool = False) -> list[Experiment]:
    """One checked experiment per point of the sweep that `arguments` describe."""
    points, experiments = sweep_points(arguments, multirun), []
    method_file = cache(lambda name: library.load_choice("method", name, "methods"))
    claims_file = cache(read_claims)
    for point in points:
        experiments.append(experiment := _experiment(point, method_file, claims_file))
        require_launchable(len(points), len(experiment.methods), experiment.options.seeds)
        if experiment.launching != experiments[0].launching:
            raise UserError(f"{', '.join(LAUNCHING_KEYS)} must be the same at every point of a sweep")
    return experiments


def _experiment(
    point: list[Assignment], method_file: Callable[[str], object], claims_file: Callable[[str], tuple[str, Paper]]
) -> Experiment:
    config = library.load("config", {assignment.key: assignment.value for assignment in point})
    require_known(config, [*_SECTIONS, *keys(Options)], "")
    options = typed(Options, {key: value for key, value in config.items() if key not in _SECTIONS})
    solver = typed(Solver, config["solver"], "solver")
    forecast = parse_forecast(config["pcgd"], "pcgd")
    schedule = tagged(SCHEDULES, "policy", config["schedule"], "schedule")
    dataset = DataSource.parse(config["dataset"])
    reference = None if config["reference"] is None else typed(Reference, config["reference"], "reference")
    for assignment in point:
        head, name, *_ = [*assignment.key.split("."), ""]
        if head == "method" and name not in options.methods:
            raise UserError(f"{assignment.key} has no effect: methods is [{','.join(options.methods)}]")

    own_values = section("method", config["method"])
    config["method"] = {
        name: _method_values(name, own_values.get(name, {}), method_file)
        for name in dict.fromkeys([*options.methods, *own_values])
    }
    methods, reshuffled = dict[str, Method](), dict[str, bool]()
    labels, trials = {}, {}
    for name in options.methods:
        own = dict(config["method"][name])
        order = typed(_Order, {"reshuffle": own.pop("reshuffle")}, f"method.{name}") if "reshuffle" in own else None
        given = own.get("schedule")
        its = schedule if given is None else _own_schedule(given, f"method.{name}.schedule", point)

        def parse(values: dict[str, Any], name: str = name, its: Schedule = its) -> tuple[str, Method]:
            return parse_method(name, values, solver, forecast, lambda _: its, options.scale)

        labels[name], untried = parse(own)
        tried = at_rates(name, own, untried.solver.lr, options.trial_rates)
        methods |= {trial: untried if values is own else parse(values)[1] for trial, values in tried.items()}
        reshuffled |= dict.fromkeys(tried, order.reshuffle) if order else {}
        trials[name] = list(tried)
    task = Task.parse(config["task"])
    comparable = reference and reference.dataset == dataset.name and task.metrics[0] == Task.metrics[0]
    about, paper = claims_file(options.claims) if options.claims else (None, None)
    return Experiment(
        options=options,
        net=parse_net(config["net"]),
        task=task,
        dataset=dataset,
        methods=methods,
        labels=labels,
        reference=reference if comparable else None,
        config_yaml=OmegaConf.to_yaml(config),
        launching=Launching.parse(config),
        overrides=[assignment.typed for assignment in point],
        swept=[assignment.typed for assignment in point if assignment.swept],
        trials={} if options.trial_rates == [1] else trials,
        paper=paper if about == dataset.name else None,
        reshuffled=reshuffled,
    )


def _method_values(name: str, given: object, method_file: Callable[[str], object]) -> dict[str, Any]:
    """A method with no file of its own starts from the one that it is `like`."""
    own = section(key := f"method.{name}", given)
    if "like" not in own or name in library.choices("method"):
        return section(key, method_file(name)) | own
    require_choice(f"{key}.like", like := own.pop("like"), library.choices("method"))
    return section(key, method_file(like)) | {"label": name} | own


def _own_schedule(values: object, key: str, point: list[Assignment]) -> Schedule:
    """A file of the schedule group by its name, or by its `policy` with other values beside it."""
    given = {"policy": values} if isinstance(values, str) else section(key, values)
    require_choice(
        key if isinstance(values, str) else f"{key}.policy",
        name := given.pop("policy", None),
        library.choices("schedule"),
    )
    others = {own.key: own.value for own in point if not own.key.startswith("schedule.")}
    return tagged(SCHEDULES, "policy", library.load("config", others | {"schedule": name})["schedule"] | given, key)
