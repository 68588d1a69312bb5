"""The figure of a sweep over two keys: a map of how much each matters to a method."""

import math

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pcgd.report.canvas import captioned
from pcgd.report.caption import capital
from pcgd.report.joint import Entry, Joint
from pcgd.report.tables import interval_text, percent_text

_MOST_VALUES, _MOST_METHODS = 8, 4
_FULL_COLOUR = 2  # times faster or slower
_ROW_HEIGHT, _MARGINS_HEIGHT = 0.55, 1.1  # inches

type _Spot = tuple[str, float]  # a text, and how good it is, from -1 to 1


def draw_map(joint: Joint, caption: str) -> Figure | None:
    """None unless the sweep has two keys, and a method whose runs depend on both."""
    if len(joint.choices) != 2 or max(map(len, joint.choices.values())) > _MOST_VALUES:
        return None
    by_method: dict[str, dict[tuple[str, ...], Entry]] = {}
    for entry in joint.entries:
        if len(entry.points) == 1:
            by_method.setdefault(entry.method, {})[tuple(entry.points[0].values.values())] = entry
    if not 0 < len(by_method) <= _MOST_METHODS:
        return None
    height = _MARGINS_HEIGHT + _ROW_HEIGHT * len(next(iter(joint.choices.values())))
    caption += (
        " Medians over paired seeds. Blue is better than the baseline, and red worse; * marks a run that diverged."
    )
    with captioned(height * len(by_method), caption) as figure:
        rows = figure.subplots(len(by_method), 2, squeeze=False)
        for (left, right), entries in zip(rows, by_method.values(), strict=True):
            label, (level, _) = (first := next(iter(entries.values()))).label, joint.cells(first)[-1]
            _grid(left, joint, {place: _ratio(joint, entry) for place, entry in entries.items()})
            left.set_title(f"{label}: percent of the baseline's {joint.compare({}).unit}\nto {level.goal}")
            _grid(right, joint, _gains(joint, entries))
            right.set_title(f"{capital(label)}: final {joint.metric.title}\nless the baseline's")
    return figure


def _ratio(joint: Joint, entry: Entry) -> _Spot:
    _, (cell, *_) = joint.cells(entry)[-1]
    text = "never" if math.isinf(cell.ratio) else percent_text(cell)
    text += "*" * entry.diverged + (interval_text(cell).replace(" ", "\n", 1) if cell.reached else "")
    return text, -math.log(max(cell.ratio, 1e-9) / 100, _FULL_COLOUR)


def _gains(joint: Joint, entries: dict[tuple[str, ...], Entry]) -> dict[tuple[str, ...], _Spot]:
    medians = {place: joint.against_baseline(entry).final_gain("entry") for place, entry in entries.items()}
    gains = {place: median.least if median else math.nan for place, median in medians.items()}
    # The colours span the usual differences, which a hopeless point would flatten.
    span = 2 * np.median([abs(gain) for gain in gains.values() if math.isfinite(gain)] or [0]) or 1
    style = "+.2f" if joint.metric.in_percent else "+.3g"
    return {
        place: (format(joint.metric.sign * gain, style) if math.isfinite(gain) else "none", gain / span)
        for place, gain in gains.items()
    }


def _grid(axes: Axes, joint: Joint, spots: dict[tuple[str, ...], _Spot]) -> None:
    (down, rows), (across, columns) = joint.choices.items()
    merits = np.full((len(rows), len(columns)), np.nan)
    for (row, column), (text, merit) in spots.items():
        y, x = rows.index(row), columns.index(column)
        merits[y, x] = np.clip(merit, -1, 1)
        axes.text(x, y, text, ha="center", va="center", fontsize=8.5)
    axes.imshow(merits, cmap=colormaps["RdBu"], vmin=-2, vmax=2, aspect="auto")  # pale enough for black text
    axes.set_xticks(range(len(columns)), columns)
    axes.set_yticks(range(len(rows)), rows)
    axes.set(xlabel=across, ylabel=down)
    axes.grid(False)
