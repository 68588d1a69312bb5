"""Kernels that visit each pixel: the input, pooling and LRN. A program takes BP pixels of BC channels."""

import triton
import triton.language as tl

_NO_WINNER = tl.constexpr(-1)


@triton.jit
def _tile(
    images: tl.tensor, HEIGHT: tl.constexpr, WIDTH: tl.constexpr, BP: tl.constexpr, BC: tl.constexpr,
) -> tuple[tl.tensor, ...]:  # fmt: skip
    """This program's image, row and column (as columns), its channels (as a row), and which pixels exist."""
    p = (tl.program_id(0) * BP + tl.arange(0, BP))[:, None]
    c = (tl.program_id(1) * BC + tl.arange(0, BC))[None, :]
    image = p // (HEIGHT * WIDTH)
    return image, p // WIDTH % HEIGHT, p % WIDTH, c, image < images


@triton.jit
def _at(
    buffer: tl.tensor, P: tl.constexpr, images: tl.tensor, image: tl.tensor, y: tl.tensor, x: tl.tensor, c: tl.tensor,
) -> tl.tensor:  # fmt: skip
    own = buffer + tl.program_id(2).to(tl.int64) * images * P.image
    return own + (P.origin + image * P.image + y * P.row + x * P.pixel + c * P.channel)


@triton.jit
def _inside(P: tl.constexpr, y: tl.tensor, x: tl.tensor, c: tl.tensor) -> tl.tensor:
    return (y >= 0) & (y < P.height) & (x >= 0) & (x < P.width) & (c < P.channels)


@triton.jit
def _load(
    buffer: tl.tensor, P: tl.constexpr, images: tl.tensor, image: tl.tensor, y: tl.tensor, x: tl.tensor, c: tl.tensor,
    exists: tl.tensor, other: tl.tensor,
) -> tl.tensor:  # fmt: skip
    return tl.load(_at(buffer, P, images, image, y, x, c), exists & _inside(P, y, x, c), other)


@triton.jit
def _store(
    buffer: tl.tensor, P: tl.constexpr, images: tl.tensor, image: tl.tensor, y: tl.tensor, x: tl.tensor, c: tl.tensor,
    exists: tl.tensor, value: tl.tensor,
) -> None:  # fmt: skip
    tl.store(_at(buffer, P, images, image, y, x, c), value.to(buffer.dtype.element_ty), exists & _inside(P, y, x, c))


@triton.jit
def _window_area(S: tl.constexpr, y: tl.tensor, x: tl.tensor, KERNEL: tl.constexpr) -> tl.tensor:
    """Caffe averages over the part of a window that lies on the image."""
    return tl.maximum(tl.minimum(S.height - 2 * y, KERNEL) * tl.minimum(S.width - 2 * x, KERNEL), 1).to(tl.float32)


@triton.jit
def gather(
    pixels: tl.tensor, mean: tl.tensor, picks: tl.tensor, result: tl.tensor, images: tl.tensor,
    CHANNELS: tl.constexpr, D: tl.constexpr, BP: tl.constexpr, BC: tl.constexpr,
) -> None:  # fmt: skip
    """The picked images' bytes, less the mean image."""
    image, y, x, c, exists = _tile(images, D.height, D.width, BP, BC)
    picked = tl.load(picks + tl.program_id(2) * images + image, exists, 0)
    within, real = (y * D.width + x) * CHANNELS + c, exists & (c < CHANNELS)
    value = tl.load(pixels + picked * (D.height * D.width * CHANNELS) + within, real, 0).to(tl.float32)
    _store(result, D, images, image, y, x, c, exists, value - tl.load(mean + within, real, 0.0))


