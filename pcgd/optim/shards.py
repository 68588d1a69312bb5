"""Rules work on real tensors in this process's memory. These are a script's parameters in that form."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from pcgd.optim.rule import Tensors, Track


def local(tensor: Any) -> Tensor:
    """A view, under `no_grad`. A DTensor is told by its method, since importing its class takes a second."""
    own = tensor.to_local() if hasattr(tensor, "to_local") else tensor
    return torch.view_as_real(own) if own.is_complex() else own


class ShardedTrack(Track):
    def __init__(
        self, kept: Mapping[Tensor, Mapping[str, Tensor]], names: Sequence[str], numbers: dict[str, float]
    ) -> None:
        self.parameters: Tensors = list(kept)
        buffers = {name: [local(own[name]) for own in kept.values()] for name in names}
        super().__init__(list(map(local, kept)), buffers, numbers)
        self.is_view = any(own is not whole for own, whole in zip(self.weights, kept, strict=True))

    def whole(self, index: int, sums: Tensor) -> Tensor:
        parameter: Any = self.parameters[index]
        for axis, placement in enumerate(getattr(parameter, "placements", ())):
            if not placement.is_replicate():
                torch.distributed.all_reduce(sums, group=parameter.device_mesh.get_group(axis))
        return sums
