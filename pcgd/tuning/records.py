"""The file of every trial's settings and score."""

from pathlib import Path

import pandas as pd

from pcgd.errors import UserError, first_line
from pcgd.store.curves import inert
from pcgd.store.files import write_text
from pcgd.tuning.selection import Ranked, mean_best

TRIALS = "trials.csv"
SCORE = "best_validation"
_COLUMNS = {"method": "str", "rank": "int64", "seeds": "int64", "diverged": "int64", SCORE: "float64"}
_TAKEN = (*_COLUMNS, "share_of_work")
_OWN = "own."  # before a method's key that has one of those names, as a low-rank optimizer's `rank` does


def write_trials(file: Path, ranked: Ranked, sign: int) -> None:
    rows = [
        {"method": name, "rank": rank, "seeds": len(outcome.runs), "diverged": outcome.cost.diverged}
        | {SCORE: float(f"{sign * mean_best(outcome.runs):.8g}"), "share_of_work": round(outcome.cost.work, 4) or None}
        | {_OWN * (key in _TAKEN) + key: value for key, value in outcome.values.items() if key not in ("like", "label")}
        for name, outcomes in ranked.items()
        for rank, outcome in enumerate(outcomes, 1)
    ]
    table = pd.json_normalize(rows).dropna(axis="columns", how="all").map(inert).rename(columns=inert)
    write_text(file, table.to_csv(index=False, lineterminator="\n"))


def settings_of(trial: pd.Series) -> dict[str, object]:
    """A row's values for the method's keys. pandas reads whole numbers beside blanks as floats."""
    values = trial.drop(list(_TAKEN), errors="ignore").dropna()
    return {str(key).removeprefix(_OWN): f"{own:g}" if isinstance(own, float) else own for key, own in values.items()}


def read_trials(file: Path, method: str) -> pd.DataFrame:
    """One method's, with the chosen one first."""
    try:
        table = pd.read_csv(file, converters={"method": str}).astype(_COLUMNS)
    except (ValueError, KeyError) as error:
        raise UserError(f"{file} is damaged: {first_line(error)}") from None
    if (own := table[table["method"] == inert(method)]).empty:
        raise UserError(f"{file} is damaged: it has no trial of {method}")
    return own.sort_values("rank")
