"""The torch settings under which a run repeats bit for bit, and the threads that keep a CPU busy under them."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

import joblib
import torch


@cache
def cores() -> int:
    """torch's count heeds OMP_NUM_THREADS, and joblib's heeds affinity and a container's quota."""
    return min(torch.get_num_threads(), int(joblib.cpu_count()))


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


def across_cores[T, R](work: Callable[[T], R], tasks: Iterable[T]) -> Iterator[R]:
    """Results in the tasks' order. Each task runs on one thread, so the number of cores changes no result."""
    return _pool().map(work, tasks)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores(), initializer=_prepare_worker)


def _prepare_worker() -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # a confident net makes many, and some processors crawl on them
