"""How work is cut into programs.

A matrix product has several candidate tiles, which `tuning` chooses among. The first takes at most 96 KB of shared
memory, which fits any card from sm_80 on. Whatever sets an order of summation depends on the net and the batch alone.
"""

from typing import Any

import torch
from triton import cdiv

from pcgd.engines.fused.buffers import Batch
from pcgd.engines.fused.planes import Patch

type Tile = dict[str, int]

_PIXEL_TILE = 1024  # elements
_SLICE_STEP = 64  # blocks: every candidate's BM divides it
_STEPS_IN_A_SLICE = 25
_MAX_SLICES = 64


def _dividing(size: int, *choices: int) -> int:
    return next(choice for choice in choices if size % choice == 0)


def _tile(rows: int, columns: int, depth: int, warps: int, stages: int) -> Tile:
    return {"BM": rows, "BN": columns, "BK": depth, "num_warps": warps, "num_stages": stages}


def for_pixels(batch: Batch, pixels: int, channels: int, runs: int | None = None) -> tuple[Any, Tile]:
    """The grid and tile of a kernel that visits `pixels` pixels of each image."""
    across = _dividing(channels, 64, 32, 16, 4)
    down = _PIXEL_TILE // across
    return (cdiv(batch.images * pixels, down), channels // across, runs or batch.runs), {"BP": down, "BC": across}


def for_convolve(patch: Patch, columns: int, dtype: torch.dtype) -> list[Tile]:
    """After the usual tile: a tall one, which reads the weights less often, and a small one, for few runs."""
    if dtype == torch.float32:
        return [_tile(64, 64, 32, 4, 2)]
    across, depth = _dividing(columns, 128, 64), _dividing(patch.row, 64, 32)
    return [_tile(128, across, depth, 4, 3), _tile(256, across, depth, 8, 3), _tile(64, 64, depth, 4, 4)]


def for_correlate(patch: Patch, columns: int, dtype: torch.dtype) -> list[Tile]:
    if dtype == torch.float32:
        return [_tile(32, 64, 64, 4, 2)]
    across, depth = _dividing(columns, 128, 64), 128 if patch.size > 256 else 64
    return [_tile(64, across, depth, 4, 3), _tile(64, across, 256, 8, 3), _tile(64, 64, 64, 4, 4)]


def slices(blocks: int) -> tuple[int, int]:
    """How many slices a weight gradient's sum is split into, so that one run has programs enough, and their blocks."""
    steps = cdiv(blocks, _SLICE_STEP)
    count = min(cdiv(steps, _STEPS_IN_A_SLICE), _MAX_SLICES)
    return count, cdiv(steps, count) * _SLICE_STEP
