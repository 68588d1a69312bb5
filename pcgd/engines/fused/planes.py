"""How images lie in memory. The kernels take these as compile-time constants."""

from dataclasses import dataclass
from typing import Self

from pcgd.settings.layers import Shape

PATCH_STEP = 32  # a patch's row is a whole number of these, the shortest step of a matrix product
_WIDEST_STRIP = 16  # blocks


def round_up(value: int, step: int) -> int:
    return -(-value // step) * step


def stored_channels(channels: int, first: bool = False) -> int:
    """Padded for the tensor cores. A picture's few channels, which only the first layer reads, need less."""
    return 4 if first and channels <= 4 else round_up(channels, 16)


@dataclass(frozen=True)
class Plane:
    """An element is at origin + n * image + y * row + x * pixel + c * channel."""

    height: int
    width: int
    channels: int  # in memory: those past the net's own hold zeros
    image: int
    row: int
    pixel: int
    channel: int
    origin: int = 0

    @classmethod
    def channels_last(cls, shape: Shape, border: int = 0, first: bool = False) -> Self:
        """Sides are rounded up to whole 2x2 blocks, and a zero border spares a convolution its masks."""
        channels = stored_channels(shape.channels, first)
        overrun = Patch.of(2 * border + 1, channels).row // channels - (2 * border + 2)
        row = (round_up(shape.width, 2) + 2 * border + overrun) * channels
        image = round_up((round_up(shape.height, 2) + 2 * border) * row, 16)
        return cls(shape.height, shape.width, channels, image, row, channels, 1, border * (row + channels))

    @classmethod
    def caffe(cls, shape: Shape) -> Self:
        """Channel, row, column: the order in which an inner product's weights read their input."""
        area = shape.height * shape.width
        return cls(shape.height, shape.width, shape.channels, shape.channels * area, shape.width, 1, area)

    @property
    def blocks(self) -> int:
        return round_up(self.height, 2) * round_up(self.width, 2) // 4


@dataclass(frozen=True)
class Patch:
    """The input under a 2x2 block of a convolution's outputs: `side` rows of `row` contiguous elements."""

    side: int
    row: int

    @classmethod
    def of(cls, kernel: int, channels: int) -> Self:
        return cls(kernel + 1, round_up((kernel + 1) * channels, PATCH_STEP))

    @property
    def size(self) -> int:
        return self.side * self.row


@dataclass(frozen=True)
class Pooling:
    kernel: int
    is_max: bool
    relu: bool


@dataclass(frozen=True)
class Strips:
    """The order of blocks that keeps a pool's neighbours in one tile: by image, strip of columns, row and column.

    Neighbouring strips share a column. Tiles start `step` blocks apart, and overlap unless they hold whole strips.
    """

    count: int
    width: int
    step: int

    @classmethod
    def of(cls, blocks: Plane, pool: Pooling, tile: int) -> Self:
        width = min(blocks.width, _WIDEST_STRIP)
        count = 1 if blocks.width == width else -(-(blocks.width - 1) // (width - 1))
        whole_strips = tile - tile % (blocks.height * width)
        return cls(count, width, tile if pool.kernel == 2 else max(whole_strips, tile - width - 1))
