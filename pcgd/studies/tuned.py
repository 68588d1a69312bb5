"""What the predictor study keeps of a setting's tuning, beside the curves of the fresh seeds."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from pcgd.store.curves import inert
from pcgd.store.files import from_json, to_json, write_text
from pcgd.tuning.selection import Ranked, mean_best
from pcgd.tuning.spaces import Values

FORMAT = 1
TUNED = "tuned.json"
BASELINE, CONTROL = "baseline", "control"
GOAL = 0.5  # of the baseline's gradient evaluations


@dataclass(frozen=True)
class Tuned:
    position: int  # among the settings; the first is for development
    label: str
    below: float
    effort: dict[str, int]
    winner: str
    predictor: Values


def write_tuned(folder: Path, tuned: Tuned) -> None:
    write_text(folder / TUNED, to_json(tuned, FORMAT, indent=2))


def read_tuned(folder: Path) -> Tuned:
    return from_json(Tuned, (folder / TUNED).read_bytes(), FORMAT, folder / TUNED)


def write_trials(file: Path, ranked: Ranked) -> None:
    rows = [
        {"method": inert(name), "rank": rank, "seeds": len(outcome.runs)}
        | {"best_validation": round(mean_best(outcome.runs), 4)}
        | ({"share_of_work": round(outcome.cost[0], 4)} if outcome.cost[1:] else {})  # see `by_work_to`
        | outcome.values
        for name, outcomes in ranked.items()
        for rank, outcome in enumerate(outcomes, 1)
    ]
    write_text(file, pd.json_normalize(rows).to_csv(index=False, lineterminator="\n"))
