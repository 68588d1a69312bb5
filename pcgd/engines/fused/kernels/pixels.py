"""Kernels that visit each pixel: the input and LRN."""

import triton
import triton.language as tl

from pcgd.engines.fused.kernels.access import load, own, store, tile


@triton.jit
def gather(
    pixels: tl.tensor, mean: tl.tensor, scale: tl.tensor, picks: tl.tensor, result: tl.tensor, images: tl.tensor,
    CHANNELS: tl.constexpr, D: tl.constexpr, BP: tl.constexpr, BC: tl.constexpr,
) -> None:  # fmt: skip
    """The picked images' bytes, less the mean image, times each channel's scale."""
    image, y, x, c, exists = tile(images, D.height, D.width, BP, BC)
    picked = tl.load(picks + tl.program_id(2) * images + image, exists, 0)
    within, real = (y * D.width + x) * CHANNELS + c, exists & (c < CHANNELS)
    value = tl.load(pixels + picked * (D.height * D.width * CHANNELS) + within, real, 0).to(tl.float32)
    value -= tl.load(mean + within, real, 0.0)
    if scale is not None:
        value *= tl.load(scale + c, c < CHANNELS, 0.0)
    store(own(result, D, images), D, image, y, x, c, exists, value)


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
    image, y, x, c, exists = tile(images, S.height, S.width, BP, BC)
    energy = tl.zeros((BP, BC), tl.float32)
    for tap in tl.static_range(SIZE * SIZE):
        ny, nx = y + tap // SIZE - SIZE // 2, x + tap % SIZE - SIZE // 2
        v = load(own(source, S, images), S, image, ny, nx, c, exists, 0.0)
        energy += v.to(tl.float32) * v.to(tl.float32)
    base = 1 + ALPHA / (SIZE * SIZE) * energy
    centre = load(own(source, S, images), S, image, y, x, c, exists, 0.0).to(tl.float32)
    store(own(result, D, images), D, image, y, x, c, exists, centre * _power(base, -BETA))
    if bases is not None:
        store(own(bases, S, images), S, image, y, x, c, exists, base)


@triton.jit
def unnormalise(
    upstream: tl.tensor, source: tl.tensor, bases: tl.tensor, result: tl.tensor, images: tl.tensor,
    U: tl.constexpr, S: tl.constexpr, SIZE: tl.constexpr, ALPHA: tl.constexpr, BETA: tl.constexpr, BP: tl.constexpr,
    BC: tl.constexpr,
) -> None:  # fmt: skip
    """The backward of `normalise`: a pixel counts in its own output and in each neighbour's base."""
    image, y, x, c, exists = tile(images, S.height, S.width, BP, BC)
    direct = tl.zeros((BP, BC), tl.float32)
    through_bases = tl.zeros((BP, BC), tl.float32)
    for tap in tl.static_range(SIZE * SIZE):
        ny, nx = y + tap // SIZE - SIZE // 2, x + tap % SIZE - SIZE // 2
        base = load(own(bases, S, images), S, image, ny, nx, c, exists, 1.0)
        g = load(own(upstream, U, images), U, image, ny, nx, c, exists, 0.0).to(tl.float32) * _power(base, -BETA)
        through_bases += g / base * load(own(source, S, images), S, image, ny, nx, c, exists, 0.0).to(tl.float32)
        if tap == SIZE * SIZE // 2:
            direct = g
    centre = load(own(source, S, images), S, image, y, x, c, exists, 0.0).to(tl.float32)
    value = direct - 2 * ALPHA * BETA / (SIZE * SIZE) * centre * through_bases
    store(own(result, S, images), S, image, y, x, c, exists, value)
