"""Launches the kernels of one stage: convolution, ReLU, pool and LRN."""

from functools import partial

import torch
from triton import cdiv

from pcgd.engines.fused import tiles
from pcgd.engines.fused.buffers import Activation, Batch
from pcgd.engines.fused.dense_layer import sum_into
from pcgd.engines.fused.kernels import convolution, pixels, pooling
from pcgd.engines.fused.matrices import Matrices
from pcgd.engines.fused.planes import Patch, Plane, Pooling, Strips
from pcgd.engines.fused.stages import Stage
from pcgd.engines.fused.tiles import Tile
from pcgd.engines.fused.tuning import Tuned
from pcgd.settings.layers import Shape

_FOLD_BLOCK = 256


class ConvStage:
    """`result` is its output, ready for `following`.

    In training, `upstream` receives that output's gradient, and the stage fills `downstream` with its input's.
    """

    def __init__(
        self,
        batch: Batch,
        stage: Stage,
        following: Stage | None,
        source: Activation,
        downstream: Activation | None,
        shape: Shape,
        matrices: Matrices,
    ) -> None:
        self._batch, self._stage, self._source, self._matrices = batch, stage, source, matrices
        self._inputs, dtype = shape.channels, batch.workload.dtype
        convolved = stage.conv.output(shape, 0)
        self.shape = stage.pool.output(convolved, 0)
        self._pool = Pooling(stage.pool.kernel, stage.pool.is_max, stage.relu)
        self._inner = Plane.channels_last(self.shape)
        self._blocks = Plane.channels_last(Shape(convolved.channels, cdiv(shape.height, 2), cdiv(shape.width, 2)))
        self._patch, columns = Patch.of(stage.conv.kernel, source.plane.channels), 4 * self._blocks.channels
        if following:
            self.result = batch.activation(Plane.channels_last(self.shape, following.conv.pad))
        else:
            self.result = batch.activation(Plane.caffe(self.shape), torch.float32)
        self._pooled = batch.activation(self._inner) if stage.lrn else self.result
        self._choices = batch.activation(self._blocks, torch.int8).data if batch.training else None
        self._bases = batch.activation(self._inner, torch.float32).data if batch.training and stage.lrn else None
        self._pooled_pixels = tiles.for_pixels(batch, self.shape.height * self.shape.width, self._inner.channels)

        kernel, work = (dtype, batch.training, source.plane, self._pooled.plane, self._pool), batch.runs * batch.images
        written = [self._pooled.data] + ([] if self._choices is None else [self._choices])
        self._forward = Tuned(("forward", kernel), work, tiles.for_convolve(self._patch, columns, dtype), written)
        if not batch.training:
            return

        self.upstream = (
            batch.activation(self._inner) if following else batch.activation(self.result.plane, torch.float32)
        )
        self._pooled_gradient = batch.activation(self._inner) if stage.lrn else self.upstream
        self._convolved_gradient = batch.activation(Plane.channels_last(convolved, stage.conv.pad))
        self._block_pixels = tiles.for_pixels(batch, source.plane.blocks, self._blocks.channels)
        self._bias_parts = batch.zeros(self._block_pixels[0][0] * self._blocks.channels)
        self._slices, self._span = tiles.slices(batch.images * source.plane.blocks)
        self._weight_parts = batch.zeros(self._slices * self._patch.size * columns)
        candidates = tiles.for_correlate(self._patch, columns, dtype)
        self._weights = Tuned(("weights", kernel, batch.images), work, candidates, [self._weight_parts])
        self._downstream, self._back_patch = downstream, Patch.of(stage.conv.kernel, self._blocks.channels)
        if downstream is not None:
            candidates = tiles.for_convolve(self._back_patch, 4 * downstream.plane.channels, dtype)
            self._backward = Tuned(("backward", kernel), work, candidates, [downstream.data])

    def forward(self) -> None:
        self._forward(self._convolve_and_pool)
        if lrn := self._stage.lrn:
            grid, tile = self._pooled_pixels
            pixels.normalise[grid](
                self._pooled.data, self.result.data, self._bases, self._batch.images,
                self._pooled.plane, self.result.plane, lrn.size, lrn.alpha, lrn.beta, **tile,
            )  # fmt: skip

    def backward(self) -> None:
        batch, pooled, convolved = self._batch, self._pooled_gradient, self._convolved_gradient
        if lrn := self._stage.lrn:
            grid, tile = self._pooled_pixels
            pixels.unnormalise[grid](
                self.upstream.data, self._pooled.data, self._bases, pooled.data, batch.images,
                self.upstream.plane, self._inner, lrn.size, lrn.alpha, lrn.beta, **tile,
            )  # fmt: skip
        grid, tile = self._block_pixels
        pooling.unpool[grid](
            pooled.data, self._choices, convolved.data, self._bias_parts, batch.images,
            pooled.plane, self._blocks, convolved.plane, self._pool, **tile,
        )  # fmt: skip
        batch.lanes.aside(self._bias_gradient)
        batch.lanes.aside(self._weight_gradient)
        if self._downstream is not None:
            self._backward(partial(self._input_gradient, self._downstream))

    def _convolve_and_pool(self, tile: Tile) -> None:
        batch, conv, source, blocks = self._batch, self._stage.conv, self._source, self._blocks
        matrix, strips = self._matrices.forward[conv.name], Strips.of(blocks, self._pool, tile["BM"])
        rows = cdiv(batch.images * strips.count * blocks.height * strips.width, strips.step)
        convolution.convolve_and_pool[rows * (4 * blocks.channels // tile["BN"]), batch.runs](
            source.data, matrix, batch.weight(f"{conv.name}.bias"), self._pooled.data, self._choices, batch.images,
            self._patch.size, source.data.stride(0), matrix.stride(0), batch.weights.stride(0),
            source.plane, self._pooled.plane, blocks, self._patch, conv.outputs, self._pool, strips, **tile,
        )  # fmt: skip

    def _input_gradient(self, result: Activation, tile: Tile) -> None:
        batch, source, matrix = self._batch, self._convolved_gradient, self._matrices.backward[self._stage.conv.name]
        blocks = batch.images * source.plane.blocks
        convolution.convolve[cdiv(blocks, tile["BM"]) * (4 * result.plane.channels // tile["BN"]), batch.runs](
            source.data, matrix, result.data, blocks, self._back_patch.size,
            source.data.stride(0), matrix.stride(0), result.data.stride(0),
            source.plane, result.plane, self._back_patch, **tile,
        )  # fmt: skip

    def _bias_gradient(self) -> None:
        batch, conv, (grid, _) = self._batch, self._stage.conv, self._block_pixels
        sum_into(batch.gradient(f"{conv.name}.bias"), self._bias_parts, grid[0], conv.outputs, batch.scales)

    def _weight_gradient(self) -> None:
        batch, conv = self._batch, self._stage.conv
        self._weights(self._correlate)
        gradient = batch.gradient(f"{conv.name}.weight")
        convolution.fold[cdiv(conv.outputs * self._inputs * conv.kernel**2, _FOLD_BLOCK), batch.runs](
            self._weight_parts, batch.scales, gradient, gradient.stride(0), self._source.plane,
            self._convolved_gradient.plane, self._patch, self._slices, self._inputs, conv.outputs, _FOLD_BLOCK,
        )  # fmt: skip

    def _correlate(self, tile: Tile) -> None:
        batch, source, upstream = self._batch, self._source, self._convolved_gradient
        programs = cdiv(self._patch.size, tile["BK"]) * (4 * upstream.plane.channels // tile["BN"])
        convolution.correlate[programs, self._slices, batch.runs](
            source.data, upstream.data, self._weight_parts, source.data.stride(0), upstream.data.stride(0),
            source.plane, upstream.plane, self._patch, batch.images * source.plane.blocks, self._span, **tile,
        )  # fmt: skip
