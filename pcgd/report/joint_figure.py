"""The figure of a sweep, or of a comparison of folders: curves above, and each point's results below."""

import textwrap
from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from pcgd.report.canvas import Style, captioned, fit_scale, legend_key, method_styles, metric_label, nth_style
from pcgd.report.caption import capital
from pcgd.report.comparison import evaluations_per_iteration
from pcgd.report.figures import best_so_far
from pcgd.report.joint import FOLDER, Entry, Joint, Point

_MOST_CURVES, _MOST_ROWS = 8, 60
_CURVES_HEIGHT, _MARGINS_HEIGHT = 3.6, 1.3  # inches
_HIGHEST_RATIO = 300
_DIVERGED: Style = {"marker": "x", "color": "#D00000", "markersize": 10, "linestyle": "none"}


@dataclass(frozen=True)
class _Places:
    """Where the points are: along a number line if they differ in one number, and otherwise a row each."""

    of: dict[Point, float]
    in_rows: bool

    @classmethod
    def for_points(cls, joint: Joint) -> Self:
        try:
            (key,) = joint.choices
            numbers = {point: float(point.values[key]) for point in joint.points}
            if key != FOLDER and np.isfinite(list(numbers.values())).all():
                return cls(numbers, in_rows=False)
        except ValueError:
            pass
        best_first = sorted(joint.entries, key=lambda entry: (len(entry.points) > 1, -entry.merit))
        kept = set(list(dict.fromkeys(point for entry in best_first for point in entry.points))[:_MOST_ROWS])
        return cls({point: row for row, point in enumerate(filter(kept.__contains__, joint.points))}, in_rows=True)

    def xy[T](self, place: T, value: T) -> tuple[T, T]:
        return (value, place) if self.in_rows else (place, value)

    def value_axis(self, axes: Axes) -> Axis:
        return axes.xaxis if self.in_rows else axes.yaxis

    def set_values(self, axes: Axes, limits: tuple[float, float], label: str) -> None:
        name = "x" if self.in_rows else "y"
        axes.update({f"{name}lim": limits, f"{name}label": label})


def draw_joint(joint: Joint, caption: str) -> Figure:
    places, styles = _Places.for_points(joint), method_styles(entry.method for entry in joint.entries)
    caption += " Lines and marks are medians over seeds; bands and bars span all seeds."
    caption += " A mark on the edge lies beyond it."
    if len(places.of) < len(joint.points):
        caption += f" These are the best {len(places.of)} of {len(joint.points)} points; the table has them all."
    row_height = max(0.2, 0.055 * len(styles), min(0.5, 2 / len(places.of)))
    height = _MARGINS_HEIGHT + (row_height * len(places.of) if places.in_rows else 2.6)
    with captioned(_CURVES_HEIGHT + height, caption) as figure:
        grid = figure.add_gridspec(2, 1, height_ratios=[_CURVES_HEIGHT, height])
        above, below = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
        for part in above, below:
            part.set_facecolor("none")
        _curves(above.subplots(), joint, styles)
        left, right = below.subplots(1, 2, sharey=places.in_rows, sharex=not places.in_rows)
        _bests(left, joint, places, styles)
        _ratios(right, joint, places, styles)
        _label_points(left, right, joint, places)
        labels = {entry.method: entry.label for entry in joint.entries}
        keys = [(labels[method], style | {"linestyle": "none"}) for method, style in styles.items()]
        if any(len(entry.points) > 1 for entry in joint.entries):
            keys.append(("shared runs", _mark(nth_style(0) | {"color": "0.4"}, shared=True)))
        if any(entry.diverged for entry in joint.entries):
            keys.append(("a run diverged", _DIVERGED))
        handles = [legend_key(style) for _, style in keys]
        below.legend(handles, [label for label, _ in keys], loc="outside lower center", ncols=6, frameon=False)
    return figure


