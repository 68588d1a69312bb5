"""The small matrix product that every CPU kernel rests on. It sums in a fixed order. Strides are in bytes."""

from typing import Any

from numba import njit

from pcgd.engines.fourier.vectors import (
    LANES,
    SUMS,
    broadcast,
    load_part,
    load_whole,
    multiply_add,
    splat,
    store_part,
    store_whole,
)

# A cached kernel notices edits to its own file alone, so a release that changes this one must change kernels.py too.
kernel = njit(nogil=True, cache=True)
inlined = njit(nogil=True, forceinline=True)


@inlined
def load(address: int, count: int) -> Any:
    return load_whole(address) if count >= LANES else load_part(address, count)


@inlined
def store(address: int, vector: Any, count: int) -> None:
    if count >= LANES:
        store_whole(address, vector)
    else:
        store_part(address, vector, count)


@kernel
def product(
    a: int, a_row: int, a_outer: int, a_inner: int, b: int, b_inner: int, c: int, c_row: int,
    rows: int, columns: int, outer: int, inner: int,
) -> None:  # fmt: skip
    """c = a @ b, where the summed axis is `outer` stretches of `inner`, and the rows of b and c are contiguous."""
    for m in range(0, rows, SUMS):
        last = min(rows - m, SUMS) - 1  # rows past the end repeat the last one
        r1, r2, r3 = min(1, last), min(2, last), min(3, last)
        r5, r6, r7 = min(5, last), min(6, last), min(7, last)
        for n in range(0, columns, LANES):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0.0)
            right, count = b + 4 * n, columns - n
            for stretch in range(outer):
                left = a + m * a_row + stretch * a_outer
                for _ in range(inner):
                    row = load(right, count)
                    s0 = multiply_add(broadcast(left), row, s0)
                    s1 = multiply_add(broadcast(left + r1 * a_row), row, s1)
                    s2 = multiply_add(broadcast(left + r2 * a_row), row, s2)
                    s3 = multiply_add(broadcast(left + r3 * a_row), row, s3)
                    if last > 3:
                        s4 = multiply_add(broadcast(left + 4 * a_row), row, s4)
                        s5 = multiply_add(broadcast(left + r5 * a_row), row, s5)
                        s6 = multiply_add(broadcast(left + r6 * a_row), row, s6)
                        s7 = multiply_add(broadcast(left + r7 * a_row), row, s7)
                    left, right = left + a_inner, right + b_inner
            out = c + m * c_row + 4 * n
            store(out, s0, count)
            store(out + r1 * c_row, s1, count)
            store(out + r2 * c_row, s2, count)
            store(out + r3 * c_row, s3, count)
            if last > 3:
                store(out + 4 * c_row, s4, count)
                store(out + r5 * c_row, s5, count)
                store(out + r6 * c_row, s6, count)
                store(out + r7 * c_row, s7, count)
