"""Does scheme (3) meet the bounds of the paper's Theorem 1 and its corollary?"""

from pathlib import Path

import numpy as np
import pandas as pd
from rich.console import Console

from pcgd.errors import UserError, first_line
from pcgd.report.canvas import captioned, nth_style, save_figure
from pcgd.report.formats import show, write_table
from pcgd.report.tables import Table
from pcgd.store.files import write_text

SAVED = "bounds_by_step.csv"
_DELAYS, _LAST = (1, 2, 3, 10, 20), 200
_BOUNDS = {
    "theorem": "Theorem 1",
    "corollary": "Corollary 1",
    "times_r": "Theorem 1 times r",
    "each_term": "Each term (proved)",
    "each_term_corollary": "With m (proved)",
}
_LOWEST, _HIGHEST = 1e-3, 1e2  # on the figure
_CAPTION = (
    "Scheme (3) of Nesky and Stout (2018) with exact gradients, in float64, at the rate 1 / beta. Each value is the"
    " left side over the bound, on the family's worst problem, so a bound fails above 1. The families: quadratics with"
    " a curvature of 1e-6 to 0.9 of beta; Huber losses with a width of 1e-6 to 0.03 of the starting distance, which are"
    " not strongly convex; logistic regression on scikit-learn's digits, with four strengths of weight decay."
)


def run(out: Path, console: Console) -> None:
    from pcgd.studies.convex import FAMILIES, worst_ratios  # imports torch, which redrawing does without

    families = [make() for make in FAMILIES]
    ratios = pd.concat(worst_ratios(family, delay, _LAST) for family in families for delay in _DELAYS)
    out.mkdir(parents=True, exist_ok=True)
    write_text(out / SAVED, ratios.to_csv(index=False, float_format="%.4g", lineterminator="\n"))
    report(out, console)


def report(folder: Path, console: Console) -> None:
    try:
        types = {"problems": "str", "r": "int64", "T": "int64"} | dict.fromkeys(_BOUNDS, "float64")
        ratios = pd.read_csv(folder / SAVED, usecols=list(types)).astype(types)
    except ValueError as error:
        raise UserError(f"{folder / SAVED} is damaged: {first_line(error)}") from None
    write_table(table := _table(ratios), _CAPTION, folder / "bounds")
    show(table, console)
    _draw(ratios, folder / "bounds")
    console.print(f"\nIn {folder}: {SAVED}, bounds.*")


def _table(ratios: pd.DataFrame) -> Table:
    def cell(ratio: float) -> str:
        return "" if np.isnan(ratio) else f"{'fails: ' * (ratio > 1)}{ratio:.3g}"

    worst = ratios.groupby(["problems", "r"], sort=False)[list(_BOUNDS)].max().reset_index()
    return Table(
        title=f"The left side over each bound, at its largest for T up to {ratios['T'].max()}",
        legend="A bound that needs strong convexity is left blank where there is none.",
        header=["problems", "r", *_BOUNDS.values()],
        rows=[[name, str(delay), *map(cell, own)] for name, delay, *own in worst.itertuples(index=False)],
        records=[
            {str(key): None if pd.isna(value) else value for key, value in row.items()}
            for row in worst.to_dict("records")
        ],
    )


def _draw(ratios: pd.DataFrame, stem: Path) -> None:
    families = ratios.groupby("problems", sort=False)
    with captioned(2.2 * len(families) + 0.4, f"{_CAPTION} Lines along the top are higher still.") as figure:
        grid = figure.subplots(len(families), len(_BOUNDS), sharex=True, sharey=True, squeeze=False)
        for row, (name, family) in zip(grid, families, strict=True):
            row[0].set_ylabel(f"{name}\nleft side / bound")
            for axes, bound in zip(row, _BOUNDS, strict=True):
                if family[bound].isna().all():
                    axes.text(0.5, 0.5, "not strongly\nconvex", transform=axes.transAxes, ha="center", color="0.4")
                    axes.grid(False)
                    continue
                axes.axhspan(1, _HIGHEST, color="#D55E00", alpha=0.1, linewidth=0, label="the bound fails")
                for index, (delay, own) in enumerate(family.groupby("r")):
                    shown = own[bound].clip(upper=0.9 * _HIGHEST)
                    axes.plot(own["T"], shown, **nth_style(index) | {"marker": None}, label=f"r = {delay}")
        grid[0, 0].set(xscale="log", yscale="log", ylim=(_LOWEST, _HIGHEST))
        for axis in grid[0, 0].xaxis, grid[0, 0].yaxis:
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("")
        for top, bottom, title in zip(grid[0], grid[-1], _BOUNDS.values(), strict=True):
            top.set_title(title, fontsize=10)
            bottom.set_xlabel("T")
        lines, labels = grid[0, 0].get_legend_handles_labels()
        figure.legend(lines, labels, loc="outside upper center", ncols=len(labels), frameon=False)
    save_figure(figure, stem)
