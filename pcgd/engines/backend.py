"""Chooses the device, the engine and the precision, and says why."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Self

import torch
from torch import Tensor

from pcgd.engines.base import Engine, Workload
from pcgd.engines.compiled import CompiledEngine
from pcgd.engines.fused.stages import Unsupported, split_net
from pcgd.engines.modules import ModuleEngine, needs_modules
from pcgd.engines.plain import PlainEngine
from pcgd.engines.repeatable import cores
from pcgd.errors import InvalidValue, require
from pcgd.settings.layers import Conv, Net
from pcgd.settings.schema import Experiment
from pcgd.split.limits import split_obstacle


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

    def start(self, workload: Workload, weights: Tensor, seeds: Sequence[int]) -> Engine:
        if self.engine == "fused":
            from pcgd.engines.fused.engine import FusedEngine  # imports Triton, which most systems lack

            return FusedEngine(workload, weights, seeds)
        if self.engine == "fourier":
            from pcgd.engines.fourier.engine import FourierEngine  # imports Numba, which GPU images may lack

            return FourierEngine(workload, weights, seeds)
        plain = ModuleEngine if needs_modules(workload) or self.engine == "split" else PlainEngine
        return (CompiledEngine if self.engine == "compiled" else plain)(workload, weights, seeds)


def choose(experiment: Experiment) -> tuple[Backend, str]:
    """The backend and the reason for its engine. It needs no data, so an impossible request fails early."""
    options = experiment.options
    device = _device(options.device)

    def backend(engine: str) -> Backend:
        return Backend(device, engine, options.precision or ("float16" if engine == "fused" else "float32"))

    if options.engine != "auto":
        if obstacle := _obstacle(backend(options.engine), experiment):
            raise InvalidValue("engine", options.engine, obstacle)
        return backend(options.engine), "as asked"
    fastest = backend("fourier" if device == "cpu" else "fused")
    if obstacle := _obstacle(fastest, experiment):
        return backend("torch"), obstacle
    if fastest.engine == "fused" and fastest.precision == "float32":
        return backend("torch"), "the fused engine gains nothing in float32"
    return fastest, "the fastest for this device and net"


def _device(asked: str) -> str:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if asked == "auto":
        return next(device for device, available in present.items() if available)
    require(present[asked], "device", asked, "torch finds no such device here")
    return asked


def _obstacle(backend: Backend, experiment: Experiment) -> str | None:
    net = experiment.net
    if backend.engine == "torch":
        return None
    if not isinstance(net, Net) or experiment.task.has_own_loss or experiment.dataset.targets:
        return f"the {backend.engine} engine is for lists of layers that classify images"
    if backend.engine == "split":
        return split_obstacle(backend.device, experiment)
    if net.has_dropout:
        return f"the {backend.engine} engine has no dropout"
    if backend.engine == "fourier" and (backend.device, backend.precision) != ("cpu", "float32"):
        return "the fourier engine is for float32 on a CPU"
    if backend.engine == "fourier" and find_spec("numba") is None:
        return "the fourier engine needs Numba, which is not installed"
    if backend.engine == "compiled" and backend.device != "cuda":
        return "the compiled engine needs a CUDA device"
    return _fused_obstacle(backend.device, net) if backend.engine == "fused" else None


def _fused_obstacle(device: str, net: Net) -> str | None:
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
    if any(isinstance(layer, Conv) and layer.groups > 1 for layer in net.layers):
        return "the fused engine has no grouped convolutions"
    try:
        split_net(net)
    except Unsupported as error:
        return f"the fused engine does not cover this net: {error}"
    return None
