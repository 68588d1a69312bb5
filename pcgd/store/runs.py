"""The runs of an experiment's folder, each in `runs/<hash>/`."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from pcgd.errors import UserError
from pcgd.store.files import from_json, replacing, to_json, write_text

FORMAT = 1
ARITHMETIC = 1  # raise it when the same settings would give other numbers, so that old runs are not reused
_RESULT, _CHECKPOINT = "run.json", "checkpoint.safetensors"
_HASH_LENGTH = 16
Arrays = dict[str, NDArray[np.float32]]


def _classifier_metrics() -> dict[str, dict[str, str]]:
    return {"accuracy": {"split": "test", "better": "higher"}, "train_loss": {"split": "train", "better": "lower"}}


@dataclass
class Record:
    """A run so far. `curve` has a row per test: iteration, gradient_evaluations, seconds and each metric."""

    identity: dict[str, Any]
    environment: dict[str, str]
    metrics: dict[str, dict[str, str]] = field(default_factory=_classifier_metrics)
    curve: list[dict[str, Any]] = field(default_factory=list)
    diverged_at: int | None = None
    redone_in_float32: list[list[int]] = field(default_factory=list)  # [from, to] iterations that overflowed

    @property
    def iteration(self) -> int:
        return int(self.curve[-1]["iteration"]) if self.curve else 0


def run_hash(identity: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:_HASH_LENGTH]


def holds_runs(out: Path) -> bool:
    """Other tools have a `runs` folder too."""
    return any(file.name in (_RESULT, _CHECKPOINT) for file in out.glob(f"runs/{'[0-9a-f]' * _HASH_LENGTH}/*"))


class RunFolder:
    def __init__(self, out: Path, identity: dict[str, Any]) -> None:
        self.path = out / "runs" / run_hash(identity)
        self._result = self.path / _RESULT
        self._checkpoint = self.path / _CHECKPOINT

    def finished(self) -> Record | None:
        return from_json(Record, self._result.read_bytes(), FORMAT, self._result) if self._result.exists() else None

    def finish(self, record: Record) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        write_text(self._result, to_json(record, FORMAT))
        self._checkpoint.unlink(missing_ok=True)

    def save_checkpoint(self, record: Record, arrays: Arrays) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        with replacing(self._checkpoint) as draft:
            draft.write_bytes(save(arrays, {"record": to_json(record, FORMAT), "sha256": _digest(arrays)}))

    def checkpoint(self) -> tuple[Record, Arrays] | None:
        if not self._checkpoint.exists():
            return None
        try:
            with safe_open(self._checkpoint, "np") as file:
                facts, names = file.metadata() or {}, file.keys()
                arrays = {name: file.get_tensor(name) for name in names}
            if facts.get("sha256") != _digest(arrays):
                raise SafetensorError("its weights fail their checksum")
        except SafetensorError as error:
            raise UserError(f"{self._checkpoint} is damaged ({error}): delete it to train that run afresh") from None
        return from_json(Record, facts["record"], FORMAT, self._checkpoint), arrays


def _digest(arrays: Arrays) -> str:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()
