"""A command over several experiments takes `<name>.<key>=<value>` for one of them."""

from collections.abc import Collection, Iterable
from pathlib import Path

from pcgd.errors import require
from pcgd.settings.overrides import unquoted
from pcgd.store.files import typed_path


def key_of(argument: str) -> str:
    return argument.lstrip("+").partition("=")[0]


def head_of(argument: str) -> str:
    return key_of(argument).partition(".")[0]


def out_of(arguments: Iterable[str], default: str) -> Path:
    *_, out = default, *(unquoted(own.partition("=")[2]) for own in arguments if key_of(own) == "out")
    require(bool(out), "out", out, "must name a folder")
    return typed_path(out)


def meant_for(name: str, arguments: Iterable[str], others: Collection[str]) -> list[str]:
    """Those for every experiment, and then its own. `others` holds the first words of the rest."""
    arguments = list(arguments)
    own = [argument.partition(".")[2] for argument in arguments if key_of(argument).startswith(f"{name}.")]
    return [argument for argument in arguments if head_of(argument) not in others] + own
