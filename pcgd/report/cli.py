"""The `pcgd-plot` command."""

__lazy_modules__ = ["pcgd.report.folder", "pcgd.store.views"]

import argparse

from pcgd.console import draw_without_a_screen, plain_console
from pcgd.errors import UserError, one_line_exits
from pcgd.report.folder import report
from pcgd.store.files import typed_path
from pcgd.store.views import CURVES


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="pcgd-plot", description="Redraw figures and tables from saved curves.")
    parser.add_argument("folder", type=typed_path, help="every curves.csv in it or below it is redrawn in place")
    folder = parser.parse_args(arguments).folder
    draw_without_a_screen()
    with one_line_exits("pcgd-plot"):
        files = [folder] if folder.name == CURVES and folder.is_file() else sorted(folder.rglob(CURVES))
        if not files:
            raise UserError(f"{folder} is not a folder with a {CURVES} in it or below it")
        faults = []
        for file in files:  # one bad folder does not hold up the others
            try:
                report(file.parent, plain_console())
            except UserError as error:
                faults.append(str(error))
        if faults:
            raise UserError("; ".join(faults))
