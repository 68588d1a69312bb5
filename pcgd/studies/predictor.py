"""Does any predictor reach a tuned baseline's best validation accuracy with half its gradient evaluations?

Each setting tunes a baseline for its best accuracy, then a control and the predictors for getting there early, and
reruns them on fresh seeds. The first setting picks the winner, and the others keep its predictor as it is.
"""

__lazy_modules__ = ["pcgd.studies.predictor_report", "pcgd.tuning.trials"]

import shlex
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from time import monotonic

from filelock import FileLock
from rich.console import Console

from pcgd.errors import UserError
from pcgd.store.claim import require_no_views
from pcgd.studies.predictor_report import report
from pcgd.studies.protocol import Candidate, Protocol, Setting, read_protocol
from pcgd.studies.tuned import BASELINE, CONTROL, GOAL, TUNED, Tuned, read_tuned, write_tuned
from pcgd.tuning.records import TRIALS, write_trials
from pcgd.tuning.selection import Judge, Ranked, by_work_to, mean_best, rank_shortened, rank_trials
from pcgd.tuning.spaces import Values
from pcgd.tuning.trials import Trainer
from pcgd.tuning.variants import score_sign

_UNFINISHED = "trials_so_far.csv"


def run(arguments: list[str], console: Console) -> None:
    protocol = read_protocol(arguments)
    out, command = protocol.out, shlex.join(["pcgd-study", "predictor", *arguments])
    if not any(out.glob("*/trials*.csv")):
        require_no_views(out, ("report.html", "winner.yaml", "predictor.*"), "study")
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
        self._trainer, self._folder = Trainer(setting.experiment, console), out / setting.name
        self._ranked: Ranked = {}

    def develop(self) -> None:
        candidates = self._protocol.candidates
        with self._development:
            self._tune({CONTROL: self._plain("tuned to be early"), **candidates}, self._tune_baseline())
            eligible = (name for name, candidate in candidates.items() if not candidate.rival)
            winner = min(eligible, key=lambda name: self._ranked[name][0].cost)
            solver = {key for outcome in self._ranked[CONTROL] for key in outcome.values}
            self._finish(winner, {k: v for k, v in self._ranked[winner][0].values.items() if k not in solver})

    def transfer(self) -> None:
        self._tune({CONTROL: self._plain("tuned to be early")}, judge := self._tune_baseline())
        self._say("rerunning those on fresh seeds, then waiting for the winner")
        self._trainer.rerun(self._chosen(), self._setting.effort.seeds)
        first = self._protocol.settings[0].name
        with self._development:
            found = read_tuned(self._out / first) if (self._out / first / TUNED).exists() else None
        if found is None or found.winner not in self._protocol.candidates:
            raise UserError(f"{self._setting.name} needs the winner: run the same command with only={first} first")
        self._tune({found.winner: replace(self._protocol.candidates[found.winner], predictor=found.predictor)}, judge)
        self._finish(found.winner, found.predictor)

    def _plain(self, how: str) -> Candidate:
        label = next(iter(self._setting.experiment.labels.values()))
        return Candidate(f"{label}, {how}", rival=True, predictor={}, schedule=self._protocol.schedule)

    def _tune_baseline(self) -> Judge:
        """Returns what the others are tuned for."""
        trials = self._trials({BASELINE: self._plain("tuned")})
        self._keep(rank_trials(trials, self._trainer.validate, self._setting.effort))
        level = mean_best(self._ranked[BASELINE][0].runs)
        budget = next(iter(self._setting.experiment.methods.values())).solver.max_iter
        return by_work_to([level, level - self._setting.below], budget)

    def _tune(self, candidates: Mapping[str, Candidate], judge: Judge) -> None:
        self._keep(rank_shortened(self._trials(candidates), self._trainer.validate, self._setting.effort, judge, GOAL))

    def _trials(self, candidates: Mapping[str, Candidate]) -> dict[str, list[Values]]:
        self._say(f"tuning {', '.join(candidates)}")
        return {
            name: [trial | {"label": own.label} for trial in self._setting.trials(own.schedule, own.predictor)]
            for name, own in candidates.items()
        }

    def _keep(self, ranked: Ranked) -> None:
        self._ranked |= ranked
        write_trials(self._folder / _UNFINISHED, self._ranked, score_sign(self._setting.experiment))
        for name, (best, *_) in ranked.items():
            self._say(f"{name}: validation {mean_best(best.runs):.2f} with {best.values}")

    def _chosen(self) -> dict[str, Values]:
        return {name: own[0].values for name, own in self._ranked.items()}

    def _finish(self, winner: str, predictor: Values) -> None:
        setting, folder = self._setting, self._folder
        self._say("rerunning on fresh seeds")
        (folder / TUNED).unlink(missing_ok=True)  # so that no interruption leaves it beside other curves
        self._trainer.rerun(self._chosen(), setting.effort.seeds, folder, self._command)
        (folder / _UNFINISHED).replace(folder / TRIALS)
        position = self._protocol.settings.index(setting)
        write_tuned(folder, Tuned(position, setting.label, setting.below, asdict(setting.effort), winner, predictor))
        self._say("finished")

    def _say(self, text: str) -> None:
        self._console.print(f"[{self._setting.name}, {monotonic() - self._began:.0f} s] {text}", style="bold")
