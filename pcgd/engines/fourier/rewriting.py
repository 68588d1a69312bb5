"""Rewrites a layer list's module in cheaper forms, over the same parameters."""

import math
from collections import deque
from collections.abc import Sequence

from torch import nn

from pcgd.engines.fourier.layers import FirstStage, FourierConv, SeparableAverage
from pcgd.engines.fourier.transforms import Grid
from pcgd.nets.modules import MaxPool, WithinChannelLRN
from pcgd.settings.layers import Shape

# Forms are chosen by counting, never by timing, so that a run's numbers are the same at every start.
_WORTHWHILE_SHARE = 0.6  # of the direct form's multiplications: torch does each of its own faster
_MOST_CHANNEL_PAIRS = 2**14  # beyond this a few frequencies' matrices leave the cache
_WIDEST_VECTOR = 32
_LONGEST_AVERAGED_SIDE = 64  # a dense matrix costs more per pixel the longer the side


def rewritten(module: nn.Module, shapes: Sequence[Shape], piece: float) -> nn.Module:
    """`shapes` holds each layer's input, and then the output. `piece` is the number of images in a pass."""
    pending, layers = deque(zip(module.children(), shapes, shapes[1:], strict=False)), list[nn.Module]()

    def take_relu() -> bool:
        return bool(pending and isinstance(pending[0][0], nn.ReLU) and pending.popleft())

    while pending:
        layer, source, result = pending.popleft()
        small = max(source.height, source.width) <= _LONGEST_AVERAGED_SIDE
        following = next((own for own, _, _ in pending if not isinstance(own, nn.ReLU)), None)
        indexable = result.height * result.width <= 2**24  # the winners' pixels are kept as float32
        match layer:
            case nn.Conv2d(stride=(1, 1), groups=1) if _worthwhile(layer, source, result, piece):
                layer = FourierConv(layer, take_relu(), source, result)
            case nn.Conv2d(stride=(1, 1), groups=1) if not layers and isinstance(following, MaxPool) and indexable:
                relu = False
                while take_relu():  # a maximum and a ReLU commute
                    relu = True
                pooled = pending.popleft()[2]
                layer = FirstStage(layer, following, take_relu() or relu, (source, result, pooled))
            case nn.AvgPool2d() if small:
                layer = SeparableAverage(layer, source)
            case WithinChannelLRN() if small:
                layer.average = SeparableAverage(layer.average, source)
        layers.append(layer)
    return nn.Sequential(*layers)


def _worthwhile(conv: nn.Conv2d, source: Shape, result: Shape, images: float) -> bool:
    grid = Grid.covering(source.height, source.width, conv.kernel_size[0], int(conv.padding[0]))
    pairs, area = source.channels * result.channels, math.prod(conv.kernel_size)
    if pairs > _MOST_CHANNEL_PAIRS:
        return False
    transforms = sum(grid.transform(*shape[1:]).multiplications * _padded(shape.channels) for shape in (source, result))
    product = 4 * grid.size * source.channels * _padded(result.channels) * (1 + area / images)  # with the weights' own
    return product + transforms < _WORTHWHILE_SHARE * pairs * area * result.height * result.width


def _padded(channels: int) -> int:
    return -(-channels // _WIDEST_VECTOR) * _WIDEST_VECTOR
