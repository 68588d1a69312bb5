"""Settings become runs, and the unfinished runs become groups."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pcgd.data.feed import Sampling
from pcgd.engines.backend import Backend
from pcgd.engines.base import ARITHMETIC, SMALLEST_TEST_PASS, Workload
from pcgd.methods.spectral import is_stacked
from pcgd.methods.traits import Traits
from pcgd.settings.dataset import DataSource
from pcgd.settings.layers import Net, OwnNet
from pcgd.settings.methods import Method
from pcgd.settings.tasks import Task
from pcgd.store.runs import RunFolder, run_hash

_MAX_GROUP_RUNS = 64
_MAX_GROUP_WEIGHTS = 2**25  # each is kept about ten times over, in float32
_MAX_GROUP_PIXELS = _MAX_GROUP_RUNS * SMALLEST_TEST_PASS * 32 * 32  # in one pass of training or testing


@dataclass(frozen=True)
class Run:
    name: str  # for the log
    method: Method
    seed: int
    dataset: DataSource
    workload: Workload
    backend: Backend
    out: Path
    traits: Traits = field(default_factory=Traits)
    code: Mapping[str, str] = field(default_factory=dict)  # the fingerprint of the user's net, task and optimizer
    saves_weights: bool = False
    timed: bool = False  # it trains alone, so that its seconds are its own

    @property
    def sampling(self) -> Sampling:
        return Sampling(self.seed, self.dataset.reshuffle, self.dataset.crop, self.dataset.flip)

    @cached_property
    def shared(self) -> dict[str, Any]:
        """What the runs of a group have in common."""
        solver, net, task = self.method.solver, self.workload.layout.net, self.workload.task
        return {
            "arithmetic": ARITHMETIC[self.backend.engine],
            "data": self.workload.data.fingerprint,
            "backend": asdict(self.backend),
            "batch_size": solver.batch_size,
            "max_iter": solver.max_iter,
            "test_interval": solver.test_interval,
        } | _given(
            layers=isinstance(net, Net) and [layer.identity for layer in net.layers],
            net=isinstance(net, OwnNet) and asdict(net.target) | {"code": self.code["net"]},
            task=task != Task() and task.identity | {"code": self.code["task"]},
        )

    @cached_property
    def identity(self) -> dict[str, Any]:
        """All that decides what the run stores, and no more: names and paths are left out."""
        method = {key: value for key, value in asdict(self.method).items() if key not in ("slow", "average")}
        method |= self.method.rule_settings()
        if optimizer := method.pop("optimizer"):
            del optimizer["claimed"]
        return (
            self.shared
            | {"method": method, "seed": self.seed, "reshuffle": self.dataset.reshuffle}
            | _given(optimizer=optimizer and optimizer | {"code": self.code["optimizer"]})
            | _given(crop=self.dataset.crop, flip=self.dataset.flip, saves_weights=self.saves_weights, timed=self.timed)
        )

    def in_float32(self) -> Self:
        """This run on the plain engine, the reference for every other way of computing it."""
        backend = self.backend.plain()
        return replace(self, backend=backend, workload=replace(self.workload, dtype=backend.dtype))

    @cached_property
    def folder(self) -> RunFolder:
        return RunFolder(self.out, self.identity)


type Plan = dict[str, list[Run]]  # each method's runs


def _given(**values: Any) -> dict[str, Any]:
    """A feature that a run does not use is left out, so that adding one changes no stored run's hash."""
    return {name: value for name, value in values.items() if value}


def groups(runs: Iterable[Run]) -> list[list[Run]]:
    """Runs that can advance together, in even groups of a bounded size."""
    alike = defaultdict(list)
    for run in runs:
        # A group that loses a run is built anew from its checkpoints, so a run that has none trains alone.
        alone = run.timed or not run.traits.restorable
        stepper = run.method.optimizer is None, is_stacked(run.method)
        apart = stepper, run.traits.differentiates, alone and id(run)
        alike[run_hash(run.shared), apart].append(run)
    result = []
    for members in alike.values():
        count = -(-len(members) // _most_runs(members[0].workload))
        result += [members[i * len(members) // count : (i + 1) * len(members) // count] for i in range(count)]
    return result


def _most_runs(workload: Workload) -> int:
    most = min(_MAX_GROUP_RUNS, _MAX_GROUP_WEIGHTS // workload.layout.size)
    if shape := workload.data.shape:
        pixels = max(workload.batch_size, SMALLEST_TEST_PASS) * shape.height * shape.width
        most = min(most, _MAX_GROUP_PIXELS // pixels)
    return max(1, most)
