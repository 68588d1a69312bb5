"""How each method's score depends on its rate, as its trials show it."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pcgd.compare.saved import Result
from pcgd.report.canvas import captioned, fit_scale, method_styles, metric_label
from pcgd.report.tables import Table, number_text, rounded
from pcgd.tuning.records import SCORE, settings_of

_PANELS_IN_A_ROW = 3


def tuning_table(results: list[Result]) -> tuple[Table, list[str]]:
    """Also names those whose best rate may lie outside their range."""
    rows, records, at_an_edge = [], [], []
    for result in results:
        metric = result.comparison.metric
        for method, trials in result.trials.items():
            label, chosen, rates = result.provenance.label(method), trials.iloc[0], _rates(trials)
            scores = (metric.sign * trials[SCORE]).where(trials["diverged"] == 0, -np.inf)
            typical, good = metric.sign * float(scores.median()), rates.head(max(2, len(trials) // 4))
            varies, diverged = rates.nunique() > 1, int((trials["diverged"] > 0).sum())
            if varies and rates.iloc[0] in (rates.min(), rates.max()):
                at_an_edge.append(label + f" in {result.name}" * (len(results) > 1))
            settings = " ".join(f"{key}={value}" for key, value in settings_of(chosen).items())
            spans = [f"{own.min():g} to {own.max():g}" if varies else "" for own in (rates, good)]
            numbers = [number_text(value, metric) for value in (chosen[SCORE], typical)]
            rows.append([result.name, label, settings, *numbers, *spans, f"{diverged}/{len(trials)}"])
            record: dict[str, Any] = {"experiment": result.name, "method": method, "settings": settings}
            record |= {"chosen": rounded(chosen[SCORE], metric), "median_trial": rounded(typical, metric)}
            ends = {"good_rate_low": good.min() if varies else None, "good_rate_high": good.max() if varies else None}
            records.append(record | ends | {"diverged": diverged, "trials": len(trials)})
    header = ["Experiment", "Method", "Chosen", "Its score", "Median trial", "Rates tried", "Good rates", "Diverged"]
    legend = (
        "Scores are the best on the validation split. The good rates are those of the best quarter of the trials. A"
        " method that is sensitive to its rate has a narrow span there, and a median trial far from the chosen one."
    )
    return Table("Tuning, and sensitivity to the rate", legend, header, rows, records, name_columns=3), at_an_edge


def draw_sensitivity(results: list[Result], caption: str) -> Figure:
    rows, columns = -(-len(results) // _PANELS_IN_A_ROW), min(len(results), _PANELS_IN_A_ROW)
    legend = (
        "A point is a trial, whose other settings vary too. A ring marks the chosen one, a cross one that diverged."
    )
    with captioned(3.4 * rows + 0.4, f"{legend} The worst may lie outside the axes. {caption}") as figure:
        grid = figure.subplots(rows, columns, squeeze=False).flatten()
        for axes, result in zip(grid, results, strict=False):
            _draw_trials(axes, result)
        for unused in grid[len(results) :]:
            unused.remove()
        labels = [results[0].provenance.label(method) for method in results[0].trials]
        lines = [line for line in grid[0].lines if line.get_gid()]
        figure.legend(lines, labels, loc="outside upper center", ncols=min(len(lines), 6), frameon=False)
    return figure


def _rates(trials: pd.DataFrame) -> "pd.Series[float]":
    return trials["lr"] if "lr" in trials else pd.Series(np.nan, trials.index)


def _draw_trials(axes: Axes, result: Result) -> None:
    metric, every = result.comparison.metric, pd.concat(result.trials.values())
    for method, style in method_styles(result.trials).items():
        style.update(markevery=1, linewidth=0.8)
        trials, colour = result.trials[method].assign(lr=_rates), style["color"]
        sound, diverged = trials[trials["diverged"] == 0].sort_values("lr"), trials[trials["diverged"] > 0]
        axes.plot(sound["lr"], sound[SCORE], gid="trials", **style)
        axes.plot(diverged["lr"], diverged[SCORE], "x", color=colour)
        axes.plot(*trials.iloc[0][["lr", SCORE]], "o", color=colour, markersize=12, markerfacecolor="none")
        if trials["lr"].isna().all():  # it has no rate
            axes.axhline(trials.iloc[0][SCORE], color=colour, linestyle=style["linestyle"], linewidth=0.8)
    if (rates := _rates(every)).notna().any():
        fit_scale(axes.xaxis, rates.min(), rates.max(), least_span=3)
    # Trials that fail would flatten the rest, so the axis shows the better two thirds and every method's best.
    scores = [(metric.sign * own[SCORE]).replace(-np.inf, np.nan) for own in (every, *result.trials.values())]
    top, bottom = scores[0].max(), np.nanmin([scores[0].quantile(1 / 3), *(own.max() for own in scores[1:]), np.inf])
    if top > bottom:
        axes.set_ylim(*sorted(metric.sign * end for end in (bottom - (top - bottom) / 2, top + (top - bottom) / 8)))
    axes.set(title=result.name, xlabel="Learning rate", ylabel=metric_label(f"best validation {metric.name}", metric))
