"""A layer list becomes a module."""

from pcgd.nets.builder import build

__all__ = ["build"]
