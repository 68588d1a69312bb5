"""A method at several rates, of which the reports show the best."""

from typing import Any


def at_rates(name: str, own: dict[str, Any], rate: float, factors: list[float]) -> dict[str, dict[str, Any]]:
    """The settings of each trial, by its name, lowest rate first. An optimizer that takes no rate has one trial."""
    if factors == [1] or own.get("lr", rate) is None:
        return {name: own}

    def scaled(values: dict[str, Any], factor: float) -> dict[str, Any]:
        given = values.get("lr")
        return values | {"lr": float(f"{factor * given:.12g}")} if isinstance(given, int | float) else values

    trials = {}
    for factor in sorted(factors):
        trial = scaled(own | {"lr": rate}, factor)
        if "groups" in own:
            trial["groups"] = [scaled(group, factor) for group in own["groups"]]
        if "arguments" in own:
            trial["arguments"] = scaled(own["arguments"], factor)
        trials[f"{name}@{trial['lr']:.12g}"] = trial
    return trials
