"""The predictor study's table, figure and page, from its saved curves."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from omegaconf import OmegaConf
from rich.console import Console

from pcgd.errors import UserError
from pcgd.report.canvas import band, captioned, nth_style, work_axis
from pcgd.report.caption import facts, resized
from pcgd.report.comparison import Cell, Comparison, read_folder
from pcgd.report.medians import CONFIDENCE
from pcgd.report.page import Page
from pcgd.report.scores import best_and_final
from pcgd.report.tables import RATIO_LEGEND, Table, ratio_text
from pcgd.report.verdict import listed, needs_text
from pcgd.store.curves import read_curves
from pcgd.store.files import write_text
from pcgd.store.views import CURVES, Provenance
from pcgd.studies.tuned import BASELINE, CONTROL, GOAL, TUNED, Tuned, read_tuned

_WIDEST = 150  # percent, on the figure
_COLUMNS = {  # each one's reference, and whether its level is the lower one
    "best": ("To the baseline's best", BASELINE, False),
    "lower": ("To the lower level", BASELINE, True),
    "control": ("Against the control", CONTROL, True),
}
_TERMS = (
    "A level is the best validation accuracy of that seed's baseline, or a little below it. The control is the baseline"
    " tuned to be early. The winner was chosen before these seeds ran."
)


@dataclass(frozen=True)
class _Result:
    name: str
    tuned: Tuned
    provenance: Provenance
    validation: Comparison
    test: Comparison

    @classmethod
    def read(cls, folder: Path) -> Self:
        tuned, (test, provenance) = read_tuned(folder), read_folder(folder)
        name = f"validation_{provenance.primary.name}"
        if name not in provenance.metrics or not {BASELINE, CONTROL, tuned.winner} <= test.curves.keys():
            raise UserError(f"{folder / CURVES} does not hold the curves that {TUNED} describes")
        held_out = replace(provenance, metrics={name: provenance.metrics[name]})
        validation = replace(Comparison.of(read_curves(folder / CURVES, held_out), held_out), in_evaluations=True)
        return cls(folder.name, tuned, provenance, validation, test)

    def cell(self, method: str, column: str) -> Cell:
        _, reference, lower = _COLUMNS[column]
        pair = replace(self.validation, curves={name: self.validation.curves[name] for name in (reference, method)})
        return pair.cell(method, lambda curve: curve.best[-1] - lower * self.tuned.below)

    def label(self, method: str) -> str:
        return self.provenance.label(method) + " (winner)" * (method == self.tuned.winner)

    def about(self) -> str:
        known, budget = facts(self.test, self.provenance), self.provenance.methods[BASELINE]["max_iter"]
        shortened = f" (scale {self.provenance.scale:g})" * (self.provenance.scale != 1)
        return (
            f"{known['data']}, {known['net']}{resized(self.provenance)}, {budget:,} iterations{shortened},"
            f" {self.tuned.effort['trials']} trials a method, {known['seeds']},"
            f" lower level {self.tuned.below:g} below the best. {known['engine']} on {known['hardware']}."
        )


def report(out: Path, console: Console, shown: bool = True) -> None:
    """Of the settings that have finished."""
    found = sorted((_Result.read(file.parent) for file in out.glob(f"*/{TUNED}")), key=lambda own: own.tuned.position)
    winner, results = found[0].tuned, []
    for own in found:
        if (own.tuned.winner, own.tuned.predictor) == (winner.winner, winner.predictor):
            results.append(own)
        else:
            console.print(f"Left out: {own.name} ran with an earlier winner")
    write_text(out / "winner.yaml", OmegaConf.to_yaml({"label": "PCGD-auto"} | winner.predictor))
    keys = ", ".join(f"{key} {value}" for key, value in winner.predictor.items())
    caption = " ".join([f"The winner's settings: {keys}.", *(result.about() for result in results)])
    page = Page(out, "Does a predictor save work?", caption, console if shown else Console(quiet=True, markup=False))
    page.table("predictor", _table(results))
    page.figure("predictor", _draw(results, caption))
    page.finish(_verdict(results), list(dict.fromkeys(result.provenance.command for result in results)), {})


def _verdict(results: list[_Result]) -> list[str]:
    def needs(column: str) -> str:
        cells = [(own.tuned.label, own.cell(own.tuned.winner, column)) for own in results]
        return listed([f"{needs_text(cell, 'more than it was given')} ({label})" for label, cell in cells])

    first = results[0]
    met = [own.tuned.label for own in results if own.cell(own.tuned.winner, "best").high <= 100 * GOAL]
    return [
        f"The best predictor ({first.provenance.label(first.tuned.winner)}) is {'' if met else 'not '}shown to need"
        f" only {GOAL:.0%} of the tuned baseline's gradient evaluations{f' in {listed(met)}' if met else ''}.",
        f"To the baseline's best validation accuracy it needs {needs('best')}.",
        f"To the lower level it needs {needs('lower')}.",
    ]


def _table(results: list[_Result]) -> Table:
    rows, records = [], []
    for result in results:
        for method, runs in result.test.curves.items():
            (_, final), numbers = best_and_final(runs, result.test.metric)
            iterations, texts = result.provenance.methods[method]["max_iter"], []
            record: dict[str, Any] = {"setting": result.name, "method": method, "iterations": iterations}
            for column, (_, reference, _) in _COLUMNS.items():
                cell, trivial = result.cell(method, column), method in (BASELINE, reference)
                texts.append("" if trivial else f"{ratio_text(cell)} {cell.verdict}".strip())
                for key in "ratio", "low", "high", "reached", "is_upper_bound", "verdict":
                    value = getattr(cell, key)
                    record[f"{column}_{key}"] = None if trivial else round(value, 4) if type(value) is float else value
            rows.append([result.tuned.label, result.label(method), f"{iterations:,}", *texts, final])
            finals = {f"test_{key}": value for key, value in numbers.items() if "final" in key}
            records.append(record | {"seeds": len(runs)} | finals)
    return Table(
        "Gradient evaluations to a validation accuracy, in percent of the tuned baseline's",
        f"{RATIO_LEGEND} {_TERMS} Against the control, the work and the lower level are its own.",
        ["Setting", "Method", "Iterations", *(title for title, *_ in _COLUMNS.values()), "Final test accuracy"],
        rows,
        records,
        name_columns=2,
    )


def _draw(results: list[_Result], caption: str) -> Figure:
    rows = [(result, method) for result in results for method in result.validation.curves if method != BASELINE]
    heights = [2.9, 0.9 + 0.25 * len(rows)]
    legend = f"Medians over seeds: above with their range, below paired and with {CONFIDENCE}% intervals."
    with captioned(sum(heights), f"{legend} {_TERMS} {caption}") as figure:
        above, under = figure.subfigures(2, height_ratios=heights, squeeze=False)[:, 0]
        for axes, result in zip(above.subplots(1, len(results), squeeze=False)[0], results, strict=True):
            _draw_curves(axes, result)
        above.axes[0].set_ylabel("Best validation\naccuracy so far (%)")
        for axes, column in zip(under.subplots(1, 2, sharey=True), ("best", "lower"), strict=True):
            for place, (result, method) in enumerate(rows):
                _draw_ratio(axes, place, result.cell(method, column), _style(result, method)["color"])
                if method == CONTROL and place:
                    axes.axhline(place - 0.5, color="0.7", linewidth=0.8)
            axes.axvline(100, color="black", linewidth=1)
            axes.axvline(100 * GOAL, color="0.4", linewidth=1, linestyle=":")
            ticks = {
                0: "0",
                100 * GOAL: f"{100 * GOAL:g}\nthe goal",
                100: "100",
                _WIDEST: f"{_WIDEST} or more,\nor never",
            }
            axes.set_xticks(list(ticks), list(ticks.values()))
            axes.set_yticks(range(len(rows)), [f"{own.tuned.label}: {own.label(method)}" for own, method in rows])
            axes.set(xlim=(0, _WIDEST + 5), ylim=(len(rows) - 0.5, -0.5), title=_COLUMNS[column][0])
            axes.set_xlabel("Gradient evaluations (% of the baseline's)")
    return figure


def _style(result: _Result, method: str) -> dict[str, Any]:
    named = [BASELINE, CONTROL, result.tuned.winner]
    return nth_style(named.index(method)) | {"marker": None} if method in named else {"color": "0.45"}


def _draw_curves(axes: Axes, result: _Result) -> None:
    for method in BASELINE, CONTROL, result.tuned.winner:
        label = "winner" if method == result.tuned.winner else method
        band(axes, *result.validation.best_by_seed(method), _style(result, method) | {"label": label})
    baseline = result.validation.curves[BASELINE].values()
    level, early = (float(np.median([curve.best_by(share) for curve in baseline])) for share in (1, 0.3))
    span = max(level - early, 4 * result.tuned.below, 0.1)
    axes.axhline(level, color="black", linewidth=0.6)
    work_axis(axes, result.validation, ticks=3)
    axes.set(ylim=(level - span, level + span / 3), title=result.tuned.label)
    axes.legend(loc="lower right", fontsize=8, frameon=False)


def _draw_ratio(axes: Axes, place: int, cell: Cell, colour: str) -> None:
    """A dot is the median, hollow where it is only an upper bound or off the scale."""
    low, middle, high = np.minimum([cell.low, cell.ratio, cell.high], _WIDEST)
    axes.plot([low, high], [place] * 2, color=colour, linewidth=2)
    exact = not cell.is_upper_bound and cell.ratio <= _WIDEST
    axes.plot(middle, place, "o", color=colour, markerfacecolor=colour if exact else "white")
