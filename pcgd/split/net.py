"""One device's half of a net, after Krizhevsky's "One weird trick" (2014)."""

from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.func import functional_call

from pcgd.nets.layout import Layout
from pcgd.nets.modules import InnerProduct
from pcgd.settings import layers

DEVICES = 2


class HalfNet(nn.Sequential):
    """It takes the whole batch, and gives the whole net's outputs, so both devices compute the same loss.

    Up to the first inner product or dropout, it has all the weights and half of the images. From there on it has all
    the images, and half of each inner product's outputs.
    """

    def __init__(self, whole: nn.Module, rank: int) -> None:
        super().__init__()
        self._rank, self._outputs = rank, dict[str, int]()
        for name, layer in whole.named_children():
            if isinstance(layer, InnerProduct):
                self._outputs[name] = layer.out_features
                for kind, tensor in list(layer.named_parameters()):
                    setattr(layer, kind, nn.Parameter(half(tensor.detach(), rank).clone()))
            self.add_module(name, layer)
        self._border = next(index for index, own in enumerate(self) if isinstance(own, InnerProduct | nn.Dropout))

    def forward(self, input: Tensor) -> Tensor:
        children, x = list(self.named_children()), half(input, self._rank)
        for _, layer in children[: self._border]:
            x = functional_call(layer, {name: _Shared.apply(own) for name, own in layer.named_parameters()}, x)
        x = _Joined.apply(x, 0, len(input), self._rank)
        for name, layer in children[self._border :]:
            if isinstance(layer, InnerProduct):
                x = _Joined.apply(layer(_Shared.apply(x)), 1, self._outputs[name], self._rank)
            elif isinstance(layer, nn.Dropout):
                mask = layer(torch.ones_like(x)).contiguous()
                dist.broadcast(mask, 0)  # unlike cards draw unlike numbers from one seed
                x = x * mask
            else:
                x = layer(x)
        return x


class HalfLayout(Layout):
    def __init__(self, whole: Layout, rank: int) -> None:
        self._whole, self._rank = whole, rank
        self._split = {layer.name for layer in whole.layer_list.layers if isinstance(layer, layers.InnerProduct)}
        super().__init__(whole.net, whole.image, whole.classes)

    def module(self, seed: int) -> nn.Module:
        return HalfNet(super().module(seed), self._rank)

    def cut(self, whole: Tensor) -> Tensor:
        row = whole.new_zeros(self.size)
        torch._foreach_copy_(list(self.views(row).values()), self._places(whole))
        return row

    def paste(self, row: Tensor, whole: Tensor) -> None:
        torch._foreach_copy_(self._places(whole), list(self.views(row).values()))

    def _places(self, whole: Tensor) -> list[Tensor]:
        views = self._whole.views(whole).items()
        return [half(view, self._rank) if name.partition(".")[0] in self._split else view for name, view in views]


def half(tensor: Tensor, rank: int, axis: int = 0) -> Tensor:
    return tensor.tensor_split(DEVICES, axis)[rank]


class _Shared(torch.autograd.Function):
    """A tensor that both devices have, and from which each computes its own half: their gradients add up."""

    @staticmethod
    def forward(context: Any, tensor: Tensor) -> Tensor:
        return tensor.view_as(tensor)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        total = gradient.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total)
        return total


class _Joined(torch.autograd.Function):
    """Both devices' halves, side by side on an axis of that length."""

    @staticmethod
    def forward(context: Any, own: Tensor, axis: int, length: int, rank: int) -> Tensor:
        context.place = rank, axis
        whole = own.new_zeros(*own.shape[:axis], length, *own.shape[axis + 1 :])
        half(whole, rank, axis).copy_(own)
        dist.all_reduce(whole)  # Gloo's all_gather takes no unequal halves
        return whole

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        return half(gradient, *context.place), None, None, None
