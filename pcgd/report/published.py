"""Draws an experiment's runs over the band of the published ones, so that a single run still says something."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from pcgd.report.canvas import captioned, empty_corner, method_styles, metric_label, work_axis
from pcgd.report.caption import caption
from pcgd.report.comparison import Comparison, read_folder
from pcgd.report.figures import zoom
from pcgd.store.paper import Paper
from pcgd.store.views import CURVES, Provenance

_PACKAGE = Path(__file__).parent.parent
# A wheel keeps them inside the package.
PUBLISHED = _PACKAGE / "published" if (_PACKAGE / "published").is_dir() else _PACKAGE.parent / "results/published"
_HEIGHT = 3.8  # inches


def draw_over_published(paper: Paper, comparison: Comparison, provenance: Provenance) -> Figure | None:
    """None where nothing is published for these methods, and for the published runs themselves."""
    folder = PUBLISHED / paper.recipe
    if not (folder / CURVES).exists():
        return None
    published, theirs = read_folder(folder)
    methods = [method for method in comparison.curves if method in published.curves]
    if theirs == provenance or not methods or published.metric != comparison.metric:
        return None
    ours, published = comparison.in_each_unit()[-1], published.in_each_unit()[-1]
    text = f"Lines: {caption(comparison, provenance)}"
    text += f" Bands, from the lowest seed to the highest: {caption(published, theirs)}"
    with captioned(_HEIGHT, text) as figure:
        panels = figure.subplots(1, len(methods), sharex=True, sharey=True, squeeze=False)[0]
        for axes, (method, style) in zip(panels, method_styles(methods).items(), strict=True):
            iterations, best = published.best_by_seed(method)
            best = ours.metric.sign * best
            axes.fill_between(iterations, best.min(axis=0), best.max(axis=0), color="0.78", linewidth=1)
            iterations, best = ours.best_by_seed(method)
            axes.plot(iterations, ours.metric.sign * np.transpose(best), color=style["color"], linewidth=1.2)
            axes.set_title(provenance.label(method))
            work_axis(axes, ours, ticks=max(2, 8 // len(methods)))
        both = {f"{side} {m}": own.curves[m] for side, own in enumerate([ours, published]) for m in methods}
        zoom(panels[0], Comparison(both, ours.metric, False))
        panels[0].set_ylabel(metric_label(f"best {ours.metric.title} so far", ours.metric))
        handles = [Line2D([], [], color="0.2"), Patch(color="0.78")]
        panels[-1].legend(handles, ["these runs", "published"], loc=empty_corner(ours.metric))
    return figure
