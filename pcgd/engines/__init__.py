"""Gradients and predictions for a group of runs: torch's own layers, or kernels for a CPU or a GPU."""
