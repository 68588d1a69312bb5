"""Builds and initialises a net's module."""

import math
from contextlib import nullcontext

import torch
from torch import nn

from pcgd.errors import require, require_choice
from pcgd.nets.modules import AcrossChannelLRN, InnerProduct, MaxPool, WithinChannelLRN
from pcgd.randomness import Purpose, seeded
from pcgd.settings import layers
from pcgd.settings.layers import Net, OwnNet, Shape, parse_net
from pcgd.settings.library import choices, load


def build(
    net: str | Net | OwnNet, image: tuple[int, int, int] = (3, 32, 32), classes: int = 10, seed: int | None = None
) -> nn.Module:
    """The net of that name, for (channels, height, width) images. A layer list has Caffe's names and shapes.

    With a `seed`, the weights are the ones that the experiments' runs of that seed start from.
    """
    if isinstance(net, str):
        require_choice("net", net, choices("net"))
        net = parse_net(load("config", {"net": net})["net"])
    if isinstance(net, OwnNet):
        return own_module(net, Shape(*image), classes, seed)
    generator = None if seed is None else torch.Generator().manual_seed(seed)
    shapes = net.shapes(Shape(*image), classes)
    module = nn.Sequential()
    for index, layer in enumerate(net.layers):
        require(not hasattr(module, layer.name), f"net.layers.{index}.name", layer.name, "torch reserves that name")
        child = _module(layer, shapes[index], shapes[index + 1])
        if isinstance(layer, layers.Learned):
            child.to_empty(device="cpu")
            _fill(child.get_parameter("weight"), layer, generator)
            nn.init.constant_(child.get_parameter("bias"), layer.bias)
        module.add_module(layer.name, child)
    return module


def own_module(net: OwnNet, image: Shape | None, classes: int | None, seed: int | None) -> nn.Module:
    facts = {"num_classes": classes, "in_channels": image and image.channels, "in_features": image and math.prod(image)}
    asked = {name: value for name, value in facts.items() if net.target.arguments.get(name, 0) is None}
    for name, value in asked.items():
        require(value is not None, f"net.{name}", None, "this data does not tell it, so give a number")
    with nullcontext() if seed is None else seeded(Purpose.WEIGHTS, seed):
        module = net.target.build(**asked)
    require(isinstance(module, nn.Module), "net._target_", net.target.path, "must give a torch.nn.Module")
    return module


def _fill(weight: torch.Tensor, layer: layers.Learned, generator: torch.Generator | None) -> None:
    if layer.std is not None:
        nn.init.normal_(weight, std=layer.std, generator=generator)
    elif layer.filler == "msra":
        nn.init.kaiming_normal_(weight, nonlinearity="relu", generator=generator)
    else:  # Caffe's xavier counts the inputs alone, unlike torch's
        nn.init.kaiming_uniform_(weight, nonlinearity="linear", generator=generator)


def _module(layer: layers.Layer, source: Shape, result: Shape) -> nn.Module:
    # Made on the meta device, so that torch's own initialisation draws no random numbers.
    match layer:
        case layers.Conv():
            return nn.Conv2d(
                source.channels,
                layer.outputs,
                layer.kernel,
                layer.stride,
                layer.pad,
                groups=layer.groups,
                device="meta",
            )
        case layers.InnerProduct():
            return InnerProduct(math.prod(source), result.channels, device="meta")
        case layers.Pool(is_max=True):
            return MaxPool(layer.kernel, layer.stride)
        case layers.Pool():
            # With no padding the flag changes nothing, but torch.compile's gradient is wrong without it.
            return nn.AvgPool2d(layer.kernel, layer.stride, ceil_mode=True, count_include_pad=False)
        case layers.WithinChannelLRN():
            return WithinChannelLRN(layer.size, layer.alpha, layer.beta)
        case layers.AcrossChannelLRN():
            return AcrossChannelLRN(layer.size, layer.alpha, layer.beta, layer.k)
        case layers.Dropout():
            return nn.Dropout(layer.ratio)
        case layers.ReLU():
            return nn.ReLU()
    raise TypeError(f"No module for {layer}")
