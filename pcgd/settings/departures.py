"""How an experiment differs from the one that a paper's claims are about."""

from dataclasses import asdict, replace
from functools import cache

from pcgd.settings.experiments import read_experiments
from pcgd.settings.folders import CONFIGS, without_config_dirs
from pcgd.settings.schema import Experiment
from pcgd.store.paper import Paper

_OF_THE_COPY = ("name", "path", "note")  # the data's origin speaks for these


def with_departures(experiment: Experiment) -> Paper | None:
    """It compares resolved settings, since a user's own files can change them as well as an override can."""
    if (paper := experiment.paper) is None:
        return None
    shipped = (CONFIGS / "experiment" / f"{paper.recipe}.yaml").exists()
    recipe = (_shipped_recipe if shipped else _recipe)(paper.recipe, experiment.dataset.path)
    ours, theirs = asdict(experiment.dataset), asdict(recipe.dataset)
    changed = {f"dataset.{key}": ours[key] != theirs[key] for key in ours if key not in _OF_THE_COPY}
    changed |= {"the net": experiment.net != recipe.net, "the loss": experiment.task.loss != recipe.task.loss}
    changed["the first metric"] = experiment.task.metrics[0] != recipe.task.metrics[0]
    if experiment.options.scale != recipe.options.scale:  # which changes every method
        changed["scale"] = True
    else:
        shared = [name for name in experiment.labels if name in recipe.labels]
        changed |= {
            f"{recipe.labels[name]}'s settings": _settings(experiment, name) != _settings(recipe, name)
            for name in shared
        }
    return replace(paper, departures=[what for what, differs in changed.items() if differs])


def _recipe(name: str, path: str | None) -> Experiment:
    """It may leave its data's place to the command."""
    return read_experiments([f"experiment={name}", *[f"dataset.path='{path}'"] * bool(path)])[0]


@cache  # every point of a sweep asks for it
def _shipped_recipe(name: str, path: str | None) -> Experiment:
    with without_config_dirs():
        return _recipe(name, path)


def _settings(experiment: Experiment, method: str) -> tuple[object, ...]:
    trials = experiment.trials.get(method, [method])
    return tuple((experiment.methods[name], experiment.reshuffled.get(name)) for name in trials)
