"""Jobs outlive the command that submits them. Their folder in `out/jobs` keeps later commands from racing them.

A job locks a file there, and then trains only if the submission is still open. A later command waits for Slurm's
queue, closes the submission, and then waits for the locks. So a run never has two writers, wherever a kill falls.
"""

import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from uuid import uuid4

from filelock import FileLock, Timeout
from rich.console import Console

from pcgd.console import relayed_console
from pcgd.errors import UserError
from pcgd.store.files import write_text

_OPEN = "open"  # the file holds the launcher's name
_POLL_SECONDS = 1
_SQUEUE_SECONDS = 10


@dataclass(frozen=True)
class Submission:
    folders: list[Path]  # one in each `out` of the command; the first has the logs

    @classmethod
    def open(cls, outs: list[Path], launcher: str) -> Self:
        name = f"pcgd-{time.strftime('%Y%m%d-%H%M%S')}-{uuid4().hex[:6]}"
        folders = [out / "jobs" / name for out in outs]
        for folder in folders:
            folder.mkdir(parents=True)
            write_text(folder / _OPEN, launcher)
        return cls(folders)

    @property
    def name(self) -> str:
        """Slurm knows the jobs by it, even if the command dies before it learns their numbers."""
        return self.folders[0].name

    def close(self) -> None:
        for folder in self.folders:
            (folder / _OPEN).unlink(missing_ok=True)

    @contextmanager
    def entered(self, job: int) -> Iterator[Console]:
        """For a job: the right to write, and the console whose lines `follow` shows."""
        with ExitStack() as stack:
            for folder in self.folders:
                stack.enter_context(FileLock(folder / f"{job}.lock"))
                if not (folder / _OPEN).exists():
                    raise UserError(f"a later command has taken over {folder.parent.parent}")
            log = stack.enter_context((self.folders[0] / f"{job}.log").open("a", encoding="utf-8"))
            yield relayed_console(log)

    def follow(self, busy: Callable[[], bool], console: Console, from_start: bool = True) -> None:
        """Show the jobs' lines for as long as `busy` holds."""
        shown = {} if from_start else {log: log.stat().st_size for log in self.folders[0].glob("*.log")}
        waiting = True
        while waiting:
            if waiting := busy():
                time.sleep(_POLL_SECONDS)
            for log in sorted(self.folders[0].glob("*.log")):
                with log.open("rb") as file:
                    file.seek(shown.get(log, 0))
                    lines = [line for line in file if line.endswith(b"\n")]
                shown[log] = shown.get(log, 0) + sum(map(len, lines))
                for line in lines:
                    console.print(f"[job {log.stem}] {line.decode(errors='replace').rstrip()}")

    def held(self) -> bool:
        try:
            for path in self.folders[0].glob("*.lock"):
                with FileLock(path, blocking=False):
                    pass
        except Timeout:
            return True
        return False


class SlurmQueue:
    """Whether a submission has jobs left. submitit would ask `sacct`, which needs a database that not all sites run."""

    def __init__(self, submission: Submission) -> None:
        self.how_to_stop = f"scancel --name={submission.name}"
        self._command = ["squeue", "--all", "--noheader", "--format=%i", f"--name={submission.name}"]
        self._asked, self._busy = -float("inf"), True

    def busy(self) -> bool:
        if time.monotonic() - self._asked > _SQUEUE_SECONDS:
            answer = subprocess.run(self._command, stdout=subprocess.PIPE)
            self._asked = time.monotonic()
            self._busy = answer.returncode != 0 or bool(answer.stdout.strip())  # jobs outlive a controller's restart
        return self._busy

    @contextmanager
    def left_running(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt as stop:
            stop.add_note(f"the jobs go on, and `{self.how_to_stop}` stops them")
            raise


def wait_for_earlier_jobs(out: Path, console: Console) -> None:
    for folder in sorted(out.glob("jobs/pcgd-*/")):
        submission, marker = Submission([folder]), folder / _OPEN
        if marker.exists() and marker.read_text("utf-8") == "slurm" and shutil.which("squeue"):
            queue = SlurmQueue(submission)
            with queue.left_running():
                if queue.busy():
                    console.print(f"Waiting for an earlier command's jobs; `{queue.how_to_stop}` stops them")
                    submission.follow(queue.busy, console, from_start=False)
        submission.close()
        if submission.held():
            console.print(f"Waiting for an earlier command's jobs, whose logs are in {folder}")
            submission.follow(submission.held, console, from_start=False)
