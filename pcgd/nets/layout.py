"""Where each tensor of a net lives in a run's flat row of weights."""

import hashlib
import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from pcgd.errors import UserError, require
from pcgd.nets.builder import build, own_module
from pcgd.nets.weights import serialised
from pcgd.settings.layers import Learned, Net, OwnNet, Shape

# Every tensor of every row starts on a whole vector, so vectorised kernels round a run
# the same way wherever it sits in its group.
_ALIGNMENT = 64


def trained_parameters(module: nn.Module) -> dict[str, nn.Parameter]:
    return {name: tensor for name, tensor in module.named_parameters() if tensor.requires_grad}


class Layout:
    """Only trained tensors are in the row. `image` and `classes` are None for data that does not tell them."""

    def __init__(self, net: Net | OwnNet, image: Shape | None, classes: int | None) -> None:
        self.net, self.image, self.classes = net, image, classes
        trained = trained_parameters(self.module(0))
        require(bool(trained), "net", net.name, "it has no parameters to train")
        for name, tensor in trained.items():
            require(not is_lazy(tensor), "net", net.name, f"{name} is lazy: give its layer a size")
            require(tensor.dtype == torch.float32, "net", net.name, f"{name} is {tensor.dtype}, and must be float32")
        self.shapes = {name: tuple(tensor.shape) for name, tensor in trained.items()}
        self.offsets: dict[str, int] = {}
        self.size = 0
        for name, shape in self.shapes.items():
            self.offsets[name] = self.size
            self.size += -(-math.prod(shape) // _ALIGNMENT) * _ALIGNMENT

    @property
    def layer_list(self) -> Net:
        assert isinstance(self.net, Net)
        return self.net

    def module(self, seed: int) -> nn.Module:
        if isinstance(self.net, OwnNet):
            return own_module(self.net, self.image, self.classes, seed)
        if self.image is None or self.classes is None:
            raise UserError("A list of layers needs a Dataset of (channels, height, width) images that has `classes`")
        return build(self.net, self.image, self.classes, seed)

    def views(self, rows: Tensor) -> dict[str, Tensor]:
        """The tensors in Caffe's shapes, behind whatever leading dimensions `rows` has."""
        return {
            name: rows.narrow(-1, self.offsets[name], math.prod(shape)).view(rows.shape[:-1] + shape)
            for name, shape in self.shapes.items()
        }

    @torch.no_grad()
    def row(self, tensors: Mapping[str, Tensor]) -> Tensor:
        row = torch.zeros(self.size)
        for name, view in self.views(row).items():
            view.copy_(tensors[name])
        return row

    def initial(self, seed: int) -> Tensor:
        return self.row(trained_parameters(self.module(seed)))

    def loaded_tensors(self) -> str:
        """A digest of what no seed changes, such as pretrained weights from a file."""
        first, second = (self.module(seed).state_dict() for seed in (0, 1))
        same = {name: own for name, own in first.items() if torch.is_tensor(own) and torch.equal(own, second[name])}
        return hashlib.sha256(serialised(same)).hexdigest()

    def multipliers(self, key: str) -> Tensor:
        """A row of each weight's `lr_mult` or `decay_mult`."""
        if isinstance(self.net, OwnNet):
            return torch.ones(self.size)
        return self.row(
            {
                f"{layer.name}.{kind}": torch.tensor(multiplier)
                for layer in self.net.layers
                if isinstance(layer, Learned)
                for kind, multiplier in zip(("weight", "bias"), getattr(layer, key), strict=True)
            }
        )
