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
from pcgd.store.files import write_text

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
        grid.add_column(Text(title), justify="right" if index else "left", overflow="fold")
    for row in table.rows:
        grid.add_row(*map(Text, row))
    console.print(f"\n{table.title}", style="bold")
    console.print(grid)
    console.print(table.legend, style="dim")


def write_table(table: Table, caption: str, stem: Path) -> None:
    write_text(stem.with_suffix(".csv"), _csv(table))
    write_text(stem.with_suffix(".md"), _markdown(table, caption))
    write_text(stem.with_suffix(".tex"), _latex(table, caption))


def _csv(table: Table) -> str:
    def inert(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@")) else value

    text = io.StringIO()
    rows = [map(inert, record.values()) for record in table.records]
    csv.writer(text, lineterminator="\n").writerows([table.records[0].keys(), *rows])
    return text.getvalue()


def _markdown(table: Table, caption: str) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&$~#]", r"\\\g<0>", text).replace("\n", " ")

    rule = ["---", *["--:"] * (len(table.header) - 1)]
    rows = [map(escape, table.header), rule, *(map(escape, row) for row in table.rows)]
    body = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return f"**{escape(table.title)}**\n\n{body}\n{escape(table.legend)} {escape(caption)}\n"


def _latex(table: Table, caption: str) -> str:
    header, *rows = (" & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in [table.header, *table.rows])
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table}",
        r"\centering",
        r"\footnotesize\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{f'{table.title}. {table.legend} {caption}'.translate(_LATEX)}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
        r"\toprule",
        header,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
