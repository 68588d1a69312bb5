"""Gradients and predictions for a group of runs: plain torch, or fused Triton kernels."""
