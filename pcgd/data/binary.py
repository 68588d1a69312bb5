"""Images for models of binary data."""

import hashlib
from dataclasses import replace

import numpy as np
import torch

from pcgd.data.images import Images, Split, Stream
from pcgd.data.sources import spans


def binarized(images: Images) -> Images:
    """Each pixel is drawn once: 1 with probability value / 255. A net gets the zeros and ones as they are."""

    def drawn(split: Split | Stream, stream: int) -> Split:
        assert isinstance(split, Split)
        pixels, bits = split.pixels.numpy(), np.random.PCG64(stream)  # its raw numbers are the same in every NumPy
        ones = np.empty_like(pixels)
        for span in spans(len(pixels), pixels.shape[1:]):
            ones[span] = bits.random_raw(pixels[span].shape) % 255 < pixels[span]
        return split._replace(pixels=torch.from_numpy(ones))

    return replace(
        images,
        train=drawn(images.train, 0),
        test=drawn(images.test, 1),
        validation=images.validation and drawn(images.validation, 2),
        mean=torch.zeros_like(images.mean),
        fingerprint=hashlib.sha256(f"binarized {images.fingerprint}".encode()).hexdigest(),
    )
