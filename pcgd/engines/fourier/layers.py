"""Stand-ins for torch's layers, on channels-last tensors of one size. They share the parameters of the originals."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd import Function

from pcgd.engines.fourier import kernels
from pcgd.engines.fourier.transforms import Array, Grid, Separable
from pcgd.nets.modules import MaxPool
from pcgd.settings.layers import Shape

_FREQUENCIES_AT_ONCE = 8
_SPARE = 32  # in a row: rows that lie a power of two apart compete for the same places in a cache
_NO_IMAGES, _NO_BIAS = np.empty((0, 0, 0, 0), np.float32), np.empty(0, np.float32)


def _empty(*shape: int) -> Array:
    return torch.empty(shape).numpy()  # unlike NumPy's, it starts on a cache line


def _array(x: Tensor, shape: tuple[int, ...]) -> Array:
    images = x.detach().permute(0, 2, 3, 1).contiguous().numpy()
    assert images.shape[1:] == shape  # the kernels check no bounds
    assert images.dtype == np.float32
    return images


def _tensor(x: Array) -> Tensor:
    return torch.from_numpy(x.transpose(0, 3, 1, 2))


def _last(shape: Shape) -> tuple[int, int, int]:
    return shape.height, shape.width, shape.channels


def _apply(map: Separable, x: Array, output: Array = _NO_IMAGES, bias_gradient: Array = _NO_BIAS) -> Array:
    images, _, width, channels = x.shape
    result = _empty(images, len(map.rows) // map.paired, len(map.columns), channels)
    scratch = _empty(x[0].size), _empty(len(map.rows) * width * channels)
    kernels.rows_then_columns(x, map.rows, map.columns, output, bias_gradient, result, *scratch)
    return result


def _adjoint(map: Separable, y: Array, bias: Array = _NO_BIAS, relu: bool = False) -> Array:
    height, width, channels = map.rows.shape[1], map.columns.shape[1] // map.paired, y.shape[-1]
    result = _empty(len(y), height, width, channels)
    spectra = y.reshape(len(y), -1, len(map.columns), channels)
    kernels.columns_then_rows(spectra, *map.transposed, bias, relu, result, _empty(len(map.rows) * width * channels))
    return result


class FourierConv(nn.Module):
    """A convolution of stride 1, as a small matrix product at each frequency, and an optional ReLU."""

    def __init__(self, conv: nn.Conv2d, relu: bool, source: Shape, result: Shape) -> None:
        super().__init__()
        self.weight, self.bias, self.relu = conv.weight, conv.bias, relu
        self.source, self.result = _last(source), _last(result)
        kernel, pad = conv.kernel_size[0], int(conv.padding[0])
        self.grid = Grid.covering(source.height, source.width, kernel, pad)
        self.inward, self.outward = (self.grid.transform(shape.height, shape.width) for shape in (source, result))
        self.taps, self.taps_backward = self.grid.taps(kernel, pad)

    def forward(self, x: Tensor) -> Tensor:
        return _Convolve.apply(x, self.weight, self.bias, self)

    def by_frequency(self, spectra: Array) -> Array:
        return spectra.reshape(len(spectra), self.grid.size, 2, -1)


def _multiply(spectra: Array, taps: Array, weight: Array) -> Array:
    """`weight` is (tap, input, output)."""
    area, inputs, outputs = weight.shape
    rows, result = _empty(area, inputs * outputs + _SPARE), _empty(*spectra.shape[:3], outputs)
    rows[:, :-_SPARE].reshape(weight.shape, copy=False)[:] = weight
    kernels.multiply(spectra, taps, rows, result, _matrices(inputs * outputs))
    return result


def _matrices(pairs: int) -> Array:
    return _empty(_FREQUENCIES_AT_ONCE, 2, 2 * pairs + _SPARE)


class _Convolve(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, layer: FourierConv) -> Tensor:
        ctx.layer, ctx.weight = layer, weight.detach().flatten(2).numpy()
        ctx.spectra = layer.by_frequency(_apply(layer.inward, _array(x, layer.source)))
        product = _multiply(ctx.spectra, layer.taps, ctx.weight.transpose(2, 1, 0))
        ctx.output = _adjoint(layer.outward, product, bias.detach().numpy(), layer.relu)
        return _tensor(ctx.output)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        layer, (outputs, inputs, taps) = ctx.layer, ctx.weight.shape
        bias, rows = torch.zeros(outputs), torch.zeros(taps, inputs * outputs + _SPARE)
        output = ctx.output if layer.relu else _NO_IMAGES
        upstream = layer.by_frequency(_apply(layer.outward, _array(gradients[0], layer.result), output, bias.numpy()))
        share = torch.zeros_like(rows).numpy()
        kernels.correlate(ctx.spectra, upstream, layer.taps, rows.numpy(), _matrices(inputs * outputs), share)
        weight = rows[:, :-_SPARE].unflatten(1, (inputs, outputs)).permute(2, 1, 0).unflatten(2, layer.weight.shape[2:])
        downstream = None
        if ctx.needs_input_grad[0]:
            product = _multiply(upstream, layer.taps_backward, ctx.weight.transpose(2, 0, 1))
            downstream = _tensor(_adjoint(layer.inward, product))
        return downstream, weight, bias, None


class FirstStage(nn.Module):
    """A convolution of stride 1, a max pool and an optional ReLU, whose input needs no gradient."""

    def __init__(self, conv: nn.Conv2d, pool: MaxPool, relu: bool, shapes: tuple[Shape, Shape, Shape]) -> None:
        super().__init__()
        self.weight, self.bias, self.relu, self.window = conv.weight, conv.bias, relu, (pool.kernel, pool.stride)
        self.source, self.convolved, self.result = map(_last, shapes)
        self.padded = (*(side + 2 * int(conv.padding[0]) for side in self.source[:2]), self.source[2])

    def forward(self, x: Tensor) -> Tensor:
        return _ConvolveAndPool.apply(x, self.weight, self.bias, self, torch.is_grad_enabled())

    def scratch(self) -> tuple[Array, Array]:
        return np.zeros(self.padded, np.float32), _empty(*self.convolved)


class _ConvolveAndPool(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, layer: FirstStage, training: bool) -> Tensor:
        ctx.layer, ctx.x = layer, _array(x, layer.source)
        ctx.output, ctx.winners = (_empty(images, *layer.result) for images in (len(x), len(x) * training))
        taps = weight.detach().permute(2, 3, 1, 0).contiguous().numpy()
        kernels.convolve_and_pool(
            ctx.x, taps, bias.detach().numpy(), layer.relu, *layer.window, ctx.output, ctx.winners, *layer.scratch()
        )
        return _tensor(ctx.output)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        layer, (outputs, inputs, side, _) = ctx.layer, ctx.layer.weight.shape
        weight, bias = torch.zeros(side, side, inputs, outputs), torch.zeros(outputs)
        kernels.unpool_and_correlate(
            ctx.x, _array(gradients[0], layer.result), ctx.output if layer.relu else _NO_IMAGES, ctx.winners,
            weight.numpy(), bias.numpy(),
            *layer.scratch(), _empty(math.prod(layer.result[:2]), outputs), _empty(*weight.shape),
        )  # fmt: skip
        return None, weight.permute(3, 2, 0, 1), bias, None, None


class SeparableAverage(nn.Module):
    def __init__(self, average: nn.Module, source: Shape) -> None:
        super().__init__()
        self.map, self.source = Separable.like(average, source.height, source.width), _last(source)
        self.result = len(self.map.rows), len(self.map.columns), source.channels

    def forward(self, x: Tensor) -> Tensor:
        return _Average.apply(x, self)


class _Average(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, layer: SeparableAverage) -> Tensor:
        ctx.layer = layer
        return _tensor(_apply(layer.map, _array(x, layer.source)))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return _tensor(_adjoint(ctx.layer.map, _array(gradients[0], ctx.layer.result))), None
