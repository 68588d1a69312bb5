"""A contest's page, from what it saved: the speed-ups in each experiment and over all, and the tuning behind them."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console

from pcgd.compare.saved import Result, read_contest
from pcgd.compare.sensitivity import draw_sensitivity, tuning_table
from pcgd.errors import UserError
from pcgd.report.caption import counted, facts, resized
from pcgd.report.comparison import Cell
from pcgd.report.medians import CONFIDENCE, FEWEST_SEEDS, Median
from pcgd.report.page import Page
from pcgd.report.scores import best_and_final
from pcgd.report.tables import Table
from pcgd.report.verdict import listed, verdict

_ALL = "All"


def summarise(out: Path, console: Console) -> None:
    contest = read_contest(out)
    results = [Result.read(out / folder, name) for folder, name in contest.experiments.items()]
    first, effort = results[0], contest.effort
    if any(_runs(own) != _runs(first) for own in results) or any(
        own.provenance.command != contest.command for own in results
    ):
        raise UserError(f"{out} holds the curves of several commands: run the contest again, which reuses its runs")
    shortlist = min(effort["shortlist"], effort["trials"])
    about = "{data}, {net}{}, {seeds}. {scale}. {engine} on {hardware}."
    caption = (
        f"Each method had {counted(effort['trials'], 'trial')}, and its best {shortlist} ran on"
        f" {counted(effort['tuning_seeds'], 'seed')}, all scored on the validation split. "
    ) + " ".join(
        f"{own.name}: {about.format(resized(own.provenance), **facts(own.comparison, own.provenance))}"
        for own in results
    )
    page = Page(out, f"{listed(list(map(first.provenance.label, first.trials)))}, each tuned", caption, console)
    tuning, at_an_edge = tuning_table(results)
    page.table("tuning", tuning)
    page.table("speedups", _speedups(results))
    page.figure("sensitivity", draw_sensitivity(results, caption))
    sentences = _verdict(results) if results[1:] else verdict(first.comparison, first.provenance)
    if at_an_edge:
        sentences.append(f"The chosen rate is the lowest or highest tried for {listed(at_an_edge)}: widen its range.")
    page.finish(sentences, [contest.command], {}, "compare.html")


def _runs(result: Result) -> dict[str, list[int]]:
    return {method: list(runs) for method, runs in result.comparison.curves.items()}


def overall(results: list[Result], method: str) -> Cell:
    """The median over seeds of the geometric mean over experiments, in which one miss makes the seed a miss."""
    bounds = [
        [own.comparison.ratios(method, seed, own.level.of(run)) for seed, run in runs.items()]
        for own in results
        for runs in [own.comparison.curves[own.comparison.baseline]]
    ]
    with np.errstate(divide="ignore", invalid="ignore"):
        lower, upper = np.exp(np.log(np.array(bounds, float)).mean(0)).T
    upper = np.where(np.isnan(upper), np.inf, upper)
    ratio = Median.of(np.where(np.isnan(lower), 0, lower), upper)
    is_upper_bound, reached = ratio.least < ratio.most < np.inf, int(np.isfinite(upper).sum())
    return Cell(np.nan, ratio.most, is_upper_bound, reached, len(upper), ratio.low, ratio.high)


def _rivals(result: Result) -> list[str]:
    return [method for method in result.comparison.curves if method != result.comparison.baseline]


def _speedup(cell: Cell) -> tuple[str, dict[str, Any]]:
    with np.errstate(divide="ignore"):
        middle, low, high = (100 / np.array([cell.ratio, cell.high, cell.low])).round(6).tolist()
    text = "never" if middle == 0 else f"{'at least ' * cell.is_upper_bound}{middle:.2f}x"
    if not math.isnan(low) and cell.reached:
        text += f" [{np.floor(round(100 * low, 4)) / 100:.2f}, {np.ceil(round(100 * high, 4)) / 100:.2f}]"
    ends = {"low": None, "high": None} if math.isnan(low) else {"low": round(low, 4), "high": round(high, 4)}
    return text, {"speedup": round(middle, 4), "is_lower_bound": cell.is_upper_bound} | ends


def _speedups(results: list[Result]) -> Table:
    rows, records, first = [], [], results[0]

    def add(name: str, method: str, cell: Cell, final: str, level: str) -> None:
        text, numbers = _speedup(cell)
        shown = ["", ""] if method == first.comparison.baseline else [text, cell.verdict]
        rows.append([name, first.provenance.label(method), *shown, f"{cell.reached}/{cell.seeds}", final])
        counts = {"verdict": cell.verdict, "reached": cell.reached, "seeds": cell.seeds}
        records.append({"experiment": name, "method": method, "level": level} | numbers | counts)

    for own in results:
        for method, runs in own.comparison.curves.items():
            (_, final), _ = best_and_final(runs, own.comparison.metric)
            add(own.name, method, own.cell(method), final, own.level.name)
    for method in _rivals(first) if results[1:] else ():
        add(_ALL, method, overall(results, method), "", "")
    goals = " or to ".join(dict.fromkeys(own.level.goal for own in results))
    legend = (
        f"The baseline's gradient evaluations over the method's, to {goals}: the median over paired seeds, with its"
        f" {CONFIDENCE}% interval from {FEWEST_SEEDS} seeds on. A run that never gets there has a speed-up of 0."
    )
    legend += f" {_ALL} takes each seed's geometric mean over the experiments." * bool(results[1:])
    finals = " or ".join(dict.fromkeys(own.comparison.metric.title for own in results))
    header = ["Experiment", "Method", "Speed-up", "Shown to be", "Reached", f"Final {finals}"]
    return Table(
        f"Speed-ups over {first.provenance.label(first.comparison.baseline)}", legend, header, rows, records, 2
    )


def _verdict(results: list[Result]) -> list[str]:
    first, clauses = results[0], []
    for method in _rivals(first):
        verdicts = [own.cell(method).verdict for own in results]
        counts = f"faster in {verdicts.count('faster')}, slower in {verdicts.count('slower')}"
        clauses.append(f"{first.provenance.label(method)} {_speedup(overall(results, method))[0]} ({counts})")
    baseline = first.provenance.label(first.comparison.baseline)
    return [
        f"Over {len(results)} experiments, the speed-up on a tuned {baseline} is: {'; '.join(clauses)}.",
        *(f"{own.name}: {verdict(own.comparison, own.provenance)[0]}" for own in results),
    ]
