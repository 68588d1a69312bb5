"""A class or function that a config names with `_target_`."""

import hashlib
import inspect
import json
import logging
import math
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import InitVar, dataclass, field
from difflib import get_close_matches
from typing import Any, Self

from hydra.utils import get_object, instantiate
from omegaconf import OmegaConf

from pcgd.errors import UserError, first_line, require
from pcgd.settings import user_code
from pcgd.settings.typed import require_known, section

TARGET = "_target_"
# Hydra's users write these by habit. pcgd always makes the call itself, with plain lists and dicts.
_IMPLIED = (TARGET, "_partial_", "_convert_")
_POSITIONAL = "_args_"
# An annotation may name something that is imported only for type checkers.
_UNEVALUATED: dict[str, Any] = {}
if sys.version_info >= (3, 14):
    from annotationlib import Format

    _UNEVALUATED["annotation_format"] = Format.FORWARDREF

# get_object logs each error that it raises, over several lines.
logging.getLogger(get_object.__module__).addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Target:
    path: str
    arguments: dict[str, Any] = field(default_factory=dict, hash=False)
    config_key: InitVar[str] = "target"  # for errors. It is no field, since names are left out of a run's identity.

    def __post_init__(self, config_key: str) -> None:
        object.__setattr__(self, "config_key", config_key)

    @classmethod
    def parse(cls, values: object, key: str) -> Self:
        """The section at `key`, checked without importing anything."""
        values = section(key, values)
        if TARGET not in values:
            raise UserError(f"Missing key {key}.{TARGET}")
        _require_plain(values, key)
        return cls(values[TARGET], {name: value for name, value in values.items() if name not in _IMPLIED}, key)

    def resolve(self) -> Callable[..., Any]:
        """The class or function, from the code that the latest `fingerprint` covered."""
        with self.blamed("import"):
            user_code.pin(self.path, reread=False)
            found = get_object(self.path)
        require(callable(found), f"{self.key}.{TARGET}", self.path, "must be a class or a function")
        return found

    def accepts(self, name: str) -> bool:
        """Whether it has a keyword of that name. `**kwargs` does not count."""
        return name in _keywords(self._parameters())

    def build(self, *args: Any, **extra: Any) -> Any:
        """Call it with `args`, then the config's arguments. `extra` adds to those, or replaces them."""
        call = self.bound(**extra)
        with self.blamed("call"):
            return call(*args)

    def bound(self, **extra: Any) -> Callable[..., Any]:
        """What `build` calls, for a function that is called many times."""
        parameters = self._parameters()
        if parameters and all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters):
            named = [name for name in self.arguments if name != _POSITIONAL]
            require_known(named, _keywords(parameters), f"{self.key}.")
        given = {name: value for name, value in self.arguments.items() if name not in extra}
        arguments = _instantiated(given, self.key)
        function, positional = self.resolve(), arguments.pop(_POSITIONAL, ())
        return lambda *args: function(*args, *positional, **arguments, **extra)

    def fingerprint(self) -> str:
        """A digest of the path, the arguments and the code behind them, as it is on disk now."""
        modules: dict[str, str] = {}
        releases: set[str] = set()
        for target in (self, *_nested(self.arguments, self.key)):
            with target.blamed("import"):
                user_code.pin(target.path, reread=True)
                get_object(target.path)
                code = user_code.pin(target.path, reread=False)  # the module may have added to sys.path
                modules |= {name: module.digest() for name, module in code.modules.items() if module.source}
                releases |= code.releases
        facts = json.dumps([self.path, self.arguments, modules, sorted(releases)], sort_keys=True)
        return hashlib.sha256(facts.encode()).hexdigest()

    @contextmanager
    def blamed(self, action: str = "run") -> Iterator[None]:
        """Turn a failure into one line, with the config's key and the line of the user's file."""
        try:
            yield
        except (Exception, SystemExit) as error:  # a script may parse its own arguments when imported
            if type(error).__name__ == "OutOfMemoryError":  # torch's: the group is then tried in halves
                raise
            raise UserError(f"{self.key}: cannot {action} {self.path}: {_describe(error)}") from error

    @property
    def key(self) -> str:
        return vars(self)["config_key"]

    def _parameters(self) -> list[inspect.Parameter]:
        function = self.resolve()
        try:
            return list(inspect.signature(function, **_UNEVALUATED).parameters.values())
        except ValueError:  # compiled code
            return []


def _keywords(parameters: list[inspect.Parameter]) -> list[str]:
    return [each.name for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]


def _items(value: object, key: str) -> list[tuple[Any, str]]:
    pairs = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [(item, f"{key}.{name}") for name, item in pairs]


def _require_plain(value: object, key: str) -> None:
    """Arguments are stored with a run, as JSON."""
    require(isinstance(value, dict | list | str | int | float | None), key, value, "must be plain YAML")
    require(not isinstance(value, float) or math.isfinite(value), key, value, "must be finite")
    if isinstance(value, dict):
        require(all(isinstance(name, str) for name in value), key, value, "its keys must be text")
        if TARGET in value:
            parts = str(value[TARGET]).split(".")
            dotted = len(parts) > 1 and all(part.isidentifier() for part in parts)
            require(dotted, f"{key}.{TARGET}", value[TARGET], "must be a module and a name, as in torch.optim.Adam")
    for item in _items(value, key):
        _require_plain(*item)


def _nested(value: object, key: str) -> Iterator[Target]:
    if isinstance(value, dict) and TARGET in value:
        yield Target.parse(value, key)
    for item in _items(value, key):
        yield from _nested(*item)


def _instantiated(value: Any, key: str) -> Any:
    """A copy, so that a callee that changes its arguments changes no other run's."""
    if isinstance(value, dict) and TARGET in value:
        targets = list(_nested(value, key))
        for target in targets:
            target.resolve()
        with targets[0].blamed("call"):
            return instantiate(value, _convert_="all")
    if not isinstance(value, dict | list):
        return OmegaConf.create([value])[0]  # undoes library.escaped, as instantiate does
    items = [_instantiated(*item) for item in _items(value, key)]
    return dict(zip(value, items, strict=True)) if isinstance(value, dict) else items


def _describe(error: BaseException) -> str:
    while error.__cause__ and _raised_by_hydra(error):
        error = error.__cause__
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, SyntaxError):
        return f"{error.filename}, line {error.lineno}: {type(error).__name__}: {error.msg}"
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if user_code.is_users(frame.filename)]
    place = f"{frames[-1].filename}, line {frames[-1].lineno}: " if frames else ""
    if isinstance(error, ModuleNotFoundError) and error.name:
        parent, _, name = error.name.rpartition(".")
        if module := sys.modules.get(parent):  # Hydra tries a missing name as a submodule too
            closest = get_close_matches(name, dir(module), n=1)
            return f"{place}{parent} has no {name}" + "".join(f" (did you mean {close}?)" for close in closest)
        return f"{place}No module named {error.name!r} (install it, or name its folder with --config-dir)"
    return f"{place}{type(error).__name__}: {first_line(error)}"


def _raised_by_hydra(error: BaseException) -> bool:
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return frame.f_globals.get("__name__", "").startswith("hydra.")
