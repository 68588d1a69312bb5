"""The tables of where runs end."""

import math
from collections.abc import Iterable
from statistics import fmean, stdev

import numpy as np

from pcgd.report.caption import capital, divergence
from pcgd.report.comparison import Comparison, Curve, Runs
from pcgd.report.medians import CONFIDENCE, FEWEST_SEEDS, Median
from pcgd.report.tables import Table, caption_columns, number_text, rounded
from pcgd.store.views import Metric, Provenance

type Numbers = dict[str, float | None]


def score_table(comparison: Comparison, provenance: Provenance) -> Table:
    metric, baseline, rows, records = comparison.metric, provenance.label(comparison.baseline), [], []
    legend = f"Mean ± standard deviation over seeds. A run that diverged has a best {metric.name} but no final one."
    validated = _validation_of(metric) in provenance.metrics
    paired = len(comparison.curves) > 1 and len(comparison.curves[comparison.baseline]) >= FEWEST_SEEDS
    for method, runs in comparison.curves.items():
        cells, numbers = best_and_final(runs, metric)
        row = {"Method": provenance.label(method)} | dict(zip(["Best", "Final"], cells, strict=True))
        if validated:
            values = (metric.sign * _at_best_validation(curve, metric) for curve in runs.values())
            row["At best validation"], own = _mean("at_best_validation", values, runs, metric)
            numbers |= own
        if paired:
            gain = None if method == comparison.baseline else comparison.final_gain(method)
            row[f"Final less {baseline}'s"], own = _difference(gain, metric)
            numbers |= own
        row["Finished"] = f"{sum(not curve.diverged for curve in runs.values())}/{len(runs)}"
        if any(map(divergence, comparison.curves.values())):
            row["Diverged"] = divergence(runs)
        rows.append(row)
        records.append({"method": method} | numbers | {"seeds": len(runs)} | caption_columns(runs, method, provenance))
    if paired:
        legend += f" A difference is the median over paired seeds, with its {CONFIDENCE}% interval."
    if metric.split == "test":
        legend += " The best flatters a noisy method, since the test set picks it."
    return Table(metric_heading(metric), legend, list(rows[0]), [list(row.values()) for row in rows], records)


def metric_table(comparison: Comparison, provenance: Provenance) -> Table | None:
    """The final value of every metric, where the task has several."""
    primary, *others = map(provenance.metric, provenance.metrics)
    if all(metric.name in ("train_loss", _validation_of(primary)) for metric in others):
        return None
    rows, records = [], []
    for method, runs in comparison.curves.items():
        finals = [_mean(primary.name, (primary.sign * curve.final for curve in runs.values()), runs, primary)]
        for metric in others:
            values = (curve.columns.get(metric.name, [math.nan])[-1] for curve in runs.values() if not curve.diverged)
            finals.append(_mean(metric.name, values, runs, metric))
        rows.append([provenance.label(method), *(cell for cell, _ in finals)])
        records += [
            {"method": method, "metric": metric.name} | dict(zip(["final", "final_sd"], numbers.values(), strict=True))
            for metric, (_, numbers) in zip([primary, *others], finals, strict=True)
        ]
    legend = "Mean ± standard deviation over the seeds that finished."
    return Table("Every metric's final value", legend, ["Method", *provenance.metrics], rows, records)


def metric_heading(metric: Metric) -> str:
    return capital(metric.title) + (", in percent" if metric.in_percent else f" ({metric.better} is better)")


def best_and_final(runs: Runs, metric: Metric) -> tuple[list[str], Numbers]:
    """Two cells, and their numbers."""
    best, of_best = _mean("best", (metric.sign * curve.best[-1] for curve in runs.values()), runs, metric)
    final, of_final = _mean("final", (metric.sign * curve.final for curve in runs.values()), runs, metric)
    return [best, final], of_best | of_final


def _mean(name: str, by_seed: Iterable[float], runs: Runs, metric: Metric) -> tuple[str, Numbers]:
    values = [float(value) for value in by_seed if math.isfinite(value)]
    mean, spread = fmean(values) if values else math.nan, stdev(values) if len(values) > 1 else math.nan
    about = "" if math.isnan(spread) else f" ± {spread:{'.2f' if metric.in_percent else '.3g'}}"
    missing = "diverged" if any(curve.diverged for curve in runs.values()) else "undefined"
    cell = number_text(mean, metric) + about if values else missing
    return cell, {name: rounded(mean, metric), f"{name}_sd": rounded(spread, metric)}


def _validation_of(metric: Metric) -> str:
    return f"validation_{metric.name}"


def _at_best_validation(curve: Curve, metric: Metric) -> float:
    """The score at the first test where validation is at its best."""
    held_out = metric.sign * curve.columns.get(_validation_of(metric), np.array([math.nan]))
    return math.nan if np.isnan(held_out).all() else float(curve.scores[np.nanargmax(held_out)])


def _difference(gain: Median | None, metric: Metric) -> tuple[str, Numbers]:
    names = "difference", "difference_low", "difference_high"
    if gain is None:
        return "", dict.fromkeys(names)
    middle = metric.sign * gain.most + 0.0 if gain.least == gain.most else math.nan  # adding zero drops its sign
    values = [middle, *sorted(metric.sign * end + 0.0 for end in (gain.low, gain.high))]
    shown = ["unknown" if math.isnan(own) else format(own, "+.2f" if metric.in_percent else "+.3g") for own in values]
    cell = shown[0] + (f" [{shown[1]}, {shown[2]}]" if gain.has_interval else "")
    return cell, {
        name: own if math.isinf(own) else rounded(own, metric) for name, own in zip(names, values, strict=True)
    }
