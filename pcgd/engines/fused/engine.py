"""The fused engine."""

from collections.abc import Sequence

import torch
from torch import Tensor
from triton import cdiv

from pcgd.data.images import Split
from pcgd.engines.base import SMALLEST_TEST_PASS, Engine, Workload
from pcgd.engines.fused.buffers import Batch
from pcgd.engines.fused.matrices import Matrices
from pcgd.engines.fused.passes import Passes
from pcgd.engines.fused.planes import round_up
from pcgd.engines.fused.stages import split_net
from pcgd.engines.streams import Lanes

_TEST_PIXELS = 20_480 * 32 * 32  # in one pass, over all runs: under 1 GB for the quick net
_LANES = 4  # for the weights' gradients, which nothing else in a backward pass waits for
_SIZE_STEP = 16  # Triton compiles one kernel for all multiples of 16


class FusedEngine(Engine):
    def __init__(self, workload: Workload, weights: Tensor, seeds: Sequence[int]) -> None:
        super().__init__(workload, weights, seeds)
        self._matrices = Matrices(workload, split_net(workload.layout.layer_list)[0], weights)
        scales = torch.ones_like(self.losses)
        self._lanes = Lanes(weights.device, _LANES)
        batch = Batch(workload, workload.batch_size, weights, self.gradients, scales, self._lanes)
        self._training = Passes(batch, self._matrices)
        self._testing: dict[int, Passes] = {}

    def backward(self, source: Split, picks: Tensor) -> None:
        pixels, labels = source
        picks = picks.contiguous()
        self._lanes.aside(self._matrices.refresh)
        self._training.forward(pixels, picks)
        self._training.backward(labels, picks, self.losses)

    def logits(self, pixels: Tensor) -> Tensor:
        count, height, width, _ = pixels.shape
        passes = cdiv(len(self.weights) * count * height * width, _TEST_PIXELS)
        # Passes start at multiples of the tallest tile, so an image has the same place in its tile in any group.
        images = min(round_up(cdiv(count, passes), SMALLEST_TEST_PASS), round_up(count, _SIZE_STEP))
        if images not in self._testing:
            self._testing[images] = Passes(Batch(self.workload, images, self.weights), self._matrices)
        picks = torch.arange(round_up(count, images), device=pixels.device).clamp_(max=count - 1)
        pixels = pixels.contiguous()
        self._matrices.refresh()
        pieces = [self._testing[images].forward(pixels, own).clone() for own in picks.split(images)]
        return torch.cat(pieces, 1)[:, :count]
