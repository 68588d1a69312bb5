"""The `pcgd-plot` command."""

__lazy_modules__ = ["pcgd.report.folder", "pcgd.report.joint_folder", "pcgd.store.views"]

import argparse
from collections.abc import Callable
from pathlib import Path

from rich.console import Console

from pcgd.console import draw_without_a_screen, plain_console
from pcgd.errors import UserError, first_line, one_line_exits
from pcgd.report.folder import report
from pcgd.report.joint_folder import compare, report_sweep
from pcgd.store.files import typed_path
from pcgd.store.views import CURVES, SWEEP

type _Action = Callable[[Path, Console], None]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="pcgd-plot", description="Draw figures and tables from saved curves.")
    parser.add_argument(
        "folders",
        nargs="+",
        type=typed_path,
        metavar="folder",
        help="one folder: all that is in it or below it is redrawn in place; several: they are compared",
    )
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--out", type=typed_path, help="where a comparison goes; by default in results/comparisons")
    choice.add_argument("--tensorboard", action="store_true", help="write event files beside the curves instead")
    parsed = parser.parse_intermixed_args(arguments)
    draw_without_a_screen()
    with one_line_exits("pcgd-plot"):
        if parsed.tensorboard:
            write = _event_writer()
            _do_all([(write, folder) for path in parsed.folders for folder in _with_curves(path)])
        elif len(parsed.folders) > 1:
            compare(list(map(_folder, parsed.folders)), parsed.out, plain_console())
        elif parsed.out:
            raise UserError("--out is for a comparison of two or more folders; one folder is redrawn in place")
        else:
            (path,) = parsed.folders
            jobs: list[tuple[_Action, Path]] = [(report, folder) for folder in _with_curves(path)]
            _do_all(jobs + [(report_sweep, file.parent) for file in sorted(path.rglob(SWEEP))])


def _folder(path: Path) -> Path:
    return path.parent if path.name == CURVES and path.is_file() else path


def _with_curves(path: Path) -> list[Path]:
    folders = [path.parent] if _folder(path) != path else [file.parent for file in sorted(path.rglob(CURVES))]
    if not folders:
        raise UserError(f"{path} is not a folder with a {CURVES} in it or below it")
    return folders


def _do_all(jobs: list[tuple[_Action, Path]]) -> None:
    faults = []
    for action, folder in jobs:  # one bad folder does not hold up the others
        try:
            action(folder, plain_console())
        except UserError as error:
            faults.append(str(error))
    if faults:
        raise UserError("; ".join(dict.fromkeys(faults)))


def _event_writer() -> _Action:
    try:
        from pcgd.report.events import write_events
    except ImportError as error:
        raise UserError(
            f"--tensorboard needs an extra: pip install 'pcgd[tensorboard]' ({first_line(error)})"
        ) from None
    return write_events
