"""The convolutions' weights, laid out as the matrices that the kernels multiply by."""

import torch
from torch import Tensor
from triton import cdiv

from pcgd.engines.base import Workload
from pcgd.engines.fused.kernels.convolution import expand
from pcgd.engines.fused.planes import Patch, stored_channels
from pcgd.engines.fused.stages import Stage

_BLOCK = 2048


class Matrices:
    """`forward[name]` gives a layer's output, and `backward[name]` the gradient of its input."""

    def __init__(self, workload: Workload, stages: list[Stage], weights: Tensor) -> None:
        self._weights = weights
        positions = workload.layout.views(torch.arange(workload.layout.size, dtype=torch.int32))
        taps = [positions[f"{stage.conv.name}.weight"] for stage in stages]
        sources = [_block_matrix(own, first=index == 0) for index, own in enumerate(taps)]
        sources += [_block_matrix(own.flip(2, 3).transpose(0, 1), first=False) for own in taps[1:]]
        self._sources = torch.cat(sources).to(workload.device)
        self._all = weights.new_zeros(len(weights), len(self._sources), dtype=workload.dtype)
        parts, names = self._all.split([len(source) for source in sources], 1), [stage.conv.name for stage in stages]
        self.forward = dict(zip(names, parts[: len(names)], strict=True))
        self.backward = dict(zip(names[1:], parts[len(names) :], strict=True))

    def refresh(self) -> None:
        size, weights = len(self._sources), self._weights
        expand[cdiv(size, _BLOCK), len(weights)](weights, self._sources, self._all, weights.stride(0), size, _BLOCK)


def _block_matrix(taps: Tensor, first: bool) -> Tensor:
    """For each entry, which of `taps` (output, input, row, column) it copies, or -1 for a zero."""
    outputs, inputs, kernel, _ = taps.shape
    channels = stored_channels(inputs, first)
    patch = Patch.of(kernel, channels)
    matrix = taps.new_full((patch.side, patch.row // channels, channels, 2, 2, stored_channels(outputs)), -1)
    for dy in range(2):
        for dx in range(2):
            matrix[dy : dy + kernel, dx : dx + kernel, :inputs, dy, dx, :outputs] = taps.permute(2, 3, 1, 0)
    return matrix.flatten()
