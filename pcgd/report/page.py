"""One page that holds all of a report, and needs no other file."""

from base64 import b64encode
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined
from matplotlib.figure import Figure
from rich.console import Console

from pcgd.report.canvas import remove_figure, save_figure
from pcgd.report.formats import remove_table, show, write_table
from pcgd.report.tables import Table
from pcgd.store.files import write_text

PAGE = "report.html"


@dataclass
class Page:
    """Each table and figure that joins it is also saved in `folder` under its name. None removes an earlier one."""

    folder: Path
    title: str
    caption: str
    console: Console
    _tables: list[Table] = field(default_factory=list)
    _figures: list[tuple[str, str]] = field(default_factory=list)  # a description, and the PNG in base64
    _names: list[str] = field(default_factory=list)

    def table(self, name: str, table: Table | None) -> None:
        if table is None:
            remove_table(self.folder / name)
            return
        write_table(table, self.caption, self.folder / name)
        show(table, self.console)
        self._tables.append(table)
        self._names.append(f"{name}.*")

    def figure(self, name: str, figure: Figure | None) -> None:
        if figure is None:
            remove_figure(self.folder / name)
            return
        save_figure(figure, self.folder / name)
        description = "; ".join(filter(None, (axes.get_title("left") for axes in figure.axes))).replace("\n", " ")
        self._figures.append((description, b64encode((self.folder / f"{name}.png").read_bytes()).decode()))
        self._names.append(f"{name}.png")

    def finish(self, verdict: list[str], commands: list[str], facts: dict[str, str], name: str = PAGE) -> None:
        """The verdict's first sentence stands alone."""
        template = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
        text = template.from_string((files(__package__) / "page.html").read_text("utf-8")).render(
            title=self.title, caption=self.caption, verdict=verdict, tables=self._tables, figures=self._figures,
            commands=list(filter(None, commands)), facts=facts,
        )  # fmt: skip
        write_text(self.folder / name, text + "\n")
        self.console.print(self.caption)
        self.console.print(f"\n{verdict[0]}", style="bold")
        for sentence in verdict[1:]:
            self.console.print(sentence)
        self.console.print(f"\nIn {self.folder}: {', '.join([name, *self._names])}")
