"""The plain engine: torch's own layers, on any device."""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pcgd.engines.base import Engine, Workload
from pcgd.engines.repeatable import across_cores

_CPU_PIXELS = 25 * 32 * 32  # a piece of a batch whose activations stay in a core's cache
_DEVICE_TEST_PIXELS = 2000 * 32 * 32
_FLOAT16_LOSS_SCALE = 1024.0


class PlainEngine(Engine):
    """On a CPU each batch is cut into pieces, and the pieces of all runs are shared among the cores."""

    def __init__(self, workload: Workload, weights: Tensor) -> None:
        super().__init__(workload, weights)
        self._modules = [self._module_over(row) for row in weights]
        self._parameters = [list(module.parameters()) for module in self._modules]
        self._gradient_views = [list(workload.layout.views(row).values()) for row in self.gradients]
        self._loss_scale = _FLOAT16_LOSS_SCALE if workload.dtype == torch.float16 else 1.0
        area = workload.images.shape.height * workload.images.shape.width
        self._test_piece = max(1, (_CPU_PIXELS if weights.is_cpu else _DEVICE_TEST_PIXELS) // area)
        self._batch_pieces = -(-workload.batch_size // self._test_piece) if weights.is_cpu else 1
        self._map = across_cores if weights.is_cpu else map

    def backward(self, picks: Tensor) -> None:
        tasks = [(run, piece) for run, batch in enumerate(picks) for piece in batch.tensor_split(self._batch_pieces)]
        self.gradients.zero_()
        self.losses.zero_()
        for (run, _), (loss, gradients) in zip(tasks, self._map(self._differentiate, tasks), strict=True):
            self.losses[run].add_(loss)
            torch._foreach_add_(self._gradient_views[run], gradients, alpha=1 / self._loss_scale)

    def logits(self, pixels: Tensor) -> Tensor:
        tasks = itertools.product(range(len(self.weights)), pixels.split(self._test_piece))
        return torch.cat(list(self._map(self._predict, tasks))).unflatten(0, (len(self.weights), -1))

    def _module_over(self, row: Tensor) -> nn.Module:
        module = self.workload.layout.module(0)
        module.load_state_dict(self.workload.layout.views(row), assign=True)
        return module

    def _differentiate(self, task: tuple[int, Tensor]) -> tuple[Tensor, tuple[Tensor, ...]]:
        run, picks = task
        pixels, labels = (tensor.index_select(0, picks) for tensor in self.workload.images.train)
        with torch.enable_grad():
            loss = F.cross_entropy(self._forward(run, pixels), labels, reduction="sum") / self.workload.batch_size
            return loss.detach(), torch.autograd.grad(loss * self._loss_scale, self._parameters[run])

    @torch.no_grad()
    def _predict(self, task: tuple[int, Tensor]) -> Tensor:
        return self._forward(*task)

    def _forward(self, run: int, pixels: Tensor) -> Tensor:
        centred = (pixels - self.workload.images.mean).permute(0, 3, 1, 2)  # channels-last in memory
        if self.workload.dtype == torch.float32:
            return self._modules[run](centred)
        with torch.autocast(pixels.device.type, self.workload.dtype, cache_enabled=False):
            return self._modules[run](centred).float()
