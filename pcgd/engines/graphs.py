"""Replays device work from a CUDA graph."""

import gc
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch


def replayed(work: Callable[[], None], device: torch.device) -> Callable[[], None]:
    return _Replayed(work) if device.type == "cuda" else work


def replayed_in_turn(works: Sequence[Callable[[], None]], device: torch.device) -> Sequence[Callable[[], None]]:
    """Their graphs share memory, so they may not overlap, nor keep what they allocate."""
    if device.type != "cuda":
        return works
    pool = torch.cuda.graph_pool_handle()
    return [_Replayed(work, pool) for work in works]


@cache
def _capture_stream() -> torch.cuda.Stream:
    return torch.cuda.Stream(priority=-1)  # torch reuses its streams, but never across priorities, so this is no lane


class _Replayed:
    """Each call does `work` exactly once: eagerly the first time, which loads its kernels, then from a graph.

    `work` must take every changing value from tensors, since a graph freezes Python's numbers.
    """

    def __init__(self, work: Callable[[], None], pool: Any = None) -> None:
        self._work, self._pool = work, pool
        self._warm = False
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self) -> None:
        if not self._warm:
            side = _capture_stream()
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                self._work()
            torch.cuda.current_stream().wait_stream(side)
            self._warm = True
            return
        if self._graph is None:
            gc.disable()  # freeing a graph or a kernel would break the capture
            try:
                with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), self._pool, _capture_stream()):
                    self._work()  # recorded, not done
            finally:
                gc.enable()
            self._graph = graph
        self._graph.replay()
