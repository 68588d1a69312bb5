"""Draws what timed runs and trial rates add to a folder's report, from its saved files."""

from pathlib import Path

from rich.console import Console

from pcgd.report.canvas import remove_figure, save_figure
from pcgd.report.caption import capital, caption
from pcgd.report.comparison import read_folder
from pcgd.report.formats import remove_table, show, write_table
from pcgd.report.joint import describe
from pcgd.report.timing import Timing
from pcgd.report.timing_figure import draw_times
from pcgd.report.timing_tables import Panels, rate_table, time_caption, time_table
from pcgd.store.views import read_provenance, read_sweep

_TIME, _RATES = "time", "rates"


def report_time(folder: Path, console: Console) -> None:
    provenance = read_provenance(folder)
    if provenance.trials:
        write_table(table := rate_table(provenance), caption(*read_folder(folder)), folder / _RATES)
        show(table, console)
    else:  # these would show an earlier command's runs
        remove_table(folder / _RATES)
    if provenance.timed:
        _report({_title(timing := Timing.of(folder)): timing}, folder / _TIME, console)
    else:
        remove_table(folder / _TIME)
        remove_figure(folder / _TIME)


def report_timed_sweep(out: Path, stem: Path, console: Console) -> bool:
    """A panel for each point, if all were timed. Returns whether that is so."""
    points = read_sweep(out).points
    if not all(read_provenance(out / name).timed for name in points):
        return False
    timings = [Timing.of(out / name) for name in points]
    titles = list(map(_title, timings))
    if len(set(titles)) < len(titles):
        titles = list(map(describe, points.values()))
    _report(dict(zip(titles, timings, strict=True)), stem, console)
    return True


def _title(timing: Timing) -> str:
    return capital(f"{timing.provenance.net} on {timing.provenance.data.get('name')}")


def _report(panels: Panels, stem: Path, console: Console) -> None:
    table, about = time_table(panels), time_caption(panels)
    write_table(table, about, stem)
    show(table, console)
    console.print(about)
    save_figure(draw_times(panels, about), stem)
    console.print(f"\nIn {stem.parent}: {stem.name}.png, .pdf, .csv, .md and .tex")
