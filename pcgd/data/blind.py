"""Data for tuning, which must not see the test split and need not pay for scoring it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from pcgd.data.examples import Examples
from pcgd.data.images import Images


def blinded(data: Images | Examples) -> Images | Examples:
    """The validation images take the test images' place. A torch Dataset stays as it is, and is scored on both."""
    return data if isinstance(data, Examples) else _swapped(data)


def _swapped(images: Images) -> Images:
    assert images.validation is not None
    reload = images.reload and partial(_reloaded, images.reload)
    fingerprint = f"{images.fingerprint} blind"
    return replace(images, test=images.validation, validation=None, fingerprint=fingerprint, reload=reload)


def _reloaded(reload: Callable[[], Images]) -> Images:
    return _swapped(reload())
