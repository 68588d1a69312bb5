"""Several folders side by side: the points of a sweep, or any that the user names."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pcgd.report.comparison import Cell, Comparison, Runs
from pcgd.report.levels import NEAR_BEST, Level, levels
from pcgd.store.views import Metric, Provenance


@dataclass(frozen=True, eq=False)
class Point:
    values: dict[str, str]  # what sets it apart: its value for each swept key, or its folder
    comparison: Comparison
    provenance: Provenance


@dataclass(frozen=True, eq=False)
class Entry:
    """One method's runs, and all the points that have these very runs."""

    method: str
    runs: Runs
    points: list[Point] = field(default_factory=list)

    @property
    def provenance(self) -> Provenance:
        return self.points[0].provenance

    @property
    def label(self) -> str:
        return self.provenance.label(self.method)

    @property
    def data(self) -> str | None:
        return self.provenance.data.get("fingerprint")

    @property
    def diverged(self) -> bool:
        return any(curve.diverged for curve in self.runs.values())

    @cached_property
    def bests(self) -> list[float]:
        return [float(curve.best[-1]) for curve in self.runs.values()]

    @cached_property
    def merit(self) -> float:
        return float(np.mean(self.bests))


@dataclass(frozen=True)
class Joint:
    """The points must agree in their metric."""

    points: list[Point]

    @cached_property
    def metric(self) -> Metric:
        metrics = [point.comparison.metric for point in self.points]
        return replace(metrics[0], in_percent=all(metric.in_percent for metric in metrics))

    @cached_property
    def in_evaluations(self) -> bool:
        return any(point.comparison.in_evaluations for point in self.points)

    @cached_property
    def choices(self) -> dict[str, list[str]]:
        """Each key's values."""
        return {key: list(dict.fromkeys(point.values[key] for point in self.points)) for key in self.points[0].values}

    @cached_property
    def entries(self) -> list[Entry]:
        entries: dict[object, Entry] = {}
        for point in self.points:
            for method, runs in point.comparison.curves.items():
                # Equal hashes can still hold other numbers, from another machine.
                hashes = tuple(run["hash"] for run in point.provenance.runs(method)) or point
                same = method, hashes, tuple(curve.scores.tobytes() for curve in runs.values())
                entries.setdefault(same, Entry(method, runs)).points.append(point)
        return list(entries.values())

    @cached_property
    def baselines(self) -> dict[str | None, Entry]:
        """For each dataset, the baseline method where it does best: beating a badly tuned one shows nothing."""
        by_data = defaultdict(list)
        for entry in self.entries:
            by_data[entry.data].append(entry)
        baselines = {}
        for data, entries in by_data.items():
            method = self.compare({entry.method: entry.runs for entry in entries}).baseline
            baselines[data] = max((entry for entry in entries if entry.method == method), key=lambda e: e.merit)
        return baselines

    def compare(self, curves: dict[str, Runs]) -> Comparison:
        return Comparison(curves, self.metric, self.in_evaluations)

    def against_baseline(self, entry: Entry) -> Comparison:
        return self.compare({"baseline": self.baselines[entry.data].runs, "entry": entry.runs})

    def cells(self, entry: Entry) -> list[tuple[Level, list[Cell]]]:
        """At each level, a cell for each of `Comparison.in_each_unit`."""
        pair, every = self.against_baseline(entry), levels(self.metric, "the baseline")
        return [
            (own, [unit.cell("entry", own.of) for unit in pair.in_each_unit()]) for own in (every[0], every[NEAR_BEST])
        ]

    def place(self, entry: Entry) -> dict[str, str]:
        """For each key, the values at which the entry's runs are found."""
        place = {}
        for key, choices in self.choices.items():
            values = list(dict.fromkeys(point.values[key] for point in entry.points))
            place[key] = "any" if 1 < len(values) == len(choices) else ", ".join(values)
        return place

    def name(self, entry: Entry) -> str:
        """The method, and those keys that make a difference to it."""
        place = {key: value for key, value in self.place(entry).items() if value != "any"}
        return f"{entry.label} ({describe(place)})" if place else entry.label


FOLDER = "folder"  # the one key of a comparison


def describe(values: dict[str, str]) -> str:
    return " ".join(value if key == FOLDER else f"{key}={value}" for key, value in values.items())
