"""What the user typed becomes a contest's experiments, and each method's search space in them."""

from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from pcgd.errors import require
from pcgd.settings import library
from pcgd.settings.experiments import read_experiments
from pcgd.settings.layers import Learned, Net
from pcgd.settings.overrides import Assignment, sweep_points
from pcgd.settings.schema import Experiment
from pcgd.settings.typed import keys, section, typed
from pcgd.store.views import folder_name
from pcgd.tuning.arguments import head_of, key_of, meant_for, out_of
from pcgd.tuning.selection import Effort
from pcgd.tuning.spaces import Values, draw_trials
from pcgd.tuning.variants import config_of, has_validation, with_variants

_OWN_KEYS = (*keys(Effort), "out")


@dataclass(frozen=True)
class Round:
    """The contest in one experiment."""

    name: str
    folder: Path
    experiment: Experiment
    spaces: dict[str, Values]  # by method
    trials: dict[str, list[Values]]


@dataclass(frozen=True)
class Rules:
    out: Path
    effort: Effort
    rounds: list[Round]

    def spaces_text(self) -> str:
        spaces = {own.name: own.spaces for own in self.rounds}
        return yaml.safe_dump(spaces, sort_keys=False, default_flow_style=None, allow_unicode=True)


def read_rules(arguments: list[str]) -> Rules:
    defaults = library.load("compare")
    (own,) = sweep_points([each for each in arguments if head_of(each) in _OWN_KEYS], multirun=False)
    given = {each.key: each.value for each in own if each.key != "out"}
    effort = typed(Effort, {key: defaults[key] for key in keys(Effort)} | given)
    out = out_of(arguments, "results/compare")
    picked = sweep_points([each for each in arguments if key_of(each) == "experiment"], multirun=True)
    names = [str(point[0].value) for point in picked if point]
    rounds = []
    for pick, name in zip(picked, names or [""], strict=True):
        rest = meant_for(name, arguments, [*_OWN_KEYS, "experiment", *names])
        for point in sweep_points(rest, multirun=True):
            rounds.append(_round([*pick, *point], out, effort.trials, defaults))
    folders = [each.folder.name for each in rounds]
    require(len(set(folders)) == len(folders), "experiments", folders, "each needs a name of its own")
    methods = [each.experiment.options.methods for each in rounds]
    require(all(each == methods[0] for each in methods), "methods", methods, "must be the same in every experiment")
    return Rules(out, effort, rounds)


def _round(point: list[Assignment], out: Path, count: int, defaults: Values) -> Round:
    given = {each.key: each.value for each in point}
    written_keys = (each.typed for each in point if each.key != "dataset.normalise")
    (written,) = read_experiments([*defaults["overrides"], *written_keys])
    methods = written.options.methods
    require(len(methods) > 1, "methods", methods, "a contest needs at least two")
    name = ",".join([written.options.name, *(each.typed for each in point if each.swept and each.key != "experiment")])
    fair, factor = _fair(written, given, defaults)
    (experiment,) = read_experiments([*fair, *(each.typed for each in point), f"out={out / folder_name(name)}"])
    spaces = {method: _space(experiment, method, given, factor, defaults) for method in methods}

    def trials(method: str) -> list[Values]:
        solver = experiment.methods[method].solver
        fewer_tests = {"test_interval": max(solver.test_interval, solver.max_iter // defaults["tests_in_a_trial"])}
        return [trial | fewer_tests | {"like": method} for trial in draw_trials(spaces[method], count)]

    drawn = {method: trials(method) for method in methods}
    # So that a mistake in a space shows before any training.
    with_variants(experiment, {f"{m} {i}": trial for m, own in drawn.items() for i, trial in enumerate(own)}, 1)
    return Round(name, out / folder_name(name), experiment, spaces, drawn)


def _fair(written: Experiment, given: Values, defaults: Values) -> tuple[list[str], float]:
    """The overrides that give what a reviewer expects, and the factor on Caffe's rate that goes with them."""
    fair = [*defaults["overrides"], *[f"dataset.validation={defaults['validation']}"] * (not has_validation(written))]
    raw_images = not (written.dataset.normalise or written.dataset.targets or written.task.has_own_loss)
    if not (raw_images and given.get("dataset.normalise", True)):
        return fair, 1
    fair.append("dataset.normalise=true")
    if not isinstance(written.net, Net):
        return fair, 1
    adapted = defaults["for_normalised"]
    if not any(key.endswith((".std", ".filler")) for key in given):
        for index, layer in enumerate(written.net.layers):
            if isinstance(layer, Learned) and layer.std is not None:
                fair.append(f"net.layers.{index}={{filler:{adapted['filler']},std:null}}")
    return fair, adapted["rate_factor"]


def _space(experiment: Experiment, name: str, given: Values, factor: float, defaults: Values) -> Values:
    own, method, space = config_of(experiment)["method"][name], experiment.methods[name], dict[str, Any]()
    if own.get("lr", True) is not None:
        as_it_is = method.optimizer or given.keys() & {"solver.lr", f"method.{name}.lr"}
        rate = method.solver.lr * (1 if as_it_is else factor)
        space["lr"] = {"log": [float(f"{rate * end:.3g}") for end in defaults["rate_factors"]]}
    fixed = {*own, *(key.rpartition(".")[2] for key in given if head_of(key) in ("solver", "pcgd"))}
    has = vars(method) | {"solver": not method.optimizer}
    for part, usual in defaults["spaces"].items():
        space |= {key: deepcopy(values) for key, values in usual.items() if has[part] and key not in fixed}
    return space | section(f"method.{name}.search_space", own.get("search_space", {}))
