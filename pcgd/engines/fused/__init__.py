"""The fused engine: Triton kernels that advance every run of a group in each launch."""
