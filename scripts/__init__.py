"""Benchmarks and upkeep, thin over the package."""
