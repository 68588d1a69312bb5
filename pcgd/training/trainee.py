"""One run in training: how far it has come, what a test makes of it, and its checkpoint."""

import math
import platform
from importlib.metadata import version
from typing import Any

import numpy as np
import torch

from pcgd import __version__
from pcgd.nets.weights import serialised
from pcgd.plan import Run
from pcgd.store.runs import Arrays, Checkpoint, Record, Stretch
from pcgd.training.group import Group, State, initial_state, parts

_AT_LAST_TEST, _EXTRAS = "at_last_test/", "extras"


class Trainee:
    """Where float16 gives a value that is not finite, the run goes back to its last test and redoes the stretch in
    float32. So an overflow neither skips a step nor passes for divergence.
    """

    def __init__(self, run: Run) -> None:
        self.run = run
        self.finished = self.unsaved = False
        self._at_last_test: State | None = None
        self._place: tuple[Group, int] | None = None
        if stored := run.folder.checkpoint():
            self.record, self.stretch = stored.record, stored.stretch
            self._state, self._losses = self._state_in(stored.arrays), stored.losses.tolist()
            if self._losses and self._may_overflow:
                self._at_last_test = self._state_in(stored.arrays, _AT_LAST_TEST)
        else:
            columns = run.workload.task.columns("validation" in run.workload.data.sizes)
            self.record, self.stretch = Record(run.identity, _environment(run), columns), Stretch()
            self._state, self._losses = initial_state(run), []
        self.metric = run.workload.task.metrics[0]
        self._bests: dict[str, float] = {}
        for row in self.record.curve:
            self._improved(row)

    @property
    def state(self) -> State:
        return self._place[0].state_of(self._place[1]) if self._place else self._state

    @property
    def best(self) -> float:
        return self._bests.get(self.metric.name, math.nan)

    def join(self, group: Group, row: int) -> None:
        self._place, self._state = (group, row), State({})

    def leave(self) -> None:
        """So that the group's memory can go."""
        if not self.finished:
            self._state = self.state
        self._place = None

    @property
    def iteration(self) -> int:
        return self.record.iteration + len(self._losses)

    @property
    def position(self) -> tuple[int, int]:
        """Steps and tests so far. Runs at the same position can advance together."""
        return self.iteration, len(self.record.curve)

    @property
    def next_test(self) -> int:
        solver = self.run.method.solver
        return min(self.record.iteration + solver.test_interval, solver.max_iter) if self.record.curve else 0

    @property
    def _may_overflow(self) -> bool:
        return self.run.backend.precision == "float16" and not self.stretch.in_float32

    def before_steps(self) -> None:
        self.unsaved = False  # should a step fail midway, the state is not fit to save
        if self._may_overflow and not self._losses:
            rows, extras = self.state
            self._at_last_test = State({part: row.clone() for part, row in rows.items()}, extras)

    def after_steps(self, losses: list[float], seconds: float) -> None:
        self._losses += losses
        self.stretch.seconds += seconds
        self.unsaved = True

    def after_test(self, scores: dict[str, float] | None) -> str | None:
        """End the stretch, or go back to redo it. Returns what the user should hear of it."""
        record, losses, start, stop = self.record, self._losses, self.record.iteration, self.iteration
        failed_at = next((start + step for step, loss in enumerate(losses) if not math.isfinite(loss)), None)
        if failed_at is None and scores is None:
            failed_at = stop
        earlier, self._at_last_test, self._losses, self.unsaved = self._at_last_test, None, [], True
        if failed_at is not None and self._may_overflow:
            self._state, self._place, self.stretch.in_float32 = earlier or self.state, None, True
            return None

        assert self._place
        group, place = self._place
        values = (scores or {}) | {
            "train_loss": math.fsum(losses) / len(losses) if losses and failed_at is None else math.nan
        }
        row = {
            "iteration": stop,
            "gradient_evaluations": group.evaluations(place),
            "seconds": round((record.curve[-1]["seconds"] if record.curve else 0) + self.stretch.seconds, 6),
        } | {
            name: values[name] if failed_at is None and math.isfinite(values[name]) else None for name in record.metrics
        }
        record.curve.append(row)
        news = None
        if failed_at is not None:
            record.diverged_at, news = failed_at, f"diverged at iteration {failed_at:,}"
        else:
            due = {"best": self._improved(row), "final": stop == self.run.method.solver.max_iter}
            for which in (which for which in due if due[which] and self.run.saves_weights):
                self.run.folder.save_weights(which, serialised(group.engine.state_dict(place)))
            if self.stretch.in_float32:
                record.redone_in_float32.append([start, stop])
                news = f"float16 overflowed, so iterations {start:,} to {stop:,} were redone in float32"
        self.stretch = Stretch()
        if failed_at is not None or stop == self.run.method.solver.max_iter:
            self.finished, self.unsaved = True, False
            self.run.folder.finish(record)
        return news

    def _improved(self, row: dict[str, Any]) -> bool:
        """Note a test. Returns whether it is the best so far, by the validation split where there is one."""
        sign, improved = 1 if self.metric.better == "higher" else -1, False
        for name in (name for name in (self.metric.name, f"validation_{self.metric.name}") if name in row):
            improved = row[name] is not None and sign * row[name] > sign * self._bests.get(name, -sign * math.inf)
            if improved:
                self._bests[name] = row[name]
        return improved

    def save(self) -> None:
        if not self.run.traits.restorable:
            return
        arrays = self._arrays_of(self.state)
        if self._at_last_test is not None:
            arrays |= self._arrays_of(self._at_last_test, _AT_LAST_TEST)
        losses = np.array(self._losses, np.float32)
        self.run.folder.save_checkpoint(Checkpoint(self.record, self.stretch, losses, arrays))
        self.unsaved = False

    def _arrays_of(self, state: State, prefix: str = "") -> Arrays:
        arrays: Arrays = {
            f"{prefix}{part}/{name}": view.numpy()
            for part, row in state.rows.items()
            for name, view in self.run.workload.layout.views(row.cpu()).items()
        }
        return arrays | {prefix + _EXTRAS: np.frombuffer(state.extras, np.uint8)}

    def _state_in(self, arrays: Arrays, prefix: str = "") -> State:
        layout = self.run.workload.layout
        rows = {
            part: layout.row({name: torch.tensor(arrays[f"{prefix}{part}/{name}"]) for name in layout.shapes})
            for part in parts(self.run)
        }
        return State(rows, bytes(arrays.get(prefix + _EXTRAS, b"")))


def _environment(run: Run) -> dict[str, str]:
    libraries = ["torch", "numpy", *{"fused": ["triton"], "fourier": ["numba"]}.get(run.backend.engine, [])]
    return {
        "hardware": run.backend.hardware,
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "pcgd": __version__,
    } | {library: version(library) for library in libraries}
