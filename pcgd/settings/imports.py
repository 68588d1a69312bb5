"""Which modules a dotted path leads to, found without running any of them."""

import ast
import pkgutil
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import distributions
from importlib.util import resolve_name
from pathlib import Path


def find_modules(path: str) -> Iterator[tuple[str, ModuleSpec]]:
    """`a`, `a.b` and so on, for as long as they are modules. What is imported already makes no difference."""
    name, *parts = path.split(".")
    spec = next(filter(None, (finder.find_spec(name, None) for finder in sys.meta_path)), None)
    while spec:
        yield name, spec
        if not parts or not spec.submodule_search_locations:
            return
        part = parts.pop(0)
        name, spec = f"{name}.{part}", PathFinder.find_spec(part, list(spec.submodule_search_locations))


def is_standard(name: str, spec: ModuleSpec) -> bool:
    if spec.origin in ("built-in", "frozen"):
        return True
    homes = sysconfig.get_path("stdlib"), Path(sys.base_exec_prefix, "DLLs"), sysconfig.get_config_var("DESTSHARED")
    file = Path(spec.origin or "").resolve()
    return name in sys.stdlib_module_names and any(home and file.is_relative_to(Path(home).resolve()) for home in homes)


def release(name: str, file: Path) -> str | None:
    """What identifies the installed distribution that holds this module. An editable one holds none."""
    depth = name.count(".") + (file.stem == "__init__")
    if depth >= len(file.parents):
        return None
    root = file.parents[depth]
    for distribution in distributions(path=[str(root)]):
        # `distribution.files` would take a second to list torch's.
        record = distribution.read_text("RECORD") or ""
        if f"\n{file.relative_to(root).as_posix()}," in f"\n{record}":
            # From a folder or from git, code changes under one version. The record has each file's checksum.
            lines = record.splitlines() if distribution.read_text("direct_url.json") else []
            checksums = sorted(line for line in lines if line.startswith(name.partition(".")[0]) and ".py," in line)
            return " ".join([distribution.name, distribution.version, *checksums])
    return None


def imported_by(name: str, file: Path, source: bytes) -> list[str]:
    """Every dotted path that this module might import, at its top or inside a function."""
    package = name if file.stem == "__init__" else name.rpartition(".")[0]
    paths, computes_names = _written_imports(source, package)
    return [*paths, *(_modules_in(file.parent, package) if computes_names else ())]


@cache
def _written_imports(source: bytes, package: str) -> tuple[list[str], bool]:
    paths, computes_names = [], False
    with suppress(SyntaxError):  # importing the module reports it
        for node in ast.walk(ast.parse(source)):
            match node:
                case ast.Import(names):
                    paths += [alias.name for alias in names]
                case ast.ImportFrom(module=module, names=names, level=level):
                    with suppress(ImportError):
                        base = resolve_name("." * level + (module or ""), package)
                        paths += [f"{base}.{alias.name}" for alias in names]
                case ast.Assign([ast.Name("__all__")], ast.List(items) | ast.Tuple(items)) if package:
                    paths += [f"{package}.{item.value!s}" for item in items if isinstance(item, ast.Constant)]
                case ast.Call(ast.Name("import_module" | "__import__") | ast.Attribute(attr="import_module"), args):
                    match args:
                        case [ast.Constant(str(path))]:
                            paths.append(path)
                        case _:
                            computes_names = True
    return paths, computes_names


def _modules_in(folder: Path, package: str) -> Iterator[str]:
    for module in pkgutil.iter_modules([str(folder)], package and f"{package}."):
        yield module.name
        if module.ispkg:
            yield from _modules_in(folder / module.name.rpartition(".")[2], module.name)
