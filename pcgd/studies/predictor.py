"""Does any predictor reach a tuned baseline's best validation accuracy with half its gradient evaluations?

Each setting tunes a baseline for its best accuracy, then a control and the predictors for getting there early, and
reruns them on fresh seeds. The first setting picks the winner, and the others keep its predictor as it is.
"""

__lazy_modules__ = ["pcgd.collect", "pcgd.tuning.trials"]

import shlex
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from time import monotonic

from filelock import FileLock
from rich.console import Console

from pcgd.collect import save_views
from pcgd.errors import UserError
from pcgd.store.files import typed_path
from pcgd.store.views import read_provenance, write_provenance
from pcgd.studies.predictor_report import report
from pcgd.studies.protocol import Candidate, Protocol, Setting, read_protocol
from pcgd.studies.tuned import BASELINE, CONTROL, GOAL, TUNED, Tuned, read_tuned, write_trials, write_tuned
from pcgd.tuning.selection import Cost, Ranked, Trials, by_best, by_work_to, mean_best, rank_shortened, rank_trials
from pcgd.tuning.spaces import Values
from pcgd.tuning.trials import Trainer

_TRIALS, _UNFINISHED = "trials.csv", "trials_so_far.csv"


def run(arguments: list[str], console: Console) -> None:
    protocol = read_protocol(arguments)
    out, command = typed_path(protocol.out), shlex.join(["pcgd-study", "predictor", *arguments])
    out.mkdir(parents=True, exist_ok=True)
    for setting in protocol.chosen:
        study = _Study(protocol, setting, out, command, console)
        (study.develop if setting is protocol.settings[0] else study.transfer)()
        with FileLock(out / ".report.lock"):  # so that the last process to finish draws every setting
            report(out, console, shown=setting is protocol.chosen[-1])


class _Study:
    """One setting's part."""

    def __init__(self, protocol: Protocol, setting: Setting, out: Path, command: str, console: Console) -> None:
        self._protocol, self._setting, self._out, self._command = protocol, setting, out, command
        self._console, self._began = console, monotonic()
        self._development = FileLock(out / ".development.lock")  # other processes wait on it for the winner
        own = next(iter(setting.experiment.labels.values()))
        self._labels = {BASELINE: f"{own}, tuned", CONTROL: f"{own}, tuned to be early"}
        self._ranked: Ranked = {}

    def develop(self) -> None:
        candidates = self._protocol.candidates
        with self._development, Trainer.of(self._setting.experiment, self._console) as trainer:
            self._tune(trainer, self._control() | self._trials(candidates), self._tune_baseline(trainer))
            eligible = (name for name, candidate in candidates.items() if not candidate.rival)
            winner = min(eligible, key=lambda name: self._ranked[name][0].cost)
            solver = {key for outcome in self._ranked[CONTROL] for key in outcome.values}
            predictor = {key: value for key, value in self._ranked[winner][0].values.items() if key not in solver}
            self._finish(trainer, winner, predictor)

    def transfer(self) -> None:
        with Trainer.of(self._setting.experiment, self._console) as trainer:
            cost = self._tune_baseline(trainer)
            self._tune(trainer, self._control(), cost)
            self._say("rerunning those on fresh seeds, then waiting for the winner")
            trainer.train(self._chosen(), self._setting.effort.fresh_seeds)
            first = self._protocol.settings[0].name
            with self._development:
                found = read_tuned(self._out / first) if (self._out / first / TUNED).exists() else None
            if found is None or found.winner not in self._protocol.candidates:
                raise UserError(f"{self._setting.name} needs the winner: run the same command with only={first} first")
            fixed = replace(self._protocol.candidates[found.winner], predictor=found.predictor)
            self._tune(trainer, self._trials({found.winner: fixed}), cost)
            self._finish(trainer, found.winner, found.predictor)

    def _tune_baseline(self, trainer: Trainer) -> Cost:
        """Returns what the others are tuned for."""
        self._say(f"tuning {BASELINE}")
        trials = {BASELINE: self._control()[CONTROL]}
        self._keep(rank_trials(trials, trainer.validate, by_best, self._setting.effort))
        level = mean_best(self._ranked[BASELINE][0].runs)
        budget = next(iter(self._setting.experiment.methods.values())).solver.max_iter
        return by_work_to([level, level - self._setting.below], budget)

    def _control(self) -> dict[str, list[Values]]:
        return {CONTROL: self._setting.trials(self._protocol.schedule, {})}

    def _trials(self, candidates: Mapping[str, Candidate]) -> dict[str, list[Values]]:
        self._labels |= {name: candidate.label for name, candidate in candidates.items()}
        return {name: self._setting.trials(own.schedule, own.predictor) for name, own in candidates.items()}

    def _tune(self, trainer: Trainer, trials: Trials, cost: Cost) -> None:
        self._say(f"tuning {', '.join(trials)}")
        self._keep(rank_shortened(trials, trainer.validate, cost, self._setting.effort, GOAL))

    def _keep(self, ranked: Ranked) -> None:
        self._ranked |= ranked
        write_trials(self._out / self._setting.name / _UNFINISHED, self._ranked)
        for name, (best, *_) in ranked.items():
            self._say(f"{name}: validation {mean_best(best.runs):.2f} with {best.values}")

    def _chosen(self) -> dict[str, Values]:
        return {name: own[0].values | {"label": self._labels[name]} for name, own in self._ranked.items()}

    def _finish(self, trainer: Trainer, winner: str, predictor: Values) -> None:
        setting, folder = self._setting, self._out / self._setting.name
        self._say("rerunning on fresh seeds")
        finished = trainer.train(self._chosen(), setting.effort.fresh_seeds)
        (folder / TUNED).unlink(missing_ok=True)  # so that no interruption leaves it beside other curves
        save_views(folder, *finished)
        write_provenance(folder, replace(read_provenance(folder), command=self._command))
        (folder / _UNFINISHED).replace(folder / _TRIALS)
        position = self._protocol.settings.index(setting)
        write_tuned(folder, Tuned(position, setting.label, setting.below, asdict(setting.effort), winner, predictor))
        self._say("finished")

    def _say(self, text: str) -> None:
        self._console.print(f"[{self._setting.name}, {monotonic() - self._began:.0f} s] {text}")
