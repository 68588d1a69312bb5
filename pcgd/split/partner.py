"""The second device's process. It takes the first one's orders, and stores nothing."""

import atexit
import multiprocessing
import os
import signal
import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
import torch.distributed as dist

from pcgd.data.images import Images
from pcgd.engines.repeatable import repeatable
from pcgd.errors import UserError, cause
from pcgd.interruptions import STOPS, die_with_parent, handling
from pcgd.plan import Run
from pcgd.split.halves import halved
from pcgd.split.net import DEVICES
from pcgd.training.group import Group, State, parts

_SECONDS_FOR_LAST_WORDS = 1


class Follower:
    """The orders. In each but `load`, the first device must do its own part meanwhile."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._loaded = ("", "")

    def load(self, reload: Callable[[], Images], fingerprint: str) -> None:
        vars(self).pop("_group", None)  # to make room for the next
        if (wanted := (repr(reload), fingerprint)) != self._loaded:
            self._images, self._loaded = reload().to(self._device), wanted
        if self._images.fingerprint != fingerprint:
            raise UserError("the data has changed since the command began")

    def start(self, runs: Sequence[Run], extras: Sequence[bytes], iteration: int) -> None:
        workload = replace(runs[0].workload, data=self._images)
        empty = torch.empty(workload.layout.size, device=self._device)
        states = [
            State({part: sent(empty.clone(), by=0) for part in parts(run)}, own)
            for run, own in zip(runs, extras, strict=True)
        ]
        self._group = Group(halved(runs, workload, 1), states, iteration)

    def advance(self, steps: int) -> None:
        self._group.advance(steps)

    def send_rows(self) -> None:
        for row, run in enumerate(self._group.runs):
            rows = self._group.state_of(row).rows
            for part in parts(run):
                sent(rows[part], by=1)


def sent(tensor: torch.Tensor, by: int) -> torch.Tensor:
    dist.broadcast(tensor, by)
    return tensor


class Partner:
    def __init__(self, device: str) -> None:
        self._folder = TemporaryDirectory(prefix="pcgd-")
        self._meeting = device, (Path(self._folder.name) / "store").as_uri()
        context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_follow, args=(theirs, *self._meeting))
        # It inherits this, and so is still there when a command that has been stopped saves its runs.
        with theirs, handling(STOPS, signal.SIG_IGN):
            self._process.start()
        atexit.register(self.close)
        with self._watched():
            self._hear()
            _meet(*self._meeting, 0)

    @contextmanager
    def doing(self, order: Callable[..., None], *arguments: Any) -> Iterator[None]:
        """The partner carries out a method of `Follower` while the block runs."""
        with self._watched():
            self._connection.send((order, arguments))
            yield
            self._hear()

    def close(self) -> None:
        atexit.unregister(self.close)
        partner.cache_clear()
        self._process.kill()
        self._process.join()
        self._connection.close()
        if dist.is_initialized():
            dist.destroy_process_group()
        self._folder.cleanup()

    def _hear(self) -> None:
        try:
            failure = self._connection.recv()
        except (EOFError, ConnectionError):
            failure = "it was killed"
        if failure:
            raise UserError(f"The second device's process failed: {failure}")

    @contextmanager
    def _watched(self) -> Iterator[None]:
        """After any failure the two are out of step. If an exchange has failed, the partner may know why."""
        try:
            try:
                yield
            except (RuntimeError, ConnectionError):
                if self._connection.poll(_SECONDS_FOR_LAST_WORDS):
                    self._hear()
                raise
        except BaseException:
            self.close()
            raise


@cache
def partner(device: str) -> Partner:
    return Partner(device)


def _meet(device: str, store: str, rank: int) -> None:
    for library in "GLOO", "NCCL":  # they would listen on the network
        os.environ.setdefault(f"{library}_SOCKET_IFNAME", socket.if_indextoname(1))
    dist.init_process_group("nccl" if device == "cuda" else "gloo", store, rank=rank, world_size=DEVICES)


def _follow(connection: Connection, device: str, store: str) -> None:
    die_with_parent()
    try:
        if device == "cuda":
            torch.cuda.set_device(1)
        connection.send(None)
        _meet(device, store, 1)
        follower = Follower(torch.device(device))
        with repeatable():
            while True:
                order, arguments = connection.recv()
                order(follower, *arguments)
                connection.send(None)
    except Exception as error:
        if device == "cuda":  # NCCL keeps the first device waiting until its timeout
            print(f"The second device's process failed: {cause(error)}", file=sys.stderr)
        with suppress(ConnectionError):
            connection.send(cause(error))
    os._exit(1)  # at once, so that the first device's exchange fails
