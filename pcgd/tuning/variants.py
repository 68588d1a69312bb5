"""An experiment's methods become many, without composing the configs again for each."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

from omegaconf import OmegaConf

from pcgd.errors import require
from pcgd.settings.methods import Solver, parse_forecast, parse_method
from pcgd.settings.schedules import SCHEDULES, Fixed
from pcgd.settings.schema import Experiment
from pcgd.settings.trials import at_rates
from pcgd.settings.typed import tagged, typed
from pcgd.tuning.spaces import Values

_NOT_FOR_THE_METHOD = ("reshuffle", "schedule")


def config_of(experiment: Experiment) -> dict[str, Any]:
    return cast(dict[str, Any], OmegaConf.to_container(OmegaConf.create(experiment.config_yaml)))


def score_sign(experiment: Experiment) -> int:
    return 1 if experiment.task.metrics[0].better == "higher" else -1


def has_validation(experiment: Experiment) -> bool:
    return bool(experiment.dataset.validation) or "validation" in (experiment.dataset.targets or ())


def with_variants(experiment: Experiment, variants: Mapping[str, Values], seeds: int) -> Experiment:
    """Each variant is the method that it is `like`, by default the first, with other values for its keys.

    A `schedule` is given whole, with its `policy`, and `scale` shortens that variant alone.
    """
    require(has_validation(experiment), "dataset.validation", None, "tuning needs a validation split")
    options, config = experiment.options, config_of(experiment)
    require(options.trial_rates == [1], "trial_rates", options.trial_rates, "tuning chooses the rates")
    solver, forecast = typed(Solver, config["solver"], "solver"), parse_forecast(config["pcgd"], "pcgd")
    methods, labels, written, reshuffled = {}, {}, {}, {}
    for name, values in variants.items():
        changes = dict(values)
        like, scale = changes.pop("like", options.methods[0]), changes.pop("scale", 1)
        require(isinstance(scale, int | float) and 0 < scale <= 1, "scale", scale, "must be above 0 and at most 1")
        base, rate = config["method"][like], experiment.methods[like].solver.lr
        if isinstance(changes.get("lr"), int | float):  # its groups' own rates keep their proportions
            (base,) = at_rates(like, base, rate, [changes["lr"] / rate]).values()
        written[name] = base | changes
        own = {"label": like} | {key: value for key, value in written[name].items() if key not in _NOT_FOR_THE_METHOD}
        schedule = experiment.methods[like].schedule
        if "schedule" in changes:
            schedule = tagged(SCHEDULES, "policy", changes["schedule"], f"method.{like}.schedule").scaled(options.scale)
        labels[name], method = parse_method(like, own, solver, forecast, lambda _: Fixed(""), options.scale * scale)
        methods[name] = replace(method, schedule=schedule.scaled(scale))
        if "reshuffle" in written[name]:
            reshuffled[name] = bool(written[name]["reshuffle"])
        if scale != 1:
            written[name]["max_iter"] = round(written[name].get("max_iter", solver.max_iter) * scale)
    return replace(
        experiment,
        options=replace(options, methods=list(methods), seeds=seeds),
        methods=methods,
        labels=labels,
        reshuffled=reshuffled,
        config_yaml=OmegaConf.to_yaml(config | {"methods": list(methods), "method": written, "seeds": seeds}),
    )
