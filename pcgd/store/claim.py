"""Lets one command at a time write to an experiment's folder."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from pcgd.errors import InvalidValue, require
from pcgd.store.files import remove_drafts
from pcgd.store.runs import holds_runs, tidy_runs

_VIEWS = (
    *("config.yaml", "curves.csv", "provenance.json", "ratios.*", "accuracy.*", "score.*", "figure[12].*"),
    *("report.html", "claims.json", "sweep_points.json", "sweep.html"),
    *(
        f"{table}.{suffix}"
        for table in ("claims", "metrics", "rates", "time", "sweep", "sweep_claims")
        for suffix in ("csv", "md", "tex")
    ),
    *(f"{figure}.{suffix}" for figure in ("published", "time", "sweep", "sweep_map") for suffix in ("png", "pdf")),
)
_LOCK = ".lock"


@contextmanager
def claim(out: Path) -> Iterator[None]:
    """The lock ends with the process, however that ends. Views follow runs, so no kill leaves views without runs."""
    require(out.is_dir() or not out.exists(), "out", str(out), "is a file, not a folder")
    if not holds_runs(out):
        require_no_views(out, _VIEWS, "runs")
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


def require_no_views(out: Path, patterns: Iterable[str], missing: str) -> None:
    """For a folder that lacks what views are made from, so that files with their names are not ours."""
    for file in (file for pattern in patterns for file in out.glob(pattern)):
        raise InvalidValue("out", str(out), f"it holds no {missing}, and its {file.name} would be overwritten")


def tidy(out: Path) -> None:
    """Remove what a killed command left in a folder that nothing else writes to now."""
    tidy_runs(out)
    remove_drafts(out)
    for folder in out.glob("*/"):
        if not (folder / _LOCK).exists():  # a sweep's point, and not another command's `out`
            remove_drafts(folder)
