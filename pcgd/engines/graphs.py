"""Replays device work from a CUDA graph."""

from collections.abc import Callable

import torch


def replayed(work: Callable[[], None], device: torch.device) -> Callable[[], None]:
    return _Replayed(work) if device.type == "cuda" else work


class _Replayed:
    """Each call does `work` exactly once: eagerly the first time, which loads its kernels, then from a graph.

    `work` must take every changing value from tensors, since a graph freezes Python's numbers. It must
    not refer back to this object: a graph that the garbage collector frees during another's capture breaks that one.
    """

    def __init__(self, work: Callable[[], None]) -> None:
        self._work = work
        self._warm = False
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self) -> None:
        if not self._warm:
            side = torch.cuda.Stream()
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                self._work()
            torch.cuda.current_stream().wait_stream(side)
            self._warm = True
            return
        if self._graph is None:
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph):  # records the work without doing it
                self._work()
        self._graph.replay()
