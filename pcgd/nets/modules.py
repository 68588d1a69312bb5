"""The Caffe layers that torch has no exact twin of."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class InnerProduct(nn.Linear):
    """Flattens its input in Caffe's order: channel, row, column."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.flatten(1))


class MaxPool(nn.Module):
    """Max pooling that rounds its output size up."""

    def __init__(self, kernel: int, stride: int) -> None:
        super().__init__()
        self.kernel, self.stride = kernel, stride

    def forward(self, x: Tensor) -> Tensor:
        if x.requires_grad or not x.is_cpu or torch.compiler.is_compiling():
            return F.max_pool2d(x, self.kernel, self.stride, ceil_mode=True)
        # max_pool2d always finds the winners' indices too, which on a CPU triples its time.
        for dim in (2, 3):
            lines = x.movedim(dim, 0)
            count = -((self.kernel - len(lines)) // self.stride) + 1
            pooled, *taps = (lines[offset :: self.stride][:count] for offset in range(self.kernel))
            pooled = torch.maximum(pooled, taps.pop(0)) if taps and len(taps[0]) == count else pooled.clone()
            for tap in taps:
                torch.maximum(pooled[: len(tap)], tap, out=pooled[: len(tap)])
            x = pooled.movedim(0, dim)
        return x

    def extra_repr(self) -> str:
        return f"kernel={self.kernel}, stride={self.stride}"


class _LRN(nn.Module):
    """x / (k + alpha * mean(x^2)) ^ beta, with the mean over `size` zero-padded neighbours."""

    average: nn.Module

    def __init__(self, size: int, alpha: float, beta: float, k: float = 1) -> None:
        super().__init__()
        self.size, self.alpha, self.beta, self.k = size, alpha, beta, k

    def forward(self, x: Tensor) -> Tensor:
        wide = x.to(torch.promote_types(x.dtype, torch.float32))  # squares overflow float16 from 256 on
        return (wide * (self.k + self.alpha * self.average(wide.square())).pow(-self.beta)).to(x.dtype)

    def extra_repr(self) -> str:
        return f"size={self.size}, alpha={self.alpha}, beta={self.beta}, k={self.k}"


class WithinChannelLRN(_LRN):
    """The neighbours are a square of the same channel."""

    def __init__(self, size: int, alpha: float, beta: float) -> None:
        super().__init__(size, alpha, beta)
        self.average = nn.Sequential(nn.ZeroPad2d(size // 2), nn.AvgPool2d(size, stride=1))


class AcrossChannelLRN(_LRN):
    """As torch's `LocalResponseNorm`, whose three-dimensional pool has no repeatable gradient on CUDA."""

    def __init__(self, size: int, alpha: float, beta: float, k: float) -> None:
        super().__init__(size, alpha, beta, k)
        self.average = _ChannelAverage(size)


class _ChannelAverage(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size

    def forward(self, x: Tensor) -> Tensor:
        padded = F.pad(x.movedim(1, -1), [self.size // 2] * 2)
        first, *others = (padded.narrow(-1, start, x.shape[1]) for start in range(self.size))
        return (sum(others, first) / self.size).movedim(-1, 1)
