"""What the user typed becomes the overrides of each point of a sweep."""

import itertools
import math
from dataclasses import dataclass

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from pcgd.errors import UserError, require, require_choice
from pcgd.settings.library import GROUPS, choices

MAX_POINTS = 1000
# Hydra's grammar rejects or rewrites `~`, spaces, accents, commas, brackets and `=`.
_TEXT_KEYS = {"out", "cache", "name", "dataset.path", "dataset.name", "dataset.note"}


@dataclass(frozen=True)
class Assignment:
    key: str
    typed: str  # as it would be typed to run this point alone
    for_hydra: str
    swept: bool = False


def sweep_points(arguments: list[str], multirun: bool) -> list[list[Assignment]]:
    axes = [_alternatives(argument, multirun) for argument in arguments]
    if math.prod(map(len, axes)) > MAX_POINTS:
        raise UserError(f"A sweep can have at most {MAX_POINTS} points")
    # As in Hydra, the last value of a key wins: `make demo experiment=svhn` repeats one.
    return [list(point) for point in itertools.product(*{axis[0].key: axis for axis in axes}.values())]


def _alternatives(argument: str, multirun: bool) -> list[Assignment]:
    key, equals, text = argument.partition("=")
    key = key.lstrip("+")
    if not equals or key.startswith("~"):
        raise UserError(f"Expected key=value, not {argument!r}")
    require(key != "method", key, text, f"pick methods with 'methods=[{text}]'")
    if key.partition(".")[0] == "hydra":
        raise UserError(f"Unknown key {key} (results go to `out`, and Hydra's own settings have no effect)")
    if (key in _TEXT_KEYS or key.endswith(".label")) and text != "null":
        quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
        literal = QuotedString(text[1:-1] if quoted else text, Quote.single)
        return [Assignment(key, argument, f"++{key}={literal.with_quotes()}")]
    try:
        override = OverridesParser.create().parse_override(f"{key}={text}")
        swept = override.is_sweep_override()
        values = list(itertools.islice(override.sweep_string_iterator(), MAX_POINTS + 1)) if swept else [text]
    except (HydraException, AssertionError) as error:
        raise UserError(f"Cannot read {argument!r}: {str(error).partition('\n')[0] or 'not a list of values'}") from None
    require(bool(values), key, text, "is an empty sweep")
    require(not (swept and key == "methods"), key, text, f"write a list, as in 'methods=[{text}]'")
    require(multirun or not swept, key, text, "add -m to sweep over values, or write a list as [a,b]")
    if key in GROUPS:
        for value in values:
            require_choice(key, value, choices(key))
    # `++` lets every key through Hydra, so that the schema alone judges keys, with better messages.
    force = "" if key in GROUPS else "++"
    return [Assignment(key, f"{key}={value}", f"{force}{key}={value}", swept) for value in dict.fromkeys(values)]
