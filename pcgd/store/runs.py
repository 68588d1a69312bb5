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
from pcgd.store.files import from_json, remove_drafts, replacing, to_json, write_text

RESULT_FORMAT = 1
CHECKPOINT_FORMAT = 2  # format 1 was saved only at tests, so it has no stretch and no losses
_RESULT, _CHECKPOINT = "run.json", "checkpoint.safetensors"
_HASH_LENGTH = 16
_RUN_FOLDERS = f"runs/{'[0-9a-f]' * _HASH_LENGTH}/"
Arrays = dict[str, NDArray[Any]]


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


@dataclass
class Stretch:
    """The training since a run's last test."""

    seconds: float = 0.0
    in_float32: bool = False  # it is being redone after an overflow


@dataclass(frozen=True)
class Checkpoint:
    record: Record
    stretch: Stretch
    losses: NDArray[np.float32]  # of each step of the stretch
    arrays: Arrays

    @property
    def iteration(self) -> int:
        return self.record.iteration + len(self.losses)


def run_hash(identity: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:_HASH_LENGTH]


def holds_runs(out: Path) -> bool:
    """Other tools have a `runs` folder too."""
    return any(file.name in (_RESULT, _CHECKPOINT) for file in out.glob(f"{_RUN_FOLDERS}*"))


def tidy_runs(out: Path) -> None:
    for folder in out.glob(_RUN_FOLDERS):
        remove_drafts(folder)
        if (folder / _RESULT).exists():
            (folder / _CHECKPOINT).unlink(missing_ok=True)


def weights_file(run: Path, which: str) -> Path:
    return run / f"{which}.safetensors"


class RunFolder:
    def __init__(self, out: Path, identity: dict[str, Any]) -> None:
        self.path = out / "runs" / run_hash(identity)
        self._result = self.path / _RESULT
        self._checkpoint = self.path / _CHECKPOINT

    def finished(self) -> Record | None:
        if not self._result.exists():
            return None
        return from_json(Record, self._result.read_bytes(), RESULT_FORMAT, self._result)

    def finish(self, record: Record) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        write_text(self._result, to_json(record, RESULT_FORMAT))
        self._checkpoint.unlink(missing_ok=True)

    def save_weights(self, which: str, content: bytes) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        with replacing(weights_file(self.path, which)) as draft:
            draft.write_bytes(content)

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        arrays = checkpoint.arrays | {"losses": checkpoint.losses}
        facts = {name: to_json(getattr(checkpoint, name), CHECKPOINT_FORMAT) for name in ("record", "stretch")}
        self.path.mkdir(parents=True, exist_ok=True)
        with replacing(self._checkpoint) as draft:
            draft.write_bytes(save(arrays, facts | {"sha256": _digest(arrays, facts)}))

    def checkpoint(self) -> Checkpoint | None:
        path = self._checkpoint
        if not path.exists():
            return None
        try:
            with safe_open(path, "np") as file:
                facts, names = file.metadata() or {}, file.keys()
                arrays = {name: file.get_tensor(name) for name in names}
            record = from_json(Record, facts.get("record", ""), CHECKPOINT_FORMAT, path)
            if facts.get("sha256") != _digest(arrays, facts):
                raise SafetensorError("it fails its checksum")
        except SafetensorError as error:
            raise UserError(f"{path} is damaged ({error}): delete it to train that run afresh") from None
        if "stretch" not in facts:
            return Checkpoint(record, Stretch(), np.zeros(0, np.float32), arrays)
        return Checkpoint(
            record, from_json(Stretch, facts["stretch"], CHECKPOINT_FORMAT, path), arrays.pop("losses"), arrays
        )


def _digest(arrays: Arrays, facts: dict[str, str]) -> str:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(arrays[name].tobytes())
    if "stretch" in facts:  # format 1 summed the arrays alone
        digest.update(json.dumps([facts["record"], facts["stretch"], sorted(arrays)]).encode())
    return digest.hexdigest()
