"""Interpolations with which a control follows the setting that it varies.

A value of the wrong kind passes through, so that the schema names the key that the user set.
"""

import math
from decimal import Decimal

from omegaconf import ListConfig, OmegaConf


def register() -> None:
    OmegaConf.register_new_resolver("pcgd.times", _times, replace=True)
    OmegaConf.register_new_resolver("pcgd.earlier", _earlier, replace=True)


def _times(value: object, factor: float) -> object:
    """In decimal, so that the product is the number that one would have typed."""
    return float(Decimal(repr(value)) * Decimal(repr(factor))) if type(value) in (int, float) else value


def _earlier(drops: object, share: float) -> object:
    """The first drop comes at `share` of its iteration, and the others stay."""
    if isinstance(drops, ListConfig) and drops and type(drops[0]) in (int, float):
        return [math.ceil(share * drops[0]), *drops[1:]]
    return drops
