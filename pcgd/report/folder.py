"""Draws one folder's figures and tables from its saved curves."""

from pathlib import Path

from rich.console import Console

from pcgd.report.canvas import remove_figure, save_figure
from pcgd.report.caption import caption
from pcgd.report.comparison import read_folder
from pcgd.report.figures import draw
from pcgd.report.formats import show, write_table
from pcgd.report.tables import ratio_table, score_table
from pcgd.store.views import CURVES

_FIGURES = ("figure1", "figure2")


def report(folder: Path, console: Console) -> None:
    comparison, provenance = read_folder(folder)
    about, scores = caption(comparison, provenance), comparison.metric.noun
    for name, table in (scores, score_table), ("ratios", ratio_table):
        content = table(comparison, provenance)
        write_table(content, about, folder / name)
        show(content, console)
    console.print(about)

    written = []
    for name in _FIGURES:
        if name in provenance.figures:
            save_figure(draw(name, comparison, provenance, about), folder / name)
            written += [f"{name}.png", f"{name}.pdf"]
        else:
            remove_figure(folder / name)  # it would show an earlier command's runs
    console.print(f"\nIn {folder}: {', '.join([CURVES, *written, 'ratios.*', f'{scores}.*'])}")
