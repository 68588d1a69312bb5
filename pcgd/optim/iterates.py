"""Finds the copies of the weights that an optimizer steps from, such as schedule-free's z. Unless a jump takes them
along, the optimizer undoes it. They are found by training for a few steps on a small bowl.
"""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim import LBFGS, Optimizer

from pcgd.optim.plain import is_plain
from pcgd.optim.rule import Tensors, move

type Slot = tuple[int, str]  # a key of the state of one of the nested optimizers
type Result = tuple[Tensor, Sequence[Tensor]]  # the loss and its gradients
type Pass = Callable[[], Result]  # at the present parameters

HIGHEST_RATE = 0.1  # a rate that diverges is the run's to report, and would hide what is sought
_STEPS = 13  # in each half: past the period of Lookahead and its kin
_LONGEST_SIDE = 8
_DISTANCE, _CURVATURE, _SHIFT = 100.0, 1e-3, 10.0  # far and flat, so that steps are short beside a shift
_TOLERANCE = 0.25  # of the shift: weight decay pulls a shifted run elsewhere


def nested(optimizer: Any) -> list[Any]:
    found = [optimizer]
    for outer in found:
        found += [own for own in vars(outer).values() if isinstance(own, Optimizer) and own not in found]
    return found


def slots(optimizer: Any, tensors: Sequence[Tensor]) -> dict[Slot, list[tuple[int, Tensor]]]:
    """Each tensor of the state that has the shape of its parameter, with that parameter's index."""
    found: dict[Slot, list[tuple[int, Tensor]]] = {}
    for depth, own in enumerate(nested(optimizer)):
        for index, tensor in enumerate(tensors):
            for key, value in getattr(own, "state", {}).get(tensor, {}).items():
                if torch.is_tensor(value) and value.shape == tensor.shape and value.is_floating_point():
                    found.setdefault((depth, key), []).append((index, value))
    return found


def carried(optimizer: Any, tensors: Sequence[Tensor], iterates: Sequence[Slot]) -> list[tuple[int, Tensor]]:
    found = slots(optimizer, tensors) if iterates else {}
    return [pair for slot in iterates for pair in found.get(slot, [])]


def takes_closure(optimizer: Any) -> bool:
    """Plain optimizers and torch's, but for LBFGS, would only call it for the gradients that they already have."""
    needless = type(optimizer).__module__.startswith("torch.optim.") and type(optimizer) is not LBFGS
    return not (needless or is_plain(type(optimizer))) and "closure" in inspect.signature(optimizer.step).parameters


def drive(optimizer: Any, tensors: Sequence[Tensor], first: Result, again: Pass | None) -> None:
    """One step from the pass `first`. With `again`, the optimizer gets a closure that calls it."""

    def offer(loss: Tensor, gradients: Sequence[Tensor]) -> Tensor:
        for tensor, gradient in zip(tensors, gradients, strict=True):
            tensor.grad = gradient
        return loss

    offer(*first)
    if again:
        optimizer.step(closure=lambda: offer(*again()))
    else:
        optimizer.step()
    for tensor in tensors:
        tensor.grad = None  # one with a graph would keep it alive


def shrunk[K](shapes: Mapping[K, Sequence[int]]) -> dict[K, tuple[int, ...]]:
    return {name: tuple(min(side, _LONGEST_SIDE) for side in shape) for name, shape in shapes.items()}


class Trial(ABC):
    """An optimizer on the bowl. `moved` shifts the bowl and the start alike."""

    def __init__(self, shapes: Iterable[Sequence[int]], moved: bool, device: torch.device | str = "cpu") -> None:
        generator, shapes = torch.Generator().manual_seed(0), list(shapes)

        def drawn(scale: float) -> Tensors:
            return [scale * torch.randn(shape, generator=generator, device="cpu").to(device) for shape in shapes]

        start, self.centres, self.shifts = drawn(1), drawn(_DISTANCE), drawn(_SHIFT)
        if moved:
            start, self.centres = self.shifted(start), self.shifted(self.centres)
        self.optimizer, self.tensors = self._build(start)
        self.done, self.differentiated = 0, False

    @abstractmethod
    def _build(self, start: Tensors) -> tuple[Any, Tensors]:
        """The optimizer and its parameters."""

    @abstractmethod
    def _step(self) -> None: ...

    def weights(self) -> Tensors:
        return [tensor.detach().clone() for tensor in self.tensors]

    def shifted(self, tensors: Tensors) -> Tensors:
        return [tensor + shift for tensor, shift in zip(tensors, self.shifts, strict=True)]

    def advance(self) -> None:
        for _ in range(_STEPS):
            self._step()
            self.done += 1

    @torch.enable_grad()
    def _pass(self) -> Result:
        offsets = [tensor - centre for tensor, centre in zip(self.tensors, self.centres, strict=True)]
        loss = _CURVATURE / 2 * torch.stack([offset.square().sum() for offset in offsets]).sum()
        for offset in offsets:
            offset.register_hook(self._note)
        return loss, [_CURVATURE * offset for offset in offsets]

    def _note(self, _: Tensor) -> None:
        self.differentiated = True


def find_iterates(trial: Callable[[bool], Trial]) -> tuple[Slot, ...] | None:
    """None, if the optimizer undoes a jump even when they are taken along."""
    unbroken, here, there = trial(False), trial(False), trial(True)
    for own in unbroken, unbroken, here, there:
        own.advance()

    # Moved as a whole, the problem must give the same path, moved. State that differs by the shift is an iterate.
    theirs = slots(there.optimizer, there.tensors)
    iterates = tuple(
        slot
        for slot, pairs in slots(here.optimizer, here.tensors).items()
        if _is_shift([a for _, a in pairs], [b for _, b in theirs[slot]], [here.shifts[i] for i, _ in pairs])
    )
    here.centres = there.centres
    with torch.no_grad():
        move(here.tensors, here.shifted(here.weights()), carried(here.optimizer, here.tensors, iterates))
    here.advance()
    return iterates if _is_shift(unbroken.weights(), here.weights(), here.shifts) else None


def _is_shift(*tensors: Tensors) -> bool:
    before, after, shift = (torch.cat([tensor.flatten() for tensor in own]) for own in tensors)
    return bool((after - before - shift).norm() < _TOLERANCE * shift.norm())
