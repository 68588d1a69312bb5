"""`curves.csv`, as it is written and as it comes back from a spreadsheet."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from pcgd.errors import UserError, first_line
from pcgd.store.files import write_text
from pcgd.store.views import PROVENANCE, Provenance

EVALUATIONS = "gradient_evaluations"
_KEY = ["method", "seed", "iteration"]
_FORMULA = r"'*\s*[=+\-@]"  # with the apostrophes, so that a name that has its own comes back whole
_THOUSANDS = r"-?[1-9]\d{0,2}([.,]\d{3})+"


def inert[T](value: T) -> T | str:
    """Text that a spreadsheet would compute gets the apostrophe that keeps it text."""
    return f"'{value}" if isinstance(value, str) and re.match(_FORMULA, value) else value


def write_curves(path: Path, curves: pd.DataFrame, provenance: Provenance) -> None:
    primary, *others = provenance.metrics
    columns = [*_KEY, "seconds", primary, f"best_{primary}", *others, EVALUATIONS]
    if len(set(map(_heading, columns))) < len(columns):
        raise UserError(f"Rename a metric: the columns of {path} must differ in more than case ({', '.join(columns)})")
    table = curves[columns].assign(method=curves["method"].map(inert)).rename(columns=inert)
    write_text(path, table.to_csv(index=False, lineterminator="\n"))


def read_curves(path: Path, provenance: Provenance, also: Sequence[str] = ()) -> pd.DataFrame:
    """Method, seed, iteration, gradient evaluations, the primary metric, and those of `also` that the file has."""
    metric, cells = provenance.primary, _cells(path)
    needed = [*_KEY, metric.name, *[EVALUATIONS] * provenance.has_extra_evaluations]
    needed += ["seconds"] * provenance.timed
    headings = [_heading(_as_typed(heading)) for heading in cells.iloc[0]]
    for name in needed:
        if headings.count(_heading(name)) != 1:
            hint = "" if provenance.data or name in _KEY else f", or have its {PROVENANCE} beside it"
            raise UserError(f"{path} must start with the columns {', '.join(needed)}, each named once{hint}")
    names = [name for name in dict.fromkeys([*needed, EVALUATIONS, *also]) if _heading(name) in headings]
    text = pd.DataFrame({name: cells.iloc[1:, headings.index(_heading(name))].str.strip() for name in names})
    text = text[(text != "").any(axis=1)]
    if text.empty:
        raise UserError(f"{path} has no rows")

    def reject(faulty: pd.Series, column: str, rule: str) -> None:
        if faulty.any():
            row = faulty.index[faulty][0]
            raise UserError(f"{path}, line {row + 1}: {column} is {text.loc[row, column]!r}, {rule}")

    reject(text["method"] == "", "method", "but every row needs one")
    typed = {inert(name).strip(): name for name in provenance.methods}  # with any spaces at their ends
    typed = {name: _as_typed(name) for name in text["method"].unique()} | typed
    curves = text.assign(method=text["method"].map(typed))
    if provenance.methods:  # a spreadsheet's autocorrection would split a run in two
        known = list(provenance.methods)
        reject(~curves["method"].isin(known), "method", f"but {PROVENANCE} has only {', '.join(known)}")
    for name in names[1:]:
        if name in (*_KEY, EVALUATIONS):
            reject(text[name].str.fullmatch(_THOUSANDS), name, "but must be written without a thousands separator")
            numbers = pd.to_numeric(text[name], errors="coerce")
            reject(~numbers.between(0, 2**53) | (numbers % 1 != 0), name, "not a whole number")
            curves[name] = numbers.astype(np.int64)
        else:
            curves[name] = _decimals(text[name])
            reject(~np.isfinite(curves[name]) & (text[name] != ""), name, "not a plain number such as 1234.5")
    if provenance.timed:
        reject(~(curves["seconds"] >= 0), "seconds", "but these runs were timed")
    if metric.in_percent:
        reject((curves[metric.name] < 0) | (curves[metric.name] > 100), metric.name, "not a number from 0 to 100")
    reject(curves.duplicated(_KEY), "iteration", "which that run already has")
    return curves if EVALUATIONS in curves else curves.assign(**{EVALUATIONS: curves["iteration"]})


def _cells(path: Path) -> pd.DataFrame:
    """Every line, the headings too, as text."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            separator = csv.Sniffer().sniff(file.readline(), ",;\t|").delimiter
            file.seek(0)
            return pd.read_csv(file, sep=separator, header=None, dtype=str, na_filter=False, skip_blank_lines=False)
    except csv.Error:
        raise UserError(f"{path} must start with the columns' names, between commas, semicolons or tabs") from None
    except ValueError as error:
        raise UserError(f"{path} cannot be read as CSV in UTF-8: {first_line(error)}") from None


def _decimals(text: pd.Series) -> pd.Series:
    """A comma is the decimal mark where the column shows that it cannot be separating thousands."""
    with_comma = text[text.str.contains(",", regex=False)]
    if not with_comma.str.fullmatch(_THOUSANDS).all() and not text.str.contains(".", regex=False).any():
        text = text.str.replace(",", ".")
    return pd.to_numeric(text, errors="coerce").astype(np.float64)


def _as_typed(text: str) -> str:
    return re.sub(f"^'(?={_FORMULA})", "", text)


def _heading(name: str) -> str:
    return name.strip().lower()
