"""`curves.csv` and `provenance.json`: all that figures and tables are drawn from."""

import csv
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pcgd.errors import UserError
from pcgd.store.files import from_json, to_json, write_text

FORMAT = 1  # of both files
CURVES, PROVENANCE = "curves.csv", "provenance.json"
COLUMNS = ["method", "seed", "iteration", "seconds", "accuracy", "best_accuracy", "train_loss"]
_KEY = COLUMNS[:3]


@dataclass(frozen=True)
class Provenance:
    """The defaults describe curves that came with none."""

    command: str = ""
    changes: list[str] = field(default_factory=list)  # the overrides that depart from the experiment's recipe
    data: dict[str, Any] = field(default_factory=dict)
    net: str = ""
    scale: float = 1
    backend: dict[str, str] = field(default_factory=dict)
    environments: list[dict[str, str]] = field(default_factory=list)
    methods: dict[str, dict[str, Any]] = field(default_factory=dict)
    reference: dict[str, Any] | None = None
    figures: list[str] = field(default_factory=lambda: ["figure1", "figure2"])

    def label(self, method: str) -> str:
        return str(self.methods.get(method, {}).get("label", method))


def write_views(folder: Path, curves: pd.DataFrame, provenance: Provenance) -> None:
    write_text(folder / PROVENANCE, to_json(provenance, FORMAT, indent=2))
    write_text(folder / CURVES, curves[COLUMNS].to_csv(index=False, lineterminator="\n"))


def read_provenance(folder: Path) -> Provenance:
    path = folder / PROVENANCE
    return from_json(Provenance, path.read_bytes(), FORMAT, path) if path.exists() else Provenance()


def read_curves(path: Path) -> pd.DataFrame:
    """Method, seed, iteration and accuracy, in the file's order. A diverged run's last accuracy is NaN."""
    try:
        text = pd.read_csv(
            path,
            sep=None,
            engine="python",
            index_col=False,
            dtype=str,
            keep_default_na=False,
            skip_blank_lines=False,
            encoding="utf-8-sig",
        )
    except (ValueError, csv.Error) as error:
        raise UserError(f"{path} cannot be read as CSV in UTF-8: {error}") from None
    text = text.rename(columns=lambda name: name.strip().lower()).fillna("").apply(lambda column: column.str.strip())
    wanted = [*_KEY, "accuracy"]
    if any(list(text.columns).count(name) != 1 for name in wanted):
        raise UserError(f"{path} must start with the columns {', '.join(wanted)}, each named once")
    text = text.loc[(text != "").any(axis=1), wanted]
    if text.empty:
        raise UserError(f"{path} has no rows")

    def reject(faulty: pd.Series, column: str, rule: str) -> None:
        if faulty.any():
            row = faulty.index[faulty][0]
            raise UserError(f"{path}, line {row + 2}: {column} is {text.loc[row, column]!r}, {rule}")

    curves = text.assign(**{name: pd.to_numeric(text[name], errors="coerce") for name in wanted[1:]})
    reject(curves["method"] == "", "method", "but every row needs one")
    for name in _KEY[1:]:
        reject(~curves[name].between(0, 2**53) | (curves[name] % 1 != 0), name, "not a whole number")
    reject(~curves["accuracy"].between(0, 100) & (text["accuracy"] != ""), "accuracy", "not a number from 0 to 100")
    reject(curves.duplicated(_KEY), "iteration", "which that run already has")
    return curves.astype({"seed": np.int64, "iteration": np.int64, "accuracy": np.float64})
