"""Imports the user's modules from the very text that a run's hash covers.

Python alone would run other code: a cached .pyc after two edits within a second, a module that an earlier command
of this process imported, or a file that was edited after the runs were planned. So the text is pinned when it is read.
"""

import hashlib
import sys
from dataclasses import dataclass, field
from functools import cache
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec, NamespaceLoader, PathFinder, SourceFileLoader
from importlib.util import decode_source, spec_from_file_location
from pathlib import Path
from types import CodeType
from typing import NamedTuple

from pcgd.errors import UserError
from pcgd.settings import imports
from pcgd.settings.folders import GROUP_FOLDERS, config_dirs

# Like the releases of pcgd, those of torch are recorded with a run and do not invalidate it.
_OURS = ("pcgd", "torch", "torchvision")


class Module(NamedTuple):
    file: Path  # the folder, for a package without an __init__.py
    source: bytes

    def digest(self) -> str:
        """The same for any line ending."""
        content = decode_source(self.source).encode() if self.file.suffix == ".py" else self.source
        return hashlib.sha256(content).hexdigest()


@dataclass
class Code:
    """The local modules that a path leads to, and the releases of the installed packages that they import."""

    modules: dict[str, Module] = field(default_factory=dict)
    releases: set[str] = field(default_factory=set)


_pinned: dict[str, Module] = {}
_added_to_path: list[str] = []
_release = cache(imports.release)


def pin(path: str, reread: bool) -> Code:
    """Make the dotted `path` importable. Text that is pinned already stays so, unless `reread`."""
    folders = _extend_path()
    if reread:
        _release.cache_clear()
    invalidate_caches()
    if _PinnedFinder in sys.meta_path:
        sys.meta_path.remove(_PinnedFinder)  # the search must see the disk
    try:
        code = _search(path, folders, reread)
    finally:
        sys.meta_path.insert(0, _PinnedFinder)
    if any(_pinned.get(name, module) != module for name, module in code.modules.items()):
        _unload([*code.modules, *_loaded()])
    _pinned.update(code.modules)
    return code


def forget() -> None:
    """A new command reads the files afresh."""
    _unload(_loaded())
    _pinned.clear()
    _release.cache_clear()


def is_users(file: str) -> bool:
    return any(module.file == Path(file) for module in _pinned.values())


def _extend_path() -> list[str]:
    """The user's folders come last, so that a file of theirs never replaces a module that torch needs."""
    folders = [str(root / group) for root in config_dirs() for group in ("", *GROUP_FOLDERS)] + [str(Path.cwd())]
    sys.path[:] = [entry for entry in sys.path if entry not in _added_to_path]
    _added_to_path[:] = [folder for folder in folders if folder not in sys.path]
    sys.path += _added_to_path
    return folders


def _search(start: str, folders: list[str], reread: bool) -> Code:
    code, paths = Code(), [start]
    for path in paths:  # which grows
        for name, spec in () if path.partition(".")[0] in _OURS else imports.find_modules(path):
            if name in code.modules:
                continue
            if "." not in name:
                _require_unhidden(name, spec, folders)
            if imports.is_standard(name, spec):
                break
            if not spec.has_location:
                code.modules[name] = Module(Path(next(iter(spec.submodule_search_locations or ()), "")), b"")
                continue
            file = Path(str(spec.origin))
            if release := _release(name, file):
                code.releases.add(release)
                break
            kept = not reread and name in _pinned and _pinned[name].file == file
            code.modules[name] = module = _pinned[name] if kept else Module(file, file.read_bytes())
            if file.suffix == ".py":
                paths += imports.imported_by(name, *module)
    return code


def _require_unhidden(name: str, found: ModuleSpec, folders: list[str]) -> None:
    for folder in folders:
        own = PathFinder.find_spec(name, [folder])
        if own and own.origin and Path(own.origin).resolve() != Path(str(found.origin)).resolve():
            other = found.origin if found.has_location else f"Python's own {name}"
            raise UserError(f"{own.origin} has the same name as {other}: rename it")


def _loaded() -> list[str]:
    """Modules that the host program imported for itself are left to it."""
    return [name for name in _pinned if isinstance(_loader(name), _PinnedLoader | NamespaceLoader)]


def _unload(names: list[str]) -> None:
    for name in sorted(names, reverse=True):  # a package after its modules
        # A namespace such as `google` may hold installed packages too, which stay.
        shared = isinstance(_loader(name), NamespaceLoader)
        if not (shared and any(other.startswith(f"{name}.") for other in list(sys.modules))):
            sys.modules.pop(name, None)


def _loader(name: str) -> object:
    return getattr(sys.modules.get(name), "__loader__", None)


class _PinnedLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return compile(_pinned[fullname].source, self.path, "exec", dont_inherit=True)


class _PinnedFinder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in _pinned or (file := _pinned[name].file).suffix != ".py":
            return None
        return spec_from_file_location(name, file, loader=_PinnedLoader(name, str(file)))  # type: ignore[arg-type]
