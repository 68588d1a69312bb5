"""A recipe is written as an experiment and a net."""

import re
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path, PureWindowsPath
from typing import Any

import yaml

from pcgd.caffe.solver import Recipe
from pcgd.errors import UserError

OWN_DATA = "folders"
_CLASSES = {"cifar10": 10, "cifar100": 100, "mnist": 10, "svhn": 10}


def dataset_of(recipe: Recipe) -> str:
    """By the names that Caffe's scripts give their databases. Any other might hold other images."""
    found = re.fullmatch(r"(\w+?)[_-]train[_-](lmdb|leveldb)", PureWindowsPath(recipe.chain.source).name)
    return found[1] if found and found[1] in _CLASSES else OWN_DATA


def write_configs(recipe: Recipe, folder: Path, name: str) -> list[Path]:
    """Both files or neither, and never over an existing one."""
    texts = {
        folder / "experiment" / f"{name}.yaml": "# @package _global_\n" + _experiment(recipe, name),
        folder / "net" / f"{name}.yaml": "# lr_mult and decay_mult are [weight, bias].\n" + _net(recipe, name),
    }
    for file in [*texts, *(path.with_suffix(".yml") for path in texts)]:
        if file.exists():
            raise UserError(f"{file} exists: remove it, or choose another --name")
    with ExitStack() as undo:
        for file, text in texts.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch(exist_ok=False)
            undo.callback(file.unlink)
            file.write_text(text, encoding="utf-8")
        undo.pop_all()
    return list(texts)


def _experiment(recipe: Recipe, name: str) -> str:
    schedule = dict(recipe.schedule)
    picks = {"dataset": dataset_of(recipe), "net": name, "schedule": schedule.pop("policy")}
    # The shipped schedules take these from `drops`, so that drops= still moves them.
    drops = [schedule.pop("stepsize")] if "stepsize" in schedule else schedule.pop("stepvalue", [])
    defaults = {"defaults": [{f"override /{group}": choice} for group, choice in picks.items()]}
    values = {"name": name, "methods": [recipe.method], "solver": asdict(recipe.solver), "drops": drops}
    dataset = {key: value for key in ("reshuffle", "flip", "window") if (value := getattr(recipe.chain, key))}
    optional = {"schedule": schedule, "dataset": dataset}
    return _dump(defaults | values | {key: section for key, section in optional.items() if section}, flow=False)


def _net(recipe: Recipe, name: str) -> str:
    *layers, last = map(dict, recipe.chain.layers)
    if last["outputs"] == _CLASSES.get(dataset_of(recipe)):
        del last["outputs"]  # one per class, so the net fits other data too
    return _dump({"name": name}, flow=False) + "layers:\n" + "".join(f"  - {_dump(x, True)}" for x in [*layers, last])


def _dump(values: dict[str, Any], flow: bool) -> str:
    return yaml.safe_dump(values, sort_keys=False, default_flow_style=flow, width=1000, allow_unicode=True)
