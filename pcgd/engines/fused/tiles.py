"""How work is cut into programs. Only the net and the batch decide it, never the number of runs.

In 16 bits a product's pipeline takes at most 96 KB, which fits the least shared memory of any card from sm_80 on.
"""

from typing import Any

import torch
from triton import cdiv

from pcgd.engines.fused.buffers import Batch
from pcgd.engines.fused.planes import Patch

_PIXEL_TILE = 1024  # elements
_STEPS_IN_A_SLICE = 25
_MAX_SLICES = 64


def _dividing(size: int, *choices: int) -> int:
    return next(choice for choice in choices if size % choice == 0)


def for_pixels(batch: Batch, pixels: int, channels: int, runs: int | None = None) -> tuple[Any, dict[str, int]]:
    """The grid and tile of a kernel that visits `pixels` pixels of each image."""
    across = _dividing(channels, 64, 32, 16, 4)
    down = _PIXEL_TILE // across
    return (cdiv(batch.images * pixels, down), channels // across, runs or batch.runs), {"BP": down, "BC": across}


def for_convolve(patch: Patch, columns: int, dtype: torch.dtype) -> dict[str, int]:
    if dtype == torch.float32:
        return {"BM": 64, "BN": 64, "BK": 32, "num_stages": 2}
    return {"BM": 128, "BN": _dividing(columns, 128, 64), "BK": _dividing(patch.row, 64, 32), "num_stages": 3}


def for_correlate(patch: Patch, columns: int, dtype: torch.dtype) -> dict[str, int]:
    if dtype == torch.float32:
        return {"BM": 32, "BN": 64, "BK": 64, "num_stages": 2}
    return {"BM": 64, "BN": _dividing(columns, 128, 64), "BK": 128 if patch.size > 256 else 64, "num_stages": 3}


def slices(blocks: int, tile: dict[str, int]) -> tuple[int, int]:
    """How many slices a weight gradient's sum is split into, so that one run has programs enough, and their steps."""
    steps = cdiv(blocks, tile["BM"])
    count = min(cdiv(steps, _STEPS_IN_A_SLICE), _MAX_SLICES)
    return count, cdiv(steps, count)
