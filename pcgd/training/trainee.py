"""One run in training: how far it has come, what a test makes of it, and its checkpoint."""

import math
import platform
from importlib.metadata import version

import numpy as np
import torch
from torch import Tensor

from pcgd import __version__
from pcgd.plan import Run
from pcgd.store.runs import Arrays, Checkpoint, Record, Stretch
from pcgd.training.group import PARTS, initial_state

_AT_LAST_TEST = "at_last_test/"


class Trainee:
    """Where float16 gives a value that is not finite, the run goes back to its last test and redoes the stretch in
    float32. So an overflow neither skips a step nor passes for divergence.
    """

    def __init__(self, run: Run) -> None:
        self.run = run
        self.finished = self.unsaved = False
        self._at_last_test: Tensor | None = None
        if stored := run.folder.checkpoint():
            self.record, self.stretch = stored.record, stored.stretch
            self.state, self._losses = self._state_in(stored.arrays), stored.losses.tolist()
            if self._losses and self._may_overflow:
                self._at_last_test = self._state_in(stored.arrays, _AT_LAST_TEST)
        else:
            self.record, self.stretch = Record(run.identity, _environment(run)), Stretch()
            self.state, self._losses = initial_state(run), []
        self.best = max((row["accuracy"] for row in self.record.curve), default=0.0)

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
            self._at_last_test = self.state.clone()

    def after_steps(self, losses: list[float], seconds: float) -> None:
        self._losses += losses
        self.stretch.seconds += seconds
        self.unsaved = True

    def after_test(self, accuracy: float) -> str | None:
        """End the stretch, or go back to redo it. Returns what the user should hear of it."""
        record, losses, start, stop = self.record, self._losses, self.record.iteration, self.iteration
        failed_at = next((start + step for step, loss in enumerate(losses) if not math.isfinite(loss)), None)
        if failed_at is None and not math.isfinite(accuracy):
            failed_at = stop
        earlier, self._at_last_test, self._losses, self.unsaved = self._at_last_test, None, [], True
        if failed_at is not None and self._may_overflow:
            self.state, self.stretch.in_float32 = self.state if earlier is None else earlier, True
            return None

        record.curve.append(
            {
                "iteration": stop,
                "gradient_evaluations": stop,
                "seconds": round((record.curve[-1]["seconds"] if record.curve else 0) + self.stretch.seconds, 6),
                "accuracy": accuracy if failed_at is None else None,
                "train_loss": math.fsum(losses) / len(losses) if losses and failed_at is None else None,
            }
        )
        news = None
        if failed_at is not None:
            record.diverged_at, news = failed_at, f"diverged at iteration {failed_at:,}"
        else:
            self.best = max(self.best, accuracy)
            if self.stretch.in_float32:
                record.redone_in_float32.append([start, stop])
                news = f"float16 overflowed, so iterations {start:,} to {stop:,} were redone in float32"
        self.stretch = Stretch()
        if failed_at is not None or stop == self.run.method.solver.max_iter:
            self.finished, self.unsaved = True, False
            self.run.folder.finish(record)
        return news

    def save(self) -> None:
        arrays = self._arrays_of(self.state)
        if self._at_last_test is not None:
            arrays |= self._arrays_of(self._at_last_test, _AT_LAST_TEST)
        losses = np.array(self._losses, np.float32)
        self.run.folder.save_checkpoint(Checkpoint(self.record, self.stretch, losses, arrays))
        self.unsaved = False

    def _arrays_of(self, state: Tensor, prefix: str = "") -> Arrays:
        return {
            f"{prefix}{part}/{name}": view.numpy()
            for part, row in zip(PARTS, state.cpu(), strict=True)
            for name, view in self.run.workload.layout.views(row).items()
        }

    def _state_in(self, arrays: Arrays, prefix: str = "") -> Tensor:
        layout = self.run.workload.layout
        parts = ({name: torch.tensor(arrays[f"{prefix}{part}/{name}"]) for name in layout.shapes} for part in PARTS)
        return torch.stack([layout.row(part) for part in parts])


def _environment(run: Run) -> dict[str, str]:
    libraries = ["torch", "numpy", *(["triton"] if run.backend.engine == "fused" else [])]
    return {
        "hardware": run.backend.hardware,
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "pcgd": __version__,
    } | {library: version(library) for library in libraries}
