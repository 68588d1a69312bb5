"""Trains shares in Slurm jobs, through submitit."""

import io
import os
import platform
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, redirect_stderr
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rich.console import Console

from pcgd.engines.backend import Backend
from pcgd.engines.repeatable import repeatable
from pcgd.errors import UserError, cause, first_line, require
from pcgd.launch.shares import Share, plan_here, silent_console
from pcgd.launch.submissions import SlurmQueue, Submission
from pcgd.plan import Plan
from pcgd.settings.schema import Experiment

_MAX_TIMEOUTS = 100  # of one job; the same command then carries on


class Cluster:
    def __init__(self, experiments: list[Experiment], outs: list[Path], console: Console) -> None:
        self._experiments, self._outs, self._console = experiments, outs, console
        self._settings = experiments[0].launching
        self._on_slurm = self._settings.launcher == "slurm"
        self._needs_gpu = any(experiment.options.device != "cpu" for experiment in experiments)
        launcher = self._settings.launcher
        require(find_spec("submitit") is not None, "launcher", launcher, "it needs submitit: pip install submitit")
        for program in ("sbatch", "squeue", "srun") if self._on_slurm else ():
            require(shutil.which(program) is not None, "launcher", launcher, f"Slurm's {program} is not on PATH")
        require("%" not in str(outs[0]), "out", str(outs[0]), "Slurm would rewrite the % in it")

    def plans(self) -> list[Plan]:
        """A run's hash covers its backend, which only a machine with the jobs' GPU can choose, so a first job does.

        The data is loaded here before that: this machine may be the only one that can download, and fails sooner.
        """
        if not self._needs_gpu:
            return plan_here(self._experiments, self._console)
        self._console.print("Loading the data, and then asking a job for its device and engine")
        stand_ins = plan_here([_on_a_cpu(experiment) for experiment in self._experiments], silent_console())
        (answers,) = self._submit([partial(_backends, self._experiments)])
        return [
            {
                name: [replace(plan[name][0], seed=seed, backend=backend) for seed, backend in runs]
                for name, runs in answer.items()
            }
            for plan, answer in zip(stand_ins, answers, strict=True)
        ]

    def train(self, shares: list[Share]) -> None:
        if shares:
            self._submit([share.train for share in shares])

    def _submit[T](self, tasks: Sequence[Callable[[Console], T]]) -> list[T]:
        """Do each task in a job, and wait for all of them, even if one fails."""
        import submitit

        submission = Submission.open(self._outs, self._settings.launcher)
        queue = SlurmQueue(submission) if self._on_slurm else None
        with queue.left_running() if queue else nullcontext():
            try:
                with _outside_any_job(), redirect_stderr(io.StringIO()):  # submitit prints what it then raises
                    jobs = self._executor(submission).submit_array(
                        [_Job(submission, number, task) for number, task in enumerate(tasks, 1)]
                    )
            except (submitit.core.utils.FailedJobError, submitit.core.utils.FailedSubmissionError) as error:
                submission.close()
                raise UserError(f"Slurm refused the jobs: {cause(UserError(error))}") from None
            numbers = ", ".join(job.job_id for job in jobs)
            self._console.print(f"Submitted {numbers}, with logs in {submission.folders[0]}")

            def busy() -> bool:
                if queue:
                    return not all(job.paths.result_pickle.exists() for job in jobs) and queue.busy()
                return not all(job.done() for job in jobs)

            submission.follow(busy, self._console)
        submission.close()
        if failures := [failure for job in jobs if (failure := _failure(job))]:
            raise UserError(f"{len(failures)} of {len(jobs)} jobs failed, and what was trained is kept. {failures[0]}")
        return [job.result() for job in jobs]

    def _executor(self, submission: Submission) -> Any:
        import submitit

        slurm, folder = self._settings.slurm, submission.folders[0]
        if not self._on_slurm:
            local = submitit.LocalExecutor(folder, max_num_timeout=_MAX_TIMEOUTS)
            local.update_parameters(timeout_min=slurm.minutes, gpus_per_node=int(self._needs_gpu))
            return local
        options: dict[str, Any] = {"requeue": True} | self._settings.sbatch
        # sbatch refuses, or adds up, two ways of asking for the same thing.
        if self._needs_gpu and not any(option.startswith(("gres", "gpus")) for option in options):
            options["gres"] = "gpu:1"
        if not any(option.startswith("mem-per") for option in options):
            options.setdefault("mem", f"{slurm.memory_gb}G")
        executor = submitit.SlurmExecutor(folder, max_num_timeout=_MAX_TIMEOUTS)
        executor.update_parameters(
            job_name=submission.name,
            time=slurm.minutes,
            cpus_per_task=slurm.cpus,
            srun_args=["--ntasks=1", f"--cpus-per-task={slurm.cpus}"],  # since Slurm 22.05 srun does not inherit it
            array_parallelism=slurm.jobs,
            additional_parameters=options,
        )
        return executor


@contextmanager
def _outside_any_job() -> Iterator[None]:
    """The command may itself run in a job, whose variables would leak into the new ones. The site's own must stay."""
    import submitit

    kept = {name: value for name, value in os.environ.items() if name.startswith(("SLURM_CONF", "SBATCH_"))}
    with submitit.helpers.clean_env() if "SLURM_JOB_ID" in os.environ else nullcontext():
        os.environ.update(kept)
        yield


class _JobFailed(Exception):
    pass


@dataclass(frozen=True)
class _Job[T]:
    submission: Submission
    number: int
    task: Callable[[Console], T]

    def __call__(self) -> T:
        try:
            with self.submission.entered(self.number) as console:
                console.print(f"Started on {platform.node()} as process {os.getpid()}")
                return self.task(console)
        except Exception as error:
            raise _JobFailed(cause(error)) from error

    def checkpoint(self) -> Any:
        """What submitit queues again when the job is pre-empted or out of time. The loop saves the runs themselves."""
        import submitit

        return submitit.helpers.DelayedSubmission(self)


def _on_a_cpu(experiment: Experiment) -> Experiment:
    options = replace(experiment.options, device="cpu", engine="torch", precision=None, seeds=1)
    return replace(experiment, options=options)


def _backends(experiments: list[Experiment], console: Console) -> list[dict[str, list[tuple[int, Backend]]]]:
    with repeatable():
        plans = plan_here(experiments, console)
    return [{name: [(run.seed, run.backend) for run in runs] for name, runs in plan.items()} for plan in plans]


def _failure(job: Any) -> str | None:
    if not job.paths.result_pickle.exists():
        last_words = (job.stderr() or "").strip().rpartition("\n")[2]
        reason = f"it was cancelled or killed{': ' if last_words else ''}{last_words}"
    elif error := job.exception():  # submitit hands over only the text of the traceback
        reason = (re.findall(rf"\.{_JobFailed.__name__}: (.*)", str(error)) or [first_line(error)])[-1]
    else:
        return None
    return f"[job {job.job_id}] {reason} (see {job.paths.stderr})"
