"""Caffe's update of a whole group in one Triton kernel, which makes one pass over memory in place of eight."""

from types import FunctionType

import triton
import triton.language as tl
from torch import Tensor

import pcgd.engines.fused.kernels  # noqa: F401  (sets Triton up)
from pcgd.optim.caffe import caffe_rule

_BLOCK = 1024


@triton.jit
def _addcmul(a: tl.tensor, b: tl.tensor, c: tl.tensor) -> tl.tensor:
    return a + b * c


# The library's own rule, with its names bound to Triton's.
_NAMES = {"__name__": __name__, "tl": tl, "Tensor": tl.tensor, "addcmul": _addcmul}
_rule = triton.jit(FunctionType(caffe_rule.__code__, _NAMES))


@triton.jit
def update(
    weights: tl.tensor, gradients: tl.tensor, history: tl.tensor, rates: tl.tensor, multipliers: tl.tensor,
    settings: tl.tensor,
    SIZE: tl.constexpr, BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    run = tl.program_id(1).to(tl.int64)
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    at, exists, own = run * SIZE + i, i < SIZE, settings + 4 * run
    new_weights, new_history = _rule(
        tl.load(weights + at, exists), tl.load(gradients + at, exists), tl.load(history + at, exists),
        tl.load(rates + run) * tl.load(multipliers + i, exists), tl.load(own) * tl.load(multipliers + SIZE + i, exists),
        tl.load(own + 1), tl.load(own + 2), tl.load(own + 3),
    )  # fmt: skip
    tl.store(weights + at, new_weights, exists)
    tl.store(history + at, new_history, exists)


def fused_update(
    weights: Tensor, gradients: Tensor, history: Tensor, rates: Tensor, multipliers: Tensor, settings: Tensor
) -> None:
    runs, size = weights.shape
    update[triton.cdiv(size, _BLOCK), runs](weights, gradients, history, rates, multipliers, settings, size, _BLOCK)
