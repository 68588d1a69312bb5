"""The sharp operator: for G = U S V', it is sum(S) * U V' over the nonzero singular values.

Every form works in float64 on the Gram matrix of the shorter side. That is far quicker than an SVD, no float32 value
overflows in it, and neither TF32 nor autocast rounds it.
"""

import math
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

from pcgd.errors import require, require_choice
from pcgd.optim.rule import require_count

FORMS = ("exact", "randomized", "newton_schulz")
_GRAM_RESOLVES = 1e-7  # singular values down to this share of the largest
_LARGEST_ON_HOST = 160
_SPARE_DIRECTIONS, _POWER_STEPS = 10, 2
_TOLERANCE = 0.01  # of Newton-Schulz, for each singular value above its floor
_CUSHION = 0.1  # a step that aimed lower would send the largest singular value almost to 0


@dataclass(frozen=True)
class Sharp:
    """`rank` is for the randomized form. `floor` is for Newton-Schulz: the least singular value that it lifts in full,
    as a share of the Frobenius norm.
    """

    form: str = "exact"
    rank: int = 30
    floor: float = 1e-3

    def __post_init__(self) -> None:
        require_choice("sharp", self.form, FORMS)
        require_count("sharp_rank", self.rank, least=1)
        require(1e-6 <= self.floor < 1, "sharp_floor", self.floor, "must be at least 1e-6 and below 1")

    @property
    def waits_for_device(self) -> bool:
        return self.form != "newton_schulz"

    def __call__(self, matrices: Tensor, seed: int = 0, precision: torch.dtype | None = None) -> Tensor:
        """Of each of (..., rows, columns). A value that is not finite is passed on.

        `precision` is the type in which they were computed, if not their own. What it rounds away counts as zero.
        """
        rows, columns = matrices.shape[-2:]
        if rows > columns:
            return self(matrices.mT, seed, precision).mT
        if matrices.is_mps:  # which has no float64
            return self(matrices.cpu(), seed, precision).to(matrices.device)
        stack = matrices.reshape(-1, rows, columns).to(torch.float64, memory_format=torch.contiguous_format)
        summed = torch.finfo(torch.promote_types(matrices.dtype, torch.float32)).eps * (rows**0.5 + columns**0.5)
        zero = max(torch.finfo(precision or matrices.dtype).eps, summed)
        if matrices.dtype == torch.float64:
            scale = stack.abs().amax((1, 2), keepdim=True).clamp(min=torch.finfo(stack.dtype).tiny)
            return (self._of(stack / scale, zero, seed) * scale).reshape(matrices.shape)
        return self._of(stack, zero, seed).to(matrices.dtype).reshape(matrices.shape)

    def _of(self, stack: Tensor, zero: float, seed: int) -> Tensor:
        if self.form == "newton_schulz":
            return _newton_schulz(stack, self.floor)
        if self.form == "exact":
            return _exact(stack, zero, stack.shape[1])
        if self.rank + _SPARE_DIRECTIONS >= stack.shape[1]:
            return _exact(stack, zero, self.rank)
        basis = _leading_range(stack, self.rank + _SPARE_DIRECTIONS, seed)
        return basis @ _exact(basis.mT @ stack, zero, self.rank)


def _exact(stack: Tensor, zero: float, rank: int) -> Tensor:
    """Over the `rank` largest singular values, where they are above `zero` times the largest."""
    if zero < _GRAM_RESOLVES:
        left, values, right = torch.linalg.svd(stack.nan_to_num(0, 0, 0), full_matrices=False)
        kept = (values > zero * values[:, :1])[:, None, :rank]
        return _total(values[:, None, :rank] * kept) * left[..., :rank] * kept @ right[:, :rank]
    # For one small matrix, the number of calls matters as much as the arithmetic.
    gram = torch.bmm(stack, stack.mT).nan_to_num_(0, 0, 0)
    squares, left = torch.linalg.eigh(_where_quickest(gram))
    if left.device != gram.device:
        squares, left = squares.to(gram.device), left.to(gram.device)
    if rank < stack.shape[1]:
        squares, left = squares[:, -rank:], left[..., -rank:]
    values = squares.unsqueeze(1).relu().sqrt_()
    dropped = values <= values[..., -1:] * zero
    gains = (_total(values.masked_fill_(dropped, 0)) / values).masked_fill_(dropped, 0)
    return torch.bmm(torch.bmm(left * gains, left.mT), stack)


def _where_quickest(stack: Tensor) -> Tensor:
    """A GPU may take milliseconds to decompose each small matrix, and the host must wait for it in any case."""
    return stack.cpu() if stack.shape[2] <= _LARGEST_ON_HOST else stack


def _total(values: Tensor) -> Tensor:
    """A GPU's `sum` may add in an order that depends on a row's address, and so on its place in the stack."""
    return torch.bmm(values, values.new_ones(values.shape[0], values.shape[-1], 1))


def _leading_range(stack: Tensor, width: int, seed: int) -> Tensor:
    """Subspace iteration from a Gaussian sketch. All matrices get the same one, and torch's generators are spared."""
    generator = torch.Generator().manual_seed(seed)
    basis = torch.randn(stack.shape[1], width, generator=generator, dtype=stack.dtype, device="cpu").to(stack.device)
    basis = basis.expand(len(stack), -1, -1)
    for _ in range(_POWER_STEPS):
        basis = torch.linalg.qr(_where_quickest(stack @ (stack.mT @ basis))).Q.to(stack.device)
    return basis


def _newton_schulz(stack: Tensor, floor: float) -> Tensor:
    """The coupled iteration, in which `root` tends to the Gram matrix's square root and `inverse` to its inverse."""
    root = stack @ stack.mT
    root = root / _trace(root).clamp_(min=torch.finfo(root.dtype).tiny)
    inverse = identity = torch.eye(root.shape[1], dtype=root.dtype, device=root.device).expand_as(root)
    for linear, cubic in _cubics(floor):
        factor = torch.baddbmm(identity, inverse, root, beta=linear, alpha=cubic)
        root, inverse = torch.bmm(root, factor), torch.bmm(factor, inverse)
    return (_trace(root) * inverse) @ stack


def _trace(squares: Tensor) -> Tensor:
    return squares.diagonal(dim1=1, dim2=2).sum(1)[:, None, None]


@cache
def _cubics(floor: float) -> list[tuple[float, float]]:
    """Each maps a singular value x to linear * x + cubic * x^3, stretched so that [floor, 1] closes in on 1 soonest."""
    cubics = []
    while floor < 1 - _TOLERANCE:
        aim = max(floor, _CUSHION)
        stretch = math.sqrt(3 / (1 + aim + aim**2))
        cubics.append((linear := 1.5 * stretch, cubic := -0.5 * stretch**3))
        floor = linear * floor + cubic * floor**3
    return cubics
