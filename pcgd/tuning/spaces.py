"""A search space becomes quasi-random trials.

A space is a method's settings in which any value may be `{log: [low, high]}`, `{uniform: [low, high]}` or
`{choice: [...]}`. A key that starts with `one_of` lists spaces, one of which is merged in: for values that go together.
"""

__lazy_modules__ = ["scipy.stats"]

import math
from collections import defaultdict
from typing import Any

from scipy.stats import qmc

from pcgd.errors import require

type Values = dict[str, Any]
_MOST_AXES = 32


def draw_trials(space: Values, count: int) -> list[Values]:
    """Keys take Sobol's axes in order, so spaces that begin alike get the same values there in each trial."""
    columns = qmc.Sobol(_MOST_AXES, rng=0).random_base2(math.ceil(math.log2(count)))[:count].T.tolist()

    def next_axis() -> list[float]:
        require(bool(columns), "search space", list(space), f"must vary at most {_MOST_AXES} values")
        return columns.pop(0)

    axes = defaultdict[tuple[str, str], list[float]](next_axis)

    def draw(node: Any, key: str, within: str) -> list[Any]:
        """`within` sets a choice's own axis apart from that of a range among its options."""
        match node:
            case {"log": ends} | {"uniform": ends}:
                return [_between(node, ends, share, key) for share in axes[key, within]]
            case {"choice": options}:
                require(isinstance(options, list) and bool(options), key, node, "must list its options")
                require(len(node) == 1, key, node, "a choice takes no key beside its options")
                shares, drawn = axes[key, within], [draw(option, key, f"{within}/") for option in options]
                return [drawn[int(share * len(options))][trial] for trial, share in enumerate(shares)]
            case dict():
                trials: list[Values] = [{} for _ in range(count)]
                for name, own in node.items():
                    joint = str(name).startswith("one_of")
                    values = draw({"choice": own} if joint else own, f"{key}.{name}".lstrip("."), within)
                    for trial, value in zip(trials, values, strict=True):
                        require(not joint or isinstance(value, dict), name, own, "must list sets of keys")
                        trial |= value if joint else {name: value}
                return trials
            case _:
                return [node] * count

    return draw(space, "", "")


def _between(node: Values, ends: Any, share: float, key: str) -> float:
    pair = isinstance(ends, list) and len(ends) == 2 and all(isinstance(end, int | float) for end in ends)
    require(len(node) == 1 and pair and ends[0] <= ends[1], key, node, "must be one range, as [low, high]")
    low, high = ends
    require(low > 0 or "uniform" in node, key, node, "a log range must be positive")
    # Few digits keep a run's hash the same on every machine.
    return float(f"{low * (high / low) ** share if 'log' in node else low + (high - low) * share:.3g}")
