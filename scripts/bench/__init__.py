"""Benchmarks. Usage: python -m scripts.bench PART [key=value ...], where the overrides apply to pcgd's side."""
