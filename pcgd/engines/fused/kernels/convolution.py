"""A convolution as a matrix product over 2x2 blocks of outputs.

Each row is one block's input patch, and each column one of its 4 x channels outputs. That makes a
32-channel layer wide enough for the tensor cores.
"""

import triton
import triton.language as tl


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
    """Copy the float32 weights into the matrices that `convolve` reads. A negative source is a zero."""
    run = tl.program_id(1).to(tl.int64)
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    source = tl.load(sources + i, i < SIZE, -1)
    value = tl.load(weights + run * weights_run + source, source >= 0, 0.0)
    tl.store(matrices + run * SIZE + i, value.to(matrices.dtype.element_ty), i < SIZE)


@triton.jit
def convolve(
    source: tl.tensor, matrix: tl.tensor, bias: tl.tensor, result: tl.tensor, blocks: tl.tensor, source_run: tl.tensor,
    matrix_run: tl.tensor, bias_run: tl.tensor, result_run: tl.tensor,
    S: tl.constexpr, D: tl.constexpr, PATCH: tl.constexpr, BIASES: tl.constexpr, RELU: tl.constexpr, BM: tl.constexpr,
    BN: tl.constexpr, BK: tl.constexpr,
) -> None:  # fmt: skip
    columns: tl.constexpr = 4 * D.channels
    run = tl.program_id(1).to(tl.int64)
    m = tl.program_id(0) // (columns // BN) * BM + tl.arange(0, BM)
    n = tl.program_id(0) % (columns // BN) * BN + tl.arange(0, BN)
    k = tl.arange(0, BK)
    patches = source + run * source_run + _corner(m % blocks, S)[:, None] + k[None, :]
    taps = matrix + run * matrix_run + k[:, None] * columns + n[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for i in range(PATCH.size // BK):
        step = i // (PATCH.row // BK) * S.row + i % (PATCH.row // BK) * BK
        total = tl.dot(tl.load(patches + step), tl.load(taps + i * (BK * columns)), total, input_precision="ieee")
    if bias is not None:
        total += tl.load(bias + run * bias_run + n % D.channels, n % D.channels < BIASES, 0.0)[None, :]
    if RELU:
        total = tl.maximum(total, 0.0, propagate_nan=tl.PropagateNan.ALL)
    out = result + run * result_run + _block_outputs(m, n, D)
    tl.store(out, total.to(result.dtype.element_ty), m[:, None] < blocks)


@triton.jit
def correlate(
    source: tl.tensor, upstream: tl.tensor, parts: tl.tensor, source_run: tl.tensor, upstream_run: tl.tensor,
    S: tl.constexpr, U: tl.constexpr, PATCH: tl.constexpr, BLOCKS: tl.constexpr, STEPS: tl.constexpr, BM: tl.constexpr,
    BN: tl.constexpr, BK: tl.constexpr,
) -> None:  # fmt: skip
    """The gradient of `convolve`'s matrix, from one slice (STEPS x BM blocks) of the batch."""
    columns: tl.constexpr = 4 * U.channels
    run = tl.program_id(2).to(tl.int64)
    k = tl.program_id(0) // (columns // BN) * BK + tl.arange(0, BK)
    n = tl.program_id(0) % (columns // BN) * BN + tl.arange(0, BN)
    taps = k % PATCH.size // PATCH.row * S.row + k % PATCH.row
    total = tl.zeros((BK, BN), tl.float32)
    for i in range(STEPS):
        m = (tl.program_id(1) * STEPS + i) * BM + tl.arange(0, BM)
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
