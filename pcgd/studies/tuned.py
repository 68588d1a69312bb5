"""What the predictor study keeps of a setting's tuning, beside the curves of the fresh seeds."""

from dataclasses import dataclass
from pathlib import Path

from pcgd.store.files import from_json, to_json, write_text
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
