"""A sweep's flips under binary visible units, in Numba.

With p = sigmoid(a), softplus(a + w) - softplus(a) = log(1 - p + p e^w). So a unit costs a product over the visible
layer and one logarithm, where torch takes an exponential and a logarithm for every visible unit.
"""

import math

import numpy as np
import torch
from numba import njit
from numpy.typing import NDArray
from torch import Tensor

type _Floats = NDArray[np.float32]
# Activations count as at most this large, which keeps p in float32's range. A term is then wrong by e^-20 at most,
# unless its weight is huge. Adaptive methods make a few of those, and their terms come from the activations themselves.
_LARGEST_ACTIVATION, _HUGE_WEIGHT = 60, 40
_LARGEST_GENTLE_ROW = 600  # of a unit's absolute weights: beyond it, part of a product may leave float32 and return
_SQUARINGS = 6
_TAYLOR = tuple(np.float32(1 / math.factorial(power)) for power in reversed(range(10)))
_kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})


class BinaryFlips:
    def __init__(self, weight: Tensor) -> None:
        self._moves = torch.stack([weight, -weight], 1)  # for a unit that is off, and one that is on
        huge = weight.abs() > _HUGE_WEIGHT
        self._factors, self._has_huge = self._moves.masked_fill(huge[:, None], 0).exp(), huge.any(1)
        self._gentle = weight.abs().sum(1) < _LARGEST_GENTLE_ROW

    def __call__(self, hidden: Tensor, activations: Tensor, allowances: Tensor) -> Tensor:
        tensors = hidden, activations, allowances, self._moves, self._factors, self._gentle, self._has_huge
        return torch.from_numpy(_sweep(*(tensor.numpy() for tensor in tensors)))


@_kernel
def _sweep(
    hidden: _Floats,
    activations: _Floats,
    allowances: _Floats,
    moves: _Floats,
    factors: _Floats,
    gentle: NDArray[np.bool],
    has_huge: NDArray[np.bool],
) -> _Floats:
    growth = np.zeros(len(hidden), np.float32)
    on, off = np.empty_like(activations[0]), np.empty_like(activations[0])  # 1 - on would round to 0
    for example in range(len(hidden)):
        own = activations[example]
        _fill_probabilities(own, on, off)
        for unit in range(len(moves)):
            state = int(hidden[example, unit] > 0)
            change = _log_product(on, off, factors[unit, state], gentle[unit])
            if has_huge[unit]:
                change += _huge_terms(own, moves[unit, state])
            if change < allowances[example, unit]:
                hidden[example, unit] = 1 - state
                growth[example] += change
                if _move(own, on, off, moves[unit, state], factors[unit, state]) or has_huge[unit]:
                    _fill_probabilities(own, on, off)
    return growth


@_kernel
def _huge_terms(activations: _Floats, move: _Floats) -> float:
    total = 0.0
    for i in range(len(move)):
        if abs(move[i]) > _HUGE_WEIGHT:
            total += np.logaddexp(0.0, activations[i] + move[i]) - np.logaddexp(0.0, activations[i])
    return total


@_kernel
def _move(activations: _Floats, on: _Floats, off: _Floats, move: _Floats, factor: _Floats) -> bool:
    """Returns whether an activation is or was too large for the probabilities to follow it."""
    too_large = np.float32(0)
    for i in range(len(activations)):
        before, after = activations[i], activations[i] + move[i]
        too_large += np.float32(max(abs(before), abs(after)) > np.float32(_LARGEST_ACTIVATION))
        odds = on[i] * factor[i]
        share = np.float32(1) / (off[i] + odds)
        activations[i], on[i], off[i] = after, odds * share, off[i] * share
    return bool(too_large)


@_kernel
def _fill_probabilities(activations: _Floats, on: _Floats, off: _Floats) -> None:
    """Numba's exp takes one number at a time, and this polynomial a vector."""
    for i in range(len(activations)):
        small = min(abs(activations[i]), np.float32(_LARGEST_ACTIVATION)) * np.float32(2.0**-_SQUARINGS)
        odds = np.float32(0)
        for power in range(len(_TAYLOR)):
            odds = odds * small + _TAYLOR[power]
        for _ in range(_SQUARINGS):
            odds *= odds
        unlikely = np.float32(1) / (np.float32(1) + odds)
        likely = np.float32(1) - unlikely
        on[i] = likely if activations[i] > 0 else unlikely
        off[i] = unlikely if activations[i] > 0 else likely


@_kernel
def _log_product(on: _Floats, off: _Floats, factor: _Floats, gentle: bool) -> float:
    """In the quickest way that does not overflow."""
    product = np.float32(1)
    for i in range(len(on)):
        product *= off[i] + on[i] * factor[i]
    if gentle and 1e-30 < product < 1e30:
        return math.log(product)
    wide = 1.0
    for i in range(len(on)):
        wide *= off[i] + on[i] * factor[i]
    if 1e-280 < wide < 1e280:
        return math.log(wide)
    return np.log(off + on * factor).sum()
