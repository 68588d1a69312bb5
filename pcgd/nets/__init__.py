"""A net's settings become a module."""

from pcgd.nets.builder import build
from pcgd.nets.weights import saved_weights

__all__ = ["build", "saved_weights"]
