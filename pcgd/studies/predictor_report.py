"""The predictor study's table and figure, from its saved curves."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from omegaconf import OmegaConf
from rich.console import Console

from pcgd.errors import UserError
from pcgd.report.canvas import band, captioned, nth_style, save_figure, work_axis
from pcgd.report.caption import facts
from pcgd.report.comparison import Comparison, read_folder
from pcgd.report.formats import show, write_table
from pcgd.report.intervals import CONFIDENCE, Ratio, paired_ratio, work_to
from pcgd.report.tables import Table, best_and_final
from pcgd.store.curves import read_curves
from pcgd.store.files import write_text
from pcgd.store.views import CURVES, Provenance
from pcgd.studies.tuned import BASELINE, CONTROL, GOAL, TUNED, Tuned, read_tuned

_WIDEST = 1.5  # ratio, on the figure
_LEVELS = {"best": "the baseline's best", "lower": "the lower level"}
_LEGEND = (
    "A ratio is the median over fresh seeds of a method's gradient evaluations to a level, over the baseline's or the"
    f" control's on that seed, with its {CONFIDENCE:.0%} interval. The level is the best validation accuracy of that"
    " seed's baseline, or a little below it. A run that never gets there counts as slowest. The control is the baseline"
    " tuned to be early. The star marks the winner, which was chosen before these seeds ran."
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
        held_out = replace(provenance, metrics={name: provenance.metrics[name]})
        validation = replace(Comparison.of(read_curves(folder / CURVES, held_out), held_out), in_evaluations=True)
        seeds = {name: set(validation.curves.get(name, ())) for name in provenance.methods}
        if any(not own or own != seeds[BASELINE] for own in seeds.values()):
            raise UserError(f"{folder / CURVES} must hold the same seeds for {', '.join(seeds)}")
        return cls(folder.name, tuned, provenance, validation, test)

    def levels(self, level: str) -> dict[int, float]:
        below = self.tuned.below * (level == "lower")
        return {seed: curve.best[-1] - below for seed, curve in self.validation.curves[BASELINE].items()}

    def ratio(self, method: str, reference: str, level: str) -> Ratio:
        return paired_ratio(self.validation.curves[method], self.validation.curves[reference], self.levels(level))

    def label(self, method: str) -> str:
        return self.provenance.label(method) + " ★" * (method == self.tuned.winner)

    def about(self) -> str:
        known, effort = facts(self.test, self.provenance), self.tuned.effort
        budget = self.provenance.methods[BASELINE]["max_iter"]
        shortened = f" (scale {self.provenance.scale:g})" * (self.provenance.scale != 1)
        return (
            f"{known['data']}, {known['net']}, {budget:,} iterations{shortened},"
            f" {effort['trials']} trials a method, {known['seeds']}, lower level {self.tuned.below:g} below the best."
            f" {known['engine']} on {known['hardware']}."
        )


def report(out: Path, console: Console, shown: bool = True) -> None:
    """Of the settings that have finished."""
    found = sorted((_Result.read(file.parent) for file in out.glob(f"*/{TUNED}")), key=lambda own: own.tuned.position)
    winner = found[0].tuned
    results = [own for own in found if (own.tuned.winner, own.tuned.predictor) == (winner.winner, winner.predictor)]
    for stale in (own for own in found if own.name not in [kept.name for kept in results]):
        console.print(f"Left out: {stale.name} ran with an earlier winner")
    keys = ", ".join(f"{key} {value}" for key, value in winner.predictor.items())
    caption = " ".join([f"The winner's settings: {keys}.", *(result.about() for result in results)])
    write_table(table := _table(results), caption, out / "predictor")
    _draw(results, f"Above: the median and range of the seeds. {_LEGEND} {caption}", out / "predictor")
    write_text(out / "winner.yaml", OmegaConf.to_yaml({"label": "PCGD-auto"} | winner.predictor))
    if shown:
        show(replace(table, legend=f"{table.legend} {caption}"), console)
        console.print(f"\nIn {out}: predictor.*, and winner.yaml, which is a method's file")


def _table(results: list[_Result]) -> Table:
    rows, records = [], []
    for result in results:
        for method, runs in result.validation.curves.items():
            work = median(work_to(runs[seed], level) for seed, level in result.levels("best").items())
            (_, final), numbers = best_and_final(result.test.curves[method], result.test.metric)
            cells = ["never" if math.isinf(work) else f"{work:,.0f}"]
            record: dict[str, Any] = {"setting": result.name, "method": method, "gradient_evaluations": work}
            for level in _LEVELS:
                for reference in BASELINE, CONTROL:
                    ratio = result.ratio(method, reference, level)
                    reached = f", {ratio.reached}/{ratio.seeds}" * (reference == BASELINE)
                    trivial = method in (BASELINE, reference)
                    cells.append("" if trivial else f"{ratio}{reached}")
                    for end in "least", "most", "low", "high":
                        record[f"{level}_over_{reference}_{end}"] = None if trivial else round(getattr(ratio, end), 4)
                record[f"{level}_reached"] = ratio.reached
            rows.append([result.tuned.label, result.label(method), *cells, final])
            finals = {f"test_{key}": value for key, value in numbers.items() if "final" in key}
            records.append(record | {"seeds": len(runs)} | finals)
    ratios = [f"{level}, over {name}" for level in ("To the best", "To the lower") for name in (BASELINE, CONTROL)]
    return Table(
        "Gradient evaluations to the tuned baseline's best validation accuracy",
        f"{_LEGEND} After a ratio come the seeds that reached the level.",
        ["Setting", "Method", "Evaluations", *ratios, "Final test accuracy"],
        rows,
        records,
        name_columns=2,
    )


def _draw(results: list[_Result], caption: str, stem: Path) -> None:
    rows = [(result, method) for result in results for method in result.validation.curves if method != BASELINE]
    heights = [2.9, 0.9 + 0.25 * len(rows)]
    with captioned(sum(heights), caption) as figure:
        above, under = figure.subfigures(2, height_ratios=heights)
        for axes, result in zip(above.subplots(1, len(results), squeeze=False)[0], results, strict=True):
            _draw_curves(axes, result)
        above.axes[0].set_ylabel("Best validation\naccuracy so far (%)")
        for axes, (level, title) in zip(under.subplots(1, 2, sharey=True), _LEVELS.items(), strict=True):
            for place, (result, method) in enumerate(rows):
                _draw_ratio(axes, place, result.ratio(method, BASELINE, level), _style(result, method)["color"])
                if method == CONTROL and place:
                    axes.axhline(place - 0.5, color="0.7", linewidth=0.8)
            axes.axvline(1, color="black", linewidth=1)
            axes.axvline(GOAL, color="0.4", linewidth=1, linestyle=":")
            axes.set_xticks([0, GOAL, 1, _WIDEST], ["0", f"{GOAL}\nthe goal", "1", f"{_WIDEST} or more,\nor never"])
            axes.set_yticks(range(len(rows)), [f"{own.tuned.label}: {own.label(method)}" for own, method in rows])
            axes.set(xlim=(0, _WIDEST + 0.05), ylim=(len(rows) - 0.5, -0.5), title=f"To {title}")
            axes.set_xlabel("Gradient evaluations over the baseline's")
    save_figure(figure, stem)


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
    work_axis(axes, result.validation)
    axes.locator_params("x", nbins=3)
    axes.set(ylim=(level - span, level + span / 3), title=result.tuned.label)
    axes.legend(loc="lower right", fontsize=8, frameon=False)


def _draw_ratio(axes: Axes, place: int, ratio: Ratio, colour: str) -> None:
    """A dot is the median, hollow where it is only an upper bound or off the scale. An arrow is an open end."""
    low, middle, high = (min(value, _WIDEST) for value in (ratio.low, ratio.most, ratio.high))
    axes.plot([low, high], [place] * 2, color=colour, linewidth=2, marker=">" * (ratio.high > _WIDEST), markevery=[1])
    exact = ratio.least == ratio.most <= _WIDEST
    axes.plot(middle, place, "o", color=colour, markerfacecolor=colour if exact else "white")
