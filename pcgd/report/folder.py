"""Draws one folder's figures and tables from its saved curves."""

__lazy_modules__ = ["pcgd.report.figures"]

from pathlib import Path

from rich.console import Console

from pcgd.report.caption import caption
from pcgd.report.comparison import Comparison
from pcgd.report.figures import draw
from pcgd.report.formats import show, write_table
from pcgd.report.tables import accuracy_table, ratio_table
from pcgd.store.files import replacing
from pcgd.store.views import CURVES, read_curves, read_provenance

_FIGURES = ("figure1", "figure2")
_IMAGE_METADATA = {".png": {"Software": None}, ".pdf": {"CreationDate": None}}  # the same curves give the same bytes


def report(folder: Path, console: Console) -> None:
    provenance = read_provenance(folder)
    comparison = Comparison.of(read_curves(folder / CURVES), list(provenance.methods))
    about = caption(comparison, provenance)
    for name, table in ("accuracy", accuracy_table), ("ratios", ratio_table):
        content = table(comparison, provenance)
        write_table(content, about, folder / name)
        show(content, console)
    console.print(about)

    written = []
    for name in _FIGURES:
        figure = draw(name, comparison, provenance, about) if name in provenance.figures else None
        for suffix, metadata in _IMAGE_METADATA.items():
            path = folder / f"{name}{suffix}"
            if figure:
                with replacing(path) as draft:
                    figure.savefig(draft, metadata=metadata)
                written.append(path.name)
            else:
                path.unlink(missing_ok=True)  # it would show an earlier command's runs
    console.print(f"\nIn {folder}: {', '.join([CURVES, *written, 'ratios.*', 'accuracy.*'])}")
