"""The memory that one pass over a batch works in."""

from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from pcgd.engines.base import Workload
from pcgd.engines.fused.planes import Plane
from pcgd.engines.streams import Lanes

_MAX_ELEMENTS = 2**31 - 2**20  # the kernels address one run's buffer with 32 bits, and may point a tile past its end


class Activation(NamedTuple):
    data: Tensor  # (run, element)
    plane: Plane


@dataclass(frozen=True)
class Batch:
    """`images` images for each run. `gradients` and `scales` are None where there is no backward pass."""

    workload: Workload
    images: int
    weights: Tensor
    gradients: Tensor | None = None
    scales: Tensor | None = None
    lanes: Lanes = field(default_factory=Lanes)

    @property
    def runs(self) -> int:
        return len(self.weights)

    @property
    def training(self) -> bool:
        return self.gradients is not None

    def zeros(self, size: int, dtype: torch.dtype = torch.float32, runs: int | None = None) -> Tensor:
        if size > _MAX_ELEMENTS:
            raise OverflowError(f"a batch needs a buffer of {size:,} elements, more than the kernels can address")
        return torch.zeros(runs or self.runs, size, dtype=dtype, device=self.workload.device)

    def activation(self, plane: Plane, dtype: torch.dtype | None = None, runs: int | None = None) -> Activation:
        return Activation(self.zeros(self.images * plane.image, dtype or self.workload.dtype, runs), plane)

    def weight(self, name: str) -> Tensor:
        """A pointer, with its stride between runs, to where the tensor starts."""
        return self.weights[:, self.workload.layout.offsets[name] :]

    def gradient(self, name: str) -> Tensor:
        assert self.gradients is not None
        return self.gradients[:, self.workload.layout.offsets[name] :]
