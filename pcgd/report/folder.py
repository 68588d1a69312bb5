"""Draws one folder's figures, tables and page from its saved curves."""

from pathlib import Path

from rich.console import Console

from pcgd.report.caption import caption, facts, provenance_facts
from pcgd.report.claims import claims_sentence, claims_table, judge
from pcgd.report.comparison import read_folder
from pcgd.report.figures import draw
from pcgd.report.page import Page
from pcgd.report.panels import Panel
from pcgd.report.published import draw_over_published
from pcgd.report.scores import metric_table, score_table
from pcgd.report.tables import ratio_table
from pcgd.report.timing_folder import add_times
from pcgd.report.timing_tables import rate_table
from pcgd.report.verdict import listed, verdict
from pcgd.store.paper import read_paper

_FIGURES = ("figure1", "figure2")


def report(folder: Path, console: Console) -> None:
    (comparison, provenance), paper = read_folder(folder), read_paper(folder)
    title = listed(list(map(provenance.label, comparison.curves)))
    title += f" on {provenance.data['name']}" if provenance.data else ""
    page, sentences = Page(folder, title, caption(comparison, provenance), console), verdict(comparison, provenance)
    page.table(comparison.metric.noun, score_table(comparison, provenance))
    page.table("metrics", metric_table(comparison, provenance))
    page.table("ratios", ratio_table(comparison, provenance))
    page.table("rates", rate_table(provenance))
    panel = Panel(comparison, provenance, paper)
    sentences += add_times(page, "time", {panel.title: panel})
    claims = None
    if paper:
        findings, data = judge(paper, comparison, provenance), facts(comparison, provenance).get("data", "unknown data")
        claims = claims_table(paper, findings, data)
        sentences.append(claims_sentence(paper, findings, data))
    page.table("claims", claims)
    for name in _FIGURES:
        page.figure(name, draw(name, comparison, provenance, page.caption) if name in provenance.figures else None)
    band = draw_over_published(paper, comparison, provenance) if paper and provenance.figures else None
    page.figure("published", band)
    page.finish(sentences, [provenance.command], provenance_facts(provenance))
