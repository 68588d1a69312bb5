"""The tables of time to the baseline's best, and of trial rates."""

import math
from statistics import median
from typing import Any

from pcgd.report.caption import judged_by
from pcgd.report.comparison import Cell
from pcgd.report.medians import CONFIDENCE, FEWEST_SEEDS
from pcgd.report.panels import Panel, Panels, baseline_label
from pcgd.report.tables import Table, caption_columns
from pcgd.report.timing import as_speed_up, pace
from pcgd.report.verdict import listed
from pcgd.store.views import Provenance

_HEADER = ["Experiment", "Method", "Rate", "Best", "Cost", "Iterations", "Time", "Speed-up", "Claimed"]


def time_table(panels: Panels) -> Table:
    rows, records = [], []
    for title, panel in panels.items():
        for place, method in enumerate(dict.fromkeys([panel.comparison.baseline, *panel.comparison.curves])):
            row, record = _row(panel, method)
            rows.append(["" if place or len(panels) == 1 else title, *row])
            records.append({"experiment": title} | record)
    baseline, shown = baseline_label(panels), [index for index in range(len(_HEADER)) if any(r[index] for r in rows)]
    legend = (
        f"Cost, of one iteration, and time are in iterations of {baseline}. Iterations and time run to the first test"
        f" at or past {baseline}'s best. Medians over paired seeds,"
        f" with {CONFIDENCE}% intervals from {FEWEST_SEEDS} seeds on."
    )
    if any(record["lr_at_an_end"] for record in records):
        legend += " * marks the lowest or highest of the rates tried, so a better one may lie beyond."
    header, *rows = ([row[index] for index in shown] for row in [_HEADER, *rows])
    return Table(f"Time to {baseline}'s best value", legend, header, rows, records, name_columns=1 + (0 in shown))


def time_sentences(panels: Panels) -> list[str]:
    """One for each panel in which the baseline has a rival."""
    sentences = []
    for title, panel in panels.items():
        rivals = [method for method in panel.comparison.curves if method != panel.comparison.baseline]
        if phrases := [f"{panel.provenance.label(own)} {_speed_up(panel.to_best(own)[0])}" for own in rivals]:
            sentences.append(f"{title}, speed-ups in time to {panel.baseline}'s best: {listed(phrases)}.")
    return sentences


def rate_table(provenance: Provenance) -> Table | None:
    def cell(trial: dict[str, Any]) -> str:
        value = "diverged" if trial["diverged"] else "none" if trial["best"] is None else f"{trial['best']:.5g}"
        text = f"{trial['lr']:.3g}: {value}"
        return f"[{text}]" if trial["chosen"] else text

    if not (trials := provenance.trials):
        return None
    count = max(map(len, trials.values()))
    return Table(
        f"Best {judged_by(provenance)} at each trial rate",
        "Each cell is a rate, and the mean over seeds. Every other table and figure shows the rate in brackets.",
        ["Method", *(f"Trial {number + 1}" for number in range(count))],
        [[provenance.label(name), *map(cell, own), *[""] * (count - len(own))] for name, own in trials.items()],
        [{"method": method} | trial for method, own in trials.items() for trial in own],
    )


def _row(panel: Panel, method: str) -> tuple[list[str], dict[str, Any]]:
    runs, trials = panel.comparison.curves[method], panel.provenance.trials.get(method, [])
    (time, iterations), claimed = panel.to_best(method), panel.claimed(method)
    rate = next((trial["lr"] for trial in trials if trial["chosen"] and len(trials) > 1), None)
    at_an_end = rate is not None and (trials[0]["chosen"] or trials[-1]["chosen"])
    best = panel.comparison.metric.sign * median(float(curve.best[-1]) for curve in runs.values())
    row = [
        panel.provenance.label(method),
        "" if rate is None else f"{rate:.3g}{'*' * at_an_end}",
        f"{best:.4g}" if math.isfinite(best) else "none",
        f"{panel.cost(method):.2f}",
        *(f"{cell.work:,.0f}" if math.isfinite(cell.work) else "never" for cell in (iterations, time)),
        _speed_up(time),
        f"{claimed:g}x" if claimed else "",
    ]
    gains = {"speed_up": time.ratio, "low": time.high, "high": time.low}
    return row, {
        "method": method,
        "lr": rate,
        "lr_at_an_end": at_an_end,
        "best": float(f"{best:.8g}"),
        "milliseconds_an_iteration": round(1000 * pace(runs), 4),
        "iterations": iterations.work,
        "time": round(time.work, 1),
        **{name: None if math.isnan(ratio) else round(as_speed_up(ratio), 3) for name, ratio in gains.items()},
        "claimed": claimed,
        "reached": time.reached,
        "seeds": time.seeds,
    } | caption_columns(runs, method, panel.provenance)


def _speed_up(cell: Cell) -> str:
    if not math.isfinite(cell.ratio):
        return "never"
    interval = "" if math.isnan(cell.low) else f" [{as_speed_up(cell.high):.1f}, {as_speed_up(cell.low):.1f}]"
    return f"{as_speed_up(cell.ratio):.1f}x{interval}"
