"""Paths as typed, writes that leave the old file or the whole new one, and JSON that carries a format number."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any
from uuid import uuid4

from pcgd.errors import UserError

_DRAFT = ".pcgd-draft-"


def typed_path(text: str) -> Path:
    """As a shell reads it: `Path.expanduser` raises on `~name` where there is no such user."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` once it is complete."""
    draft = path.with_name(f"{_DRAFT}{uuid4().hex}{path.suffix}")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):  # a failed write names no file
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(folder: Path) -> None:
    """`kill -9` leaves drafts behind."""
    for draft in folder.glob(f"{_DRAFT}*"):
        draft.unlink(missing_ok=True)


def remove_twins(stem: Path, suffixes: Iterable[str]) -> None:
    """A view is written in all of its forms, so a file without its twins is the user's own, and stays."""
    files = [stem.with_suffix(suffix) for suffix in suffixes]
    if all(map(Path.is_file, files)):
        for file in files:
            file.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def to_json(record: Any, version: int, indent: int | None = None) -> str:
    return json.dumps({"format": version} | asdict(record), indent=indent, ensure_ascii=False, allow_nan=False) + "\n"


def from_json[T](build: Callable[..., T], text: str | bytes, version: int, path: Path) -> T:
    """Reads every format up to `version`, so a field that a later format adds needs a default."""
    try:
        values = json.loads(text)
        found = values.pop("format")
        if found not in range(1, version + 1):
            raise UserError(f"{path} has format {found}, and this release reads format {version}: upgrade pcgd")
        return build(**values)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{path} is damaged: {error}") from None
