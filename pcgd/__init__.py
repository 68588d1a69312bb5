"""Find out, over many seeds, whether an optimizer really trains faster."""

__version__ = "0.3.1"
