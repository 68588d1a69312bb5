"""Which images make up each batch."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray


def evenly_spaced(count: int, limit: int | None) -> Sequence[int]:
    """At most `limit` of `count` indices."""
    return range(count) if limit is None or limit >= count else [index * count // limit for index in range(limit)]


class BatchOrder:
    """An endless stream of images that the seed alone decides.

    As in Caffe, a batch that reaches the end of an epoch wraps round into the next.
    """

    def __init__(self, images: int, batch_size: int, seed: int, reshuffle: bool) -> None:
        self.images, self.batch_size, self.seed, self.reshuffle = images, batch_size, seed, reshuffle
        self._epoch = lru_cache(maxsize=1)(self._shuffled)

    def batches(self, done: int, steps: int) -> NDArray[np.int64]:
        """The (steps, batch_size) indices of the updates that follow `done` updates."""
        start, stop = done * self.batch_size, (done + steps) * self.batch_size
        pieces = []
        while start < stop:
            epoch, offset = divmod(start, self.images)
            pieces.append(self._epoch(epoch if self.reshuffle else 0)[offset : offset + stop - start])
            start += len(pieces[-1])
        return np.concatenate(pieces).reshape(steps, self.batch_size)

    def _shuffled(self, epoch: int) -> NDArray[np.int64]:
        return np.random.default_rng([self.seed, epoch]).permutation(self.images)
