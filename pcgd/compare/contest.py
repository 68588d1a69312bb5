"""Holds a contest: tunes, reruns and reports each of its experiments, and then sums them up."""

from dataclasses import asdict

from rich.console import Console

from pcgd.compare.rules import Round, Rules
from pcgd.compare.saved import CONTEST, VIEWS, Contest, write_contest
from pcgd.compare.summary import summarise
from pcgd.report.folder import report
from pcgd.store.claim import require_no_views
from pcgd.tuning.records import TRIALS, write_trials
from pcgd.tuning.selection import Effort, rank_trials
from pcgd.tuning.trials import Trainer
from pcgd.tuning.variants import score_sign


def hold(rules: Rules, command: str, console: Console) -> None:
    out, finished = rules.out, dict[str, str]()
    if not (out / CONTEST).exists():
        require_no_views(out, VIEWS, "contest")
    for own in rules.rounds:
        _play(own, rules.effort, command, console)
        finished[own.folder.name] = own.name
        write_contest(out, Contest(command, asdict(rules.effort), finished))
    summarise(out, console)


def _play(own: Round, effort: Effort, command: str, console: Console) -> None:
    trainer = Trainer(own.experiment, console)
    console.print(f"\n{own.name}: {effort.trials} trials a method, scored on the validation split", style="bold")
    ranked = rank_trials(own.trials, trainer.validate, effort)
    console.print(f"\n{own.name}: the winners, on fresh seeds", style="bold")
    for outcome in (outcome for outcomes in ranked.values() for outcome in outcomes):
        del outcome.values["test_interval"]
    trainer.rerun({name: outcomes[0].values for name, outcomes in ranked.items()}, effort.seeds, own.folder, command)
    write_trials(own.folder / TRIALS, ranked, score_sign(own.experiment))
    report(own.folder, console)
