"""The CPU kernels. Each takes an image, or a few frequencies, at a time, so that what it works on stays in cache.

Arrays are contiguous, and images are (image, row, column, channel). The callers allocate all of them, scratch included:
Numba would free one of its own while only its address is in use. An empty array stands for one that is not wanted.
"""

import numpy as np

from pcgd.engines.fourier.product import inlined, kernel, load, product, store
from pcgd.engines.fourier.transforms import Array
from pcgd.engines.fourier.vectors import LANES, if_greater, multiply_add, prefetch, splat

_CACHE_LINE = 64


@inlined
def _at(array: Array) -> int:
    return np.int64(array.ctypes.data)  # type: ignore[return-value]


@inlined
def _times(matrix: Array, source: int, result: int, columns: int) -> None:
    rows, inner = matrix.shape
    product(_at(matrix), 4 * inner, 0, 4, source, 4 * columns, result, 4 * columns, rows, columns, 1, inner)


@inlined
def _fetch_next(images: Array, image: int, part: int, parts: int) -> None:
    """One of `parts` of the next image, which a product would read in an order that the processor cannot foresee."""
    size = images.strides[0] if len(images) else 0
    start = _at(images) + (image + 1) * size
    for at in range(start + part * size // parts, start + (part + 1) * size // parts, _CACHE_LINE):
        prefetch(at)


@kernel
def _finish(image: int, pixels: int, bias: Array, relu: bool) -> None:
    """Add the bias to each pixel, and apply the ReLU."""
    for n in range(0, len(bias), LANES):
        count = len(bias) - n
        offset = load(_at(bias) + 4 * n, count)
        for at in range(image + 4 * n, image + 4 * pixels * len(bias), 4 * len(bias)):
            value = multiply_add(splat(1.0), load(at, count), offset)
            store(at, if_greater(value, splat(0.0), value, splat(0.0)) if relu else value, count)


@kernel
def _unfinish(upstream: int, output: int, result: int, pixels: int, bias_gradient: Array) -> None:
    """The backward of `_finish`. `output` is 0 where there is no ReLU."""
    channels = len(bias_gradient)
    for n in range(0, channels, LANES):
        count, total = channels - n, splat(0.0)
        for at in range(4 * n, 4 * pixels * channels, 4 * channels):
            value = load(upstream + at, count)
            if output:
                value = if_greater(load(output + at, count), splat(0.0), value, splat(0.0))
            store(result + at, value, count)
            total = multiply_add(splat(1.0), value, total)
        at = _at(bias_gradient) + 4 * n
        store(at, multiply_add(splat(1.0), total, load(at, count)), count)


@kernel
def rows_then_columns(
    x: Array,
    rows: Array,
    columns: Array,
    output: Array,
    bias_gradient: Array,
    result: Array,
    gated: Array,
    mixed: Array,
) -> None:
    """A separable map. With a `bias_gradient`, `x` first goes back through the bias and ReLU that gave `output`."""
    _, height, width, channels = x.shape
    for image in range(len(x)):
        source = _at(x) + image * x.strides[0]
        if len(bias_gradient):
            _unfinish(
                source,
                _at(output) + image * x.strides[0] if len(output) else 0,
                _at(gated),
                height * width,
                bias_gradient,
            )
            source = _at(gated)
        _times(rows, source, _at(mixed), width * channels)
        for row in range(result.shape[1]):
            for images in x, output, result:
                _fetch_next(images, image, row, result.shape[1])
            target = _at(result) + image * result.strides[0] + row * result.strides[1]
            _times(columns, _at(mixed) + 4 * row * columns.shape[1] * channels, target, channels)


@kernel
def columns_then_rows(
    x: Array, rows: Array, columns: Array, bias: Array, relu: bool, result: Array, mixed: Array
) -> None:
    """With the transposed matrices, the adjoint of `rows_then_columns`."""
    _, height, width, channels = result.shape
    for image in range(len(x)):
        for row in range(x.shape[1]):
            for images in x, result:
                _fetch_next(images, image, row, x.shape[1])
            source = _at(x) + image * x.strides[0] + row * x.strides[1]
            _times(columns, source, _at(mixed) + 4 * row * len(columns) * channels, channels)
        target = _at(result) + image * result.strides[0]
        _times(rows, _at(mixed), target, width * channels)
        _finish(target, height * width, bias, relu)


@inlined
def _fetch(spectra: Array, frequency: int) -> None:
    """Images lie too far apart for the processor to see what comes next."""
    for image in range(len(spectra)):
        start = _at(spectra) + image * spectra.strides[0] + frequency * spectra.strides[1]
        for at in range(start, start + spectra.strides[1], _CACHE_LINE):
            prefetch(at)


@kernel
def multiply(x: Array, taps: Array, weight: Array, result: Array, matrices: Array) -> None:
    """The product of spectra (image, frequency, part, channel) with that of `weight` (tap, input x output).

    The weights' spectrum is made a few frequencies at a time, since all of it would not stay in cache. `matrices` is
    (frequency, output part, input part x input x output). Its rows and the weight's may have room to spare.
    """
    (images, frequencies, _, inputs), outputs = x.shape, result.shape[3]
    for first in range(0, frequencies, len(matrices)):
        count = min(len(matrices), frequencies - first)
        for part in range(2):
            product(
                _at(taps) + (4 * first + part) * taps.strides[0], 2 * taps.strides[0], 0, 4,
                _at(weight), weight.strides[0], _at(matrices) + 4 * part * inputs * outputs, matrices.strides[1],
                2 * count, inputs * outputs, 1, len(weight),
            )  # fmt: skip
        for own in range(count):
            frequency = first + own
            _fetch(x, frequency + 1)
            _fetch(result, frequency + 1)
            for part in range(2):
                product(
                    _at(x) + frequency * x.strides[1], x.strides[0], 0, 4,
                    _at(matrices) + (2 * own + part) * matrices.strides[1], 4 * outputs,
                    _at(result) + (2 * frequency + part) * result.strides[2], result.strides[0],
                    images, outputs, 1, 2 * inputs,
                )  # fmt: skip


@kernel
def correlate(x: Array, upstream: Array, taps: Array, gradient: Array, matrices: Array, share: Array) -> None:
    """Adds the gradient of `multiply`'s weight."""
    (images, frequencies, _, inputs), outputs = x.shape, upstream.shape[3]
    for first in range(0, frequencies, len(matrices)):
        count = min(len(matrices), frequencies - first)
        for own in range(count):
            frequency = first + own
            _fetch(x, frequency + 1)
            _fetch(upstream, frequency + 1)
            for part in range(2):
                product(
                    _at(x) + frequency * x.strides[1], 4, 0, x.strides[0],
                    _at(upstream) + (2 * frequency + part) * upstream.strides[2], upstream.strides[0],
                    _at(matrices) + (2 * own + part) * matrices.strides[1], 4 * outputs,
                    2 * inputs, outputs, 1, images,
                )  # fmt: skip
        for part in range(2):
            product(
                _at(taps) + (4 * first + part) * taps.strides[0], 4, 0, 2 * taps.strides[0],
                _at(matrices) + 4 * part * inputs * outputs, matrices.strides[1], _at(share), share.strides[0],
                len(gradient), inputs * outputs, 1, 2 * count,
            )  # fmt: skip
            _add(gradient, share)


@inlined
def _add(total: Array, share: Array) -> None:
    for n in range(0, total.size, LANES):
        count = total.size - n
        store(
            _at(total) + 4 * n,
            multiply_add(splat(1.0), load(_at(share) + 4 * n, count), load(_at(total) + 4 * n, count)),
            count,
        )


@kernel
def _pad(x: Array, image: int, padded: Array) -> None:
    _, height, width, channels = x.shape
    pad = (len(padded) - height) // 2
    for row in range(height):
        source = _at(x) + image * x.strides[0] + row * x.strides[1]
        target = _at(padded) + (row + pad) * padded.strides[0] + pad * padded.strides[1]
        for n in range(0, width * channels, LANES):
            store(target + 4 * n, load(source + 4 * n, width * channels - n), width * channels - n)


@kernel
def convolve_and_pool(
    x: Array, weight: Array, bias: Array, relu: bool, window: int, stride: int, result: Array, winners: Array,
    padded: Array, y: Array,
) -> None:  # fmt: skip
    """A convolution with a (row, column, input, output) `weight`, and a maximum. `winners` gets each one's pixel."""
    (side, _, inputs, outputs), (down, across, _), (_, height, width, _) = weight.shape, y.shape, result.shape
    for image in range(len(x)):
        _pad(x, image, padded)
        for row in range(down):
            for images in x, result, winners:
                _fetch_next(images, image, row, down)
            product(
                _at(padded) + row * padded.strides[0], 4 * inputs, padded.strides[0], 4, _at(weight), 4 * outputs,
                _at(y) + row * y.strides[0], 4 * outputs, across, outputs, side, side * inputs,
            )  # fmt: skip
        for row in range(height):
            for column in range(width):
                for n in range(0, outputs, LANES):
                    best, winner, count = splat(-np.inf), splat((row * across + column) * stride), outputs - n
                    for line in range(row * stride, min(row * stride + window, down)):
                        start = line * across + column * stride
                        for pixel in range(start, start + min(window, across - column * stride)):
                            value = load(_at(y) + 4 * (pixel * outputs + n), count)
                            if len(winners):
                                winner = if_greater(value, best, splat(pixel), winner)
                            best = if_greater(value, best, value, best)
                    at = 4 * (((image * height + row) * width + column) * outputs + n)
                    store(_at(result) + at, best, count)
                    if len(winners):
                        store(_at(winners) + at, winner, count)
        _finish(_at(result) + image * result.strides[0], height * width, bias, relu)


@kernel
def unpool_and_correlate(
    x: Array, upstream: Array, output: Array, winners: Array, gradient: Array, bias_gradient: Array,
    padded: Array, y: Array, gated: Array, share: Array,
) -> None:  # fmt: skip
    """Adds the gradients of `convolve_and_pool`'s weight and bias. `output` is its result, where it had a ReLU."""
    (side, _, inputs, outputs), (down, across, _), pixels = gradient.shape, y.shape, len(gated)
    by_pixel, chosen = y.reshape(-1, outputs), winners.reshape(-1, outputs)
    for image in range(len(x)):
        _pad(x, image, padded)
        offset = image * upstream.strides[0]
        _unfinish(_at(upstream) + offset, _at(output) + offset if len(output) else 0, _at(gated), pixels, bias_gradient)
        for n in range(0, y.size, LANES):
            store(_at(y) + 4 * n, splat(0.0), y.size - n)
        for pixel in range(pixels):
            for n in range(outputs):
                by_pixel[np.uint32(chosen[image * pixels + pixel, n]), n] += gated[pixel, n]
        for row in range(side):
            for images in x, upstream, output, winners:
                _fetch_next(images, image, row, side)
            product(
                _at(padded) + row * padded.strides[0], 4, padded.strides[0], 4 * inputs, _at(y), 4 * outputs,
                _at(share) + row * share.strides[0], 4 * outputs, side * inputs, outputs, down, across,
            )  # fmt: skip
        _add(gradient, share)
