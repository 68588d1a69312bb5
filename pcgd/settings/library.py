"""The YAML files, as Hydra composes them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from pcgd.errors import UserError, first_line, require_choice, suggest
from pcgd.settings import resolvers
from pcgd.settings.folders import CONFIGS, GROUP_FOLDERS
from pcgd.settings.yaml_files import choices

__all__ = ["CONFIGS", "GROUPS", "choices", "escaped", "load", "load_choice", "load_plain"]

# The groups of which a command picks one file. `methods` picks several, and `claims` only names one.
GROUPS = tuple(group for group in GROUP_FOLDERS if group not in ("method", "claims"))


def load(name: str, overrides: Mapping[str, Any] = {}) -> dict[str, Any]:
    """Compose the config called `name`, apply the overrides and resolve its interpolations.

    Any key is let through, so that the schema alone judges keys. Text is `escaped`, as it passes OmegaConf again.
    """
    picks = [_pick(key, value) for key, value in overrides.items() if key in GROUPS]
    return _compose(name, picks, {key: value for key, value in overrides.items() if key not in GROUPS})


def load_plain(name: str, values: Mapping[str, Any] = {}) -> dict[str, Any]:
    """As `load`, for a config that picks no files, so that a key may have a group's name."""
    return _compose(name, [], values)


def load_choice(group: str, name: str, key: str) -> Any:
    """One file of a group, which the user picked with `key`."""
    require_choice(key, name, choices(group))
    return _compose(None, [_pick(f"+{group}", name)], {}).get(group)


def escaped(value: Any) -> Any:
    """Text as OmegaConf must be given it, so that it sees no interpolation. Reading it there gives the text back."""
    if isinstance(value, dict):
        return {key: escaped(item) for key, item in value.items()}
    if isinstance(value, list):
        return [escaped(item) for item in value]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def _pick(group: str, name: str) -> str:
    """Hydra's grammar takes a file's name with spaces or accents only in quotes."""
    return f"{group}={QuotedString(name, Quote.single).with_quotes()}"


def _compose(name: str | None, picks: list[str], values: Mapping[str, Any]) -> dict[str, Any]:
    resolvers.register()
    try:
        with _hydra():
            config = compose(name, picks)
        # Whole sections first, since make forwards overrides in no particular order.
        for key in sorted(values, key=lambda key: (key.count("."), key)):
            _assign(config, key, values[key])
        return escaped(OmegaConf.to_container(config, resolve=True, throw_on_missing=True))
    except OmegaConfBaseException as error:
        raise UserError(f"Invalid {error.full_key}: {first_line(error)}") from None
    except (HydraException, ValueError) as error:  # the second, for a malformed defaults list
        cause = f": {first_line(error.__cause__)}" if error.__cause__ else ""
        raise UserError(first_line(error) + cause) from None
    except RecursionError:
        picked = " ".join(picks).replace("+", "") or "The config"
        raise UserError(f"{picked} extends itself: to extend a shipped file, give yours another name") from None


def _assign(config: DictConfig, key: str, value: Any) -> None:
    path = key.split(".")
    try:
        if path[:2] == ["net", "layers"] and len(path) > 2 and not path[2].isdigit():
            names = [str(layer.get("name")) for layer in config.net.layers]
            if path[2] not in names:
                raise UserError(f"Unknown key {key} ({suggest(path[2], names)})")
            path[2] = str(names.index(path[2]))
        OmegaConf.update(config, ".".join(path), value, force_add=True)
    except (OmegaConfBaseException, TypeError, ValueError, AttributeError, AssertionError) as error:
        raise UserError(f"Cannot set {key}: {first_line(error)}") from None


@contextmanager
def _hydra() -> Iterator[None]:
    # Hydra is a singleton, and the caller may be a Hydra app itself.
    theirs, GlobalHydra.instance().hydra = GlobalHydra.instance().hydra, None
    try:
        with initialize_config_dir(str(CONFIGS.absolute()), version_base="1.3"):
            yield
    finally:
        GlobalHydra.instance().hydra = theirs
