"""What figures and tables are drawn from, beside the curves: their provenance, and a sweep's list of points."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pcgd.store.files import from_json, to_json, write_text
from pcgd.store.runs import run_hash

FORMAT = 3  # of the provenance and its curves
SWEEP_FORMAT = 1
CURVES, PROVENANCE, SWEEP = "curves.csv", "provenance.json", "sweep_points.json"
OFFICIAL = "official files"  # the origin of data whose checksums are the published ones
_LONGEST_FOLDER_NAME = 100


@dataclass(frozen=True)
class Metric:
    name: str
    split: str
    better: str
    in_percent: bool

    @property
    def sign(self) -> int:
        """A value times this is a score: higher is better, whatever the metric."""
        return 1 if self.better == "higher" else -1

    @property
    def title(self) -> str:
        return f"{self.split} {self.name.removeprefix(f'{self.split}_')}".replace("_", " ")

    @property
    def noun(self) -> str:
        """Names its table's files and columns, where a user's own name might not do."""
        return "accuracy" if self.name == "accuracy" else "score"


def _metrics_of_format_1() -> dict[str, dict[str, Any]]:
    return {
        "accuracy": {"split": "test", "better": "higher", "in_percent": True},
        "train_loss": {"split": "train", "better": "lower", "in_percent": False},
    }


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
    metrics: dict[str, dict[str, Any]] = field(default_factory=_metrics_of_format_1)
    timed: bool = False  # each run trained alone, so seconds compare methods
    trials: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # the rates that each method was tried at

    @property
    def primary(self) -> Metric:
        return self.metric(next(iter(self.metrics)))

    def metric(self, name: str) -> Metric:
        facts = self.metrics[name]
        return Metric(name, facts["split"], facts["better"], facts["in_percent"])

    @property
    def has_extra_evaluations(self) -> bool:
        return any(method.get("extra_evaluations") for method in self.methods.values())

    @property
    def has_official_data(self) -> bool:
        return self.data.get("origin") == OFFICIAL

    @property
    def hardware(self) -> list[str]:
        return list(dict.fromkeys(environment["hardware"] for environment in self.environments))

    @property
    def net_title(self) -> str:
        """A proper name, such as AlexNet, stands alone."""
        return f"{self.net} net" if self.net.islower() else self.net

    def label(self, method: str) -> str:
        return str(self.methods.get(method, {}).get("label", method))

    def runs(self, method: str) -> list[dict[str, Any]]:
        return self.methods.get(method, {}).get("runs", [])


@dataclass(frozen=True)
class Sweep:
    points: dict[str, dict[str, str]]  # each point's folder, and its value for each swept key


def write_provenance(folder: Path, provenance: Provenance) -> None:
    write_text(folder / PROVENANCE, to_json(provenance, FORMAT, indent=2))


def read_provenance(folder: Path) -> Provenance:
    path = folder / PROVENANCE
    if not path.exists():
        return Provenance()
    return from_json(Provenance, path.read_bytes(), FORMAT, path)


def write_sweep(out: Path, sweep: Sweep) -> None:
    write_text(out / SWEEP, to_json(sweep, SWEEP_FORMAT, indent=2))


def read_sweep(out: Path) -> Sweep:
    return from_json(Sweep, (out / SWEEP).read_bytes(), SWEEP_FORMAT, out / SWEEP)


def folder_name(text: str) -> str:
    """The text itself where every file system takes it. Different texts get different names."""
    safe = re.sub(r"[^\w.,=\[\]+-]", "_", text)[:_LONGEST_FOLDER_NAME]
    return text if safe == text else f"{safe}-{run_hash({'point': text})[:8]}"
