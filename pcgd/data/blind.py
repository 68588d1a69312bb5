"""Data for tuning, which must not see the test split and need not pay for scoring it."""

from dataclasses import replace

from pcgd.data.examples import Examples
from pcgd.data.images import Images


def blinded(data: Images | Examples) -> Images | Examples:
    """The validation images take the test images' place. A torch Dataset stays as it is, and is scored on both."""
    if isinstance(data, Examples) or data.validation is None:
        return data
    return replace(data, test=data.validation, validation=None, fingerprint=f"{data.fingerprint} blind")
