"""Takes runs from their start, or their checkpoints, to their end."""

import platform
from dataclasses import dataclass
from importlib.metadata import version
from itertools import groupby
from time import monotonic

import torch
from torch import Tensor

from pcgd import __version__
from pcgd.plan import Run
from pcgd.store.runs import Record
from pcgd.training.group import PARTS, Group, initial_state
from pcgd.training.progress import Progress
from pcgd.training.stretch import Outcome, train_and_test

CHECKPOINT_SECONDS = 30


@dataclass
class _Trainee:
    run: Run
    record: Record
    state: Tensor


def train(runs: list[Run], progress: Progress) -> None:
    """Finish one group's runs, and store them."""
    trainees = sorted(map(_resume, runs), key=lambda trainee: trainee.record.iteration)
    for iteration, alike in groupby(trainees, key=lambda trainee: trainee.record.iteration):
        active = list(alike)
        if iteration:
            progress.say(f"Resuming {len(active)} of {len(runs)} runs from iteration {iteration:,}")
        while active:
            active = _train_until_one_ends(active, progress)


def _train_until_one_ends(trainees: list[_Trainee], progress: Progress) -> list[_Trainee]:
    """Returns the runs that carry on."""
    solver = trainees[0].run.method.solver
    group = Group([t.run for t in trainees], [t.state for t in trainees], trainees[0].record.iteration)
    for row, trainee in enumerate(trainees):
        trainee.state = group.state[:, row]
    saved = monotonic()
    while True:
        start = group.iteration
        stop = min(start + solver.test_interval, solver.max_iter) if trainees[0].record.curve else 0
        carrying_on = []
        for trainee, outcome in zip(trainees, train_and_test(group, stop, progress), strict=True):
            _note(trainee, outcome, start, stop, progress)
            if outcome.failed_at is None and stop < solver.max_iter:
                carrying_on.append(trainee)
            else:
                trainee.run.folder.finish(trainee.record)
        if monotonic() - saved >= CHECKPOINT_SECONDS:
            for trainee in carrying_on:
                _checkpoint(trainee)
            saved = monotonic()
        progress.log_test(stop, [(trainee.run, trainee.record) for trainee in trainees])
        if len(carrying_on) < len(trainees):
            return carrying_on


def _note(trainee: _Trainee, outcome: Outcome, start: int, stop: int, progress: Progress) -> None:
    record, who = trainee.record, f"{trainee.run.name}, seed {trainee.run.seed}"
    record.curve.append(
        {
            "iteration": stop,
            "gradient_evaluations": stop,
            "seconds": round((record.curve[-1]["seconds"] if record.curve else 0) + outcome.seconds, 6),
            "accuracy": outcome.accuracy,
            "train_loss": outcome.train_loss,
        }
    )
    if outcome.failed_at is not None:
        record.diverged_at = outcome.failed_at
        progress.say(f"{who}: diverged at iteration {outcome.failed_at:,}")
    elif outcome.redone_in_float32:
        record.redone_in_float32.append([start, stop])
        progress.say(f"{who}: float16 overflowed, so iterations {start:,} to {stop:,} were redone in float32")


def _resume(run: Run) -> _Trainee:
    if (checkpoint := run.folder.checkpoint()) is None:
        return _Trainee(run, Record(run.identity, _environment(run)), initial_state(run))
    record, arrays = checkpoint
    layout = run.workload.layout
    rows = [layout.row({name: torch.tensor(arrays[f"{part}/{name}"]) for name in layout.shapes}) for part in PARTS]
    return _Trainee(run, record, torch.stack(rows))


def _checkpoint(trainee: _Trainee) -> None:
    arrays = {
        f"{part}/{name}": view.numpy()
        for part, row in zip(PARTS, trainee.state.cpu(), strict=True)
        for name, view in trainee.run.workload.layout.views(row).items()
    }
    trainee.run.folder.save_checkpoint(trainee.record, arrays)


def _environment(run: Run) -> dict[str, str]:
    libraries = ["torch", "numpy", *(["triton"] if run.backend.engine == "fused" else [])]
    return {
        "hardware": run.backend.hardware,
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "pcgd": __version__,
    } | {library: version(library) for library in libraries}
