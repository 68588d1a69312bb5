"""Processes that decode. Threads would not do: small images spend most of their time in Python."""

import os
import threading
import time

import joblib

_IDLE_SECONDS = 5
_WATCH_SECONDS = 0.2


def pool(tasks: int) -> joblib.Parallel:
    """A worker for each core that the process may use, if there are tasks enough. One worker is this process."""
    return joblib.Parallel(
        min(joblib.cpu_count(), tasks),
        batch_size=1,
        max_nbytes=None,
        idle_worker_timeout=_IDLE_SECONDS,
        initializer=_end_with,
        initargs=(os.getpid(),),
    )


def _end_with(parent: int) -> None:
    """A worker whose command was killed would otherwise wait for ever to hand over its result."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_WATCH_SECONDS)
        os._exit(1)

    if os.name == "posix":  # Windows gives an orphan no new parent
        threading.Thread(target=watch, daemon=True).start()
