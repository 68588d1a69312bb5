"""What the tables hold."""

import math
from dataclasses import dataclass
from statistics import fmean, median, stdev
from typing import Any, NamedTuple

from pcgd.report.caption import capital, divergence
from pcgd.report.comparison import Cell, Comparison, Runs
from pcgd.store.views import Metric, Provenance

_POINTS_BELOW_BEST = (0.5, 1, 2, 5)
_SHARES_OF_THE_RUN = (0.75, 0.5, 0.25, 0.1)  # for a metric with no unit, these need neither its scale nor its zero
RATIO_LEGEND = (
    "Medians over seeds, each ratio paired by seed, then the seeds that reached the level."
    " A run that never does counts as slowest."
)


@dataclass(frozen=True)
class Table:
    title: str
    legend: str
    header: list[str]
    rows: list[list[str]]  # for people
    records: list[dict[str, Any]]  # the same numbers, for programs
    name_columns: int = 1  # they come first, and are aligned left


class Level(NamedTuple):
    name: str  # in a CSV
    title: str
    scores: dict[int, float]  # by seed


def ratio_table(comparison: Comparison, provenance: Provenance) -> Table:
    metric, baseline, units = comparison.metric, provenance.label(comparison.baseline), comparison.in_each_unit()
    methods = list(dict.fromkeys([comparison.baseline, *comparison.curves]))
    notes = {method: caption_columns(comparison.curves[method], method, provenance) for method in methods}
    rows, records = {unit.unit: list[list[str]]() for unit in units}, []
    for level in [*levels(comparison, baseline), *_published_level(comparison, provenance)]:
        value = metric.sign * median(level.scores.values())
        cells = {method: [unit.cell(method, level.scores) for unit in units] for method in methods}
        for unit, (own, *others) in zip(units, zip(*cells.values(), strict=True), strict=True):
            work = _with_count(f"{own.work:,.0f}", own.work, own)
            rows[unit.unit].append([level.title, _number(value, metric), work, *map(ratio_text, others)])
        head = {"level": level.name, metric.noun: _rounded(value, metric)}
        records += [head | {"method": method} | cell_columns(cells[method]) | notes[method] for method in methods]

    header = ["Level", capital(metric.name), f"{baseline} iterations", *map(provenance.label, methods[1:])]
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


def score_table(comparison: Comparison, provenance: Provenance) -> Table:
    metric, rows, records = comparison.metric, [], []
    for method, runs in comparison.curves.items():
        cells, numbers = best_and_final(runs, metric)
        finished = sum(not curve.diverged for curve in runs.values())
        rows.append([provenance.label(method), *cells, f"{finished}/{len(runs)}", divergence(runs)])
        records.append({"method": method} | numbers | {"seeds": len(runs)} | caption_columns(runs, method, provenance))
    shown = 5 if any(row[-1] for row in rows) else 4
    return Table(
        metric_heading(metric),
        f"Mean ± standard deviation over seeds. A run that diverged has a best {metric.name} but no final one.",
        ["Method", "Best", "Final", "Finished", "Diverged"][:shown],
        [row[:shown] for row in rows],
        records,
    )


def metric_heading(metric: Metric) -> str:
    return capital(metric.title) + (", in percent" if metric.in_percent else f" ({metric.better} is better)")


def levels(comparison: Comparison, baseline: str) -> list[Level]:
    """From the baseline's best to easier ones. `baseline` is its label."""

    def by(share: float, less: float = 0) -> dict[int, float]:
        return {seed: curve.best_by(share) - less for seed, curve in comparison.curves[comparison.baseline].items()}

    if comparison.metric.in_percent:
        side = "below" if comparison.metric.sign > 0 else "above"
        easier = [Level(f"best-{n:g}", f"{n:g} point{'s' * (n > 1)} {side}", by(1, n)) for n in _POINTS_BELOW_BEST]
    else:
        easier = [Level(f"best-by-{s:g}", f"its best by {s:.0%} of its run", by(s)) for s in _SHARES_OF_THE_RUN]
    return [Level("best", f"{baseline}'s best", by(1)), *easier]


def best_and_final(runs: Runs, metric: Metric) -> tuple[list[str], dict[str, float | None]]:
    """Two cells, and their numbers."""
    cells, numbers = [], dict[str, float | None]()
    for name, scores in (
        ("best", [curve.best[-1] for curve in runs.values()]),
        ("final", [curve.scores[-1] for curve in runs.values()]),
    ):
        values = [metric.sign * float(score) for score in scores if math.isfinite(score)]
        mean, spread = fmean(values) if values else math.nan, stdev(values) if len(values) > 1 else math.nan
        about = "" if math.isnan(spread) else f" ± {spread:{'.2f' if metric.in_percent else '.3g'}}"
        missing = "diverged" if any(curve.diverged for curve in runs.values()) else "undefined"
        cells.append(_number(mean, metric) + about if values else missing)
        numbers |= {name: _rounded(mean, metric), f"{name}_sd": _rounded(spread, metric)}
    return cells, numbers


def ratio_text(cell: Cell) -> str:
    # A bound is rounded up, so that it stays true.
    return _with_count(
        f"<{cell.ratio + 0.4999:.0f}%" if cell.is_upper_bound else f"{cell.ratio:.0f}%", cell.ratio, cell
    )


def cell_columns(cells: list[Cell], seeds_column: str = "seeds") -> dict[str, Any]:
    """`cells` has one for each of `Comparison.in_each_unit`."""
    *in_evaluations, (work, ratio, is_upper_bound, reached, seeds) = cells
    columns = {"iterations": work, "ratio": round(ratio, 4), "is_upper_bound": is_upper_bound}
    for cell in in_evaluations:
        columns |= {
            "gradient_evaluations": cell.work,
            "evaluations_ratio": round(cell.ratio, 4),
            "evaluations_is_upper_bound": cell.is_upper_bound,
        }
    return columns | {"reached": reached, seeds_column: seeds}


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


def _published_level(comparison: Comparison, provenance: Provenance) -> list[Level]:
    reference, metric = provenance.reference, comparison.metric
    if not (reference and metric.name == "accuracy" and metric.in_percent):
        return []
    scores = dict.fromkeys(comparison.curves[comparison.baseline], reference["accuracy"])
    return [Level(reference["source"], f"{reference['source']}'s level", scores)]


def _number(value: float, metric: Metric) -> str:
    return format(value, ".2f" if metric.in_percent else ".6g") if math.isfinite(value) else "none"


def _rounded(value: float, metric: Metric) -> float | None:
    return float(format(value, ".4f" if metric.in_percent else ".12g")) if math.isfinite(value) else None


def _with_count(text: str, value: float, cell: Cell) -> str:
    if not cell.seeds:
        return "no shared seed"
    return f"{'never' if math.isinf(value) else text} ({cell.reached}/{cell.seeds})"
