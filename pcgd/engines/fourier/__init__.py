"""The Fourier engine: the plain engine on a CPU, with Numba kernels for a layer list's convolutions and pools.

Torch's convolutions already run near a processor's peak rate, so the gain is in less arithmetic and less memory.
"""
