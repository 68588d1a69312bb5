"""The YAML files, as Hydra composes them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from pcgd.errors import UserError, first_line, require_choice, suggest

GROUPS = ("experiment", "dataset", "net", "schedule")
_PACKAGE = Path(__file__).parent.parent
# A checkout keeps the configs beside the package, and a wheel inside it.
CONFIGS = (_PACKAGE.parent if (_PACKAGE.parent / "configs/method/pcgd.yaml").exists() else _PACKAGE) / "configs"


def choices(group: str) -> list[str]:
    return sorted(file.stem for file in (CONFIGS / group).glob("*.yaml"))


def load(name: str, overrides: Mapping[str, Any] = {}) -> dict[str, Any]:
    """Compose the config called `name`, apply the overrides and resolve its interpolations.

    Any key is let through, so that the schema alone judges keys.
    """
    try:
        with _hydra():
            config = compose(name, [f"{key}={value}" for key, value in overrides.items() if key in GROUPS])
        # Whole sections first, since make forwards overrides in no particular order.
        for key in sorted(overrides.keys() - GROUPS, key=lambda key: (key.count("."), key)):
            _assign(config, key, overrides[key])
        return cast(dict[str, Any], OmegaConf.to_container(config, resolve=True, throw_on_missing=True))
    except OmegaConfBaseException as error:
        raise UserError(f"Invalid {error.full_key}: {first_line(error)}") from None
    except HydraException as error:
        cause = f": {first_line(error.__cause__)}" if error.__cause__ else ""
        raise UserError(first_line(error) + cause) from None
    except YAMLError as error:
        raise UserError(str(error)) from None


def load_choice(group: str, name: str, key: str) -> Any:
    """One file of a group, which the user picked with `key`."""
    require_choice(key, name, choices(group))
    return load(f"{group}/{name}")[group]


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
