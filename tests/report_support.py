"""Curves and folders for the tests of reports."""

import csv
import math

import pandas as pd

from pcgd.report.comparison import Comparison
from pcgd.store.curves import write_curves
from pcgd.store.views import Provenance, write_provenance

# Accuracy at iterations 0, 100, ... 500, for seeds 0, 1 and 2. SGD's bests are 80, 70 and 90.
CURVES = {
    "sgd": [[10, 75, 78, 79.5, 80, 79], [10, 50, 65, 69, 68, 70], [10, 85, 90, 89, 89, 89]],
    "fast": [[10, 80, 70, 70, 70, 86], [10, 69.5, 70, 86, 70, 70], [10, 88, 89, 89, 89.9, 89]],
    "slow": [[10, 20, 30, 75, 79, 80], [10, 20, 30, 40, 50, 60], [10, 85, math.nan]],
}


def metric(name, better):
    return {name: {"split": "test", "better": better, "in_percent": False}}


def frame(curves=CURVES, name="accuracy", costs=None):
    rows = [
        (method, seed, 100 * test, value, 100 * test * (costs or {}).get(method, 1))
        for method, seeds in curves.items()
        for seed, curve in enumerate(seeds)
        for test, value in enumerate(curve)
    ]
    return pd.DataFrame(rows, columns=["method", "seed", "iteration", name, "gradient_evaluations"])


def compared(curves=CURVES, provenance=None, costs=None):
    provenance = provenance or Provenance()
    return Comparison.of(frame(curves, provenance.primary.name, costs), provenance)


def save(folder, curves=CURVES, costs=None, **facts):
    provenance = Provenance(**{"figures": []} | facts)
    primary, *others = provenance.metrics
    table = frame(curves, primary, costs).assign(**dict.fromkeys(["seconds", f"best_{primary}", *others], 1.0))
    folder.mkdir(parents=True, exist_ok=True)
    write_curves(folder / "curves.csv", table, provenance)
    write_provenance(folder, provenance)
    return folder


def records(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))
