"""Finds and reads the YAML files for Hydra.

Hydra's own reader lets no folder win over the shipped one, misses the `@package` line after a byte-order mark,
ignores `.yml`, and often fails without naming the file.
"""

import io
import re
from itertools import pairwise
from pathlib import Path

import yaml
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.object_type import ObjectType
from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigResult, ConfigSource
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from pcgd.errors import UserError, first_line
from pcgd.settings.folders import CONFIGS, config_dirs

_SUFFIXES = (".yaml", ".yml")
_PATH_KEYS = ("path", "out", "cache")
_QUOTING = "put a path with backslashes in single quotes"


def choices(group: str) -> list[str]:
    files = [file for folder in [*config_dirs(), CONFIGS] for file in (folder / group).glob("[!.]*")]
    return sorted({file.stem for file in files if file.suffix in _SUFFIXES})


def find(name: str) -> Path | None:
    """The file of a config such as `net/quick`. A config.yaml among the user's files is some other program's."""
    for folder in [*config_dirs(), CONFIGS] if "/" in name else [CONFIGS]:
        stem = re.sub(r"\.ya?ml$", "", name)
        files = [file for suffix in _SUFFIXES if (file := folder / f"{stem}{suffix}").is_file()]
        if len(files) > 1:
            raise UserError(f"{files[0]} and {files[1].name} have one name: remove one")
        if files:
            return files[0]
    return None


class _Source(ConfigSource):
    @staticmethod
    def scheme() -> str:
        return "pcgd"

    def available(self) -> bool:
        return True

    def is_group(self, config_path: str) -> bool:
        return bool(choices(config_path))

    def is_config(self, config_path: str) -> bool:
        return find(config_path) is not None

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        return [] if results_filter is ObjectType.GROUP else choices(config_path)

    def load_config(self, config_path: str) -> ConfigResult:
        file = find(config_path)
        assert file is not None  # Hydra has asked is_config
        try:
            text = file.read_text("utf-8-sig")
            config, header = _parse(text), self._get_header_dict(text)
        except UnicodeDecodeError:
            raise UserError(f"{file} is not UTF-8 text: save it as UTF-8") from None
        except yaml.MarkedYAMLError as error:
            line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
            advice = f" ({_QUOTING})" if "escape" in str(error.problem) else ""
            raise UserError(f"{file}{line}: {error.problem}{advice}") from None
        except (yaml.YAMLError, OmegaConfBaseException, ValueError) as error:
            raise UserError(f"{file}: {first_line(error)}") from None
        if config_path.startswith("experiment/"):
            header["package"] = header["package"] or "_global_"
            # With the name of the experiment that it extends, it would write to that one's folder.
            config.setdefault("name", file.stem)
        return ConfigResult(provider=self.provider, path=self.full_path(), config=config, header=header)


def _parse(text: str) -> DictConfig:
    scalars = [token for token in yaml.scan(text) if isinstance(token, yaml.ScalarToken)]
    for key, token in pairwise(scalars):
        # In double quotes, "D:\new" is valid YAML with a line break in it.
        is_path = key.value in _PATH_KEYS or re.match(r"[A-Za-z]:", token.value)
        if is_path and token.style == '"' and not token.value.isprintable():
            raise ValueError(f"found an escape in {token.value!r} ({_QUOTING})")
    if not isinstance(yaml.compose(text), yaml.MappingNode | None):
        raise ValueError("expected lines of key: value")
    config = OmegaConf.load(io.StringIO(text))
    assert isinstance(config, DictConfig)
    _use_forward_slashes(config)
    return config


def _use_forward_slashes(section: DictConfig) -> None:
    """Every system reads them."""
    for name, value in section.items_ex(resolve=False, keys=["dataset", *_PATH_KEYS]):
        if isinstance(value, DictConfig):
            _use_forward_slashes(value)
        elif isinstance(value, str) and not OmegaConf.is_interpolation(section, str(name)):
            section[name] = value.replace("\\", "/")


class _InPlaceOfShipped(SearchPathPlugin):
    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        for element in search_path.get_path():
            if element.path == str(CONFIGS.absolute()):
                element.path = f"{_Source.scheme()}://"


Plugins.instance().register(_Source)
Plugins.instance().register(_InPlaceOfShipped)
