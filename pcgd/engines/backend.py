"""Chooses the device, the engine and the precision, and says why."""

import os
import sys
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Self

import torch
from torch import Tensor

from pcgd.engines.base import Engine, Workload
from pcgd.engines.fused.stages import Unsupported, split_net
from pcgd.engines.plain import PlainEngine
from pcgd.engines.repeatable import cores
from pcgd.errors import InvalidValue, require
from pcgd.settings.layers import Net
from pcgd.settings.schema import Options


@dataclass(frozen=True)
class Backend:
    device: str
    engine: str
    precision: str

    @property
    def dtype(self) -> torch.dtype:
        return {"float32": torch.float32, "float16": torch.float16, "bfloat16": torch.bfloat16}[self.precision]

    @property
    def hardware(self) -> str:
        if self.device == "cuda":
            return torch.cuda.get_device_name()
        processor = torch.cpu.get_capabilities()["cpu_name"]
        return f"{processor} GPU" if self.device == "mps" else f"{processor} CPU, {cores()} core{'s' * (cores() > 1)}"

    def plain(self, precision: str | None = None) -> Self:
        return replace(self, engine="torch", precision=precision or "float32")

    def start(self, workload: Workload, weights: Tensor) -> Engine:
        if self.engine == "torch":
            return PlainEngine(workload, weights)
        from pcgd.engines.fused.engine import FusedEngine  # imports Triton, which most systems lack

        return FusedEngine(workload, weights)


def choose(options: Options, net: Net) -> tuple[Backend, str]:
    """The backend and the reason for its engine. It needs no data, so an impossible request fails early."""
    fused = Backend(_device(options.device), "fused", options.precision or "float16")
    plain = fused.plain(options.precision)
    if options.engine == "torch":
        return plain, "as asked"
    obstacle = _obstacle(fused.device, net)
    if options.engine == "fused":
        if obstacle:
            raise InvalidValue("engine", "fused", obstacle)
        return fused, "as asked"
    if obstacle:
        return plain, obstacle
    if fused.device != "cuda":
        return plain, "Triton's interpreter is only for debugging"
    if fused.precision == "float32":
        return plain, "the fused engine gains nothing in float32"
    return fused, "it covers this card and this net"


def _device(asked: str) -> str:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if asked == "auto":
        return next(device for device, available in present.items() if available)
    require(present[asked], "device", asked, "torch finds no such device here")
    return asked


def _obstacle(device: str, net: Net) -> str | None:
    interpreted = device == "cpu" and os.environ.get("TRITON_INTERPRET") == "1"
    if not interpreted:
        if device != "cuda" or torch.version.hip:
            return "the fused engine needs an NVIDIA GPU"
        if sys.platform != "linux":
            return "the fused engine needs Linux"
        if (capability := torch.cuda.get_device_capability()) < (8, 0):
            return "the fused engine needs sm_80 or later, and this card is sm_{}{}".format(*capability)
    if find_spec("triton") is None:
        return "the fused engine needs Triton, which is not installed"
    try:
        split_net(net)
    except Unsupported as error:
        return f"the fused engine does not cover this net: {error}"
    return None
