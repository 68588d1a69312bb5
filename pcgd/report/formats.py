"""A table on the terminal and as CSV, Markdown and LaTeX. Users' names stay text in each."""

import csv
import io
import re
from pathlib import Path

from rich import box
from rich import table as terminal
from rich.console import Console
from rich.text import Text

from pcgd.report.tables import Table
from pcgd.store.curves import inert
from pcgd.store.files import remove_twins, write_text

_LATEX_ROWS_ON_A_PAGE = 30
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # after \\ these would be read as its arguments
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "\n": " ",
    }
)


def show(table: Table, console: Console) -> None:
    grid = terminal.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, title in enumerate(table.header):
        grid.add_column(Text(title), justify="left" if index < table.name_columns else "right", overflow="fold")
    for row in table.rows:
        grid.add_row(*map(Text, row))
    console.print(f"\n{table.title}", style="bold")
    console.print(grid)
    console.print(table.legend, style="dim")


def write_table(table: Table, caption: str, stem: Path) -> None:
    write_text(stem.with_suffix(".csv"), _csv(table))
    write_text(stem.with_suffix(".md"), _markdown(table, caption))
    write_text(stem.with_suffix(".tex"), _latex(table, caption))


def remove_table(stem: Path) -> None:
    remove_twins(stem, (".csv", ".md", ".tex"))


def _csv(table: Table) -> str:
    text = io.StringIO()
    rows = [map(inert, record.values()) for record in table.records]
    csv.writer(text, lineterminator="\n").writerows([map(inert, table.records[0]), *rows])
    return text.getvalue()


def _markdown(table: Table, caption: str) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&$~#]", r"\\\g<0>", text).replace("\n", " ")

    rule = ["---" if index < table.name_columns else "--:" for index in range(len(table.header))]
    rows = [map(escape, table.header), rule, *(map(escape, row) for row in table.rows)]
    body = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return f"**{escape(table.title)}**\n\n{body}\n{escape(table.legend)} {escape(caption)}\n"


def _latex(table: Table, caption: str) -> str:
    header, *rows = (" & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in [table.header, *table.rows])
    columns = ("l" * table.name_columns).ljust(len(table.header), "r")
    small = r"\footnotesize\setlength{\tabcolsep}{4pt}"
    about = rf"\caption{{{f'{table.title}. {table.legend} {caption}'.translate(_LATEX)}}}"
    head = [r"\toprule", header, r"\midrule"]
    if len(rows) > _LATEX_ROWS_ON_A_PAGE:
        start = [r"% Needs \usepackage{booktabs,longtable}", rf"{{{small}\setlength{{\LTcapwidth}}{{\textwidth}}"]
        start += [rf"\begin{{longtable}}{{{columns}}}", about + r" \\", *head, r"\endfirsthead", *head, r"\endhead"]
        end = [r"\end{longtable}}"]
    else:
        start = [r"% Needs \usepackage{booktabs}", r"\begin{table}", r"\centering", small, about]
        start += [rf"\begin{{tabular}}{{{columns}}}", *head]
        end = [r"\end{tabular}", r"\end{table}"]
    return "\n".join([*start, *rows, r"\bottomrule", *end]) + "\n"
