"""The `pcgd-study` command."""

import argparse
from pathlib import Path

from rich.console import Console

from pcgd.console import draw_without_a_screen, plain_console
from pcgd.errors import one_line_exits, require
from pcgd.store.files import typed_path


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="pcgd-study", description="Run a study of PCGD, or redraw a finished one.")
    studies = parser.add_subparsers(dest="study", required=True)
    bounds = studies.add_parser("bounds", help="scheme (3) against the bounds of the paper's section 4")
    bounds.add_argument("out", nargs="?", type=_out, default="out=results/bounds", metavar="out=DIR")
    predictor = studies.add_parser("predictor", help="tuned predictors against a tuned baseline")
    keys = "size, out, only, any key of pcgd, <setting>.<key> for one setting, or study.<key> of predictor_study.yaml"
    predictor.add_argument("overrides", nargs="*", metavar="key=value", help=keys)
    plot = studies.add_parser("plot", help="redraw the studies in a folder or below it, from what they saved")
    plot.add_argument("folder", type=typed_path)
    parsed = parser.parse_args(arguments)
    draw_without_a_screen()
    # Each study imports its own libraries, after matplotlib's backend is set.
    with one_line_exits("pcgd-study"):
        if parsed.study == "bounds":
            from pcgd.studies.bounds import run as measure

            measure(parsed.out, plain_console())
        elif parsed.study == "predictor":
            from pcgd.studies.predictor import run

            run(parsed.overrides, plain_console())
        else:
            _plot(parsed.folder, plain_console())


def _out(typed: str) -> Path:
    if not typed.startswith("out=") or typed == "out=":
        raise argparse.ArgumentTypeError(f"expected out=DIR, not {typed!r}")
    return typed_path(typed.removeprefix("out="))


def _plot(folder: Path, console: Console) -> None:
    from pcgd.studies import bounds, predictor_report, tuned

    found = {file.parent: bounds.report for file in folder.rglob(bounds.SAVED)}
    found |= {file.parent.parent: predictor_report.report for file in folder.rglob(f"*/{tuned.TUNED}")}
    require(bool(found), "folder", str(folder), "no finished study is in it or below it")
    for study in sorted(found):
        found[study](study, console)
