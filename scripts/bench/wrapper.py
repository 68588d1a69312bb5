"""What the PCGD class adds to AdamW: step time over whole periods, and memory."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from statistics import median

import torch
from torch import nn
from torch.optim import AdamW, Optimizer
from torchvision.models import resnet18

from pcgd.engines.backend import Backend
from pcgd.errors import require
from pcgd.nets.transformer import Transformer
from pcgd.optim import PCGD
from pcgd.optim.forecast import Forecast
from scripts.bench.turns import ON_GPU, timed

ROUNDS, PERIOD = 9 if ON_GPU else 3, Forecast().predict_every
_NETS: dict[str, Callable[[], nn.Module]] = {
    "ResNet-18": partial(resnet18, num_classes=10),
    "transformer": partial(Transformer, num_classes=65, context=256, width=256, depth=4),
}
_KINDS = {"AdamW": None, "fused AdamW": True}


def _adamw(net: nn.Module, fused: bool | None) -> AdamW:
    parameters = list(deepcopy(net).parameters())
    for weights in parameters:
        weights.grad = torch.randn_like(weights)
    return AdamW(parameters, fused=fused)


def _wrapped(inner: Optimizer) -> PCGD:
    return PCGD(inner, total_steps=1000 * PERIOD)


def _period(optimizer: Optimizer) -> None:
    for _ in range(PERIOD):
        optimizer.step()


def _state_bytes(optimizer: Optimizer) -> int:
    return sum(tensor.nbytes for own in optimizer.state_dict()["state"].values() for tensor in own.values())


def _peak_bytes(make: Callable[[], Optimizer]) -> int:
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    _period(make())
    return torch.cuda.max_memory_allocated() - before


def _measure(net: nn.Module, fused: bool | None) -> str:
    plain, whole, alone = _adamw(net, fused), _wrapped(_adamw(net, fused)), _wrapped(_adamw(net, fused))
    alone.inner.step = lambda: None  # type: ignore[method-assign, assignment]
    rounds = [[timed(partial(_period, own)) for own in (plain, whole, alone)] for _ in range(ROUNDS + 1)][1:]
    apart, together = [c / a for a, _, c in rounds], sorted(b / a - 1 for a, b, _ in rounds)
    weights = sum(own.nbytes for own in net.parameters())
    memory = f"{(_state_bytes(whole) - _state_bytes(plain)) / weights:.2f} kept"
    if ON_GPU:
        more = _peak_bytes(lambda: _wrapped(_adamw(net, fused))) - _peak_bytes(lambda: _adamw(net, fused))
        memory += f", {more / weights:.2f} at the peak"
    step = median(own[0] for own in rounds) / PERIOD
    both = f"{median(together):+.1%} ({together[0]:+.1%} to {together[-1]:+.1%})"
    return f"{weights / 4e6:>10.1f}{step * 1e6:>12,.0f}{median(apart):>12.2%}{both:>30}   {memory}"


def main(overrides: list[str]) -> None:
    require(not overrides, "arguments", overrides, "this part takes none")
    device = "cuda" if ON_GPU else "cpu"
    print(f"{Backend(device, 'torch', 'float32').hardware}, torch {torch.__version__}")
    print(f"What PCGD adds to the optimizer's step, over periods of {PERIOD} steps: medians of {ROUNDS} rounds.")
    print("Apart, it steps around an optimizer that does nothing. End to end, the difference is mostly noise.")
    print(f"{'':<26}{'M weights':>10}{'us a step':>12}{'apart':>12}{'end to end (range)':>30}   copies of the weights")
    for name, make in _NETS.items():
        net = make().to(device)
        for kind, fused in _KINDS.items():
            print(f"{f'{name}, {kind}':<26}{_measure(net, fused)}", flush=True)