@triton.jit
def pool(
    source: tl.tensor, result: tl.tensor, winners: tl.tensor, images: tl.tensor,
    S: tl.constexpr, D: tl.constexpr, W: tl.constexpr, KERNEL: tl.constexpr, MAX: tl.constexpr, RELU: tl.constexpr,
    BP: tl.constexpr, BC: tl.constexpr,
) -> None:  # fmt: skip
    """Stride 2. After a ReLU, a maximum of zero has no winner, which does the ReLU's backward work too."""
    image, y, x, c, exists = _tile(images, D.height, D.width, BP, BC)
    floor: tl.constexpr = float("-inf") if MAX and not RELU else 0.0
    value = tl.full((BP, BC), floor, tl.float32)
    winner = tl.full((BP, BC), _NO_WINNER, tl.int32)
    for tap in tl.static_range(KERNEL * KERNEL):
        v = _load(source, S, images, image, 2 * y + tap // KERNEL, 2 * x + tap % KERNEL, c, exists, floor)
        v = v.to(tl.float32)
        if MAX:
            winner = tl.where(v > value, tap, winner)
            value = tl.maximum(value, v, propagate_nan=tl.PropagateNan.ALL)
        else:
            value += v
    if not MAX:
        value /= _window_area(S, y, x, KERNEL)
    _store(result, D, images, image, y, x, c, exists, value)
    if winners is not None:
        _store(winners, W, images, image, y, x, c, exists, winner)


@triton.jit
def unpool(
    upstream: tl.tensor, source: tl.tensor, winners: tl.tensor, result: tl.tensor, bias_parts: tl.tensor,
    images: tl.tensor,
    U: tl.constexpr, S: tl.constexpr, W: tl.constexpr, D: tl.constexpr, KERNEL: tl.constexpr, RELU: tl.constexpr,
    BP: tl.constexpr, BC: tl.constexpr,
) -> None:  # fmt: skip
    """The backward of a pool and its ReLU, by 2x2 blocks of inputs, with the tile's part of the bias gradient."""
    image, y, x, c, exists = _tile(images, (S.height + 1) // 2, (S.width + 1) // 2, BP, BC)
    total = tl.zeros((BP, BC), tl.float32)
    for dy in tl.static_range(2):
        for dx in tl.static_range(2):
            value = tl.zeros((BP, BC), tl.float32)
            for up in tl.static_range((KERNEL - dy + 1) // 2):  # the windows that cover this input
                for left in tl.static_range((KERNEL - dx + 1) // 2):
                    g = _load(upstream, U, images, image, y - up, x - left, c, exists, 0.0).to(tl.float32)
                    if winners is not None:
                        winner = _load(winners, W, images, image, y - up, x - left, c, exists, _NO_WINNER)
                        value += tl.where(winner == (dy + 2 * up) * KERNEL + dx + 2 * left, g, 0.0)
                    else:
                        value += g * (1.0 / _window_area(S, y - up, x - left, KERNEL))
            passes = exists & _inside(S, 2 * y + dy, 2 * x + dx, c)
            if RELU and winners is None:
                passes &= _load(source, S, images, image, 2 * y + dy, 2 * x + dx, c, exists, 0.0) > 0
            value = tl.where(passes, value, 0.0)
            _store(result, D, images, image, 2 * y + dy, 2 * x + dx, c, exists, value)
            total += value
    tile = tl.program_id(2).to(tl.int64) * tl.num_programs(0) + tl.program_id(0)
    tl.store(bias_parts + tile * S.channels + c, tl.sum(total, 0, keep_dims=True))


@triton.jit
def _power(base: tl.tensor, exponent: tl.constexpr) -> tl.tensor:
    return tl.exp2(exponent * tl.log2(base))


@triton.jit
def normalise(
    source: tl.tensor, result: tl.tensor, bases: tl.tensor, images: tl.tensor,
    S: tl.constexpr, D: tl.constexpr, SIZE: tl.constexpr, ALPHA: tl.constexpr, BETA: tl.constexpr, BP: tl.constexpr,
    BC: tl.constexpr,
) -> None:  # fmt: skip
    """Within-channel LRN: x * base ^ -beta, with base = 1 + alpha * mean(x^2)."""
    image, y, x, c, exists = _tile(images, S.height, S.width, BP, BC)
    energy = tl.zeros((BP, BC), tl.float32)
    for tap in tl.static_range(SIZE * SIZE):
        v = _load(source, S, images, image, y + tap // SIZE - SIZE // 2, x + tap % SIZE - SIZE // 2, c, exists, 0.0)
        energy += v.to(tl.float32) * v.to(tl.float32)
    base = 1 + ALPHA / (SIZE * SIZE) * energy
    own = _load(source, S, images, image, y, x, c, exists, 0.0).to(tl.float32)
    _store(result, D, images, image, y, x, c, exists, own * _power(base, -BETA))
    if bases is not None:
        _store(bases, S, images, image, y, x, c, exists, base)


@triton.jit
def unnormalise(
    upstream: tl.tensor, source: tl.tensor, bases: tl.tensor, result: tl.tensor, images: tl.tensor,
    U: tl.constexpr, S: tl.constexpr, SIZE: tl.constexpr, ALPHA: tl.constexpr, BETA: tl.constexpr, BP: tl.constexpr,
    BC: tl.constexpr,
) -> None:  # fmt: skip
    """The backward of `normalise`: a pixel counts in its own output and in each neighbour's base."""
    image, y, x, c, exists = _tile(images, S.height, S.width, BP, BC)
    direct = tl.zeros((BP, BC), tl.float32)
    through_bases = tl.zeros((BP, BC), tl.float32)
    for tap in tl.static_range(SIZE * SIZE):
        ny, nx = y + tap // SIZE - SIZE // 2, x + tap % SIZE - SIZE // 2
        base = _load(bases, S, images, image, ny, nx, c, exists, 1.0)
        g = _load(upstream, U, images, image, ny, nx, c, exists, 0.0).to(tl.float32) * _power(base, -BETA)
        through_bases += g / base * _load(source, S, images, image, ny, nx, c, exists, 0.0).to(tl.float32)
        if tap == SIZE * SIZE // 2:
            direct = g
    own = _load(source, S, images, image, y, x, c, exists, 0.0).to(tl.float32)
    _store(result, S, images, image, y, x, c, exists, direct - 2 * ALPHA * BETA / (SIZE * SIZE) * own * through_bases)
