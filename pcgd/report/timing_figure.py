"""Collins's figure: a column for each experiment, against time above and against iterations below."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pcgd.report.canvas import Style, band, captioned, legend_key, metric_label, nth_style, work_axis
from pcgd.report.comparison import Comparison
from pcgd.report.panels import Panels, baseline_label

_ROW_HEIGHT, _LEGEND_HEIGHT = 3.3, 0.5  # inches
_COLUMNS = 3  # at most
_SHOWN_FROM_SHARE = 0.1  # of the baseline's run: the first leap would flatten every later difference
_SHOWN_BUDGETS = 2  # of the baseline's time: one costly method would squeeze all the others
_LEVEL: Style = {"color": "0.45", "linewidth": 0.8, "zorder": 1}


def draw_times(panels: Panels, caption: str) -> Figure:
    labels = {name: own.provenance.label(name) for own in panels.values() for name in own.comparison.curves}
    styles = {method: nth_style(index) for index, method in enumerate(labels)}
    if any(len(runs) > 1 for panel in panels.values() for runs in panel.comparison.curves.values()):
        caption += " Lines are medians over seeds, and bands span all seeds."
    columns, alone = min(len(panels), _COLUMNS), len(panels) == 1
    rows = 1 if alone else 2 * -(-len(panels) // columns)
    with captioned(rows * _ROW_HEIGHT + _LEGEND_HEIGHT + alone, caption) as figure:
        grid = figure.add_gridspec(rows, 2 if alone else columns)
        for index, (title, panel) in enumerate(panels.items()):
            row, column = 2 * (index // columns), index % columns
            by_time = figure.add_subplot(grid[row, column])
            by_iteration = figure.add_subplot(grid[0, 1] if alone else grid[row + 1, column], sharey=by_time)
            for axes, comparison in zip((by_time, by_iteration), panel.in_units, strict=True):
                _draw(axes, comparison, styles)
            by_time.set_title(textwrap.fill(title, 60 if alone else 38))
            by_time.set_xlabel(f"Time, in {panel.baseline} iterations")
            _fit_values(by_time, panel.comparison)
            budget = max(curve.iterations[-1] for curve in panel.comparison.curves[panel.comparison.baseline].values())
            by_time.set_xlim(right=min(by_time.get_xlim()[1], _SHOWN_BUDGETS * max(budget, 1)))
        keys = [legend_key(style) for style in [*styles.values(), _LEVEL]]
        names = [*labels.values(), f"{baseline_label(panels)}'s best"]
        figure.legend(
            keys, names, loc="outside upper center", ncols=8, frameon=False, handlelength=2.6, columnspacing=1.2
        )
    return figure


def _draw(axes: Axes, comparison: Comparison, styles: dict[str, Style]) -> None:
    metric = comparison.metric
    for method, runs in comparison.curves.items():
        grid = np.unique(np.concatenate([curve.iterations for curve in runs.values()]))
        longest = [curve for curve in runs.values() if curve.iterations[-1] == grid[-1]]
        times = np.median([np.interp(grid, curve.iterations, curve.evaluations) for curve in longest], axis=0)
        scores = np.array([np.interp(grid, own.iterations, own.scores, right=np.nan) for own in runs.values()])
        scores[np.isnan(scores)] = -np.inf  # a run that has diverged counts as the worst
        band(axes, times if comparison.in_evaluations else grid, metric.sign * scores, styles[method])
    if np.isfinite(level := np.median([curve.best[-1] for curve in comparison.curves[comparison.baseline].values()])):
        axes.axhline(metric.sign * level, **_LEVEL)
    work_axis(axes, comparison, ticks=5)
    axes.set_ylabel(metric_label(metric.title, metric), fontsize=9)


def _fit_values(axes: Axes, comparison: Comparison) -> None:
    bests = [[curve.best[-1] for curve in runs.values()] for runs in comparison.curves.values()]
    early = np.median([curve.best_by(_SHOWN_FROM_SHARE) for curve in comparison.curves[comparison.baseline].values()])
    top, floor = max(map(max, bests)), min(early, *map(np.median, bests))
    if np.isfinite(floor) and floor < top:
        margin = 0.04 * (top - floor)
        axes.set_ylim(*sorted(comparison.metric.sign * np.array([floor - margin, top + margin])))
