"""Ctrl-C, SIGTERM and a scheduler's warning arrive as exceptions, and only where no work is half done."""

__lazy_modules__ = ["multiprocessing"]

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager

# submitit warns a job of its end with SIGUSR2, which Windows lacks.
STOPS = [stop for stop in signal.Signals if stop.name in ("SIGINT", "SIGTERM", "SIGUSR2")]


class Terminated(KeyboardInterrupt):
    """SIGTERM, so that whatever tidies up after Ctrl-C does so here too."""


@contextmanager
def handling(signals: Iterable[int], handler: Callable[[int, object], None] | signal.Handlers) -> Iterator[None]:
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # no other thread gets signals
            for number in signals:
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


def terminate(*_: object) -> None:
    raise Terminated


def interruption_behind(error: BaseException | None) -> KeyboardInterrupt | None:
    """A library that is interrupted, above all while it is imported, may raise an error of its own."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off the signals that stop a command until the block ends."""
    received: list[int] = []
    try:
        with handling(STOPS, lambda number, _: received.append(number)):
            yield
    finally:
        for number in received:
            signal.raise_signal(number)


def die_with_parent() -> None:
    """For a child process: at once and without saving, since the parent's lock on the folder has gone with it."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
