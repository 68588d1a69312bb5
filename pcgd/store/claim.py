"""Lets one command at a time write to an experiment's folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from pcgd.errors import InvalidValue, require
from pcgd.store.files import remove_drafts
from pcgd.store.runs import holds_runs, tidy_runs

_VIEWS = (
    *("config.yaml", "curves.csv", "provenance.json", "ratios.*", "accuracy.*", "score.*", "figure[12].*"),
    *("sweep_points.json", "sweep.csv", "sweep.md", "sweep.tex", "sweep.png", "sweep.pdf"),
    *(f"time.{suffix}" for suffix in ("csv", "md", "tex", "png", "pdf")),
    *(f"rates.{suffix}" for suffix in ("csv", "md", "tex")),
)
_LOCK = ".lock"


@contextmanager
def claim(out: Path) -> Iterator[None]:
    """The lock ends with the process, however that ends. Views follow runs, so no kill leaves views without runs."""
    require(out.is_dir() or not out.exists(), "out", str(out), "is a file, not a folder")
    if not holds_runs(out):
        for file in (file for pattern in _VIEWS for file in out.glob(pattern)):
            raise InvalidValue("out", str(out), f"it holds no runs, and its {file.name} would be overwritten")
    out.mkdir(parents=True, exist_ok=True)
    lock = FileLock(out / _LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InvalidValue("out", str(out), "another pcgd command is using it") from None
    try:
        yield
    finally:
        lock.release()


def tidy(out: Path) -> None:
    """Remove what a killed command left in a folder that nothing else writes to now."""
    tidy_runs(out)
    remove_drafts(out)
    for folder in out.glob("*/"):
        if not (folder / _LOCK).exists():  # a sweep's point, and not another command's `out`
            remove_drafts(folder)
