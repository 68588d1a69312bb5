"""What the tables hold."""

import math
from dataclasses import dataclass
from statistics import fmean, median, stdev
from typing import Any

from pcgd.report.comparison import Cell, Comparison
from pcgd.store.views import Provenance

_POINTS_BELOW_BEST = (0, 0.5, 1, 2, 5)


@dataclass(frozen=True)
class Table:
    title: str
    legend: str
    header: list[str]
    rows: list[list[str]]  # for people
    records: list[dict[str, Any]]  # the same numbers, for programs


def ratio_table(comparison: Comparison, provenance: Provenance) -> Table:
    baseline = provenance.label(comparison.baseline)
    others = [method for method in comparison.curves if method != comparison.baseline]
    rows, records = [], []
    for level, (title, by_seed) in _levels(comparison, provenance).items():
        accuracy = median(by_seed.values())
        cells = {method: comparison.cell(method, by_seed) for method in [comparison.baseline, *others]}
        own = cells[comparison.baseline]
        iterations = _with_count(f"{own.iterations:,.0f}", own.iterations, own)
        rows.append([title, f"{accuracy:.2f}", iterations, *(_ratio(cells[method]) for method in others)])
        for method, cell in cells.items():
            numbers = cell._asdict() | {"ratio": round(cell.ratio, 4)}
            records.append({"level": level, "accuracy": round(accuracy, 4), "method": method} | numbers)
    legend = "Medians over seeds, each ratio paired by seed, then the seeds that reached the level."
    legend += " A run that never does counts as slowest."
    if any(record["is_upper_bound"] for record in records):
        legend += f" A ratio after < is an upper bound, since {baseline} did not reach the level."
    return Table(
        f"Iterations to a test accuracy, in percent of {baseline}'s",
        legend,
        ["Level", "Accuracy", f"{baseline} iterations", *map(provenance.label, others)],
        rows,
        _with_schedule(records, comparison, provenance),
    )


def accuracy_table(comparison: Comparison, provenance: Provenance) -> Table:
    rows, records = [], []
    for method, curves in comparison.curves.items():
        columns = {
            "best": [float(curve.best[-1]) for curve in curves.values()],
            "final": [float(curve.accuracy[-1]) for curve in curves.values() if not curve.diverged],
        }
        row, record = [provenance.label(method)], dict[str, Any](method=method)
        for name, values in columns.items():
            mean, spread = fmean(values) if values else None, stdev(values) if len(values) > 1 else None
            row.append("diverged" if mean is None else f"{mean:.2f}" + ("" if spread is None else f" ± {spread:.2f}"))
            record |= {name: mean and round(mean, 4), f"{name}_sd": spread and round(spread, 4)}
        rows.append([*row, f"{len(columns['final'])}/{len(curves)}"])
        records.append(record | {"seeds": len(curves)})
    return Table(
        "Test accuracy, in percent",
        "Mean ± standard deviation over seeds. A run that diverged has a best accuracy but no final one.",
        ["Method", "Best", "Final", "Finished"],
        rows,
        _with_schedule(records, comparison, provenance),
    )


def _levels(comparison: Comparison, provenance: Provenance) -> dict[str, tuple[str, dict[int, float]]]:
    """Each level's name in the CSV, its title, and its accuracy for each seed."""
    bests, levels = comparison.baseline_bests(), {}
    for points in _POINTS_BELOW_BEST:
        below = f"{points:g} point{'s' * (points > 1)} below"
        title = below if points else f"{provenance.label(comparison.baseline)}'s best"
        levels[f"best-{points:g}" if points else "best"] = title, {seed: best - points for seed, best in bests.items()}
    if reference := provenance.reference:
        levels[reference["source"]] = f"{reference['source']}'s level", dict.fromkeys(bests, reference["accuracy"])
    return levels


def _ratio(cell: Cell) -> str:
    # A bound is rounded up, so that it stays true.
    return _with_count(
        f"<{cell.ratio + 0.4999:.0f}%" if cell.is_upper_bound else f"{cell.ratio:.0f}%", cell.ratio, cell
    )


def _with_count(text: str, value: float, cell: Cell) -> str:
    if not cell.seeds:
        return "no shared seed"
    return f"{'never' if math.isinf(value) else text} ({cell.reached}/{cell.seeds})"


def _with_schedule(
    records: list[dict[str, Any]], comparison: Comparison, provenance: Provenance
) -> list[dict[str, Any]]:
    """A CSV has no caption, so each row says what a caption would."""
    return [
        record
        | {
            "diverged": sum(curve.diverged for curve in comparison.curves[record["method"]].values()),
            "scale": provenance.scale if provenance.data else None,
            "predictions": provenance.methods.get(record["method"], {}).get("predictions"),
        }
        for record in records
    ]
