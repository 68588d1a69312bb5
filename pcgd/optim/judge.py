"""The passes of a guarded prediction, in a script."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

import torch
from torch import Tensor, nn

from pcgd.errors import require
from pcgd.optim.rule import Landing, Tensors, lowest


@dataclass(frozen=True)
class Judge:
    """Tells a guard how good the weights are: `loss(model, batch)`, over the first few of `batches`.

    Each prediction iterates `batches` afresh, so give it a shuffling loader of its own over the training data. The
    model's buffers and torch's random numbers are left as they were. Under `torch.distributed` the losses are added up
    over `process_group`, by default every process, so that all choose alike.
    """

    model: nn.Module
    batches: Iterable[Any]
    loss: Callable[[Any, Any], Tensor]
    process_group: Any = None

    def choose(self, weights: Tensors, landings: Sequence[Landing], count: int, step: int) -> Landing | None:
        """None stands for no jump."""
        with own_random_numbers(weights):
            torch.default_generator.manual_seed(step)  # other batches each time, and the same after a restart
            batches = list(islice(self.batches, count))
        require(bool(batches), "judge.batches", self.batches, "must give at least one batch")
        present = [tensor.clone() for tensor in weights]
        losses = [self._losses(weights, batches)]
        try:
            for landing in landings:
                torch._foreach_copy_(weights, landing())
                losses.append(self._losses(weights, batches))
        finally:
            torch._foreach_copy_(weights, present)
        totals = torch.stack(losses)
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            totals = totals.sum(1, keepdim=True)  # a process may have had fewer batches
            torch.distributed.all_reduce(totals, group=self.process_group)
        return [None, *landings][lowest(totals.tolist())]

    def _losses(self, weights: Tensors, batches: Sequence[Any]) -> Tensor:
        kept = {name: buffer.clone() for name, buffer in self.model.named_buffers()}
        try:
            with own_random_numbers(weights):  # every candidate meets the same dropout
                return torch.stack([self.loss(self.model, batch).float().mean() for batch in batches])
        finally:
            for name, value in kept.items():
                if (buffer := self.model.get_buffer(name)).shape == value.shape:  # else it is a cache that has grown
                    buffer.copy_(value)
            # Autocast keeps its casts of the weights, and FSDP2 the gathered ones until a backward pass.
            torch.clear_autocast_cache()
            for module in self.model.modules():
                getattr(module, "reshard", lambda: None)()


@contextmanager
def own_random_numbers(tensors: Tensors) -> Iterator[None]:
    """Afterwards the generators of the CPU and of these tensors' devices are as before."""
    with ExitStack() as stack:
        stack.callback(torch.set_rng_state, torch.get_rng_state())
        for device in {tensor.device for tensor in tensors if not tensor.is_cpu}:
            module = torch.get_device_module(device)
            stack.callback(module.set_rng_state, module.get_rng_state(device), device)
        yield
