"""Puts each run's next batch where an engine, or a CUDA graph, reads it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pcgd.data.images import Images, Split
from pcgd.data.order import BatchOrder
from pcgd.errors import require

_PLANNED_PICKS, _PLANNED_STEPS = 2**20, 1024  # at most, in one upload
_STAGED_BYTES = 2**25  # at most, unless one step needs more


@dataclass(frozen=True)
class Sampling:
    """With the data and the batch size, all that decides a run's batches."""

    seed: int
    reshuffle: bool
    crop: int = 0
    flip: bool = False

    def changes(self, start: int, count: int) -> NDArray[np.int64]:
        """Three rows, for the images from `start` on in the run's stream: shift down, shift across, and mirrored."""
        # One draw an image, from a stream that is apart from the order's and can be entered anywhere.
        bits = np.random.PCG64(np.random.SeedSequence(self.seed, spawn_key=[1]))
        draws = (bits.advance(start).random_raw(count) >> np.uint64(1)).astype(np.int64)
        down, across = (half % (2 * self.crop + 1) - self.crop for half in np.divmod(draws >> 1, 2**31))
        return np.stack([down, across, draws & self.flip])


class Feed:
    """`source` and `picks` keep their addresses. Runs that sample alike share their images."""

    def __init__(self, images: Images, batch_size: int, samplings: Sequence[Sampling]) -> None:
        self._train, self._batch_size, self._device = images.train, batch_size, images.device
        distinct = list(dict.fromkeys(samplings))
        self._orders = {
            own: BatchOrder(len(self._train.labels), batch_size, own.seed, own.reshuffle) for own in distinct
        }
        self._rows = [distinct.index(own) for own in samplings]
        self._resident = _is_on(self._train, self._device)
        self._crop = max(own.crop for own in distinct)
        self._augments = any(own.crop or own.flip for own in distinct)
        self.picks = torch.zeros(len(samplings), batch_size, dtype=torch.int64, device=self._device)
        self.source = self._train
        if self._resident and not self._augments:
            return

        height, width, channels = images.mean.shape
        require(self._crop < min(height, width), "dataset.crop", self._crop, f"the images are only {width}x{height}")
        self._row_windows = _windows(height, self._crop).to(self._device)
        columns = _windows(width, self._crop)
        self._column_windows = torch.stack([columns, columns.flip(1)]).to(self._device)
        image_bytes = height * width * channels + 8 * (height + width)  # with the indices that crop it
        steps = min(_PLANNED_STEPS, max(1, _STAGED_BYTES // (len(distinct) * batch_size * image_bytes)))
        slots = torch.arange(steps * len(distinct) * batch_size, device=self._device)
        self._slots = slots.view(steps, len(distinct), batch_size)[:, self._rows].unbind()
        pixels = torch.zeros(len(slots), height, width, channels, dtype=torch.uint8, device=self._device)
        self.source = Split(pixels, torch.zeros_like(slots))

    def steps(self, done: int, count: int) -> Iterator[None]:
        """Before each yield, `source.pixels[picks]` and `source.labels[picks]` become the next update's batches."""
        at_once = min(_PLANNED_STEPS, max(1, _PLANNED_PICKS // self.picks.numel()))
        for start in range(done, done + count, at_once):
            for picks in self._plan(start, min(at_once, done + count - start)):
                self.picks.copy_(picks)
                yield

    def _plan(self, done: int, steps: int) -> Iterator[Tensor]:
        chosen = torch.from_numpy(np.stack([order.batches(done, steps) for order in self._orders.values()], axis=1))
        if self.source is self._train:
            yield from chosen[:, self._rows].to(self._device)
            return
        chosen = chosen.to(self._train.pixels.device)
        changes = self._changes(done, steps) if self._augments else None
        for start in range(0, steps, len(self._slots)):
            span = slice(start, start + len(self._slots))
            self._stage(chosen[span].flatten(), None if changes is None else changes[:, span].flatten(1))
            yield from self._slots[: steps - start]

    def _changes(self, done: int, steps: int) -> Tensor:
        """As (3, step, sampling, batch), with the shifts as numbers of windows."""
        batch = self._batch_size
        changes = np.stack(
            [own.changes(done * batch, steps * batch).reshape(3, steps, batch) for own in self._orders], 2
        )
        changes[:2] += self._crop
        return torch.from_numpy(changes).to(self._device)

    def _stage(self, chosen: Tensor, changes: Tensor | None) -> None:
        """Fill `source` with several steps' images, so that the cost of launching the work is shared among them."""
        pixels, labels = (tensor[: len(chosen)] for tensor in self.source)
        labels.copy_(self._train.labels.index_select(0, chosen))
        whole = self._train.pixels
        if not self._resident:
            whole, chosen = pixels.copy_(whole.index_select(0, chosen)), torch.arange(len(chosen), device=self._device)
        if changes is not None:
            down, across, mirrored = changes
            # In two passes: one would make CUDA spell out an index for every pixel.
            rows = whole[chosen[:, None], self._row_windows[down]]
            torch.gather(rows, 2, self._column_windows[mirrored, across][:, None, :, None].expand_as(rows), out=pixels)


def _is_on(split: Split, device: torch.device) -> bool:
    return split.pixels.device == device


def _windows(length: int, padding: int) -> Tensor:
    """For each place of a window on an axis that is padded by reflection, the indices that it shows."""
    return torch.from_numpy(np.pad(np.arange(length), padding, "reflect")).unfold(0, length, 1).contiguous()