def _curves(axes: Axes, joint: Joint, styles: dict[str, Style]) -> None:
    """Every entry if they are few, and otherwise each method's best."""
    entries = joint.entries
    if len(entries) > _MOST_CURVES * (2 if FOLDER in joint.choices else 1):  # each folder was named to be seen
        ranked = sorted(entries, key=lambda entry: -entry.merit)
        each = max(1, _MOST_CURVES // 2 // len(styles))
        entries = [entry for method in styles for entry in [e for e in ranked if e.method == method][:each]]
    lines = {}
    for index, entry in enumerate(entries):
        own = nth_style(index)
        if len(styles) > 1:  # the method's colour and marker, and a dash for each of its entries
            earlier = sum(other.method == entry.method for other in entries[:index])
            own = styles[entry.method] | {"linestyle": nth_style(earlier)["linestyle"], "markevery": own["markevery"]}
            own["fillstyle"] = "full" if earlier < 4 else "none"
        lines[str(index)] = own
    best_so_far(axes, joint.compare({str(index): entry.runs for index, entry in enumerate(entries)}), lines)
    if len(entries) < len(joint.entries):
        axes.set_title(f"Best {joint.metric.title} so far, where each method does best")
    names = [textwrap.fill(joint.name(entry) + ", diverged" * entry.diverged, 48) for entry in entries]
    handles = [legend_key(style) for style in lines.values()]
    axes.legend(handles, names, loc="upper left", bbox_to_anchor=(1.01, 1), handlelength=4, frameon=False, fontsize=9)


def _bests(axes: Axes, joint: Joint, places: _Places, styles: dict[str, Style]) -> None:
    metric = joint.metric
    scored = [entry for entry in joint.entries if np.isfinite(entry.merit)]
    sound = [score for entry in [e for e in scored if not e.diverged] or scored for score in entry.bests] or [0]
    top, middle, floor = max(sound), float(np.median(sound)), min(sound)
    positive = not metric.in_percent and metric.sign * floor > 0
    logarithmic = positive and fit_scale(places.value_axis(axes), metric.sign * middle, metric.sign * top)
    if not logarithmic:  # a few hopeless points must not flatten the rest
        floor = max(floor, middle - 6 * ((top - middle) or np.inf))
    low, high = sorted([metric.sign * floor, metric.sign * top])
    margin = 0.06 * ((high - low) or abs(high) or 1)
    limits = (low / 1.5, high * 1.5) if logarithmic else (low - margin, high + margin)
    values = {entry: np.clip(metric.sign * np.array(entry.bests), *limits).tolist() for entry in joint.entries}
    _marks(axes, values, places, styles)
    places.set_values(axes, limits, metric_label(metric.name, metric))
    axes.set_title(f"Best {metric.title}", pad=10)


def _ratios(axes: Axes, joint: Joint, places: _Places, styles: dict[str, Style]) -> None:
    ratios = {}
    for entry in joint.entries:
        level, (cell, *_) = joint.cells(entry)[-1]
        ratios[entry] = cell.ratio
    limit = _HIGHEST_RATIO * max(1, *(evaluations_per_iteration(entry.runs) for entry in joint.entries))
    edge = 1.25 * max([100, *(ratio for ratio in ratios.values() if ratio <= limit)])
    _marks(axes, {entry: [min(ratio, edge)] for entry, ratio in ratios.items()}, places, styles)
    unit, axis = joint.compare({}).unit, places.value_axis(axes)
    places.set_values(axes, (0, edge), "Percent of the baseline's")
    if beyond := [ratio for ratio in ratios.values() if ratio > edge]:
        ticks = [tick for tick in axis.get_majorticklocs() if tick < 0.87 * edge]
        last = "never" if np.isinf(beyond).all() else "more, or\nnever"
        axis.set_ticks([*ticks, edge], [*(f"{tick:g}" for tick in ticks), last])
    (axes.axvline if places.in_rows else axes.axhline)(100, color="0.5", linewidth=0.8, zorder=1)
    goal = f"{level.title} its best" if joint.metric.in_percent else level.title
    axes.set_title(f"{capital(unit)} to get near the baseline\n({goal}; lower is faster)", pad=10)


def _marks(axes: Axes, values: dict[Entry, list[float]], places: _Places, styles: dict[str, Style]) -> None:
    """Each entry's median and range, at each of its points."""
    for index, (method, style) in enumerate(styles.items()):
        shift = 0.7 * ((index + 0.5) / len(styles) - 0.5) * places.in_rows
        spots = [
            (places.of[point] + shift, np.median(own), min(own), max(own), len(entry.points) > 1, entry.diverged)
            for entry, own in values.items()
            for point in entry.points
            if entry.method == method and point in places.of
        ]
        at, middle, low, high, shared, diverged = np.array(sorted(spots)).reshape(-1, 6).T
        (axes.hlines if places.in_rows else axes.vlines)(at, low, high, color=style["color"], alpha=0.45, linewidth=1)
        if not places.in_rows:
            axes.plot(at, middle, color=style["color"], linestyle=style["linestyle"], linewidth=1)
        kinds = (shared == 0, _mark(style, shared=False)), (shared == 1, _mark(style, shared=True))
        for chosen, mark in *kinds, (diverged == 1, _DIVERGED):
            axes.plot(*places.xy(at[chosen], middle[chosen]), **mark, clip_on=False, in_layout=False, zorder=3)


def _mark(style: Style, shared: bool) -> Style:
    return style | {"linestyle": "none", "markevery": None, "markerfacecolor": "white" if shared else style["color"]}


def _label_points(left: Axes, right: Axes, joint: Joint, places: _Places) -> None:
    keys = ", ".join(joint.choices)
    if places.in_rows:
        names = [textwrap.fill(", ".join(point.values.values()), 40, max_lines=2) for point in places.of]
        left.set_yticks(list(places.of.values()), names, fontsize=9)
        left.set(ylim=(len(names) - 0.5, -0.5), ylabel="" if keys == FOLDER else keys)
        for axes in left, right:
            axes.grid(False, axis="y")
            axes.tick_params(axis="x", labeltop=len(names) > 25)
            for row in range(0, len(names), 2):
                axes.axhspan(row - 0.5, row + 0.5, color="0.96", linewidth=0, zorder=0)
        return
    numbers = sorted(places.of.values())
    evenly_spaced = len(numbers) > 2 and np.allclose(np.diff(numbers), numbers[1] - numbers[0], atol=0)
    if not evenly_spaced:
        fit_scale(left.xaxis, numbers[0], numbers[-1], least_span=4)
    if len(numbers) <= 6:
        left.set_xticks(numbers, [f"{number:g}" for number in numbers])
        left.minorticks_off()
    for axes in left, right:
        axes.set_xlabel(keys)
