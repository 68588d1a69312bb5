"""What the user typed becomes a contest's experiments, and each method's search space in them."""

from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from pcgd.errors import require
from pcgd.settings import library
from pcgd.settings.experiments import read_experiments
from pcgd.settings.overrides import Assignment, sweep_points
from pcgd.settings.schema import Experiment
from pcgd.settings.typed import keys, section, typed
from pcgd.store.files import typed_path
from pcgd.store.views import folder_name
from pcgd.tuning.arguments import head_of, key_of, meant_for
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
    out = next((each.typed.partition("=")[2] for each in own if each.key == "out"), "results/compare")
    require(bool(out), "out", out, "must name a folder")
    picked = sweep_points([each for each in arguments if key_of(each) == "experiment"], multirun=True)
    names = [str(point[0].value) for point in picked if point]
    rounds = []
    for pick, name in zip(picked, names or [""], strict=True):
        rest = meant_for(name, arguments, [*_OWN_KEYS, "experiment", *names])
        for point in sweep_points(rest, multirun=True):
            rounds.append(_round([*pick, *point], typed_path(out), effort.trials, defaults))
    folders = [each.folder.name for each in rounds]
    require(len(set(folders)) == len(folders), "experiments", folders, "each needs a name of its own")
    methods = [each.experiment.options.methods for each in rounds]
    require(all(each == methods[0] for each in methods), "methods", methods, "must be the same in every experiment")
    return Rules(typed_path(out), effort, rounds)


def _round(point: list[Assignment], out: Path, count: int, defaults: dict[str, Any]) -> Round:
    arguments, typed_keys = [each.typed for each in point], {each.key for each in point}
    (written,) = read_experiments([*(own for own in defaults["overrides"] if key_of(own) == "schedule"), *arguments])
    methods = written.options.methods
    require(len(methods) > 1, "methods", methods, "a contest needs at least two")
    name = ",".join([written.options.name, *(each.typed for each in point if each.swept and each.key != "experiment")])
    fair = [*defaults["overrides"], *["dataset.normalise=true"] * (not written.dataset.targets)]
    fair += [f"dataset.validation={defaults['validation']}"] * (not has_validation(written))
    (experiment,) = read_experiments([*fair, *arguments, f"out={(folder := out / folder_name(name))}"])
    rescaled = experiment.dataset.normalise and not written.dataset.normalise
    config = config_of(experiment)

    def space(method: str) -> Values:
        own, settings = config["method"][method], experiment.methods[method]
        fixed = {*own, *(key.rpartition(".")[2] for key in typed_keys if head_of(key) in ("solver", "pcgd"))}
        found: Values = {}
        if own.get("lr", True) is not None:
            for_raw_pixels = (
                rescaled and not settings.optimizer and not typed_keys & {"solver.lr", f"method.{method}.lr"}
            )
            rate = settings.solver.lr * (defaults["normalised_factor"] if for_raw_pixels else 1)
            found["lr"] = {"log": [float(f"{rate * factor:.3g}") for factor in defaults["rate_factors"]]}
        has = vars(settings) | {"solver": not settings.optimizer}
        for part, usual in defaults["spaces"].items():
            found |= {key: deepcopy(values) for key, values in usual.items() if has[part] and key not in fixed}
        return found | section(f"method.{method}.search_space", own.get("search_space", {}))

    def trials(method: str) -> list[Values]:
        solver = experiment.methods[method].solver
        fewer_tests = {"test_interval": max(solver.test_interval, solver.max_iter // defaults["tests_in_a_trial"])}
        return [trial | fewer_tests | {"like": method} for trial in draw_trials(spaces[method], count)]

    spaces = {method: space(method) for method in methods}
    drawn = {method: trials(method) for method in methods}
    # So that a mistake in a space shows before any training.
    with_variants(experiment, {f"{m} {i}": trial for m, own in drawn.items() for i, trial in enumerate(own)}, 1)
    return Round(name, folder, experiment, spaces, drawn)
