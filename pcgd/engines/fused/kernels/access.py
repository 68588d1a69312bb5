"""Where a pixel lies, for kernels whose programs each take BP pixels of BC channels."""

import triton
import triton.language as tl


@triton.jit
def tile(
    images: tl.tensor, HEIGHT: tl.constexpr, WIDTH: tl.constexpr, BP: tl.constexpr, BC: tl.constexpr,
) -> tuple[tl.tensor, ...]:  # fmt: skip
    """This program's image, row and column (as columns), its channels (as a row), and which pixels exist."""
    p = (tl.program_id(0) * BP + tl.arange(0, BP))[:, None]
    c = (tl.program_id(1) * BC + tl.arange(0, BC))[None, :]
    image = p // (HEIGHT * WIDTH)
    return image, p // WIDTH % HEIGHT, p % WIDTH, c, image < images


@triton.jit
def own(buffer: tl.tensor, P: tl.constexpr, images: tl.tensor) -> tl.tensor:
    """This run's part of the buffer."""
    return buffer + tl.program_id(2).to(tl.int64) * images * P.image


@triton.jit
def inside(P: tl.constexpr, y: tl.tensor, x: tl.tensor, c: tl.tensor) -> tl.tensor:
    return (y >= 0) & (y < P.height) & (x >= 0) & (x < P.width) & (c < P.channels)


@triton.jit
def _offset(P: tl.constexpr, image: tl.tensor, y: tl.tensor, x: tl.tensor, c: tl.tensor) -> tl.tensor:
    return P.origin + image * P.image + y * P.row + x * P.pixel + c * P.channel


@triton.jit
def load(
    buffer: tl.tensor, P: tl.constexpr, image: tl.tensor, y: tl.tensor, x: tl.tensor, c: tl.tensor, exists: tl.tensor,
    other: tl.tensor,
) -> tl.tensor:  # fmt: skip
    return tl.load(buffer + _offset(P, image, y, x, c), exists & inside(P, y, x, c), other)


@triton.jit
def store(
    buffer: tl.tensor, P: tl.constexpr, image: tl.tensor, y: tl.tensor, x: tl.tensor, c: tl.tensor, exists: tl.tensor,
    value: tl.tensor,
) -> None:  # fmt: skip
    tl.store(buffer + _offset(P, image, y, x, c), value.to(buffer.dtype.element_ty), exists & inside(P, y, x, c))
