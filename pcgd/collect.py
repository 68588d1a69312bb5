"""Gathers a command's finished runs into its folder's curves, provenance and config, and has them reported."""

import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console

from pcgd.best_trials import best_trials
from pcgd.errors import UserError
from pcgd.plan import Plan, Run
from pcgd.planner import out_folder
from pcgd.report.folder import report
from pcgd.report.formats import remove_table
from pcgd.report.joint_folder import forget_sweep, report_sweep
from pcgd.settings.departures import with_departures
from pcgd.settings.folders import config_dir_arguments
from pcgd.settings.methods import Method
from pcgd.settings.schema import Experiment
from pcgd.store.curves import EVALUATIONS, write_curves
from pcgd.store.files import write_text
from pcgd.store.paper import write_paper
from pcgd.store.runs import Record
from pcgd.store.views import CURVES, Provenance, Sweep, folder_name, read_provenance, write_provenance, write_sweep

# Captions give these in words of their own, or they change no number.
_NOT_A_CHANGE = re.compile(
    r"\+*(experiment|name|out|cache|methods|seeds|scale|device|engine|precision|figures|claims|net|dataset"
    r"|dataset\.(path|name|note)|reference.*|method\..*\.label"
    r"|timed|save_weights|checkpoint_seconds|launcher|workers|slurm\..*)="
)


def publish(experiments: Sequence[Experiment], plans: Sequence[Plan], console: Console) -> None:
    """Save and report each experiment, and then each sweep as a whole."""
    folders = [view_folder(out_folder(experiment), experiment) for experiment in experiments]
    sweeps = defaultdict[Path, dict[str, dict[str, str]]](dict)
    for folder, experiment in zip(folders, experiments, strict=True):
        if experiment.swept:
            sweeps[folder.parent][folder.name] = dict(typed.split("=", 1) for typed in experiment.swept)
    for out in sweeps:  # first, so that no interruption leaves an earlier sweep's list over these points
        forget_sweep(out)
    for folder, experiment, plan in zip(folders, experiments, plans, strict=True):
        save_views(folder, experiment, plan)
    for out, points in sweeps.items():
        write_sweep(out, Sweep(points))
    for folder in folders:
        report(folder, console)
    for out in sweeps:
        report_sweep(out, console)


def view_folder(out: Path, experiment: Experiment) -> Path:
    """A sweep's points share the runs in `out`, and each has a folder there."""
    return out / folder_name(",".join(experiment.swept))


def save_views(folder: Path, experiment: Experiment, plan: Plan) -> None:
    paper = with_departures(experiment)
    experiment, plan, trials = best_trials(experiment, plan, _finished)
    records = {name: [(run, _finished(run)) for run in runs] for name, runs in plan.items()}
    first, first_record = next(iter(records.values()))[0]
    curves = pd.concat(
        [pd.DataFrame(r.curve).assign(method=name, seed=run.seed) for name, runs in records.items() for run, r in runs],
        ignore_index=True,
    )
    for name in first_record.metrics:
        curves[name] = curves[name].astype(float) if name in curves else float("nan")
    extra = (curves[EVALUATIONS] > curves["iteration"]).groupby(curves["method"]).any()
    environments = {repr(record.environment): record.environment for runs in records.values() for _, record in runs}
    provenance = Provenance(
        command=shlex.join(["pcgd", *config_dir_arguments(), *experiment.overrides]),
        changes=[override for override in experiment.overrides if not _NOT_A_CHANGE.match(override)],
        data=_data(experiment, first),
        net=experiment.net.name,
        scale=experiment.options.scale,
        backend=asdict(first.backend),
        environments=list(environments.values()),
        methods={
            name: {
                "label": experiment.labels[name],
                "max_iter": method.solver.max_iter,
                "predictions": method.predictions,
                "extra_evaluations": bool(extra[name]),
                "runs": [_summary(run, record) for run, record in records[name]],
            }
            | _sharp_form(method)
            for name, method in experiment.methods.items()
        },
        reference=asdict(experiment.reference) if experiment.reference else None,
        figures=experiment.options.figures,
        timed=experiment.options.timed,
        trials=trials,
        metrics={
            name: {"in_percent": _in_percent(name, curves[name])} | facts
            for name, facts in first_record.metrics.items()
        },
    )
    folder.mkdir(exist_ok=True)
    with suppress(UserError):  # a damaged provenance is replaced like any other
        if (folder / CURVES).exists() and (earlier := read_provenance(folder).primary.noun) != provenance.primary.noun:
            remove_table(folder / earlier)
    write_curves(folder / CURVES, _with_best(_rounded(curves, provenance), provenance), provenance)
    write_provenance(folder, provenance)
    write_paper(folder, paper)
    write_text(folder / "config.yaml", experiment.config_yaml)


def _data(experiment: Experiment, run: Run) -> dict[str, Any]:
    """Reports read the name, origin, note and fingerprint."""
    data, noun = run.workload.data, "examples" if experiment.dataset.targets else "images"
    about = {"name": experiment.dataset.name, "origin": data.origin, "note": experiment.dataset.note}
    return about | {f"{split}_{noun}": size for split, size in data.sizes.items()} | {"fingerprint": data.fingerprint}


def _sharp_form(method: Method) -> dict[str, str]:
    arguments = method.optimizer.target.arguments if method.optimizer else {}
    return {"sharp": str(arguments["sharp"])} if "sharp" in arguments else {}


def _finished(run: Run) -> Record:
    if (record := run.folder.finished()) is None:
        raise UserError(f"{run.folder.path} was removed during the command: run it again")
    return record


def _in_percent(name: str, values: pd.Series) -> bool:
    """Runs store no units, and a user's own accuracy may be a fraction."""
    return bool(re.search(r"(accuracy|top\d+_error)$", name)) and bool(values.min() >= 0 and 1 < values.max() <= 100)


def _rounded(curves: pd.DataFrame, provenance: Provenance) -> pd.DataFrame:
    """A metric of unknown scale keeps every digit."""
    known = [name for name, facts in provenance.metrics.items() if facts["in_percent"]]
    if provenance.primary.in_percent:
        known.append("train_loss")
    return curves.round({"seconds": 3} | dict.fromkeys(known, 6))


def _with_best(curves: pd.DataFrame, provenance: Provenance) -> pd.DataFrame:
    metric, run = provenance.primary, [curves["method"], curves["seed"]]
    best = (metric.sign * curves[metric.name]).groupby(run).cummax().groupby(run).ffill()
    return curves.assign(**{f"best_{metric.name}": metric.sign * best})


def _summary(run: Run, record: Record) -> dict[str, Any]:
    return {
        "seed": run.seed,
        "hash": run.folder.path.name,
        "diverged_at": record.diverged_at,
        "redone_in_float32": record.redone_in_float32,
    }
