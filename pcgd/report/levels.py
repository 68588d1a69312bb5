"""The levels of a metric at which methods are compared."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from pcgd.report.comparison import Curve
from pcgd.store.views import Metric, Provenance

_POINTS_BELOW_BEST = (0.5, 1, 2, 5)
_SHARES_OF_THE_RUN = (0.75, 0.5, 0.25, 0.1)  # for a metric with no unit, these need neither its scale nor its zero
NEAR_BEST = 2  # the level of every verdict: it hangs less on one lucky test than the best does


class Level(NamedTuple):
    name: str  # in a CSV
    title: str
    goal: str  # in a sentence, after "to"
    of: Callable[[Curve], float]  # its score, given a seed's run of the baseline


def levels(metric: Metric, baseline: str) -> list[Level]:
    """From the baseline's best to easier ones. `baseline` is its label."""
    best = f"{baseline}'s best {metric.title}"
    found = [Level("best", f"{baseline}'s best", f"reach {best}", partial(_best_by, 1, 0))]
    if metric.in_percent:
        for count in _POINTS_BELOW_BEST:
            points, side = f"{count:g} point{'s' * (count > 1)}", "below" if metric.sign > 0 else "above"
            goal = f"come within {points} of {best}"
            found.append(Level(f"best-{count:g}", f"{points} {side}", goal, partial(_best_by, 1, count)))
    else:
        for share in _SHARES_OF_THE_RUN:
            by = f"by {share:.0%} of its run"
            found.append(
                Level(f"best-by-{share:g}", f"its best {by}", f"reach {best} {by}", partial(_best_by, share, 0))
            )
    return found


def published_level(metric: Metric, provenance: Provenance) -> list[Level]:
    reference = provenance.reference
    if not (reference and metric.name == "accuracy" and metric.in_percent):
        return []
    title = f"{reference['source']}'s level"
    return [Level(reference["source"], title, f"reach {title}", lambda _: reference["accuracy"])]


def _best_by(share: float, less: float, curve: Curve) -> float:
    return curve.best_by(share) - less
