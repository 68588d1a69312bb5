"""What the user typed becomes the overrides of each point of a sweep."""

import itertools
import math
from dataclasses import dataclass

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from pcgd.errors import UserError, first_line, require, require_choice
from pcgd.settings.library import GROUPS, choices, escaped

MAX_POINTS = 1000
# Hydra's grammar rejects or rewrites `~`, spaces, accents, commas, brackets and `=`.
_TEXT_KEYS = {"out", "cache", "name", "dataset.path", "dataset.name", "dataset.note"}
_SECTIONS = (*GROUPS, "method", "solver", "pcgd", "reference", "slurm")  # a user's experiment may have such a name


@dataclass(frozen=True)
class Assignment:
    key: str
    typed: str  # as it would be typed to run this point alone
    value: object
    swept: bool = False


def sweep_points(arguments: list[str], multirun: bool) -> list[list[Assignment]]:
    """A key after an experiment's name, as in rbm.dataset.path, applies to that experiment alone."""
    experiments = [_alternatives(own, multirun) for own in arguments if own.lstrip("+").startswith("experiment=")]
    names = [own.value for own in experiments[-1]] if experiments else []
    scoped = [_scoped(argument, names) for argument in arguments]
    groups = [
        [
            *(_alternatives(argument, multirun) for scope, argument in scoped if scope is None),
            *([[experiment]] if experiment else []),
            *(
                _alternatives(argument, multirun)
                for scope, argument in scoped
                if experiment and scope == experiment.value
            ),
        ]
        for experiment in (experiments[-1] if any(scope for scope, _ in scoped) else [None])
    ]
    # As in Hydra, the last value of a key wins: `make demo experiment=svhn` repeats one.
    grids = [{axis[0].key: axis for axis in axes}.values() for axes in groups]
    if sum(math.prod(map(len, axes)) for axes in grids) > MAX_POINTS:
        raise UserError(f"A sweep can have at most {MAX_POINTS} points")
    return [list(point) for axes in grids for point in itertools.product(*axes)]


def unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def _scoped(argument: str, experiments: list[object]) -> tuple[str | None, str]:
    head, _, rest = argument.lstrip("+").partition(".")
    return (head, rest) if head in experiments and head not in _SECTIONS and "=" in rest else (None, argument)


def _alternatives(argument: str, multirun: bool) -> list[Assignment]:
    key, equals, text = argument.partition("=")
    key = key.lstrip("+")
    if not equals or key.startswith("~"):
        raise UserError(f"Expected key=value, not {argument!r}")
    require(key != "method", key, text, f"pick methods with 'methods=[{text}]'")
    if key in GROUPS and text in choices(key):
        return [Assignment(key, argument, text)]
    if (key in _TEXT_KEYS or key.endswith(".label")) and text != "null":
        return [Assignment(key, argument, escaped(unquoted(text)))]
    parse = OverridesParser.create().parse_override
    try:
        override = parse(f"{key}={text}")
        swept = override.is_sweep_override()
        texts = itertools.islice(override.sweep_string_iterator(), MAX_POINTS + 1) if swept else [text]
        values = {own: parse(f"{key}={own}").value() for own in texts}
    except HydraException as error:
        raise UserError(f"Cannot read {argument!r}: {first_line(error)}") from None
    require(bool(values), key, text, "is an empty sweep")
    require(not (swept and key == "methods"), key, text, f"write a list, as in 'methods=[{text}]'")
    require(multirun or not swept, key, text, "add -m to sweep over values, or write a list as [a,b]")
    if key in GROUPS:
        for value in values.values():
            require_choice(key, value, choices(key))
    return [Assignment(key, f"{key}={own}", value, swept) for own, value in values.items()]
