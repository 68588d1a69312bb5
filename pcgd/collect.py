"""Gathers a command's finished runs into its folder's curves, provenance and config."""

import re
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from pcgd.errors import UserError
from pcgd.plan import Run
from pcgd.settings.schema import Experiment
from pcgd.store.files import write_text
from pcgd.store.runs import Record, run_hash
from pcgd.store.views import Provenance, write_views

# Captions give these in words of their own, or they change no number.
_NOT_A_CHANGE = re.compile(
    r"\+*(experiment|name|out|cache|methods|seeds|scale|device|engine|precision|figures|net|dataset"
    r"|dataset\.(path|name|note)|reference.*|method\..*\.label)="
)
_LONGEST_FOLDER_NAME = 100


def view_folder(out: Path, experiment: Experiment) -> Path:
    """A sweep's points share the runs in `out`, and each has a folder there."""
    name = ",".join(experiment.swept)
    safe = re.sub(r"[^\w.,=\[\]+-]", "_", name)[:_LONGEST_FOLDER_NAME]
    return out / (name if safe == name else f"{safe}-{run_hash({'point': name})[:8]}")


def save_views(folder: Path, experiment: Experiment, plan: dict[str, list[Run]]) -> None:
    records = {name: [(run, _finished(run)) for run in runs] for name, runs in plan.items()}
    curves = pd.concat([_curve(name, run.seed, record) for name, runs in records.items() for run, record in runs])
    first = next(iter(plan.values()))[0]
    images, dataset = first.workload.images, experiment.dataset
    environments = {repr(record.environment): record.environment for runs in records.values() for _, record in runs}
    provenance = Provenance(
        command=shlex.join(["pcgd", *experiment.overrides]),
        changes=[override for override in experiment.overrides if not _NOT_A_CHANGE.match(override)],
        data={
            "name": dataset.name,
            "origin": images.origin,
            "note": dataset.note,
            "train_images": len(images.train.labels),
            "test_images": len(images.test.labels),
            "fingerprint": images.fingerprint,
        },
        net=experiment.net.name,
        scale=experiment.options.scale,
        backend=asdict(first.backend),
        environments=list(environments.values()),
        methods={
            name: {
                "label": experiment.labels[name],
                "max_iter": method.solver.max_iter,
                "predictions": method.predictions,
                "runs": [_summary(run, record) for run, record in records[name]],
            }
            for name, method in experiment.methods.items()
        },
        reference=asdict(experiment.reference) if experiment.reference else None,
        figures=experiment.options.figures,
    )
    folder.mkdir(exist_ok=True)
    write_text(folder / "config.yaml", experiment.config_yaml)
    write_views(folder, curves, provenance)


def _finished(run: Run) -> Record:
    if (record := run.folder.finished()) is None:
        raise UserError(f"{run.folder.path} was removed during the command: run it again")
    return record


def _curve(method: str, seed: int, record: Record) -> pd.DataFrame:
    curve = pd.DataFrame(record.curve).astype({"accuracy": float, "train_loss": float})
    curve = curve.round({"seconds": 3, "accuracy": 6, "train_loss": 6})
    return curve.assign(method=method, seed=seed, best_accuracy=curve["accuracy"].cummax().ffill())


def _summary(run: Run, record: Record) -> dict[str, Any]:
    return {
        "seed": run.seed,
        "hash": run.folder.path.name,
        "diverged_at": record.diverged_at,
        "redone_in_float32": record.redone_in_float32,
    }
