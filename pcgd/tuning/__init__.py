"""Tunes methods on a validation split, each with the same effort."""
