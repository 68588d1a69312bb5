"""What a module needs and does, found by one trial pass."""

import itertools
import random
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import nn

from pcgd.engines.repeatable import deterministic_algorithms, on_every_core
from pcgd.errors import UserError


@dataclass(frozen=True)
class Habits:
    channels_last: bool = True  # `view` fails on such activations
    deterministic: bool = True  # torch has a repeatable form of each of its operations on this device
    replayable: bool = False  # it leaves the host out of its pass, so a CUDA graph can hold it
    draws_on_device: bool = False

    def heeded(self, device: torch.device) -> AbstractContextManager[None]:
        if device.type == "cuda":
            return deterministic_algorithms(self.deterministic)
        return on_every_core() if device.type == "cpu" else nullcontext()


def find_habits(
    build: Callable[[], nn.Module], one_pass: Callable[[nn.Module, Habits], object], device: torch.device
) -> Habits:
    """`one_pass` gets a module of its own. If no way of running it works, the plainest way's error is raised."""
    *ways, plainest = (Habits(last, strict) for strict, last in itertools.product((True, False), repeat=2))
    for habits in ways:
        with suppress(UserError):
            return _observe(build().to(device), one_pass, habits, device)
    return _observe(build().to(device), one_pass, plainest, device)


def _observe(
    module: nn.Module, one_pass: Callable[[nn.Module, Habits], object], habits: Habits, device: torch.device
) -> Habits:
    one_pass(module, habits)  # loads kernels, and lets the module fill its caches
    before, draws = _host_state(module), _device_draws(device)
    try:
        with _no_waiting(device):
            one_pass(module, habits)
    except UserError:
        return habits
    return replace(habits, replayable=_host_state(module) == before, draws_on_device=_device_draws(device) != draws)


@contextmanager
def _no_waiting(device: torch.device) -> Iterator[None]:
    with ExitStack() as stack:
        if device.type == "cuda":
            torch.cuda.set_sync_debug_mode("error")
            stack.callback(torch.cuda.set_sync_debug_mode, "default")
        yield


def _device_draws(device: torch.device) -> list[int]:
    return torch.cuda.get_rng_state().tolist() if device.type == "cuda" else []


def _host_state(module: nn.Module) -> list[Any]:
    """A graph would freeze all of this: Python's numbers, the tensors' places and the host's generators."""
    attributes = [
        value.data_ptr() if torch.is_tensor(value) else value
        for child in module.modules()
        for value in (*vars(child).values(), *child.buffers(recurse=False))
        if isinstance(value, int | float | torch.Tensor)
    ]
    _, numpy_keys, numpy_position, *_ = np.random.get_state()
    return [attributes, random.getstate(), bytes(numpy_keys), numpy_position, torch.get_rng_state().tolist()]
