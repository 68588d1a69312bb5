"""The folders that hold configs: the user's, then the shipped one."""

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from pcgd.errors import require
from pcgd.store.files import typed_path

VARIABLE = "PCGD_CONFIG_DIR"
_PACKAGE = Path(__file__).parent.parent
# A checkout keeps the configs beside the package, and a wheel inside it.
CONFIGS = (_PACKAGE.parent if (_PACKAGE.parent / "configs/method/pcgd.yaml").exists() else _PACKAGE) / "configs"
GROUP_FOLDERS = sorted(folder.name for folder in CONFIGS.iterdir() if folder.is_dir())


def config_dirs() -> list[Path]:
    """The user's folders. As in PATH, the first that has a file wins."""
    return [_folder(VARIABLE, typed) for typed in os.environ.get(VARIABLE, "").split(os.pathsep) if typed]


@contextmanager
def using_config_dirs(typed: Iterable[str]) -> Iterator[None]:
    """Put these folders first. The environment holds them, so worker processes and Slurm jobs have them too."""
    folders = dict.fromkeys([*(_folder("--config-dir", text) for text in typed), *config_dirs()])
    with _config_dirs_set(os.pathsep.join(map(str, folders))):
        yield


def without_config_dirs() -> AbstractContextManager[None]:
    return _config_dirs_set("")


@contextmanager
def _config_dirs_set(value: str) -> Iterator[None]:
    before = os.environ.get(VARIABLE)
    os.environ[VARIABLE] = value
    try:
        yield
    finally:
        if before is None:
            del os.environ[VARIABLE]
        else:
            os.environ[VARIABLE] = before


def config_dir_arguments() -> list[str]:
    """What a command needs, beside its overrides, to find the same configs from this working directory."""
    here = Path.cwd()
    return [f"--config-dir={path.relative_to(here) if path.is_relative_to(here) else path}" for path in config_dirs()]


def _folder(key: str, typed: str) -> Path:
    folder = typed_path(typed).absolute()
    require(bool(typed) and folder.is_dir(), key, typed, "must name a folder of configs")
    require(os.pathsep not in str(folder), key, str(folder), f"{os.pathsep!r} separates the folders in {VARIABLE}")
    return folder
