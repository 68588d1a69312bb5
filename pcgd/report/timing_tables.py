"""The tables of time to the baseline's best, and of trial rates."""

import math
import re
from statistics import median
from typing import Any

from pcgd.report.caption import capital, caption
from pcgd.report.tables import Table
from pcgd.report.timing import Timing, speedup
from pcgd.store.views import Provenance

type Panels = dict[str, Timing]  # by title
_AT_AN_END = "* marks a rate at an end of those tried, so a better one may lie beyond."


def time_table(panels: Panels) -> Table:
    rows, records = [], []
    for title, timing in panels.items():
        provenance, comparison = timing.provenance, timing.in_iterations
        for place, method in enumerate(dict.fromkeys([timing.baseline, *comparison.curves])):
            (iterations, time), (rate, mark) = timing.to_best(method), _chosen_rate(provenance, method)
            best = comparison.metric.sign * median(float(own.best[-1]) for own in comparison.curves[method].values())
            cost, gain = timing.pace(method) / timing.unit, speedup(time.ratio)
            claim = provenance.claimed_speedups.get(method)
            rows.append(
                [
                    "" if place else title,
                    provenance.label(method),
                    "" if rate is None else f"{rate:.3g}{mark}",
                    f"{best:.4g}" if math.isfinite(best) else "none",
                    f"{cost:.2f}",
                    *(f"{cell.work:,.0f}" if math.isfinite(cell.work) else "never" for cell in (iterations, time)),
                    f"{gain:.1f}x" * (gain > 0) + f" ({time.reached}/{time.seeds})" * (time.seeds > 1),
                    f"{claim:g}x" if claim else "",
                ]
            )
            records.append(
                {
                    "panel": title,
                    "method": method,
                    "lr": rate,
                    "lr_at_an_end": bool(mark),
                    "best": float(f"{best:.8g}"),
                    "milliseconds_an_iteration": round(1000 * timing.pace(method), 4),
                    "iterations": iterations.work,
                    "time": round(time.work, 1),
                    "speedup": round(gain, 3),
                    "claimed": claim,
                    "reached": time.reached,
                    "seeds": time.seeds,
                    "scale": provenance.scale,
                }
            )
    baseline = baseline_label(panels)
    header = ["Experiment", "Method", "Rate", "Best", "Cost", "Iterations", "Time", "Speed-up", "Claimed"]
    shown = [index for index in range(len(header)) if any(row[index] for row in rows)]
    legend = (
        f"The cost of an iteration and the time are in units of one {baseline} iteration. Iterations and time run"
        f" to the first test at or past {baseline}'s best. Medians over seeds, paired by seed."
    )
    return Table(
        f"Time to {baseline}'s best value",
        legend + f" {_AT_AN_END}" * any(record["lr_at_an_end"] for record in records),
        [header[index] for index in shown],
        [[row[index] for index in shown] for row in rows],
        records,
        name_columns=2,
    )


def rate_table(provenance: Provenance) -> Table:
    def cell(trial: dict[str, Any]) -> str:
        value = "diverged" if trial["diverged"] else "none" if trial["best"] is None else f"{trial['best']:.4g}"
        text = f"{trial['lr']:.3g}: {value}"
        return f"[{text}]" if trial["chosen"] else text

    trials, count = provenance.trials, max(map(len, provenance.trials.values()))
    return Table(
        f"Best {_judged_by(provenance)} at each trial rate",
        "Each cell is a rate and its mean over seeds. The reports show the rate in brackets.",
        ["Method", *(f"Trial {number + 1}" for number in range(count))],
        [[provenance.label(name), *map(cell, own), *[""] * (count - len(own))] for name, own in trials.items()],
        [{"method": method} | trial for method, own in trials.items() for trial in own],
    )


def time_caption(panels: Panels) -> str:
    """What all the panels have in common is said once."""
    sentences = {title: _sentences(timing) for title, timing in panels.items()}
    common = [text for text in next(iter(sentences.values())) if all(text in own for own in sentences.values())]
    apart = {title: [text for text in own if text not in common] for title, own in sentences.items()}
    return " ".join([*(" ".join(own) for own in apart.values() if own), "In all:" * (len(panels) > 1), *common]).strip()


def baseline_label(panels: Panels) -> str:
    labels = {timing.provenance.label(timing.baseline) for timing in panels.values()}
    return labels.pop() if len(labels) == 1 else "the baseline"


def trials_sentence(provenance: Provenance) -> str:
    if not provenance.trials:
        return ""
    return (
        f"Each method is at the best of {max(map(len, provenance.trials.values()))} rates, by {_judged_by(provenance)}."
    )


def _sentences(timing: Timing) -> list[str]:
    provenance = timing.provenance
    sentences = re.split(r"(?<=\.) (?=[A-Z])", capital(caption(timing.in_iterations, provenance)))
    sentences.append(f"One {provenance.label(timing.baseline)} iteration took {1000 * timing.unit:.3g} ms.")
    forms = {method["sharp"] for method in provenance.methods.values() if method.get("sharp")}
    if forms:
        sentences.append(f"Sharp operator: {' and '.join(sorted(forms))}.")
    sentences += [trials_sentence(provenance), "Each run was timed alone, without its tests."]
    if len({environment["hardware"] for environment in provenance.environments}) > 1:
        sentences.append("These times come from different hardware and do not compare: train afresh in a new folder.")
    return list(filter(None, sentences))


def _judged_by(provenance: Provenance) -> str:
    column = next(iter(provenance.trials.values()))[0]["judged_by"]
    return (provenance.primary.title if column == provenance.primary.name else column).replace("_", " ")


def _chosen_rate(provenance: Provenance, method: str) -> tuple[float | None, str]:
    trials = provenance.trials.get(method, [])
    for place, trial in enumerate(trials):
        if trial["chosen"] and len(trials) > 1:
            return trial["lr"], "*" * (place in (0, len(trials) - 1))
    return None, ""
