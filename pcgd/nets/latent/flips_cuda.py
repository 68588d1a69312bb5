"""A sweep's flips under binary visible units, in Triton: one launch, where torch needs ten for each hidden unit."""

import torch
import triton
import triton.language as tl
from torch import Tensor


def binary_flips(weight: Tensor, hidden: Tensor, activations: Tensor, allowances: Tensor) -> Tensor:
    units, visible = weight.shape
    flipped, growth = torch.empty_like(hidden), hidden.new_empty(len(hidden))
    tensors = hidden, activations, allowances, weight, flipped, growth
    sweep[len(hidden),](*tensors, units, visible, triton.next_power_of_2(visible))
    hidden.copy_(flipped)  # in the kernel, one thread could write a state before another has read it
    return growth


@triton.jit
def _softplus(x: tl.tensor) -> tl.tensor:
    return tl.maximum(x, 0.0) + tl.log(1.0 + tl.exp(-tl.abs(x)))


@triton.jit
def sweep(
    hidden: tl.tensor,
    activations: tl.tensor,
    allowances: tl.tensor,
    weight: tl.tensor,
    flipped: tl.tensor,
    growth: tl.tensor,
    UNITS: tl.constexpr,
    VISIBLE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    example = tl.program_id(0).to(tl.int64)
    columns = tl.arange(0, BLOCK)
    inside = columns < VISIBLE
    own = tl.load(activations + example * VISIBLE + columns, inside, 0.0)
    first = _softplus(own)
    present = first
    for unit in range(UNITS):
        place = example * UNITS + unit
        state = tl.load(hidden + place)
        moved = own + (1.0 - 2.0 * state) * tl.load(weight + unit * VISIBLE + columns, inside, 0.0)
        proposed = _softplus(moved)
        flips = tl.sum(proposed - present, 0) < tl.load(allowances + place)
        own = tl.where(flips, moved, own)
        present = tl.where(flips, proposed, present)
        tl.store(flipped + place, tl.where(flips, 1.0 - state, state))
    tl.store(growth + example, tl.sum(present - first, 0))
