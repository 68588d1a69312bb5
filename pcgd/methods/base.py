"""The interface of a group's updates."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import Tensor


class Stepper(ABC):
    """It moves the engine's weights, from the batches that the feed holds."""

    def prepare(self, done: int, steps: int) -> None:  # noqa: B027
        """The next `steps` calls of `step` follow `done` updates."""

    @abstractmethod
    def step(self, done: int) -> Tensor:
        """Take one update. Returns each run's loss before it, valid until the next call."""

    def jumped(self, run: int) -> None:  # noqa: B027
        """A prediction has replaced this run's weights."""

    @contextmanager
    def tested(self, run: int) -> Iterator[bool]:
        """Meanwhile the engine holds the weights to test. Yields whether they differ from those that train."""
        yield False

    def extra_passes(self, run: int) -> int:
        """Gradient evaluations so far, beyond one an update."""
        return 0

    def state(self, run: int) -> dict[str, Any]:
        """What the run needs to carry on, beside the group's rows."""
        return {}

    def restore(self, run: int, state: dict[str, Any]) -> None:  # noqa: B027
        pass
