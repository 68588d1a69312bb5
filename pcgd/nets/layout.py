"""Where each tensor of a net lives in a run's flat row of weights."""

import math

import torch
from torch import Tensor

from pcgd.nets.builder import build
from pcgd.settings.layers import Learned, Net, Shape

# Every tensor of every row starts on a whole vector, so vectorised kernels round a run
# the same way wherever it sits in its group.
_ALIGNMENT = 64


class Layout:
    def __init__(self, net: Net, image: Shape, classes: int) -> None:
        self.net, self.image, self.classes = net, image, classes
        self.shapes = {name: tuple(tensor.shape) for name, tensor in self.module(0).named_parameters()}
        self.offsets: dict[str, int] = {}
        self.size = 0
        for name, shape in self.shapes.items():
            self.offsets[name] = self.size
            self.size += -(-math.prod(shape) // _ALIGNMENT) * _ALIGNMENT

    def module(self, seed: int) -> torch.nn.Sequential:
        return build(self.net, self.image, self.classes, seed)

    def views(self, rows: Tensor) -> dict[str, Tensor]:
        """The tensors in Caffe's shapes, behind whatever leading dimensions `rows` has."""
        return {
            name: rows.narrow(-1, self.offsets[name], math.prod(shape)).unflatten(-1, shape)
            for name, shape in self.shapes.items()
        }

    def row(self, tensors: dict[str, Tensor]) -> Tensor:
        row = torch.zeros(self.size)
        for name, view in self.views(row).items():
            view.copy_(tensors[name])
        return row

    def initial(self, seed: int) -> Tensor:
        return self.row(self.module(seed).state_dict())

    def multipliers(self, key: str) -> Tensor:
        """A row of each weight's `lr_mult` or `decay_mult`."""
        return self.row(
            {
                f"{layer.name}.{kind}": torch.tensor(multiplier)
                for layer in self.net.layers
                if isinstance(layer, Learned)
                for kind, multiplier in zip(("weight", "bias"), getattr(layer, key), strict=True)
            }
        )
