"""Stand-ins for torch's convolution and average pool, on channels-last tensors of one size."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd import Function

from pcgd.engines.fourier.transforms import Array, Grid, Separable
from pcgd.settings.layers import Shape

_SPECTRA_KEPT = 16  # pieces are taken run by run, so only the latest few runs' are in use


def _array(x: Tensor) -> Array:
    return x.detach().permute(0, 2, 3, 1).contiguous().numpy()


def _tensor(x: Array) -> Tensor:
    return torch.from_numpy(x.transpose(0, 3, 1, 2))


class FourierConv(nn.Module):
    """A convolution of stride 1, as a small matrix product at each frequency. It shares `conv`'s parameters."""

    def __init__(self, conv: nn.Conv2d, source: Shape, result: Shape) -> None:
        super().__init__()
        self.weight, self.bias = conv.weight, conv.get_parameter("bias")
        kernel, pad = conv.kernel_size[0], int(conv.padding[0])
        self.grid = Grid.covering(source.height, source.width, kernel, pad)
        self.inward, self.outward = (self.grid.transform(shape.height, shape.width) for shape in (source, result))
        self.taps = self.grid.taps(kernel, pad)

    def forward(self, x: Tensor) -> Tensor:
        return _Convolve.apply(x, self.weight, self).add_(self.bias[:, None, None])


@lru_cache(_SPECTRA_KEPT)
def spectrum(layer: FourierConv, backward: bool) -> Array:
    """The (frequency, 2 x inputs, 2 x outputs) matrices, or their transposes. Clear the cache when weights change."""
    weight = layer.weight.detach().flatten(2).numpy()
    taps, weight = (layer.taps.swapaxes(0, 1), weight) if backward else (layer.taps, weight.swapaxes(0, 1))
    inputs, outputs, _ = weight.shape
    matrices = np.empty((layer.grid.size, 2, inputs, 2, outputs), np.float32)
    np.matmul(taps[:, None], weight.swapaxes(1, 2).copy()[:, None], out=matrices.transpose(1, 2, 3, 0, 4))
    return matrices.reshape(-1, 2 * inputs, 2 * outputs)


def _by_frequency(spectra: Array, frequencies: int) -> Array:
    return spectra.reshape(len(spectra), frequencies, -1).swapaxes(0, 1)


def _multiply(spectra: Array, matrices: Array) -> Array:
    frequencies, _, columns = matrices.shape
    product = np.empty((len(spectra), frequencies, 2, columns // 2), np.float32)
    np.matmul(_by_frequency(spectra, frequencies), matrices, out=_by_frequency(product, frequencies))
    return product


class _Convolve(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, layer: FourierConv) -> Tensor:
        ctx.layer, ctx.inputs = layer, layer.inward(_array(x))
        return _tensor(layer.outward.adjoint(_multiply(ctx.inputs, spectrum(layer, False))))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor, None]:
        layer, frequencies = ctx.layer, ctx.layer.grid.size
        upstream = layer.outward(_array(gradients[0]))
        matrices = _by_frequency(ctx.inputs, frequencies).swapaxes(1, 2) @ _by_frequency(upstream, frequencies)
        parts = matrices.reshape(frequencies, 2, -1, 2, len(layer.weight)).transpose(1, 2, 3, 0, 4)
        by_tap = (layer.taps.swapaxes(2, 3)[:, None] @ parts).sum((0, 2))  # (input, tap, output)
        weight = torch.from_numpy(by_tap).permute(2, 0, 1).reshape(layer.weight.shape)
        if not ctx.needs_input_grad[0]:
            return None, weight, None
        return _tensor(layer.inward.adjoint(_multiply(upstream, spectrum(layer, True)))), weight, None


class SeparableAverage(nn.Module):
    """Does what `average` does, given that it treats rows and columns apart."""

    def __init__(self, average: nn.Module, source: Shape) -> None:
        super().__init__()

        def response(lines: Tensor) -> Tensor:  # each channel is one line of ones
            return average(lines.double().expand(-1, source.height, source.width)[None])[0]

        rows = response(torch.eye(source.height)[:, :, None])[:, :, 0].T
        columns = response(torch.eye(source.width)[:, None, :])[:, 0, :].T
        self.map = Separable((rows / rows[0].sum()).float().contiguous().numpy(), columns.float().contiguous().numpy())

    def forward(self, x: Tensor) -> Tensor:
        return _Apply.apply(x, self.map)


class _Apply(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, map: Separable) -> Tensor:
        ctx.map = map
        return _tensor(map(_array(x)))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return _tensor(ctx.map.adjoint(_array(gradients[0]))), None
