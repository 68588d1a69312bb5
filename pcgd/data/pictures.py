"""Image files become bytes. Worker processes import this, so it does without torch."""

import warnings
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from pcgd.data.sources import reading
from pcgd.errors import UserError
from pcgd.settings.dataset import MAX_SIDE, Resizing

MAX_FILE_PIXELS = 150_000_000
_NOT_PICTURES = {"EPS", "PDF", "HDF5", "MPEG"}  # Pillow lists these too, and would hand EPS to Ghostscript to run


@cache
def suffixes() -> tuple[str, ...]:
    return tuple(suffix for suffix, kind in Image.registered_extensions().items() if kind not in _NOT_PICTURES)


@cache
def _formats() -> tuple[str, ...]:
    Image.preinit()  # so that the common ones are tried first
    Image.init()
    return tuple(kind for kind in Image.ID if kind not in _NOT_PICTURES)


def read(file: str, size: Resizing | None) -> NDArray[np.uint8]:
    """The picture in RGB, as a viewer shows it: upright, in 8 bits, on white."""
    with (
        reading(file, "an image"),
        warnings.catch_warnings(action="ignore"),  # of odd metadata, and of sizes that are checked below
        Image.open(file, formats=_formats()) as picture,
    ):
        if picture.width * picture.height > MAX_FILE_PIXELS:
            raise UserError(f"{file} has more than {MAX_FILE_PIXELS:,} pixels")
        if size is None:
            require_within_limit(file, picture.height, picture.width)
        ImageOps.exif_transpose(picture, in_place=True)
        return np.asarray(_fitted(_in_rgb(picture), size) if size else _in_rgb(picture))


def require_within_limit(what: str, height: int, width: int) -> None:
    if max(height, width) > MAX_SIDE:
        raise UserError(f"{what} is {width}x{height}, and the limit is {MAX_SIDE} pixels a side: set dataset.size")


def read_all(files: Sequence[str], size: Resizing | None, first: str, shape: Sequence[int]) -> NDArray[np.uint8]:
    """`first` is the file whose shape the others must have."""
    pixels = np.empty((len(files), *shape), np.uint8)
    for index, file in enumerate(files):
        if (picture := read(file, size)).shape != shape:
            found, expected = (f"{width}x{height}" for height, width, _ in (picture.shape, shape))
            raise UserError(f"{file} is {found}, but {first} is {expected}: set dataset.size to resize them all")
        pixels[index] = picture
    return pixels


def is_grey(pixels: NDArray[np.uint8]) -> bool:
    return bool((pixels == pixels[..., :1]).all())


def resized(pixels: NDArray[np.uint8], size: Resizing) -> NDArray[np.uint8]:
    """(image, row, column, channel) bytes with any number of channels, as `read` would resize them."""
    result = np.empty((len(pixels), *size.sides, pixels.shape[3]), np.uint8)
    for image, channel in np.ndindex(len(pixels), pixels.shape[3]):
        result[image, ..., channel] = np.asarray(_fitted(Image.fromarray(pixels[image, ..., channel]), size))
    return result


def _fitted(picture: Image.Image, size: Resizing) -> Image.Image:
    height, width = size.sides
    if size.keep_aspect:
        return ImageOps.fit(picture, (width, height), Image.Resampling.BILINEAR)
    return picture.resize((width, height), Image.Resampling.BILINEAR)  # Pillow averages when it shrinks


def _in_rgb(picture: Image.Image) -> Image.Image:
    if picture.mode == "F":
        raise ValueError("floating-point pixels have no fixed range")
    if picture.mode.startswith("I"):  # Pillow would clip these to 255
        picture = Image.fromarray((np.asarray(picture).clip(0, 65535) >> 8).astype(np.uint8))
    elif picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture.convert("RGB")
