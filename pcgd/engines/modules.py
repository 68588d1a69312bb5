"""The plain engine for any module, loss and Dataset: whole batches, with each run's own buffers and random numbers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Self

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.modules.batchnorm import _BatchNorm

from pcgd.data.examples import Examples
from pcgd.data.feed import Sampling
from pcgd.data.images import Images, Split
from pcgd.engines.base import Workload
from pcgd.engines.graphs import replayed, replayed_in_turn
from pcgd.engines.module_habits import Habits, find_habits
from pcgd.engines.plain import PlainEngine
from pcgd.engines.repeatable import on_every_core
from pcgd.errors import UserError, require
from pcgd.interruptions import uninterrupted
from pcgd.randomness import Purpose, reseed
from pcgd.settings.layers import OwnNet

_STALE_SHARE = 0.01  # of batch norm's running statistics, above which they are measured afresh
_BATCHES_FOR_STATISTICS = 20  # about as many as a momentum of 0.1 averages over
_TEST_BATCHES_AT_ONCE = 4  # on a GPU: without gradients they take about the memory of one


class ModuleEngine(PlainEngine):
    def __init__(self, workload: Workload, weights: Tensor, seeds: Sequence[int]) -> None:
        super().__init__(workload, weights, seeds)
        self._lender: nn.Module | None = None  # whose buffers each pass starts from
        for module in self._modules:
            module.train()
        batch = next(workload.data.batches("train", workload.batch_size))
        self.habits = find_habits(partial(workload.layout.module, 0), partial(self._trial, batch), workload.device)

    def backward(self, source: Split, picks: Tensor) -> None:
        self._each_in_turn([partial(self._pass, source, picks, run) for run in range(len(picks))])

    def repeated(self, source: Split, picks: Tensor, then: Callable[[], None] = lambda: None) -> Callable[[], None]:
        """Runs share a graph and streams if they draw no random numbers. If they do, each has a graph."""
        device = self.workload.device
        passes: Sequence[Callable[[], None]] = [partial(self._pass, source, picks, run) for run in range(len(picks))]
        shared = device.type == "cuda" and self.habits.replayable and not self.habits.draws_on_device
        each = replayed_in_turn(passes, device) if self.habits.replayable and not shared else passes

        def work() -> None:
            (self._side_by_side if shared else self._each_in_turn)(each)
            then()

        return replayed(work, device) if shared else work

    def logits(self, pixels: Tensor) -> Tensor:
        outputs = []
        with torch.no_grad(), self._running(self.habits):
            for run, module in enumerate(self._modules):
                self._reseed(Purpose.TEST, run)
                # A module may write to its input.
                outputs.append(self._outputs(module.eval(), pixels.clone(), self.habits))
        return torch.stack(outputs)

    def differentiable(
        self, run: int, weights: Mapping[str, Tensor], batch: Split, on_pass: Callable[[], None]
    ) -> tuple[Tensor, tuple[Tensor, ...]]:
        """The loss at `weights`, and gradients that autograd can differentiate. Each such pass calls `on_pass`."""
        self._reseed(Purpose.PASS, run)
        with torch.enable_grad(), self._running(self.habits):
            module = partial(functional_call, self._modules[run].train(), dict(weights))
            outputs = self._outputs(module, batch.pixels, self.habits)
            loss = self._scorer.loss(outputs, batch.labels)
            gradients = torch.autograd.grad(loss, list(weights.values()), create_graph=True, materialize_grads=True)
        outputs.register_hook(lambda _: on_pass())
        return loss, gradients

    def alone(self, run: int) -> Self:
        engine = super().alone(run)
        engine._lender = self._modules[run]
        return engine

    def threads(self) -> AbstractContextManager[None]:
        return on_every_core() if self.weights.is_cpu else nullcontext()

    def buffers(self, run: int) -> dict[str, Tensor]:
        return dict(self._modules[run].named_buffers())

    def load_buffers(self, run: int, buffers: Mapping[str, Tensor]) -> None:
        present = self.buffers(run)
        for name, value in buffers.items():
            if name in present and present[name].shape == value.shape:
                present[name].copy_(value)
            else:  # the module fills or grows it as it runs
                path, _, own = name.rpartition(".")
                setattr(self._modules[run].get_submodule(path), own, value.clone())

    def state_dict(self, run: int) -> dict[str, Tensor]:
        return self._modules[run].state_dict()

    @contextmanager
    def settled(self, run: int, sampling: Sampling, steps_since_move: int) -> Iterator[None]:
        """Training never reads batch norm's running statistics, so only a test needs them measured afresh."""
        module = self._modules[run].train()
        norms = [norm for norm in module.modules() if isinstance(norm, _BatchNorm) and norm.track_running_stats]
        norms = [norm for norm in norms if norm.training]
        if all((1 - (norm.momentum or 0)) ** steps_since_move < _STALE_SHARE for norm in norms):
            yield
            return
        kept = {name: buffer.clone() for name, buffer in self.buffers(run).items()}
        momenta = [norm.momentum for norm in norms]
        try:
            feed = self.workload.feed([sampling])
            for norm in norms:
                norm.reset_running_stats()
                norm.momentum = None  # a plain average
            for _ in feed.steps(max(0, self.iteration - _BATCHES_FOR_STATISTICS), _BATCHES_FOR_STATISTICS):
                self._reseed(Purpose.TEST, run)
                with torch.no_grad(), self._running(self.habits):
                    self._outputs(module, feed.source.pixels[feed.picks[0]], self.habits)
            yield
        finally:
            with uninterrupted():
                for norm, momentum in zip(norms, momenta, strict=True):
                    norm.momentum = momentum
                self.load_buffers(run, kept)

    def _tested_at_once(self) -> int:
        return self.workload.batch_size * (1 if self.weights.is_cpu else _TEST_BATCHES_AT_ONCE)

    def _each_in_turn(self, passes: Sequence[Callable[[], None]]) -> None:
        for run, work in enumerate(passes):
            self._reseed(Purpose.PASS, run)
            work()

    def _side_by_side(self, passes: Sequence[Callable[[], None]]) -> None:
        for work in passes:
            self._lanes.aside(work)
        self._lanes.join()

    def _pass(self, source: Split, picks: Tensor, run: int) -> None:
        if self._lender is not None:
            self.load_buffers(run, dict(self._lender.named_buffers()))
        self.gradients[run].zero_()
        self.losses[run].zero_()
        if not self._modules[run].training:
            self._modules[run].train()
        with self._running(self.habits):
            self._add(run, self._differentiate(source, (run, picks[run])))

    def _loss(self, module: nn.Module, pixels: Tensor, labels: Tensor) -> Tensor:
        return self._scorer.loss(self._outputs(module, pixels, self.habits), labels)

    def _trial(self, batch: Split, module: nn.Module, habits: Habits) -> None:
        with torch.enable_grad(), self._running(habits):
            outputs = self._outputs(module.train(), batch.pixels.clone(), habits)
        if outputs.ndim > 1 and not self.workload.task.has_own_loss:
            self._require_labels_in_range(outputs.shape[1])
        with torch.enable_grad(), self._running(habits):
            self._scorer.loss(outputs, batch.labels).backward()

    def _require_labels_in_range(self, scores: int) -> None:
        data = self.workload.data
        if scores < (classes := data.classes or scores):
            raise UserError(f"The net gives {scores} scores, and the data has {classes} classes")
        for split, labels in data.extreme_labels.items() if isinstance(data, Examples) else ():
            for label in labels:
                require(0 <= label < classes, f"label in dataset.{split}", label, f"must be 0 to {classes - 1}")

    def _outputs(self, module: Callable[[Tensor], Tensor], pixels: Tensor, habits: Habits) -> Tensor:
        def call(inputs: Tensor) -> Tensor:
            outputs = module(inputs if habits.channels_last else inputs.clone(memory_format=torch.contiguous_format))
            if not torch.is_tensor(outputs):
                raise UserError(f"it must return one tensor, and returns a {type(outputs).__name__}")
            return outputs

        return self._forward(call, pixels)

    def _reseed(self, purpose: Purpose, run: int) -> None:
        reseed(purpose, self.seeds[run], self.iteration, self.workload.device)

    @contextmanager
    def _running(self, habits: Habits) -> Iterator[None]:
        net = self.workload.layout.net
        blamed: AbstractContextManager[None] = net.target.blamed() if isinstance(net, OwnNet) else nullcontext()
        with habits.heeded(self.workload.device), blamed:
            yield


def needs_modules(workload: Workload) -> bool:
    net = workload.layout.net
    return (
        isinstance(net, OwnNet)
        or net.has_dropout
        or workload.task.has_own_loss
        or workload.second_order
        or not isinstance(workload.data, Images)
    )
