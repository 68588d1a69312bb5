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

from pcgd.nets.latent.posterior import Flips

type _Floats = NDArray[np.float32]
_kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})


def binary_flips(weight: Tensor) -> Flips:
    factors = torch.stack([weight, -weight], 1).exp_().numpy()  # for a unit that is off, and one that is on

    def flips(hidden: Tensor, activations: Tensor, allowances: Tensor) -> Tensor:
        on, off = activations.sigmoid(), activations.neg_().sigmoid_()  # 1 - on would round to 0
        return torch.from_numpy(_sweep(hidden.numpy(), on.numpy(), off.numpy(), factors, allowances.numpy()))

    return flips


@_kernel
def _sweep(hidden: _Floats, on: _Floats, off: _Floats, factors: _Floats, allowances: _Floats) -> _Floats:
    growth = np.zeros(len(hidden), np.float32)
    for example in range(len(hidden)):
        p, q = on[example], off[example]
        for unit in range(len(factors)):
            factor = factors[unit, int(hidden[example, unit] > 0)]
            change = _log_product(p, q, factor)
            if change < allowances[example, unit]:
                hidden[example, unit] = 1 - hidden[example, unit]
                growth[example] += change
                for i in range(len(p)):
                    share = np.float32(1) / (q[i] + p[i] * factor[i])
                    p[i] *= factor[i] * share
                    q[i] *= share
    return growth


@_kernel
def _log_product(p: _Floats, q: _Floats, factor: _Floats) -> float:
    product = np.float32(1)
    for i in range(len(p)):
        product *= q[i] + p[i] * factor[i]
    if 1e-30 < product < 1e30:
        return math.log(product)
    wide = 1.0
    for i in range(len(p)):
        wide *= q[i] + p[i] * factor[i]
    if 1e-280 < wide < 1e280:
        return math.log(wide)
    return np.log(q + p * factor).sum()
