"""AlexNet's treatment of images: a window smaller than they are, noise in their colours, and ten crops in a test."""

import hashlib
from dataclasses import replace

import torch
from torch import Tensor

from pcgd.data.images import Images
from pcgd.data.order import evenly_spaced
from pcgd.data.sources import spans
from pcgd.errors import require
from pcgd.settings.dataset import DataSource

_COLOUR_SAMPLE = 1000  # training images, evenly spaced


def framed(images: Images, settings: DataSource) -> Images:
    window, noise = settings.window_sides, settings.colour_noise
    if not (window or noise):
        return images
    if window:
        height, width, channels = images.mean.shape
        fits = window[0] <= height and window[1] <= width
        require(fits, "dataset.window", settings.window, f"the images are only {width}x{height}: set dataset.size")
        # A mean for each pixel would belong to one place of the window.
        mean = torch.from_numpy(images.mean.double().numpy().mean((0, 1))).float()
        images = replace(images, mean=mean.expand(*window, channels).contiguous(), ten_crop=settings.ten_crop)
    if noise:
        # The sum of eigenvectors, each times its eigenvalue and a Gaussian, is distributed as the covariance times
        # Gaussians. Krizhevsky's eigenvalues are those of pixels from 0 to 1.
        images = replace(images, colour_noise=noise * _colour_covariance(images) / 255)
    key = repr((images.fingerprint, window, float(noise), settings.ten_crop))
    return replace(images, fingerprint=hashlib.sha256(key.encode()).hexdigest())


def _colour_covariance(images: Images) -> Tensor:
    count, shape = len(images.train.labels), images.train.image_shape
    sample = torch.tensor(evenly_spaced(count, _COLOUR_SAMPLE))
    sums, products = torch.zeros(shape[2]).double(), torch.zeros(shape[2], shape[2]).double()
    for span in spans(len(sample), shape):  # whole numbers, so the sums are exact in any order
        colours = images.train.take(sample[span]).pixels.flatten(0, 2).double()
        sums += colours.sum(0)
        products += colours.T @ colours
    pixels = len(sample) * shape[0] * shape[1]
    return products / pixels - torch.outer(sums, sums) / pixels**2
