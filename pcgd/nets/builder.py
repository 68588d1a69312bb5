"""Builds and initialises the module of a layer list."""

import math

import torch
from torch import nn

from pcgd.errors import require
from pcgd.nets.modules import InnerProduct, MaxPool, WithinChannelLRN
from pcgd.settings import layers
from pcgd.settings.layers import Net, Shape
from pcgd.settings.library import load_choice


def build(
    net: str | Net, image: tuple[int, int, int] = (3, 32, 32), classes: int = 10, seed: int | None = None
) -> nn.Sequential:
    """The net of that name, for (channels, height, width) images, with Caffe's names, shapes and initialisation.

    With a `seed`, the weights are the ones that the experiments' runs of that seed start from.
    """
    if isinstance(net, str):
        net = Net.parse(load_choice("net", net, "net"))
    generator = None if seed is None else torch.Generator().manual_seed(seed)
    shapes = net.shapes(Shape(*image), classes)
    module = nn.Sequential()
    for index, layer in enumerate(net.layers):
        require(not hasattr(module, layer.name), f"net.layers.{index}.name", layer.name, "torch reserves that name")
        child = _module(layer, shapes[index], shapes[index + 1])
        if isinstance(layer, layers.Learned):
            child.to_empty(device="cpu")
            nn.init.normal_(child.get_parameter("weight"), std=layer.std, generator=generator)
            nn.init.zeros_(child.get_parameter("bias"))
        module.add_module(layer.name, child)
    return module


def _module(layer: layers.Layer, source: Shape, result: Shape) -> nn.Module:
    # Made on the meta device, so that torch's own initialisation draws no random numbers.
    match layer:
        case layers.Conv():
            return nn.Conv2d(source.channels, layer.outputs, layer.kernel, layer.stride, layer.pad, device="meta")
        case layers.InnerProduct():
            return InnerProduct(math.prod(source), result.channels, device="meta")
        case layers.Pool(is_max=True):
            return MaxPool(layer.kernel, layer.stride)
        case layers.Pool():
            # With no padding the flag changes nothing, but torch.compile's gradient is wrong without it.
            return nn.AvgPool2d(layer.kernel, layer.stride, ceil_mode=True, count_include_pad=False)
        case layers.WithinChannelLRN():
            return WithinChannelLRN(layer.size, layer.alpha, layer.beta)
        case layers.ReLU():
            return nn.ReLU()
    raise TypeError(f"No module for {layer}")
