"""The plain engine: torch's own layers, on any device."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pcgd.data.images import Split
from pcgd.engines.base import Engine, Workload
from pcgd.engines.repeatable import across_cores
from pcgd.engines.streams import Lanes
from pcgd.nets.layout import trained_parameters

_DEVICE_TEST_PIXELS = 2000 * 32 * 32
_FLOAT16_LOSS_SCALE = 1024.0
_LANES = 16
type _Result = tuple[Tensor, tuple[Tensor, ...]]


class PlainEngine(Engine):
    """On a CPU each batch is cut into pieces, which the cores share. On a GPU the runs share CUDA streams."""

    # In a piece of a batch and of a test on a CPU, so that its activations stay in cache.
    trained_pixels = tested_pixels = 25 * 32 * 32

    def __init__(self, workload: Workload, weights: Tensor, seeds: Sequence[int]) -> None:
        super().__init__(workload, weights, seeds)
        self._gradient_views = [list(workload.layout.views(row).values()) for row in self.gradients]
        self._loss_scale = _FLOAT16_LOSS_SCALE if workload.dtype == torch.float16 else 1.0
        self._lanes = Lanes(weights.device, min(len(weights), _LANES))
        self._modules = [self._module_over(row, seed) for row, seed in zip(weights, seeds, strict=True)]
        self._parameters = [list(trained_parameters(module).values()) for module in self._modules]

    @property
    def _batch_pieces(self) -> int:
        return -(-self.workload.batch_size // self._images_in(self.trained_pixels))

    def _images_in(self, pixels: int) -> int:
        _, height, width = self.workload.images.shape
        return max(1, pixels // (height * width))

    def backward(self, source: Split, picks: Tensor) -> None:
        self.gradients.zero_()
        self.losses.zero_()
        if self.weights.is_cpu:
            tasks = [(run, piece) for run, own in enumerate(picks) for piece in own.tensor_split(self._batch_pieces)]
            for (run, _), result in zip(tasks, across_cores(partial(self._differentiate, source), tasks), strict=True):
                self._add(run, result)
        else:
            for task in enumerate(picks):
                self._lanes.aside(partial(self._differentiate_and_add, source, task))
            self._lanes.join()

    def logits(self, pixels: Tensor) -> Tensor:
        piece = self._images_in(self.tested_pixels if self.weights.is_cpu else _DEVICE_TEST_PIXELS)
        images = self.workload.images
        outputs = self.workload.layout.layer_list.shapes(images.shape, images.classes)[-1].channels
        # Filled in place: thousands of small results, kept among freed activations, would fragment the heap.
        scores = self.weights.new_empty(len(self.weights), len(pixels), outputs)

        def fill(task: tuple[int, int]) -> None:
            run, start = task
            scores[run, start : start + piece] = self._predict(self._modules[run], pixels[start : start + piece])

        tasks = itertools.product(range(len(self.weights)), range(0, len(pixels), piece))
        list(across_cores(fill, tasks) if self.weights.is_cpu else map(fill, tasks))
        return scores

    def _module_over(self, row: Tensor, seed: int) -> nn.Module:
        module = self.workload.layout.module(seed).to(row.device)
        for name, view in self.workload.layout.views(row).items():
            module.get_parameter(name).data = view  # tied weights stay tied
        return module

    def _differentiate_and_add(self, source: Split, task: tuple[int, Tensor]) -> None:
        self._add(task[0], self._differentiate(source, task))

    def _add(self, run: int, result: _Result) -> None:
        self.losses[run].add_(result[0])
        torch._foreach_add_(self._gradient_views[run], result[1], alpha=1 / self._loss_scale)

    def _differentiate(self, source: Split, task: tuple[int, Tensor]) -> _Result:
        run, picks = task
        with torch.enable_grad():
            loss = self._loss(self._modules[run], *(tensor.index_select(0, picks) for tensor in source))
            gradients = torch.autograd.grad(loss * self._loss_scale, self._parameters[run], materialize_grads=True)
        return loss.detach(), gradients

    @torch.no_grad()
    def _predict(self, module: nn.Module, pixels: Tensor) -> Tensor:
        return self._forward(module, pixels)

    def _loss(self, module: nn.Module, pixels: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(self._forward(module, pixels), labels, reduction="sum") / self.workload.batch_size

    def _forward(self, module: Callable[[Tensor], Tensor], pixels: Tensor) -> Tensor:
        inputs = self.workload.data.prepare(pixels)
        if self.workload.dtype == torch.float32:
            return module(inputs)
        with torch.autocast(pixels.device.type, self.workload.dtype, cache_enabled=False):
            return module(inputs).float()
