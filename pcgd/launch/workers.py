"""Trains shares side by side on this machine, in a process for each GPU or each part of the cores."""

import io
import multiprocessing
import os
import signal
import traceback
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import IO, cast

import torch
from rich.console import Console

from pcgd.console import relayed_console
from pcgd.engines.repeatable import cores, processes_that_fit
from pcgd.errors import UserError, cause, require
from pcgd.interruptions import die_with_parent, handling, terminate
from pcgd.launch.shares import Share
from pcgd.plan import Run

_CONTEXT = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
_SECONDS_BETWEEN_REMINDERS = 5


@dataclass(frozen=True)
class _Ending:
    failure: str | None


def worker_count(asked: int | None, runs: list[Run]) -> int:
    if any(run.backend.engine == "split" for run in runs):  # its runs take two devices each
        return 1
    on_gpus = any(run.backend.device == "cuda" for run in runs)
    count = min(len(runs), asked or (len(_cards()) if on_gpus else 1))
    if count > 1 and any(run.timed for run in runs):  # workers that compete would time each other
        if on_gpus:
            require(count <= len(_cards()), "workers", asked, "timed runs need a GPU each")
        else:
            rule = "timed runs need cores of their own: set OMP_NUM_THREADS to at most the cores for each worker"
            require(count <= processes_that_fit(), "workers", asked, rule)
    return count


def _cards() -> list[str]:
    """The visible GPUs, as CUDA_VISIBLE_DEVICES names them. CUDA ignores all from the first invalid name on."""
    count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return [name.strip() for name in visible.split(",")][:count] if visible else [str(card) for card in range(count)]


def train_in_workers(shares: list[Share], console: Console) -> None:
    """When a worker fails, the others finish their shares before the command fails."""
    threads = max(1, cores() // len(shares))
    workers: dict[Connection, BaseProcess] = {}
    try:
        for index, share in enumerate(shares):
            card = _cards()[index % len(_cards())] if share.device == "cuda" else None
            name = f"worker {index + 1}" + (f", GPU {card}" if card else "")
            ours, theirs = _CONTEXT.Pipe()
            process = _CONTEXT.Process(target=_work, args=(theirs, card, threads), name=name)
            # A terminal sends Ctrl-C to the workers too. They inherit this, and so hear of it from here alone.
            with theirs, handling([signal.SIGINT], signal.SIG_IGN):
                process.start()
                workers[ours] = process
            console.print(f"[{name}] {len(share.folders)} to train")
        for connection, share in zip(workers, shares, strict=True):
            with suppress(ConnectionError):  # that worker has died, which `_relay` reports
                connection.send(share)
        failures = _relay(workers, console)
    except BaseException:
        _stop(list(workers.values()))
        raise
    finally:
        for connection in workers:
            connection.close()
    if failures:
        raise UserError(f"{len(failures)} of {len(shares)} workers failed, and what was trained is kept. {failures[0]}")


def _relay(workers: dict[Connection, BaseProcess], console: Console) -> list[str]:
    """Show the workers' lines until all have ended. Returns their failures."""
    failures, listening = [], list(workers)
    while listening:
        for connection in cast(list[Connection], wait(listening)):
            process = workers[connection]
            try:
                message = connection.recv()
            except (EOFError, OSError):
                process.join()
                code = process.exitcode or 0
                message = _Ending(f"it was ended by signal {-code}" if code < 0 else f"it exited with status {code}")
            if isinstance(message, str):
                console.print(f"[{process.name}] {message}")
                continue
            listening.remove(connection)
            if message.failure:
                failures.append(f"[{process.name}] {message.failure}")
                if listening:
                    console.print(f"[{process.name}] failed: {message.failure}")
    for process in workers.values():
        process.join()
    return failures


def _stop(processes: list[BaseProcess]) -> None:
    """Each saves its runs first."""
    while alive := [process for process in processes if process.is_alive()]:
        for process in alive:
            process.terminate()
        alive[0].join(_SECONDS_BETWEEN_REMINDERS)


class _Lines(io.TextIOBase):
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def write(self, text: str) -> int:
        for line in text.splitlines():
            self._connection.send(line)
        return len(text)


def _work(connection: Connection, card: str | None, threads: int) -> None:
    die_with_parent()
    if card:
        os.environ["CUDA_VISIBLE_DEVICES"] = card  # importing torch has not started CUDA
    torch.set_num_threads(threads)
    console = relayed_console(cast(IO[str], _Lines(connection)))
    failure = None
    try:
        with handling([signal.SIGTERM], terminate):
            connection.recv().train(console)
    except KeyboardInterrupt:
        failure = "it was stopped by SIGTERM"
    except (UserError, OSError, EOFError) as error:
        failure = cause(error)
    except Exception as error:
        traceback.print_exc()  # a fault in pcgd or in the user's code
        failure = cause(error)
    with suppress(ConnectionError):
        connection.send(_Ending(failure))
