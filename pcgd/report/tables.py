"""The table of ratios, and what all tables share."""

import math
from dataclasses import dataclass
from statistics import median
from typing import Any

from pcgd.report.caption import capital, divergence
from pcgd.report.comparison import Cell, Comparison, Runs
from pcgd.report.levels import levels, published_level
from pcgd.report.medians import CONFIDENCE, FEWEST_SEEDS
from pcgd.store.views import Metric, Provenance

RATIO_LEGEND = (
    f"Medians over seeds, each ratio paired by seed, with its {CONFIDENCE}% interval from {FEWEST_SEEDS} seeds on,"
    " then the seeds that reached the level. A run that never does counts as slowest."
)


@dataclass(frozen=True)
class Table:
    title: str
    legend: str
    header: list[str]
    rows: list[list[str]]  # for people
    records: list[dict[str, Any]]  # the same numbers, for programs
    name_columns: int = 1  # they come first, and are aligned left


def ratio_table(comparison: Comparison, provenance: Provenance) -> Table:
    metric, baseline, units = comparison.metric, provenance.label(comparison.baseline), comparison.in_each_unit()
    methods = list(dict.fromkeys([comparison.baseline, *comparison.curves]))
    notes = {method: caption_columns(comparison.curves[method], method, provenance) for method in methods}
    rows, records = {unit.unit: list[list[str]]() for unit in units}, []
    for level in [*levels(metric, baseline), *published_level(metric, provenance)]:
        value = metric.sign * median(map(level.of, comparison.curves[comparison.baseline].values()))
        cells = {method: [unit.cell(method, level.of) for unit in units] for method in methods}
        for unit, (own, *others) in zip(units, zip(*cells.values(), strict=True), strict=True):
            work = _with_count(f"{own.work:,.0f}", own.work, own)
            rows[unit.unit].append([level.title, number_text(value, metric), work, *map(ratio_text, others)])
        head = {"level": level.name, metric.noun: rounded(value, metric)}
        records += [head | {"method": method} | cell_columns(cells[method]) | notes[method] for method in methods]

    header = [
        "Level",
        capital(metric.name).replace("_", " "),
        f"{baseline} iterations",
        *map(provenance.label, methods[1:]),
    ]
    body = rows["iterations"]
    if comparison.in_evaluations:
        header = ["Counted in", *header[:2], baseline, *header[3:]]
        body = [[unit, *row] for unit, block in rows.items() for row in block]
    if any(marks := [divergence(comparison.curves[method]) for method in methods]):
        body.append(["Diverged", *[""] * (len(header) - len(marks) - 1), *marks])
    legend = RATIO_LEGEND
    if any(record["is_upper_bound"] or record.get("evaluations_is_upper_bound") for record in records):
        legend += f" A ratio after < is an upper bound, since {baseline} did not reach the level."
    title = f"{capital(' and '.join(rows))} to a {metric.title}, in percent of {baseline}'s"
    return Table(title, legend, header, body, records, name_columns=len(units))


def ratio_text(cell: Cell) -> str:
    return _with_count(percent_text(cell), cell.ratio, cell, interval_text(cell) if cell.reached else "")


def percent_text(cell: Cell) -> str:
    # A bound is rounded up, so that it stays true.
    return f"<{cell.ratio + 0.4999:.0f}%" if cell.is_upper_bound else f"{cell.ratio:.0f}%"


def interval_text(cell: Cell) -> str:
    """Rounded outwards, with a space before it; empty where there is none."""
    if math.isnan(cell.low):
        return ""
    ends = (math.floor, cell.low), (math.ceil, cell.high)
    return f" [{', '.join('never' if math.isinf(end) else str(outwards(round(end, 6))) for outwards, end in ends)}]"


def cell_columns(cells: list[Cell], seeds_column: str = "seeds") -> dict[str, Any]:
    """`cells` has one for each of `Comparison.in_each_unit`."""
    *in_evaluations, in_iterations = cells
    columns = _unit_columns(in_iterations, "iterations", "")
    for cell in in_evaluations:
        columns |= _unit_columns(cell, "gradient_evaluations", "evaluations_")
    return columns | {"reached": in_iterations.reached, seeds_column: in_iterations.seeds, "verdict": cells[0].verdict}


def _unit_columns(cell: Cell, unit: str, prefix: str) -> dict[str, Any]:
    ends = {
        name: None if math.isnan(end) else round(end, 4) for name, end in {"low": cell.low, "high": cell.high}.items()
    }
    numbers = {"ratio": round(cell.ratio, 4), "is_upper_bound": cell.is_upper_bound} | ends
    return {unit: cell.work} | {prefix + name: value for name, value in numbers.items()}


def caption_columns(runs: Runs, method: str, provenance: Provenance) -> dict[str, Any]:
    """A CSV has no caption, so each row says what a caption would."""
    diverged = [f"seed {seed} at {curve.diverged_at}" for seed, curve in runs.items() if curve.diverged]
    metric = provenance.primary
    return {
        "diverged": len(diverged),
        "scale": provenance.scale if provenance.data else None,
        "predictions": provenance.methods.get(method, {}).get("predictions"),
        "diverged_at": "; ".join(diverged),
    } | ({} if metric.noun == metric.name else {"metric": metric.name})


def number_text(value: float, metric: Metric) -> str:
    return format(value, ".2f" if metric.in_percent else ".6g") if math.isfinite(value) else "none"


def rounded(value: float, metric: Metric) -> float | None:
    return float(format(value, ".4f" if metric.in_percent else ".12g")) if math.isfinite(value) else None


def _with_count(text: str, value: float, cell: Cell, interval: str = "") -> str:
    if not cell.seeds:
        return "no shared seed"
    return f"{'never' if math.isinf(value) else text}{interval} ({cell.reached}/{cell.seeds})"
