"""Trains variants of an experiment's method, through the planner, groups and store that every run goes through."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Self

import pandas as pd
from rich.console import Console

from pcgd.engines.backend import choose
from pcgd.engines.repeatable import repeatable
from pcgd.errors import require
from pcgd.launch.shares import deal, runs_by_folder, silent_console, train_here
from pcgd.launch.workers import train_in_workers, worker_count
from pcgd.plan import Plan, Run
from pcgd.planner import Planner, out_folder
from pcgd.report.caption import counted
from pcgd.report.comparison import Curve, Runs
from pcgd.settings.schema import Experiment
from pcgd.store.claim import claim, tidy
from pcgd.store.curves import EVALUATIONS
from pcgd.tuning.spaces import Values
from pcgd.tuning.variants import with_variants


class Trainer:
    def __init__(self, experiment: Experiment, console: Console) -> None:
        self._experiment, self._console = experiment, console
        self._choice, self._planner = choose(experiment), Planner(silent_console())

    @classmethod
    @contextmanager
    def of(cls, experiment: Experiment, console: Console) -> Iterator[Self]:
        """Holds the experiment's folder meanwhile."""
        launcher = experiment.launching.launcher
        require(launcher == "here", "launcher", launcher, "tuning runs on this machine")
        require(bool(experiment.dataset.validation), "dataset.validation", None, "tuning needs a validation split")
        with claim(out := out_folder(experiment).resolve()), repeatable():
            tidy(out)
            yield cls(experiment, console)

    def validate(self, trials: Mapping[str, Values], seeds: range) -> dict[str, Runs]:
        """Each trial's curves on the validation split."""
        _, plan = self.train(trials, seeds, blind=True)
        return {name: {run.seed: _validation_curve(run) for run in runs} for name, runs in plan.items()}

    def train(self, trials: Mapping[str, Values], seeds: range, blind: bool = False) -> tuple[Experiment, Plan]:
        """Finished runs, as `collect` takes them."""
        experiment = replace(with_variants(self._experiment, trials, seeds.stop), blind=blind)
        whole = self._planner.plan(experiment, *self._choice)
        plan = {name: runs[seeds.start :] for name, runs in whole.items()}
        if pending := [run for run in runs_by_folder([plan]).values() if run.folder.finished() is None]:
            backend = pending[0].backend
            self._console.print(f"  {counted(len(pending), 'run')}: {backend.engine} engine on {backend.hardware}")
            if (workers := worker_count(experiment.launching.workers, pending)) > 1:
                train_in_workers(deal(pending, workers, [experiment], [plan]), silent_console())
            else:
                train_here(pending, [experiment], silent_console())
        return experiment, plan


def _validation_curve(run: Run) -> Curve:
    record, metric = run.folder.finished(), run.workload.task.metrics[0]
    assert record
    rows = pd.DataFrame(record.curve)
    column = f"validation_{metric.name}" if "validation" in run.workload.data.sizes else metric.name  # see `blinded`
    scores = rows[column].to_numpy(float) * (1 if metric.better == "higher" else -1)
    return Curve(rows["iteration"].to_numpy(), rows[EVALUATIONS].to_numpy(), scores, record.diverged_at)
