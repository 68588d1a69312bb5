"""A ReLU and a pool of stride 2, over 2x2 blocks of a convolution's outputs.

A window of side 3 is a block, the left column of the next block, and the top row of the two blocks below them.
Each block and channel has a choice: for a maximum the winner, as 4 * row + column in the window, and for an average a
bit for each output that passed the ReLU.
"""

import triton
import triton.language as tl

from pcgd.engines.fused.kernels.access import inside, load, own, store, tile

_NO_WINNER = tl.constexpr(-1)
_LOWEST = tl.constexpr(-3e38)  # finite, since a tag would turn an infinity into NaN


@triton.jit
def _window_area(S: tl.constexpr, y: tl.tensor, x: tl.tensor, KERNEL: tl.constexpr) -> tl.tensor:
    """Caffe averages over the part of a window that lies on the image."""
    return tl.maximum(tl.minimum(S.height - 2 * y, KERNEL) * tl.minimum(S.width - 2 * x, KERNEL), 1).to(tl.float32)


@triton.jit
def _tag_order(bits: tl.tensor, POOL: tl.constexpr) -> tl.tensor:
    """Of equal values the first must win. After a ReLU no negative value does."""
    return 15 if POOL.relu else ~(bits >> 31) & 15


@triton.jit
def _entry(value: tl.tensor, exists: tl.tensor, PLACE: tl.constexpr, POOL: tl.constexpr) -> tl.tensor:
    """For a maximum, a value carries its place in its four lowest bits, so one comparison finds both."""
    if POOL.is_max:
        bits = tl.where(exists, value, _LOWEST).to(tl.int32, bitcast=True)
        entry = (bits & -16 | PLACE ^ _tag_order(bits, POOL)).to(tl.float32, bitcast=True)
    else:
        entry = tl.where(exists, tl.maximum(value, 0.0, tl.PropagateNan.ALL) if POOL.relu else value, 0.0)
    return entry


@triton.jit
def _merge(a: tl.tensor, b: tl.tensor, POOL: tl.constexpr) -> tl.tensor:
    return tl.maximum(a, b, tl.PropagateNan.ALL) if POOL.is_max else a + b


@triton.jit
def _neighbour(
    entry: tl.tensor, exists: tl.tensor, BLOCKS: tl.constexpr, PLACES: tl.constexpr, POOL: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """The entries of the block that lies BLOCKS later in the tile, and PLACES later in the window."""
    later = (tl.arange(0, entry.shape[0])[:, None] + BLOCKS) % entry.shape[0]
    entry = tl.gather(entry, tl.broadcast_to(later, entry.shape), 0)
    if POOL.is_max:
        entry = (entry.to(tl.int32, bitcast=True) ^ PLACES).to(tl.float32, bitcast=True)
    return tl.where(exists, entry, _LOWEST if POOL.is_max else 0.0)


@triton.jit
def pooled(
    outputs: tl.tensor, bias: tl.tensor, y: tl.tensor, x: tl.tensor,
    S: tl.constexpr, POOL: tl.constexpr, BLOCKS_ACROSS: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:  # fmt: skip
    """Each block's pooled value and choice, from a tile of `outputs` with columns (row, column, channel)."""
    left, right = outputs.reshape(outputs.shape[0], 2, 2, outputs.shape[1] // 4).permute(0, 3, 1, 2).split()
    top_left, bottom_left = left.split()
    top_right, bottom_right = right.split()
    tall, wide = 2 * y + 1 < S.height, 2 * x + 1 < S.width
    top_left = _entry(top_left + bias, True, 0, POOL)
    top_right = _entry(top_right + bias, wide, 1, POOL)
    bottom_left = _entry(bottom_left + bias, tall, 4, POOL)
    bottom_right = _entry(bottom_right + bias, tall & wide, 5, POOL)
    top, bottom = _merge(top_left, top_right, POOL), _merge(bottom_left, bottom_right, POOL)
    if POOL.kernel == 3:
        top = _merge(top, _neighbour(top_left, 2 * x + 2 < S.width, 1, 2, POOL), POOL)
        bottom = _merge(bottom, _neighbour(bottom_left, 2 * x + 2 < S.width, 1, 2, POOL), POOL)
        bottom = _merge(bottom, _neighbour(top, 2 * y + 2 < S.height, BLOCKS_ACROSS, 8, POOL), POOL)
    value = _merge(top, bottom, POOL)
    if POOL.is_max:
        bits = value.to(tl.int32, bitcast=True)
        value, choice = (bits & -16).to(tl.float32, bitcast=True), (bits ^ _tag_order(bits, POOL)) & 15
        if POOL.relu:
            value, choice = tl.maximum(value, 0.0, tl.PropagateNan.ALL), tl.where(value > 0, choice, _NO_WINNER)
    else:
        value *= 1.0 / _window_area(S, y, x, POOL.kernel)
        choice = tl.where(top_left > 0, 1, 0) | tl.where(top_right > 0, 2, 0)
        choice |= tl.where(bottom_left > 0, 4, 0) | tl.where(bottom_right > 0, 8, 0)
    return value, choice


@triton.jit
def unpool(
    upstream: tl.tensor, choices: tl.tensor, result: tl.tensor, bias_parts: tl.tensor, images: tl.tensor,
    U: tl.constexpr, C: tl.constexpr, D: tl.constexpr, POOL: tl.constexpr, BP: tl.constexpr, BC: tl.constexpr,
) -> None:  # fmt: skip
    """The backward of `pooled`, with the tile's part of the bias gradient."""
    image, y, x, c, exists = tile(images, C.height, C.width, BP, BC)
    upstream, choices, result = own(upstream, U, images), own(choices, C, images), own(result, D, images)
    total = tl.zeros((BP, BC), tl.float32)
    # Every load comes before any store, so that the compiler reads each window once.
    values = ()
    for place in tl.static_range(4):
        value = tl.zeros((BP, BC), tl.float32)
        for up in tl.static_range((POOL.kernel - place // 2 + 1) // 2):  # the windows that cover this output
            for left in tl.static_range((POOL.kernel - place % 2 + 1) // 2):
                g = load(upstream, U, image, y - up, x - left, c, exists, 0.0).to(tl.float32)
                if POOL.is_max:
                    winner = load(choices, C, image, y - up, x - left, c, exists, _NO_WINNER)
                    value += tl.where(winner == (place // 2 + 2 * up) * 4 + place % 2 + 2 * left, g, 0.0)
                else:
                    value += g * (1.0 / _window_area(D, y - up, x - left, POOL.kernel))
        passes = exists & inside(D, 2 * y + place // 2, 2 * x + place % 2, c)
        if POOL.relu and not POOL.is_max:
            passes &= load(choices, C, image, y, x, c, exists, 0) & 1 << place != 0
        values = values + (tl.where(passes, value, 0.0),)  # type: ignore[assignment]  # noqa: RUF005
    for place in tl.static_range(4):
        store(result, D, image, 2 * y + place // 2, 2 * x + place % 2, c, exists, values[place])
        total += values[place]
    part = tl.program_id(2).to(tl.int64) * tl.num_programs(0) + tl.program_id(0)
    tl.store(bias_parts + part * C.channels + c, tl.sum(total, 0, keep_dims=True))
