"""The YAML files, as Hydra composes them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from pcgd.errors import UserError, require_choice

GROUPS = ("experiment", "dataset", "net", "schedule")
_PACKAGE = Path(__file__).parent.parent
# A checkout keeps the configs beside the package, and a wheel inside it.
CONFIGS = (_PACKAGE.parent if (_PACKAGE.parent / "configs/method/pcgd.yaml").exists() else _PACKAGE) / "configs"


def choices(group: str) -> list[str]:
    return sorted(file.stem for file in (CONFIGS / group).glob("*.yaml"))


def load(name: str, overrides: Sequence[str] = ()) -> dict[str, Any]:
    """Compose the config called `name` and resolve its interpolations."""
    try:
        with _hydra():
            config = compose(name, list(overrides))
        return cast(dict[str, Any], OmegaConf.to_container(config, resolve=True, throw_on_missing=True))
    except OmegaConfBaseException as error:
        raise UserError(f"Invalid {error.full_key}: {str(error).splitlines()[0]}") from None
    except HydraException as error:
        cause = f": {str(error.__cause__).splitlines()[0]}" if error.__cause__ else ""
        raise UserError(str(error).splitlines()[0] + cause) from None
    except YAMLError as error:
        raise UserError(str(error)) from None


def load_choice(group: str, name: str, key: str) -> Any:
    """One file of a group, which the user picked with `key`."""
    require_choice(key, name, choices(group))
    return load(f"{group}/{name}")[group]


@contextmanager
def _hydra() -> Iterator[None]:
    # Hydra is a singleton, and the caller may be a Hydra app itself.
    theirs, GlobalHydra.instance().hydra = GlobalHydra.instance().hydra, None
    try:
        with initialize_config_dir(str(CONFIGS.absolute()), version_base="1.3"):
            yield
    finally:
        GlobalHydra.instance().hydra = theirs
