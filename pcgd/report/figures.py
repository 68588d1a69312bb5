"""The paper's two figures: a median line, and a band from the lowest seed to the highest."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pcgd.report.canvas import Style, band, captioned, empty_corner, fit_scale, method_styles, metric_label, work_axis
from pcgd.report.caption import capital
from pcgd.report.comparison import Comparison, Curve, evaluations_per_iteration
from pcgd.store.views import Metric, Provenance

_PANELS_HEIGHT = 4.3  # inches
_MOST_IN_A_CORNER = 4  # a longer legend would hide lines
_HIGHEST_RATIO = 200
# The first leap would flatten every later difference, so it is cut off.
_SHOWN_FROM_GAIN = 0.78  # in a percentage
_SHOWN_FROM_SHARE = 0.1  # of the run, in a metric that may span many orders of magnitude


def draw(name: str, comparison: Comparison, provenance: Provenance, caption: str) -> Figure:
    if len(comparison.curves[comparison.baseline]) > 1:
        caption += " Lines are medians over seeds, and bands span all seeds."
    styles = method_styles(comparison.curves)
    with captioned(_PANELS_HEIGHT, caption) as figure:
        left, right = figure.subplots(1, 2)
        best_so_far(left, comparison, styles)
        if name == "figure1":
            _slope(right, comparison, styles)
        else:
            _ratio(right, comparison, styles, provenance.label(comparison.baseline))
        handles = [Line2D([], [], **style) for style in styles.values()]
        labels = list(map(provenance.label, styles))
        if len(styles) > _MOST_IN_A_CORNER:
            figure.legend(handles, labels, loc="outside right upper", handlelength=3.5, frameon=False)
        else:
            left.legend(handles, labels, loc=empty_corner(comparison.metric), handlelength=3.5)
    return figure


def best_so_far(axes: Axes, comparison: Comparison, styles: dict[str, Style]) -> None:
    metric = comparison.metric
    for method, style in styles.items():
        work, best = comparison.best_by_seed(method)
        band(axes, work, metric.sign * best, style)
    axes.set(title=f"Best {metric.title} so far", ylabel=metric_label(metric.name, metric))
    work_axis(axes, comparison)
    zoom(axes, comparison)


def zoom(axes: Axes, comparison: Comparison) -> None:
    """To the values at which the methods differ."""
    metric = comparison.metric
    finals = [np.median([curve.best[-1] for curve in runs.values()]) for runs in comparison.curves.values()]
    if not (curves := _scored(curve for runs in comparison.curves.values() for curve in runs.values())):
        return
    top = max(curve.best[-1] for curve in curves)
    worst = min(filter(np.isfinite, finals), default=top)
    floor = min(_shown_from(curves, top, metric), worst - 2 * metric.in_percent)
    if len(comparison.curves) == 1:  # with no rival, the whole curve is the point
        floor = min(floor, *(curve.best_by(0) for curve in curves))
    ends = metric.sign * np.array([floor, top])
    if metric.in_percent:
        axes.set_ylim(*sorted([ends[0], ends[1] + 0.04 * (ends[1] - ends[0])]))
    elif fit_scale(axes.yaxis, *ends):
        axes.set_ylim(ends.min() / 1.3, ends.max() * 1.3)
    elif floor < top:
        axes.set_ylim(ends.min() - 0.04 * (top - floor), ends.max() + 0.04 * (top - floor))


def _scored(curves: Iterable[Curve]) -> list[Curve]:
    return [curve for curve in curves if np.isfinite(curve.best[-1])]


def _shown_from(curves: list[Curve], top: float, metric: Metric) -> float:
    start = min(curve.best_by(0) for curve in curves)
    if metric.in_percent:
        return start + _SHOWN_FROM_GAIN * (top - start)
    early = float(np.median([curve.best_by(_SHOWN_FROM_SHARE) for curve in curves]))
    return early if early < top else start


def _slope(axes: Axes, comparison: Comparison, styles: dict[str, Style]) -> None:
    """Shows the steepest stretch: until each method has made most of its gain."""
    medians, end = {}, 0
    for method in styles:
        work, best = comparison.best_by_seed(method)
        best = best[np.isfinite(best[:, -1])]
        scored = np.isfinite(best).all(axis=0) & (np.diff(work, prepend=-1) > 0)
        if len(best):
            work, best = medians[method] = work[scored], best[:, scored]
            middle = np.median(best, axis=0)
            steep = int(np.searchsorted(middle, middle[0] + 0.9 * (middle[-1] - middle[0])))
            end = max(end, work[min(max(steep, 4), len(work) - 1)])
    for method, (work, best) in medians.items():
        shown = work[work <= end]
        slope = 100 * np.diff(best[:, : len(shown)]) / np.diff(shown)
        band(axes, (shown[1:] + shown[:-1]) / 2, slope, styles[method])
    change = "rise" if comparison.metric.sign > 0 else "fall"
    amount = "Points" if comparison.metric.in_percent else capital(change)
    axes.set(title=f"Its slope, during the steepest {change}", ylabel=f"{amount} per 100 {comparison.unit}")
    axes.set_ylim(bottom=0)
    work_axis(axes, comparison)


def _ratio(axes: Axes, comparison: Comparison, styles: dict[str, Style], baseline: str) -> None:
    """Covers the levels that the baseline reaches on every seed that did not diverge, the hardest on the right."""
    metric, highest = comparison.metric, 100.0
    # A method that is costly by design must not fall off the top.
    limit = _HIGHEST_RATIO * max(1, *map(evaluations_per_iteration, comparison.curves.values()))
    if curves := _scored(comparison.curves[comparison.baseline].values()):
        top = min(curve.best[-1] for curve in [curve for curve in curves if not curve.diverged] or curves)
        ends = metric.sign * _shown_from(curves[:1], top, metric), metric.sign * top
        logarithmic = not metric.in_percent and fit_scale(axes.xaxis, *ends)
        values = np.geomspace(*ends, 200) if logarithmic else np.linspace(*ends, 200)
        for method, style in styles.items():
            if seeds := comparison.paired_seeds(method):
                ratios = np.array([comparison.ratios(method, seed, metric.sign * values)[1] for seed in seeds])
                band(axes, values, ratios, style, ceiling=2 * limit)
                highest = max(highest, ratios[np.isfinite(ratios)].max(initial=0))
    axes.xaxis.set_inverted(metric.sign < 0)
    level = "an accuracy" if metric.name == "accuracy" else "a level"
    axes.set(
        title=f"{capital(comparison.unit)} to reach {level} (lower is faster)",
        xlabel=metric_label(metric.title, metric),
        ylabel=f"Percent of {baseline}'s {comparison.unit}",
        ylim=(0, min(highest + 10, limit)),
    )
