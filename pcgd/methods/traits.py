"""Finds out what an optimizer needs, by training it for a few steps on a small bowl."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from pcgd.errors import UserError
from pcgd.methods.driver import Driver, Slot
from pcgd.methods.packing import pack, unpack
from pcgd.randomness import Purpose, reseed
from pcgd.settings.methods import Method
from pcgd.settings.schedules import Schedule

_STEPS = 13  # in each half: past the period of Lookahead and its kin
_LONGEST_SIDE = 8
_DISTANCE, _CURVATURE, _SHIFT = 100.0, 1e-3, 10.0  # far and flat, so that steps are short beside a shift
_HIGHEST_RATE = 0.1  # a rate that diverges is the run's to report, and would hide the traits
_TOLERANCE = 0.25  # of the shift: weight decay pulls a shifted run elsewhere


@dataclass(frozen=True)
class Traits:
    differentiates: bool = False  # it takes gradients of the gradients, so it needs autograd
    restorable: bool = True  # it carries on exactly from a checkpoint
    iterates: tuple[Slot, ...] = ()  # its own copies of the weights, which a jump must take along


@dataclass(frozen=True)
class _Steady(Schedule):
    share: float

    def factor(self, done: int, max_iter: int) -> float:
        return self.share


def find_traits(method: Method, shapes: Mapping[str, tuple[int, ...]]) -> Traits:
    """Raises if the optimizer cannot be built or stepped, or if it would undo the method's predictions."""
    with suppress(UserError):  # small tensors are quicker, but an option such as a rank may not fit them
        return _find(method, {name: tuple(min(side, _LONGEST_SIDE) for side in own) for name, own in shapes.items()})
    return _find(method, shapes)


def _find(method: Method, shapes: Mapping[str, tuple[int, ...]]) -> Traits:
    steady = replace(method, schedule=_Steady("steady", min(1, _HIGHEST_RATE / method.solver.lr)))
    unbroken = _Trial(steady, shapes)
    unbroken.advance()
    halfway = unbroken.weights()
    copy = _resumed(unbroken, _Trial(steady, shapes))
    unbroken.advance()
    restorable = copy is not None and all(map(torch.equal, copy, unbroken.weights()))
    traits = Traits(unbroken.differentiated, restorable)
    if not method.forecast:
        return traits

    # Moved as a whole, the problem must give the same path, moved. State that differs by the shift is an iterate.
    here, there = _Trial(steady, shapes), _Trial(steady, shapes, moved=True)
    here.advance()
    there.advance()
    ours, theirs = here.driver.slots(), there.driver.slots()
    iterates = tuple(
        slot
        for slot, pairs in ours.items()
        if _is_shift(
            [b - a for (_, a), (_, b) in zip(pairs, theirs[slot], strict=True)], [here.shifts[i] for i, _ in pairs]
        )
    )
    here.centres = there.centres
    here.driver.jump([weights + shift for weights, shift in zip(halfway, here.shifts, strict=True)], iterates)
    here.advance()
    if not _is_shift([b - a for a, b in zip(unbroken.weights(), here.weights(), strict=True)], here.shifts):
        with here.driver.target.blamed("predict with"):
            raise UserError("it undoes a jump of the weights, and its own copy of them cannot be moved along")
    return replace(traits, iterates=iterates)


def _resumed(original: "_Trial", fresh: "_Trial") -> list[Tensor] | None:
    """The weights that `fresh` ends with after a checkpoint of `original`."""
    try:
        fresh.driver.assign(original.weights())
        fresh.driver.restore(unpack(pack({"optimizer": original.driver.state()}))["optimizer"])
        fresh.done = original.done
        fresh.advance()
    except Exception:  # its state holds objects that only running their code would rebuild
        return None
    return fresh.weights()


def _is_shift(differences: list[Tensor], shifts: list[Tensor]) -> bool:
    found, expected = (torch.cat([tensor.flatten() for tensor in own]) for own in (differences, shifts))
    return bool((found - expected).norm() < _TOLERANCE * expected.norm())


class _Trial:
    def __init__(self, method: Method, shapes: Mapping[str, tuple[int, ...]], moved: bool = False) -> None:
        generator = torch.Generator().manual_seed(0)

        def drawn(scale: float) -> list[Tensor]:
            return [scale * torch.randn(shape, generator=generator) for shape in shapes.values()]

        start, self.centres, self.shifts = drawn(1), drawn(_DISTANCE), drawn(_SHIFT)
        if moved:
            start, self.centres = (
                [a + b for a, b in zip(own, self.shifts, strict=True)] for own in (start, self.centres)
            )
        reseed(Purpose.WEIGHTS, 0)
        self.driver = Driver(method, dict(zip(shapes, start, strict=True)))
        self.done, self.differentiated = 0, False

    def weights(self) -> list[Tensor]:
        return [tensor.detach().clone() for tensor in self.driver.tensors]

    def advance(self) -> None:
        for _ in range(_STEPS):
            reseed(Purpose.STEP, 0, self.done)
            self.driver.step(self.done, self._pass(), self._pass)
            self.done += 1

    @torch.enable_grad()
    def _pass(self) -> tuple[Tensor, list[Tensor]]:
        offsets = [tensor - centre for tensor, centre in zip(self.driver.tensors, self.centres, strict=True)]
        loss = _CURVATURE / 2 * torch.stack([offset.square().sum() for offset in offsets]).sum()
        for offset in offsets:
            offset.register_hook(self._note)
        return loss, [_CURVATURE * offset for offset in offsets]

    def _note(self, _: Tensor) -> None:
        self.differentiated = True
