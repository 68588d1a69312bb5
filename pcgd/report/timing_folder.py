"""What timed runs add to a folder's page, and the page of a sweep of them."""

from pathlib import Path

from rich.console import Console

from pcgd.report.joint import describe
from pcgd.report.page import Page
from pcgd.report.panels import Panel, Panels, panels_caption
from pcgd.report.timing_figure import draw_times
from pcgd.report.timing_tables import time_sentences, time_table


def add_times(page: Page, name: str, panels: Panels) -> list[str]:
    """The figure and the table, if every run was timed. Returns what they show, in words."""
    timed = all(panel.provenance.timed for panel in panels.values())
    page.table(name, time_table(panels) if timed else None)
    page.figure(name, draw_times(panels, page.caption) if timed else None)
    return time_sentences(panels) if timed else []


def report_timed_sweep(out: Path, sweep: dict[str, dict[str, str]], name: str, console: Console) -> bool:
    """A panel for each point, if they are timed and differ in their data or net. Returns whether they are."""
    points = [Panel.read(out / folder) for folder in sweep]
    problems = {(point.provenance.data.get("fingerprint"), point.provenance.net) for point in points}
    if len(problems) < len(points) or not all(point.provenance.timed for point in points):
        return False
    panels = {point.title: point for point in points}
    if len(panels) < len(points):
        panels = dict(zip(map(describe, sweep.values()), points, strict=True))
    page = Page(out, "Methods against time", panels_caption(panels), console)
    sentences = add_times(page, name, panels) or ["No method has a rival here, so nothing is compared."]
    page.finish(sentences, [point.provenance.command for point in points], {}, f"{name}.html")
    return True
