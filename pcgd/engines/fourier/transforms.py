"""Linear maps over the rows and columns of (image, row, column, channel) arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

type Array = NDArray[np.float32]


@dataclass(frozen=True)
class Separable:
    """One matrix mixes the rows, then another the columns.

    The second takes its columns from `paired` neighbouring rows at once: two for a real and an imaginary part.
    """

    rows: Array
    columns: Array
    paired: int = 1

    @classmethod
    def like(cls, average: nn.Module, height: int, width: int) -> Self:
        """What `average` does, given that it treats rows and columns apart."""

        def response(lines: Tensor) -> Tensor:  # each channel is one line of ones
            return average(lines.double().expand(-1, height, width)[None])[0]

        rows = response(torch.eye(height)[:, :, None])[:, :, 0].T
        columns = response(torch.eye(width)[:, None, :])[:, 0, :].T
        return cls((rows / rows[0].sum()).float().contiguous().numpy(), columns.float().contiguous().numpy())

    @cached_property
    def transposed(self) -> tuple[Array, Array]:
        return self.rows.T.copy(), self.columns.T.copy()

    @property
    def multiplications(self) -> int:
        """For one channel of one image."""
        width = self.columns.shape[1] // self.paired
        return self.rows.size * width + len(self.rows) // self.paired * self.columns.size


@dataclass(frozen=True)
class Grid:
    """The frequencies at which a product of spectra gives a zero-padded convolution.

    They are odd multiples of pi / period. None is then its own conjugate, so a real image needs exactly half of them.
    """

    periods: tuple[int, int]

    @classmethod
    def covering(cls, height: int, width: int, kernel: int, pad: int) -> Self:
        # What wraps round lands in the padding, and the two edges can share theirs.
        down, across = (max(side + pad, side + 2 * pad - kernel + 1) for side in (height, width))
        return cls((down + down % 2, across))

    @property
    def size(self) -> int:
        return self.periods[0] // 2 * self.periods[1]

    def transform(self, height: int, width: int) -> Separable:
        """An image to its spectrum, laid out as (image, frequency, real or imaginary, channel)."""
        down, across = self._waves(np.arange(height), np.arange(width))
        rows = np.stack([down.real, down.imag], axis=1).reshape(-1, height)
        columns = _as_real(across).transpose(0, 2, 3, 1).reshape(-1, 2 * width)
        return Separable(rows.astype(np.float32, "C"), columns.astype(np.float32, "C"), paired=2)

    def taps(self, kernel: int, pad: int) -> tuple[Array, Array]:
        """What each tap adds to each frequency's 2x2 matrix, as (frequency x output part x input part, tap).

        It is scaled so that the adjoint of `transform` inverts the product. The second is for the transposed matrices.
        """
        down, across = self._waves(pad - np.arange(kernel), pad - np.arange(kernel))
        matrices = _as_real(np.einsum("ay,bx->abyx", down, across).reshape(self.size, -1) / self.size)
        forward, backward = (matrices.transpose(0, *parts, 1).reshape(4 * self.size, -1) for parts in ((2, 3), (3, 2)))
        return forward.astype(np.float32, "C"), backward.astype(np.float32, "C")

    def _waves(self, ys: NDArray[np.int64], xs: NDArray[np.int64]) -> tuple[NDArray[np.complex128], ...]:
        down, across = (
            np.exp(-1j * np.pi * np.outer(2 * np.arange(period) + 1, positions) / period)
            for period, positions in zip(self.periods, (ys, xs), strict=True)
        )
        return down[: len(down) // 2], across


def _as_real(z: NDArray[np.complex128]) -> NDArray[np.float64]:
    """Each number as the matrix that multiplies (real, imaginary) by it, in two more axes."""
    return np.stack([np.stack([z.real, -z.imag], -1), np.stack([z.imag, z.real], -1)], -2)
