"""The Fourier engine."""

from torch import Tensor, nn

from pcgd.engines.fourier.rewriting import rewritten
from pcgd.engines.plain import PlainEngine


class FourierEngine(PlainEngine):
    # Each piece transforms the weights anew, so it pays to be larger. One run of batch 100 still uses two cores.
    trained_pixels, tested_pixels = 50 * 32 * 32, 100 * 32 * 32

    def _module_over(self, row: Tensor, seed: int) -> nn.Module:
        images = self.workload.images
        shapes = self.workload.layout.layer_list.shapes(images.shape, images.classes)
        return rewritten(super()._module_over(row, seed), shapes, self.workload.batch_size / self._batch_pieces)
