"""Launches the kernels of one stage: convolution, ReLU, pool and LRN."""

import torch
from torch import Tensor
from triton import cdiv

from pcgd.engines.fused import tiles
from pcgd.engines.fused.buffers import Activation, Batch
from pcgd.engines.fused.dense_layer import sum_into
from pcgd.engines.fused.kernels import convolution, pixels
from pcgd.engines.fused.matrices import Matrices
from pcgd.engines.fused.planes import Patch, Plane
from pcgd.engines.fused.stages import Stage
from pcgd.settings.layers import Shape

_FOLD_BLOCK = 256


class ConvStage:
    """`result` is its output, ready for `following`. In training, `upstream` receives that output's gradient."""

    def __init__(
        self, batch: Batch, stage: Stage, following: Stage | None, source: Activation, shape: Shape, matrices: Matrices
    ) -> None:
        self._batch, self._stage, self._source, self._matrices = batch, stage, source, matrices
        self._inputs = shape.channels
        convolved = stage.conv.output(shape, 0)
        self.shape = stage.pool.output(convolved, 0)
        self._inner = Plane.channels_last(self.shape)
        self._convolved = batch.activation(Plane.channels_last(convolved))
        if following:
            self.result = batch.activation(Plane.channels_last(self.shape, following.conv.pad))
        else:
            self.result = batch.activation(Plane.caffe(self.shape), torch.float32)
        self._pooled = batch.activation(self._inner) if stage.lrn else self.result
        self._winners = batch.activation(self._inner, torch.int8).data if batch.training and stage.pool.is_max else None
        self._bases = batch.activation(self._inner, torch.float32).data if batch.training and stage.lrn else None
        self._pooled_pixels = tiles.for_pixels(batch, self.shape.height * self.shape.width, self._inner.channels)
        if not batch.training:
            return

        self.upstream = (
            batch.activation(self._inner) if following else batch.activation(self.result.plane, torch.float32)
        )
        self._pooled_gradient = batch.activation(self._inner) if stage.lrn else self.upstream
        self._convolved_gradient = batch.activation(Plane.channels_last(convolved, stage.conv.pad))
        plane = self._convolved.plane
        self._block_pixels = tiles.for_pixels(batch, plane.blocks, plane.channels)
        self._bias_parts = batch.zeros(self._block_pixels[0][0] * plane.channels)
        self._patch = Patch.of(stage.conv.kernel, source.plane.channels)
        self._tile = tiles.for_correlate(self._patch, 4 * plane.channels, batch.workload.dtype)
        self._slices, self._steps = tiles.slices(batch.images * plane.blocks, self._tile)
        self._weight_parts = batch.zeros(self._slices * self._patch.size * 4 * plane.channels)

    def forward(self) -> None:
        stage, images, (grid, tile) = self._stage, self._batch.images, self._pooled_pixels
        convolved, pooled = self._convolved, self._pooled
        bias = self._batch.weight(f"{stage.conv.name}.bias")
        self._convolve(self._source, self._matrices.forward[stage.conv.name], bias, convolved, stage.relu)
        pixels.pool[grid](
            convolved.data, pooled.data, self._winners, images,
            convolved.plane, pooled.plane, self._inner, stage.pool.kernel, stage.pool.is_max, stage.relu, **tile,
        )  # fmt: skip
        if lrn := stage.lrn:
            pixels.normalise[grid](
                pooled.data, self.result.data, self._bases, images,
                pooled.plane, self.result.plane, lrn.size, lrn.alpha, lrn.beta, **tile,
            )  # fmt: skip

    def backward(self, downstream: Activation | None) -> None:
        """Fill this stage's gradients, and `downstream` with the gradient of its input."""
        batch, stage, name = self._batch, self._stage, self._stage.conv.name
        pooled, convolved = self._pooled_gradient, self._convolved_gradient
        if lrn := stage.lrn:
            grid, tile = self._pooled_pixels
            pixels.unnormalise[grid](
                self.upstream.data, self._pooled.data, self._bases, pooled.data, batch.images,
                self.upstream.plane, self._inner, lrn.size, lrn.alpha, lrn.beta, **tile,
            )  # fmt: skip
        grid, tile = self._block_pixels
        pixels.unpool[grid](
            pooled.data, self._convolved.data, self._winners, convolved.data, self._bias_parts, batch.images,
            pooled.plane, self._convolved.plane, self._inner, convolved.plane, stage.pool.kernel, stage.relu, **tile,
        )  # fmt: skip
        sum_into(batch.gradient(f"{name}.bias"), self._bias_parts, grid[0], stage.conv.outputs, batch.scales)
        self._weight_gradient()
        if downstream is not None:
            self._convolve(convolved, self._matrices.backward[name], None, downstream, relu=False)

    def _convolve(
        self, source: Activation, matrix: Tensor, bias: Tensor | None, result: Activation, relu: bool
    ) -> None:
        batch, conv = self._batch, self._stage.conv
        patch, columns = Patch.of(conv.kernel, source.plane.channels), 4 * result.plane.channels
        blocks, tile = batch.images * source.plane.blocks, tiles.for_convolve(patch, columns, batch.workload.dtype)
        convolution.convolve[cdiv(blocks, tile["BM"]) * (columns // tile["BN"]), batch.runs](
            source.data, matrix, bias, result.data, blocks,
            source.data.stride(0), matrix.stride(0), batch.weights.stride(0), result.data.stride(0),
            source.plane, result.plane, patch, conv.outputs, relu, **tile,
        )  # fmt: skip

    def _weight_gradient(self) -> None:
        batch, conv, tile = self._batch, self._stage.conv, self._tile
        source, upstream = self._source, self._convolved_gradient
        programs = cdiv(self._patch.size, tile["BK"]) * (4 * upstream.plane.channels // tile["BN"])
        convolution.correlate[programs, self._slices, batch.runs](
            source.data, upstream.data, self._weight_parts, source.data.stride(0), upstream.data.stride(0),
            source.plane, upstream.plane, self._patch, batch.images * source.plane.blocks, self._steps, **tile,
        )  # fmt: skip
        gradient = batch.gradient(f"{conv.name}.weight")
        convolution.fold[cdiv(conv.outputs * self._inputs * conv.kernel**2, _FOLD_BLOCK), batch.runs](
            self._weight_parts, batch.scales, gradient, gradient.stride(0),
            source.plane, upstream.plane, self._patch, self._slices, self._inputs, conv.outputs, _FOLD_BLOCK,
        )  # fmt: skip
