"""A whole net's forward and backward pass over one batch, in buffers that never move."""

from itertools import pairwise

from torch import Tensor
from triton import next_power_of_2

from pcgd.engines.fused import tiles
from pcgd.engines.fused.buffers import Activation, Batch
from pcgd.engines.fused.conv_stage import ConvStage
from pcgd.engines.fused.dense_layer import DenseLayer
from pcgd.engines.fused.kernels.dense import cross_entropy
from pcgd.engines.fused.kernels.pixels import gather
from pcgd.engines.fused.matrices import Matrices
from pcgd.engines.fused.planes import Plane
from pcgd.engines.fused.stages import split_net

_LOSS_TILE = 2048  # elements


class Passes:
    """In training each run has its own images. In testing all runs read one copy."""

    def __init__(self, batch: Batch, matrices: Matrices) -> None:
        self._batch = batch
        stages, head = split_net(batch.workload.layout.layer_list)
        shape = batch.workload.images.shape
        plane = Plane.channels_last(shape, stages[0].conv.pad, first=True)
        self._input = batch.activation(plane, runs=batch.runs if batch.training else 1)
        source = self._input if batch.training else Activation(_shared(self._input.data, batch.runs), plane)
        self._stages: list[ConvStage] = []
        for stage, following in zip(stages, [*stages[1:], None], strict=True):
            downstream = self._stages[-1].upstream if self._stages and batch.training else None
            self._stages.append(ConvStage(batch, stage, following, source, downstream, shape, matrices))
            source, shape = self._stages[-1].result, self._stages[-1].shape
        self._head: list[DenseLayer] = []
        for layer in head:
            self._head.append(DenseLayer(batch, layer, self._head[-1].result if self._head else source.data))

    def forward(self, pixels: Tensor, picks: Tensor) -> Tensor:
        """The (run, image, class) logits, valid until the next call."""
        batch, (data, plane) = self._batch, self._input
        grid, tile = tiles.for_pixels(batch, plane.height * plane.width, plane.channels, runs=len(data))
        mean, scale = batch.workload.images.mean, batch.workload.images.scale
        gather[grid](pixels, mean, scale, picks, data, batch.images, pixels.shape[3], plane, **tile)
        batch.lanes.join()  # the matrices are laid out meanwhile
        for stage in self._stages:
            stage.forward()
        for layer in self._head:
            layer.forward()
        return self._head[-1].result.unflatten(1, (batch.images, -1))

    def backward(self, labels: Tensor, picks: Tensor, losses: Tensor) -> None:
        batch, last = self._batch, self._head[-1]
        across = next_power_of_2(last.outputs)
        cross_entropy[(batch.runs,)](
            last.result, labels, picks, last.upstream, losses, batch.scales,
            batch.images, last.outputs, max(1, _LOSS_TILE // across), across,
        )  # fmt: skip
        for layer, before in pairwise(reversed(self._head)):
            layer.backward(before.upstream, before.relu)
        self._head[0].backward(self._stages[-1].upstream.data, after_relu=False, scales=batch.scales)
        for stage in reversed(self._stages):
            stage.backward()
        batch.lanes.join()


def _shared(data: Tensor, runs: int) -> Tensor:
    # Unlike `expand`, this gives one run a stride of 0 too, and so the same compiled kernel.
    return data.as_strided((runs, data.shape[1]), (0, 1))
