"""An experiment's method becomes many, without composing the configs again for each."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

from omegaconf import OmegaConf

from pcgd.errors import require
from pcgd.settings.methods import Solver, parse_forecast, parse_method
from pcgd.settings.schedules import SCHEDULES, Schedule
from pcgd.settings.schema import Experiment
from pcgd.settings.typed import tagged, typed
from pcgd.tuning.spaces import Values


def with_variants(experiment: Experiment, variants: Mapping[str, Values], seeds: int) -> Experiment:
    """Each variant is the first method with other values for its keys. A `schedule` is given whole, with its `policy`,
    and `scale` shortens that variant alone.
    """
    options = experiment.options
    config = cast(dict[str, Any], OmegaConf.to_container(OmegaConf.create(experiment.config_yaml)))
    solver, forecast = typed(Solver, config["solver"], "solver"), parse_forecast(config["pcgd"], "pcgd")
    settings = {name: config["method"][options.methods[0]] | values for name, values in variants.items()}

    def schedule(values: object) -> Schedule:
        return tagged(SCHEDULES, "policy", values or config["schedule"], "schedule")

    methods, labels = {}, {}
    for name, values in settings.items():
        own = dict(values)
        scale = own.pop("scale", 1)
        require(isinstance(scale, int | float) and 0 < scale <= 1, "scale", scale, "must be above 0 and at most 1")
        labels[name], methods[name] = parse_method(name, own, solver, forecast, schedule, options.scale * scale)
    return replace(
        experiment,
        options=replace(options, methods=list(methods), seeds=seeds),
        methods=methods,
        labels=labels,
        config_yaml=OmegaConf.to_yaml(config | {"methods": list(methods), "method": settings}),
    )
