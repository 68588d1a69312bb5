"""The Fourier engine, and which layers it replaces."""

import math

from torch import Tensor, nn

from pcgd.data.images import Split
from pcgd.engines.fourier.layers import FourierConv, SeparableAverage, spectrum
from pcgd.engines.fourier.transforms import Grid
from pcgd.engines.plain import PlainEngine
from pcgd.nets.modules import WithinChannelLRN
from pcgd.settings.layers import Shape

# Chosen by counting, never by timing, so that a run's numbers are the same at every start.
_WORTHWHILE_SHARE = 0.4  # of the direct form's multiplications: torch does each of its own faster
_LARGEST_SPECTRUM = 2**23  # elements
_LONGEST_AVERAGED_SIDE = 64  # a dense matrix costs more per pixel the longer the side


class FourierEngine(PlainEngine):
    cpu_pixels = 50 * 32 * 32  # a piece reads every spectrum once, so it pays to be larger

    def backward(self, source: Split, picks: Tensor) -> None:
        spectrum.cache_clear()
        super().backward(source, picks)

    def logits(self, pixels: Tensor) -> Tensor:
        spectrum.cache_clear()
        return super().logits(pixels)

    def _module_over(self, row: Tensor, seed: int) -> nn.Module:
        module, images = super()._module_over(row, seed), self.workload.images
        shapes = self.workload.layout.layer_list.shapes(images.shape, images.classes)
        piece = self.workload.batch_size / self._batch_pieces
        for (name, layer), source, result in zip(list(module.named_children()), shapes, shapes[1:], strict=False):
            small = max(source.height, source.width) <= _LONGEST_AVERAGED_SIDE
            match layer:
                case nn.Conv2d(stride=(1, 1)) if _worthwhile(layer, source, result, piece):
                    module.add_module(name, FourierConv(layer, source, result))
                case nn.AvgPool2d() if small:
                    module.add_module(name, SeparableAverage(layer, source))
                case WithinChannelLRN() if small:
                    layer.average = SeparableAverage(layer.average, source)
        return module


def _worthwhile(conv: nn.Conv2d, source: Shape, result: Shape, images: float) -> bool:
    grid = Grid.covering(source.height, source.width, conv.kernel_size[0], int(conv.padding[0]))
    product = 4 * grid.size * source.channels * result.channels
    if product > _LARGEST_SPECTRUM:
        return False
    transforms = sum(grid.transform(s.height, s.width).multiplications * s.channels for s in (source, result))
    # A piece also transforms the weights and their gradient, which its three passes share.
    weights = product * math.prod(conv.kernel_size) * 2 / 3 / images
    return product + transforms + weights < _WORTHWHILE_SHARE * conv.weight.numel() * result.height * result.width
