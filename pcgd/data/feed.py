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
_PLACES, _COLOURS = 1, 2  # a seed's streams


@dataclass(frozen=True)
class Sampling:
    """With the data and the batch size, all that decides a run's batches."""

    seed: int
    reshuffle: bool
    crop: int = 0
    flip: bool = False

    def changes(self, start: int, count: int, margins: tuple[int, int] = (0, 0)) -> NDArray[np.int64]:
        """Three rows, for the images from `start` on in the run's stream: shift down, shift across, and mirrored."""
        draws = (self._bits(_PLACES, start, count) >> np.uint64(1)).astype(np.int64)
        halves = zip(np.divmod(draws >> 1, 2**31), margins, strict=True)
        down, across = (half % (2 * self.crop + margin + 1) - self.crop for half, margin in halves)
        return np.stack([down, across, draws & self.flip])

    def colour_shifts(self, start: int, count: int, noise: Tensor) -> Tensor:
        """What those images add to each channel, in whole levels."""
        bits = self._bits(_COLOURS, start * len(noise), count * len(noise))
        gaussians = torch.special.ndtri(torch.from_numpy(((bits >> np.uint64(12)) + 0.5) / 2**52))
        return (gaussians.view(count, 1, -1) * noise).sum(2).round().clamp(-255, 255).short()

    def _bits(self, stream: int, start: int, count: int) -> NDArray[np.uint64]:
        """Each stream is apart from the order's, and can be entered anywhere."""
        return np.random.PCG64(np.random.SeedSequence(self.seed, spawn_key=[stream])).advance(start).random_raw(count)


class Feed:
    """`source` and `picks` keep their addresses. Runs that sample alike share their images."""

    def __init__(self, images: Images, batch_size: int, samplings: Sequence[Sampling]) -> None:
        self._train, self._batch_size, self._device = images.train, batch_size, images.device
        distinct = list(dict.fromkeys(samplings))
        self._orders = {
            own: BatchOrder(len(self._train.labels), batch_size, own.seed, own.reshuffle) for own in distinct
        }
        self._rows = [distinct.index(own) for own in samplings]
        self._crop, self._margins, self._noise = max(own.crop for own in distinct), images.margins, images.colour_noise
        self._augments = any(own.crop or own.flip for own in distinct) or any(self._margins)
        self.picks = torch.zeros(len(samplings), batch_size, dtype=torch.int64, device=self._device)
        train = self._train
        self._resident = train if isinstance(train, Split) and _is_on(train, self._device) else None
        if self._resident and not self._augments and self._noise is None:
            self.source = self._resident
            return

        height, width, channels = train.image_shape
        require(self._crop < min(height, width), "dataset.crop", self._crop, f"the images are only {width}x{height}")
        self._row_windows = _windows(height, self._crop, images.shape.height).to(self._device)
        columns = _windows(width, self._crop, images.shape.width)
        self._column_windows = torch.stack([columns, columns.flip(1)]).to(self._device)
        image_bytes = height * width * channels + 8 * (height + width)  # with the indices that crop it
        steps = min(_PLANNED_STEPS, max(1, _STAGED_BYTES // (len(distinct) * batch_size * image_bytes)))
        slots = torch.arange(steps * len(distinct) * batch_size, device=self._device)
        self._slots = slots.view(steps, len(distinct), batch_size)[:, self._rows].unbind()
        pixels = torch.zeros(len(slots), *images.mean.shape, dtype=torch.uint8, device=self._device)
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
        chosen = chosen.to(self._train.labels.device)
        changes = self._changes(done, steps) if self._augments else None
        shifts = None if self._noise is None else self._colour_shifts(done, steps, self._noise)
        for start in range(0, steps, len(self._slots)):
            span = slice(start, start + len(self._slots))
            pixels = self._stage(chosen[span], None if changes is None else changes[:, span].flatten(1))
            if shifts is not None:
                pixels.copy_((pixels + shifts[span].flatten(0, 2)[:, None, None]).clamp_(0, 255))
            yield from self._slots[: steps - start]

    def _colour_shifts(self, done: int, steps: int, noise: Tensor) -> Tensor:
        """As (step, sampling, batch, channel)."""
        batch = self._batch_size
        shifts = [own.colour_shifts(done * batch, steps * batch, noise).view(steps, batch, -1) for own in self._orders]
        return torch.stack(shifts, 1).to(self._device)

    def _changes(self, done: int, steps: int) -> Tensor:
        """As (3, step, sampling, batch), with the shifts as numbers of windows."""
        batch = self._batch_size
        changes = np.stack(
            [own.changes(done * batch, steps * batch, self._margins).reshape(3, steps, batch) for own in self._orders],
            2,
        )
        changes[:2] += self._crop
        return torch.from_numpy(changes).to(self._device)

    def _stage(self, chosen: Tensor, changes: Tensor | None) -> Tensor:
        """Fill `source` with several steps' images, so that the cost of launching the work is shared among them."""
        pixels, labels = (tensor[: chosen.numel()] for tensor in self.source)
        labels.copy_(self._train.labels.index_select(0, chosen.flatten()))
        if changes is None:
            return pixels.copy_(self._train.take(chosen).pixels)
        if self._resident:
            whole, chosen = self._resident.pixels, chosen.flatten()
        else:
            whole, chosen = (
                self._train.take(chosen).pixels.to(self._device),
                torch.arange(len(labels), device=self._device),
            )
        down, across, mirrored = changes
        # In two passes: one would make CUDA spell out an index for every pixel.
        rows = whole[chosen[:, None], self._row_windows[down]]
        columns = self._column_windows[mirrored, across][:, None, :, None].expand_as(pixels)
        return torch.gather(rows, 2, columns, out=pixels)


def _is_on(split: Split, device: torch.device) -> bool:
    return split.pixels.device == device


def _windows(length: int, padding: int, window: int) -> Tensor:
    """For each place of a window on an axis that is padded by reflection, the indices that it shows."""
    return torch.from_numpy(np.pad(np.arange(length), padding, "reflect")).unfold(0, window, 1).contiguous()
