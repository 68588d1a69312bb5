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


class WithinChannelLRN(nn.Module):
    """x / (1 + alpha * mean(x^2)) ^ beta, with the mean over a zero-padded square of the same channel."""

    def __init__(self, size: int, alpha: float, beta: float) -> None:
        super().__init__()
        self.size, self.alpha, self.beta = size, alpha, beta
        self.average: nn.Module = nn.Sequential(nn.ZeroPad2d(size // 2), nn.AvgPool2d(size, stride=1))

    def forward(self, x: Tensor) -> Tensor:
        wide = x.to(torch.promote_types(x.dtype, torch.float32))  # squares overflow float16 from 256 on
        return (wide * (1 + self.alpha * self.average(wide.square())).pow(-self.beta)).to(x.dtype)

    def extra_repr(self) -> str:
        return f"size={self.size}, alpha={self.alpha}, beta={self.beta}"
