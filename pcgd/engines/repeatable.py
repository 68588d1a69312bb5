"""The torch settings under which a run repeats bit for bit, and the threads that keep a CPU busy under them."""

import ctypes
import platform
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

import joblib
import torch

_MALLOC_MEGABYTES = {-1: 256, -2: 64, -3: 32}  # M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD
_THREADS_AT_START = torch.get_num_threads()


@cache
def _cores_allowed() -> int:
    """torch's count heeds OMP_NUM_THREADS, and joblib's heeds affinity and a container's quota."""
    return min(_THREADS_AT_START, int(joblib.cpu_count()))


def processes_that_fit() -> int:
    """Side by side, if each uses all the cores that it is allowed."""
    return int(joblib.cpu_count()) // _cores_allowed()


@cache
def cores() -> int:
    return min(torch.get_num_threads(), _cores_allowed())


@contextmanager
def repeatable() -> Iterator[None]:
    """One thread an operation, deterministic cuDNN, and float32 that is not TF32."""
    cores()  # before the thread count is lowered
    backends: Any = torch.backends
    wanted = [
        (backends.cudnn, "deterministic", True),
        (backends.cudnn, "benchmark", False),
        (backends.cudnn.conv, "fp32_precision", "ieee"),
        (backends.cuda.matmul, "fp32_precision", "ieee"),
    ]
    threads, before = torch.get_num_threads(), [(owner, name, getattr(owner, name)) for owner, name, _ in wanted]
    try:
        torch.set_num_threads(1)
        for owner, name, value in wanted:
            setattr(owner, name, value)
        yield
    finally:
        torch.set_num_threads(threads)
        for owner, name, value in before:
            setattr(owner, name, value)


@contextmanager
def deterministic_algorithms(strict: bool = True) -> Iterator[None]:
    """For CUDA work that pcgd does not know. Unless `strict`, an operation with no repeatable form only warns."""
    settings: Any = torch.utils.deterministic
    settings.fill_uninitialized_memory = False  # a kernel for each allocation
    try:
        torch.use_deterministic_algorithms(True, warn_only=not strict)
        yield
    finally:
        torch.use_deterministic_algorithms(False)


@contextmanager
def on_every_core() -> Iterator[None]:
    """For work that cannot be cut into pieces. The count sets its rounding, so a worker's share of cores is ignored."""
    before = torch.get_num_threads()
    try:
        torch.set_num_threads(_cores_allowed())
        yield
    finally:
        torch.set_num_threads(before)


def across_cores[T, R](work: Callable[[T], R], tasks: Iterable[T]) -> Iterator[R]:
    """Results in the tasks' order. Each task runs on one thread, so the number of cores changes no result."""
    return _pool().map(work, tasks)


@cache
def _pool() -> ThreadPoolExecutor:
    _keep_freed_memory()
    return ThreadPoolExecutor(cores(), initializer=_prepare_worker)


def _keep_freed_memory() -> None:
    """glibc would hand a piece's buffers back to the system, and the next piece would fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        for option, megabytes in _MALLOC_MEGABYTES.items():
            ctypes.CDLL(None).mallopt(option, megabytes << 20)


def _prepare_worker() -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # a confident net makes many, and some processors crawl on them
