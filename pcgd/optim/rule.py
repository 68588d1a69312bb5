"""What the rules that watch the weights' path have in common. The library and the harness both drive them so:

at each of a rule's turns, `record`; then, if `last_move` is this step, go to one of `landings`, and call `landed`.
"""

__lazy_modules__ = ["torch"]

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from numbers import Integral
from typing import Any, ClassVar

import torch

from pcgd.errors import require

type Tensors = list[torch.Tensor]
type Landing = Callable[[], Tensors]


class Track:
    """A run's weights, with a rule's buffers for them and its numbers. For `record`, several runs may share one."""

    def __init__(self, weights: Tensors, buffers: dict[str, Tensors], numbers: dict[str, float]) -> None:
        self.weights, self.buffers, self.numbers = weights, buffers, numbers

    def products(self, vectors: Sequence[Tensors]) -> "torch.Tensor":
        """The inner product of each pair of `vectors`, in float64 on the CPU."""
        total = torch.zeros(len(vectors), len(vectors), dtype=torch.float64, device="cpu")
        for index, parts in enumerate(zip(*vectors, strict=True)):
            rows = torch.stack([part.flatten() for part in parts])
            # Not a matrix product, which TF32 or autocast would round.
            total += self.whole(index, torch.stack([(rows * row).sum(1) for row in rows])).cpu()
        return total

    def whole(self, index: int, sums: "torch.Tensor") -> "torch.Tensor":
        """Sums over all of a tensor, from those over this process's part of it."""
        return sums


class Rule(ABC):
    """`step` counts the updates taken, and `total` is their number at the end, if known."""

    __dataclass_fields__: ClassVar[dict[str, Any]]  # its settings
    guard: int = 0  # the batches on which its landings, and staying, are compared
    moves: ClassVar[bool] = True
    numbers: ClassVar[tuple[str, ...]] = ()  # what a run may keep beside its buffers; each starts at 0

    @property
    @abstractmethod
    def buffers(self) -> tuple[str, ...]:
        """Each is a copy of the weights, in float32 or wider: some shares are negative, and 16 bits lose too much."""

    @property
    def iterates(self) -> tuple[str, ...]:
        """The buffers that another rule's jump takes along."""
        return ()

    def at_rest(self, step: int, total: int | None) -> dict[str, float]:
        """Each buffer before the turn at `step`, as a multiple of weights that have never moved."""
        return dict.fromkeys(self.buffers, 1.0)

    @abstractmethod
    def next_turn(self, step: int, total: int | None) -> float:
        """The first turn after `step`, or infinity."""

    @abstractmethod
    def record(self, track: Track, step: int, total: int | None) -> None:
        """Each element is treated alike and apart from the others."""

    def last_move(self, step: int, total: int | None) -> int:
        """The latest step, up to this one, after which it moves the weights, or 0."""
        return 0

    def landings(self, track: Track, step: int, total: int | None) -> list[Landing]:
        """Where the weights may go. None of these depends on where they are."""
        return []

    def landed(self, track: Track) -> None:  # noqa: B027
        pass


def require_count(key: str, value: float, least: int) -> None:
    require(isinstance(value, Integral), key, value, "must be a whole number")
    require(value >= least, key, value, "must be positive" if least else "must not be negative")


def next_multiple(step: int, every: int) -> int:
    return step - step % every + every


def lowest(losses: Iterable[Iterable[float]]) -> int:
    """Which candidate has the least loss over its batches. A tie goes to the first, and an overflow never wins."""
    totals = [total if math.isfinite(total := sum(own)) else math.inf for own in losses]
    return totals.index(min(totals))


def move(weights: Tensors, targets: Tensors, carried: "Iterable[tuple[int, torch.Tensor]]" = ()) -> None:
    """Each of `carried` keeps its place beside the weights that its index names."""
    moved: set[int] = set()
    for index, tensor in carried:
        # Wrappers share their state, and some keep the parameter itself.
        if tensor.data_ptr() not in moved and tensor.data_ptr() != weights[index].data_ptr():
            moved.add(tensor.data_ptr())
            tensor.add_(targets[index] - weights[index])
    torch._foreach_copy_(weights, targets)
