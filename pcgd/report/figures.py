"""The paper's two figures: a median line, and a band from the lowest seed to the highest."""

import textwrap
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from pcgd.report.comparison import Comparison, Floats
from pcgd.store.views import Provenance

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
_WIDTH, _PANELS_HEIGHT, _CAPTION_LINE_HEIGHT = 11, 4.3, 0.16  # inches
_HIGHEST_RATIO = 200
_SHOWN_FROM = 0.78  # of the gain in accuracy: the first leap from chance would flatten every later difference


def draw(name: str, comparison: Comparison, provenance: Provenance, caption: str) -> Figure:
    if len(comparison.curves[comparison.baseline]) > 1:
        caption += " Lines are medians over seeds, and bands span all seeds."
    lines = textwrap.wrap(caption, 165)
    footer = _CAPTION_LINE_HEIGHT * (len(lines) + 0.7)
    styles = _styles(comparison)
    with mpl.rc_context(_STYLE):
        figure = Figure(figsize=(_WIDTH, _PANELS_HEIGHT + footer), dpi=150)
        below = footer / (_PANELS_HEIGHT + footer)
        figure.set_layout_engine("constrained", rect=(0, below, 1, 1 - below), wspace=0.05)
        left, right = figure.subplots(1, 2)
        _best_accuracy(left, comparison, styles)
        if name == "figure1":
            _slope(right, comparison, styles)
        else:
            _ratio(right, comparison, styles, provenance.label(comparison.baseline))
        handles = [Line2D([], [], **style) for style in styles.values()]
        left.legend(handles, list(map(provenance.label, styles)), loc="lower right", handlelength=3.5)
        figure.text(0.01, 0.012, "\n".join(lines), fontsize=8.5, color="0.25", va="bottom")
    return figure


type _Styles = dict[str, dict[str, Any]]


def _styles(comparison: Comparison) -> _Styles:
    """The paper's methods look the same in every figure, whichever others are there."""
    order = list(dict.fromkeys([*_USUAL_ORDER, *comparison.curves]))
    styles = {}
    for method in comparison.curves:
        index = order.index(method)
        styles[method] = {
            "color": _COLOURS[index % len(_COLOURS)],
            "linestyle": _DASHES[index % len(_DASHES)],
            "marker": _MARKERS[index % len(_MARKERS)],
            "markersize": 4.5,
            "markevery": (0.045 * (index % 4) + 0.02, 0.18),
            "linewidth": 1.5,
        }
    return styles


def _band(axes: Axes, x: ArrayLike, by_seed: Floats, style: dict[str, Any], ceiling: float = np.inf) -> None:
    """Infinite values end the line, and take the band to `ceiling`."""
    middle = np.median(by_seed, axis=0)
    shown = np.isfinite(middle)
    (line,) = axes.plot(x, np.where(shown, middle, np.nan), **style)
    if shown.sum() < 2:  # markers are spaced along a length, and there is none
        line.set_markevery(None)
    if len(by_seed) > 1:
        low, high = by_seed.min(axis=0).clip(max=ceiling), by_seed.max(axis=0).clip(max=ceiling)
        axes.fill_between(x, low, high, color=style["color"], alpha=0.15, linewidth=0)


def _accuracy_at(comparison: Comparison, share: float) -> float:
    """The accuracy that is `share` of the way from where the runs start to the best of them."""
    bests = [curve.best for curves in comparison.curves.values() for curve in curves.values()]
    start, top = min(best[0] for best in bests), max(best[-1] for best in bests)
    return float(start + share * (top - start))


def _best_accuracy(axes: Axes, comparison: Comparison, styles: _Styles) -> None:
    finals = []
    for method, style in styles.items():
        iterations, best = comparison.best_by_seed(method)
        _band(axes, iterations, best, style)
        finals.append(np.median(best[:, -1]))
    top, floor = _accuracy_at(comparison, 1), min(_accuracy_at(comparison, _SHOWN_FROM), min(finals) - 2)
    axes.set(title="Best test accuracy so far", ylabel="Accuracy (%)", ylim=(floor, top + 0.04 * (top - floor)))
    _iteration_axis(axes)


def _slope(axes: Axes, comparison: Comparison, styles: _Styles) -> None:
    """Shows the iterations of steepest rise: until each method has made most of its gain."""
    medians = {method: comparison.best_by_seed(method) for method in styles}
    end = 0
    for iterations, best in medians.values():
        middle = np.median(best, axis=0)
        steep = int(np.searchsorted(middle, middle[0] + 0.9 * (middle[-1] - middle[0])))
        end = max(end, iterations[min(max(steep, 4), len(iterations) - 1)])
    for method, (iterations, best) in medians.items():
        shown = iterations[iterations <= end]
        slope = 100 * np.diff(best[:, : len(shown)]) / np.diff(shown)
        _band(axes, (shown[1:] + shown[:-1]) / 2, slope, styles[method])
    axes.set(title="Its slope, during the steepest rise", ylabel="Points per 100 iterations")
    axes.set_ylim(bottom=0)
    _iteration_axis(axes)


def _ratio(axes: Axes, comparison: Comparison, styles: _Styles, baseline: str) -> None:
    """Covers the accuracies that the baseline reaches on every seed that did not diverge."""
    curves = list(comparison.curves[comparison.baseline].values())
    top = min(curve.best[-1] for curve in [curve for curve in curves if not curve.diverged] or curves)
    start = curves[0].best[0]
    levels = np.linspace(start + _SHOWN_FROM * (top - start), top, 200)
    highest = 100.0
    for method, style in styles.items():
        if seeds := comparison.paired_seeds(method):
            ratios = np.array([comparison.ratios(method, seed, levels)[1] for seed in seeds])
            _band(axes, levels, ratios, style, ceiling=2 * _HIGHEST_RATIO)
            highest = max(highest, ratios[np.isfinite(ratios)].max(initial=0))
    axes.set(
        title="Iterations to reach an accuracy (lower is faster)",
        xlabel="Test accuracy (%)",
        ylabel=f"Percent of {baseline}'s iterations",
        ylim=(0, min(highest + 10, _HIGHEST_RATIO)),
    )


def _iteration_axis(axes: Axes) -> None:
    axes.set_xlabel("Iteration")
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10], integer=True))
    axes.xaxis.set_major_formatter("{x:,.0f}")
