"""Trains variants of an experiment's methods, through the groups, store and launchers that every run goes through."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

import pandas as pd
from rich.console import Console

from pcgd.collect import save_views
from pcgd.launch import trained
from pcgd.plan import Plan, Run
from pcgd.planner import Planner
from pcgd.report.comparison import Curve, Runs
from pcgd.settings.schema import Experiment
from pcgd.store.curves import EVALUATIONS
from pcgd.store.views import read_provenance, write_provenance
from pcgd.tuning.spaces import Values
from pcgd.tuning.variants import score_sign, with_variants


class Trainer:
    def __init__(self, experiment: Experiment, console: Console) -> None:
        self._experiment, self._console, self._planner = experiment, console, Planner(console)

    def validate(self, trials: Mapping[str, Values], seeds: int) -> dict[str, Runs]:
        """Each trial's curves on the validation split, from seeds that no other run has."""
        experiment = with_variants(self._experiment, trials, seeds)
        experiment = replace(
            experiment, options=replace(experiment.options, timed=False, save_weights=False), tuning=True
        )
        with self._trained(experiment) as (plan,):
            sign = score_sign(experiment)
            return {name: {run.seed: _validation_curve(run, sign) for run in runs} for name, runs in plan.items()}

    def rerun(self, chosen: Mapping[str, Values], seeds: int, folder: Path | None = None, command: str = "") -> None:
        """As an ordinary experiment, whose curves go to `folder`."""
        with self._trained(experiment := with_variants(self._experiment, chosen, seeds)) as (plan,):
            if folder:
                save_views(folder, experiment, plan)
                write_provenance(folder, replace(read_provenance(folder), command=command))

    def _trained(self, experiment: Experiment) -> AbstractContextManager[list[Plan]]:
        return trained([experiment], self._console, self._planner)


def _validation_curve(run: Run, sign: int) -> Curve:
    record, name = run.folder.finished(), run.workload.task.metrics[0].name
    assert record
    rows = pd.DataFrame(record.curve)
    column = f"validation_{name}" if "validation" in run.workload.data.sizes else name  # see `blinded`
    scores = sign * rows[column].to_numpy(float)
    return Curve(rows["iteration"].to_numpy(), rows[EVALUATIONS].to_numpy(), scores, record.diverged_at)
