"""What all the figures share: their style, caption, axes and files."""

import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter
from numpy.typing import ArrayLike

from pcgd.report.caption import capital
from pcgd.report.comparison import Comparison, Floats
from pcgd.store.files import remove_twins, replacing
from pcgd.store.views import Metric

# Okabe and Ito's colours. Dashes and markers tell the lines apart in grey.
_COLOURS = ["#000000", "#E69F00", "#0072B2", "#CC79A7", "#009E73", "#D55E00", "#56B4E9"]
_DASHES = ["-", (0, (5, 2)), (0, (5, 1.5, 1, 1.5)), (0, (1.2, 1.2))]
_MARKERS = "os^DvPX*<"
_USUAL_ORDER = ["sgd", "nag", "pcgd", "nag_pcgd"]
_STYLE: Any = {
    "text.parse_math": False,  # a $ in a name is a dollar
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 11,
    "axes.titlelocation": "left",
    "grid.color": "0.9",
}
_WIDTH, _CAPTION_LINE_HEIGHT = 11, 0.16  # inches
_METADATA = {".png": {"Software": None}, ".pdf": {"CreationDate": None}}  # the same curves give the same bytes
_SPAN_FOR_LOG_AXIS = 20

type Style = dict[str, Any]


@contextmanager
def captioned(height: float, caption: str) -> Iterator[Figure]:
    """A figure with `height` inches for its panels, to be filled inside the block."""
    lines = textwrap.wrap(caption, 165)
    footer = _CAPTION_LINE_HEIGHT * (len(lines) + 0.7)
    with mpl.rc_context(_STYLE):
        figure = Figure(figsize=(_WIDTH, height + footer), dpi=150)
        below = footer / (height + footer)
        figure.set_layout_engine("constrained", rect=(0, below, 1, 1 - below), wspace=0.05)
        yield figure
        figure.text(0.01, min(0.012, 0.06 / height), "\n".join(lines), fontsize=8.5, color="0.25", va="bottom")


def save_figure(figure: Figure, stem: Path) -> None:
    for suffix, metadata in _METADATA.items():
        with replacing(stem.with_suffix(suffix)) as draft:
            figure.savefig(draft, metadata=metadata)


def remove_figure(stem: Path) -> None:
    remove_twins(stem, _METADATA)


def nth_style(index: int) -> Style:
    return {
        "color": _COLOURS[index % len(_COLOURS)],
        "linestyle": _DASHES[index % len(_DASHES)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "markersize": 4.5,
        "markevery": (0.045 * (index % 4) + 0.02, 0.18),
        "linewidth": 1.5,
    }


def method_styles(methods: Iterable[str]) -> dict[str, Style]:
    """The paper's methods look the same in every figure, whichever others are there."""
    methods = list(methods)
    order = list(dict.fromkeys([*_USUAL_ORDER, *methods]))
    return {method: nth_style(order.index(method)) for method in methods}


def legend_key(style: Style) -> Line2D:
    line = Line2D([], [], **style)
    line.set_markevery(None)
    return line


def empty_corner(metric: Metric) -> Literal["lower right", "upper right"]:
    """The one that a curve of the best so far leaves free."""
    return "lower right" if metric.sign > 0 else "upper right"


def band(axes: Axes, x: ArrayLike, by_seed: Floats, style: Style, ceiling: float = np.inf) -> None:
    """A median line, in a band over all seeds. Infinite values end the line, and take the band to `ceiling`."""
    middle = np.median(by_seed, axis=0)
    shown = np.isfinite(middle)
    (line,) = axes.plot(x, np.where(shown, middle, np.nan), **style)
    if shown.sum() < 2:  # markers are spaced along a length, and there is none
        line.set_markevery(None)
    if len(by_seed) > 1:
        low, high = by_seed.min(axis=0).clip(max=ceiling), by_seed.max(axis=0).clip(max=ceiling)
        axes.fill_between(x, low, high, color=style["color"], alpha=0.15, linewidth=0)


def fit_scale(axis: Axis, one_end: float, other_end: float, least_span: float = _SPAN_FOR_LOG_AXIS) -> bool:
    """Make the axis logarithmic if its ends are positive and far apart, and say whether it is."""
    low, high = sorted([one_end, other_end])
    if not 0 < least_span * low <= high:
        return False
    axis.axes.update({"xscale" if isinstance(axis, XAxis) else "yscale": "log"})
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    axis.set_major_formatter("{x:g}")  # the usual labels are mathematics, which is turned off
    axis.set_minor_formatter(NullFormatter())
    return True


def metric_label(name: str, metric: Metric) -> str:
    return f"{capital(name).replace('_', ' ')} ({'%' if metric.in_percent else f'{metric.better} is better'})"


def work_axis(axes: Axes, comparison: Comparison, ticks: int = 6) -> None:
    axes.set_xlabel("Gradient evaluations" if comparison.in_evaluations else "Iteration")
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 2.5, 5, 10], integer=True))
    axes.xaxis.set_major_formatter("{x:,.0f}")
