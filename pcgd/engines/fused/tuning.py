"""Chooses each matrix product's tile for the card at hand, and remembers it beside Triton's compiled kernels.

A tile is eligible only if it writes the very bytes that the first one does, so the choice never changes a run.
"""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic

import torch
import triton
from torch import Tensor
from triton.runtime.cache import get_cache_manager
from triton.runtime.errors import OutOfResources
from triton.testing import do_bench_cudagraph

from pcgd.engines.base import ARITHMETIC
from pcgd.engines.fused.tiles import Tile

_FILE = "pcgd-tile.json"
_TIMED_MILLISECONDS = 1
_WORTH_CHANGING = 0.97  # of the best time so far


@dataclass
class _Allowance:
    """What one command may spend on compiling further tiles. The next command carries on from Triton's cache."""

    seconds: float = 25
    compiled: set[str] = field(default_factory=set)


_allowance = _Allowance()


class Tuned:
    """A launch whose tile is chosen at its first call, when its inputs hold real values.

    `kernel` names what is compiled, and `work` is the number of images in a launch.
    """

    def __init__(self, kernel: tuple[object, ...], work: int, tiles: list[Tile], outputs: Sequence[Tensor]) -> None:
        self._kernel, self._work, self._tiles, self._outputs = kernel, work, tiles, outputs
        self._tile = None if len(tiles) > 1 and tunable(outputs[0]) else tiles[0]

    def __call__(self, launch: Callable[[Tile], None]) -> None:
        if self._tile is None:
            self._tile = self._recall_or_choose(launch)
        launch(self._tile)

    def _recall_or_choose(self, launch: Callable[[Tile], None]) -> Tile:
        # Launches within a factor of two in size share a choice.
        facts = card(), triton.__version__, ARITHMETIC["fused"], self._kernel, self._tiles, self._work.bit_length()
        cache = get_cache_manager(hashlib.sha256(repr(facts).encode()).hexdigest())
        if remembered := cache.get_file(_FILE):
            return json.loads(Path(remembered).read_bytes())
        best, *others = self._tiles
        expected = self._written(launch, best)
        fastest, complete = milliseconds(launch, best), True
        for tile in others:
            if (name := repr((self._kernel, tile))) not in _allowance.compiled and _allowance.seconds <= 0:
                complete = False
                continue
            began = monotonic()
            with suppress(OutOfResources):
                same = torch.equal(self._written(launch, tile), expected)
                if same and (time := milliseconds(launch, tile)) < _WORTH_CHANGING * fastest:
                    best, fastest = tile, time
            _allowance.seconds -= monotonic() - began
            _allowance.compiled.add(name)
        self._written(launch, best)  # clears whatever a rejected tile left
        if complete:
            cache.put(json.dumps(best), _FILE)
        return best

    def _written(self, launch: Callable[[Tile], None], tile: Tile) -> Tensor:
        for output in self._outputs:
            output.zero_()
        launch(tile)
        return torch.cat([output.flatten().view(torch.uint8) for output in self._outputs])


def tunable(tensor: Tensor) -> bool:
    return tensor.is_cuda


def card() -> str:
    return torch.cuda.get_device_name()


def milliseconds(launch: Callable[[Tile], None], tile: Tile) -> float:
    torch.cuda.synchronize()  # the timer has a stream of its own
    return do_bench_cudagraph(lambda: launch(tile), rep=_TIMED_MILLISECONDS, return_mode="median")
