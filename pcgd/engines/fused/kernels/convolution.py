"""A convolution as a matrix product over 2x2 blocks of outputs.

Each row is one block's input patch, and each column one of its 4 x channels outputs. That makes a
32-channel layer wide enough for the tensor cores.
"""

import triton
import triton.language as tl

from pcgd.engines.fused.kernels.access import store
from pcgd.engines.fused.kernels.pooling import pooled


@triton.jit
def _corner(block: tl.tensor, P: tl.constexpr) -> tl.tensor:
    across: tl.constexpr = (P.width + 1) // 2
    down: tl.constexpr = (P.height + 1) // 2
    return block // (across * down) * P.image + block // across % down * (2 * P.row) + block % across * (2 * P.pixel)


@triton.jit
def _block_outputs(block: tl.tensor, column: tl.tensor, P: tl.constexpr) -> tl.tensor:
    within = column // (2 * P.channels) * P.row + column % (2 * P.channels)
    return (P.origin + _corner(block, P))[:, None] + within[None, :]


@triton.jit
def expand(
    weights: tl.tensor, sources: tl.tensor, matrices: tl.tensor, weights_run: tl.tensor,
    SIZE: tl.constexpr, BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    """Copy the float32 weights into the matrices that the convolutions read. A negative source is a zero."""
    run = tl.program_id(1).to(tl.int64)
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    source = tl.load(sources + i, i < SIZE, -1)
    value = tl.load(weights + run * weights_run + source, source >= 0, 0.0)
    tl.store(matrices + run * SIZE + i, value.to(matrices.dtype.element_ty), i < SIZE)


@triton.jit
def _product(
    patches: tl.tensor, taps: tl.tensor, depth: tl.tensor,
    S: tl.constexpr, PATCH: tl.constexpr, COLUMNS: tl.constexpr, BK: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """`patches` points at each block's corner, and `taps` at the top of each column.

    `depth` is the patch's size. As a constant it would have the assembler unroll the loop, for seconds a kernel.
    """
    k = tl.arange(0, BK)
    left, right = patches[:, None] + k[None, :], taps[None, :] + k[:, None] * COLUMNS
    total = tl.zeros((patches.shape[0], taps.shape[0]), tl.float32)
    for i in range(depth // BK):
        step = i // (PATCH.row // BK) * S.row + i % (PATCH.row // BK) * BK
        total = tl.dot(tl.load(left + step), tl.load(right + i * (BK * COLUMNS)), total, input_precision="ieee")
    return total


@triton.jit
def convolve_and_pool(
    source: tl.tensor, matrix: tl.tensor, bias: tl.tensor, result: tl.tensor, choices: tl.tensor, images: tl.tensor,
    depth: tl.tensor, source_run: tl.tensor, matrix_run: tl.tensor, bias_run: tl.tensor,
    S: tl.constexpr, D: tl.constexpr, C: tl.constexpr, PATCH: tl.constexpr, BIASES: tl.constexpr, POOL: tl.constexpr,
    STRIPS: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr,
) -> None:  # fmt: skip
    """The convolution's outputs never leave the registers. `choices` keeps what the backward pass needs of them."""
    channels: tl.constexpr = BN // 4
    run = tl.program_id(1).to(tl.int64)
    first = tl.program_id(0) % (C.channels // channels) * channels
    m = tl.program_id(0) // (C.channels // channels) * STRIPS.step + tl.arange(0, BM)
    image, strip = m // (STRIPS.count * C.height * STRIPS.width), m // (C.height * STRIPS.width) % STRIPS.count
    y, x = m // STRIPS.width % C.height, strip * (STRIPS.width - 1) + m % STRIPS.width
    corners = image % images * S.image + y * (2 * S.row) + x % C.width * (2 * S.pixel)
    n = tl.arange(0, BN)
    columns = tl.max_contiguous(tl.multiple_of(n // channels * C.channels + first + n % channels, channels), channels)
    patches, taps = source + run * source_run + corners, matrix + run * matrix_run + columns
    total = _product(patches, taps, depth, S, PATCH, 4 * C.channels, BK)

    y, x, c = y[:, None], x[:, None], first + tl.arange(0, channels)[None, :]
    value, choice = pooled(total, tl.load(bias + run * bias_run + c, c < BIASES, 0.0), y, x, S, POOL, STRIPS.width)
    # The last column of a strip, and the last blocks of a tile, lack neighbours: the next one has them too.
    whole = (m % STRIPS.width < STRIPS.width - 1) | (strip == STRIPS.count - 1)
    whole = (whole & (tl.arange(0, BM) < STRIPS.step) & (image < images))[:, None]
    store(result + run * images * D.image, D, image[:, None], y, x, c, whole, value)
    if choices is not None:
        store(choices + run * images * C.image, C, image[:, None], y, x, c, whole, choice)


@triton.jit
def convolve(
    source: tl.tensor, matrix: tl.tensor, result: tl.tensor, blocks: tl.tensor, depth: tl.tensor,
    source_run: tl.tensor, matrix_run: tl.tensor, result_run: tl.tensor,
    S: tl.constexpr, D: tl.constexpr, PATCH: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr,
) -> None:  # fmt: skip
    """With the flipped weights, this turns the gradient of a layer's output into that of its input."""
    columns: tl.constexpr = 4 * D.channels
    run = tl.program_id(1).to(tl.int64)
    m = tl.program_id(0) // (columns // BN) * BM + tl.arange(0, BM)
    n = tl.program_id(0) % (columns // BN) * BN + tl.arange(0, BN)
    patches, taps = source + run * source_run + _corner(m % blocks, S), matrix + run * matrix_run + n
    total = _product(patches, taps, depth, S, PATCH, columns, BK)
    out = result + run * result_run + _block_outputs(m, n, D)
    tl.store(out, total.to(result.dtype.element_ty), m[:, None] < blocks)


@triton.jit
def correlate(
    source: tl.tensor, upstream: tl.tensor, parts: tl.tensor, source_run: tl.tensor, upstream_run: tl.tensor,
    S: tl.constexpr, U: tl.constexpr, PATCH: tl.constexpr, BLOCKS: tl.constexpr, SPAN: tl.constexpr, BM: tl.constexpr,
    BN: tl.constexpr, BK: tl.constexpr,
) -> None:  # fmt: skip
    """The gradient of a convolution's matrix, from one slice (SPAN blocks) of the batch."""
    columns: tl.constexpr = 4 * U.channels
    run = tl.program_id(2).to(tl.int64)
    k = tl.program_id(0) // (columns // BN) * BK + tl.arange(0, BK)
    n = tl.program_id(0) % (columns // BN) * BN + tl.arange(0, BN)
    taps = k % PATCH.size // PATCH.row * S.row + k % PATCH.row
    total = tl.zeros((BK, BN), tl.float32)
    for i in range(SPAN // BM):
        m = tl.program_id(1) * SPAN + i * BM + tl.arange(0, BM)
        patches = tl.load(source + run * source_run + _corner(m % BLOCKS, S)[:, None] + taps[None, :])
        g = tl.load(upstream + run * upstream_run + _block_outputs(m, n, U), m[:, None] < BLOCKS, 0.0)
        total = tl.dot(tl.trans(patches), g, total, input_precision="ieee")
    part = parts + (run * tl.num_programs(1) + tl.program_id(1)) * (PATCH.size * columns)
    tl.store(part + k[:, None] * columns + n[None, :], total, k[:, None] < PATCH.size)


@triton.jit
def fold(
    parts: tl.tensor, scales: tl.tensor, gradient: tl.tensor, gradient_run: tl.tensor,
    S: tl.constexpr, U: tl.constexpr, PATCH: tl.constexpr, SLICES: tl.constexpr, INPUTS: tl.constexpr,
    OUTPUTS: tl.constexpr, BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    """Sum the slices, and a weight's four places in the matrix, into the gradient in Caffe's shape."""
    kernel: tl.constexpr = PATCH.side - 1
    columns: tl.constexpr = 4 * U.channels
    run = tl.program_id(1).to(tl.int64)
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    output, channel, tap = i % OUTPUTS, i // OUTPUTS % INPUTS, i // (OUTPUTS * INPUTS)
    exists = tap < kernel * kernel
    first = (tap // kernel * PATCH.row + tap % kernel * S.channels + channel) * columns + output
    total = tl.zeros((BLOCK,), tl.float32)
    for part in range(SLICES):
        own = parts + (run * SLICES + part) * (PATCH.size * columns) + first
        for place in tl.static_range(4):
            shift = (place // 2 * PATCH.row + place % 2 * S.channels) * columns + place * U.channels
            total += tl.load(own + shift, exists, 0.0)
    at = (output * INPUTS + channel) * (kernel * kernel) + tap
    tl.store(gradient + run * gradient_run + at, total / tl.load(scales + run), exists)
