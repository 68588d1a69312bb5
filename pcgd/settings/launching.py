"""The settings that say where runs train and how often they are saved. They change no number."""

import re
from dataclasses import dataclass
from typing import Any, Self

from pcgd.errors import UserError, require, require_choice
from pcgd.settings.typed import keys, require_known, section, typed

LAUNCHING_KEYS = ("checkpoint_seconds", "launcher", "workers", "slurm")
MAX_RUNS = 100_000
FUSED_SEEDS = 10  # the fused engine's default; the others have fewer
_MAX_PROCESSES = 1000  # by default Slurm allows no longer array of jobs
# pcgd finds its jobs by name, gives each one task, and reads their logs.
_OWN_OPTIONS = ("job-name", "array", "nodes", "ntasks", "ntasks-per-node", "output", "error", "signal", "time")


@dataclass(frozen=True)
class Slurm:
    jobs: int
    minutes: int
    cpus: int
    memory_gb: int

    def __post_init__(self) -> None:
        require(0 < self.jobs <= _MAX_PROCESSES, "jobs", self.jobs, f"must be 1 to {_MAX_PROCESSES}")
        require(self.minutes >= 3, "minutes", self.minutes, "must be at least 3, since a job stops 90 s early")
        require(self.cpus > 0, "cpus", self.cpus, "must be positive")
        require(self.memory_gb > 0, "memory_gb", self.memory_gb, "must be positive")


@dataclass(frozen=True)
class _TopLevel:
    checkpoint_seconds: float
    launcher: str
    workers: int | None

    def __post_init__(self) -> None:
        require(self.checkpoint_seconds >= 0, "checkpoint_seconds", self.checkpoint_seconds, "must not be negative")
        require_choice("launcher", self.launcher, ("here", "slurm", "submitit_local"))
        if self.workers is not None:
            require(0 < self.workers <= _MAX_PROCESSES, "workers", self.workers, f"must be 1 to {_MAX_PROCESSES}")
            require(self.launcher == "here", "workers", self.workers, "has no effect on jobs: set slurm.jobs")


@dataclass(frozen=True)
class Launching(_TopLevel):
    slurm: Slurm
    sbatch: dict[str, Any]

    @classmethod
    def parse(cls, config: dict[str, Any]) -> Self:
        top = typed(_TopLevel, {key: config[key] for key in keys(_TopLevel)})
        slurm = section("slurm", config["slurm"])
        require_known(slurm, [*keys(Slurm), "sbatch"], "slurm.")
        sbatch = {}
        for name, value in section("slurm.sbatch", slurm.pop("sbatch", {})).items():
            key, option = f"slurm.sbatch.{name}", str(name).replace("_", "-")
            require(option not in _OWN_OPTIONS, key, value, "pcgd sets it; the time limit is slurm.minutes")
            simple = re.fullmatch(r"[a-z-]+=.*", f"{option}={value}") and not isinstance(value, dict | list)
            require(bool(simple), key, value, "must be an option of sbatch, with one line of text")
            if value is not None and value is not False:
                sbatch[option] = value
        return cls(**vars(top), slurm=typed(Slurm, slurm, "slurm"), sbatch=sbatch)


def require_launchable(points: int, methods: int, seeds: int | None) -> None:
    seeds = seeds or FUSED_SEEDS
    if (runs := points * methods * seeds) > MAX_RUNS:
        raise UserError(
            f"A command can have at most {MAX_RUNS:,} runs, and points x methods x seeds is"
            f" {points:,} x {methods:,} x {seeds:,} = {runs:,}"
        )
