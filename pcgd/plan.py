"""Settings become runs, and the unfinished runs become groups."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pcgd.engines.backend import Backend
from pcgd.engines.base import ARITHMETIC, SMALLEST_TEST_PASS, Workload
from pcgd.settings.schema import Method
from pcgd.store.runs import RunFolder, run_hash

_MAX_GROUP_RUNS = 64
_MAX_GROUP_PIXELS = _MAX_GROUP_RUNS * SMALLEST_TEST_PASS * 32 * 32  # in one pass of training or testing


@dataclass(frozen=True)
class Run:
    name: str  # for the log
    method: Method
    seed: int
    reshuffle: bool
    workload: Workload
    backend: Backend
    out: Path

    @cached_property
    def shared(self) -> dict[str, Any]:
        """What the runs of a group have in common."""
        solver = self.method.solver
        return {
            "arithmetic": ARITHMETIC[self.backend.engine],
            "data": self.workload.images.fingerprint,
            "layers": [asdict(layer) for layer in self.workload.layout.net.layers],
            "backend": asdict(self.backend),
            "batch_size": solver.batch_size,
            "max_iter": solver.max_iter,
            "test_interval": solver.test_interval,
        }

    @cached_property
    def identity(self) -> dict[str, Any]:
        """All that decides the run's numbers, and no more: names and paths are left out."""
        return self.shared | {"method": asdict(self.method), "seed": self.seed, "reshuffle": self.reshuffle}

    def in_float32(self) -> Self:
        """This run on the plain engine, the reference for every other way of computing it."""
        backend = self.backend.plain()
        return replace(self, backend=backend, workload=replace(self.workload, dtype=backend.dtype))

    @cached_property
    def folder(self) -> RunFolder:
        return RunFolder(self.out, self.identity)


def groups(runs: Iterable[Run]) -> list[list[Run]]:
    """Runs that can advance together, in even groups of a bounded size."""
    alike = defaultdict(list)
    for run in runs:
        alike[run_hash(run.shared)].append(run)
    result = []
    for members in alike.values():
        workload = members[0].workload
        shape = workload.images.shape
        pixels = max(workload.batch_size, SMALLEST_TEST_PASS) * shape.height * shape.width
        count = -(-len(members) // min(_MAX_GROUP_RUNS, max(1, _MAX_GROUP_PIXELS // pixels)))
        result += [members[i * len(members) // count : (i + 1) * len(members) // count] for i in range(count)]
    return result
