"""Inner products and the loss, in float32. cuBLAS and torch.sum would order their sums by the group's size."""

import triton
import triton.language as tl

# The largest scaled gradient of a logit: mid-range for float16, with room to grow on its way back.
_SCALED_PEAK = tl.constexpr(64.0)
_SMALLEST_PEAK = tl.constexpr(1e-20)


@triton.jit
def multiply(
    a: tl.tensor, b: tl.tensor, result: tl.tensor, bias: tl.tensor, gate: tl.tensor, scales: tl.tensor,
    rows: tl.tensor, columns: tl.tensor, a_run: tl.tensor, a_row: tl.tensor, a_inner: tl.tensor, b_run: tl.tensor,
    b_inner: tl.tensor, b_column: tl.tensor, result_run: tl.tensor,
    INNER: tl.constexpr, RELU: tl.constexpr, PRECISION: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr,
    BK: tl.constexpr,
) -> None:  # fmt: skip
    """a @ b, then optionally: add a bias (laid out like b), a ReLU, zero where `gate` is not positive, scale."""
    run = tl.program_id(2).to(tl.int64)
    m = (tl.program_id(0) * BM + tl.arange(0, BM))[:, None]
    n = (tl.program_id(1) * BN + tl.arange(0, BN))[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, INNER, BK):
        k = start + tl.arange(0, BK)
        left = tl.load(a + run * a_run + m * a_row + k[None, :] * a_inner, (m < rows) & (k[None, :] < INNER), 0.0)
        right = tl.load(
            b + run * b_run + k[:, None] * b_inner + n * b_column, (k[:, None] < INNER) & (n < columns), 0.0
        )
        total = tl.dot(left, right, total, input_precision=PRECISION)
    at, exists = run * result_run + m * columns + n, (m < rows) & (n < columns)
    if bias is not None:
        total += tl.load(bias + run * b_run + n, n < columns, 0.0)
    if RELU:
        total = tl.maximum(total, 0.0, propagate_nan=tl.PropagateNan.ALL)
    if gate is not None:
        total = tl.where(tl.load(gate + at, exists, 0.0) > 0, total, 0.0)
    if scales is not None:
        total *= tl.load(scales + run)
    tl.store(result + at, total, exists)


@triton.jit
def sum_rows(
    source: tl.tensor, scales: tl.tensor, result: tl.tensor, result_run: tl.tensor,
    ROWS: tl.constexpr, STRIDE: tl.constexpr, COLUMNS: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr,
) -> None:  # fmt: skip
    run = tl.program_id(1).to(tl.int64)
    n = tl.program_id(0) * BN + tl.arange(0, BN)
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, ROWS, BM):
        m = (start + tl.arange(0, BM))[:, None]
        total += tl.load(source + (run * ROWS + m) * STRIDE + n[None, :], (m < ROWS) & (n[None, :] < COLUMNS), 0.0)
    sums = tl.sum(total, 0)
    if scales is not None:
        sums /= tl.load(scales + run)
    tl.store(result + run * result_run + n, sums, n < COLUMNS)


@triton.jit
def cross_entropy(
    logits: tl.tensor, labels: tl.tensor, picks: tl.tensor, gradient: tl.tensor, losses: tl.tensor, scales: tl.tensor,
    BATCH: tl.constexpr, CLASSES: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr,
) -> None:  # fmt: skip
    """A run's mean loss, its gradient, and the power of two that suits this gradient to 16 bits."""
    run = tl.program_id(0).to(tl.int64)
    n = tl.arange(0, BN)[None, :]
    loss = tl.zeros((BM,), tl.float32)
    peak = tl.full((BM,), _SMALLEST_PEAK, tl.float32)
    for start in range(0, BATCH, BM):
        m = start + tl.arange(0, BM)
        row = run * BATCH + m % BATCH
        correct = n == tl.load(labels + tl.load(picks + row))[:, None]
        scores = tl.load(logits + row[:, None] * CLASSES + n, n < CLASSES, float("-inf"))
        scores -= tl.max(scores, 1)[:, None]
        odds = tl.exp(scores)
        total = tl.sum(odds, 1)
        loss += tl.where(m < BATCH, tl.log(total) - tl.sum(tl.where(correct, scores, 0.0), 1), 0.0)
        g = (odds / total[:, None] - correct.to(tl.float32)) / BATCH
        peak = tl.maximum(peak, tl.max(tl.abs(g), 1))
        tl.store(gradient + row[:, None] * CLASSES + n, g, (m[:, None] < BATCH) & (n < CLASSES))
    tl.store(losses + run, tl.sum(loss, 0) / BATCH)
    tl.store(scales + run, tl.exp2(-tl.ceil(tl.log2(tl.max(peak, 0) / _SCALED_PEAK))))
